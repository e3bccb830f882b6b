package layer

import (
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
)

// A step is what a region needs next. They happen in this order, so that a
// pointer never names a version that its consumers may not use.
type step int

const (
	stepSettle step = iota
	stepPublish
	stepGrant
	stepPoint
	stepNone
)

func nextStep(rec *state.Layer, spec config.LayerSpec, region string) step {
	at, current := rec.Regions[region], rec.Release(rec.Current)
	if at != nil && at.Intent != nil {
		return stepSettle
	}
	if current == nil {
		return stepNone
	}
	switch v := current.Versions[region]; {
	case v == nil:
		return stepPublish
	case v.Granting || !slices.Equal(v.Granted, spec.ShareWith):
		return stepGrant
	case at == nil || at.Pointer != v.ARN:
		return stepPoint
	}
	return stepNone
}

// Behind returns the regions in which the current release is not in place yet.
func Behind(rec *state.Layer, spec config.LayerSpec, home string) []string {
	return slices.DeleteFunc(spec.RegionsFrom(home), func(region string) bool { return nextStep(rec, spec, region) == stepNone })
}

// pending reports whether the record, or anything it describes, has to change.
func (r *run) pending(rivals []string) bool {
	return r.isNew() || !slices.Equal(rivals, r.rec.Rivals) || r.rec.Failure != "" || len(Behind(r.rec, r.spec, r.home)) > 0
}

// isNew is the gate: it reports whether the stored zip has yet to be judged.
func (r *run) isNew() bool {
	switch {
	case r.zip.key == "" || r.rec.Held:
		return false
	case r.zip.etag != r.rec.ETag || r.zip.key != r.rec.Key || r.forced():
		return true
	}
	return r.rec.Refusal != nil && r.rec.Refusal.Foreign && r.spec.Named
}

// forced reports whether the request asks for a version that it has not had yet.
func (r *run) forced() bool {
	return r.req.Force != "" && !slices.ContainsFunc(r.rec.Releases, func(release *state.Release) bool {
		return release.Force == r.req.Force || r.req.ForceAfter != nil && release.ID > *r.req.ForceAfter && release.ETag == r.zip.etag
	})
}

// same returns the release that the stored zip amounts to, or nil if it is a
// change. The digest is "" until the zip has been read. The newest release is
// a candidate too: it differs from the current one after a rollback.
func (r *run) same(digest string) *state.Release {
	if r.forced() || r.current() == nil {
		return nil
	}
	for _, release := range []*state.Release{r.current(), r.rec.Releases[len(r.rec.Releases)-1]} {
		if release.ETag == r.zip.etag || !r.spec.CompareETag && release.Digest == digest && release.Settings.Equal(r.spec.Settings) {
			return release
		}
	}
	return nil
}

// dropUnpublished forgets releases that have no version and are not about to
// get one. The current one goes only if asked, and if it never had a version.
func dropUnpublished(rec *state.Layer, evenCurrent bool) {
	current := rec.Release(rec.Current)
	awaited := map[int]bool{rec.Current: !evenCurrent || current != nil && current.Published}
	for _, at := range rec.Regions {
		if at.Intent != nil {
			awaited[at.Intent.Release] = true
		}
	}
	for _, dropped := range slices.Clone(rec.Releases) {
		if len(dropped.Versions) > 0 || awaited[dropped.ID] {
			continue
		}
		rec.Releases = slices.DeleteFunc(rec.Releases, func(r *state.Release) bool { return r == dropped })
		if rec.Current == dropped.ID {
			rec.Current = dropped.Previous
		}
		for _, r := range rec.Releases {
			if r.Previous == dropped.ID {
				r.Previous = dropped.Previous
			}
		}
	}
}
