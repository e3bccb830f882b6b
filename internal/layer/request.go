package layer

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/worker/causes"
	"github.com/restock/restock/internal/worker/queue"
)

// The actions of a Request.
const (
	ActionSweep    = "sweep"    // queue a verifying publish for every layer
	ActionPublish  = "publish"  // make the stored zip current
	ActionRollback = "rollback" // go back to an earlier version and hold it
	ActionResume   = "resume"   // end the hold
	ActionPrune    = "prune"    // delete old versions
	ActionRetire   = "retire"   // end the layer
	ActionAwait    = "await"    // publish one upload, and return Awaited; it is never queued
)

// Request is one piece of work for the publisher.
type Request struct {
	queue.Envelope
	// Layer or Key says what the request is about.
	Layer string `json:"layer,omitempty"`
	Key   string `json:"key,omitempty"`
	// OrKey is tried if there is nothing at Key.
	OrKey string `json:"orKey,omitempty"`
	// Bucket is the one that an event came from. The request is ignored unless it holds the zips.
	Bucket string `json:"bucket,omitempty"`
	// Verify compares the record with what Lambda and SSM really hold.
	Verify bool `json:"verify,omitempty"`

	// Force, an ID, publishes although nothing changed. Any release of the
	// stored zip after the one numbered ForceAfter satisfies it.
	Force      string `json:"force,omitempty"`
	ForceAfter *int   `json:"forceAfter,omitempty"`

	// TakeRolledBack lets a resume make current what was rolled back.
	TakeRolledBack bool `json:"takeRolledBack,omitempty"`

	Version int64  `json:"version,omitempty"` // to roll back to, in the home region; 0 for the held one, or else the previous
	Reason  string `json:"reason,omitempty"`  // for the rollback
	Keep    int    `json:"keep,omitempty"`    // overrides the configured number
	Apply   bool   `json:"apply,omitempty"`   // without it, prune and retire only preview

	// IncludeShared lets prune and retire delete versions that other accounts may use.
	IncludeShared bool `json:"includeShared,omitempty"`
	// UpTo is the last release that a retirement is meant for. Its repeat must not end a later one.
	UpTo int `json:"upTo,omitempty"`

	Review causes.Review `json:"review,omitzero"`
}

// withOtherKey returns the request for OrKey.
func (r Request) withOtherKey() Request {
	r.Key, r.OrKey = r.OrKey, ""
	return r
}

// Result answers a Request.
type Result struct {
	Layer string `json:"layer,omitempty"`
	Key   string `json:"key,omitempty"`
	// ETag is that of the stored zip, or "" if there is none.
	ETag string `json:"etag,omitempty"`
	// Release numbers the accepted changes; it is the current one's number.
	Release int               `json:"release,omitempty"`
	ARNs    map[string]string `json:"arns,omitempty"` // by region
	Notes   []string          `json:"notes,omitempty"`
	Refused []string          `json:"refused,omitempty"`
	Held    bool              `json:"held,omitempty"`
	// Changes says, after a publish, how the current release differs from the one before it.
	Changes string `json:"changes,omitempty"`
	// Pending is set after a publish that has left configured settings unpublished.
	Pending *Pending `json:"pending,omitempty"`
	// Hold is set by a rollback once the hold is on record, even if a region then fails.
	Hold *Hold `json:"hold,omitempty"`
	// StillUsing lists the functions on the version that was rolled back from.
	StillUsing []string        `json:"stillUsing,omitempty"`
	Pruned     []Verdict       `json:"pruned,omitempty"`
	Retired    bool            `json:"retired,omitempty"`
	Parts      []teardown.Part `json:"parts,omitempty"`
}

// Hold is where a rollback has left a layer.
type Hold struct {
	// Version is the home region's number, or 0 while the held version is missing there.
	Version int64 `json:"version"`
	// Repeated is set if the layer was held there before this rollback.
	Repeated bool `json:"repeated"`
	// Adopted is set if someone else published that version.
	Adopted bool `json:"adopted,omitempty"`
	// PassedOver are the deleted versions that a rollback to the previous one went past, highest first.
	PassedOver []int64 `json:"passedOver,omitempty"`
	// Moved are the regions whose pointers name the held version. NotMoved are those not known to.
	Moved    []string `json:"moved"`
	NotMoved []string `json:"notMoved"`
}

// trigger has the fields of every event shape that the publisher takes.
type trigger struct {
	Request
	Event   string `json:"Event"`
	Records []struct {
		EventSource string
		S3          location
	}
	Source     string          `json:"source"`
	DetailType string          `json:"detail-type"`
	Detail     json.RawMessage `json:"detail"`
	// EventBridge's "version" is a string.
	RawVersion json.RawMessage `json:"version"`
}

type location struct {
	Bucket struct{ Name string }
	Object struct{ Key string }
}

// Decode implements queue.Job. Of an S3 event it keeps only the bucket and the
// key: whatever else the event says may be out of date.
func (*invocation) Decode(event []byte) ([]Request, error) {
	var t trigger
	if err := json.Unmarshal(event, &t); err != nil {
		return nil, fmt.Errorf("the event is not one that layer-publisher takes: %w", err)
	}
	publish := queue.Envelope{Action: ActionPublish}
	switch {
	case t.Action != "":
		var request Request
		err := json.Unmarshal(event, &request)
		return []Request{request}, err
	case t.Event == "s3:TestEvent":
		return nil, nil
	case t.DetailType == "Scheduled Event":
		return []Request{{Envelope: queue.Envelope{Action: ActionSweep}}}, nil
	case t.Source == "aws.s3":
		var at location
		if err := json.Unmarshal(t.Detail, &at); err != nil {
			return nil, err
		}
		// AWS does not say whether EventBridge encodes keys.
		request := Request{Envelope: publish, Bucket: at.Bucket.Name, Key: at.Object.Key}
		if decoded, err := url.QueryUnescape(request.Key); err == nil && decoded != request.Key {
			request.OrKey = decoded
		}
		return []Request{request}, nil
	case len(t.Records) > 0 && t.Records[0].EventSource == "aws:s3":
		var requests []Request
		var errs []error
		for _, record := range t.Records {
			key, err := url.QueryUnescape(record.S3.Object.Key)
			errs = append(errs, err)
			if err == nil {
				requests = append(requests, Request{Envelope: publish, Bucket: record.S3.Bucket.Name, Key: key})
			}
		}
		return requests, errors.Join(errs...)
	}
	return nil, errors.New("the event is not one that layer-publisher takes: " +
		"send an S3 notification, an EventBridge event or " + queue.Sweep)
}

// Published is the event for a layer whose pointer has moved in one region.
type Published struct {
	Layer   string `json:"layer"`
	Region  string `json:"region"`
	ARN     string `json:"arn"`
	Version int64  `json:"version"`
	ETag    string `json:"etag"`
	Held    bool   `json:"held"` // set after a rollback
	// Changes says how the version differs from the one that it was published over. A rollback has none.
	Changes string `json:"changes"`
}

// DetailType implements report.Event.
func (Published) DetailType() string { return "Layer Published" }

// Refused is the event for an upload that was not published.
type Refused struct {
	Layer   string   `json:"layer"`
	Key     string   `json:"key"`
	ETag    string   `json:"etag"`
	Reasons []string `json:"reasons"`
}

// DetailType implements report.Event.
func (Refused) DetailType() string { return "Layer Refused" }
