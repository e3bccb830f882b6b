package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/view/notice"
)

func (p *Printer) printScreen(lines []screenLine) {
	on := p.colourful()
	for _, l := range lines {
		fmt.Fprintln(p.Stdout, l.colour.paint(l.text, on))
	}
}

func (p *Printer) printStatusOfAll(r *status.Report) {
	p.printScreen(p.statusHead(r))
	p.printStatusRows(r, true)
	var notices []screenLine
	for _, n := range urgentLast(notice.OfReport(r, p.Target).Attention) {
		notices = append(notices, hanging(noticeColour(n), noticeLead(n), n.Name+": "+n.Detail)...)
		notices = append(notices, todoLines("To do: ", n.Do)...)
	}
	p.printf("")
	p.printScreen(paragraphs(notices, p.statusFoot(r)))
}

// printStatusOfOne shortens and wraps no line, so that any part can be copied.
func (p *Printer) printStatusOfOne(r *status.Report, all bool) {
	p.printf("%s", statusTitle(r))
	p.printStatusRows(r, false)
	var history, notices []screenLine
	for _, h := range r.History {
		history = append(history, screenLine{text: h.At.Format(time.RFC3339) + "  " + h.What})
	}
	for _, n := range urgentLast(notice.OfReport(r, p.Target).Attention) {
		notices = append(notices, screenLine{noticeLead(n) + n.Name + ": " + n.Detail, noticeColour(n)})
		if n.Do != "" {
			notices = append(notices, screenLine{text: noticeIndent + "To do: " + n.Do})
		}
	}
	if !all && len(history) > handful {
		history = newest(history, screenLines-int(p.height.Load())-heightOf(notices)-2) // for the blank lines
	}
	if rest := paragraphs(history, notices); len(rest) > 0 {
		p.printf("")
		p.printScreen(rest)
	}
}

// newest returns the end of a history that fits in room, or else its last few lines, after a count of the rest.
func newest(history []screenLine, room int) []screenLine {
	if heightOf(history) <= room {
		return history
	}
	cut := 1
	for len(history)-cut > toldInFull && heightOf(history[cut:]) >= room {
		cut++
	}
	left := screenLine{text: fmt.Sprintf("Not shown: %s. %s", text.Count(cut, "earlier event"), allHint)}
	return append([]screenLine{left}, history[cut:]...)
}

func urgentLast(notices []notice.Notice) []notice.Notice {
	return lastOf(notices, func(n notice.Notice) bool { return n.NeedsPerson })
}

// printStatusRows has two tables, so that a long image name does not widen the layers'.
func (p *Printer) printStatusRows(r *status.Report, short bool) {
	var layers, images [][]string
	for _, l := range r.Layers {
		var versions []string
		for _, region := range slices.Sorted(maps.Keys(l.Versions)) {
			versions = append(versions, fmt.Sprintf("%s:%d", region, l.Versions[region]))
		}
		etag := cmp.Or(l.ETag, "-")
		if short {
			etag = etag[:min(len(etag), 12)]
		}
		layers = append(layers, []string{l.Name, l.State, etag, age(l.Published), cmp.Or(strings.Join(versions, " "), "-")})
	}
	for _, i := range r.Images {
		digest := cmp.Or(i.Digest, "-")
		if short {
			digest = shortDigests(digest)
		}
		images = append(images, []string{i.Name, i.State, digest, age(i.Checked)})
	}
	if len(layers) > 0 {
		p.printf("")
		p.table("LAYER\tSTATE\tETAG\tPUBLISHED\tVERSIONS", layers)
	}
	if len(images) > 0 {
		p.printf("")
		p.table("IMAGE\tSTATE\tDIGEST\tCHECKED", images)
	}
}

// Status prints a whole deployment in one screen, or with all every row.
func (p *Printer) Status(r *status.Report, all bool) error {
	return p.verdict(!r.NeedsPerson(), notice.OfReport(r, p.Target), func() {
		if all {
			p.printStatusOfAll(r)
		} else {
			p.printScreen(p.statusScreen(r))
		}
	})
}

// StatusOfOne prints one layer, repository or tag, with as much of its history as fits, or with all the whole.
func (p *Printer) StatusOfOne(r *status.Report, all bool) error {
	return p.verdict(!r.NeedsPerson(), notice.OfReport(r, p.Target), func() { p.printStatusOfOne(r, all) })
}
