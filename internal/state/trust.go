package state

import (
	"maps"
	"slices"
	"time"
)

// MaxReason is the most bytes in the reason for a hold.
const MaxReason = 300

// A Block keeps a digest out of a repository.
type Block struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
	// With has the image's other digests, which were blocked along with this one.
	With []string `json:"with,omitempty"`
	// Moved has the tags that were on the image, and where each goes: "" is nowhere.
	Moved map[string]string `json:"moved,omitempty"`
	// Deleting has the manifests that go with the image, until they are known to be gone.
	Deleting []string `json:"deleting,omitempty"`
	// Regions has the further regions that are not known to be done. Only home's record has it.
	Regions []string `json:"regions,omitempty"`
	// Layers has the fingerprints of upstream's layers, if the digest was under one of cosign's tags.
	Layers []string `json:"layers,omitempty"`

	// WentWith is set on a platform or an attachment that nobody named: it is the blocked image that it was deleted with.
	WentWith string `json:"wentWith,omitempty"`
	// Under has such a part's own parts, such as a platform's signature. They are let in when it is.
	Under []string `json:"under,omitempty"`
}

// Unfinished reports whether some region may still have what the block is to delete.
func (b Block) Unfinished() bool { return len(b.Deleting) > 0 || len(b.Regions) > 0 }

// OnlyIn returns the further regions that are left to do, or nil while home is not done either.
func (b Block) OnlyIn() []string {
	if len(b.Deleting) > 0 {
		return nil
	}
	return b.Regions
}

// Blocks are a repository's, by digest: ours or upstream's.
type Blocks map[string]Block

// Has reports whether a digest is blocked.
func (b Blocks) Has(digest string) bool {
	_, blocked := b[digest]
	return blocked
}

// Cover reports whether an image is blocked under either of its digests.
func (b Blocks) Cover(image Image) bool { return b.Has(image.Digest) || b.Has(image.Upstream) }

// Unfinished returns one digest for each image whose block is unfinished, sorted.
// A tag, if set, limits it to the blocks of images that the tag was on.
func (b Blocks) Unfinished(tag string) []string {
	var digests []string
	for digest, block := range b {
		if _, wasOnIt := block.Moved[tag]; block.Unfinished() && (tag == "" || wasOnIt) {
			digests = append(digests, digest)
		}
	}
	slices.Sort(digests)
	var images []string
	for _, digest := range digests {
		if !slices.ContainsFunc(b[digest].With, func(other string) bool { return slices.Contains(images, other) }) {
			images = append(images, digest)
		}
	}
	return images
}

// PartsOf returns what is blocked for having been deleted with an image, sorted.
func (b Blocks) PartsOf(image []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b)), func(digest string) bool { return !slices.Contains(image, b[digest].WentWith) })
}

// WithLayer returns a blocked digest that had one of these layers under a cosign tag, or "".
func (b Blocks) WithLayer(fingerprints []string) string {
	found := ""
	for digest, block := range b {
		if slices.ContainsFunc(block.Layers, func(layer string) bool { return slices.Contains(fingerprints, layer) }) {
			found = max(found, digest)
		}
	}
	return found
}

// A Verdict is what the signatures of one upstream digest showed.
type Verdict struct {
	// Signers is the fingerprint of those that it was checked against.
	Signers  string `json:"signers"`
	Admitted bool   `json:"admitted,omitempty"`
	// Found says what there was in place of a good signature.
	Found string `json:"found,omitempty"`
	// Evidence is the fingerprint of what was read. While it stays the same, so does a refusal.
	// A refusal has none if upstream was not asked.
	Evidence string `json:"evidence,omitempty"`
}

// Refuses reports whether the last verdict on an upstream digest was a refusal.
func (t Tag) Refuses(upstream string) bool {
	verdict, judged := t.Verdicts[upstream]
	return judged && !verdict.Admitted
}

// Distrusts reports whether the signers last refused an image, on all its subjects.
func (t Tag) Distrusts(image Image) bool {
	return t.Refuses(image.Upstream) && t.AdmittedBy(image) == ""
}

// AdmittedBy returns the fingerprint of the signers that last admitted an image, or "".
func (t Tag) AdmittedBy(image Image) string {
	latest := t.Verdicts[image.Upstream].Signers // new signers are asked about that first
	for _, subject := range image.Subjects() {
		if verdict := t.Verdicts[subject]; verdict.Admitted && verdict.Signers == latest {
			return latest
		}
	}
	return ""
}

// LostSignature reports whether the tag serves an unsigned image in place of a signed one.
func (t Tag) LostSignature() bool { return t.Unsigned != "" && t.Unsigned == t.Upstream }
