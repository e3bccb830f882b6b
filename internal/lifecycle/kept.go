package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/state"
)

// keptTag says why a destroy kept a repository, since the log goes with the stack.
// Its value is for people, and nothing parses it. The deploy that adopts the repository removes it.
const keptTag = "restock:kept"

// maxTagValue is ECR's limit, in characters.
const maxTagValue = 256

// keepWords go into a tag's value too, so they have only letters and spaces.
var keepWords = map[plan.KeepReason]string{
	plan.KeepForeign:     "not put there by restock",
	plan.KeepHeld:        "held",
	plan.KeepGone:        "the only copy",
	plan.KeepArchived:    "archived",
	plan.KeepUnconfirmed: "not confirmed by upstream",
}

// summarize names each reason with its first few tags. The result is a valid value for a tag:
// an image's tag has no character that ECR refuses there, and each reason gets an equal share of the length.
func summarize(kept []plan.KeptTag) string {
	const shown, separator = 3, " / "
	byReason := map[plan.KeepReason][]string{}
	for _, k := range kept {
		byReason[k.Reason] = append(byReason[k.Reason], k.Tag)
	}
	var parts []string
	for _, reason := range plan.KeepReasons {
		names, more := byReason[reason], ""
		if len(names) == 0 {
			continue
		}
		if len(names) > shown {
			names, more = names[:shown], fmt.Sprintf(" and %d more", len(names)-shown)
		}
		room := maxTagValue/len(byReason) - len(separator) - len(more)
		parts = append(parts, text.Truncate(keepWords[reason]+": "+strings.Join(names, " "), room)+more)
	}
	return strings.Join(parts, separator)
}

// tagAsKept leaves the reason on a repository. If ECR refuses the tag, the destroy still succeeds.
func (d *destroy) tagAsKept(ctx context.Context, p place, repo ecr.Repository, reason string) error {
	if d.dryRun {
		return nil
	}
	err := d.repos(p.region).Tag(ctx, repo, map[string]string{keptTag: reason})
	if isDenied(err) || ecr.IsTagRefused(err) {
		d.log.WarnContext(ctx, "a kept repository lacks its reason", "repository", d.label(p), "error", err)
		return nil
	}
	return err
}

// Kept returns the repositories that a stack which is gone has left, each with the reason in its tag.
func (h *Handler) Kept(ctx context.Context, deployment *state.Handle[state.Deployment]) ([]Item, error) {
	book, err := h.loadLedger(ctx, deployment)
	if err != nil {
		return nil, err
	}
	items, err := mapEach(ctx, book.places(), func(p place) (Item, error) {
		repo, standing, err := h.lookUp(ctx, p)
		if standing != ecr.Owned {
			return Item{}, h.inRegion(p.region, err)
		}
		note := cmp.Or(repo.Tags[keptTag], "retained, or kept with no reason in its tags")
		return Item{Kind: "repository", Name: h.label(p), Note: note}, nil
	})
	return slices.DeleteFunc(items, func(item Item) bool { return item == Item{} }), err
}
