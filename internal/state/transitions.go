package state

import (
	"slices"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
)

// These are the ways in which a layer's record changes. They work in memory:
// the caller knows which of them must be saved before it acts.

// MarkChecked notes that an upload has been dealt with, which ends the refusal of the one before.
func (l *Layer) MarkChecked(key, etag string) {
	l.Key = key
	l.ETag = etag
	l.Refusal = nil
}

// CheckAgain has the stored zip checked again, whatever its ETag.
func (l *Layer) CheckAgain() { l.ETag = "" }

// Refuse says why the upload that was last checked is not published.
func (l *Layer) Refuse(refusal Refusal) { l.Refusal = &refusal }

// RefuseKeys replaces the list of clashing keys, and returns those that are new to it.
func (l *Layer) RefuseKeys(clashing []string) []string {
	known := func(key string) bool { return slices.Contains(l.ClashingKeys, key) }
	added := slices.DeleteFunc(slices.Clone(clashing), known)
	l.ClashingKeys = clashing
	return added
}

// Accept numbers a new release, and makes it current.
func (l *Layer) Accept(release *Release) {
	l.LastID++
	release.ID = l.LastID
	release.At = Now()
	release.Previous = l.Current
	l.Releases = append(l.Releases, release)
	l.Current = release.ID
	l.Retired = nil
}

// AcceptAsSame takes an upload for a release that has the same files.
func (l *Layer) AcceptAsSame(release *Release, etag string) {
	release.ETag = etag
	l.MakeCurrent(release)
	l.History.Add("ETag %s has the same files; nothing published", etag)
}

// MakeCurrent turns to an existing release. The pointers become uncertain, in
// the same save: after a crash, one may have moved without the record knowing.
func (l *Layer) MakeCurrent(release *Release) {
	if l.Current == release.ID {
		return
	}
	l.Current = release.ID
	l.clearRolledBack(release)
	for region := range l.Regions {
		l.InvalidatePointer(region)
	}
}

// RollBack makes a release current and holds it. The user knows it by its version's number.
func (l *Layer) RollBack(target *Release, number int64, reason string) {
	nothingToAdd := reason == "" || reason == l.Reason
	if l.Held && l.Current == target.ID && nothingToAdd {
		return
	}
	if l.Current != target.ID {
		l.markRolledBack()
		l.Abandoned = l.Current
	}
	l.MakeCurrent(target)
	l.Held = true
	l.Reason = reason
	if reason == "" {
		l.History.Add("rolled back to version %d and held", number)
	} else {
		l.History.Add("rolled back to version %d and held: %q", number, reason)
	}
}

// NotePassedOver adds to the history the deleted versions that a rollback goes past, if any.
func (l *Layer) NotePassedOver(numbers []int64) {
	if len(numbers) > 0 {
		l.History.Add("passed over %s, down to version %d", text.Count(len(numbers), "deleted version"), slices.Min(numbers))
	}
}

// Resume ends a hold, if there is one.
func (l *Layer) Resume() {
	if !l.Held {
		return
	}
	l.markRolledBack()
	l.Held = false
	l.Reason = ""
	l.Abandoned = 0
	l.Refusal = nil
	l.DropUnpublished()
	l.CheckAgain()
	l.History.Add("resumed")
}

// BeginPublish opens an intent. It must be saved before the call is made.
func (l *Layer) BeginPublish(region string, intent Intent) { l.Region(region).Intent = &intent }

// CancelPublish closes an intent whose call did not land, and never will.
func (l *Layer) CancelPublish(region string) { l.Region(region).Intent = nil }

// FinishPublish closes an intent with the version that its call made, and returns that version's release.
func (l *Layer) FinishPublish(region string, v *Version) *Release {
	at := l.Region(region)
	release := l.Release(at.Intent.Release)
	l.setVersion(release, region, v)
	at.Intent = nil
	at.Highest = v.Number
	origin := "ETag " + release.ETag
	if release.Foreign {
		origin = "someone else's version"
	}
	if release.Changes != "" {
		origin += ": " + release.Changes
	}
	l.History.Add("published version %d in %s from %s", v.Number, region, origin)
	return release
}

// Adopt takes a version that someone else published for a release's own.
func (l *Layer) Adopt(release *Release, region string, v *Version) {
	v.Adopted = true
	l.setVersion(release, region, v)
	l.History.Add("adopted version %d in %s", v.Number, region)
}

func (l *Layer) setVersion(release *Release, region string, v *Version) {
	if release.Versions == nil {
		release.Versions = map[string]*Version{}
	}
	release.Versions[region] = v
	release.Published = true
	if release.ID == l.Current {
		l.clearRolledBack(release)
	}
}

// ForgetVersion notes that the release's version in a region, if it has one, has been deleted.
func (r *Release) ForgetVersion(region string) {
	v := r.Versions[region]
	if v == nil {
		return
	}
	if r.Deleted == nil {
		r.Deleted = map[string][]int64{}
	}
	r.Deleted[region] = append(r.Deleted[region], v.Number)
	delete(r.Versions, region)
}

// ForgetDeleted is ForgetVersion for a version that someone else deleted.
func (l *Layer) ForgetDeleted(release *Release, region string) {
	l.History.Add("version %d in %s was deleted", release.Versions[region].Number, region)
	release.ForgetVersion(region)
}

// BeginGrant adds to who the version may be shared with. It must be saved
// first, so that a crash cannot leave a grant that nobody revokes.
func (v *Version) BeginGrant(grantees []string) {
	v.Granted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Granted, grantees))))
	v.Granting = true
}

// FinishGrant notes that the version is shared with exactly these.
func (v *Version) FinishGrant(grantees []string) {
	ever := slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Revoked, v.Granted))))
	v.Revoked = slices.DeleteFunc(ever, func(grantee string) bool { return slices.Contains(grantees, grantee) })
	v.Granted = grantees
	v.Granting = false
}

// InvalidateGrants has the version shared again.
func (v *Version) InvalidateGrants() { v.Granting = true }

// InvalidatePointer has a region's parameter written again.
func (l *Layer) InvalidatePointer(region string) { l.Region(region).Pointer = "" }

// ConfirmPointer notes that a region's parameter names a version.
func (l *Layer) ConfirmPointer(region string, v *Version) { l.Region(region).Pointer = v.ARN }

// AddStaged notes a zip that is, or is about to be, in the home work bucket.
func (l *Layer) AddStaged(sha256 string) {
	if !slices.Contains(l.Staged, sha256) {
		l.Staged = append(l.Staged, sha256)
	}
}

// ForgetStaged notes that a staged zip has been deleted.
func (l *Layer) ForgetStaged(sha256 string) {
	l.Staged = slices.DeleteFunc(l.Staged, func(staged string) bool { return staged == sha256 })
}

// Fail keeps why publishing failed, for `status`.
func (l *Layer) Fail(err error) {
	l.Problem = problem.Of(err)
	l.Failure = text.Truncate(l.Problem.Text, 1000)
}

// ClearFailure notes that every region is up to date.
func (l *Layer) ClearFailure() { l.Failure, l.Problem = "", nil }

// DropUnpublished forgets the releases, other than the current one, that have
// no version and are not about to get one. Those that were rolled back stay
// while the hold lasts, since a resume must recognise them.
func (l *Layer) DropUnpublished() {
	rolledBack := l.RolledBack()
	for _, release := range slices.Clone(l.Releases) {
		if release.ID != l.Current && l.unused(release) && !slices.Contains(rolledBack, release) {
			l.drop(release)
		}
	}
}

// WithdrawCurrent is DropUnpublished, and takes the current release too if it
// never had a version and is not about to get one. It reports whether it did.
func (l *Layer) WithdrawCurrent() bool {
	l.DropUnpublished()
	current := l.Release(l.Current)
	if current == nil || current.Published || !l.unused(current) {
		return false
	}
	l.drop(current)
	l.Current = current.Previous
	return true
}

func (l *Layer) unused(release *Release) bool {
	for _, at := range l.Regions {
		if at.Intent != nil && at.Intent.Release == release.ID {
			return false
		}
	}
	return len(release.Versions) == 0
}

func (l *Layer) drop(dropped *Release) {
	l.Releases = slices.DeleteFunc(l.Releases, func(release *Release) bool { return release == dropped })
	for _, release := range l.Releases {
		if release.Previous == dropped.ID {
			release.Previous = dropped.Previous
		}
	}
}

// KeepOnlyOwnership is for a layer of which a destroy has spared some versions.
// What is left proves whose they are, and gives the next deploy nothing to repair.
func (l *Layer) KeepOnlyOwnership() {
	l.markRolledBack()
	l.Current = 0
	l.Held = false
	l.Reason = ""
	l.Refusal = nil
	l.Staged = nil
	l.Regions = nil
	if l.Retired == nil {
		l.CheckAgain()
	}
	l.DropUnpublished()
}
