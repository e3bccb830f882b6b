package view

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/problem"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/view/words"
)

// plannedOutcomes words what a run would do to tags.
var plannedOutcomes = map[plan.Action]string{plan.Copy: "to copy", plan.Move: "to move", plan.Restore: "to restore", plan.Skip: "to skip"}

// plannedRows leaves what went wrong to troubleLines.
func (p *Printer) plannedRows(results []*mirror.Result) (rows []tagRow, table [][]string) {
	for _, r := range withRegions(results) {
		for _, t := range r.Tags {
			notable := r.Region == "" && (worthShowing(t) || t.NotChecked != "")
			if !inTrouble(t) && (t.Action != plan.Skip || notable) {
				row := tagRow{Result: t, repository: r.Repository, region: inRegion(r)}
				cells := []string{string(t.Action), row.name() + row.region, t.Why, forList(t, p.planDetail(r.Repository, t))}
				row.line = strings.Join(cells, "  ")
				rows, table = append(rows, row), append(table, cells)
			}
		}
	}
	return rows, table
}

func (p *Printer) everyRow(results []*mirror.Result) [][]string {
	var rows [][]string
	for _, r := range results {
		for _, t := range r.Tags {
			rows = append(rows, []string{string(t.Action), r.Source + ":" + t.Tag, r.Repository + ":" + t.Tag, t.Why, p.planDetail(r.Repository, t)})
		}
		if r.Error != "" {
			rows = append(rows, []string{string(plan.Fail), r.Source, r.Repository, "", r.Error})
		}
		for _, further := range r.Regions {
			rows = append(rows, regionRows(further)...)
		}
	}
	return rows
}

// regionRows has only what a further region lacks of what home has now.
func regionRows(r *mirror.Result) [][]string {
	var rows [][]string
	for _, t := range r.Tags {
		if t.Action != plan.Skip {
			rows = append(rows, []string{string(t.Action), "home", r.Repository + ":" + t.Tag + inRegion(r), t.Why, cmp.Or(t.Error, t.Digest)})
		}
	}
	if r.Error != "" {
		rows = append(rows, []string{string(plan.Fail), "home", r.Repository + inRegion(r), "", r.Error})
	}
	return rows
}

func (p *Printer) planDetail(repository string, t plan.Result) string {
	detail := planOutcome(t, p.resumeCommand(repository, t))
	if !t.Until.IsZero() {
		detail += "; " + words.WaitsUntil(t.Until)
	}
	if t.Unsigned {
		detail += "; " + words.LostSignature
	}
	return detail
}

func planOutcome(t plan.Result, resume string) string {
	switch {
	case t.Error != "":
		return t.Error
	case t.NotChecked != "":
		return fmt.Sprintf("not checked: upstream has %s, and %s", t.Upstream, t.NotChecked)
	case t.Condition != "":
		return words.Condition(t, resume)
	case t.Held:
		return "held at " + t.Digest
	case t.Was != "":
		return "from " + t.Was + " to " + t.Upstream
	case t.Platform != "":
		return fmt.Sprintf("the manifest for %s, from %s", t.Platform, t.Upstream)
	case t.Platforms != "":
		return fmt.Sprintf("a new index for %s, from %s", t.Platforms, t.Upstream)
	}
	return cmp.Or(t.Upstream, t.Digest)
}

// obstacleLines tells what would stop the deploy, in a few lines however many repositories there are.
func (p *Printer) obstacleLines(planned service.Plan) []string {
	const heading = "The deploy would refuse %s"
	list := repositoryList{planned.Destination.Region}
	lines := list.byRegion(heading, withStanding(planned.Obstacles, ecr.Unowned))
	if len(lines) > 0 {
		advice := "there already, and not restock's; to see what a takeover would do, run " + p.Target.Command("adopt")
		lines = append(lines, indented(advice)...)
	}
	return slices.Concat(lines, list.taken(heading, planned.Obstacles), list.failed("Cannot tell who owns %s", planned.Obstacles, p.Target))
}

// obstacleError sums up obstacleLines, or is nil.
func (p *Printer) obstacleError(obstacles repositories) error {
	var errs []error
	unknown := len(failedOf(obstacles))
	if refused := len(obstacles) - unknown; refused > 0 {
		errs = append(errs, problem.New(problem.InResult, "the deploy would refuse %s that this deployment does not own; see %s",
			text.Count(refused, "repository"), p.Target.Command("adopt")))
	}
	if unknown > 0 {
		errs = append(errs, fmt.Errorf("the owner of %s could not be read, so the deploy may be refused", text.Count(unknown, "repository")))
	}
	return errors.Join(errs...)
}

// withoutRefused leaves out the repositories that no run would reach.
func withoutRefused(planned service.Plan) []*mirror.Result {
	refused := map[string]bool{}
	for _, r := range planned.Obstacles {
		refused[r.Name] = refused[r.Name] || r.Standing.Refused()
	}
	return slices.DeleteFunc(slices.Clone(planned.Results), func(r *mirror.Result) bool { return refused[r.Repository] })
}

func planCounts(s mirror.Summary) string {
	counts := fmt.Sprintf("%d to copy, %d unchanged, %d failing", s.Copied, s.Unchanged, s.Failed)
	if s.Unfinished > 0 {
		counts += fmt.Sprintf(", %d unfinished", s.Unfinished)
	}
	return counts + andMore(s)
}

// Plan prints what a mirror run would change, or with all every tag, and what would stop the deploy.
func (p *Printer) Plan(planned service.Plan, all bool) error {
	run, s := planned.Run, mirror.Summarize(planned.Results)
	if to := planned.Destination; to.Name != "" && !to.Deployed {
		p.logf("There is no deployment named %q in account %s, region %s, so this plans its first run.", to.Name, to.Account, to.Region)
	}
	result := map[string]any{"repositories": run.Results, "summary": s}
	if len(planned.Obstacles) > 0 {
		result["obstacles"] = planned.Obstacles
	}
	printErr := p.result(result, func() {
		listed, header := run.Results, "ACTION\tSOURCE\tTARGET\tWHY\tDETAIL"
		var rows []tagRow
		var table [][]string
		if all {
			table = p.everyRow(listed)
		} else {
			listed, header = withoutRefused(planned), "ACTION\tTARGET\tWHY\tDETAIL"
			rows, table = p.plannedRows(listed)
		}
		printRows := func(q *Printer) {
			q.table(header, table)
			q.printLines(each(notesOf(listed), repositoryNote.String))
		}
		groups := func(bool) []rowGroup { return append(p.tagGroups(rows, plannedOutcomes), noteGroups(listed)...) }
		p.printFitted(all, printRows, groups, func(q *Printer) {
			q.printLines(p.troubleLines(run.Results))
			q.printf("%s", planCounts(s))
			q.printLines(p.obstacleLines(planned))
		})
	})
	return errors.Join(p.endRun(run), p.obstacleError(planned.Obstacles), printErr)
}
