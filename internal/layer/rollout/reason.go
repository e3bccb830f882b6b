package rollout

import "github.com/restock/restock/internal/problem"

// A Code says what kind of reason a step has. Each comment names the fields of Reason that go with it.
type Code string

// Why nothing in a region can move.
const (
	NoPointer         Code = "no-pointer"
	PointerRolledBack Code = "pointer-rolled-back" // Version
	PointerDeleted    Code = "pointer-deleted"     // Version
	PointerNotCurrent Code = "pointer-not-current" // Version
	NotInRegion       Code = "not-in-region"       // Version, as the home region counts
)

// Why a function or an alias is skipped.
const (
	LayerRemoved      Code = "layer-removed"
	UndeclaredRuntime Code = "undeclared-runtime" // Version; Subject is the function's, and Names the declared ones
	UndeclaredCPU     Code = "undeclared-cpu"     // likewise
	ZipRefused        Code = "zip-refused"        // Version; Names are the runtime and the CPU; Detail is the finding
	TooLarge          Code = "too-large"          // Detail is Lambda's message
	Weighted          Code = "weighted"
	LatestDiffers     Code = "latest-differs" // Names are the fields
	EnvironmentUnread Code = "environment-unread"
	AliasSkipped      Code = "alias-skipped" // Subject is the alias that keeps the whole function where it is
)

// Why a step failed.
const (
	CallFailed       Code = "call-failed"       // Problem
	UpdateFailed     Code = "update-failed"     // Detail is Lambda's message, and Subject its code
	VersionNotActive Code = "version-inactive"  // Subject is the function version, and Detail Lambda's state and message
	PublishedDiffers Code = "published-differs" // Subject is the function version, and Names the fields
	ChangedAfter     Code = "changed-after"
	KeptChanging     Code = "kept-changing"
)

// Notes on a function that is current, or warnings of a move.
const (
	AheadOfPointer   Code = "ahead-of-pointer"
	UpdateUnderWay   Code = "update-under-way"
	AfterUpdate      Code = "after-update"
	ProbablyTooLarge Code = "probably-too-large" // Size, zipped
	LastUpdateFailed Code = "last-update-failed" // Detail is Lambda's message
)

// Notes that hold whatever the action.
const (
	FromForeign     Code = "from-foreign"      // Version is newer than the target, and not restock's
	AliasAbsent     Code = "alias-absent"      // Subject
	AliasLacksLayer Code = "alias-lacks-layer" // Subject
	AliasOfLatest   Code = "alias-of-latest"   // Subject
)

// A Reason is a code and its data. The zero value is no reason. It never has an environment's values.
type Reason struct {
	Code Code
	// Version is a version of the layer.
	Version int64
	Subject string
	Names   []string
	Detail  string
	Size    int64
	Problem *problem.Problem
}

func (r Reason) given() bool { return r.Code != "" }
