package layer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/zipdigest"
	"github.com/restock/restock/internal/layer/tempzip"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/layer/zipdiff"
	"github.com/restock/restock/internal/state"
)

// compareTimeout keeps a download that hangs, or a search for packages, from using up the time to publish.
const compareTimeout = time.Minute

// candidates returns the releases that an upload may amount to: the current
// one, and the last that was uploaded, which is another after a rollback.
func (c uploadChecker) candidates() []*state.Release {
	if c.current() == nil {
		return nil
	}
	return slices.Compact([]*state.Release{c.current(), cmp.Or(c.rec.LastUploaded(), c.current())})
}

// releaseByETag returns the release that the stored zip is known to amount to, unless another is forced.
// The current one needs only the ETag, so that an upgrade publishes nothing.
func (c uploadChecker) releaseByETag() *state.Release {
	for _, release := range c.candidates() {
		known := c.provenByETag(release) || release == c.current() && release.ETag == c.zips.upload.etag
		if known && !c.forced() {
			return release
		}
	}
	return nil
}

// provenByETag reports whether the stored zip's ETag shows that it has a release's files.
// A release takes the ETag of each upload that is called the same, and older rules missed some changes.
func (c uploadChecker) provenByETag(release *state.Release) bool {
	return release.ETag == c.zips.upload.etag && zipdigest.IsByCurrentRule(release.Digest)
}

// comparesByFiles reports whether an upload with a release's files would be no change.
func (c uploadChecker) comparesByFiles(release *state.Release) bool {
	sameETag := release.ETag == c.zips.upload.etag
	return !c.forced() && (sameETag || !c.spec.CompareETag && release.Settings.Equal(c.spec.Settings))
}

// compare returns the release that a checked upload amounts to. If there is
// none, it says in a few words how the upload differs from the current one.
//
// A digest by an older rule never matches, so without a match the release's own bytes decide.
func (c uploadChecker) compare(ctx context.Context, zip *tempzip.File, upload *zipcheck.Result) (same *state.Release, changes string) {
	if upload.Digest == "" {
		return nil, ""
	}
	for _, release := range c.candidates() {
		if release.Digest == upload.Digest && c.comparesByFiles(release) {
			return release, ""
		}
	}
	for _, release := range c.candidates() {
		sameFiles, difference := c.compareWith(ctx, release, zip, upload)
		if sameFiles && c.comparesByFiles(release) {
			return release, ""
		}
		if release == c.current() {
			changes = difference + c.otherReason(release)
		}
	}
	return nil, changes
}

// compareWith reports whether an upload has a release's files, and how it differs.
// It takes an upload for a change if it cannot tell: a needless version is better than a lost one.
func (c uploadChecker) compareWith(ctx context.Context, release *state.Release, zip *tempzip.File, upload *zipcheck.Result) (bool, string) {
	if release.Digest == upload.Digest {
		return true, zipcheck.Difference{}.String()
	}
	earlier, published, err := c.readRelease(ctx, release)
	if err != nil {
		c.log.WarnContext(ctx, "not compared with an earlier release", "release", release.ID, "error", err)
		return false, "the zip before it could not be compared"
	}
	defer earlier.Close()
	same := upload.IsRezipOf(published, release.Digest)
	wouldPublish := !upload.Has(zipcheck.Refused) && (!same || !c.comparesByFiles(release))
	if release != c.current() || !wouldPublish {
		return same, ""
	}
	return same, summarize(ctx, published, zip, upload)
}

// summarize names the packages and files that an upload changes. The zip is the bytes to publish.
func summarize(ctx context.Context, published *zipcheck.Result, zip *tempzip.File, upload *zipcheck.Result) string {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	if upload.Has(zipcheck.Repaired) {
		upload = zipcheck.CheckPublished(zip, zip.Size) // only the repaired copy is still open
	}
	if upload.Digest == "" {
		return "the repaired zip could not be compared"
	}
	return zipdiff.Compare(zipdiff.Read(ctx, published), zipdiff.Read(ctx, upload)).Summary()
}

// readRelease returns a release's zip, for the caller to close, and what is in it.
func (c uploadChecker) readRelease(ctx context.Context, release *state.Release) (*tempzip.File, *zipcheck.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	zip, err := c.zips.fetchRelease(ctx, release)
	if err != nil {
		return nil, nil, err
	}
	published := zipcheck.CheckPublished(zip, zip.Size)
	if published.Digest == "" {
		zip.Close()
		return nil, nil, fmt.Errorf("its zip cannot be read: %v", published.Lines(zipcheck.Refused))
	}
	return zip, published, nil
}

// otherReason is the end of a sentence: what, besides its files, makes an upload a change.
func (c uploadChecker) otherReason(current *state.Release) string {
	switch {
	case c.forced():
		return "; forced"
	case !current.Settings.Equal(c.spec.Settings):
		return "; new settings"
	case c.spec.CompareETag:
		return "; compared by ETag"
	}
	return ""
}
