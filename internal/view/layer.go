package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/base/zipdigest"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
)

// Published prints a layer's ARNs after a publish, or why its zip was refused.
func (p *Printer) Published(published service.Published, home string) error {
	switch pending := published.Pending; {
	case pending != nil:
		p.logf("%s: the zip is unchanged, but settings are pending: %s. To publish them, run %s.",
			published.Layer, strings.Join(pending.Settings, ", "), p.Target.Format(pending.Command))
	case published.Unchanged:
		p.logf("%s: unchanged", published.Layer)
	}
	if published.Changes != "" {
		p.logf("%s: %s", published.Layer, published.Changes)
	}
	return p.layerVerdict(published, published.Result, home)
}

// Resumed prints a layer's ARNs after a resume, or why its zip was refused.
func (p *Printer) Resumed(result layer.Result, home string) error {
	return p.layerVerdict(result, result, home)
}

func (p *Printer) layerVerdict(asJSON any, result layer.Result, home string) error {
	for _, line := range result.Refused {
		p.logf("%s was refused: %s", result.Layer, line)
	}
	return p.verdict(result.Refused == nil, asJSON, func() {
		if result.Refused == nil {
			p.printARNs(result, home)
		}
	})
}

// printARNs puts home's first, so that a pipeline can take the first line.
func (p *Printer) printARNs(result layer.Result, home string) {
	for _, note := range result.Notes {
		p.logf("%s: %s", result.Layer, note)
	}
	regions := config.LayerSpec{Regions: slices.Sorted(maps.Keys(result.ARNs))}.RegionsFrom(home)
	for _, region := range regions {
		if arn := result.ARNs[region]; arn != "" {
			p.printf("%s", arn)
		}
	}
}

// RolledBack prints a layer's ARNs after a rollback, and then who has the layer.
// More than a handful are grouped to fit one screen, unless all is set.
func (p *Printer) RolledBack(r service.RolledBack, home string, all bool) error {
	p.logHold(r.Layer, r.Hold)
	if r.Unfinished != nil {
		return p.unfinishedRollback(r, home)
	}
	var stillUsing []string // layer-publisher's list, which matters only if ours has gaps
	if len(r.Users.Problems) > 0 {
		stillUsing = r.StillUsing
	}
	grouped := p.startListing(len(r.Users.Users)+len(stillUsing), all)
	conclude := func(q *Printer) {
		q.concludeUsers(r.Users, q.logf)
		const still = "still on the version that was left: "
		if grouped && len(stillUsing) > 0 {
			q.printf("%s%s", still, few(stillUsing, text.Width-len(still)))
		} else {
			q.printLines(each(stillUsing, func(user string) string { return still + user }))
		}
	}
	err := p.result(r, func() {
		p.printARNs(r.Result, home)
		if grouped {
			p.printGroups(func(byVersion bool) []rowGroup { return userGroups("", r.Users.Users, byVersion) }, func(after *Printer) {
				conclude(after)
				after.adviseAfterRollback(r, grouped)
			})
		} else {
			p.printUserRows(r.Users.Users)
		}
		conclude(p)
	})
	p.adviseAfterRollback(r, grouped)
	return err
}

// adviseAfterRollback says what the list of users lacks, and how to move them.
func (p *Printer) adviseAfterRollback(r service.RolledBack, grouped bool) {
	incomplete := len(r.Users.Problems) > 0
	p.logProblems(r.Users.Problems)
	if incomplete {
		p.logf("The rollback is done, but that list is incomplete. layer-publisher found %s on the version that was left.",
			text.Count(len(r.StillUsing), "function"))
	}
	preview := problem.Run("rollout", r.Layer)
	commands := rollout.Commands(preview, r.Users.ToMove())
	if len(commands) == 0 && incomplete && len(r.StillUsing) > 0 {
		commands = []problem.Command{preview}
	}
	var likewise string
	if more := len(commands) - aliasesNamed; grouped && more > 0 {
		commands, likewise = commands[:aliasesNamed], fmt.Sprintf(", and likewise for each other alias (%d more)", more)
	}
	if len(commands) > 0 {
		p.logf("To move functions to this version, run %s%s.", strings.Join(each(commands, p.Target.Format), ", then "), likewise)
	}
}

func (p *Printer) logHold(name string, hold *layer.Hold) {
	if len(hold.PassedOver) > 0 {
		numbers := each(hold.PassedOver, func(number int64) string { return fmt.Sprint(number) })
		p.logf("Passed over %s: %s.", text.Count(len(numbers), "deleted version"), strings.Join(numbers, ", "))
	}
	if hold.Adopted && !hold.Repeated {
		p.logf("restock did not publish version %d, and will never delete it.", hold.Version)
	}
	held := "held"
	if hold.Repeated {
		held = "already held"
	}
	if hold.Version != 0 {
		held += fmt.Sprintf(" at version %d", hold.Version)
	}
	p.logf("%s is %s until %s.", name, held, p.Target.Command("resume", name))
	if hold.Repeated {
		p.logf("To go further back, run %s.", p.Target.Command("rollback --version N", name))
	}
}

// unfinishedRollback prints which pointers have moved and which have not, and then fails.
func (p *Printer) unfinishedRollback(r service.RolledBack, home string) error {
	failed := struct {
		layer.Result
		Error   string           `json:"error"`
		Problem *problem.Problem `json:"problem"`
	}{r.Result, p.explain(r.Unfinished), problem.Of(r.Unfinished)}
	if err := p.result(failed, func() { p.printARNs(r.Result, home) }); err != nil {
		return err
	}
	if len(r.Hold.Moved) > 0 {
		p.logf("The pointer has moved in %s.", strings.Join(r.Hold.Moved, ", "))
	}
	if len(r.Hold.NotMoved) > 0 {
		p.logf("The pointer is not known to have moved in %s.", strings.Join(r.Hold.NotMoved, ", "))
	}
	p.logf("To finish, run %s; it goes no further back.", p.Target.Command("rollback", r.Layer))
	return r.Unfinished
}

// Checked prints what the publisher would do with a zip.
func (p *Printer) Checked(path string, checked *zipcheck.Result) error {
	refused := checked.Has(zipcheck.Refused)
	shown := *checked
	shown.Digest = zipdigest.WithoutRule(checked.Digest)
	return p.verdict(!refused, shown, func() {
		p.printLines(checked.Lines(zipcheck.Refused, zipcheck.Warning, zipcheck.Repaired))
		if refused {
			p.printf("%s would be refused.", path)
			return
		}
		p.printf("%s would be published: %s, %s unzipped, digest %s",
			path, text.Count(checked.Files, "file"), text.Size(checked.Unzipped), shown.Digest)
	})
}

// UsingDefaults says that a zip is checked with layers.defaults. Name is "" if no layer was given.
func (p *Printer) UsingDefaults(name string, named []string) {
	if name == "" {
		p.logf("Using layers.defaults. For a layer under layers.named, give its name with --layer.")
		return
	}
	p.logf("Using layers.defaults, since there is no layer %q under layers.named; %s", name,
		text.Suggest(text.Near(name, named), "that is right if it has no settings of its own."))
}

// Warn prints a warning about the user's input.
func (p *Printer) Warn(warning any) { p.logf("warning: %s", warning) }
