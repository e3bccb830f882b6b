package status

import (
	"strings"
	"time"

	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A Code says what was found. Package view/notice has the sentences for each.
type Code string

// The codes of a deployment and its records.
const (
	Destroying        Code = "destroying"
	Drifted           Code = "drifted"         // the configuration file is not the deployed one
	EventBridgeOff    Code = "eventbridge-off" // Text is the sweep's schedule
	BlobMountingOff   Code = "blob-mounting-off"
	RecordUnreadable  Code = "record-unreadable"
	DroppedUnreadable Code = "dropped-unreadable" // the record of a repository that is no longer configured
	RecordLost        Code = "record-lost"        // it was read from its copy
	LayerRecordLost   Code = "layer-record-lost"
)

// The codes of a layer.
const (
	ZipRefused      Code = "zip-refused" // Items are the reasons
	KeysClash       Code = "keys-clash"  // Text is the key that clashes with Location
	LayerFailed     Code = "layer-failed"
	Retiring        Code = "retiring"
	LayerHeld       Code = "layer-held"   // Text is the reason
	Unpublished     Code = "unpublished"  // Digest is the upload's ETag
	LayerBehind     Code = "layer-behind" // Items are the regions, as for the next two
	SharesBehind    Code = "shares-behind"
	GrantsBehind    Code = "grants-behind"
	StillShared     Code = "still-shared"
	SettingsChanged Code = "settings-changed"
	NoZip           Code = "no-zip"
	RunsRolledBack  Code = "runs-rolled-back" // Items are the functions and aliases
	UsersUnknown    Code = "users-unknown"    // who runs what was rolled back, in the region in Items
)

// The codes of a repository, at home or in a further region.
const (
	Failed            Code = "failed"  // also of a tag
	Waiting           Code = "waiting" // Text says for what
	OnlyRequested     Code = "only-requested"
	FirstRun          Code = "first-run"
	Overdue           Code = "overdue"
	CatchingUp        Code = "catching-up"
	RegionStuck       Code = "region-stuck"
	RegionUnserved    Code = "region-unserved"    // Condition says why Tag is not served
	RegionLeftOut     Code = "region-left-out"    // Items are what Tag lacks
	EncryptionDiffers Code = "encryption-differs" // Text says how
	Note              Code = "note"               // Text is a run's note
	BlockInForce      Code = "block-in-force"     // Text is the reason
	BlockUnfinished   Code = "block-unfinished"   // Items are the regions, if home is done
)

// The codes of a tag.
const (
	ServesBlocked    Code = "serves-blocked"
	ServesRefused    Code = "serves-refused" // Text is what signatures were found, unless there is a Failure
	LostSignature    Code = "lost-signature"
	RollbackCutShort Code = "rollback-cut-short"
	TagHeld          Code = "tag-held"      // Text is the reason
	HeldFromBad      Code = "held-from-bad" // likewise, and a plain resume would lead to a bad image
	LeftOut          Code = "left-out"      // Items are the attachments
	NoAttestations   Code = "no-attestations"
	Moved            Code = "moved" // from Previous to Digest
	TooYoung         Code = "too-young"
	KeepsMoving      Code = "keeps-moving"     // faster than minAge
	UpstreamRefused  Code = "upstream-refused" // Text is as for ServesRefused
	UpstreamUnsigned Code = "upstream-unsigned"
	UpstreamBlocked  Code = "upstream-blocked"
	PartBlocked      Code = "part-blocked" // BlockedBy keeps Upstream out; it went with the blocked Previous, if that is set
	BlockLifted      Code = "block-lifted"
	UpstreamGone     Code = "upstream-gone"
	NotFollowing     Code = "not-following" // for the reason in Condition
)

// A Finding is something out of the ordinary. Its Code says which of the other fields are set.
type Finding struct {
	Code Code
	// Name is the layer, repository or REPOSITORY:TAG that it is about.
	Name string
	// State is what the finding makes of that row, such as "failing".
	State       string
	NeedsPerson bool
	// Region is set if it is about a further region of the mirror.
	Region string
	// Behind has the tags in which that region trails home, if the finding explains that.
	Behind []string
	// Tag is set if it is about one tag there.
	Tag string

	// Failure is a recorded message. Problem is its cause, which released records lack.
	Failure string
	Problem *problem.Problem
	// Text and Items are other text from a record or the configuration.
	Text  string
	Items []string

	// Location is a key in S3, or its URL.
	Location   string
	Unreadable *state.Unreadable

	Condition                  state.Condition
	Digest, Upstream, Previous string
	BlockedBy                  string
	Held                       bool
	Since, Until               time.Time
	// Repushed is set if the tag is a release, such as v2.12.4, and upstream has put another image under it.
	Repushed bool

	// Functions counts those that run a layer version that was rolled back, and Rollouts preview their move.
	// Weighted is set if one does so through an alias that splits its traffic.
	Functions int
	Rollouts  []problem.Command
	Weighted  bool

	// Command helps with the finding, and Rollback goes back to a good image. Either may be zero.
	Command, Rollback problem.Command
}

// A Kind is equal for findings that have one cause, whichever layer or image each is about.
type Kind struct {
	code                                Code
	state, region, failure, text, items string
	needsPerson, repushed               bool
	condition                           state.Condition
	problem                             problem.Kind
}

// Kind returns what the finding has in common with others of its cause.
// Failures with no Problem have one cause only if their text is equal.
func (f Finding) Kind() Kind {
	k := Kind{
		code: f.Code, state: f.State, region: f.Region, needsPerson: f.NeedsPerson, repushed: f.Repushed, condition: f.Condition,
		failure: f.Failure, text: f.Text, items: strings.Join(f.Items, "\x00"),
	}
	if f.Problem != nil {
		k.failure, k.problem = "", f.Problem.Kind()
	}
	if len(f.Rollouts) > 0 {
		k.text = f.Name // each layer's commands must be shown
	}
	if f.Unreadable != nil {
		k.failure = f.Unreadable.Problem
	}
	return k
}

// Routine reports whether the finding is no news and asks for nothing, so that a summary can leave it out.
func (f Finding) Routine() bool { return f.Code == BlobMountingOff || f.Code == OnlyRequested }

// rank puts what needs a person first, and in each half the release tags that were pushed again.
func (f Finding) rank() int {
	rank := 0
	if !f.NeedsPerson {
		rank += 2
	}
	if !f.Repushed {
		rank++
	}
	return rank
}

// failed is the finding for a failure of the mirror, which a run of name tries again.
func failed(name, failure string, cause *problem.Problem) Finding {
	run := problem.Run("mirror", name)
	return Finding{Code: Failed, State: stateFailing, NeedsPerson: true, Failure: failure, Problem: cause, Command: run}
}

func unreadableRecord(work state.Bucket, bad *state.Unreadable) Finding {
	url := "s3://" + work.Name + "/" + bad.Key
	return Finding{Code: RecordUnreadable, State: stateFailing, NeedsPerson: true, Location: url, Unreadable: bad}
}

// lostRecord finds a record that was read from its copy. WriteBack is zero if only a sweep writes it back.
func lostRecord(code Code, key string, rec state.Header, writeBack problem.Command) []Finding {
	if !rec.FromCopy {
		return nil
	}
	return []Finding{{Code: code, State: stateRecord, NeedsPerson: true, Location: key, Command: writeBack}}
}
