package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// groupBy gathers the items that have one key, in the order of the first of each.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := places[k]; !known {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], item)
	}
	return groups
}

// each returns one string of every item.
func each[T any](items []T, field func(T) string) []string {
	fields := make([]string, len(items))
	for i, item := range items {
		fields[i] = field(item)
	}
	return fields
}

// common makes one message of several that have the same cause, with "*" where
// their words differ. If they do not line up, the first stands for all.
func common(messages []string) string {
	shared := strings.Fields(messages[0])
	for _, message := range messages[1:] {
		words := strings.Fields(message)
		if len(words) != len(shared) {
			return messages[0]
		}
		for i, word := range words {
			shared[i] = commonWord(shared[i], word)
		}
	}
	return strings.Join(shared, " ")
}

// wordCount is equal for messages that common can line up.
func wordCount(message string) int { return len(strings.Fields(message)) }

// commonWord keeps the host or folder that two words start with, and the punctuation after them.
func commonWord(a, b string) string {
	if a == b {
		return a
	}
	start := a[:strings.LastIndex(a, "/")+1]
	for !strings.HasPrefix(b, start) {
		start = start[:strings.LastIndex(start[:len(start)-1], "/")+1]
	}
	end := a[len(strings.TrimRight(a, `:;,.)"`+"`")):]
	return start + "*" + end
}

// groupLines tells of a cause that hit several things: how many, a few of them, and what it is.
func groupLines(heading string, names []string, message string) []string {
	heading += ": "
	return append([]string{heading + few(names, text.Width-len(heading))}, indented(message)...)
}

// few lists as many names as fit in width, at least one and at most three, and counts the rest.
func few(all []string, width int) string {
	names := slices.Clone(all[:1])
	for _, name := range all[1:] {
		if len(names) == 3 || len(strings.Join(names, ", "))+len(name)+len(",  and 999 more") > width {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(all)-len(names))
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// packed fills at most so many indented lines with names, none of them broken, and counts the rest.
func packed(names []string, most int) []string {
	lines := []string{"  " + names[0]}
	for i, name := range names[1:] {
		last := &lines[len(lines)-1]
		switch {
		case text.Columns(*last+", "+name+" and 999 more") <= text.Width:
			*last += ", " + name
		case len(lines) < most:
			*last += ","
			lines = append(lines, "  "+name)
		default:
			*last += fmt.Sprintf(" and %d more", len(names)-1-i)
			return lines
		}
	}
	return lines
}

func (p *Printer) printLines(lines []string) {
	for _, line := range lines {
		p.printf("%s", line)
	}
}
