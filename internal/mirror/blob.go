package mirror

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/restock/restock/internal/later"
	"github.com/restock/restock/internal/registry"
	"github.com/restock/restock/internal/state"
)

const (
	// worthNoting is the size from which a blob's home is put on record, so
	// that other invocations and later runs can mount it.
	worthNoting = 1 << 20
	// claimTime is how long another invocation's upload is waited for.
	claimTime = time.Minute
)

// copyBlob fetches each distinct blob once, and mounts it into the other repositories.
func (r *run) copyBlob(ctx context.Context, blob v1.Descriptor) error {
	digest := blob.Digest.String()
	return r.pushed.Do("blob "+digest, func() error {
		first := false
		home, err := r.homes.Do(digest, func() (string, error) {
			first = true
			return r.repo.Name, r.transferFirst(ctx, blob)
		})
		if first {
			return err
		}
		if err != nil {
			home = "" // another repository's trouble need not be ours
		}
		return r.transfer(ctx, blob, home)
	})
}

// transferFirst consults the store, for a blob that is new to this process.
// What it finds there is only a hint, so trouble with the store is ignored.
func (r *run) transferFirst(ctx context.Context, blob v1.Descriptor) error {
	if blob.Size < worthNoting {
		return r.transfer(ctx, blob, "")
	}
	hint := r.claim(ctx, blob.Digest.String())
	if hint == nil {
		return r.transfer(ctx, blob, "")
	}
	if home := hint.Record.Repository; home != "" {
		return r.transfer(ctx, blob, home)
	}
	err := r.transfer(ctx, blob, "")
	if err == nil {
		hint.Record.Repository = r.repo.Name
	}
	_ = hint.Release(ctx)
	return err
}

// claim returns the blob's record once it names a home, or else with its lease
// held. It returns nil if neither happens soon.
func (r *run) claim(ctx context.Context, digest string) *state.Handle[state.Blob] {
	if _, shared := ctx.Deadline(); shared {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, claimTime)
		defer cancel()
	}
	for wait := 50 * time.Millisecond; ; wait = min(wait*3/2, 2*time.Second) {
		hint, err := state.Load[state.Blob](ctx, r.Store, state.BlobKey(digest))
		if err == nil && hint.Record.Repository == "" {
			err = hint.Acquire(ctx)
		}
		if err == nil {
			return hint
		}
		if later.From(ctx, err) == nil || later.Sleep(ctx, wait) != nil {
			return nil
		}
	}
}

// transfer takes a blob from its home in the mirror, if it has one: by a mount
// where the registry allows that, and else by reading it from there.
func (r *run) transfer(ctx context.Context, blob v1.Descriptor, home string) error {
	if err := r.blobs.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.blobs.Release(1)
	if home != "" && home != r.repo.Name {
		sibling, err := r.Client.Repository(r.Host + "/" + home)
		if err == nil {
			err = r.receive(ctx, registry.Transfer{Blob: blob, From: sibling, Mount: home})
		}
		if err == nil || later.From(ctx, err) != nil {
			return err
		}
	}
	return r.receive(ctx, registry.Transfer{Blob: blob, From: r.src})
}

func (r *run) receive(ctx context.Context, t registry.Transfer) error {
	digest := t.Blob.Digest.String()
	advance := func(int64) {}
	if r.Progress != nil {
		var done func()
		advance, done = r.Progress(r.repo.Name, digest, t.Blob.Size)
		defer done()
	}
	var read atomic.Bool
	t.Absent = r.empty
	t.Checkpoint = func(ctx context.Context, at state.Upload) error { return r.checkpoint(ctx, digest, at) }
	t.Fetched = func(offset int64, n int) {
		if read.Store(true); t.From == r.src {
			r.fetched.Add(int64(n))
		}
		advance(offset)
	}
	r.rec.With(func(rec *state.Repository) { t.Resume = rec.Uploads[digest] })

	err := r.dst.Receive(ctx, t)
	if err == nil && read.Load() {
		r.progress.Store(true)
	}
	if err == nil || errors.Is(err, registry.ErrCorrupt) {
		r.rec.With(func(rec *state.Repository) { delete(rec.Uploads, digest) })
	}
	return err
}

// checkpoint saves the position in a large blob. Getting back to where an
// earlier run had been is not progress.
func (r *run) checkpoint(ctx context.Context, digest string, at state.Upload) error {
	r.rec.With(func(rec *state.Repository) {
		if at.Furthest = rec.Uploads[digest].Furthest; at.Offset > at.Furthest {
			at.Furthest = at.Offset
			r.progress.Store(true)
		}
		if rec.Uploads == nil {
			rec.Uploads = map[string]state.Upload{}
		}
		rec.Uploads[digest] = at
	})
	return r.rec.Save(ctx)
}
