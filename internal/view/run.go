package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

// printRepository leaves what went wrong to troubleLines.
func (p *Printer) printRepository(r *mirror.Result, everyTag, resumes bool) {
	for _, t := range r.Tags {
		switch {
		case inTrouble(t):
		case everyTag:
			p.printf("%s:%s%s  %s", r.Repository, t.Tag, inRegion(r), p.describe(r.Repository, t))
		case worthShowing(t):
			p.printf("%s:%s%s  %s", r.Repository, t.Tag, inRegion(r), forList(t, p.describe(r.Repository, t)))
		}
		if t.AlreadyHeld {
			p.printf("%s:%s  %s", r.Repository, t.Tag, p.furtherBack(r.Repository, t))
		}
		if resumes {
			p.printf("%s:%s  %s", r.Repository, t.Tag, taken(t))
		}
	}
	p.printLines(each(notesOf([]*mirror.Result{r}), repositoryNote.String))
}

func (p *Printer) describe(repository string, t plan.Result) string {
	return words.Describe(t, p.resumeCommand(repository, t))
}

func (p *Printer) resumeCommand(repository string, t plan.Result) string {
	return p.Target.Command("resume", repository+":"+t.Tag)
}

// forList shortens the digests in what is said of a tag, unless a next command may need one.
func forList(t plan.Result, said string) string {
	if t.Condition != "" || t.Held || t.Unsigned {
		return said
	}
	return shortDigests(said)
}

// inRegion returns what follows a name in a further region.
func inRegion(r *mirror.Result) string {
	if r.Region == "" {
		return ""
	}
	return " in " + r.Region
}

// worthShowing leaves out only the tags that are as a reader would expect.
func worthShowing(t plan.Result) bool {
	changed := t.Action != plan.Skip || t.News || t.Attached > 0
	missing := t.Condition == state.Blocked && t.Digest == ""
	return changed || missing || t.Condition == state.Young || t.Unsigned
}

// andMore returns the counts that most runs do not have.
func andMore(s mirror.Summary) string {
	var more strings.Builder
	if s.Waiting > 0 {
		fmt.Fprintf(&more, ", %d waiting", s.Waiting)
	}
	for _, why := range slices.Sorted(maps.Keys(s.Skipped)) {
		fmt.Fprintf(&more, ", %d %s", s.Skipped[why], why)
	}
	if s.Replicated > 0 {
		fmt.Fprintf(&more, ", %d from home to further regions", s.Replicated)
	}
	return more.String()
}

// runOutcomes words what a run has done to tags.
var runOutcomes = map[plan.Action]string{plan.Copy: "copied", plan.Move: "moved", plan.Restore: "restored", plan.Skip: "skipped"}

// runGroups gathers the rows that printRepository has for a run that names no tag.
func (p *Printer) runGroups(results []*mirror.Result) []rowGroup {
	var rows []tagRow
	for _, r := range withRegions(results) {
		for _, t := range r.Tags {
			if !inTrouble(t) && worthShowing(t) {
				row := tagRow{Result: t, repository: r.Repository, region: inRegion(r)}
				row.line = row.name() + row.region + "  " + forList(t, p.describe(r.Repository, t))
				rows = append(rows, row)
			}
		}
	}
	return append(p.tagGroups(rows, runOutcomes), noteGroups(withRegions(results))...)
}

// Run prints what a mirror run, a rollback or a resume did. It returns the run's error, in few words.
// Tags that the user has named are never grouped.
func (p *Printer) Run(run service.Run, all bool) error {
	s := mirror.Summarize(run.Results)
	rows := func(q *Printer) {
		for _, r := range run.Results {
			q.printRepository(r, run.NamesTag, run.Resumes)
			for _, further := range r.Regions {
				q.printRepository(further, run.NamesTag, false)
			}
		}
	}
	troubleLines := p.troubleLines
	if all {
		troubleLines = p.everyTroubleLine
	}
	after := func(q *Printer) {
		if !run.Resumes {
			q.printMovedReleases(run.Results)
		}
		q.printLines(troubleLines(run.Results))
		for _, r := range run.Results {
			q.printHalfRollback(r)
		}
		q.printf("%d copied, %d unchanged, %d failed, %d unfinished%s; %s fetched in %.1f s",
			s.Copied, s.Unchanged, s.Failed, s.Unfinished, andMore(s), text.Size(s.Fetched), run.Took.Seconds())
	}
	printErr := p.result(map[string]any{"repositories": run.Results, "summary": s}, func() {
		p.printFitted(all || run.NamesTag || run.Resumes, rows, func(bool) []rowGroup { return p.runGroups(run.Results) }, after)
	})
	return errors.Join(p.endRun(run), printErr)
}

// movesRelease reports whether upstream has pushed a release tag again.
// If the old image is still upstream's, only the configured platforms have changed.
func movesRelease(t plan.Result) bool {
	return t.Action == plan.Move && t.RolledBackFrom == "" && t.Was != t.Upstream && tags.IsRelease(t.Tag)
}

// printMovedReleases names again, after all the rows, the tags that moved and were not expected to.
func (p *Printer) printMovedReleases(results []*mirror.Result) {
	var names []string
	for _, r := range results {
		for _, t := range r.Tags {
			if movesRelease(t) {
				names = append(names, r.Repository+":"+t.Tag)
			}
		}
	}
	if len(names) == 0 {
		return
	}
	undo := p.Target.Command("rollback", names[0]) + " undoes it"
	if len(names) > 1 {
		undo += ", and likewise for the others"
	}
	p.printLines(groupLines(text.Count(len(names), "release tag")+" moved", names, "that is unusual, so find out why; "+undo))
}

// taken says what a resume took.
func taken(t plan.Result) string {
	switch {
	case t.Action == plan.Wait:
		return "the resume is unfinished"
	case t.Held:
		return "took nothing, and is still held"
	case t.Condition != "" && t.Condition != state.Withheld, t.Digest == "":
		return "took nothing"
	}
	return "took upstream's " + t.Upstream
}

// Copied tells of a tag that `verify --copy` has asked for. A finding tells of one that is in trouble.
func (p *Printer) Copied(repository string, t plan.Result) {
	if t.Wrote || !inTrouble(t) {
		p.logf("%s:%s  %s", repository, t.Tag, forList(t, p.describe(repository, t)))
	}
}
