package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/restock/restock/internal/mirror/gc"
)

// GCReason returns the sentence for why an image goes or stays, or for a note on a block or a prune.
func GCReason(r gc.Reason) string {
	if risk := upstreamRisk(r); risk != "" {
		return risk + "; --only-copies deletes it"
	}
	day, where := r.Time.Format(time.DateOnly), cmp.Or(r.Region, "the mirror")
	switch r.Code {
	case gc.Unwanted:
		return "not wanted since " + day
	case gc.Former:
		return r.Tag + " has not pointed to it since " + day
	case gc.FailedCopy:
		return "left by a copy that failed on " + day
	case gc.EarlierPrune:
		return "left by an earlier prune"

	case gc.NotOurs:
		return "nothing shows that restock put it there"
	case gc.Overwritten:
		return "someone else has written this tag"
	case gc.ForeignFormer:
		return "someone else had put it under " + r.Tag
	case gc.Held:
		return r.Tag + " is held"
	case gc.TooRecent:
		return "too recent: " + GCReason(*r.Cause)
	case gc.NotReplaced:
		return "no newer tag has taken its place in " + where
	case gc.OtherProject:
		return "another project may want it; if none uses this repository, add --unshared"
	case gc.InUse:
		return "in use at " + r.Detail
	case gc.Pulled:
		return "pulled on " + day
	case gc.Unreadable:
		return "it is archived or withheld, so its platforms cannot be told"
	case gc.UsersUnknown:
		return "it may be in use: the functions and tasks in " + r.Region + " could not be listed"
	case gc.SharedImage:
		return "another tag is on its image, and some registries would delete both"
	case gc.Needed:
		return "another tag or index needs its image"
	case gc.MayBeNeeded:
		return "the mirror will not show " + r.Digest + ", which may need it"
	case gc.NotAsked:
		return "it changed after upstream was asked; run this again"
	case gc.Unproven:
		return "it is not on record, and upstream does not show that it is a copy: " + upstreamRisk(*r.Cause)

	case gc.ForeignAttachment:
		return fmt.Sprintf("the attachment %s stays in %s: nothing shows that all of it is upstream's", cmp.Or(r.Tag, r.Digest), where)
	case gc.PartsPostponed:
		return "platforms and attachments stay until " + r.Digest + " is restored or deleted: it cannot be read, and may need them"
	case gc.PartsKept:
		return "the image's platforms and attachments stay: the mirror will not show " + r.Digest + ", which may need them"
	case gc.PlatformsLeft:
		return "the mirror will not show " + r.Digest + ", so any platforms in it are left behind"
	case gc.PassedOver:
		return fmt.Sprintf("%s passes over %s, which has no good signature in the mirror: found %s", r.Tag, r.Digest, r.Detail)
	case gc.NotBlocked:
		return fmt.Sprintf("%s has left the blocked image; what it serves now is NOT blocked; to block that too, name it as %s@%s",
			r.Tag, r.Repository, r.Digest)
	}
	return string(r.Code)
}

// upstreamRisk says why an image might not be copied again, or returns "" for any other reason.
func upstreamRisk(r gc.Reason) string {
	switch r.Code {
	case gc.Unchecked:
		return "not checked, and may be the only copy: " + r.Detail
	case gc.TagGone:
		return "the only copy: it is gone from " + r.Repository
	case gc.TagMoved:
		return "the only copy under this tag: " + r.Repository + " has moved it"
	case gc.PartGone:
		return "the only copy: " + r.Detail + " is gone from " + r.Repository
	}
	return ""
}

// GCNotes is the notes on a block or a prune. Its two lists match by place.
type GCNotes struct {
	Notes     []string  `json:"notes,omitempty"`
	NoteCodes []gc.Code `json:"noteCodes,omitempty"`
}

// NewGCNotes words some notes.
func NewGCNotes(notes []gc.Reason) GCNotes {
	var n GCNotes
	for _, note := range notes {
		n.Notes, n.NoteCodes = append(n.Notes, GCReason(note)), append(n.NoteCodes, note.Code)
	}
	return n
}

// pruningJSON is one repository of `prune --images --json`.
type pruningJSON struct {
	Repository string          `json:"repository"`
	Images     []candidateJSON `json:"images"`
	GCNotes
}

// candidateJSON is one of its images.
type candidateJSON struct {
	*gc.Candidate
	Reason string  `json:"reason"`
	Code   gc.Code `json:"code"`
}

// newPruningsJSON words the reports of a prune.
func newPruningsJSON(prunings []*gc.Pruning) []pruningJSON {
	all := []pruningJSON{}
	for _, p := range prunings {
		images := []candidateJSON{}
		for _, c := range p.Candidates {
			images = append(images, candidateJSON{Candidate: c, Reason: GCReason(c.Reason), Code: c.Reason.Code})
		}
		all = append(all, pruningJSON{Repository: p.Repository, Images: images, GCNotes: NewGCNotes(p.Notes)})
	}
	return all
}

// removalJSON is one region of `block --json`.
type removalJSON struct {
	gc.Removal
	GCNotes
	Deletions []gc.Deletion `json:"deletions"`
}

// newRemovalJSON words what a block does in one region.
func newRemovalJSON(r gc.Removal) removalJSON {
	return removalJSON{Removal: r, GCNotes: NewGCNotes(r.Notes), Deletions: r.Deletions()}
}
