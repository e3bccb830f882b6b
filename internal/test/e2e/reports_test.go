package e2e

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// On the fake network, the first upstream registry is always at 127.0.0.1:1001.
const grafana = `
mirror:
  images: [127.0.0.1:1001/grafana/grafana:9.0.5]
`

const grafanaRepository = "mirror/127.0.0.1-1001/grafana/grafana"

func TestReportOverwrittenZipPublishesOnlyWhenItsETagChanges(t *testing.T) {
	const yaml = `
layers:
  bucket: my-artifacts
  named:
    reports: {key: package.zip, description: PDF rendering}
`
	tmpl := synthesize(t, yaml)
	Run(t, func(t *testing.T, w *World) {
		a, b := sample.Python("a"), sample.Python("b")
		w.CreateBucket("my-artifacts", cloud.BucketOptions{Region: Home, Notify: func(string, string) {}})
		OK(t, w.PutObject("my-artifacts", "package.zip", a))
		deploy(w, tmpl, yaml)
		Equal(t, "versions after the deploy's sweep", w.Versions(Home, "reports"), []int64{1})

		w.Upload("package.zip", a)
		deploy(w, tmpl, yaml)
		time.Sleep(time.Hour)
		Equal(t, "versions after the same zip, a deploy and some sweeps", w.Versions(Home, "reports"), []int64{1})

		w.Upload("package.zip", b)
		w.Upload("package.zip", a)
		Equal(t, "versions after A, B, A", w.Versions(Home, "reports"), []int64{1, 2, 3})
		Equal(t, "the pointer", w.Pointer(Home, "reports"), cloud.ARN("lambda", Home, "layer:reports:3"))
		Equal(t, "the bytes", w.Content(Home, "reports", 3), a)
		version := Must(w.Lambda(Home).GetLayerVersion(t.Context(), &lambda.GetLayerVersionInput{LayerName: new("reports"), VersionNumber: new(int64(3))}))(t)
		Equal(t, "the description", *version.Description, "PDF rendering")
	})
}

func TestReportImageIsMirroredWithNoDockerDaemon(t *testing.T) {
	tmpl := synthesize(t, grafana)
	Run(t, func(t *testing.T, w *World) {
		upstream := w.Upstream(false)
		digest := upstream.Push("grafana/grafana:9.0.5", sample.Release("grafana"))
		deploy(w, tmpl, grafana)
		Equal(t, "the mirror's digest", w.Mirror().Pull(grafanaRepository+":9.0.5"), digest)

		before := upstream.Counts()
		time.Sleep(6*time.Hour + time.Minute)
		after := upstream.Counts()
		Equal(t, "HEADs in the scheduled run", after["manifest HEAD"]-before["manifest HEAD"], 1)
		Equal(t, "pulls in it", after["manifest GET"]+after["blob GET"], before["manifest GET"]+before["blob GET"])
	})
}

func TestReportDestroySucceedsWithImagesInTheRepository(t *testing.T) {
	const yaml = "layers: {onDestroy: delete}" + grafana
	tmpl := synthesize(t, yaml)
	for _, region := range []string{Home, "cn-north-1", "us-gov-west-1"} {
		t.Run(region, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := InBubble(t, region)
				w.Upstream(false).Push("grafana/grafana:9.0.5", sample.Release("grafana"))
				deploy(w, tmpl, yaml)
				w.Upload("layers/fonts.zip", sample.Python("fonts"))
				Equal(t, "versions", w.Versions(region, "fonts"), []int64{1})

				_, err := w.ECR().DeleteRepository(t.Context(), &ecr.DeleteRepositoryInput{RepositoryName: new(grafanaRepository)})
				if !awsx.IsCode(err, "RepositoryNotEmptyException") {
					t.Fatalf("a plain delete gave %v, so this does not reproduce the report", err)
				}
				OK(t, w.Stack.Destroy(t.Context()))
				Equal(t, "what is left", w.Held(), nil)
			})
		})
	}
}

func TestUpstreamTroubleCannotFailADeploy(t *testing.T) {
	tmpl := synthesize(t, grafana)
	Run(t, func(t *testing.T, w *World) {
		deploy(w, tmpl, grafana) // nothing listens upstream
		Equal(t, "dead letters", len(w.Dead()), 1)
		Contains(t, w.Status().Attention, "failing", "connection refused")
	})
}
