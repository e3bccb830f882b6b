package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/teardown"
)

// This file shortens the lists of what is deleted. It may count what stays, but a preview must name all that would go.

// A fate is what becomes of one thing, and why.
type fate struct {
	// verb is such as "would delete". Label is what comes before the name on a line of its own, such as "the version ".
	verb, label, name, why string
	// cause is why, without what is particular to one version.
	cause string
}

func newFate(label, name, spared string, reason teardown.Reason, deleted bool) fate {
	f := fate{verb: "would delete", label: label, name: name, why: spared, cause: spared}
	switch {
	case spared != "":
		f.verb = "spared"
	case deleted:
		f.verb = "deleted"
	}
	if reason.Code == teardown.InUse {
		f.cause = "in use"
	}
	return f
}

func (f fate) String() string {
	if f.why == "" {
		return f.verb + " " + f.label + f.name
	}
	return f.verb + " " + f.label + f.name + ": " + f.why
}

// layerVersion splits the ARN of a layer version. For any other name, it returns that name and 0.
func layerVersion(name string) (layer string, number int) {
	i := strings.LastIndex(name, ":")
	number, err := strconv.Atoi(name[i+1:])
	if err != nil || !strings.HasPrefix(name, "arn:") {
		return name, 0
	}
	return name[:i], number
}

// printFates gives each a line. Of more than a handful, versions of a layer that share a fate share a line, and a count follows.
// If that does not fit the screen, the versions that are spared are counted by cause.
func (p *Printer) printFates(fates []fate, all bool) {
	if all || len(fates) <= handful {
		p.printLines(each(fates, fate.String))
		return
	}
	totals := func(q *Printer) { q.printTotals(each(fates, func(f fate) string { return f.verb })) }
	lines := fateLines(fates)
	if !p.fits(func(q *Printer) { q.printLines(lines) }, totals) {
		lines = briefFateLines(fates)
	}
	p.printLines(lines)
	totals(p)
}

func fateLines(fates []fate) []string {
	alike := func(f fate) fate {
		f.name, _ = layerVersion(f.name)
		return f
	}
	var lines []string
	for _, group := range groupBy(fates, alike) {
		if _, number := layerVersion(group[0].name); len(group) == 1 || number == 0 {
			lines = append(lines, each(group, fate.String)...)
			continue
		}
		lines = append(lines, versionsLines(group[0].verb, each(group, func(f fate) string { return f.name }), group[0].why)...)
	}
	return lines
}

// briefFateLines counts the versions that many are spared for one cause, whichever layer or region they are in.
func briefFateLines(fates []fate) []string {
	sparedFor := func(f fate) string {
		if _, number := layerVersion(f.name); number == 0 {
			return ""
		}
		return f.cause
	}
	var named []fate
	var counted []string
	for _, group := range groupBy(fates, sparedFor) {
		if cause := sparedFor(group[0]); cause != "" && len(group) > toldInFull {
			counted = append(counted, text.Wrap("spared "+text.Count(len(group), "version")+": "+cause, text.Width)...)
		} else {
			named = append(named, group...)
		}
	}
	return slices.Concat(fateLines(named), counted, []string{allHint})
}

// versionsLines tells of versions of one layer, by their ARNs, with every number. Why may be "".
func versionsLines(verb string, arns []string, why string) []string {
	layer, _ := layerVersion(arns[0])
	var numbers []int
	for _, arn := range arns {
		_, number := layerVersion(arn)
		numbers = append(numbers, number)
	}
	heading := fmt.Sprintf("%s %s of %s:", verb, text.Count(len(arns), "version"), layer)
	return slices.Concat(text.Wrap(heading+" "+numberRuns(numbers), text.Width), indented(why))
}

// numberRuns writes 1, 2, 3 and 5 as "1-3, 5".
func numberRuns(numbers []int) string {
	numbers = slices.Sorted(slices.Values(numbers))
	var runs []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		run := strconv.Itoa(numbers[0])
		if n > 1 {
			run += "-" + strconv.Itoa(numbers[n-1])
		}
		runs, numbers = append(runs, run), numbers[n:]
	}
	return strings.Join(runs, ", ")
}

// printTotals counts how often each verb occurs.
func (p *Printer) printTotals(verbs []string) {
	groups := groupBy(slices.Sorted(slices.Values(verbs)), func(verb string) string { return verb })
	totals := each(groups, func(same []string) string { return fmt.Sprintf("%s %d", same[0], len(same)) })
	p.printf("In all: %s.", strings.Join(totals, ", "))
}
