package view

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// This file fits a long list into one screen.

// allHint ends a list that was shortened.
const allHint = "--all lists every row."

// A member is one row of a list of functions, versions and aliases.
type member struct{ name, region string }

// A rowGroup is rows that are alike, in words.
type rowGroup struct {
	lines []string
	rows  int
	// trouble is set for skips and failures, which get room first and are printed last.
	trouble bool
}

// newRowGroup names one member, or counts several and names a few. Why may be "".
func newRowGroup(lead, noun, versions, why string, members []member, trouble bool) rowGroup {
	g := rowGroup{rows: len(members), trouble: trouble}
	if len(members) == 1 {
		line := fmt.Sprintf("%s%s in %s (%s)", lead, members[0].name, members[0].region, versions)
		if whole := line + ": " + why; why != "" && text.Columns(whole) <= text.Width {
			line, why = whole, ""
		}
		g.lines = append([]string{line}, indented(why)...)
		return g
	}
	where, names := members[0].region, each(members, func(m member) string { return m.name })
	regions := groupBy(members, func(m member) string { return m.region })
	if len(regions) > 1 {
		where = text.Count(len(regions), "region")
	}
	heading := fmt.Sprintf("%s%d %s in %s (%s)", lead, len(members), noun, where, versions)
	if len(regions) > 1 && trouble { // the reader has to find these, and the cause matters more than the versions
		heading = fmt.Sprintf("%s%d %s", lead, len(members), noun)
		names = each(members, func(m member) string { return m.name + " in " + m.region })
	}
	g.lines = groupLines(heading, names, why)
	return g
}

// versionRange gives the lowest and the highest version of the items, or the one that they share.
func versionRange[T any](items []T, version func(T) int64) string {
	low, high := version(items[0]), version(items[0])
	for _, item := range items {
		low, high = min(low, version(item)), max(high, version(item))
	}
	if low == high {
		return strconv.FormatInt(low, 10)
	}
	return fmt.Sprintf("%d..%d", low, high)
}

// startListing reports whether so many rows are to be grouped. If so, lines are wrapped from here on.
func (p *Printer) startListing(rows int, all bool) (grouped bool) {
	p.wraps = rows > handful && !all && !p.JSON
	return p.wraps
}

// measure returns how many rows of a terminal something would print.
func (p *Printer) measure(printTo func(*Printer)) int {
	scratch := &Printer{Stdout: io.Discard, Stderr: io.Discard, Target: p.Target, wraps: p.wraps}
	printTo(scratch)
	return int(scratch.height.Load())
}

// fits reports whether rows and what follows them leave the screen room for a title and an error. A handful always fit.
func (p *Printer) fits(rows, after func(*Printer)) bool {
	height := p.measure(rows)
	return height <= handful || height+p.measure(after) <= screenLines-2
}

// printFitted prints rows and what follows them. If they do not fit, groups take the rows' place, unless all is set.
func (p *Printer) printFitted(all bool, rows func(*Printer), groups func(detailed bool) []rowGroup, after func(*Printer)) {
	if all || p.fits(rows, after) {
		rows(p)
	} else {
		p.wraps = true
		p.printGroups(groups, after)
	}
	after(p)
}

// printGroups prints as many groups as fit between what was printed so far and what after will print.
// Groups gives them, the most important first. They are detailed, such as by version, only if everything then fits.
func (p *Printer) printGroups(groups func(detailed bool) []rowGroup, after func(*Printer)) {
	room := max(screenLines-int(p.height.Load())-p.measure(after), leastRoom) - 1 // for the line about --all
	height := func(g rowGroup) int { return p.measure(func(q *Printer) { q.printLines(g.lines) }) }
	urgent := func(g rowGroup) bool { return g.trouble }
	shown, left := fit(groups(true), room, height, urgent)
	if len(left) > 0 {
		shown, left = fit(groups(false), room, height, urgent)
	}
	for _, g := range lastOf(shown, urgent) {
		p.printLines(g.lines)
	}
	p.printf("%s%s", notShown(left), allHint)
}

// notShown counts what did not fit, or is "".
func notShown(left []rowGroup) string {
	var causes, troubles, others int
	for _, g := range left {
		if g.trouble {
			causes, troubles = causes+1, troubles+g.rows
		} else {
			others += g.rows
		}
	}
	var parts []string
	if causes > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped or failed, for %s", troubles, text.Count(causes, "more cause")))
	}
	if others > 0 {
		parts = append(parts, text.Count(others, "other row"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "Not shown: " + strings.Join(parts, ", and ") + ". "
}
