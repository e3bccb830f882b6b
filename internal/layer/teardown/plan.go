package teardown

import (
	"maps"
	"slices"

	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/state"
)

// This file decides which versions go. It makes no request.

// use is what was found out about who depends on a version.
type use struct {
	adopted bool
	users   []versions.User
	shared  bool
	err     error // why the rest could not be found out
}

// reason says why a version with this use stays, if it does. One whose use is unknown stays.
func (u use) reason() Reason {
	switch {
	case u.adopted:
		return Reason{Code: Adopted}
	case u.err != nil:
		return Reason{Code: UseUnknown, Error: u.err.Error()}
	case len(u.users) > 0:
		return Reason{Code: InUse, User: u.users[0].String(), OtherUsers: len(u.users) - 1}
	case u.shared:
		return Reason{Code: Shared}
	}
	return Reason{}
}

// Retention says what a prune keeps.
type Retention struct {
	// Keep is how many of the newest versions stay in each region.
	Keep int
	Home string
	// Regions are the configured ones, and Behind are those of them that lack the current release.
	Regions, Behind []string
}

// A candidate is a release's version in one region. It goes, unless reason or its use spares it.
type candidate struct {
	release *state.Release
	region  string
	reason  Reason
}

// inventory is a record, less the versions that Lambda no longer has.
type inventory struct {
	*state.Layer
	deleted map[string]bool // by ARN
}

// planPrune returns, oldest first, restock's versions beyond the number to keep, and every adopted one.
func (inv inventory) planPrune(r Retention) []candidate {
	var plan []candidate
	newer := map[string]int{} // by region
	for _, release := range slices.Backward(inv.Releases) {
		for _, region := range slices.Backward(slices.Sorted(maps.Keys(release.Versions))) {
			if !inv.exists(release, region) {
				continue
			}
			if release.Versions[region].Adopted {
				plan = append(plan, candidate{release, region, Reason{Code: Adopted}})
				continue
			}
			if newer[region] >= r.Keep {
				plan = append(plan, candidate{release, region, Reason{Code: inv.whyNeeded(r, release, region)}})
			}
			newer[region]++
		}
	}
	slices.Reverse(plan)
	return plan
}

// whyNeeded says why the layer itself still needs an old version, or returns "".
func (inv inventory) whyNeeded(r Retention, release *state.Release, region string) Code {
	current, at := inv.Release(inv.Current), inv.Regions[region]
	switch {
	case release == current && inv.Held:
		return Held
	case release == current, at != nil && at.Pointer == release.Versions[region].ARN:
		return Current
	// A rollback takes every region to the home region's previous release.
	case release == inv.previous(region), release == inv.previous(r.Home):
		return Previous
	case !slices.Contains(r.Regions, region):
		return RegionDropped
	case slices.Contains(r.Behind, region):
		return RegionBehind
	case current != nil && !inv.exists(current, region):
		return CurrentDeleted
	}
	return ""
}

func (inv inventory) exists(release *state.Release, region string) bool {
	v := release.Versions[region]
	return v != nil && !inv.deleted[v.ARN]
}

// previous returns the latest release before the current one that has a version in the region, or nil.
func (inv inventory) previous(region string) *state.Release {
	for release := range inv.Earlier() {
		if inv.exists(release, region) {
			return release
		}
	}
	return nil
}
