package mirror_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/restock/restock/internal/sandbox/cloud"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/worker"
)

// watchOverlap returns the most invocations of image-mirror that have copied at once.
func watchOverlap(w *World) (peak func() int) {
	var mu sync.Mutex
	var running, most int
	add := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		running += n
		most = max(most, running)
		return most
	}
	w.Stack.Wrap = func(spec worker.Spec, _ worker.Env, f cloud.Function) cloud.Function {
		return func(ctx context.Context, payload []byte) ([]byte, error) {
			if spec.Name == worker.ImageMirror.Name && strings.Contains(string(payload), "repository") {
				add(1)
				defer add(-1)
			}
			return f(ctx, payload)
		}
	}
	return func() int { return add(0) }
}

// Each workload is 300 manifests, which ECR's quota lets through in 30 s.
func TestTheWholeWriteQuotaIsUsed(t *testing.T) {
	Slow(t)
	fleet, _ := Fleet(20)
	for _, c := range []struct {
		name     string
		workload Workload
		keys     string
		// A queue may hand out the same messages in more batches.
		atLeast, atMost int
	}{
		{"the fleet", fleet, "", 2, 4},
		{"one invocation alone", Tiny(1, 300), "", 1, 1},
		{"four invocations", Tiny(60, 5), "", 4, 4},
		{"six, by mirror.workers", Tiny(60, 5), "workers: 6", 6, 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				from, to, overlap := w.Upstream(false), w.Mirror(), watchOverlap(w)
				from.Seed(c.workload)
				w.SetLags(cloud.Lags{}) // waiting for a new repository's tags would add 3 to 8 seconds, by jitter
				w.SetBlobMounting("ENABLED")
				from.Reset(wan.Shape{Delay: 30 * time.Millisecond, Bearer: true})
				to.Reset(wan.Shape{Delay: 10 * time.Millisecond})
				began := time.Now()
				w.Deploy("%s  registry: %s\n  %s", c.workload.Images(from.Host), to.Host, c.keys)
				took, counts := time.Since(began), to.Counts()
				t.Logf("%v, with %d writes throttled", took, counts[wan.Throttled])

				c.workload.Check(from, to)
				if took < 29*time.Second || took > 35*time.Second {
					t.Errorf("it took %v", took)
				}
				if n := overlap(); n < c.atLeast || n > c.atMost {
					t.Errorf("%d invocations ran at once", n)
				}
				Equal(t, "writes accepted", counts["manifest PUT"]-counts[wan.Throttled], 300)
				Equal(t, "whether ECR throttled", counts[wan.Throttled] > 0, c.atLeast > 1)
				Equal(t, "failures", strings.Count(w.Output.String(), `"Failed":`), 0)
				Equal(t, "work put off", strings.Count(w.Output.String(), `"put off"`), 0)
				Equal(t, "dead letters", w.Dead(), nil)
			})
		})
	}
}

func TestAnotherClientGetsThroughTheWriteQuota(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from, to, workload := w.Upstream(false), w.Mirror(), Tiny(1, 25)
		from.Seed(workload)
		w.Deploy("mirror: {images: [{source: '%s/tags/many0:t000', target: tags/many0}]}", from.Host)
		began := time.Now()
		to.Seed(workload)
		workload.Check(from, to)
		if took := time.Since(began); took < 2*time.Second {
			t.Errorf("ECR took 24 manifests in %v", took)
		}
	})
}
