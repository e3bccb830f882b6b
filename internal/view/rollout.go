package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/problem"
)

func (p *Printer) printSteps(r *rollout.Result) {
	var rows [][]string
	for _, step := range slices.Concat(r.Functions, r.Aliases) {
		rows = append(rows, p.stepRow(step))
	}
	p.table("ACTION\tREGION\tFUNCTION\tLAYER VERSION\tNOTE", rows)
}

// concludeRollout prints what follows the steps. It lists what stays, unless that was grouped with them.
func (p *Printer) concludeRollout(r *rollout.Result, grouped bool) {
	if len(r.Functions) > 0 {
		p.printf("%s.", tallySteps(r.Functions, r.Applied))
	}
	if len(r.Aliases) > 0 {
		p.printf("Aliases: %s.", tallySteps(r.Aliases, r.Applied))
	}
	if len(r.Functions)+len(r.Aliases)+len(r.Problems) == 0 {
		p.printf("Nothing to move: no function has %s in its $LATEST.", r.Layer)
	}
	if r.NotPicked > 0 {
		p.printf("%s left out %s on another version.", pickFlags(r.Options), text.Count(r.NotPicked, "function"))
	}
	for _, behind := range r.Behind {
		p.printf("%s is behind: %s", behind.Region, describeBehind(behind))
	}
	if len(r.Behind) > 0 {
		p.printf("To see why, run %s.", p.Target.Command("status", r.Layer))
	}
	if !grouped {
		for _, user := range r.Staying {
			p.printf("stays on version %d: %s in %s, %s", user.LayerVersion, user.Name(), user.Region, describeKind(user))
		}
	}
	sayShared(r.SharedWith, p.printf)
	p.sayNextDeploy(r)
	if r.Count(rollout.Move) > 0 {
		p.logf("This was a preview; --apply moves them. Only then does Lambda say whether one would be too large.")
	}
}

// sayNextDeploy speaks in a preview. After a move, it does so only if even a template that reads the pointer may undo that.
func (p *Printer) sayNextDeploy(r *rollout.Result) {
	const sentence = "A function's next deploy sets what its own template says"
	switch {
	case r.Options.Version != 0 && r.Count(rollout.Move)+r.Count(rollout.Moved) > 0:
		p.printf("%s. The pointer has not moved.", sentence)
	case r.Count(rollout.Move) > 0:
		p.printf("%s: this version, if it reads the pointer.", sentence)
	}
}

func tallySteps(steps []rollout.Step, applied bool) string {
	count := func(action rollout.Action) int { return rollout.Count(steps, action) }
	moves := fmt.Sprintf("%d to move", count(rollout.Move))
	if applied {
		moves = fmt.Sprintf("%d moved", count(rollout.Moved))
	}
	return fmt.Sprintf("%s, %d already current, %d skipped, %d failed",
		moves, count(rollout.Current), count(rollout.Skip), count(rollout.Failed))
}

func pickFlags(o rollout.Options) string {
	var flags []string
	if len(o.Functions) > 0 {
		flags = append(flags, "--function")
	}
	if len(o.Tags) > 0 {
		flags = append(flags, "--tag")
	}
	return strings.Join(flags, " and ")
}

func actionWord(step rollout.Step) string {
	if step.Action == rollout.Move {
		return "would move"
	}
	return string(step.Action)
}

func changesVersion(step rollout.Step) bool {
	return step.Action != rollout.Skip && step.To != 0 && step.To != step.From
}

func (p *Printer) stepRow(step rollout.Step) []string {
	versions := strconv.FormatInt(step.From, 10)
	if changesVersion(step) {
		versions += fmt.Sprintf(" -> %d", step.To)
	}
	return []string{actionWord(step), step.Region, step.Name(), versions, p.explainStep(step)}
}

// aliasesNamed is how many aliases the advice in a grouped result has commands for.
const aliasesNamed = 3

// suggestAliases gives the commands that move the aliases which a rollout left.
func (p *Printer) suggestAliases(r *rollout.Result, grouped bool) {
	suggest := func(where, them string, aliases []string) {
		switch {
		case grouped && len(aliases) > aliasesNamed:
			p.logf("Aliases stay on %s: %s. To move %s, add --alias for each.", where, few(aliases, text.Width/2), them)
		case len(aliases) > 0:
			p.logf("Aliases stay on %s. To move %s, run %s.", where, them, p.Target.Format(withAliases(r, aliases)))
		}
	}
	rolledBack, rest := r.OtherAliases()
	suggest("a version that was rolled back", "them", rolledBack)
	suggest("another version", "them too", rest)
}

// withAliases returns the command that the user ran, with more aliases.
func withAliases(r *rollout.Result, aliases []string) problem.Command {
	command := problem.Run("rollout", r.Layer)
	repeat := func(flag string, values []string) {
		for _, value := range values {
			command = command.With(flag, value)
		}
	}
	repeat("--function", r.Options.Functions)
	repeat("--tag", r.Options.Tags)
	repeat("--alias", slices.Concat(r.Options.Aliases, aliases))
	if r.Options.Version != 0 {
		command = command.With("--version", strconv.FormatInt(r.Options.Version, 10))
	}
	if r.Applied {
		command = command.With("--apply")
	}
	return command
}

// BeforeMove warns of a step that takes a function back from someone else's version.
// It does so for the first in each region, since the result tells of them all.
func (p *Printer) BeforeMove(step rollout.Step) {
	for _, note := range step.Notes {
		if note.Code != rollout.FromForeign {
			continue
		}
		if _, again := p.warned.LoadOrStore(step.Region, true); !again {
			p.logf("%s in %s: %s", step.Name(), step.Region, p.describeReason(note))
		}
	}
}

// rolloutJSON is a result with its reasons in words.
type rolloutJSON struct {
	*rollout.Result
	Functions []stepJSON   `json:"functions"`
	Aliases   []stepJSON   `json:"aliases,omitempty"`
	Behind    []behindJSON `json:"behind,omitempty"`
}

type stepJSON struct {
	rollout.Step
	Words string `json:"reason,omitempty"`
}

type behindJSON struct {
	rollout.Behind
	Words string `json:"reason"`
}

func (p *Printer) wordSteps(steps []rollout.Step) []stepJSON {
	worded := []stepJSON{}
	for _, step := range steps {
		worded = append(worded, stepJSON{step, p.explainStep(step)})
	}
	return worded
}

// Rollout prints which functions and aliases were moved, or would be.
// More than a handful are grouped to fit one screen, unless all is set.
func (p *Printer) Rollout(r *rollout.Result, all bool) error {
	grouped := p.startListing(len(r.Functions)+len(r.Aliases)+len(r.Staying), all)
	p.logProblems(r.Problems)
	worded := rolloutJSON{Result: r, Functions: p.wordSteps(r.Functions), Aliases: p.wordSteps(r.Aliases)}
	for _, behind := range r.Behind {
		worded.Behind = append(worded.Behind, behindJSON{behind, describeBehind(behind)})
	}
	err := p.verdict(r.OK(), worded, func() {
		if grouped {
			p.printGroups(func(byVersion bool) []rowGroup { return p.rolloutGroups(r, byVersion) }, func(after *Printer) {
				after.concludeRollout(r, grouped)
				after.suggestAliases(r, grouped)
			})
		} else {
			p.printSteps(r)
		}
		p.concludeRollout(r, grouped)
	})
	p.suggestAliases(r, grouped)
	return err
}
