package view

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
)

func inTrouble(t plan.Result) bool { return t.Action == plan.Fail || t.Action == plan.Wait }

// withRegions returns the results of home and of the further regions.
func withRegions(results []*mirror.Result) []*mirror.Result {
	all := slices.Clone(results)
	for _, r := range results {
		all = append(all, r.Regions...)
	}
	return all
}

// A trouble is a tag or a repository that has failed, or is unfinished.
type trouble struct {
	name, region string
	unfinished   bool
	problem      *problem.Problem
}

func troublesOf(results []*mirror.Result) []trouble {
	var all []trouble
	for _, r := range withRegions(results) {
		for _, t := range r.Tags {
			if inTrouble(t) {
				all = append(all, trouble{r.Repository + ":" + t.Tag, inRegion(r), t.Action == plan.Wait, problem.Restore(t.Error, t.Problem)})
			}
		}
		if r.Error != "" {
			all = append(all, trouble{r.Repository, inRegion(r), false, problem.Restore(r.Error, r.Problem)})
		} else if r.Waiting != "" && len(r.Tags) == 0 {
			all = append(all, trouble{r.Repository, inRegion(r), true, problem.Restore(r.Waiting, nil)})
		}
	}
	return all
}

// everyTroubleLine gives each trouble a line of its own.
func (p *Printer) everyTroubleLine(results []*mirror.Result) []string {
	return each(troublesOf(results), p.troubleLine)
}

func (p *Printer) troubleLine(t trouble) string {
	return t.name + t.region + "  " + p.Target.Explain(t.problem)
}

// troubleLines tells what failed or is unfinished, each cause once in each region.
func (p *Printer) troubleLines(results []*mirror.Result) []string {
	type key struct {
		region string
		kind   problem.Kind
	}
	var lines []string
	for _, group := range groupBy(troublesOf(results), func(t trouble) key { return key{t.region, t.problem.Kind()} }) {
		first, outcome := group[0], "failed"
		if first.unfinished {
			outcome = "unfinished"
		}
		if len(group) == 1 {
			lines = append(lines, p.troubleLine(first))
			continue
		}
		message := common(each(group, func(t trouble) string { return p.Target.Explain(t.problem) }))
		names := each(group, func(t trouble) string { return t.name })
		lines = append(lines, groupLines(countNames(names)+" "+outcome+first.region, names, message)...)
	}
	return lines
}

// countNames counts REPOSITORY:TAG as a tag, and any other name as a repository.
func countNames(names []string) string {
	tags := 0
	for _, name := range names {
		if strings.Contains(name, ":") {
			tags++
		}
	}
	switch tags {
	case 0:
		return text.Count(len(names), "repository")
	case len(names):
		return text.Count(tags, "tag")
	}
	return text.Count(tags, "tag") + " and " + text.Count(len(names)-tags, "repository")
}

// endRun returns the error that a run ends with, once its results are printed.
// Standard error gets their causes too, unless its reader has just seen them.
func (p *Printer) endRun(run service.Run) error {
	if run.Err == nil {
		return nil
	}
	if p.JSON || !onePlace(p.Stdout, p.Stderr) {
		p.Notes(p.troubleLines(run.Results))
	}
	if wait := run.Wait; wait != nil {
		again := "run it again to go on"
		if time.Until(wait.Until) > 0 {
			again = "run it again after " + wait.Until.Local().Format(time.Kitchen)
		}
		return problem.New(problem.Unfinished, "unfinished: %s; %s", wait.Reason, again)
	}
	told := func(err error) bool { return problem.Of(err).Has(problem.InResult) }
	if untold := slices.DeleteFunc(problem.Split(run.Err), told); len(untold) > 0 {
		return errors.Join(untold...)
	}
	if failed := mirror.Summarize(run.Results).Failed; failed > 1 {
		return fmt.Errorf("%d failed, as told above; --json has each one's error", failed)
	}
	return errors.New("1 failed, as told above")
}
