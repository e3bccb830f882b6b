// Package zipcheck checks that a zip will load as a Lambda layer, repairs what
// is unambiguous, and digests its content.
package zipcheck

import (
	"fmt"
	"io"
	"slices"

	"github.com/restock/restock/internal/base/text"
)

// Limits. Past them a zip is refused before any of it is unpacked.
const (
	MaxUnzipped = 250 << 20 // Lambda's own, for a function and all its layers
	MaxZipped   = 300 << 20
	MaxEntries  = 100_000
)

// Options say what a layer is declared to be, and how strict to be with it.
type Options struct {
	Runtimes      []string
	Architectures []string
	NoRepair      bool
	// WarnOnly accepts a zip that Lambda would take but could not use.
	WarnOnly bool
}

// Severity says what a finding means for publishing.
type Severity string

// The severities.
const (
	Refused  Severity = "error"
	Warning  Severity = "warning"
	Repaired Severity = "repaired"
	// overridable is a refusal that `checks: warn` would lift. It is recorded as Refused.
	overridable Severity = "overridable"
)

// A Finding is one thing that is, or was, wrong with a zip.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	Entry    string   `json:"entry,omitempty"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	// More counts further entries with the same problem.
	More int `json:"more,omitempty"`
}

func (f Finding) String() string {
	s := f.Message
	if f.More > 0 {
		s = fmt.Sprintf("%q (and %d more): %s", f.Entry, f.More, s)
	} else if f.Entry != "" {
		s = fmt.Sprintf("%q: %s", f.Entry, s)
	}
	if f.Fix != "" {
		s += "; " + f.Fix
	}
	return s
}

// Result is what Check found.
type Result struct {
	// Digest covers paths, bytes, execute bits, link targets and empty folders, as published.
	// It is empty if the zip cannot be read.
	Digest   string    `json:"digest"`
	Files    int       `json:"files"`
	Unzipped int64     `json:"unzippedBytes"`
	Findings []Finding `json:"findings"`

	unrepaired   []flawAt // the flaws that the digest covers, sorted
	emptyFolders []string // sorted, each with a slash at its end

	options Options
	entries fileTree
	junk    []*entry // what a desktop or Git left in the folder; it is no part of the content
}

// Check reads a zip once, and reports what is wrong with it.
func Check(r io.ReaderAt, size int64, options Options) *Result {
	res := &Result{options: options, Findings: []Finding{}}
	if (archiveReader{res}).load(r, size) {
		layoutChecker{res}.check()
		nativeChecker{res, &sourceReader{entries: res.entries, options: options}}.check()
	}
	return res
}

// Has reports whether some finding has this severity.
func (r *Result) Has(severity Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == severity })
}

// Lines returns the findings that have one of these severities, as text.
func (r *Result) Lines(severities ...Severity) []string {
	var lines []string
	for _, f := range r.Findings {
		if slices.Contains(severities, f.Severity) {
			lines = append(lines, fmt.Sprintf("%s: %s", f.Severity, f))
		}
	}
	return lines
}

// add records a finding, or counts it with an earlier one of its kind.
func (r *Result) add(severity Severity, kind Kind, entry, message, fix string) {
	if severity == overridable {
		severity, fix = Refused, fix+"; or publish it as it is with `checks: warn`"
	}
	for i, f := range r.Findings {
		if f.Code == kind.Code && f.Severity == severity {
			r.Findings[i].More++
			return
		}
	}
	r.Findings = append(r.Findings, Finding{
		Severity: severity, Code: kind.Code, Entry: text.Truncate(entry, 300), Message: text.Truncate(message, 1000), Fix: fix,
	})
}

// severityIfUnusable is the severity of something that Lambda would accept and then not
// load: a refusal if that is certain, unless the user has chosen warnings.
func (opts Options) severityIfUnusable(certain bool) Severity {
	if certain && !opts.WarnOnly {
		return overridable
	}
	return Warning
}
