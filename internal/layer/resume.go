package layer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/base/zipdigest"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// resume ends a layer's hold, and makes the stored zip current.
func resume(ctx context.Context, r *record, req Request) (*Result, error) {
	op := newPublication(r, req)
	err := r.withLease(ctx, func(ctx context.Context) error {
		if r.rec.Retired != nil {
			return Retired(r.spec.Name)
		}
		if !req.TakeRolledBack {
			if err := op.refuseRolledBack(ctx); err != nil {
				return err
			}
		}
		r.rec.Resume()
		return op.update(ctx)
	})
	return op.resultWithUpload(), err
}

// refuseRolledBack fails if the stored zip is what was rolled back, or if that cannot be found out.
func (op publication) refuseRolledBack(ctx context.Context) error {
	left := op.rec.RolledBack()
	if len(left) == 0 {
		return nil
	}
	if _, err := op.zips.findUpload(ctx, op.eventKey); err != nil {
		return err
	}
	found, err := op.uploads.isOneOf(ctx, left)
	if err != nil || !found {
		return err
	}
	refusal := problem.New(problem.ResumeRolledBack, "the stored zip is what was rolled back, so %s stays held", op.spec.Name)
	return problem.WithAdvice(refusal, "upload a good zip first, or take this one with %s", problem.Run("resume --force", op.spec.Name))
}

// isOneOf reports whether the stored zip has the files of one of these releases, none of which is current.
// Settings and `compare: etag` do not count: they make a new version, but of the same files.
func (c uploadChecker) isOneOf(ctx context.Context, releases []*state.Release) (bool, error) {
	stored := c.zips.upload
	switch {
	case stored.key == "", stored.size > zipcheck.MaxZipped:
		return false, nil
	case slices.ContainsFunc(releases, c.provenByETag):
		return true, nil
	}
	zip, upload, err := c.zips.fetchAndCheck(ctx, CheckOptions(c.spec))
	if err != nil {
		return false, err
	}
	defer zip.Close()
	if upload.Digest == "" || upload.Digest == c.current().Digest {
		return false, nil
	}
	found, err := c.mayBeOneOf(ctx, upload, releases)
	if err != nil {
		err = fmt.Errorf("%s stays held, since the stored zip could not be compared with what was rolled back: %w", c.spec.Name, err)
		return false, problem.WithAdvice(err, "try again, or take it unchecked with %s", problem.Run("resume --force", c.spec.Name))
	}
	if !found || zipdigest.IsByCurrentRule(c.current().Digest) {
		return found, nil
	}
	// An older digest does not show whether the held release has these files too.
	held, _ := c.compareWith(ctx, c.current(), zip, upload)
	return !held, nil
}

// mayBeOneOf reports whether a checked upload has, or cannot be told from, the files of one of these releases.
func (c uploadChecker) mayBeOneOf(ctx context.Context, upload *zipcheck.Result, releases []*state.Release) (bool, error) {
	if slices.ContainsFunc(releases, func(release *state.Release) bool { return release.Digest == upload.Digest }) {
		return true, nil
	}
	// A digest by an older rule never matches, so the releases' own bytes decide.
	for _, release := range slices.Backward(releases) {
		earlier, published, err := c.readRelease(ctx, release)
		if errors.Is(err, errNoCopy) {
			if release.ETag == c.zips.upload.etag || upload.MayHaveHad(release.Digest) {
				return true, nil
			}
			continue
		}
		if err != nil {
			return false, err
		}
		same := upload.MayBeRezipOf(published, release.Digest)
		earlier.Close()
		if same {
			return true, nil
		}
	}
	return false, nil
}
