package status

import (
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// recently is how long a tag that was followed is listed as moved.
const recently = 3 * 24 * time.Hour

// A tag is one tag's record, with what its advice needs to know.
type tag struct {
	*state.Tag
	name, repository string
	blocks           state.Blocks
}

func (t tag) findings() []Finding {
	findings := t.servedFindings()
	saidElsewhere := t.Condition == state.Unsupported ||
		t.Condition == state.Refused && t.failedOver(t.Seen) ||
		t.Condition == state.Unsigned && t.Problem.Has(problem.LostSignature) ||
		t.Distrusts(t.Image) && t.failedOver(t.Upstream)
	if t.Failure != "" && !saidElsewhere {
		findings = append(findings, failed(t.name, t.Failure, t.Problem))
	}
	if t.RollingBack() && !t.blocks.Cover(t.Intent.Image) {
		findings = append(findings, Finding{
			Code: RollbackCutShort, State: statePending, Digest: t.Intent.Digest, Command: problem.Run("rollback", t.name),
		})
	}
	if t.Held {
		findings = append(findings, t.holdFinding())
	}
	if len(t.LeftOut) > 0 {
		findings = append(findings, Finding{Code: LeftOut, State: stateIncomplete, Items: t.LeftOut})
	}
	if t.WithoutAttestations {
		findings = append(findings, Finding{Code: NoAttestations, State: stateIncomplete})
	}
	return append(findings, t.conditionFindings()...)
}

func (t tag) conditionFindings() []Finding {
	f := Finding{
		Code: NotFollowing, State: string(t.Condition), NeedsPerson: true,
		Condition: t.Condition, Digest: t.Digest, Upstream: t.Seen,
	}
	switch t.condition() {
	case "":
		return t.movedFindings()
	case state.WentBack:
		return nil // the hold says it all
	case state.Young:
		f = t.youngFinding()
	case state.Refused:
		f = t.refusal(UpstreamRefused, t.Seen)
	case state.Unsigned:
		f.Code, f.Command = UpstreamUnsigned, t.resumeAt(t.Seen)
	case state.Blocked:
		f = t.blockedFinding()
	case state.Gone:
		f.Code, f.State, f.NeedsPerson = UpstreamGone, stateGone, false
	case state.Kept:
		f.State, f.Command = stateMoved, problem.Run("resume", t.name)
	case state.Immutable:
		f.State = stateMoved
	}
	f.Repushed = slices.Contains(offered, t.condition()) && t.repushed(t.Upstream, t.Seen)
	return []Finding{f}
}

// repushed reports whether the tag is a release, and these are two images that upstream had under it.
// Our own digest also changes with the configured platforms, and so does not tell.
func (t tag) repushed(before, after string) bool {
	return before != "" && after != "" && before != after && tags.IsRelease(strings.TrimPrefix(t.name, t.repository+":"))
}

func (t tag) movedFindings() []Finding {
	if len(t.Previous) == 0 || t.Held || t.bad(t.Image) || time.Since(t.Copied) >= recently {
		return nil
	}
	from := t.Previous[len(t.Previous)-1]
	return []Finding{{
		Code: Moved, State: stateMoved, Previous: from.Digest, Digest: t.Digest,
		Repushed: t.repushed(from.Upstream, t.Upstream), Rollback: t.rollback(),
	}}
}
