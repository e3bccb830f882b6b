package layer_test

import (
	"sync/atomic"
	"testing"

	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/service/status"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view/notice"
)

// inUse returns what status says of the functions that run what was rolled back of the layer "a".
func inUse(w *World) notice.Notice {
	for _, n := range w.Status().Attention {
		if n.Name == "a" && n.Functions > 0 {
			return n
		}
	}
	return notice.Notice{}
}

func TestStatusCountsWhoRunsWhatWasRolledBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		ctx := t.Context()
		w.Deploy("layers: {defaults: {regions: %s}}", west)
		for _, zip := range [][]byte{zipA, zipB} {
			w.Upload(key, zip)
			w.Upload("layers/ab.zip", zip)
		}
		for _, name := range []string{"live", "split", "unnamed"} {
			w.CreateFunction(Home, name, "python3.12", arnOfA(Home, 2))
			w.PublishFunction(Home, name)
			w.SetConsumer(Home, name, arnOfA(Home, 1))
		}
		w.CreateAlias(Home, "live", "live", "1", nil)
		w.SetConsumer(Home, "split:2", arnOfA(Home, 1))
		w.CreateAlias(Home, "split", "canary", "2", map[string]float64{"1": 0.1})
		w.CreateFunction(west, "latest", "python3.12", arnOfA(west, 2))
		w.CreateAlias(west, "latest", "dev", "$LATEST", nil)
		var listings atomic.Int32
		w.Authorize(func(call cloud.Call) bool {
			if call.Operation == "ListFunctions" {
				listings.Add(1)
			}
			return true
		})
		w.Status()
		Equal(t, "listings before any rollback", listings.Load(), 0)

		d := w.Deployment()
		Must(d.Rollback(ctx, "a", 0, "bad"))(t)
		Must(d.Rollback(ctx, "ab", 0, "bad"))(t)
		listings.Store(0)
		n := inUse(w)
		Equal(t, "listings", listings.Load(), 2)
		Equal(t, "functions", n.Functions, 3)
		Contains(t, n.Do, "run `restock rollout --function latest a`, then `restock rollout --function split --alias canary a`, "+
			"then `restock rollout --function live --alias live a`; add --apply once", "; first end the weighted")
		Equal(t, "a needs a person", Must(status.Read(ctx, d, "a"))(t).NeedsPerson(), true)
		Equal(t, "ab needs a person", Must(status.Read(ctx, d, "ab"))(t).NeedsPerson(), false)

		w.Upload(key, zipC)
		Must(d.Resume(ctx, "a"))(t)
		deleteVersion(w, Home, 2)
		Must(pruneTo(w, 1))(t)
		Equal(t, "after a fix and a prune", inUse(w).Functions, 3)
		w.SetConsumer(west, "latest", arnOfA(west, 3))
		Equal(t, "after one has moved", inUse(w).Functions, 2)

		w.Upload(key, zipB)
		w.Upload(key, zipC)
		Equal(t, "after the content was wanted again", w.Status().NeedsPerson(), false)
	})
}

func TestStatusThatCannotListTheFunctions(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		ctx := t.Context()
		w.Deploy("")
		w.Upload(key, zipA)
		w.Upload(key, zipB)
		Must(w.Deployment().Rollback(ctx, "a", 0, "bad"))(t)
		Equal(t, "a person is needed if it can", w.Status().NeedsPerson(), false)
		w.Authorize(func(call cloud.Call) bool { return call.Operation != "ListFunctions" })
		d := w.Deployment()
		Equal(t, "during the hold", Must(status.Read(ctx, d, "a"))(t).NeedsPerson(), true)
		w.Upload(key, zipC)
		Must(w.Deployment().Resume(ctx, "a"))(t)
		after := Must(status.Read(ctx, d, "a"))(t)
		Equal(t, "after it", after.NeedsPerson(), false)
		Equal(t, "the note", after.Findings[0].Code, status.UsersUnknown)
	})
}
