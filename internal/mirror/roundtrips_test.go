package mirror_test

import (
	"testing"
	"time"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/records"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

// roundTrips runs `mirror --to` on a new machine, and returns the length of its longest chain of requests.
// Only requests take time on the fake clock.
func (r *rig) roundTrips(folder string) int {
	const delay = 30 * time.Millisecond
	r.from.Reset(wan.Shape{Delay: delay, Bearer: true})
	r.to.Reset(wan.Shape{Delay: delay})
	ctx, began, m := r.T.Context(), time.Now(), r.inProcess(nil)
	store := m.KeepRecordsInRegistry(records.Options{Host: r.to.Host, Config: &r.config.Mirror, Folder: state.Dir(folder)})
	stop := m.ConnectAhead(ctx)
	Must(store.Repositories(ctx))(r.T)
	Must(m.RunAll(ctx, r.config.Mirror.Repositories, mirror.Options{}))(r.T)
	stop()
	store.Close()
	return int(time.Since(began) / delay)
}

// docs/performance.md lists the requests of a moved tag.
func TestTheLongestChainOfRequests(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := local(w, t.TempDir())
		r.configure("{source: UP/app, target: app, match: '.*'}")
		r.from.Push("app:v1", sample.Release("one"))
		Equal(t, "round trips of a first run", r.roundTrips(t.TempDir()), 13)
		Equal(t, "round trips of an unchanged run", r.roundTrips(t.TempDir()), 3)
		moved := r.from.Push("app:v1", sample.Release("two"))
		Equal(t, "round trips for a moved tag", r.roundTrips(t.TempDir()), 14)
		Equal(t, "the tag", r.to.Digest("app:v1"), moved)
	})
}
