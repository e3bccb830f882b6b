package state

import (
	"slices"

	"github.com/restock/restock/internal/base/zipdigest"
)

// RolledBack returns the releases that a held layer went back from, or past, unless they have the held content.
func (l *Layer) RolledBack() []*Release {
	kept := l.position(l.Current)
	if !l.Held || kept < 0 {
		return nil
	}
	var left []*Release
	for i, release := range l.Releases {
		if (release.ID == l.Abandoned || i > kept) && !release.sameContent(l.Releases[kept]) {
			left = append(left, release)
		}
	}
	return left
}

// WasRolledBack reports whether a release has the content of one of RolledBack.
func (l *Layer) WasRolledBack(release *Release) bool {
	return slices.ContainsFunc(l.RolledBack(), release.sameContent)
}

// EverRolledBack returns the releases whose content was rolled back, in this hold
// or an earlier one, and has not been made current since.
func (l *Layer) EverRolledBack() []*Release {
	left := l.RolledBack()
	for _, release := range l.Releases {
		if release.RolledBack {
			left = append(left, release)
		}
	}
	current := l.Release(l.Current)
	return slices.DeleteFunc(slices.Clone(l.Releases), func(release *Release) bool {
		return !slices.ContainsFunc(left, release.sameContent) || current != nil && release.sameContent(current)
	})
}

// EverRolledBackIn returns the numbers of EverRolledBack in a region, and those of JumpedOver that still have no release.
func (l *Layer) EverRolledBackIn(region string) []int64 {
	numbers := NumbersIn(region, l.EverRolledBack())
	for _, number := range l.JumpedOver[region] {
		if l.ReleaseOf(region, number) == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// NoteJumpedOver adds to JumpedOver.
func (l *Layer) NoteJumpedOver(byRegion map[string][]int64) {
	if l.JumpedOver == nil {
		l.JumpedOver = map[string][]int64{}
	}
	for region, numbers := range byRegion {
		all := slices.Concat(l.JumpedOver[region], numbers)
		slices.Sort(all)
		l.JumpedOver[region] = slices.Compact(all)
	}
}

// markRolledBack keeps what the hold went back from, before the hold moves or ends.
func (l *Layer) markRolledBack() {
	for _, release := range l.RolledBack() {
		release.RolledBack = true
	}
}

// clearRolledBack notes that a release's content is wanted again.
func (l *Layer) clearRolledBack(wanted *Release) {
	for _, release := range l.Releases {
		if release.sameContent(wanted) {
			release.RolledBack = false
		}
	}
}

// sameContent goes by the bytes too: digests may follow different rules, and a zip that restock cannot read has none.
func (r *Release) sameContent(other *Release) bool {
	sameFiles := zipdigest.IsByCurrentRule(r.Digest) && r.Digest == other.Digest
	sameBytes := r.SHA256 != "" && r.SHA256 == other.SHA256
	return r == other || sameFiles || sameBytes
}
