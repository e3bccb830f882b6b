package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/retry"
)

// LeaseMargin is how long before its process is killed a holder must stop
// working. The context given to Acquire ends that much early.
const LeaseMargin = 20 * time.Second

// leaseWriteGrace is how long the taking or the release of a lease may outlast its context.
const leaseWriteGrace = LeaseMargin / 4

// Leased reports whether someone may be working on the record now.
func (h *Header) Leased() bool { return time.Now().Before(h.Lease) }

// LeasedAt is Leased for a record of any type and format, since all have the
// same Header. One that is too damaged to show a lease has none.
func LeasedAt(ctx context.Context, store Store, key string) (bool, error) {
	data, _, err := store.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", key, err)
	}
	var head Header
	return json.Unmarshal(data, &head) == nil && head.Leased(), nil
}

// Busy returns a *retry.Later if the lease is held, and otherwise nil.
func (h *Handle[T]) Busy() error {
	if h.stored.header().Leased() {
		return busy()
	}
	return nil
}

func busy() error { return &retry.Later{Reason: "another run is working on it", Leased: true} }

// WithLease takes a record's lease, does the work unless the deployment is being
// destroyed, and then saves the record and gives up the lease, however the work ended.
// The error is a *retry.Later if another run holds the lease, and ErrStopped after a destroy began.
func WithLease[T any](ctx context.Context, h *Handle[T], work func() error) error {
	if err := h.Acquire(ctx); err != nil {
		return err
	}
	var err error
	if h.store.Shared() {
		err = CheckRunning(ctx, h.store)
	}
	if err == nil {
		err = work()
	}
	// A crash before this leaves the lease to run out.
	return retry.Join(ctx, err, h.Release(ctx))
}

// Acquire takes the lease, until ctx's deadline plus LeaseMargin. If another
// run holds it or has written since Load, the error is a *retry.Later.
// In a store that is not shared it does nothing.
func (h *Handle[T]) Acquire(ctx context.Context) error {
	if !h.store.Shared() {
		return nil
	}
	if err := h.Busy(); err != nil {
		return err
	}
	end, ok := ctx.Deadline()
	if !ok {
		return fmt.Errorf("leasing %s: the work has no deadline", h.key)
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("leasing %s: %w", h.key, err)
	}
	// A write that is cut short may still land, and nobody would then release the lease.
	ctx, cancel := deadline.Grace(ctx, leaseWriteGrace)
	defer cancel()
	h.stored.header().Lease = end.Add(LeaseMargin).UTC()
	_, err := h.saveRecord(ctx) // a lease is no decision, so the copy can do without it
	if errors.Is(err, ErrConflict) {
		return busy()
	}
	return err
}

// Release saves the record and gives up the lease, even if ctx has ended.
func (h *Handle[T]) Release(ctx context.Context) error {
	ctx, cancel := deadline.Grace(ctx, leaseWriteGrace)
	defer cancel()
	h.stored.header().Lease = time.Time{}
	return h.Save(ctx)
}
