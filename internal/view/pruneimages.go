package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/service"
)

// What a prune has done about an image.
const (
	imageSpared      = "spared"
	imageWouldGo     = "would delete"
	imageDeleted     = "deleted"
	imagePartlyGone  = "partly deleted"
	imageUnconfirmed = "failed to delete"
)

func pruneAction(c *gc.Candidate, applied bool) string {
	switch {
	case c.Deleted:
		return imageDeleted
	case len(c.DeletedIn) > 0:
		return imagePartlyGone
	case c.Spared:
		return imageSpared
	case applied:
		return imageUnconfirmed
	}
	return imageWouldGo
}

// A prunedImage is one row of a prune.
type prunedImage struct {
	action, name, size, reason string
	// cause is equal for reasons that differ only in a day, a name or a place.
	cause string
}

func pruneCause(r gc.Reason) string {
	if r.Code == gc.InUse {
		return string(r.Code)
	}
	if r.Cause != nil {
		return string(r.Code) + " " + pruneCause(*r.Cause)
	}
	return fmt.Sprint(r.Code, " ", wordCount(GCReason(r)))
}

// printPrunedImages has a row for every image that goes. In a long list, it counts those that are spared for one cause.
func (p *Printer) printPrunedImages(images []prunedImage, all bool) {
	var lines []string
	counted := map[string]bool{}
	spared := slices.DeleteFunc(slices.Clone(images), func(i prunedImage) bool { return i.action != imageSpared })
	for _, group := range groupBy(spared, func(i prunedImage) string { return i.cause }) {
		if !all && len(images) > handful && len(group) > toldInFull {
			counted[group[0].cause] = true
			names := each(group, func(i prunedImage) string { return i.name })
			reasons := each(group, func(i prunedImage) string { return i.reason })
			lines = append(lines, groupLines(imageSpared+" "+text.Count(len(group), "image"), names, common(reasons))...)
		}
	}
	var rows [][]string
	for _, i := range images {
		if i.action != imageSpared || !counted[i.cause] {
			rows = append(rows, []string{i.action, i.name, i.size, i.reason})
		}
	}
	p.table("ACTION\tIMAGE\tSIZE\tREASON", rows)
	if len(lines) > 0 {
		p.printLines(append(lines, allHint))
	}
}

func (p *Printer) printPrunings(pruned service.PrunedImages, all bool) {
	var images []prunedImage
	counts := map[string]int{}
	for _, pruning := range pruned.Repositories {
		for _, c := range pruning.Candidates {
			image, action, reason := pruning.Repository+":"+c.Tag, pruneAction(c, pruned.Applied), GCReason(c.Reason)
			if c.Tag == "" {
				image = pruning.Repository + "@" + c.Digest
			}
			if action == imagePartlyGone {
				reason += "; gone from " + strings.Join(c.DeletedIn, ", ")
			}
			counts[action]++
			images = append(images, prunedImage{action, image, text.Size(c.Size), reason, pruneCause(c.Reason)})
		}
		for _, note := range pruning.Notes {
			p.logf("%s: %s", pruning.Repository, GCReason(note))
		}
	}
	p.printPrunedImages(images, all)

	verb := imageWouldGo
	if pruned.Applied {
		verb = imageDeleted
	}
	totals := []string{fmt.Sprintf("%s %d, %s %d", verb, counts[verb], imageSpared, counts[imageSpared])}
	for _, action := range []string{imagePartlyGone, imageUnconfirmed} {
		if counts[action] > 0 {
			totals = append(totals, fmt.Sprintf("%s %d", action, counts[action]))
		}
	}
	p.printf("In all: %s.", strings.Join(totals, ", "))
	if counts[imageWouldGo] > 0 {
		p.logf("This was a preview; --apply deletes them.")
	}
	if counts[imageDeleted]+counts[imagePartlyGone]+counts[imageUnconfirmed] > 0 {
		p.remindOfAdmission()
	}
}

// PrunedImages prints what a prune of images did, or would do.
func (p *Printer) PrunedImages(pruned service.PrunedImages, all bool) error {
	unchecked, failures := map[string]string{}, map[string]string{}
	for _, region := range slices.Sorted(maps.Keys(pruned.Unchecked)) {
		unchecked[region] = p.explain(pruned.Unchecked[region])
		p.logf("nothing in %s is deleted, since restock cannot tell which images run there: %s", region, unchecked[region])
	}
	for name, err := range pruned.Failures {
		failures[name] = p.explain(err)
	}
	p.logPruneFailures("repository", pruned.Failures, all)
	result := map[string]any{"applied": pruned.Applied, "repositories": newPruningsJSON(pruned.Repositories), "failures": failures, "uncheckedRegions": unchecked}
	return p.verdict(len(failures)+len(unchecked) == 0, result, func() { p.printPrunings(pruned, all) })
}
