package plan_test

import (
	"testing"

	. "github.com/restock/restock/internal/mirror/plan" //nolint:revive // the tables read better unqualified
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

func copied(t state.Tag) state.Tag {
	t.Copied = now
	return t
}

// A change is a Change with its history in words.
type change struct {
	Record  state.Tag
	Result  Result
	History []string
}

func TestNext(t *testing.T) {
	// These rows also date the images that the tag leaves.
	leftA, leftB, leftC := state.FormerImage{Image: a, At: now}, state.FormerImage{Image: b, At: now}, state.FormerImage{Image: c, At: now}
	departures := map[string]map[string]state.FormerImage{
		"a move": {"A": leftA},
		"a move that an earlier run did not get to record": {"A": leftA},
		"the same, and upstream has moved again":           {"A": leftA, "B": leftB},
		"a move of what was there before any record":       {"A": {Image: a, At: now, Foreign: true}},
		"a rollback": {"C": leftC},
		"a rollback over an image that came twice": {"C": leftC},
		"a resume": {"A": leftA},
	}
	done, denied := Outcome{Done: true}, Trouble{Failure: said("denied")}
	rollback := Facts{Operation: RollBack{To: "B"}, Record: at(a, b, c), Ours: "C"}
	for name, row := range map[string]struct {
		facts   Facts
		outcome Outcome
		want    change
	}{
		"a copy": {
			Facts{Upstream: "A"}, Outcome{Done: true, Attached: 2},
			change{
				Record: copied(at(a)), History: []string{"v1: copied A"},
				Result: Result{Action: Copy, Wrote: true, Digest: "A", Upstream: "A", Attached: 2},
			},
		},
		"a copy whose signatures failed": {
			Facts{Upstream: "A"}, Outcome{Done: true, Trouble: denied},
			change{
				Record: state.Tag{Image: a, Copied: now, Failure: "denied", Problem: said("denied")}, History: []string{"v1: copied A", "v1 failed: denied"},
				Result: Result{Action: Fail, Wrote: true, Digest: "A", Upstream: "A", Error: "denied", Problem: said("denied")},
			},
		},
		"a move": {
			Facts{Record: at(a), Ours: "A", Upstream: "B"}, Outcome{Done: true, KeptAs: map[string]string{"A": "was-v1-A"}},
			change{
				Record: copied(at(a, b)), History: []string{"v1: moved from A to B; the old image is kept as was-v1-A"},
				Result: Result{Action: Move, Wrote: true, Digest: "B", Upstream: "B", Was: "A", KeptAs: "was-v1-A"},
			},
		},
		"a move of what was there before any record": {
			Facts{Ours: "A", Upstream: "B", BothWere: No}, done,
			change{
				Record: copied(at(a, b)), History: []string{"v1: moved from A to B"},
				Result: Result{Action: Move, Wrote: true, Digest: "B", Upstream: "B", Was: "A"},
			},
		},
		"a move that has to wait": {
			Facts{Record: at(a), Ours: "A", Upstream: "B"}, Outcome{Trouble: Trouble{Waiting: "throttled"}},
			change{Record: at(a), Result: Result{Action: Wait, Upstream: "B", Error: "throttled"}},
		},
		"a move that an earlier run did not get to record": {
			Facts{Record: intending(at(a), b, ""), Ours: "B", Upstream: "B"}, done,
			change{
				Record: copied(at(a, b)), History: []string{"v1: moved from A to B"},
				Result: Result{Action: Move, Wrote: true, Digest: "B", Upstream: "B", Was: "A"},
			},
		},
		"the same, and upstream has moved again": {
			Facts{Record: intending(at(a), b, ""), Ours: "B", Upstream: "C"}, done,
			change{
				Record: copied(at(a, b, c)), History: []string{"v1: moved from A to B", "v1: moved from B to C"},
				Result: Result{Action: Move, Wrote: true, Digest: "C", Upstream: "C", Was: "B"},
			},
		},
		"another platform was rebuilt": {
			Facts{Want: arm, Record: at(armA), Ours: "a", Upstream: "B", Filtered: "a"}, done,
			change{
				Record: at(state.Image{Upstream: "B", Digest: "a", Platforms: "linux/arm64"}),
				Result: Result{Action: Skip, Digest: "a", Upstream: "B", Platforms: "linux/arm64"},
			},
		},
		"a condition is news": {
			Facts{Record: at(a), Ours: "A"}, done,
			change{
				Record: with(at(a), state.Gone, ""), History: []string{"v1: gone upstream; ours, A, is now the only copy"},
				Result: Result{Action: Skip, Digest: "A", Condition: state.Gone, News: true},
			},
		},
		"but only once": {
			Facts{Record: with(at(a), state.Gone, ""), Ours: "A"}, done,
			change{Record: with(at(a), state.Gone, ""), Result: Result{Action: Skip, Digest: "A", Condition: state.Gone}},
		},
		"a rollback": {
			rollback, done,
			change{
				Record:  state.Tag{Image: b, Previous: []state.Image{a}, Left: []state.Image{c}, Held: true, Copied: now},
				History: []string{"v1: rolled back to B and held"},
				Result:  Result{Action: Restore, Wrote: true, Digest: "B", Held: true, RolledBackFrom: "C"},
			},
		},
		"a rollback over an image that came twice": {
			Facts{Operation: RollBack{To: "A"}, Record: at(a, b, a, c), Ours: "C"}, done,
			change{
				Record:  state.Tag{Image: a, Previous: []state.Image{a, b}, Left: []state.Image{c}, Held: true, Copied: now},
				History: []string{"v1: rolled back to A and held"},
				Result:  Result{Action: Restore, Wrote: true, Digest: "A", Held: true, RolledBackFrom: "C"},
			},
		},
		"a rollback that failed changes nothing": {
			rollback, Outcome{Trouble: denied},
			change{Record: at(a, b, c), History: []string{"v1: a rollback failed: denied"}, Result: Result{Action: Fail, Error: "denied", Problem: said("denied")}},
		},
		"a rollback in doubt stays open": {
			rollback, Outcome{InDoubt: true, Trouble: denied},
			change{
				Record: intending(at(a, b, c), b, state.Rollback), History: []string{"v1: a rollback failed: denied"},
				Result: Result{Action: Fail, Error: "denied", Problem: said("denied")},
			},
		},
		"a resume": {
			Facts{Operation: Resume{}, Record: held(at(a)), Ours: "A", Upstream: "C"}, done,
			change{
				Record: copied(at(a, c)), History: []string{"v1: resumed", "v1: moved from A to C"},
				Result: Result{Action: Move, Wrote: true, Digest: "C", Upstream: "C", Was: "A"},
			},
		},
		"a resume that failed leaves the hold": {
			Facts{Operation: Resume{}, Record: held(at(a)), Ours: "A", Upstream: "C"}, Outcome{Trouble: denied},
			change{
				Record: state.Tag{Image: a, Held: true, Attached: now, Failure: "denied", Problem: said("denied")}, History: []string{"v1 failed: denied"},
				Result: Result{Action: Fail, Upstream: "C", Held: true, Error: "denied", Problem: said("denied")},
			},
		},
	} {
		row.facts.Tag, row.facts.Now, row.want.Result.Tag = "v1", now, "v1"
		row.want.Record.Was = departures[name]
		next := Next(row.facts, Decide(row.facts), row.outcome)
		got := change{Record: next.Record, Result: next.Result}
		for _, event := range next.History {
			got.History = append(got.History, words.History("v1", event))
		}
		equal(t, name, got, row.want)
	}
}

func TestOnlyAWriteThatDoesNotExplainItselfNeedsAnIntent(t *testing.T) {
	for name, row := range map[string]struct {
		facts Facts
		want  *state.TagIntent
	}{
		"a first copy": {Facts{Upstream: "A"}, nil},
		"a restore":    {Facts{Record: at(a), Upstream: "A"}, &state.TagIntent{Image: a}},
		"a move":       {Facts{Record: at(a), Ours: "A", Upstream: "B"}, &state.TagIntent{Image: b}},
		"a rollback":   {Facts{Operation: RollBack{To: "A"}, Record: at(a, b), Ours: "B"}, &state.TagIntent{Image: a, HoldChange: state.Rollback}},
	} {
		record, needed := Intend(row.facts, Decide(row.facts))
		equal(t, name, record.Intent, row.want)
		equal(t, name+": needed", needed, row.want != nil)
	}
}

func TestRollbackTarget(t *testing.T) {
	for want, record := range map[string]state.Tag{
		"B": at(a, b, c),
		"A": intending(at(a, b, c), a, state.Rollback),
		"C": held(at(a, b, c)),
		"":  at(a),
	} {
		equal(t, "the digest", Decide(Facts{Operation: RollBack{}, Record: record, Ours: record.Digest}).Image.Digest, want)
	}
}

func TestAPreviewSaysWhatOnlyAPullCouldTell(t *testing.T) {
	f := Facts{Want: arm, Record: at(armA), Ours: "a", Upstream: "B", Now: now}
	equal(t, "the preview", words.Result(Preview(f, Decide(f)), f), Result{
		Tag: "v1", Action: Move, Upstream: "B", Was: "a", Platforms: "linux/arm64",
		NotChecked: "only a pull shows whether these platforms have changed", NotCheckedCode: UncheckedChange,
	})
}

func TestConclude(t *testing.T) {
	tags := map[string]*state.Tag{"old": {Image: a}, "back": {Image: b, Dropped: true}}
	uploads := map[string]state.Upload{"X": {Offset: 1}}
	for name, row := range map[string]struct {
		before state.Repository
		ending Ending
		want   state.Repository
	}{
		"a whole run": {
			state.Repository{Tags: tags, Uploads: uploads, StalledRuns: 2, Failure: "denied"},
			Ending{Selection: Selection{Wanted: []string{"back", "new"}, Complete: true}},
			state.Repository{Tags: map[string]*state.Tag{"old": {Image: a, Dropped: true, Unwanted: now}, "back": {Image: b}, "new": {}}, Checked: now},
		},
		"no tag list, so nothing is dropped": {
			state.Repository{Tags: tags, Uploads: uploads}, Ending{Failure: said("denied")},
			state.Repository{Tags: tags, Uploads: uploads, Failure: "denied", Problem: said("denied"), Checked: now},
		},
		"one tag says nothing of the repository": {
			state.Repository{Failure: "denied"}, Ending{Scope: Scope{Tag: "v1"}},
			state.Repository{Failure: "denied"},
		},
		"out of time": {
			state.Repository{StalledRuns: 3}, Ending{Waiting: "stopped", Stalled: true},
			state.Repository{StalledRuns: 4, Waiting: "stopped"},
		},
		"out of time once too often": {
			state.Repository{StalledRuns: 4}, Ending{Waiting: "stopped", Stalled: true},
			state.Repository{StalledRuns: 5, Failure: "giving up: 5 runs in a row ran out of time with no progress", Problem: said("giving up: 5 runs in a row ran out of time with no progress")},
		},
	} {
		row.ending.Now, row.want.Dated = now, now
		row.ending.GiveUp = words.Stalled(row.before.StalledRuns + 1)
		got, _ := Conclude(row.before, row.ending)
		equal(t, name, got, row.want)
	}
}

func TestADroppedTagGoesOnWaitingOnlyForAnotherProject(t *testing.T) {
	waiting := state.FirstSeen{Digest: "sha256:new", Since: now}
	for selectedBy, want := range map[string]state.FirstSeen{"ours": {}, "theirs": waiting} {
		tag := &state.Tag{FirstSeen: waiting, SelectedBy: state.Selections{{Project: selectedBy}}}
		ending := Ending{Project: state.Project{Name: "ours"}, Selection: Selection{Complete: true}, Now: now}
		after, _ := Conclude(state.Repository{Tags: map[string]*state.Tag{"v1": tag}}, ending)
		if got := after.Tags["v1"].FirstSeen; got != want {
			t.Errorf("selected by %s: the wait is %v, want %v", selectedBy, got, want)
		}
	}
}
