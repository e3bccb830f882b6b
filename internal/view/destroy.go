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
func (p *Printer) Destroy(d service.Destroy) error {
	return p.result(d, func() {
		switch {
		case d.Destroyed:
			p.printf("The stack is gone. It left these repositories, which the next deploy adopts:")
		case len(d.Items) == 0:
			p.printf("Nothing is deployed under this name.")
		}
		p.printItems(d.Items)
		if len(d.Items) > handful {
			p.printTotals(each(d.Items, itemAction))
		}
	})
}

func itemAction(item lifecycle.Item) string {
	if item.Goes {
		return "delete"
	}
	return "keep"
}

// printAlike prints a row for each item. If those are many, it lists after the table, in full, those that are alike.
func (p *Printer) printAlike(items []lifecycle.Item) {
	type key struct {
		goes              bool
		kind, layer, note string
	}
	alike := func(item lifecycle.Item) key {
		k := key{goes: item.Goes, kind: item.Kind, note: item.Note}
		if layer, number := layerVersion(item.Name); number != 0 {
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
		k, action := alike(group[0]), itemAction(group[0])
		names := each(group, func(item lifecycle.Item) string { return item.Name })
		listed[k] = true
		if k.layer != "" {
			lines = append(lines, versionsLines(action, names, k.note)...)
			continue
		}
		heading := action + " " + text.Count(len(group), k.kind)
		if k.note != "" {
			heading += " (each: " + k.note + ")"
		}
		lines = slices.Concat(lines, []string{heading + ":"}, indented(strings.Join(names, ", ")))
	}
	var rows [][]string
	for _, item := range items {
		if !listed[alike(item)] {
			rows = append(rows, []string{itemAction(item), item.Kind, item.Name, item.Note})
		}
	}
	p.table("ACTION\tKIND\tNAME\tNOTE", rows)
	p.printLines(lines)
}

// printItems counts, by cause, the images that upstream could not be asked about.
func (p *Printer) printItems(items []lifecycle.Item) {
	var certain, unconfirmed []lifecycle.Item
	for _, item := range items {
		if item.Reason == plan.KeepUnconfirmed {
			unconfirmed = append(unconfirmed, item)
		} else {
			certain = append(certain, item)
		}
	}
	p.printAlike(certain)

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
