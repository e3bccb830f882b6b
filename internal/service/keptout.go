package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

// keptOut returns an error for each tag that a user has named, and that a block or minAge has kept out.
func (im *Images) keptOut(ctx context.Context, name string, results []*mirror.Result) []error {
	var errs []error
	for _, r := range results {
		for _, t := range r.Tags {
			switch t.Condition {
			case state.Young:
				waits := problem.New(problem.KeptOut, "%s:%s was not taken: %s", r.Repository, t.Tag, tooYoung(t.Upstream, t.Until))
				errs = append(errs, problem.WithAdvice(waits, "%s takes it now", problem.Run("mirror --force", name)))
			case state.Blocked:
				rec := im.recordIfAllowed(ctx, r.Repository)
				digest := cmp.Or(blockOn(rec, t.Tag), t.Upstream)
				errs = append(errs, problem.New(problem.KeptOut, "%s:%s was not taken: %s", r.Repository, t.Tag, blocked(rec, digest)))
			}
		}
	}
	return errs
}

// explainMissing corrects the findings of the images that a block or minAge keeps out, which no copy would bring.
func (im *Images) explainMissing(ctx context.Context, cfg *config.MirrorConfig, v *Verified) {
	records := map[string]*state.Repository{}
	for i := range v.Findings {
		f := &v.Findings[i]
		ref, err := config.ParseSource(f.Image)
		if err != nil || !f.Code.Lacking() {
			continue
		}
		name, _ := cfg.Within(f.Repository).Target(ref)
		if records[name] == nil {
			records[name] = im.recordIfAllowed(ctx, name)
		}
		rec, tag := records[name], config.RequestedTag(config.RequestedVersion(ref))
		digest := blockOn(rec, tag)
		if rec.Blocks.Has(ref.Digest) {
			digest = ref.Digest
		}
		switch standing := standingOf(rec, tag); {
		case standing.Stored && ref.Digest == "":
			continue // a run would put that image back
		case digest != "":
			f.Code, f.Problem, f.Fix = verify.Blocked, blocked(rec, digest), "use another image, or wait for upstream to replace it"
		case standing.Until.After(state.Now()):
			f.Code, f.Problem, f.Fix = verify.Waiting, tooYoung(standing.Offered, standing.Until), "wait for the first run after that time"
			if v.Copied {
				f.Fix += ", or add --force to take it now"
			}
		default:
			continue
		}
		if v.Obstacles[f.Subject()].Has(problem.KeptOut) {
			delete(v.Obstacles, f.Subject()) // the finding says more
		}
	}
}

// recordIfAllowed returns an empty record to a caller who may only pull or request. It serves only to explain a failure.
func (im *Images) recordIfAllowed(ctx context.Context, repository string) *state.Repository {
	rec, err := im.Record(ctx, repository)
	if err != nil {
		return &state.Repository{}
	}
	return rec
}

func standingOf(rec *state.Repository, tag string) state.Standing {
	if rec.Tags[tag] == nil {
		return state.Standing{}
	}
	return rec.Tags[tag].WithoutBlocked(rec.Blocks).Standing(rec.Blocks)
}

// blockOn returns the blocked digest that keeps upstream's image out of a tag, or "".
func blockOn(rec *state.Repository, tag string) string {
	if standingOf(rec, tag).Condition != state.Blocked {
		return ""
	}
	t := rec.Tags[tag].WithoutBlocked(rec.Blocks)
	if rec.Blocks.Has(t.BlockedBy) {
		return t.BlockedBy
	}
	return t.Seen
}

func blocked(rec *state.Repository, digest string) string {
	return words.WithReason(cmp.Or(digest, "its last image")+" is blocked", rec.Blocks[digest].Reason)
}

func tooYoung(digest string, until time.Time) string {
	return fmt.Sprintf("%s; %s", words.Explain(state.Young, "", digest), words.WaitsUntil(until))
}
