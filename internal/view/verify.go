package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/service"
)

const (
	// toldInFull is how many things with one cause each get a line of their own.
	toldInFull = 3
	// namedInFull is how many images that one fault has hit are all named.
	namedInFull = 10
)

// Verified prints which images the mirror lacks. With an error, only what --copy met is known.
func (p *Printer) Verified(v service.Verified, err error) error {
	p.review(v.Doubtful)
	p.warnOf("there, but not noted as requested", v.Unnoted)
	if err != nil {
		p.warnOf("not copied", v.Obstacles)
		return err
	}
	images, charts := p.missingOf(v, v.Findings), p.missingOf(v, v.Charts)
	missing, unaccepted := len(images)+len(charts), len(v.Unchecked) > 0 && !v.AllowUnchecked
	report := map[string]any{
		"images": v.Findings, "charts": v.Charts, "missing": missing,
		"unseen": v.Unseen, "unchecked": v.Unchecked, "doubtful": len(v.Doubtful),
	}
	return p.verdict(missing == 0 && !unaccepted, report, func() {
		p.printMissing(v, charts)
		p.printMissing(v, images)
		p.printLines(uncheckedLines("not checked", v.Unchecked))
		if unaccepted {
			p.printf("  Correct each cause, give the rendered manifests too, or accept what is not checked with --allow-unchecked")
		}
		p.printf("%s.", verifySummary(v, len(images), len(charts)))
	})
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

// printMissing says each cause once.
func (p *Printer) printMissing(v service.Verified, missing []verify.Finding) {
	type key struct {
		code     verify.Code
		regions  string
		named    string
		obstacle problem.Kind
	}
	byCause := func(f verify.Finding) key {
		k := key{code: f.Code, regions: strings.Join(f.MissingIn, " "), named: f.Repository}
		if obstacle := v.Obstacles[f.Subject()]; obstacle != nil {
			k.obstacle = obstacle.Kind()
		}
		return k
	}
	for _, group := range groupBy(missing, byCause) {
		if len(group) > toldInFull && group[0].Code.Shared() {
			p.printMissingAlike(group, v.Copied)
			continue
		}
		for _, f := range group {
			p.printf("missing %s: %s", f.Image, f.Problem)
			if f.Code == verify.Blocked {
				p.printf("  Instead: %s", f.Fix)
				continue
			}
			p.printf("  To add it: %s", f.Fix)
		}
	}
}

// printMissingAlike names every image that only has to be added, since that list is the reader's work.
func (p *Printer) printMissingAlike(group []verify.Finding, copied bool) {
	images := each(group, func(f verify.Finding) string { return f.Subject() })
	cause := common(each(group, func(f verify.Finding) string { return f.Problem }))
	if group[0].Absent() {
		cause = "not in the mirror"
	}
	if fault := copied || group[0].Denied(); fault && len(group) > namedInFull {
		p.printLines(groupLines(text.Count(len(group), "image")+" missing", images, cause))
	} else {
		p.printLines(each(images, func(image string) string { return "missing " + image }))
		p.printLines(indented("Each of these: " + cause))
	}
	if copied {
		p.printLines(indented("In the way: " + common(each(group, func(f verify.Finding) string { return f.Fix }))))
		return
	}
	first := group[0]
	anyImage := strings.NewReplacer(first.Image, "IMAGE", first.Argument(), first.Repository+":TAG")
	p.printLines(indented("To add each: " + anyImage.Replace(first.Fix)))
}

// warnOf logs what befell some images, each cause once.
func (p *Printer) warnOf(what string, byImage map[string]*problem.Problem) {
	byCause := func(image string) problem.Kind { return byImage[image].Kind() }
	for _, images := range groupBy(slices.Sorted(maps.Keys(byImage)), byCause) {
		cause := common(each(images, func(image string) string { return p.Target.Explain(byImage[image]) }))
		p.Notes(groupLines("warning: "+text.Count(len(images), "image")+" "+what, images, cause))
	}
}
