package gc

import "time"

// A Reason says why something goes or stays. Its Code says which other fields are set.
// Package view has the sentences.
type Reason struct {
	Code                            Code
	Repository, Tag, Digest, Region string
	Time                            time.Time
	// Detail is text from elsewhere, such as where an image is used.
	Detail string
	Cause  *Reason
}

// A Code is a kind of Reason. Programs read it in JSON.
type Code string

// Why a candidate goes.
const (
	Unwanted     Code = "unwanted"      // since Time
	Former       Code = "former"        // Tag left it at Time
	FailedCopy   Code = "failed-copy"   // a copy left it at Time
	EarlierPrune Code = "earlier-prune" // one that was cut short left it
)

// Why a candidate stays.
const (
	NotOurs       Code = "not-ours"       // nothing shows that restock wrote it
	Overwritten   Code = "overwritten"    // someone else has written its tag
	ForeignFormer Code = "foreign-former" // someone else had put it under Tag
	Held          Code = "held"           // Tag is
	TooRecent     Code = "too-recent"     // Cause is why it would go
	NotReplaced   Code = "not-replaced"   // Region has no newer tag
	InUse         Code = "in-use"         // at Detail
	Pulled        Code = "pulled"         // at Time
	Unreadable    Code = "unreadable"     // it is archived or withheld
	UsersUnknown  Code = "users-unknown"  // nothing tells what runs in Region
	SharedImage   Code = "shared-image"   // the registry might take another tag along
	Needed        Code = "needed"         // by another tag or index
	MayBeNeeded   Code = "may-be-needed"  // by Digest, which cannot be read
	NotAsked      Code = "not-asked"      // it changed after upstream was asked
	Unproven      Code = "unproven"       // it is not on record, and Cause is upstream's answer
)

// Why a candidate stays unless only copies may go. Repository is upstream's.
const (
	Unchecked Code = "unchecked" // Detail is why upstream could not be asked
	TagGone   Code = "tag-gone"
	TagMoved  Code = "tag-moved"
	PartGone  Code = "part-gone" // Detail names the part
)

// Notes on a prune or a block as a whole.
const (
	ForeignAttachment Code = "foreign-attachment" // Digest, under Tag if any, stays in Region
	PartsPostponed    Code = "parts-postponed"    // a prune waits until Digest can be read
	PartsKept         Code = "parts-kept"         // a block keeps what the unreadable Digest may need
	PlatformsLeft     Code = "platforms-left"     // the blocked Digest cannot be read
	NotBlocked        Code = "not-blocked"        // Tag of Repository now serves Digest
	PassedOver        Code = "passed-over"        // the signers refuse Digest, which Tag had; Detail is what was found
)
