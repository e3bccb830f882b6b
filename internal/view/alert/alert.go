// Package alert words the start and the end of a cause, for whoever is on call.
package alert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// maxMessage is far above what bounded names need, and far below what SNS takes.
const maxMessage = 4000

// Job is the job that a notice is about.
type Job struct {
	Deployment string
	// Layers is set for layer-publisher, and not for image-mirror.
	Layers bool
}

// Message returns plain sentences, in one line of ASCII.
func (j Job) Message(n state.Notice) string {
	since := n.Since.UTC().Format("2006-01-02 15:04 UTC")
	if !n.Ended.IsZero() {
		return plain(fmt.Sprintf("Deployment %s: this problem has ended after %s: %s. "+
			"It began at %s. Nothing that is configured is affected by it any more.",
			j.Deployment, duration(n.Ended.Sub(n.Since)), j.what(n.CauseID), since))
	}
	opening := fmt.Sprintf("Deployment %s: %s, since %s.", j.Deployment, j.what(n.CauseID), since)
	sentences := []string{opening, j.affected(n), j.served(n), advice(n)}
	if n.Example != "" {
		sentences = append(sentences, "The error: "+n.Example)
	}
	return plain(strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " "))
}

func (j Job) what(id state.CauseID) string {
	work, remote := "mirroring", id.Host
	if j.Layers {
		work = "publishing"
	}
	if id.Service != "" {
		remote = "AWS " + id.Service
	}
	switch id.Code {
	case state.CauseOutage:
		return cmp.Or(remote, "a server") + " is failing or cannot be reached"
	case state.CauseLoginRefused:
		return cmp.Or(remote, "a registry") + " refuses the login, or denies access"
	case state.CauseDenied:
		return cmp.Or(remote, "AWS") + " denies a call that " + work + " needs"
	case state.CauseRegionFailing:
		return work + " to " + id.Region + " fails"
	case state.CauseQuotaSpent:
		return "the pull quota at " + remote + " is spent"
	case state.CauseZipRefused:
		return "a zip for the layer " + id.Name + " was refused"
	case state.CauseImageRefused:
		return "an image of " + id.Name + " has no signature by its signers"
	case state.CauseImageUnsigned:
		return "an image of " + id.Name + " is unsigned, though the one before it was signed"
	case state.CauseUnreadable:
		return "a record in the work bucket cannot be read"
	case state.CauseEventsLost:
		return "events about " + work + " were not delivered"
	}
	if remote != "" {
		return fmt.Sprintf("%s fails at %s (%s)", work, remote, id.Problem)
	}
	return fmt.Sprintf("%s fails (%s)", strings.TrimSpace(work+" "+id.Name), id.Problem)
}

func (j Job) affected(n state.Notice) string {
	switch {
	case n.Code == state.CauseEventsLost, n.Name != "":
		return ""
	case n.Count == 0:
		return "It stops the sweep."
	}
	noun, names := "repository", strings.Join(n.Names, ", ")
	if j.Layers {
		noun = "layer"
	}
	if more := n.Count - len(n.Names); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("It affects %s: %s.", text.Count(n.Count, noun), names)
}

func (j Job) served(n state.Notice) string {
	noun, kept, lacking := "tag", "Still served, with no updates: %s.", "Missing, with no image in the mirror: %s."
	if j.Layers {
		noun, kept, lacking = "layer", "The pointer keeps its version for %s.", "There is no version yet for %s."
	}
	var sentences []string
	if n.Served > 0 {
		sentences = append(sentences, fmt.Sprintf(kept, text.Count(n.Served, noun)))
	}
	if n.Missing > 0 {
		sentences = append(sentences, fmt.Sprintf(lacking, text.Count(n.Missing, noun)))
	}
	switch {
	case sentences != nil:
		return strings.Join(sentences, " ")
	case j.Layers:
		return "Every pointer keeps its version."
	}
	return "What the mirror has is still served."
}

func advice(n state.Notice) string {
	var target problem.Target
	status := target.Command("status")
	if n.Name != "" {
		status = target.Command("status", n.Name)
	}
	switch n.Code {
	case state.CauseOutage:
		return "Each sweep tries again, so act only if the fault is in your network; " + status + " lists what fails."
	case state.CauseLoginRefused:
		return "Check that host's login and the images' names, then run " + target.Command("mirror") + "."
	case state.CauseDenied:
		return "Check the function's role, its boundary and the resource's policy against docs/permissions.md; the next sweep tries again."
	case state.CauseRegionFailing:
		return "Other regions go on, and each sweep tries again; " + status + " says what is behind."
	case state.CauseQuotaSpent:
		return "Copying goes on when the quota returns; a login for that host raises it."
	case state.CauseZipRefused:
		return "Upload a corrected zip, or delete this one; " + status + " has every reason."
	case state.CauseImageRefused, state.CauseImageUnsigned:
		return "Find out why before you accept it; " + status + " says what is served, and how to accept or block it."
	case state.CauseEventsLost:
		return "They are not sent again, so anything that they start has not run; " + status + " shows what is current."
	}
	return status + " says more, and each sweep tries again."
}

func duration(d time.Duration) string {
	minutes := max(int(d.Round(time.Minute).Minutes()), 1)
	switch {
	case minutes < 2*60:
		return text.Count(minutes, "minute")
	case minutes < 48*60:
		return text.Count((minutes+30)/60, "hour")
	}
	return fmt.Sprintf("%d days", (minutes+12*60)/(24*60))
}

// plain leaves nothing that acts on a terminal, or that JSON would escape on the way to a mailbox.
func plain(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"':
			b.WriteByte('\'')
		case r < ' ', r > '~', r == '\\':
			fmt.Fprintf(&b, "[%U]", r)
		default:
			b.WriteRune(r)
		}
	}
	return text.Truncate(b.String(), maxMessage)
}
