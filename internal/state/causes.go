package state

import (
	"time"

	"github.com/restock/restock/internal/problem"
)

// CausesPrefix is where each job keeps what it has announced, and the failures that no other record holds.
const CausesPrefix = "causes/"

// CausesKey returns the key of a job's Causes record. The job is telemetry's name for it.
func CausesKey(job string) string { return CausesPrefix + job + recordSuffix }

// UnrecordedKey returns the key of a job's Unrecorded record.
func UnrecordedKey(job string) string { return CausesPrefix + job + ".unrecorded" + recordSuffix }

// Causes is what a job's reviews have found and announced. Only a review writes it, under its lease.
type Causes struct {
	Header
	Open []Cause `json:"open,omitempty"`
	// Unsent are saved before they are emitted, and removed after. They are oldest first.
	Unsent []Notice `json:"unsent,omitempty"`
	// Reviewed is when the last review that got to its end began to read.
	Reviewed time.Time `json:"reviewed,omitzero"`
	// Clean is the fingerprint of the job's records, if none of them held a failure then.
	Clean string `json:"clean,omitempty"`
}

func (*Causes) hasCopy() bool { return false } // without it, what is open is announced again

// A CauseCode says what sort of cause it is. Codes are stored, and are in events.
type CauseCode string

// The codes of causes.
const (
	CauseOutage        CauseCode = "outage" // Host or Service gives no good answer
	CauseLoginRefused  CauseCode = "login-refused"
	CauseDenied        CauseCode = "denied" // by the AWS service in Service
	CauseRegionFailing CauseCode = "region-failing"
	CauseQuotaSpent    CauseCode = "quota-spent"
	CauseZipRefused    CauseCode = "zip-refused"
	CauseImageRefused  CauseCode = "image-refused"
	CauseImageUnsigned CauseCode = "image-unsigned"
	CauseUnreadable    CauseCode = "record-unreadable"
	CauseEventsLost    CauseCode = "events-lost"
	CauseFailed        CauseCode = "failed" // for the reason in Problem
)

// A CauseID is equal for the failures that have one cause. Its Code says which other fields are set.
type CauseID struct {
	Code    CauseCode `json:"code"`
	Host    string    `json:"host,omitempty"`
	Service string    `json:"service,omitempty"`
	Region  string    `json:"region,omitempty"`
	// Name is set if the cause lies in one layer or repository.
	Name    string       `json:"name,omitempty"`
	Problem problem.Code `json:"problem,omitempty"`
}

// A Cause is why some of a job's work fails.
type Cause struct {
	CauseID
	Since time.Time `json:"since"`
	// Due is when to announce it if it is still there. It is zero once it has been announced.
	Due time.Time `json:"due,omitzero"`
	// Subjects are the pieces of work that it affects, sorted. Most go by the key of their record.
	Subjects []string `json:"subjects"`
}

// Announced reports whether people have been told of the cause.
func (c Cause) Announced() bool { return c.Due.IsZero() }

// A Notice tells that a cause has started, or has ended.
type Notice struct {
	CauseID
	Since time.Time `json:"since"`
	Ended time.Time `json:"ended,omitzero"`
	Impact
}

// Impact is what a cause had affected when it was announced.
type Impact struct {
	// Count is how many layers or repositories, and Names has the first few.
	Count int      `json:"count,omitempty"`
	Names []string `json:"names,omitempty"`
	// Served counts the affected tags that have an image, or layers that have a version. Missing counts the others.
	Served  int `json:"served,omitempty"`
	Missing int `json:"missing,omitempty"`
	// Example is the message of one of the failures.
	Example string `json:"example,omitempty"`
}

// Unrecorded has the failures of a job that no layer's or repository's record holds. Runs write it, with no lease.
type Unrecorded struct {
	Header
	// Failures is by subject, as a Cause names it.
	Failures map[string]RunFailure `json:"failures,omitempty"`
}

func (*Unrecorded) hasCopy() bool { return false } // the next run that fails notes it again

// A RunFailure is how the last run of one piece of work failed.
type RunFailure struct {
	Failure string          `json:"failure"`
	Problem problem.Problem `json:"problem"`
	// Key is that of a layer's zip.
	Key string `json:"key,omitempty"`
}
