package plan

import (
	"cmp"
	"time"

	"github.com/restock/restock/internal/state"
)

// Intend returns the record to save before a step's write, so that a run which
// finds the tag changed knows why. It returns false if the write explains
// itself: a first copy, or a restore of the image on record, while the record does
// not say that the attachments are there. They follow the tag, so a kill can lose them.
func Intend(f Facts, step Step) (state.Tag, bool) {
	f = settle(f)
	had, t := f.had(), f.Record
	if step.HoldChange == "" && (had.Digest == "" || had == step.Image) && t.Attached.IsZero() {
		return t, false
	}
	t.Image, t.Intent = had, new(step.intent(f))
	return t, true
}

func (s Step) intent(f Facts) state.TagIntent {
	intent := state.TagIntent{Image: s.Image, HoldChange: s.HoldChange, Unsigned: s.Unsigned}
	if s.HoldChange != state.Rollback {
		return intent
	}
	// A rollback that is repeated, or goes further back, keeps its reason and what it set out to leave.
	earlier := state.TagIntent{Reason: f.Record.Reason}
	if f.Record.RollingBack() {
		earlier = *f.Record.Intent
	}
	intent.Reason, intent.Unrecorded = cmp.Or(s.Reason, earlier.Reason), earlier.Unrecorded
	if s.Write {
		intent.Unrecorded = cmp.Or(f.unrecorded(), earlier.Unrecorded)
	}
	return intent
}

// landed reports whether an earlier run made its write, and did not get to record it.
func (f Facts) landed() bool {
	return f.Record.Intent != nil && f.Record.Intent.Digest == f.Ours
}

// settle brings the record up to date with the facts. It closes an earlier run's
// intent: a rollback that did not land stays open, for this run to finish, and
// anything else is planned afresh.
func settle(f Facts) Facts {
	switch intent := f.Record.Intent; {
	case f.landed():
		f.Record = arrive(f.Record, *intent)
		f.Record.Copied, f.Record.Attached = f.Now, time.Time{}
	case !f.Record.RollingBack():
		f.Record.Intent = nil
	}
	f.Record = f.Record.WithoutBlocked(f.Blocks)
	if f.NeedsUpstream() {
		f.Record.FirstSeen = firstSeen(f)
	}
	return f
}

// arrive returns the record of a tag that now points to an image.
func arrive(t state.Tag, to state.TagIntent) state.Tag {
	t.Bare = t.Bare && t.Image == to.Image
	switch {
	case to.HoldChange == state.Rollback:
		t = t.RolledBack(to)
	case isMove(t.Image, to.Image):
		t.Previous = state.Remember(t.Previous, t.Image)
	}
	if to.HoldChange == state.Resume {
		t.Held, t.Reason = false, ""
	}
	t.Left = state.Without(t.Left, to.Image)
	switch {
	case to.Unsigned:
		t.Unsigned = to.Upstream
	case t.Unsigned == to.Upstream && to.HoldChange != state.Rollback:
		t.Unsigned = ""
	}
	t.Image, t.Intent = to.Image, nil
	t.Condition, t.Seen, t.BlockedBy = "", "", ""
	t.Failure, t.Problem = "", nil
	return t
}
