package layer

import (
	"context"
	"fmt"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/state"
)

// An uploadChecker decides what an upload is: the same as a release, refused, or a new release.
type uploadChecker struct {
	*record
	zips *zipStore
	// force and forceAfter are the Request's.
	force      string
	forceAfter *int
}

// isNew reports whether the stored zip has yet to be checked.
func (c uploadChecker) isNew() bool {
	switch {
	case c.zips.upload.key == "" || c.rec.Held:
		return false
	case c.zips.upload.etag != c.rec.ETag || c.zips.upload.key != c.rec.Key || c.forced():
		return true
	}
	return c.rec.Refusal != nil && c.rec.Refusal.Foreign && c.spec.Named
}

// forced reports whether the request asks for a version that it has not had yet.
func (c uploadChecker) forced() bool {
	if c.force == "" {
		return false
	}
	for _, release := range c.rec.Releases {
		cameSince := c.forceAfter != nil && release.ID > *c.forceAfter
		if release.Force == c.force || cameSince && release.ETag == c.zips.upload.etag {
			return false
		}
	}
	return true
}

// check decides whether the stored zip is the same as before, or refused, or the
// new current release. A crash before the next save leaves at most a staged copy.
func (c uploadChecker) check(ctx context.Context) error {
	// A release that never reached Lambda must not make A, B, A look like two changes.
	// Its ETag goes with it, in case this upload is overwritten by that one again.
	if current := c.current(); current != nil && current.ETag != c.zips.upload.etag {
		if c.rec.WithdrawCurrent() {
			c.rec.CheckAgain()
		}
	}
	markChecked := func() { c.rec.MarkChecked(c.zips.upload.key, c.zips.upload.etag) }
	refuse := func(reasons ...string) error {
		markChecked()
		c.refuse(ctx, state.Refusal{Reasons: reasons})
		return nil
	}
	if release := c.releaseByETag(); release != nil {
		markChecked()
		c.rec.MakeCurrent(release)
		return nil
	}
	if c.spec.Overlong {
		return refuse(fmt.Sprintf("the key makes a layer name of more than %d characters; "+
			"shorten it, or give it as `key` of a named layer", config.MaxLayerName))
	}
	if c.zips.upload.size > zipcheck.MaxZipped {
		return refuse(zipcheck.TooLarge(c.zips.upload.size).String())
	}

	zip, checked, err := c.zips.fetchAndCheck(ctx, CheckOptions(c.spec))
	if err != nil {
		return err
	}
	defer zip.Close()
	// This comes before the verdict: stricter checks do not apply to what is already published.
	same, changes := c.compare(ctx, zip, checked)
	if same != nil {
		markChecked()
		c.rec.AcceptAsSame(same, c.zips.upload.etag)
		return nil
	}
	if checked.Has(zipcheck.Refused) {
		return refuse(checked.Lines(zipcheck.Refused)...)
	}
	if err := c.zips.stage(ctx, c.home, zip); err != nil {
		return err
	}
	markChecked()
	c.rec.Accept(&state.Release{
		ETag: c.zips.upload.etag, SHA256: zip.SHA256(), Digest: checked.Digest, Settings: c.spec.Settings,
		Notes: checked.Lines(zipcheck.Repaired, zipcheck.Warning), Changes: changes, Force: c.force,
	})
	if notes := c.current().Notes; notes != nil {
		c.log.WarnContext(ctx, "accepted with findings", "findings", notes)
	}
	return nil
}

func (c uploadChecker) refuseClashing(ctx context.Context, clashing []string) {
	inUse := c.layers.KeyFor(c.spec.Name, c.zips.upload.key)
	for _, key := range c.rec.RefuseKeys(clashing) {
		c.announceRefusal(ctx, upload{key: key}, []string{ClashReason(key, inUse, c.spec.Name)})
	}
}

// ClashReason says why a second key for one layer is refused.
func ClashReason(clash, key, layer string) string {
	return fmt.Sprintf("%q and %q both map to the layer %q, which is read from the second; rename one of them",
		clash, key, layer)
}

// CheckOptions returns how a layer's zips are checked.
func CheckOptions(spec config.LayerSpec) zipcheck.Options {
	return zipcheck.Options{
		Runtimes: spec.Settings.Runtimes, Architectures: spec.Settings.Architectures,
		NoRepair: spec.NoRepair, WarnOnly: spec.WarnOnly,
	}
}
