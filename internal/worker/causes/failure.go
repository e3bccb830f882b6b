// Package causes tells people once when a cause of failure starts, and once when it ends.
//
// A job says what its records hold, in a Survey. A review groups that by cause,
// compares it with what was announced, and emits the difference.
package causes

import (
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// The subjects that are no layer and no repository.
const (
	Sweep  = "sweep"
	events = "events"
)

// A Failure is one thing that is wrong with one subject.
type Failure struct {
	Cause state.CauseID
	// Subject is the key of a layer's or a repository's record, or Sweep.
	Subject string
	// Name is that layer or repository.
	Name string
	Text string
	// Served says of each affected tag or layer whether there is anything to pull or use.
	Served map[string]bool
}

// A Survey is what a job's records say now, of all that is configured.
type Survey struct {
	Failures []Failure
	// Unsettled are the subjects whose last run had to wait, and so did not show that they have recovered.
	Unsettled []string
	// Clean is for a job that can tell from a listing that its records are as they were. It gets it back at the next review.
	Clean string
}

// Of returns the cause of a problem in a layer or a repository. Region is set for a further region.
//
// It is coarser than problem.Kind, by which status groups: the operation and the
// status change from one try to the next, and a cause must not end because they do.
func Of(p *problem.Problem, name, region string) state.CauseID {
	remote := p.Host != "" || p.Service != ""
	// A timeout, or a connection that was cut, has no code of its own.
	noAnswer := p.Has(problem.Unreachable) || p.Has(problem.Other) && remote
	switch {
	case region != "":
		return state.CauseID{Code: state.CauseRegionFailing, Region: region}
	case p.Has(problem.Unavailable), noAnswer:
		return state.CauseID{Code: state.CauseOutage, Host: p.Host, Service: p.Service}
	case p.Has(problem.QuotaSpent):
		return state.CauseID{Code: state.CauseQuotaSpent, Host: p.Host}
	case p.Has(problem.Denied) && p.Service == "":
		return state.CauseID{Code: state.CauseLoginRefused, Host: p.Host}
	case p.Has(problem.Denied), p.Has(problem.BadCredentials):
		return state.CauseID{Code: state.CauseDenied, Service: p.Service}
	case p.Has(problem.Unsigned), p.Has(problem.ServesUnsigned), p.Has(problem.RestoreUnsigned):
		return state.CauseID{Code: state.CauseImageRefused, Name: name}
	case p.Has(problem.LostSignature):
		return state.CauseID{Code: state.CauseImageUnsigned, Name: name}
	case remote, p.Has(problem.Other), p.Has(problem.Stalled):
		return state.CauseID{Code: state.CauseFailed, Host: p.Host, Service: p.Service, Problem: p.Code}
	}
	return state.CauseID{Code: state.CauseFailed, Name: name, Problem: p.Code}
}

// Unreadable returns the failure of a record that cannot be read.
func Unreadable(bad *state.Unreadable, name string) Failure {
	return Failure{Cause: state.CauseID{Code: state.CauseUnreadable}, Subject: bad.Key, Name: name, Text: bad.Error()}
}

// FromRun returns a failure that a subject's own record does not hold.
func FromRun(subject, name, region string, run state.RunFailure) Failure {
	return Failure{Cause: Of(&run.Problem, name, region), Subject: subject, Name: name, Text: run.Failure}
}

// isVerdict reports whether a cause is about something that has happened, which no retry undoes.
func isVerdict(id state.CauseID) bool {
	switch id.Code {
	case state.CauseZipRefused, state.CauseImageRefused, state.CauseImageUnsigned, state.CauseEventsLost:
		return true
	}
	return false
}
