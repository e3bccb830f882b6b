package worker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

const oneImage = "mirror: {images: {source: '%s/app:v1', target: app}}"

// update deploys a change while Lambda still uses the old environments, and does not wait for the first runs.
func update(w *World, yaml string, args ...any) {
	old := w.Stack.Properties.Config
	OK(w.T, w.Stack.Deploy(w.T.Context(), Config(w.T, yaml, args...)))
	Equal(w.T, "the configuration in the environment that serves", w.Stack.Serving(worker.ImageMirror).Config, old)
}

func TestTheSweepAfterAnUpdateMirrorsTheNewRepository(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		upstream := w.Upstream(false)
		digest := upstream.Push("app:v1", sample.Release("app"))
		w.Deploy("{}")
		update(w, oneImage, upstream.Host)
		w.Settle()
		Equal(t, "the copy", w.Mirror().Digest("app:v1"), digest)
	})
}

func TestACallJustAfterAnUpdateFindsTheNewRepository(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		upstream := w.Upstream(false)
		digest := upstream.Push("app:v1", sample.Release("app"))
		w.Deploy("{}")
		update(w, oneImage, upstream.Host)
		Must(w.AskMirror("app", mirror.Options{}))(t)
		Equal(t, "the copy", w.Mirror().Digest("app:v1"), digest)
	})
}

func TestLayersFollowAnUpdateAtOnce(t *testing.T) {
	for name, yaml := range map[string]string{
		"another prefix": "layers: {prefix: zips/}",
		"another bucket": "layers: {prefix: zips/, bucket: theirs}",
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				w.Deploy("{}")
				update(w, "%s", yaml)
				w.Settle()
				w.Upload("zips/uploaded.zip", sample.Python(""))
				Equal(t, "versions", w.Versions(Home, "uploaded"), []int64{1})
			})
		})
	}
}

func TestTheSweepAfterAnUpdatePublishesUnderTheNewPrefix(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("{}")
		w.Upload("zips/a.zip", sample.Python(""))
		update(w, "layers: {prefix: zips/}")
		w.Settle()
		Equal(t, "versions", w.Versions(Home, "a"), []int64{1})
	})
}

func readsConfig(call cloud.Call, spec worker.Spec) bool {
	return call.Principal == spec.Name && strings.Contains(call.Resource, "/"+worker.ConfigPrefix)
}

func TestAConfigurationThatCannotBeReadIsCountedAndTriedAgainSoon(t *testing.T) {
	for _, spec := range []worker.Spec{worker.LayerPublisher, worker.ImageMirror} {
		t.Run(spec.Name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				start := time.Now()
				w.Authorize(func(call cloud.Call) bool {
					return !readsConfig(call, spec) || time.Since(start) > 10*time.Second
				})
				OK(t, w.Stack.Deploy(t.Context(), Config(t, "{}")))
				time.Sleep(time.Minute - time.Since(start))
				Contains(t, w.Output.String(), "reading the configuration", "AccessDenied", `"Failed":1`)
				Equal(t, "runs that finished in the first minute", strings.Count(w.Output.String(), `"Finished":1`), 2)
			})
		})
	}
}

func TestAnEnvironmentReadsAConfigurationOnce(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("{}")
		loader := w.Stack.Env(worker.ImageMirror).Loader()
		w.Calls()
		for range 3 {
			Must(loader.Load(t.Context()))(t)
		}
		calls := w.Calls()
		Equal(t, "reads of the record", Count(calls, "deployment.json"), 3)
		Equal(t, "reads of the configuration", Count(calls, worker.ConfigPrefix), 1)
	})
}

func TestAWorkerIgnoresAnotherConstructsConfiguration(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {prefix: old/}")
		loader := w.Stack.Env(worker.LayerPublisher).Loader()

		OK(t, w.Stack.Stage(Config(t, "layers: {prefix: new/}")))
		other := w.NewStack("other", nil)
		w.Stack.LogicalID = "Renamed"
		w.Stack.Properties.LayerQueue, w.Stack.Properties.MirrorQueue = other.LayerQueue.URL, other.MirrorQueue.URL
		OK(t, w.Stack.Send(t.Context(), "Create"))
		Equal(t, "the prefix", Must(loader.Load(t.Context()))(t).Config.Layers.Prefix, "old/")
	})
}

func TestAKilledWorkersMessagesComeBackWhenItsLeasesEnd(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		for want, q := range map[time.Duration]*cloud.Queue{
			10 * time.Minute: w.Stack.LayerQueue,
			15 * time.Minute: w.Stack.MirrorQueue,
		} {
			q.Send(queue.Sweep, 0)
			start := time.Now()
			q.Finish(q.Receive(t.Context(), 1)[0].MessageId, false)
			q.Receive(t.Context(), 1)
			Equal(t, "the wait", time.Since(start), want)
		}
	})
}
