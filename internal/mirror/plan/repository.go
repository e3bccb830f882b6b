package plan

import (
	"cmp"
	"maps"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// maxStalledRuns is how many runs in a row may run out of time with nothing done.
const maxStalledRuns = 5

// An Ending is how the run of a whole repository ended.
type Ending struct {
	Scope     Scope
	Selection Selection
	Now       time.Time
	// Project is the configuration's, in a mirror that others may share.
	Project state.Project
	// Failure is about the repository as a whole.
	Failure *problem.Problem
	// Waiting is why some work is left, of the repository or of any tag.
	Waiting    string
	TagsFailed bool
	// Stalled is set if the run ran out of time with nothing done.
	Stalled bool
	// GiveUp is the failure to end with, if that has happened too often.
	GiveUp *problem.Problem
}

// Conclude returns the repository's record after a run, and how the run ended:
// waiting turns into failure once it has led nowhere too often.
func Conclude(rec state.Repository, e Ending) (state.Repository, Ending) {
	before := rec.Tags
	rec.Tags = markDropped(rec.Tags, e.Selection, e.Project)
	noteSelections(rec.Tags, before, e)
	dateUnwanted(rec.Tags, e)
	rec.Dated = cmp.Or(rec.Dated, e.Now)
	if e.Scope.Tag != "" {
		return rec, e
	}
	if e.Waiting != "" && e.Stalled {
		rec.StalledRuns++
	} else {
		rec.StalledRuns = 0
	}
	if e.Waiting == "" {
		rec.Checked = e.Now
	}
	if rec.StalledRuns >= maxStalledRuns {
		e.Waiting, e.Failure = "", e.GiveUp
	}
	rec.Failure, rec.Problem, rec.Waiting = text.Truncate(e.Failure.Message(), 1000), e.Failure, e.Waiting
	if e.Failure == nil && e.Waiting == "" && !e.TagsFailed {
		rec.Uploads = nil // of blobs that are no longer wanted
	}
	return rec, e
}

// markDropped gives every wanted tag a record, and marks the others if there can be no more.
func markDropped(recorded map[string]*state.Tag, s Selection, project state.Project) map[string]*state.Tag {
	marked := map[string]*state.Tag{}
	maps.Copy(marked, recorded)
	if s.Complete {
		for tag, t := range recorded {
			marked[tag] = new(drop(*t, project))
		}
	}
	for _, tag := range s.Wanted {
		var t state.Tag
		if recorded[tag] != nil {
			t = *recorded[tag]
		}
		t.Dropped = false
		marked[tag] = &t
	}
	return marked
}

// drop returns the record of a tag that the project does not select. The last project to want a tag drops it.
func drop(t state.Tag, project state.Project) state.Tag {
	t.SelectedBy = project.Withdraw(t.SelectedBy)
	owner := project.Owner(t.SelectedBy)
	if !owner.IsForeign() {
		t.Dropped = true
	}
	if !owner.HasOthers() {
		t.FirstSeen = state.FirstSeen{} // nobody looks at it from now on
	}
	return t
}

// noteSelections records that the run's project wants its tags. It changes only tags that markDropped has made anew.
func noteSelections(marked, before map[string]*state.Tag, e Ending) {
	for _, want := range e.Selection.Run {
		if t := marked[want.Tag]; t != nil && want.Why != ByHold {
			dropped := before[want.Tag] != nil && before[want.Tag].Dropped
			selection := state.Selection{Project: e.Project.Name}
			if !want.Overlaps {
				selection.Selector = want.Selector
			}
			t.SelectedBy = t.SelectedBy.With(selection, dropped)
		}
	}
}

// dateUnwanted starts and stops the clock that a prune goes by. It changes only
// tags that markDropped has made anew.
func dateUnwanted(marked map[string]*state.Tag, e Ending) {
	s, now := e.Selection, e.Now
	for _, want := range s.Run {
		t := marked[want.Tag]
		switch {
		case t == nil:
		case want.Why != ByRequest:
			t.Unwanted = time.Time{}
		case s.Complete && e.Project.Owner(t.SelectedBy) != state.Shared: // another project may list it
			t.Unwanted = cmp.Or(t.Unwanted, now)
		}
	}
	for _, t := range marked {
		if t.Dropped && s.Complete {
			t.Unwanted = cmp.Or(t.Unwanted, now)
		}
	}
}
