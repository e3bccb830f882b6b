package state_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

func bothStores(t *testing.T, test func(t *testing.T, store state.Store)) {
	t.Run("folder", func(t *testing.T) { Run(t, func(t *testing.T, _ *World) { test(t, state.Dir(t.TempDir())) }) })
	t.Run("bucket", func(t *testing.T) {
		Run(t, func(t *testing.T, w *World) {
			w.CreateBucket(w.Work().Name, cloud.BucketOptions{Region: Home})
			test(t, w.Work())
		})
	})
}

func load(t *testing.T, store state.Store) *state.Handle[state.Layer] {
	h := Must(state.Load[state.Layer](t.Context(), store, "a.json"))(t)
	h.Record.Name = "a"
	return h
}

func TestOfTwoWritersOneLoses(t *testing.T) {
	bothStores(t, func(t *testing.T, store state.Store) {
		for _, round := range []string{"creating", "replacing"} {
			first, second := load(t, store), load(t, store)
			OK(t, first.Save(t.Context()))
			if err := second.Save(t.Context()); !errors.Is(err, state.ErrConflict) {
				t.Errorf("%s: the second write gave %v", round, err)
			}
		}
	})
}

type losesReplies struct{ state.Store }

func (s losesReplies) Put(ctx context.Context, key string, data []byte, token string) (string, error) {
	_, err := s.Store.Put(ctx, key, data, token)
	return "", errors.Join(err, errors.New("connection reset"))
}

func TestAWriterRecognisesItsOwnWrite(t *testing.T) {
	bothStores(t, func(t *testing.T, store state.Store) {
		h := load(t, losesReplies{store})
		for _, h.Record.ETag = range []string{"one", "two"} {
			OK(t, h.Save(t.Context()))
		}
		Equal(t, "the stored ETag", load(t, store).Record.ETag, "two")
	})
}

func TestTheStoreDecidesWhetherWorkIsLeased(t *testing.T) {
	bothStores(t, func(t *testing.T, store state.Store) {
		OK(t, Must(state.Load[state.Deployment](t.Context(), store, state.DeploymentKey))(t).Save(t.Context()))
		err := state.WithLease(t.Context(), load(t, store), func() error { return nil })
		Equal(t, "work with no deadline is refused", err != nil, store.Shared())

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		h, failure := load(t, store), errors.New("it failed")
		err = state.WithLease(ctx, h, func() error {
			Equal(t, "leased during the work", load(t, store).Record.Leased(), store.Shared())
			h.Record.ETag = "changed"
			return failure
		})
		Equal(t, "the work's error is returned", errors.Is(err, failure), true)
		Equal(t, "leased afterwards", load(t, store).Record.Leased(), false)
		Equal(t, "the stored ETag", load(t, store).Record.ETag, "changed")
	})
}

// interrupted cancels its caller between a write and the reply.
type interrupted struct {
	state.Store
	cancel context.CancelFunc
}

func (s interrupted) Put(ctx context.Context, key string, data []byte, token string) (string, error) {
	token, err := s.Store.Put(ctx, key, data, token)
	s.cancel()
	return token, errors.Join(err, ctx.Err())
}

func TestARunThatIsCancelledAsItTakesALeaseGivesItUp(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		store := w.Work()
		w.CreateBucket(store.Name, cloud.BucketOptions{Region: Home})
		OK(t, Must(state.Load[state.Deployment](t.Context(), store, state.DeploymentKey))(t).Save(t.Context()))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := state.WithLease(ctx, load(t, interrupted{store, cancel}), ctx.Err)
		Equal(t, "whether it was cancelled", errors.Is(err, context.Canceled), true)
		after := load(t, store)
		Equal(t, "whether the write landed", after.Exists(), true)
		OK(t, after.Busy())
	})
}

func TestALeaseEndsAtItsHoldersDeadline(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		store := w.Work()
		w.CreateBucket(store.Name, cloud.BucketOptions{Region: Home})
		acquire := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return load(t, store).Acquire(ctx)
		}
		OK(t, acquire())
		time.Sleep(time.Minute + state.LeaseMargin - time.Second)
		if err := acquire(); retry.AsLater(t.Context(), err) == nil {
			t.Fatalf("taking a held lease gave %v", err)
		}
		Contains(t, load(t, store).Busy(), "another run")
		time.Sleep(2 * time.Second)
		OK(t, load(t, store).Busy())
		OK(t, acquire())
		OK(t, load(t, store).Release(t.Context()))
		OK(t, acquire())
	})
}

func TestADamagedOrNewerRecordIsRefusedByName(t *testing.T) {
	layer := func(fields string) string { return `{"version": 1, "name": "a", ` + fields + `}` }
	for content, want := range map[string]string{
		`{"version": 99, "releases": "another shape"}`: "has format 99 and this restock reads up to 3; upgrade restock",
		`{"a": 1}`:                  "not a restock record (it has no version); restore it",
		``:                          "not a restock record",
		`null`:                      "it has no version",
		`{"version": 1}`:            "it has no name",
		layer(`"releases": 7`):      "cannot unmarshal number",
		layer(`"releases": [null]`): "a release is null",
		layer(`"releases": [{"id": 1, "versions": {"x": null}}]`): `the version in "x" is null`,
		layer(`"releases": [{"id": 1, "previous": 1}]`):           "does not come after",
		layer(`"regions": {"x": null}`):                           `the region "x" is null`,
		layer(`"regions": {"x": {"intent": {"release": 3}}}`):     "release 3 is missing",
	} {
		store := state.Dir(t.TempDir())
		Must(store.Put(t.Context(), "a.json", []byte(content), ""))(t)
		_, err := state.Load[state.Layer](t.Context(), store, "a.json")
		Contains(t, err, want)
		if bad, ok := errors.AsType[*state.Unreadable](err); !ok || bad.Key != "a.json" {
			t.Errorf("%s gave %#v", content, err)
		}
	}
}

func TestUnreadableRecordsComeBesideTheRest(t *testing.T) {
	bothStores(t, func(t *testing.T, store state.Store) {
		for key, content := range map[string]string{
			"null": `{"version": 1, "tags": {"v1": null}}`, "good": `{"version": 1, "name": "app"}`, "newer": `{"version": 99}`,
		} {
			Must(store.Put(t.Context(), key, []byte(content), ""))(t)
		}
		records, unreadable, err := state.LoadAll[state.Repository](t.Context(), store, []string{"null", "gone", "good", "newer"})
		OK(t, err)
		Equal(t, "how many were read, and not", []int{len(records), len(unreadable)}, []int{1, 2})
		Equal(t, "which", []string{records[0].Name, unreadable[0].Key, unreadable[1].Key}, []string{"app", "null", "newer"})
	})
}

func TestALeaseIsSeenInAnyFormat(t *testing.T) {
	for content, want := range map[string]bool{
		`{"version": 99, "lease": "2999-01-01T00:00:00Z"}`: true,
		`{"version": 99, "lease": "1999-01-01T00:00:00Z"}`: false,
		`{"vers`: false,
	} {
		store := state.Dir(t.TempDir())
		Must(store.Put(t.Context(), "a.json", []byte(content), ""))(t)
		Equal(t, content, Must(state.LeasedAt(t.Context(), store, "a.json"))(t), want)
	}
}

// The files in testdata are stored data. They must open whole for ever, so they are never edited.
func TestEveryFormatOpensWhole(t *testing.T) {
	opensWhole[state.Layer](t, "v1/layer.json")
	opensWhole[state.Layer](t, "v2/shared-layer.json")
	opensWhole[state.Repository](t, "v1/repository.json")
	opensWhole[state.Repository](t, "v2/repository.json")
	opensWhole[state.Repository](t, "v3/blocked.json")
	opensWhole[state.Repository](t, "v4/requested.json")
	opensWhole[state.Repository](t, "v5/platform.json")
	opensWhole[state.Deployment](t, "v1/deployment.json")
	opensWhole[state.Blob](t, "v1/blob.json")
}

func opensWhole[T any, P state.Record[T]](t *testing.T, name string) {
	var stored, read any
	OK(t, json.Unmarshal(Must(os.ReadFile(filepath.Join("testdata", name)))(t), &stored))
	OK(t, json.Unmarshal(Must(json.Marshal(Must(state.Load[T, P](t.Context(), state.Dir("testdata"), name))(t).Record))(t), &read))
	Equal(t, name, read, stored)
}

func TestAFolderTakesOneProcessAtATime(t *testing.T) {
	dir := state.Dir(t.TempDir())
	unlock := Must(dir.Lock())(t)
	_, err := dir.Lock()
	Contains(t, err, "another restock is using")
	unlock()
	Must(dir.Lock())(t)()
}

func TestOfManyGoroutinesOneReplacesAFile(t *testing.T) {
	dir, token := state.Dir(t.TempDir()), ""
	for round := range 20 {
		errs := parallel.Each(8, []int{0, 1, 2, 3, 4, 5, 6, 7}, func(writer int) error {
			_, err := dir.Put(t.Context(), "a.json", fmt.Append(nil, round, writer), token)
			return err
		})
		var winners []string
		for writer, err := range errs {
			if !errors.Is(err, state.ErrConflict) {
				OK(t, err)
				winners = append(winners, fmt.Sprint(round, writer))
			}
		}
		data, next, err := dir.Get(t.Context(), "a.json")
		OK(t, err)
		Equal(t, "the writes that succeeded", winners, []string{string(data)})
		token = next
	}
}

func TestAWriteThatIsCutShortLeavesTheOldRevision(t *testing.T) {
	dir := state.Dir(t.TempDir())
	token := Must(dir.Put(t.Context(), "a.json", []byte("old"), ""))(t)

	// A limit on the size of files stands in for a full disk.
	var limit syscall.Rlimit
	OK(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	_, err := dir.Put(t.Context(), "a.json", make([]byte, 2<<20), token)
	OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	Contains(t, err, "file too large")

	Equal(t, "how many files are left", len(Must(os.ReadDir(string(dir)))(t)), 1)
	Must(dir.Put(t.Context(), "a.json", []byte("new"), token))(t) // which only the old revision allows
}

func TestHistoryIsBounded(t *testing.T) {
	var h state.History
	for i := range 200 {
		h.Add("%d", i)
	}
	Equal(t, "entries kept", len(h), 50)
	Equal(t, "the last entry", h[len(h)-1].What, "199")
}
