package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// This file shortens the lists of what is deleted. It leaves out no name, since a preview must show all that would go.

// A fate is what becomes of one thing, and why.
type fate struct {
	// verb is such as "would delete". Label is what comes before the name on a line of its own, such as "the version ".
	verb, label, name, why string
}

func newFate(label, name, spared string, deleted bool) fate {
	switch {
	case spared != "":
		return fate{"spared", label, name, spared}
	case deleted:
		return fate{"deleted", label, name, ""}
	}
	return fate{"would delete", label, name, ""}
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
func (p *Printer) printFates(fates []fate) {
	if len(fates) <= handful {
		p.printLines(each(fates, fate.String))
		return
	}
	alike := func(f fate) fate {
		f.name, _ = layerVersion(f.name)
		return f
	}
	for _, group := range groupBy(fates, alike) {
		if _, number := layerVersion(group[0].name); len(group) == 1 || number == 0 {
			p.printLines(each(group, fate.String))
			continue
		}
		p.printLines(versionsLines(group[0].verb, each(group, func(f fate) string { return f.name }), group[0].why))
	}
	p.printTotals(each(fates, func(f fate) string { return f.verb }))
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
