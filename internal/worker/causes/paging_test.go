package causes_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker/telemetry"
)

func furtherCauses(w *World) int { return strings.Count(w.Output.String(), `"FurtherCauses":1`) }

func TestARefusedZipHidesNoLaterCause(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		w.Upload("layers/good.zip", sample.Python("one"))
		w.Upload("layers/fonts.zip", []byte("not a zip"))
		w.Sweep()
		Equal(t, "further causes after the first", furtherCauses(w), 0)

		w.Inject(OnOperation("PublishLayerVersion", denied))
		w.Upload("layers/good.zip", sample.Python("two"))
		w.Sweep()
		told(w, telemetry.LayersJob, "denied zip-refused", "")
		Equal(t, "further causes", furtherCauses(w), 1)
		Equal(t, "dead letters", w.Dead(), nil)
	})
}

func TestWorkThatNoSweepRepeatsIsStillADeadLetter(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oneImage(w, "").Reset(status(http.StatusServiceUnavailable))
		w.Upload("layers/fonts.zip", sample.Python("one"))
		w.Inject(OnOperation("HeadObject", denied))
		w.Sweep()
		letters := []string{`{"action":"publish","layer":"fonts","force":"x"}`, `{"action":"copy","repository":"app","force":true}`}
		w.Stack.LayerQueue.Send(letters[0], 0)
		w.Stack.MirrorQueue.Send(letters[1], 0)
		w.Settle()
		Equal(t, "dead letters", w.Dead(), letters)
	})
}

func TestAFailureThatCannotBeAnnouncedIsADeadLetter(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oneImage(w, "").Reset(status(http.StatusServiceUnavailable))
		w.Inject(OnOperation("PutObject", denied))
		w.Sweep()
		Contains(t, w.Dead(), `"repository":"app"`)
	})
}

func TestACauseEndsWithAZipThatWasNeverRead(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		w.Inject(OnOperation("HeadObject", denied))
		w.Upload("layers/fonts.zip", sample.Python("one"))
		Must(w.S3().DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &w.Stack.Properties.Bucket, Key: new("layers/fonts.zip")}))(t)
		w.Settle()
		told(w, telemetry.LayersJob, "denied", "")
		w.Intercept(nil)
		w.Sweep()
		told(w, telemetry.LayersJob, "denied", "denied")
		Equal(t, "dead letters", w.Dead(), nil)
	})
}
