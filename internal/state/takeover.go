package state

import "slices"

// These methods place versions that someone else published among restock's releases.
// They go by the home region's numbers.

// NoteFirst sets First before an attempt at the first version at home. Highest is the last number that Lambda has there.
func (l *Layer) NoteFirst(home string, highest int64) {
	if l.lowestUploaded(home) == 0 {
		l.First = highest + 1
	}
}

// FillFirst sets First in a record that lacks it, before the release that tells it can be pruned.
func (l *Layer) FillFirst(home string) { l.First = l.first(home) }

func (l *Layer) first(home string) int64 {
	if l.First > 0 {
		return l.First
	}
	return l.lowestUploaded(home)
}

// lowestUploaded returns the lowest number that an upload on record has had, or 0.
func (l *Layer) lowestUploaded(region string) (lowest int64) {
	for _, release := range l.Releases {
		if number := release.firstNumberIn(region); number > 0 && !release.Foreign && (lowest == 0 || number < lowest) {
			lowest = number
		}
	}
	return lowest
}

// firstNumberIn is NumberIn, but stays the same when a deleted version is published again.
func (r *Release) firstNumberIn(region string) int64 {
	if deleted := r.Deleted[region]; len(deleted) > 0 {
		return deleted[0]
	}
	return r.NumberIn(region)
}

// lineage returns the current release, and then Earlier.
func (l *Layer) lineage() []*Release {
	current := l.Release(l.Current)
	if current == nil {
		return nil
	}
	return slices.AppendSeq([]*Release{current}, l.Earlier())
}

// IsServed reports whether restock has a current release, and has put some release in place at home.
func (l *Layer) IsServed(home string) bool {
	inPlace := func(release *Release) bool { return release.firstNumberIn(home) > 0 }
	return l.Release(l.Current) != nil && slices.ContainsFunc(l.Releases, inPlace)
}

// startedAgain reports whether home has a good version of an upload from before the lineage, as after a retire or a destroy.
func (l *Layer) startedAgain(home string) bool {
	lineage := l.lineage()
	before := l.Releases[:l.position(lineage[len(lineage)-1].ID)]
	return slices.ContainsFunc(before, func(r *Release) bool { return !r.Foreign && !r.RolledBack && r.NumberIn(home) > 0 })
}

// TakeoverLimit returns the number below which someone else's versions come
// right before all of Earlier. It is at most 1 if there can be none.
func (l *Layer) TakeoverLimit(home string) int64 {
	if !l.IsServed(home) || l.startedAgain(home) {
		return 0
	}
	limit := l.first(home)
	for _, release := range l.lineage() {
		if release.Foreign {
			limit = min(limit, release.firstNumberIn(home))
		}
	}
	return limit
}

// AddForeign puts a release on record whose one version someone else published at home.
// It goes where that version belongs in time, so that a rollback to it leaves all that came later.
func (l *Layer) AddForeign(release *Release, home string) {
	v := release.Versions[home]
	beforeTakeover := v.Number < l.first(home)
	place := slices.IndexFunc(l.Releases, func(other *Release) bool {
		return other.firstNumberIn(home) > v.Number || beforeTakeover && !other.Foreign
	})
	if place < 0 {
		place = len(l.Releases)
	}
	for _, earlier := range l.lineage() {
		if l.position(earlier.ID) < place {
			release.Previous = earlier.ID
			break
		}
	}
	l.LastID++
	release.ID = l.LastID
	release.Foreign = true
	l.Releases = slices.Insert(l.Releases, place, release)
	l.Adopt(release, home, v)
}

// hasForeign reports whether a reader that orders releases by their IDs would misread the record.
func (l *Layer) hasForeign() bool {
	return slices.ContainsFunc(l.Releases, func(release *Release) bool { return release.Foreign })
}
