package state

import (
	"slices"
	"time"

	"github.com/restock/restock/internal/problem"
)

// Image is what a tag points to. The digests differ if platforms are filtered or one is chosen,
// and for a chart, whose Upstream is its archive's.
type Image struct {
	Upstream  string `json:"upstream,omitempty"`
	Digest    string `json:"digest,omitempty"`
	Platforms string `json:"platforms,omitempty"`
	// WithoutAttestations is set if the filter left those out too, since the mirror refused one.
	WithoutAttestations bool `json:"withoutAttestations,omitempty"`
	// Platform is set if Digest is upstream's own manifest for that platform. Upstream is then the index that lists it, if any.
	Platform string `json:"platform,omitempty"`
}

// FromIndex reports whether the image is one platform's manifest, taken out of upstream's index.
func (i Image) FromIndex() bool { return i.Platform != "" && i.Digest != "" && i.Digest != i.Upstream }

// Subjects returns the digests on which a signature admits the image, in the order in which they are tried.
func (i Image) Subjects() []string {
	if i.FromIndex() {
		return []string{i.Upstream, i.Digest}
	}
	return []string{i.Upstream}
}

// Is reports whether two images have a digest in common, ours or upstream's.
func (i Image) Is(other Image) bool {
	return i.Digest != "" && i.Digest == other.Digest || i.Upstream != "" && i.Upstream == other.Upstream
}

// Tag is the state of one mirrored tag.
type Tag struct {
	Image
	Copied time.Time `json:"copied,omitzero"`
	// Alias is a second tag that follows this one: 1.0.0 for a chart's v1.0.0. Aliases says which are in force.
	Alias string `json:"alias,omitempty"`
	// Previous is what the tag pointed to before, oldest first.
	Previous []Image `json:"previous,omitempty"`
	// Left is what rollbacks and blocks took it away from, oldest first.
	Left []Image `json:"left,omitempty"`
	Held bool    `json:"held,omitempty"`
	// Reason is why it is held, if the person said.
	Reason string `json:"reason,omitempty"`
	// Intent is a write to the tag that may or may not have landed.
	Intent *TagIntent `json:"intent,omitempty"`
	// OldSource is set from a change of the repository's source until a run has dealt with the tag.
	OldSource bool `json:"oldSource,omitempty"`
	// Dropped is set while the configuration does not select the tag.
	Dropped bool `json:"dropped,omitempty"`
	// Unwanted is since when it has been dropped, or wanted only on request.
	Unwanted time.Time `json:"unwanted,omitzero"`
	// SelectedBy has the projects that have selected it, in a mirror with --to.
	SelectedBy Selections `json:"selectedBy,omitempty"`
	// Was has, by digest, each image that it has left and no prune has removed.
	Was map[string]FormerImage `json:"was,omitempty"`
	// Single is Digest, if that is known to be no index. A recheck then need not read it.
	Single string `json:"single,omitempty"`
	// Attached is when signatures and referrers were last brought over.
	Attached time.Time `json:"attached,omitzero"`
	// LeftOut names those that could not be. Every run tries them again.
	LeftOut []string `json:"leftOut,omitempty"`
	// Attachments is the fingerprint of those that it had then. A further region compares its own with home's.
	Attachments string `json:"attachments,omitempty"`
	// Bare is set if the tag is a chart that had no provenance then.
	Bare bool `json:"bare,omitempty"`

	FirstSeen FirstSeen `json:"sighting,omitzero"`
	// Offered is upstream's image for one platform, while it is kept out. A run then need not pull the index again.
	Offered Image `json:"offered,omitzero"`
	// Verdicts are on the Subjects of the images that the tag has, had or is offered.
	Verdicts map[string]Verdict `json:"verdicts,omitempty"`
	// Signed has the upstream digests, of the images that the tag has or had, on which upstream was seen to have a signature.
	Signed []string `json:"signed,omitempty"`
	// NoSignature is the fingerprint of upstream's attachments that were last read in vain for a signature.
	NoSignature string `json:"noSignature,omitempty"`
	// Unsigned is the upstream digest of an unsigned image that an earlier restock let replace a signed one.
	Unsigned string `json:"unsigned,omitempty"`

	// Condition is a lasting oddity that has been reported, about the upstream digest Seen.
	Condition Condition `json:"condition,omitempty"`
	Seen      string    `json:"seen,omitempty"`
	// BlockedBy is the blocked digest behind the condition Blocked: Seen itself, or a part of it.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Failure is the message of the last run's Problem.
	Failure string           `json:"failure,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
}

// A FormerImage is an image that was given a was- tag.
type FormerImage struct {
	Image
	At time.Time `json:"at"`
	// Foreign is set if someone else had put it under the tag.
	Foreign bool `json:"foreign,omitempty"`
}

// RollingBack reports whether a rollback was begun and has not been recorded as done.
func (t Tag) RollingBack() bool { return t.Intent != nil && t.Intent.HoldChange == Rollback }

// HeldEmpty reports whether the tag is held with no image, since a block took the one that it was rolled back to.
func (t Tag) HeldEmpty() bool { return t.Held && t.Digest == "" }

// Find returns the image that a rollback to a digest means. The digest may be ours or upstream's.
func (t Tag) Find(digest string) (Image, bool) {
	for _, image := range slices.Backward(slices.Concat(t.Left, t.Previous, []Image{t.Image})) {
		if image.Digest == digest || image.Upstream == digest {
			return image, true
		}
	}
	return Image{}, false
}

// HasLeft reports whether a rollback or a block took the tag away from an image, and it has not been back.
func (t Tag) HasLeft(image Image) bool {
	return !t.Is(image) && slices.ContainsFunc(t.Left, image.Is)
}

// RolledBack returns the record of the tag once a rollback has landed, and holds it.
// It has then left the image that it had, and any that the rollback passes over.
func (t Tag) RolledBack(rollback TagIntent) Tag {
	to := rollback.Image
	left := []Image{t.Image, {Upstream: rollback.Unrecorded, Digest: rollback.Unrecorded}}
	for i, image := range slices.Backward(t.Previous) {
		if image.Digest == to.Digest && t.Digest != to.Digest {
			t.Previous, left = t.Previous[:i], slices.Concat(t.Previous[i+1:], left)
			break
		}
	}
	for _, image := range left {
		if image.Digest != "" && !image.Is(to) {
			t.Left = Remember(Without(t.Left, image), image)
		}
	}
	t.Image, t.Held, t.Reason = to, true, rollback.Reason
	return t
}

// Earlier finds a digest among those that the tag pointed to before.
func (t Tag) Earlier(digest string) (Image, bool) {
	for _, image := range slices.Backward(t.Previous) {
		if image.Digest == digest {
			return image, true
		}
	}
	return Image{}, false
}

// A TagIntent is saved before a tag is pointed at another image.
type TagIntent struct {
	Image
	HoldChange HoldChange `json:"steer,omitempty"`
	Reason     string     `json:"reason,omitempty"`
	// Unsigned is set if the image has, or is to get, the mark Tag.Unsigned.
	Unsigned bool `json:"unsigned,omitempty"`
	// Unrecorded is the digest that a rollback takes the tag from, if the record does not have it. A resume must refuse it too.
	Unrecorded string `json:"unrecorded,omitempty"`
}

// HoldChange is a person's change to a tag's hold.
type HoldChange string

// The changes to a hold.
const (
	Rollback HoldChange = "rollback" // starts a hold
	Resume   HoldChange = "resume"   // ends one
)

// FirstSeen says for how long upstream's tag has pointed to a digest, on every look.
type FirstSeen struct {
	Digest string    `json:"digest"`
	Since  time.Time `json:"since"`
	// Until is when the digest will be old enough.
	Until time.Time `json:"until"`
	// Began is the first Since in a row of digests of which none got old enough.
	Began time.Time `json:"began"`
	// KeepsMoving is set once that has gone on for three times the minimum age.
	KeepsMoving bool `json:"restless,omitempty"`
	// Waived is set if the digest need not wait to be the tag's first image. Without a Digest, that is the next one seen.
	Waived bool `json:"waived,omitempty"`
}

// WithoutBlocked returns the record with no way back to a blocked image. If
// the tag is on one, it goes to the last good image that it had, or to none.
// A hold stays either way, and keeps out what was rolled back.
func (t Tag) WithoutBlocked(blocks Blocks) Tag {
	if len(blocks) == 0 {
		return t
	}
	if t.Intent != nil && blocks.Cover(t.Intent.Image) {
		if t.RollingBack() { // its write may have landed
			t = t.RolledBack(*t.Intent)
		}
		t.Intent = nil
	}
	t.Previous = slices.DeleteFunc(slices.Clone(t.Previous), blocks.Cover)
	if !blocks.Cover(t.Image) {
		return t
	}

	t.Condition, t.Seen, t.BlockedBy = Blocked, t.Upstream, t.Digest
	if blocks.Has(t.Upstream) {
		t.BlockedBy = t.Upstream
	}
	if t.Held {
		t.Previous = slices.DeleteFunc(t.Previous, t.HasLeft)
	}
	t.Left = Remember(t.Left, t.Image)
	t.Image, t.LeftOut, t.Bare = Image{}, nil, false
	for i, image := range slices.Backward(t.Previous) {
		if !t.Distrusts(image) {
			t.Image, t.Previous = image, t.Previous[:i]
			return t
		}
	}
	return t
}

// maxRemembered bounds Previous and Left.
const maxRemembered = 10

// Remember adds an image to a copy of Previous or Left, which have only the latest few.
func Remember(images []Image, image Image) []Image {
	images = append(slices.Clone(images), image)
	return images[max(len(images)-maxRemembered, 0):]
}

// Without returns Previous or Left with an image taken out. It does not change its argument.
func Without(images []Image, image Image) []Image {
	if !slices.ContainsFunc(images, image.Is) {
		return images
	}
	return slices.DeleteFunc(slices.Clone(images), image.Is)
}

// Recent returns the tag's image, and those that a rollback or a resume may bring back.
func (t Tag) Recent() []Image { return slices.Concat([]Image{t.Image}, t.Previous, t.Left) }

// inPlay is Recent, with the image of an open intent.
func (t Tag) inPlay() []Image {
	if t.Intent == nil {
		return t.Recent()
	}
	return append(t.Recent(), t.Intent.Image)
}

// Images returns every image that restock has put under the tag, as far as the record goes.
func (t Tag) Images() []Image {
	images := t.inPlay()
	for _, former := range t.Was {
		if !former.Foreign {
			images = append(images, former.Image)
		}
	}
	return images
}

// UpstreamOf returns upstream's digest for one of the tag's images, or "" if it is not one. A nil tag has none.
func (t *Tag) UpstreamOf(digest string) string {
	if t == nil {
		return ""
	}
	for _, image := range t.inPlay() {
		if image.Digest == digest {
			return image.Upstream
		}
	}
	if former := t.Was[digest]; !former.Foreign {
		return former.Upstream
	}
	return ""
}

// Forget drops images from Previous and Left, so that no rollback or resume leads to them.
func (t *Tag) Forget(gone func(Image) bool) {
	t.Previous, t.Left = slices.DeleteFunc(t.Previous, gone), slices.DeleteFunc(t.Left, gone)
}

// Images returns the images that the tags have, are about to have, or may go back to.
func (r *Repository) Images() []Image {
	var images []Image
	for _, t := range r.Tags {
		images = append(images, t.inPlay()...)
	}
	return slices.DeleteFunc(images, func(image Image) bool { return image.Digest == "" || image.Upstream == "" })
}
