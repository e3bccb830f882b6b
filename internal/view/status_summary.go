package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/view/notice"
)

const (
	// detailLines is how much of the screen one cause's detail may take.
	detailLines  = 4
	noticeIndent = "           "
)

// statusScreen is the whole report in one screen, with what needs a person last.
func (p *Printer) statusScreen(r *status.Report) []screenLine {
	head, foot := p.statusHead(r), p.statusFoot(r)
	causes := p.causes(slices.DeleteFunc(slices.Clone(r.Findings), status.Finding.Routine))
	room := screenLines - heightOf(head) - heightOf(foot) - 2 // for the blank lines
	body, left := p.fitCauses(causes, room)
	if len(left) > 0 {
		body, left = p.fitCauses(causes, room-1)
		body = append(p.leftOutLine(left), body...)
	}
	return paragraphs(head, body, foot)
}

// fitCauses gives the room to what needs a person first, and then puts that last.
// Only release tags that were pushed again get room before it. Without a !, those have two causes at most.
func (p *Printer) fitCauses(causes []cause, room int) (lines []screenLine, left []cause) {
	needsPerson := func(c cause) bool { return c.NeedsPerson }
	causes = lastOf(causes, func(c cause) bool { return !c.Repushed || c.NeedsPerson })
	shown, left := fit(causes, room, func(c cause) int { return heightOf(p.causeLines(c)) }, needsPerson)
	for _, c := range lastOf(shown, needsPerson) {
		lines = append(lines, p.causeLines(c)...)
	}
	return lines, left
}

func (p *Printer) leftOutLine(left []cause) []screenLine {
	all, urgent := 0, 0
	for _, c := range left {
		all += c.notices
		if c.NeedsPerson {
			urgent += c.notices
		}
	}
	return hanging(yellow, "  ", fmt.Sprintf("Not shown: %s, %d marked !. Run %s.", text.Count(all, "notice"), urgent, p.Target.Command("status --all")))
}

func (p *Printer) causeLines(c cause) []screenLine {
	subject, todo := c.Name, "To do: "
	if len(c.names) > 1 && c.Repushed {
		subject = fmt.Sprintf("%s (and likewise %s)", c.Name, few(c.names[1:], text.Width))
	} else if len(c.names) > 1 {
		subject = fmt.Sprintf("%s and %d more like it", c.Name, len(c.names)-1)
	}
	if c.notices > len(c.names) {
		subject += fmt.Sprintf(" (%d notices)", c.notices)
	}
	if !c.sameDo {
		todo = "To do, and likewise for the others: "
	}
	lines := p.abridge(hanging(noticeColour(c.Notice), noticeLead(c.Notice), subject+": "+c.Detail))
	return append(lines, todoLines(todo, c.Do)...)
}

// abridge drops the middle of a long detail. An error's cause is at its end.
func (p *Printer) abridge(lines []screenLine) []screenLine {
	if len(lines) <= detailLines {
		return lines
	}
	middle := slices.Clone(lines[detailLines-2 : len(lines)-1])
	commands := slices.DeleteFunc(middle, func(l screenLine) bool { return !text.HasCommand(l.text) })
	dropped := len(lines) - (detailLines - 1) - len(commands)
	if dropped < 2 {
		return lines
	}
	gap := screenLine{text: fmt.Sprintf("%s[%d more lines in %s]", noticeIndent, dropped, p.Target.Command("status --all"))}
	return slices.Concat(lines[:detailLines-2], []screenLine{gap}, commands, lines[len(lines)-1:])
}

func todoLines(label, do string) []screenLine {
	if do == "" {
		return nil
	}
	return hanging(plain, noticeIndent, label+do)
}

func noticeLead(n notice.Notice) string {
	if n.NeedsPerson {
		return fmt.Sprintf("! %-8s ", n.State)
	}
	return fmt.Sprintf("  %-8s ", n.State)
}

func noticeColour(n notice.Notice) colour {
	if n.NeedsPerson {
		return red
	}
	return plain
}

func statusTitle(r *status.Report) string {
	if r.Registry != "" {
		return "The mirror at " + r.Registry
	}
	return fmt.Sprintf("%s in %s, with zips in s3://%s", r.Name, r.Region, r.Bucket)
}

// statusHead has the counts and the jobs.
func (p *Printer) statusHead(r *status.Report) []screenLine {
	layers, images := map[string]int{}, map[string]int{}
	for _, l := range r.Layers {
		layers[l.State]++
	}
	for _, i := range r.Images {
		images[i.State]++
	}
	imageCounts := countStates(images)
	if n := r.FailingRepositories(); n > 0 {
		imageCounts += "; " + text.Count(n, "repository") + " failing"
	}
	lines, imageLines := hanging(plain, "", statusTitle(r)), hanging(plain, "Images     ", imageCounts)
	if r.Registry != "" {
		lines = append(lines, imageLines...)
	} else {
		lines = slices.Concat(lines, hanging(plain, "Layers     ", countStates(layers)), jobLines(r.Jobs[0]), imageLines, jobLines(r.Jobs[1]))
	}
	if r.Unwanted > 0 {
		unwanted := fmt.Sprintf("No longer wanted: %s. %s shows what can go.", text.Count(r.Unwanted, "tag"), p.Target.Command("prune --images"))
		lines = append(lines, hanging(plain, noticeIndent, unwanted)...)
	}
	return lines
}

// countStates puts the commonest first.
func countStates(counts map[string]int) string {
	states := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(states, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	for i, state := range states {
		states[i] = fmt.Sprintf("%d %s", counts[state], state)
	}
	return cmp.Or(strings.Join(states, ", "), "none")
}

func jobLines(job status.Job) []screenLine {
	c, swept := plain, "last sweep "+age(job.Swept)
	switch {
	case job.Swept.IsZero():
		swept = "last sweep unknown"
	case job.Overdue:
		c, swept = yellow, swept+", overdue for "+job.Schedule
	}
	dead := "no dead letters"
	switch d := job.DeadLetters; {
	case d.Denied:
		c, dead = yellow, "dead letters unknown (sqs:GetQueueAttributes was denied)"
	case d.Count == nil:
		c, dead = yellow, "dead letters unknown ("+text.Truncate(d.Error, 110)+")"
	case *d.Count > 0:
		c, dead = yellow, text.Count(*d.Count, "dead letter")+", tried again after each sweep"
	}
	return hanging(c, noticeIndent, swept+"; "+dead)
}

// statusFoot is the verdict, which the exit code follows.
func (p *Printer) statusFoot(r *status.Report) []screenLine {
	urgent := 0
	for _, n := range r.Findings {
		if n.NeedsPerson {
			urgent++
		}
	}
	more := p.Target.Command("status", "NAME") + " has full digests and history."
	switch {
	case urgent == 1:
		return hanging(red, "", "1 notice needs a person. "+more)
	case urgent > 1:
		return hanging(red, "", fmt.Sprintf("%d notices need a person. %s", urgent, more))
	case slices.ContainsFunc(r.Jobs, jobAmiss):
		return hanging(yellow, "", "No layer or image needs a person, but see the sweeps and dead letters above.")
	}
	return hanging(green, "", "Nothing needs a person.")
}

func jobAmiss(job status.Job) bool {
	return job.Overdue || job.DeadLetters.Count == nil || *job.DeadLetters.Count > 0
}

// paragraphs puts a blank line between those that are not empty.
func paragraphs(parts ...[]screenLine) []screenLine {
	var lines []screenLine
	for _, part := range parts {
		if len(lines) > 0 && len(part) > 0 {
			lines = append(lines, screenLine{})
		}
		lines = append(lines, part...)
	}
	return lines
}
