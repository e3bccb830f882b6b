package status

import (
	"maps"
	"slices"

	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

func blockFindings(rec *state.Repository) []Finding {
	findings := unfinishedBlocks(rec)
	for _, digest := range slices.Sorted(maps.Keys(rec.Blocks)) {
		if block := rec.Blocks[digest]; block.WentWith == "" {
			findings = append(findings, Finding{
				Code: BlockInForce, State: stateBlocked, Digest: digest, Since: block.At, Text: block.Reason,
			})
		}
	}
	return findings
}

func unfinishedBlocks(rec *state.Repository) []Finding {
	var findings []Finding
	for _, digest := range rec.Blocks.Unfinished("") {
		findings = append(findings, Finding{
			Code: BlockUnfinished, State: stateBlocked, NeedsPerson: true, Digest: digest, Items: rec.Blocks[digest].OnlyIn(),
			Command: problem.Run("block --apply", rec.Name+"@"+digest),
		})
	}
	return findings
}

// bad reports whether no advice may lead to an image.
func (t tag) bad(image state.Image) bool {
	lostSignature := t.Unsigned != "" && t.Unsigned == image.Upstream
	return t.blocks.Cover(image) || t.Distrusts(image) || lostSignature
}

// rollback returns the command that goes back, or none if something speaks against the image that it would end at.
func (t tag) rollback() problem.Command {
	if len(t.Previous) == 0 || t.bad(t.Previous[len(t.Previous)-1]) {
		return problem.Command{}
	}
	if t.Held { // a plain rollback leaves a held tag where it is
		return problem.Run("rollback", t.name).With("--digest", t.Previous[len(t.Previous)-1].Digest)
	}
	return problem.Run("rollback", t.name)
}

// offered are the conditions in which upstream has an image that the tag has not taken.
var offered = []state.Condition{state.Young, state.Refused, state.Unsigned, state.Kept, state.Immutable}

// condition is the recorded one, unless its digest has been blocked since the last run.
func (t tag) condition() state.Condition {
	if t.blocks.Has(t.Seen) && slices.Contains(offered, t.Condition) {
		return state.Blocked
	}
	return t.Condition
}

// failedOver reports whether the tag's failure is the refusal of a digest.
func (t tag) failedOver(digest string) bool {
	refusals := []problem.Code{problem.Unsigned, problem.ServesUnsigned, problem.RestoreUnsigned}
	return slices.ContainsFunc(refusals, t.Problem.Has) && t.Problem.Subject == digest
}

// refusal has the tag's failure, which names the signers too, unless another has replaced it.
func (t tag) refusal(code Code, digest string) Finding {
	f := Finding{Code: code, State: stateRefused, NeedsPerson: true, Upstream: digest}
	if t.failedOver(digest) {
		f.Failure, f.Problem = t.Failure, t.Problem
	} else {
		f.Text = t.Verdicts[digest].Found
	}
	return f
}

// servedFindings say what is wrong with the image that the tag points to.
func (t tag) servedFindings() []Finding {
	block := problem.Run("block --apply", t.repository+"@"+t.Digest)
	switch {
	case t.blocks.Cover(t.Image):
		return []Finding{{Code: ServesBlocked, State: stateBlocked, NeedsPerson: true, Digest: t.Digest, Command: block}}
	case t.Distrusts(t.Image):
		f := t.refusal(ServesRefused, t.Upstream)
		f.Command, f.Rollback = block, t.rollback()
		return []Finding{f}
	case t.LostSignature():
		return []Finding{{
			Code: LostSignature, State: stateUnsigned, NeedsPerson: true, Digest: t.Digest,
			Command: t.resumeAt(t.Upstream), Rollback: t.rollback(),
		}}
	}
	return nil
}

func (t tag) resumeAt(digest string) problem.Command {
	return problem.Run("resume", t.name).With("--digest", digest)
}

func (t tag) holdFinding() Finding {
	f := Finding{
		Code: TagHeld, State: stateHeld, NeedsPerson: t.Reason == "",
		Digest: t.Digest, Text: t.Reason, Command: problem.Run("resume", t.name),
	}
	keptOut := []state.Condition{state.Refused, state.Unsigned, state.Blocked}
	if slices.ContainsFunc(t.Left, t.bad) || slices.Contains(keptOut, t.Condition) {
		f.Code, f.Command = HeldFromBad, t.resumeAt("DIGEST")
	}
	return f
}

func (t tag) youngFinding() Finding {
	f := Finding{Code: TooYoung, State: stateWaiting, Upstream: t.Seen, Until: t.FirstSeen.Until}
	if t.FirstSeen.KeepsMoving {
		f.Code, f.NeedsPerson, f.Since = KeepsMoving, true, t.FirstSeen.Began
	}
	if !t.bad(state.Image{Upstream: t.Seen}) {
		f.Command = t.resumeAt(t.Seen)
	}
	return f
}

func (t tag) blockedFinding() Finding {
	if !t.blocks.Has(t.Seen) && !t.blocks.Has(t.BlockedBy) {
		return Finding{Code: BlockLifted, State: statePending, Command: problem.Run("mirror", t.name)}
	}
	f := Finding{Code: UpstreamBlocked, State: stateBlocked, Digest: t.Digest, Upstream: t.Seen, Held: t.Held}
	if !t.blocks.Has(t.Seen) {
		f.Code, f.BlockedBy, f.Previous = PartBlocked, t.BlockedBy, t.blocks[t.BlockedBy].WentWith
	}
	if f.Previous != "" {
		f.Command = problem.Run("block --undo --apply", t.repository+"@"+t.BlockedBy)
	}
	return f
}
