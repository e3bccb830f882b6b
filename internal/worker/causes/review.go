package causes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

const (
	// gathering is how long a review is held back, so that the runs that end meanwhile share it.
	gathering = 30 * time.Second
	// nextPeriod is when a lower count is reported again, since the alarm goes by each minute's highest.
	nextPeriod = time.Minute
	// lastLetter is how long after its last failure a message may reach the dead-letter queue.
	// SQS moves it only when it would be received again.
	lastLetter = 11 * time.Minute
	// reviewTime bounds a review's lease, and so how long a killed one holds up the next.
	reviewTime = 2 * time.Minute
	// clockSkew is how far the clocks of two invocations may differ.
	clockSkew = time.Second
)

// A Review asks for a look at a job's records. These names are in queued messages.
type Review struct {
	// At is the time that it must have seen. A later review that has ended does for it too.
	At time.Time `json:"at,omitzero"`
	// DeadLetters has the dead letters tried again afterwards.
	DeadLetters bool `json:"deadLetters,omitempty"`
}

// A Job is the part of a review that knows one job's records and requests.
type Job interface {
	// Survey reads the records. It adds those of the unrecorded failures whose subjects are still configured.
	Survey(ctx context.Context, unrecorded map[string]state.RunFailure, clean string) (Survey, error)
	// RetryDeadLetters leaves alone the work of the subjects that still fail.
	RetryDeadLetters(ctx context.Context, stillFails func(subject string) bool) error
}

// A Reviewer queues and does the reviews of one job.
type Reviewer struct {
	store  state.Store
	queue  queue.Queue
	report *telemetry.Reporter
	// noting lets one goroutine at a time write the Unrecorded record.
	// It is held across requests, so it is a channel: waiting for a mutex would stop the tests' clock.
	noting chan struct{}
}

// NewReviewer returns the reviewer of report's job. From then on, an event that report cannot deliver is a cause.
func NewReviewer(store state.Store, q queue.Queue, report *telemetry.Reporter) *Reviewer {
	r := &Reviewer{store: store, queue: q, report: report, noting: make(chan struct{}, 1)}
	report.Undelivered = func(ctx context.Context, err error) {
		r.Watch().Ran(ctx, Run{Subject: events, Unrecorded: err})
	}
	return r
}

func (r *Reviewer) send(ctx context.Context, delay time.Duration, review Review) error {
	type message struct {
		queue.Envelope
		Review Review `json:"review"`
	}
	return queue.Send(ctx, r.queue, delay, message{queue.Envelope{Action: queue.ActionReview}, review})
}

// Review announces the causes that have started or ended, unless another review has done so since it was asked for.
func (r *Reviewer) Review(ctx context.Context, job Job, asked Review) error {
	handle, err := load[state.Causes](ctx, r.store, state.CausesKey(r.report.Job))
	if err != nil {
		return err
	}
	rec := handle.Record
	covered := !asked.At.IsZero() && rec.Reviewed.After(asked.At.Add(clockSkew)) && len(rec.Unsent) == 0
	if !covered {
		// Taking the lease would put the record back after a destroy has removed it.
		// A destroy need not wait for the lease: a later save fails once the record is gone.
		if err := state.CheckRunning(ctx, r.store); err != nil {
			return err
		}
		leased, cancel := context.WithTimeout(ctx, reviewTime)
		defer cancel()
		if err := state.WithLease(leased, handle, func() error { return r.review(leased, job, handle, asked) }); err != nil {
			return err
		}
	}
	if !asked.DeadLetters {
		return nil
	}
	return job.RetryDeadLetters(ctx, func(subject string) bool {
		return slices.ContainsFunc(rec.Open, func(c state.Cause) bool {
			return !isVerdict(c.CauseID) && slices.Contains(c.Subjects, subject) // a verdict need not be what failed the letter
		})
	})
}

// review may be killed at any line. What must follow is queued before the save, and a notice is saved before it is emitted.
func (r *Reviewer) review(ctx context.Context, job Job, handle *state.Handle[state.Causes], asked Review) error {
	rec, began := handle.Record, time.Now().UTC()
	survey, err := r.survey(ctx, job, rec)
	if err != nil {
		return err
	}
	// A message that was to come at a set time stands for that time, even on a queue that hurries.
	seen, now := began, began
	if asked.At.After(began) {
		now = asked.At
	} else if !asked.At.IsZero() {
		seen = asked.At
	}
	c := compare(rec.Open, survey, seen.UTC().Truncate(time.Second), now.UTC().Truncate(time.Second))
	if err := r.followUp(ctx, c, now); err != nil {
		return err
	}
	r.report.Count(telemetry.FurtherCauses, c.further) // after the save, a kill would lose it
	rec.Open, rec.Unsent, rec.Clean = c.open, append(rec.Unsent, c.notices...), survey.Clean
	if len(c.notices) > 0 {
		if err := handle.Save(ctx); err != nil {
			return err
		}
	}
	r.report.Gauge(telemetry.Causes, count(rec.Open, state.Cause.Announced))
	for len(rec.Unsent) > 0 {
		if err := r.report.Put(ctx, eventOf(r.report.Deployment, r.report.Job, rec.Unsent[0])); err != nil {
			return fmt.Errorf("announcing a problem: %w", err)
		}
		rec.Unsent = rec.Unsent[1:]
	}
	rec.Reviewed = began
	return nil
}

// survey adds the failures that belong to no layer and no repository.
func (r *Reviewer) survey(ctx context.Context, job Job, rec *state.Causes) (Survey, error) {
	lost := state.CauseID{Code: state.CauseEventsLost}
	toldOfLoss := len(rec.Unsent) == 0 && slices.ContainsFunc(rec.Open, func(c state.Cause) bool { return c.CauseID == lost })
	if toldOfLoss { // that notice was an event too, so they arrive again
		if err := r.note(ctx, events, nil); err != nil {
			return Survey{}, err
		}
	}
	handle, err := load[state.Unrecorded](ctx, r.store, state.UnrecordedKey(r.report.Job))
	if err != nil {
		return Survey{}, err
	}
	unrecorded := maps.Clone(handle.Record.Failures)
	var own []Failure
	if run, failed := unrecorded[Sweep]; failed {
		own = append(own, FromRun(Sweep, "", "", run))
	}
	if run, failed := unrecorded[events]; failed {
		own = append(own, Failure{Cause: lost, Subject: events, Text: run.Failure})
	}
	delete(unrecorded, Sweep)
	delete(unrecorded, events)
	survey, err := job.Survey(ctx, unrecorded, rec.Clean)
	survey.Failures = append(survey.Failures, own...)
	return survey, err
}

// followUp queues the reviews that a change calls for.
func (r *Reviewer) followUp(ctx context.Context, c change, now time.Time) error {
	var errs []error
	after := func(delay time.Duration, deadLetters bool) {
		errs = append(errs, r.send(ctx, delay, Review{At: now.Add(delay), DeadLetters: deadLetters}))
	}
	if c.again {
		after(patience, false)
	}
	if c.recovered {
		after(nextPeriod, true)
	}
	if c.ended {
		after(lastLetter, true)
	}
	return errors.Join(errs...)
}

// load is state.Load, with the advice that fits a record that can be done without.
func load[T any, P state.Record[T]](ctx context.Context, store state.Store, key string) (*state.Handle[T], error) {
	handle, err := state.Load[T, P](ctx, store, key)
	if bad, ok := errors.AsType[*state.Unreadable](err); ok && !bad.Newer {
		bad.Fix = "delete it, and the problems that are open are announced again"
	}
	return handle, err
}
