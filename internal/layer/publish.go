package layer

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A publication makes the stored zip the layer's current version in every region.
type publication struct {
	*record
	zips    *zipStore
	uploads uploadChecker
	syncer  regionSyncer
	// eventKey is the key that the request named, if any.
	eventKey string
}

func newPublication(r *record, req Request) publication {
	zips := &zipStore{record: r}
	return publication{
		record: r, zips: zips, syncer: newRegionSyncer(zips), eventKey: req.Key,
		uploads: uploadChecker{record: r, zips: zips, force: req.Force, forceAfter: req.ForceAfter},
	}
}

// publish makes the stored zip current, if it is a change.
func publish(ctx context.Context, r *record, req Request) (*Result, error) {
	op := newPublication(r, req)
	err := op.run(ctx, req.Verify)
	result := op.resultWithUpload()
	result.Changes = r.changes()
	if err == nil && r.current() != nil && !result.Held && result.ETag != "" && result.Refused == nil {
		result.Pending = pendingSettings(r.current().Settings, r.spec)
	}
	if pending := result.Pending; pending != nil {
		r.log.WarnContext(ctx, "the zip is unchanged, and settings are pending",
			"settings", pending.Settings, "run", problem.Target{}.Format(pending.Command))
	}
	return result, err
}

// run looks for something to do, and takes the lease only if it finds it.
func (op publication) run(ctx context.Context, verify bool) error {
	if err := op.handle.Busy(); err != nil {
		// The holder may have seen an upload that has since been overwritten.
		return err
	}
	clashing, err := op.zips.findUpload(ctx, op.eventKey)
	if err != nil && op.syncer.accessBehind() {
		// Shares must end even while the bucket cannot be read.
		return retry.Join(ctx, err, op.recordingFailure(ctx, op.syncer.syncAccess))
	}
	if err != nil {
		return err
	}
	var verifyErr error
	if verify {
		verifyErr = op.syncer.verify(ctx)
	}
	if retry.AsLater(ctx, verifyErr) != nil {
		return verifyErr
	}
	if verifyErr == nil && !op.pending(clashing) && !op.rec.FromCopy {
		return nil
	}
	return op.recordingFailure(ctx, func(ctx context.Context) error { return retry.Join(ctx, op.update(ctx), verifyErr) })
}

// recordingFailure does work under the lease, and keeps a failure in the record for `status`.
func (op publication) recordingFailure(ctx context.Context, work func(context.Context) error) error {
	return state.WithLease(ctx, op.handle, func() error {
		err := work(ctx)
		if retry.Failed(ctx, err) {
			op.rec.Fail(err)
		}
		return err
	})
}

// pending reports whether the record, or anything it describes, has to change.
func (op publication) pending(clashing []string) bool {
	keysChanged := !slices.Equal(clashing, op.rec.ClashingKeys)
	behind := len(Behind(op.rec, op.spec, op.home)) > 0 || op.syncer.accessBehind()
	return op.uploads.isNew() || keysChanged || behind || op.rec.Failure != ""
}

// update brings the record up to date with the bucket, and every region up to
// date with the record.
func (op publication) update(ctx context.Context) error {
	// Only what is seen under the lease counts.
	clashing, err := op.zips.findUpload(ctx, op.eventKey)
	if err != nil {
		return err
	}
	op.uploads.refuseClashing(ctx, clashing)
	unsettled := op.syncer.versions.settleAll(ctx)
	if op.uploads.isNew() {
		if current := op.current(); current != nil && len(current.Versions) == 0 && unsettled != nil {
			// Whether this upload is a change depends on how that ends.
			return retry.Join(ctx, unsettled, op.syncer.syncAccess(ctx))
		}
		before := op.rec.Current
		if err := op.uploads.check(ctx); err != nil {
			return retry.Join(ctx, err, op.syncer.syncAccess(ctx)) // shares must end even if the zip cannot be read
		}
		// A release that is current once more may have been deleted meanwhile.
		if op.rec.Current != before && op.current() != nil && op.current().Published {
			unsettled = retry.Join(ctx, unsettled, op.syncer.verify(ctx))
		}
	}
	return retry.Join(ctx, unsettled, op.syncer.syncAll(ctx))
}

// resultWithUpload describes the layer, and what became of the stored zip.
func (op publication) resultWithUpload() *Result {
	result := op.result()
	result.Key, result.ETag = op.zips.upload.key, op.zips.upload.etag
	if op.rec.Refusal != nil && !op.rec.Held && result.Key != "" {
		result.Refused = op.rec.Refusal.Reasons
	}
	return result
}
