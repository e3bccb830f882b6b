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

func (p *Printer) printRollout(r *rollout.Result) {
	var rows [][]string
	for _, step := range slices.Concat(r.Functions, r.Aliases) {
		rows = append(rows, p.stepRow(step))
	}
	p.table("ACTION\tREGION\tFUNCTION\tLAYER VERSION\tNOTE", rows)
	if len(r.Functions) > 0 {
		p.printf("%s.", tallySteps(r.Functions, r.Applied))
	}
	if len(r.Aliases) > 0 {
		p.printf("Aliases: %s.", tallySteps(r.Aliases, r.Applied))
	}
	if len(rows) == 0 && len(r.Problems) == 0 {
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
	for _, user := range r.Staying {
		p.printf("stays on version %d: %s in %s, %s", user.LayerVersion, user.Name(), user.Region, describeKind(user))
	}
	sayShared(r.SharedWith, p.printf)
	if r.Count(rollout.Move)+r.Count(rollout.Moved) > 0 {
		p.sayNextDeploy(r.Options)
	}
	if r.Count(rollout.Move) > 0 {
		p.logf("This was a preview; --apply moves them. Only then does Lambda say whether one would be too large.")
	}
}

func (p *Printer) sayNextDeploy(o rollout.Options) {
	const sentence = "A function's next deploy sets what its own template says."
	if o.Version != 0 {
		p.printf("%s The pointer has not moved.", sentence)
	} else {
		p.printf("%s That is this same version if the template reads the pointer.", sentence)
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

func (p *Printer) stepRow(step rollout.Step) []string {
	action, versions := string(step.Action), strconv.FormatInt(step.From, 10)
	if step.Action == rollout.Move {
		action = "would move"
	}
	if step.Action != rollout.Skip && step.To != 0 && step.To != step.From {
		versions += fmt.Sprintf(" -> %d", step.To)
	}
	return []string{action, step.Region, step.Name(), versions, p.explainStep(step)}
}

// suggestAliases gives the commands that move the aliases which a rollout left.
func (p *Printer) suggestAliases(r *rollout.Result) {
	rolledBack, rest := r.OtherAliases()
	if len(rolledBack) > 0 {
		p.logf("Aliases stay on a version that was rolled back. To move them, run %s.", p.Target.Format(withAliases(r, rolledBack)))
	}
	if len(rest) > 0 {
		p.logf("Aliases stay on another version. To move them too, run %s.", p.Target.Format(withAliases(r, rest)))
	}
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
func (p *Printer) BeforeMove(step rollout.Step) {
	for _, note := range step.Notes {
		if note.Code == rollout.FromForeign {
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
func (p *Printer) Rollout(r *rollout.Result) error {
	p.logProblems(r.Problems)
	worded := rolloutJSON{Result: r, Functions: p.wordSteps(r.Functions), Aliases: p.wordSteps(r.Aliases)}
	for _, behind := range r.Behind {
		worded.Behind = append(worded.Behind, behindJSON{behind, describeBehind(behind)})
	}
	err := p.verdict(r.OK(), worded, func() { p.printRollout(r) })
	p.suggestAliases(r)
	return err
}
