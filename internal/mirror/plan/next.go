package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// Trouble is an error that has been judged. At most one of its fields is set.
type Trouble struct {
	Failure *problem.Problem
	Waiting string
}

// An Outcome is what came of applying a step.
type Outcome struct {
	// Done is set if the tag points to the step's image. There may still be Trouble with its attachments.
	Done bool
	// InDoubt is set if the tag's write was sent, and may or may not have landed.
	InDoubt bool
	// KeptAs maps each digest that was preserved to its was- tag.
	KeptAs map[string]string
	// Attached counts the signatures, and the like, that were copied.
	Attached int
	// LeftOut names those that were not, each with its cause.
	LeftOut []string
	// Attachments is the fingerprint of all those that the image has now.
	Attachments string
	// Bare is set if a chart has no provenance.
	Bare bool
	// Signed is set if one of those that upstream has is a signature.
	Signed bool
	// Single is the image's digest, if it was found to be no index.
	Single string
	Trouble
}

// A Change is what a run leaves behind for one tag.
type Change struct {
	Record  state.Tag
	Result  Result
	History []Event
}

// Next returns the change that follows from a step and its outcome.
func Next(f Facts, step Step, o Outcome) Change {
	var c Change
	if f.landed() {
		c = finishEarlierRun(f)
		f.Record.Was = c.Record.Was
	}
	f = settle(f)
	c.Record = f.Record
	switch {
	case o.Done:
		c.finish(f, step, o)
		c.Record.OldSource = false
	case o.InDoubt:
		c.Record, _ = Intend(f, step)
	case o.Failure != nil:
		c.Record.Intent = nil // a rollback that failed is over, and holds nothing
	}
	if step.Action == Fail && step.Condition != "" {
		c.Record.Condition, c.Record.Seen = step.Condition, f.Upstream
		c.Result.Condition, c.Result.News = step.Condition, true
	}
	c.keepOffered(f)
	c.keepVerdicts(f)
	c.keepSigned(f, o)
	if o.Trouble == (Trouble{}) {
		o.Failure = step.Problem
	}
	c.conclude(f, o.Trouble)
	return c
}

// keepOffered records which manifest upstream's index has for the platform, unless the tag has taken it.
func (c *Change) keepOffered(f Facts) {
	if !f.NeedsUpstream() {
		return
	}
	c.Record.Offered = state.Image{}
	if offered := f.Offered(); offered.Platform != "" && offered.Digest != "" && offered != c.Record.Image {
		c.Record.Offered = offered
	}
}

// Unobserved returns the change for a tag whose facts could not be had. An
// open intent stays open.
func Unobserved(f Facts, trouble Trouble) Change {
	c := Change{Record: f.Record}
	if f.Upstream != "" {
		c.Record.FirstSeen = firstSeen(f)
	}
	c.conclude(f, trouble)
	return c
}

// finishEarlierRun reports the write that a run made before it was cut short.
func finishEarlierRun(f Facts) Change {
	intent := f.Record.Intent
	step := Step{Action: Copy, Image: intent.Image, HoldChange: intent.HoldChange, Unsigned: intent.Unsigned}
	switch {
	case intent.HoldChange == state.Rollback, intent.Digest == f.Record.Digest:
		step.Action = Restore
	case isMove(f.Record.Image, intent.Image):
		step.Action = Move
	}
	if intent.Unrecorded != "" {
		step.Preserve = []string{intent.Unrecorded} // so that a prune knows that it may be someone else's
	}
	c := Change{Record: f.Record}
	c.finish(f, step, Outcome{})
	return c
}

// finish records a step that is done.
func (c *Change) finish(f Facts, step Step, o Outcome) {
	had, intent := f.had(), step.intent(f)
	if f.Record.Digest == "" && step.Action == Move {
		c.Record.Image = had // so that a rollback can reach what was there before any record
	}
	c.Record.Was = dateDeparture(c.Record, f, step)
	c.Record = arrive(c.Record, intent)
	c.Record.Single = cmp.Or(o.Single, c.Record.Single)
	if step.Condition != "" {
		c.Record.Condition, c.Record.Seen = step.Condition, f.Upstream
	}

	result := Result{Action: step.Action, Digest: step.Image.Digest, Condition: step.Condition, Wrote: step.Action != Skip}
	result.Upstream, result.News = f.Upstream, step.Condition != "" && !f.reported(step.Condition)
	switch step.Condition {
	case state.WentBack:
		c.Record.Left = state.Remember(state.Without(c.Record.Left, f.Offered()), f.Offered())
	case state.Young:
		result.Until = f.Record.FirstSeen.Until
	case state.Blocked:
		c.Record.Seen, c.Record.BlockedBy = cmp.Or(f.Upstream, f.Record.Seen), cmp.Or(f.blockedBy(), f.Record.BlockedBy)
		result.News = result.News && f.Upstream != ""
		if f.Upstream != "" && c.Record.BlockedBy != f.Upstream {
			result.BlockedBy = c.Record.BlockedBy
		}
	}
	if step.Image.Digest != step.Image.Upstream {
		result.Platforms, result.Platform = step.Image.Platforms, step.Image.Platform
	}
	if step.Action == Move {
		result.Was, result.KeptAs = had.Digest, o.KeptAs[had.Digest]
	}

	switch {
	case result.Wrote:
		c.Record.Copied, c.Record.Attached, c.Record.LeftOut = f.Now, time.Time{}, nil
	case c.Result.Wrote:
		// The earlier run's write is the news.
		result.Action, result.Was, result.RolledBackFrom = c.Result.Action, c.Result.Was, c.Result.RolledBackFrom
	case step.HoldChange == state.Rollback && f.Record.Held:
		result.AlreadyHeld, result.Earlier = true, oneBack(c.Record)
	}
	if step.HoldChange == state.Rollback && result.Wrote && had.Digest != step.Image.Digest {
		result.RolledBackFrom = had.Digest
	}
	result.RolledBackFrom = cmp.Or(intent.Unrecorded, result.RolledBackFrom)
	result.Unsigned, result.PassedOver = c.Record.LostSignature(), step.PassedOver
	c.addEvents(f, step, result)
	if step.Check {
		result.LeftOut = c.checked(f, step, o)
	}
	result.WithoutAttestations = result.Wrote && step.Image.WithoutAttestations
	result.Wrote = result.Wrote || c.Result.Wrote
	result.Attached = o.Attached
	c.Result = result
}

// checked records a look at the tag's attachments, and returns what it left out.
func (c *Change) checked(f Facts, step Step, o Outcome) []string {
	leftOut := o.LeftOut
	for _, what := range leftOut {
		if !slices.Contains(f.Record.LeftOut, what) {
			c.History = append(c.History, Event{Code: AttachmentLeftOut, Detail: what})
		}
	}
	if o.Trouble != (Trouble{}) {
		return leftOut
	}
	c.Record.Attached, c.Record.LeftOut, c.Record.Bare = f.Now, leftOut, o.Bare
	switch {
	case f.Replica:
		c.Record.Attachments = f.Attachments
	case step.Attach:
		c.Record.Attachments = o.Attachments
	}
	return slices.Clone(leftOut)
}

// addEvents adds the history for a step that is done.
func (c *Change) addEvents(f Facts, step Step, result Result) {
	if step.HoldChange == state.Resume && f.Record.Held {
		c.History = append(c.History, Event{Code: Resumed})
	}
	switch {
	case step.HoldChange == state.Rollback && step.Condition == "":
		if result.Wrote || !f.Record.Held || c.Record.Reason != f.Record.Reason {
			c.History = append(c.History, Event{Code: RolledBack, Result: result, Detail: c.Record.Reason})
		}
	case (step.Condition == state.Refused || step.Condition == state.Unsigned) && !result.Wrote:
		// The failure's own line says more.
	case result.Wrote, result.News:
		c.History = append(c.History, Event{Code: Changed, Result: result})
	}
}

// conclude fills in what every result has, and records any trouble.
func (c *Change) conclude(f Facts, trouble Trouble) {
	c.Result.Tag, c.Result.Upstream, c.Result.Held = f.Tag, f.Upstream, c.Record.Held
	if trouble.Waiting != "" {
		c.Result.Action, c.Result.Error = Wait, trouble.Waiting
	}
	if trouble.Failure == nil {
		return
	}
	c.Result.Action, c.Result.Error, c.Result.Problem = Fail, trouble.Failure.Text, trouble.Failure
	event := Event{Code: f.op().failure(c.Result), Detail: text.Truncate(trouble.Failure.Text, 500)}
	if event.Code != Failed || event.Detail != f.Record.Failure {
		c.History = append(c.History, event)
	}
	if event.Code == Failed {
		c.Record.Failure, c.Record.Problem = event.Detail, trouble.Failure
	}
}

// dateDeparture returns t.Was with the images that a tag has just left.
func dateDeparture(t state.Tag, f Facts, step Step) map[string]state.FormerImage {
	had, was := f.had(), maps.Clone(t.Was)
	note := func(kept state.FormerImage) {
		if was == nil {
			was = map[string]state.FormerImage{}
		}
		was[kept.Digest] = kept
	}
	if had.Digest != "" && had.Digest != step.Image.Digest {
		note(state.FormerImage{Image: had, At: f.Now, Foreign: f.Record.Digest == ""})
	}
	for _, digest := range step.Preserve {
		if digest != had.Digest && t.UpstreamOf(digest) == "" {
			note(state.FormerImage{Image: state.Image{Digest: digest}, At: f.Now, Foreign: true})
		}
	}
	return was
}
