package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/problem"
)

// actionsByWeight is the order in which steps get room on the screen.
var actionsByWeight = []rollout.Action{rollout.Failed, rollout.Skip, rollout.Moved, rollout.Move, rollout.Current}

func isTrouble(step rollout.Step) bool {
	return step.Action == rollout.Failed || step.Action == rollout.Skip
}

// actionLead starts a line with a word, in a column as wide as the longest.
func actionLead(word string) string { return fmt.Sprintf("%-12s", word) }

// rolloutGroups gathers the steps that are alike, and then what stays.
// A skip or a failure is told by its cause, whichever versions it is about.
func (p *Printer) rolloutGroups(r *rollout.Result, byVersion bool) []rowGroup {
	type key struct {
		action   rollout.Action
		isAlias  bool
		from, to int64
		reason   string
		problem  problem.Kind
		notes    string
	}
	alike := func(step rollout.Step) key {
		k := key{action: step.Action, isAlias: step.Alias != "", reason: p.reasonKey(step.Reason)}
		k.notes = strings.Join(each(step.Notes, p.reasonKey), "\x00")
		if step.Reason.Problem != nil {
			k.problem = step.Reason.Problem.Kind()
		}
		if byVersion && !isTrouble(step) {
			k.from, k.to = step.From, step.To
		}
		return k
	}
	steps := slices.Concat(r.Functions, p.aliasesToList(r))
	slices.SortStableFunc(steps, func(a, b rollout.Step) int {
		return cmp.Compare(slices.Index(actionsByWeight, a.Action), slices.Index(actionsByWeight, b.Action))
	})
	var groups []rowGroup
	for _, group := range groupBy(steps, alike) {
		groups = append(groups, p.stepGroup(group))
	}
	return append(groups, userGroups(actionLead("stays"), r.Staying, byVersion)...)
}

// aliasesToList leaves out the aliases that were skipped for the same reason as their function, so that each cause is told once.
func (p *Printer) aliasesToList(r *rollout.Result) []rollout.Step {
	skipped := map[member]string{}
	for _, step := range r.Functions {
		if step.Action == rollout.Skip {
			skipped[member{step.Function, step.Region}] = p.reasonKey(step.Reason)
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Aliases), func(step rollout.Step) bool {
		return step.Action == rollout.Skip && skipped[member{step.Function, step.Region}] == p.reasonKey(step.Reason)
	})
}

// reasonKey is equal for reasons that differ only in what is particular to a function, such as its size.
func (p *Printer) reasonKey(r rollout.Reason) string {
	switch r.Code {
	case rollout.CallFailed, rollout.TooLarge, rollout.ProbablyTooLarge, rollout.FromForeign:
		return string(r.Code)
	case rollout.UpdateFailed:
		return string(r.Code) + cmp.Or(r.Subject, r.Detail)
	case rollout.VersionNotActive, rollout.PublishedDiffers:
		r.Subject = ""
	}
	r.Version = 0 // each region has its own numbers
	return p.describeReason(r)
}

func (p *Printer) stepGroup(steps []rollout.Step) rowGroup {
	first, noun := steps[0], "functions"
	if first.Alias != "" {
		noun = "aliases"
	}
	versions := "version " + versionRange(steps, func(s rollout.Step) int64 { return s.From })
	if slices.ContainsFunc(steps, changesVersion) {
		versions += " -> " + versionRange(steps, func(s rollout.Step) int64 { return s.To })
	}
	var members []member
	for _, step := range steps {
		members = append(members, member{step.Name(), step.Region})
	}
	return newRowGroup(actionLead(actionWord(first)), noun, versions, common(each(steps, p.stepReasons)), members, isTrouble(first))
}
