package view

import (
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/lifecycle"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
)

// Destroy prints what a destroy would do, or what one has left.
func (p *Printer) Destroy(d service.Destroy, all bool) error {
	return p.result(d, func() {
		switch {
		case d.Destroyed:
			p.printf("The stack is gone. It left these repositories, which the next deploy adopts:")
		case len(d.Items) == 0:
			p.printf("Nothing is deployed under this name.")
		}
		totals := func(q *Printer) {
			if len(d.Items) > handful {
				q.printTotals(each(d.Items, itemAction))
			}
		}
		if all {
			p.printItemRows(d.Items)
		} else {
			detailed := p.fits(func(q *Printer) { q.printItems(d.Items, true) }, totals)
			p.printItems(d.Items, detailed)
			if !detailed {
				p.printf("%s", allHint)
			}
		}
		totals(p)
	})
}

func itemAction(item lifecycle.Item) string {
	if item.Goes {
		return "delete"
	}
	return "keep"
}

func (p *Printer) printItemRows(items []lifecycle.Item) {
	var rows [][]string
	for _, item := range items {
		rows = append(rows, []string{itemAction(item), item.Kind, item.Name, item.Note})
	}
	p.table("ACTION\tKIND\tNAME\tNOTE", rows)
}

// printAlike prints a row for each item. If those are many, it lists after the table those that are alike.
// Unless it is detailed, their notes may differ in a name or a number, and what stays is only counted.
func (p *Printer) printAlike(items []lifecycle.Item, detailed bool) {
	type key struct {
		goes              bool
		kind, layer, note string
		reason            plan.KeepReason
		noteWords         int
	}
	alike := func(item lifecycle.Item) key {
		k := key{goes: item.Goes, kind: item.Kind, reason: item.Reason, noteWords: wordCount(item.Note)}
		if detailed {
			k.note = item.Note
		}
		if layer, number := layerVersion(item.Name); number != 0 && (detailed || item.Goes) {
			k.layer = layer
		}
		return k
	}
	var lines []string
	listed := map[key]bool{}
	for _, group := range groupBy(items, alike) {
		if len(items) <= handful || len(group) <= toldInFull {
			continue
		}
		k, action, note := alike(group[0]), itemAction(group[0]), sharedNote(group)
		names := each(group, func(item lifecycle.Item) string { return item.Name })
		listed[k] = true
		heading := action + " " + text.Count(len(group), k.kind)
		switch {
		case k.layer != "":
			lines = append(lines, versionsLines(action, names, note)...)
		case !detailed && !k.goes:
			lines = append(lines, groupLines(heading, names, note)...)
		default:
			if note != "" {
				heading += " (each: " + note + ")"
			}
			lines = slices.Concat(lines, []string{heading + ":"}, indented(strings.Join(names, ", ")))
		}
	}
	p.printItemRows(slices.DeleteFunc(slices.Clone(items), func(item lifecycle.Item) bool { return listed[alike(item)] }))
	p.printLines(lines)
}

// sharedNote returns the note that all the items have, or "". Why images cannot be replaced is always told.
func sharedNote(items []lifecycle.Item) string {
	notes := each(items, func(item lifecycle.Item) string { return item.Note })
	if items[0].Reason == "" && slices.ContainsFunc(notes, func(note string) bool { return note != notes[0] }) {
		return ""
	}
	return common(notes)
}

// printItems counts, by cause, the images that upstream could not be asked about.
func (p *Printer) printItems(items []lifecycle.Item, detailed bool) {
	var certain, unconfirmed []lifecycle.Item
	for _, item := range items {
		if item.Reason == plan.KeepUnconfirmed {
			unconfirmed = append(unconfirmed, item)
		} else {
			certain = append(certain, item)
		}
	}
	p.printAlike(certain, detailed)

	type key struct {
		goes bool
		kind problem.Kind
	}
	byCause := func(item lifecycle.Item) key { return key{item.Goes, problem.Restore(item.Note, item.Problem).Kind()} }
	for _, group := range groupBy(unconfirmed, byCause) {
		names := each(group, func(item lifecycle.Item) string { return item.Name })
		note := common(each(group, func(item lifecycle.Item) string { return item.Note }))
		p.printLines(groupLines(itemAction(group[0])+" "+text.Count(len(group), "image"), names, note))
	}
}
