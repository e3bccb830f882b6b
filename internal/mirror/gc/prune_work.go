package gc

import (
	"maps"
	"slices"

	"github.com/restock/restock/internal/oci/tags"
)

// Work is what is deleted in one region.
type Work struct {
	// Untag has tags whose images keep another.
	Untag  []string
	Rounds [][]Deletion
	// postponed has what would go, if it were known that nothing needs it.
	postponed []string
}

// digests returns the manifests that go, now or later.
func (w Work) digests() map[string]bool {
	digests := map[string]bool{}
	for _, deletion := range slices.Concat(w.Rounds...) {
		digests[deletion.Digest] = true
	}
	for _, digest := range w.postponed {
		digests[digest] = true
	}
	return digests
}

// settle plans the deletions of the candidates that are not spared.
func (p *Pruning) settle() {
	// What one region must keep is spared in all, which may make another keep more.
	for again := true; again; {
		again, p.Work, p.Notes = false, nil, nil
		for _, inv := range p.facts.Inventories {
			work, spared := p.planRegion(inv)
			p.Work, again = append(p.Work, work), again || spared
		}
	}
}

// planRegion returns what to delete in one region. It keeps whatever another tag or
// index needs, and reports whether that made it spare a candidate.
func (p *Pruning) planRegion(inv Inventory) (work Work, spared bool) {
	var candidates []*Candidate
	var images []string
	kept, goingTags := slices.Clone(p.wanted), map[string]bool{}
	for _, c := range p.Candidates {
		switch {
		case !inv.holds(c):
		case c.Spared:
			kept = append(kept, c.Digest)
		default:
			candidates, images = append(candidates, c), append(images, c.Digest)
			for _, tag := range inv.tagsOf(c) {
				goingTags[tag] = true
			}
		}
	}

	chosen := roots{
		drop: slices.AppendSeq(slices.Clone(images), maps.Keys(p.home().Pruning)), keep: kept,
		dropsTag: func(tag string) bool { return goingTags[tag] || p.isOrphan(inv, tag) },
	}
	if inv.HidesUntagged { // only the registry's garbage collection can tell that no index needs them
		chosen.keep = append(chosen.keep, inv.platforms(images)...)
	}
	foreign := p.foreignAttachments(inv, inv.Under(chosen.drop))
	p.noteForeign(inv, foreign, inv.garbage(chosen))
	chosen.keep = slices.AppendSeq(chosen.keep, maps.Keys(foreign))
	garbage, keepsATag := inv.garbage(chosen), inv.stillTagged(chosen)

	for _, c := range candidates {
		switch {
		case garbage[c.Digest]:
		case c.Tag != "" && keepsATag[c.Digest] && inv.Untags:
			work.Untag = append(work.Untag, inv.tagsOf(c)...)
		case c.Tag != "" && keepsATag[c.Digest]:
			c.spare(Reason{Code: SharedImage})
			spared = true
		default:
			c.spare(Reason{Code: Needed})
			spared = true
		}
	}
	if inv.UsersUnknown != "" { // its candidates are spared, so these are an earlier prune's leftovers
		return Work{postponed: slices.Sorted(maps.Keys(garbage))}, spared
	}
	if opaque := inv.opaque(); opaque != "" {
		work.postponed = p.postpone(inv, garbage, goingTags, opaque)
		spared = spareAll(candidates, work.postponed, Reason{Code: MayBeNeeded, Digest: opaque}) || spared
	}
	work.Rounds = inv.Rounds(garbage, slices.Compact(slices.Sorted(slices.Values(images))))
	return work, spared
}

// isOrphan finds the tag of an attachment whose subject an earlier prune deleted.
func (p *Pruning) isOrphan(inv Inventory, tag string) bool {
	_, hasSubject := inv.Manifests[subjectOf(tag)]
	return tags.IsAttachment(tag) && !hasSubject && p.home().Pruning[inv.Tags[tag]]
}

// postpone leaves only tagged images garbage, since an index that cannot be read may list the rest.
func (p *Pruning) postpone(inv Inventory, garbage, goingTags map[string]bool, opaque string) []string {
	rest := maps.Clone(garbage)
	for tag := range goingTags {
		delete(rest, inv.Tags[tag])
	}
	maps.DeleteFunc(garbage, func(digest string, _ bool) bool { return rest[digest] })
	if len(rest) > 0 {
		p.Notes = append(p.Notes, Reason{Code: PartsPostponed, Digest: opaque})
	}
	return slices.Sorted(maps.Keys(rest))
}

// spareAll spares the candidates that are on some sorted digests, and reports whether there were any.
func spareAll(candidates []*Candidate, digests []string, reason Reason) (spared bool) {
	for _, c := range candidates {
		if _, found := slices.BinarySearch(digests, c.Digest); found {
			c.spare(reason)
			spared = true
		}
	}
	return spared
}
