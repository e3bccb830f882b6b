package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/service"
)

// toldInFull is how many things with one cause each get a line of their own.
const toldInFull = 3

// Verified prints which images the mirror lacks. With an error, only what --copy met is known.
func (p *Printer) Verified(v service.Verified, err error, all bool) error {
	p.reviewBriefly(v.Doubtful, all || p.JSON)
	p.warnOf("there, but not noted as requested", v.Unnoted, all)
	if err != nil {
		p.warnOf("not copied", v.Obstacles, all)
		return err
	}
	images, charts := p.missingOf(v, v.Findings), p.missingOf(v, v.Charts)
	missing, unaccepted := len(images)+len(charts), len(v.Unchecked) > 0 && !v.AllowUnchecked
	report := map[string]any{
		"images": v.Findings, "charts": v.Charts, "missing": missing,
		"unseen": v.Unseen, "unchecked": v.Unchecked, "doubtful": len(v.Doubtful),
	}
	causes := slices.Concat(byCause(v, charts), byCause(v, images))
	rows := func(q *Printer) {
		for _, group := range causes {
			q.printLines(missingLines(group, v.Copied))
		}
		q.printLines(uncheckedLines("not checked", v.Unchecked))
	}
	groups := func(bool) []rowGroup { return append(missingGroups(causes, v.Copied), uncheckedGroups(v.Unchecked)...) }
	return p.verdict(missing == 0 && !unaccepted, report, func() {
		p.printFitted(all, rows, groups, func(q *Printer) {
			if unaccepted {
				q.printf("  Correct each cause, give the rendered manifests too, or accept what is not checked with --allow-unchecked")
			}
			q.printf("%s.", verifySummary(v, len(images), len(charts)))
		})
	})
}

// reviewBriefly is review, but counts more than a handful by their doubt.
func (p *Printer) reviewBriefly(doubtful []scan.Hit, all bool) {
	if all || len(doubtful) <= handful {
		p.review(doubtful)
		return
	}
	for _, group := range groupBy(doubtful, func(hit scan.Hit) string { return hit.Doubt }) {
		if len(group) <= toldInFull {
			p.review(group)
			continue
		}
		texts := each(group, func(hit scan.Hit) string { return strconv.Quote(hit.Text) })
		p.Notes(groupLines("review "+text.Count(len(group), "reference"), texts, "left out, since "+group[0].Doubt+"; "+allHint))
	}
}

// missingOf returns the findings that are not OK. It makes what stood in the way of a copy the fix.
func (p *Printer) missingOf(v service.Verified, findings []verify.Finding) []verify.Finding {
	for i, f := range findings {
		if obstacle := v.Obstacles[f.Subject()]; obstacle != nil && f.Digest == "" {
			findings[i].Fix = p.Target.Explain(obstacle)
		}
	}
	return slices.DeleteFunc(slices.Clone(findings), verify.Finding.OK)
}

func verifySummary(v service.Verified, missingImages, missingCharts int) string {
	summary := fmt.Sprintf("%d of %s mirrored in %s",
		len(v.Findings)-missingImages, text.Count(len(v.Findings), "image"), strings.Join(v.Hosts, " and "))
	if len(v.Charts) > 0 {
		summary += fmt.Sprintf("; %d of %s mirrored", len(v.Charts)-missingCharts, text.Count(len(v.Charts), "chart"))
	}
	if len(v.Unchecked) > 0 {
		summary += fmt.Sprintf("; %d not checked", len(v.Unchecked))
	}
	if len(v.Doubtful) > 0 {
		summary += "; " + text.Count(len(v.Doubtful), "doubtful reference") + " to review"
	}
	return summary
}

// byCause gathers the findings that differ only in names.
func byCause(v service.Verified, missing []verify.Finding) [][]verify.Finding {
	type key struct {
		code                   verify.Code
		regions                string
		named                  string
		obstacle               problem.Kind
		problemWords, fixWords int
	}
	return groupBy(missing, func(f verify.Finding) key {
		k := key{code: f.Code, regions: strings.Join(f.MissingIn, " "), named: f.Repository}
		if obstacle := v.Obstacles[f.Subject()]; obstacle != nil {
			k.obstacle = obstacle.Kind()
		}
		if !f.Code.Shared() {
			k.problemWords, k.fixWords = wordCount(f.Problem), wordCount(f.Fix)
		}
		return k
	})
}

// missingLines names every image of one cause.
func missingLines(group []verify.Finding, copied bool) []string {
	if len(group) > toldInFull && group[0].Code.Shared() {
		names := each(group, func(f verify.Finding) string { return "missing " + f.Subject() })
		return slices.Concat(names, indented("Each of these: "+commonProblem(group)), indented(commonFix(group, copied)))
	}
	var lines []string
	for _, f := range group {
		label := "To add it"
		if f.Code == verify.Blocked {
			label = "Instead"
		}
		lines = append(lines, fmt.Sprintf("missing %s: %s", f.Image, f.Problem), fmt.Sprintf("  %s: %s", label, f.Fix))
	}
	return lines
}

// missingGroups counts the images of each cause that has many.
func missingGroups(causes [][]verify.Finding, copied bool) []rowGroup {
	var groups []rowGroup
	for _, group := range causes {
		lines := missingLines(group, copied)
		if len(group) > toldInFull {
			lines = groupLines(fmt.Sprintf("%d missing", len(group)), each(group, verify.Finding.Subject), commonProblem(group))
			lines = append(lines, indented(commonFix(group, copied))...)
		}
		groups = append(groups, rowGroup{lines: lines, rows: len(group)})
	}
	return groups
}

func commonProblem(group []verify.Finding) string {
	if group[0].Absent() {
		return "not in the mirror"
	}
	return common(each(group, func(f verify.Finding) string { return f.Problem }))
}

func commonFix(group []verify.Finding, copied bool) string {
	first, fix := group[0], common(each(group, func(f verify.Finding) string { return f.Fix }))
	switch {
	case first.Code == verify.Blocked:
		return "Instead: " + fix
	case !first.Code.Shared():
		return "To add each: " + fix
	case copied:
		return "In the way: " + fix
	}
	anyImage := strings.NewReplacer(first.Image, "IMAGE", first.Argument(), first.Repository+":TAG")
	return "To add each: " + anyImage.Replace(first.Fix)
}

// uncheckedGroups counts what could not be checked for one reason.
func uncheckedGroups(unchecked []scan.Unchecked) []rowGroup {
	var groups []rowGroup
	for _, group := range groupBy(unchecked, func(u scan.Unchecked) string { return u.Why }) {
		lines := uncheckedLines("not checked", group)
		if len(group) > toldInFull {
			places := each(group, func(u scan.Unchecked) string { return fmt.Sprintf("%s:%d", u.File, u.Line) })
			lines = groupLines(fmt.Sprintf("%d not checked", len(group)), places, "since "+group[0].Why)
		}
		groups = append(groups, rowGroup{lines: lines, rows: len(group)})
	}
	return groups
}

// warnOf logs what befell some images: each cause once, or with all each image.
func (p *Printer) warnOf(what string, byImage map[string]*problem.Problem, all bool) {
	names := slices.Sorted(maps.Keys(byImage))
	groups := groupBy(names, func(image string) problem.Kind { return byImage[image].Kind() })
	if all {
		groups = slices.Collect(slices.Chunk(names, 1))
	}
	for _, images := range groups {
		cause := common(each(images, func(image string) string { return p.Target.Explain(byImage[image]) }))
		p.Notes(groupLines("warning: "+text.Count(len(images), "image")+" "+what, images, cause))
	}
}
