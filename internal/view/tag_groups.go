package view

import (
	"fmt"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

// This file groups the rows of a run or a plan that has too many for the screen.

// A tagRow is a tag that a run or a plan tells of.
type tagRow struct {
	plan.Result
	// region is what inRegion returns. line is what the tag gets if few are like it.
	repository, region, line string
}

func (r tagRow) name() string { return r.repository + ":" + r.Tag }

// remark is what a reader must know of a tag, beyond its action. It is "" for most.
func (p *Printer) remark(r tagRow) string {
	var parts []string
	add := func(applies bool, said string) {
		if applies {
			parts = append(parts, said)
		}
	}
	add(r.Condition != "", words.Condition(r.Result, p.resumeCommand(r.repository, r.Result)))
	add(!r.Until.IsZero(), words.WaitsUntil(r.Until))
	add(r.Unsigned, words.LostSignature)
	add(r.NotChecked != "", "not checked: "+r.NotChecked)
	add(r.Action == plan.Skip && r.Attached > 0, "new attached artifacts were copied")
	add(r.Held, "held")
	return strings.Join(parts, "; ")
}

// tagGroups gathers the tags with one action, region and remark. Outcomes words each action.
// The unusual get room first: release tags that move, then tags with a remark.
func (p *Printer) tagGroups(rows []tagRow, outcomes map[plan.Action]string) []rowGroup {
	type key struct {
		action      plan.Action
		region      string
		release     bool
		condition   state.Condition
		notChecked  plan.Unchecked
		remarkWords int
	}
	alike := func(r tagRow) key {
		return key{r.Action, r.region, movesRelease(r.Result), r.Condition, r.NotCheckedCode, wordCount(p.remark(r))}
	}
	rows = lastOf(rows, func(r tagRow) bool { return p.remark(r) == "" })
	rows = lastOf(rows, func(r tagRow) bool { return !movesRelease(r.Result) })
	var groups []rowGroup
	for _, group := range groupBy(rows, alike) {
		first, noun := group[0], "tag"
		if movesRelease(first.Result) {
			noun = "release tag"
		}
		lines := each(group, func(r tagRow) string { return r.line })
		if len(group) > toldInFull {
			heading := fmt.Sprintf("%s %s%s", text.Count(len(group), noun), outcomes[first.Action], first.region)
			lines = groupLines(heading, each(group, tagRow.name), common(each(group, p.remark)))
		}
		groups = append(groups, rowGroup{lines: lines, rows: len(group)})
	}
	return groups
}

// A repositoryNote is what a run or a plan says of a whole repository.
type repositoryNote struct{ name, note string }

func (n repositoryNote) String() string { return n.name + "  " + n.note }

func notesOf(results []*mirror.Result) []repositoryNote {
	var notes []repositoryNote
	for _, r := range results {
		for _, note := range r.Notes {
			notes = append(notes, repositoryNote{r.Repository + inRegion(r), note})
		}
	}
	return notes
}

// noteGroups says once what many repositories share.
func noteGroups(results []*mirror.Result) []rowGroup {
	var groups []rowGroup
	for _, group := range groupBy(notesOf(results), func(n repositoryNote) string { return n.note }) {
		lines := each(group, repositoryNote.String)
		if len(group) > toldInFull {
			names := each(group, func(n repositoryNote) string { return n.name })
			lines = groupLines(text.Count(len(group), "repository"), names, group[0].note)
		}
		groups = append(groups, rowGroup{lines: lines, rows: len(group)})
	}
	return groups
}
