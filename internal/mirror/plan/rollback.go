package plan

import (
	"cmp"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// RollBack holds a tag at an image that it had before. It asks nothing of upstream, unless
// the mirror has lost the image. If the present signers have not admitted that, it checks the signatures in the mirror.
type RollBack struct {
	Tag string
	// To is the image's digest, ours or upstream's. Without it, see targets. Either way, a repeat goes no further back.
	To     string
	Reason string
}

// targets returns the digests that the rollback may go to, the best first. There is at least one: "" is nowhere.
// Unless a digest is named, a tag that is held stays where it is, and any other goes back. The record must be settled.
func (op RollBack) targets(f Facts) []string {
	t := f.Record
	switch {
	case op.To != "":
		return []string{op.To}
	case t.RollingBack():
		return []string{t.Intent.Digest}
	case t.Held:
		return []string{t.Digest}
	case len(t.Previous) == 0 && f.unrecorded() == "":
		return []string{""}
	}
	var digests []string
	if f.unrecorded() != "" {
		digests = []string{t.Digest} // the record is one move behind
	}
	for i, image := range slices.Backward(t.Previous) {
		// Upstream may have gone back and forth.
		if i == len(t.Previous)-1 || image.Digest != t.Digest && !slices.Contains(digests, image.Digest) {
			digests = append(digests, image.Digest)
		}
	}
	return digests
}

// oneBack returns the digest that the tag had before its present one, or "". It passes over what was rolled back or refused.
func oneBack(t state.Tag) string {
	for _, image := range slices.Backward(t.Previous) {
		if (!t.Held || !t.HasLeft(image)) && !t.Distrusts(image) {
			return image.Digest
		}
	}
	return ""
}

// Scope implements Operation.
func (op RollBack) Scope() Scope { return Scope{Tag: op.Tag, Unlisted: true} }

// Select implements Operation.
func (op RollBack) Select(repo config.Repository, _ Listing, recorded map[string]state.Tag, rules Rules) Selection {
	op.Tag = cmp.Or(state.Aliases(recorded)[op.Tag], op.Tag)
	if _, known := recorded[op.Tag]; !known {
		return Selection{Mistake: Mistake{Code: problem.NoSuchImage, Tag: op.Tag}}
	}
	s := selectConfigured(repo, Listing{Failed: true}, recorded, rules)
	s.wants.addHeld(recorded, rules.Blocks)
	s.wants.hold(op.Tag)
	return s.limitTo(op.Tag)
}

func (RollBack) needsUpstream(state.Tag, state.Blocks) bool { return false }

// decide takes the first target that the signers admit.
func (op RollBack) decide(f Facts) Step {
	var refused []Refusal
	for _, op.To = range op.targets(f) {
		step := op.goBack(f)
		if f.Signers == "" || !step.open() || !step.serves() {
			return step
		}
		verdict, unasked := f.verdict(step.Image)
		if unasked != "" {
			step.Needs, step.About = MirroredSignature, unasked
		}
		if unasked != "" || verdict.Admitted {
			step.PassedOver = refused
			return step
		}
		refused = append(refused, f.refusal(step.Image.Upstream, verdict))
	}
	first := state.Verdict{Found: refused[0].Found}
	return Step{Action: Fail, Problem: unsigned(problem.RollbackUnsigned, refused[0].Digest, first)}
}

// goBack is the step to op.To, signers aside.
func (op RollBack) goBack(f Facts) Step {
	image, found := f.Record.Find(op.To)
	step := Step{Action: Restore, Image: image, HoldChange: state.Rollback, Reason: op.Reason}
	switch {
	case f.Blocks.Has(op.To), f.Blocks.Cover(image):
		return fail(problem.RollbackBlocked, op.To)
	case op.To == "" && f.Record.HeldEmpty():
		step.Action, step.Image = Skip, state.Image{}
		return unlessServingBlocked(f, step)
	case op.To == "", !found:
		return fail(problem.RollbackUnknown, op.To)
	case f.Ours == image.Digest && f.Record.Digest == image.Digest:
		step.Action = Skip
	case f.Ours == image.Digest:
		// Only the record is behind.
	case f.Immutable:
		return fail(problem.RollbackImmutable, image.Digest)
	default:
		step.Write, step.Preserve = true, leaving(f, image)
	}
	return step
}

func (RollBack) failure(Result) EventCode { return RollbackFailed }
