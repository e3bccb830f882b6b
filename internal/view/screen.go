package view

import (
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

const (
	// screenLines leaves the last of 24 to the prompt.
	screenLines = 23
	// handful is how many rows are printed one by one. With a header and the sentences around them, they fill a screen.
	handful = 12
	// leastRoom is what a list gets even if other lines have filled the screen.
	leastRoom = 6
)

// A screenLine is one line of status, in one colour.
type screenLine struct {
	text   string
	colour colour
}

// hanging fills lines with s, after lead on the first and as many spaces on the
// rest. It shortens digests, but leaves a suggested command whole, however long.
func hanging(c colour, lead, s string) []screenLine {
	lead = text.Safe(lead)
	indent := strings.Repeat(" ", text.Columns(lead))
	room := max(text.Width-len(indent), 20)
	var words []string
	for _, word := range text.Words(text.Safe(s)) {
		if text.HasCommand(word) {
			words = append(words, word)
		} else {
			words = append(words, text.Break(shortDigests(word), room)...)
		}
	}
	var lines []screenLine
	for _, line := range text.Wrap(strings.Join(words, " "), room) {
		lines = append(lines, screenLine{lead + line, c})
		lead = indent
	}
	return lines
}

// heightOf counts the rows that lines take, once the terminal has folded the long commands.
func heightOf(lines []screenLine) int {
	n := 0
	for _, l := range lines {
		n += rowsOf(l.text)
	}
	return n
}

func rowsOf(line string) int { return 1 + max(text.Columns(line)-1, 0)/text.Width }

// fit gives room to the items in their order. Once an urgent one is left out, only urgent ones get any.
func fit[T any](items []T, room int, height func(T) int, urgent func(T) bool) (shown, left []T) {
	for _, item := range items {
		rows := height(item)
		if rows > room || !urgent(item) && slices.ContainsFunc(left, urgent) {
			left = append(left, item)
			continue
		}
		shown, room = append(shown, item), room-rows
	}
	return shown, left
}

// lastOf moves some items to the end, where a reader of a terminal looks first.
func lastOf[T any](items []T, goesLast func(T) bool) []T {
	var first, last []T
	for _, item := range items {
		if goesLast(item) {
			last = append(last, item)
		} else {
			first = append(first, item)
		}
	}
	return append(first, last...)
}
