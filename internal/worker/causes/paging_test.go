package causes_test

import (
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
