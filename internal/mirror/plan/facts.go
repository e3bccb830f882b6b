// Package plan is the mirror's whole policy. It makes no request, and reads no clock.
//
// An Operation selects the tags. For each of them, Decide turns Facts into a Step,
// and Next turns the step's Outcome into the record and the result. All of these
// are codes and data, and view/words has their sentences.
package plan

import (
	"maps"
	"strings"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
)

// Rules decide what a repository lets in. The zero value lets in everything.
type Rules struct {
	// Signers is their fingerprint, or "" if there are none. Expected names them.
	Signers, Expected string
	Blocks            state.Blocks
	// Cosign is the record's, as it was when the run began.
	Cosign map[string]state.CosignTag
	// FirstRun is IsFirstRun of the record.
	FirstRun bool
	// Unrecorded is when the record was found to be missing, if ever.
	Unrecorded time.Time
	// Replica is set in a further region, where a tag is Pinned to home's image.
	Replica bool
	// Project tells this configuration's tags from those of others that share the repository.
	Project state.Project
}

// Facts are what is known about a tag before anything is written.
type Facts struct {
	Want
	Rules
	// Operation may be nil, for the scheduled run.
	Operation Operation
	Record    state.Tag
	Now       time.Time

	// Ours is the tag's digest in the mirror, or "".
	Ours string
	// Withheld is set if the mirror will not show the tag. Ours is then the digest on record.
	Withheld bool
	// Upstream is its digest upstream, or "" if it is gone or NeedsUpstream said not to ask.
	Upstream string
	// Schema1 is set if upstream's manifest is of a kind that cannot be copied.
	Schema1 bool
	// Derived is set if Upstream is the digest of what the manifest is made from: a chart's archive.
	Derived bool
	// Expires is set if the lifecycle policy can remove the tag.
	Expires bool
	// Archives is set if it can archive the tag, and would again after a restore.
	Archives bool
	// Immutable is set once the destination has refused, in this run, to move the tag.
	Immutable bool
	// RefusedAttestation is the error, once it has refused an attestation inside the index.
	RefusedAttestation string

	// Filtered answers FilteredDigest.
	Filtered string
	// BothWere answers WasTags.
	BothWere Answer
	// Contents answers Parts.
	Contents []string
	// Verdicts answers GoodSignature and MirroredSignature, and Signed AnySignature, by upstream digest.
	Verdicts map[string]state.Verdict
	Signed   map[string]bool
	// NoSignature is the fingerprint of the attachments that were last read in vain for AnySignature.
	NoSignature string
}

// A Question names a fact that is too costly to observe unless a step depends on it.
type Question int

// The questions.
const (
	NoQuestion Question = iota
	// FilteredDigest asks for the digest of upstream's index with only the wanted
	// platforms, of its manifest for the one platform, or of the manifest that is derived from upstream's archive.
	FilteredDigest
	// WasTags asks whether our image, and the one that would replace it, both have a was- tag.
	WasTags
	// Parts asks for the digests of the offered image, and of all that is in it: its platforms, or a chart's archive.
	Parts
	// GoodSignature asks whether one of the signers has signed a digest.
	GoodSignature
	// MirroredSignature asks the same of the signatures that the mirror holds, and nothing of upstream.
	MirroredSignature
	// AnySignature asks whether upstream has a signature of a digest, whoever made it.
	AnySignature
)

// NeedsPull reports whether the answer counts towards upstream's pull quota.
func (q Question) NeedsPull() bool { return q != NoQuestion && q != WasTags }

// An Answer is yes or no, once the question has been asked.
type Answer int

// The answers.
const (
	NotAsked Answer = iota
	No
	Yes
)

// recheckAfter is how long signatures go unchecked. With a schedule of a day or
// less, one that is added upstream arrives within a day.
const recheckAfter = 11 * time.Hour

// NeedsUpstream reports whether Decide will look at Upstream. A hold and a
// rollback do not, so they work while upstream is down.
func (f Facts) NeedsUpstream() bool {
	if f.Replica || f.Why == ByHold {
		return false
	}
	return f.op().needsUpstream(f.Record.WithoutBlocked(f.Blocks), f.Blocks)
}

func (f Facts) op() Operation {
	if f.Operation == nil {
		return Sync{}
	}
	return f.Operation
}

// had returns the image on record, or else the one that was there before any record.
func (f Facts) had() state.Image {
	if f.Record.Digest != "" {
		return f.Record.Image
	}
	if f.Blocks.Has(f.Ours) {
		return state.Image{}
	}
	return state.Image{Upstream: f.Ours, Digest: f.Ours}
}

// unrecorded returns the digest that the tag has moved to without the record's knowledge, or "".
// Someone else has pushed it, or a simultaneous run's record has replaced that of the run which did.
func (f Facts) unrecorded() string {
	if _, known := f.Record.Find(f.Ours); known || f.Record.Digest == "" {
		return ""
	}
	return f.Ours
}

// Offered returns what upstream's tag would be in the mirror. Its Digest is ""
// while only a pull could tell.
func (f Facts) Offered() state.Image {
	image := state.Image{Upstream: f.Upstream, Digest: f.Filtered, Platforms: strings.Join(f.Platforms, ","), Platform: f.Platform}
	isSame := func(known state.Image) bool {
		return known.Upstream == image.Upstream && known.Platforms == image.Platforms && known.Platform == image.Platform
	}
	switch {
	case f.Derived && f.Filtered == "" && f.Upstream == f.Record.Upstream:
		image = f.Record.Image
	case f.Derived:
	case image.Platforms == "" && image.Platform == "":
		image.Digest = image.Upstream
	case f.RefusedAttestation != "":
		image.WithoutAttestations = true
	case isSame(f.Record.Image):
		image = f.Record.Image
	case isSame(f.Record.Offered):
		image = f.Record.Offered
	}
	return image
}

// reported tells whether the record has this condition, about upstream's present digest.
func (f Facts) reported(c state.Condition) bool {
	return f.Record.Condition == c && f.Record.Seen == f.Upstream
}

// recheckDue reports whether it is time to look again at what seldom changes.
func (f Facts) recheckDue() bool {
	return f.op().Scope().Recheck || f.Now.Sub(f.Record.Attached) > recheckAfter
}

// RulesFor returns the rules of one repository.
func RulesFor(cfg *config.MirrorConfig, repo config.Repository, rec *state.Repository) Rules {
	signers := cfg.SignersFor(repo.Source)
	return Rules{
		Signers: signers.Fingerprint(cfg.TrustedRoot), Expected: signers.String(),
		Blocks: rec.Blocks, Cosign: maps.Clone(rec.Cosign), FirstRun: IsFirstRun(rec), Unrecorded: rec.Unrecorded,
		Project: state.ProjectOf(cfg, repo),
	}
}
