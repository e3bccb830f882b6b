package view

import (
	"slices"
	"strings"

	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/problem"
)

// tense says what was done, or in a preview what would be.
type tense struct{ applied bool }

func (t tense) of(done, planned string) string {
	if t.applied {
		return done
	}
	return "would " + planned
}

func (p *Printer) printBlock(removals []gc.Removal, request gc.BlockRequest) {
	home, tense := removals[0], tense{request.Apply}
	image := home.Repository + "@" + home.Digest
	switch {
	case request.Undo && !home.WasBlocked:
		p.printf("%s is not blocked", image)
		return
	case request.Undo:
		p.printf("%s the block on %s", tense.of("lifted", "lift"), image)
	case home.WasBlocked:
		p.printf("%s is blocked already", image)
	default:
		p.printf("%s %s", tense.of("blocked", "block"), image)
	}
	for _, other := range home.With {
		p.printf("  also known as %s", other)
	}
	if request.Undo && home.WentWith != "" {
		p.printf("  it was a part of %s, which stays blocked", home.WentWith)
	}
	if !request.Undo {
		for _, removal := range removals {
			p.printRemoval(removal, tense)
		}
	}
	if request.Apply {
		p.remindOfAdmission()
		return
	}
	if request.Undo || request.Reason != "" || slices.ContainsFunc(removals, unfinished) {
		p.logf("This was a preview; to do it: %s", p.Target.Format(applyBlock(image, request)))
	}
}

func unfinished(r gc.Removal) bool { return !r.WasBlocked || len(r.Tags)+len(r.Rounds) > 0 }

func (p *Printer) printRemoval(r gc.Removal, tense tense) {
	if r.Region != "" {
		p.printf("In %s:", r.Region)
	}
	for _, t := range r.Tags {
		tag := r.Repository + ":" + t.Tag
		if t.To == "" {
			p.printf("%s %s, which has no good image to go back to", tense.of("removed", "remove"), tag)
		} else {
			p.printf("%s %s back to %s", tense.of("moved", "move"), tag, t.To)
		}
		if t.Held {
			p.printf("  it stays held until %s", p.Target.Command("resume", tag))
		}
	}
	for _, deletion := range r.Deletions() {
		p.printf("%s %s", tense.of("deleted", "delete"), strings.Join(append([]string{deletion.Digest}, deletion.Tags...), " "))
	}
	if len(r.Rounds) == 0 {
		p.printf("The mirror does not have it, so there is nothing to delete.")
	}
	for _, note := range r.Notes {
		p.printf("Note: %s", GCReason(note))
	}
}

// applyBlock names the digest, since a tag may move after the preview.
func applyBlock(image string, request gc.BlockRequest) problem.Command {
	command := problem.Run("block --apply", image)
	if request.Reason != "" {
		command = command.With("--reason", request.Reason)
	}
	if request.Undo {
		command = command.With("--undo")
	}
	return command
}

// Block prints what a block did, or would do, in each region. Home's removal is the first.
func (p *Printer) Block(removals []gc.Removal, request gc.BlockRequest) error {
	home := removals[0]
	result := struct {
		removalJSON
		Regions []removalJSON `json:"regions,omitempty"`
		Undo    bool          `json:"undo"`
		Applied bool          `json:"applied"`
	}{removalJSON: newRemovalJSON(home), Undo: request.Undo, Applied: request.Apply}
	for _, removal := range removals[1:] {
		result.Regions = append(result.Regions, newRemovalJSON(removal))
	}
	return p.result(result, func() { p.printBlock(removals, request) })
}
