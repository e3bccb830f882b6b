package records

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/state"
)

// A change says why a version should be written to the registry. The weightier reasons are higher.
type change int

const (
	noChange    change = iota
	recheckTime        // it is noted only if the old record can be deleted
	bookkeeping
	decision // it gets a tag that nobody else writes
)

// timeSlack is how far the time of a request or a recheck may be behind in the registry.
const timeSlack = time.Hour

// changeFrom compares a version with what the registry has.
func (v version) changeFrom(stored version) change {
	switch {
	case !maps.Equal(v.Decided, stored.Decided), !slices.Equal(v.Others, stored.Others):
		return decision
	case stored.Sequence == 0 && knowsNoImage(v.record):
		return noChange // so that a mistyped name leaves no repository behind
	case !bytes.Equal(substance(v.record), substance(stored.record)):
		return bookkeeping
	}
	for version, at := range v.record.Requested {
		if at.Sub(stored.record.Requested[version]) > timeSlack {
			return bookkeeping // a prune goes by it
		}
	}
	for tag, t := range v.record.Tags {
		if t.Attached.Sub(stored.record.Tags[tag].Attached) > timeSlack {
			return recheckTime
		}
	}
	return noChange
}

func knowsNoImage(rec *state.Repository) bool {
	for _, t := range rec.Tags {
		if t.Digest != "" || t.FirstSeen.Digest != "" || t.Intent != nil || t.Condition != state.Following {
			return false
		}
	}
	return len(rec.Orphans) == 0
}

// public returns the record without what is only this machine's. An upload's location may hold a token.
func public(rec *state.Repository) *state.Repository {
	out := *rec
	out.Uploads, out.Waiting, out.StalledRuns = nil, "", 0
	return &out
}

// substance returns what is public, less what moves although nothing has changed. Of a time, it keeps whether it is set.
func substance(rec *state.Repository) []byte {
	blur := func(at time.Time) time.Time {
		if at.IsZero() {
			return at
		}
		return time.Unix(0, 0).UTC()
	}
	out := editable(public(rec))
	out.Header, out.Checked = state.Header{}, blur(out.Checked)
	if rec.HasSeveralProjects() {
		out.Notes = nil // each project's run has its own
	}
	for version, at := range out.Requested {
		out.Requested[version] = blur(at)
	}
	for tag, t := range out.Tags {
		blurred := *t
		blurred.Attached = blur(t.Attached)
		out.Tags[tag] = &blurred
	}
	data, _ := json.Marshal(out) // it was read from JSON
	return data
}
