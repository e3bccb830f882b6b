package status

import "github.com/restock/restock/internal/state"

// The states of a row or a finding. A tag's state may also be its condition.
const (
	stateOK         = "ok"
	statePending    = "pending"
	stateBehind     = "behind"
	stateFailing    = "failing"
	stateHeld       = "held"
	stateInUse      = "in use"
	stateUnknown    = "unknown"
	stateRefused    = "refused"
	stateRetiring   = "retiring"
	stateRetired    = "retired"
	stateDropped    = "dropped"
	stateMoved      = "moved"
	stateWaiting    = "waiting"
	stateUnsigned   = "unsigned"
	stateBlocked    = "blocked"
	stateGone       = "gone"
	stateIncomplete = "incomplete"
	stateEncryption = "encryption"
	stateRecord     = "record"
	stateStopped    = "stopped"
	stateAdvice     = "advice"
)

// A StateMeaning describes one state for the manual.
type StateMeaning struct{ State, Meaning string }

// States returns every state that a report can have. Run `make reference` after you change it.
func States() []StateMeaning {
	return []StateMeaning{
		{stateOK, "Nothing is out of the ordinary"},
		{statePending, "Not yet published or copied as configured, or the file is not deployed"},
		{stateBehind, "A further region trails the home region"},
		{stateFailing, "A run failed or is overdue, or a record cannot be read"},
		{stateHeld, "Rolled back, and takes nothing new until `resume`"},
		{stateInUse, "Functions still run a layer version that was rolled back"},
		{stateUnknown, "restock could not list who runs such a version"},
		{stateRefused, "A zip failed its checks, or none of your signers has signed an image"},
		{stateRetiring, "A `retire` is unfinished"},
		{stateRetired, "Ended, until another zip is uploaded"},
		{stateDropped, "The configuration no longer takes the layer's zip"},
		{stateMoved, "Upstream moved the tag. The mirror followed in the last three days, or stays behind"},
		{stateWaiting, "Upstream's image is younger than `minAge`"},
		{stateUnsigned, "An unsigned image would replace a signed one, or has"},
		{stateBlocked, "A block is in force, is unfinished, or keeps upstream's image out"},
		{stateGone, "Upstream no longer has the tag, so yours may be the only copy"},
		{stateIncomplete, "The image is served without some of its attachments"},
		{string(state.Unsupported), "It has a Docker schema 1 manifest"},
		{string(state.Expired), "The lifecycle policy removed it"},
		{string(state.Archived), "The lifecycle policy archived it, so it cannot be pulled"},
		{string(state.Withheld), "The registry's own policy keeps it from being served"},
		{stateEncryption, "The repository's encryption is not the configured one"},
		{stateRecord, "A record was lost, or was read from its second copy"},
		{stateStopped, "A destroy has begun"},
		{stateAdvice, "Worth knowing, such as a setting that restock never changes itself"},
	}
}
