package causes

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

const (
	// fresh is how long the runs of one invocation go by one read of what is failing.
	// It is shorter than the first retry, and than the patience after which a review looks again.
	fresh = 10 * time.Second
	// maxFailure bounds an unrecorded failure's message.
	maxFailure = 500
)

var betweenWriters = retry.Backoff{First: 50 * time.Millisecond, Max: 500 * time.Millisecond}

// A Run is how one piece of work has ended.
type Run struct {
	Subject string
	// Key is that of a layer's zip.
	Key string
	// Failing is set if the subject's record holds a failure now.
	Failing bool
	// Unrecorded is a failure that the record does not hold.
	Unrecorded error
	// Succeeded is set if the run shows that an earlier unrecorded failure is over.
	Succeeded bool
}

// A Watch queues a review after each run of one invocation that may have begun or ended a cause.
type Watch struct {
	*Reviewer
	turn chan struct{} // a lock, like noting
	read time.Time
	// listed are the subjects of the open causes, and noted those with an unrecorded failure.
	listed, noted []string
}

// Watch returns a watch for one invocation. It reads nothing yet.
func (r *Reviewer) Watch() *Watch { return &Watch{Reviewer: r, turn: make(chan struct{}, 1)} }

// Ran takes note of a run, even if ctx has ended. A sweep that succeeded always gets a review.
// This is no part of the work, so a failure is only logged: the next sweep makes up for it.
func (w *Watch) Ran(ctx context.Context, run Run) {
	ctx, cancel := deadline.Grace(ctx, state.LeaseMargin/4)
	defer cancel()
	if err := w.ran(ctx, run); err != nil && !errors.Is(err, state.ErrStopped) {
		w.report.Log.WarnContext(ctx, "a notice of this run may wait for the next sweep", "subject", run.Subject, "error", err)
	}
}

func (w *Watch) ran(ctx context.Context, run Run) error {
	listed, noted, err := w.lookUp(ctx, run.Subject)
	switch {
	case run.Unrecorded != nil:
		p := problem.Of(run.Unrecorded)
		err = w.note(ctx, run.Subject, &state.RunFailure{Failure: text.Truncate(p.Text, maxFailure), Problem: *p, Key: run.Key})
	case noted && run.Succeeded:
		err = w.note(ctx, run.Subject, nil)
	}
	swept := run.Subject == Sweep && run.Succeeded
	if swept || listed || noted || run.Failing || run.Unrecorded != nil {
		return errors.Join(err, w.send(ctx, gathering, Review{At: time.Now().UTC(), DeadLetters: swept}))
	}
	return err
}

func (w *Watch) lookUp(ctx context.Context, subject string) (listed, noted bool, err error) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	if time.Since(w.read) > fresh {
		if err := w.refresh(ctx); err != nil {
			return false, false, err
		}
	}
	return slices.Contains(w.listed, subject), slices.Contains(w.noted, subject), nil
}

func (w *Watch) refresh(ctx context.Context) error {
	began := time.Now()
	causes, err := load[state.Causes](ctx, w.store, state.CausesKey(w.report.Job))
	if err != nil {
		return err
	}
	unrecorded, err := load[state.Unrecorded](ctx, w.store, state.UnrecordedKey(w.report.Job))
	if err != nil {
		return err
	}
	w.read, w.listed, w.noted = began, nil, nil
	for _, cause := range causes.Record.Open {
		w.listed = append(w.listed, cause.Subjects...)
	}
	for subject := range unrecorded.Record.Failures {
		w.noted = append(w.noted, subject)
	}
	return nil
}

// note saves a subject's unrecorded failure or, for nil, that it has none. It writes only what is news.
func (r *Reviewer) note(ctx context.Context, subject string, failure *state.RunFailure) error {
	r.noting <- struct{}{}
	defer func() { <-r.noting }()
	return betweenWriters.Do(ctx, func(int) (again bool, err error) {
		handle, err := load[state.Unrecorded](ctx, r.store, state.UnrecordedKey(r.report.Job))
		if err != nil {
			return false, err
		}
		rec := handle.Record
		old, had := rec.Failures[subject]
		switch {
		case failure == nil && !had, failure != nil && had && old.Problem.Kind() == failure.Problem.Kind():
			return false, nil
		case failure == nil:
			delete(rec.Failures, subject)
		case rec.Failures == nil:
			rec.Failures = map[string]state.RunFailure{subject: *failure}
		default:
			rec.Failures[subject] = *failure
		}
		if err := state.CheckRunning(ctx, r.store); err != nil {
			return false, err
		}
		err = handle.Save(ctx)
		return errors.Is(err, state.ErrConflict), err
	})
}

// Swept is Ran for a sweep that ended with err.
func (w *Watch) Swept(ctx context.Context, err error) {
	run := Run{Subject: Sweep, Succeeded: err == nil}
	if retry.Failed(ctx, err) {
		run.Unrecorded = err
	}
	w.Ran(ctx, run)
}
