// Package problem keeps a failure, and the command that helps with it, as data.
// It has the one classification of AWS's and registries' errors.
package problem

import (
	"fmt"
	"strings"
)

// A Code says what kind of failure a Problem is. Codes are stored, and are in --json.
type Code string

// The codes of failures that AWS, a registry or the network reports.
const (
	BadCredentials Code = "bad-credentials" // AWS does not know the caller
	Denied         Code = "denied"
	NotFound       Code = "not-found"
	Unavailable    Code = "unavailable" // the server has failed
	Rejected       Code = "rejected"    // it turned the request down for another reason
	Unreachable    Code = "unreachable"
)

// The codes of failures that restock finds itself.
const (
	Interrupted     Code = "interrupted"
	NoSuchImage     Code = "no-such-image"    // neither upstream nor the mirror has it
	NotSelected     Code = "not-selected"     // the configuration does not ask for the tag
	NoMatch         Code = "no-match"         // an entry selects none of upstream's tags
	Unsigned        Code = "unsigned"         // none of the signers has signed Subject
	Unsupported     Code = "unsupported"      // its manifest is of a kind that cannot be copied
	Stalled         Code = "stalled"          // run after run gets nothing done
	QuotaSpent      Code = "quota-spent"      // it has to wait for Host's pull quota
	Unfinished      Code = "unfinished"       // it has to wait
	InResult        Code = "in-result"        // it sums up the problems that its result has, each with its own code
	KeptOut         Code = "kept-out"         // a hold, a block or the minimum age keeps the image out
	VersionMismatch Code = "version-mismatch" // between the CLI and the deployment
	Other           Code = "other"
)

// The codes of the mirror's steps that cannot be taken. Subject is the digest.
const (
	AttestationRefused Code = "attestation-refused" // by the destination, inside an index
	ServesBlocked      Code = "serves-blocked"      // a block was cut short
	ServesUnsigned     Code = "serves-unsigned"     // the image came in under other signers
	RestoreUnsigned    Code = "restore-unsigned"    // likewise, and it would have to be written again
	RollbackUnsigned   Code = "rollback-unsigned"   // none of the signatures that the mirror holds is a signer's
	RegionUnverified   Code = "region-unverified"   // home has not admitted it under the present signers
	LostSignature      Code = "lost-signature"      // it is unsigned, and would replace a signed image
	RestoreImmutable   Code = "restore-immutable"
	RegionImmutable    Code = "region-immutable"
	RollbackImmutable  Code = "rollback-immutable"
	RollbackBlocked    Code = "rollback-blocked"
	RollbackUnknown    Code = "rollback-unknown" // the tag had no such earlier image
	ResumeGone         Code = "resume-gone"      // upstream no longer has the tag
	ResumeMoved        Code = "resume-moved"     // upstream's tag points elsewhere
	ResumeBlocked      Code = "resume-blocked"
	ResumeRolledBack   Code = "resume-rolled-back" // nothing new has come since the rollback
	ServesRolledBack   Code = "serves-rolled-back" // a region missed a rollback, and home has no image for it
)

// A Problem is a failure, as results, replies and records hold it.
type Problem struct {
	Code Code `json:"code"`
	// Service and Op name a call to AWS, and Host a registry or a Helm repository.
	Service string `json:"service,omitempty"`
	Op      string `json:"op,omitempty"`
	Host    string `json:"host,omitempty"`
	// Status is the reply's HTTP status, if there was a reply.
	Status int `json:"status,omitempty"`
	// Subject is the digest that it is about, if any.
	Subject string `json:"subject,omitempty"`
	// Cause tells failures of one code apart: AWS's own code, or the innermost error.
	Cause  string  `json:"cause,omitempty"`
	Advice *Advice `json:"advice,omitempty"`
	// Text is the message, in one line. Whatever holds a Problem stores that in a field of its own.
	Text string `json:"-"`

	// ownCall is set if this process made the call to AWS, and so with the user's rights.
	ownCall bool
}

// New returns a failure that restock has found itself.
func New(code Code, format string, args ...any) *Problem {
	return &Problem{Code: code, Text: fmt.Sprintf(format, args...)}
}

// Restore puts a stored message and its Problem together again. Released records have only the message.
func Restore(text string, stored *Problem) *Problem {
	p := Problem{Code: Other, Cause: text}
	if stored != nil {
		p = *stored
	}
	p.Text = text
	return &p
}

func (p *Problem) Error() string { return p.Text }

// Final keeps a Problem from being taken for a wait.
func (*Problem) Final() {}

// Message is Text, or "" if there is no problem.
func (p *Problem) Message() string {
	if p == nil {
		return ""
	}
	return p.Text
}

// Has reports whether there is a problem, and it has this code.
func (p *Problem) Has(code Code) bool { return p != nil && p.Code == code }

// A Kind is equal for problems that have one cause, whichever layer or image each has hit.
type Kind struct {
	code                     Code
	service, op, host, cause string
	status                   int
}

// Kind returns what the problem has in common with others of its cause.
func (p *Problem) Kind() Kind {
	return Kind{code: p.Code, service: p.Service, op: p.Op, host: p.Host, cause: p.Cause, status: p.Status}
}

// Explain returns the message, with what to check if AWS failed.
func (p *Problem) Explain() string {
	switch {
	case p.Service == "":
	case p.Code == Denied && p.ownCall:
		return p.Text + "; grant it to your role, as docs/permissions.md describes"
	case p.Code == Denied:
		return p.Text + "; check that role's policy and boundary against docs/permissions.md"
	case p.Code == BadCredentials && p.ownCall:
		return p.Text + "; log in again, and check that the region is enabled"
	case p.Code == Unreachable && p.ownCall:
		return p.Text + "; check AWS_REGION, AWS_ENDPOINT_URL and the network"
	}
	return p.Text
}

// Advice is a command that helps with a problem.
type Advice struct {
	// Wording has "%s" where the command goes.
	Wording string  `json:"wording"`
	Command Command `json:"command"`
}

// Explain says what went wrong, and which command helps with it on this target.
func (t Target) Explain(p *Problem) string {
	if p.Advice == nil {
		return p.Explain()
	}
	return p.Explain() + "; " + strings.Replace(p.Advice.Wording, "%s", t.Format(p.Advice.Command), 1)
}

// advised is an error with advice. Its message is the cause alone.
type advised struct {
	error
	advice Advice
}

func (a advised) Unwrap() error { return a.error }

// WithAdvice adds a command to an error, for whoever prints it. Wording has "%s" where the command goes.
func WithAdvice(err error, wording string, c Command) error { return advised{err, Advice{wording, c}} }
