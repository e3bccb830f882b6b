package queue

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/state"
)

// ActionReview is the request that calls RetryDeadLetters, in either job.
const ActionReview = "review"

// settling is how long SQS's counts may lag, and Lambda may use a function's old environment.
const settling = time.Minute

// RetryDeadLetters does the work of each dead letter again, and deletes the letters whose work is done.
// Of work that fails it keeps the newest letter. Work that stillFails names is not even tried, which spares upstream.
//
// Letters that stay are no error. It returns a *retry.Later if another call may clear more of them.
func (w Worker[T, P]) RetryDeadLetters(ctx context.Context, job Job[T], stillFails func(T) bool) error {
	if w.Queue.DeadLetterURL == "" {
		return &retry.Later{Reason: "the function still has its environment from before an upgrade", Until: time.Now().Add(settling)}
	}
	box := &letterBox{client: w.Queue.Client, url: w.Queue.DeadLetterURL, held: map[string]letter{}}
	visible, hidden, err := Length(ctx, box.client, box.url)
	if err != nil || visible+hidden == 0 {
		return err
	}
	defer func() {
		grace, cancel := deadline.Grace(ctx, state.LeaseMargin/4)
		defer cancel()
		if err := box.release(grace); err != nil {
			w.Log.WarnContext(ctx, "dead letters stay hidden until this invocation's deadline", "error", err)
		}
	}()
	all, err := box.receive(ctx)
	if err != nil {
		return err
	}
	received := len(box.held)
	pass := letterPass[T, P]{Worker: w, job: job, stillFails: stillFails, box: box, outcomes: map[string]error{}}
	wait := pass.run(ctx)
	cleared := received - len(box.held)
	w.Log.InfoContext(ctx, "retried dead letters", "cleared", cleared, "kept", len(box.held))
	switch later := retry.AsLater(ctx, wait); {
	case later != nil:
		return &retry.Later{Reason: later.Reason, Progress: later.Progress || cleared > 0}
	case wait != nil:
		return wait
	case !all && cleared > 0:
		return &retry.Later{Reason: "there are more dead letters", Progress: true}
	case all && received < visible+hidden:
		// Another review has them, or had them when it was killed. Or the count lags.
		return &retry.Later{Reason: "SQS counts dead letters that it did not hand out", Until: time.Now().Add(settling)}
	}
	return nil
}

// errKept is the outcome of a request that was not tried.
var errKept = retry.Failure("not tried")

// A letterPass goes once through the letters that were received.
type letterPass[T any, P Request[T]] struct {
	Worker[T, P]
	job        Job[T]
	stillFails func(T) bool
	box        *letterBox
	// outcomes has each request's, since letters that differ can share one.
	outcomes map[string]error
}

// lostWork is the letters that ask for the same.
type lostWork[T any] struct {
	requests []T
	// unknown is set if this version cannot read what they ask for, though another might.
	unknown bool
	letters []letter
}

// run returns a failure of SQS, or a reason to go on soon.
func (p letterPass[T, P]) run(ctx context.Context) error {
	works := p.group(ctx)
	var copies []letter
	for _, work := range works {
		copies = append(copies, work.letters[1:]...)
	}
	if err := p.box.delete(ctx, copies...); err != nil {
		return err
	}
	// In a fixed order, work that fails slowly could use up every invocation.
	rand.Shuffle(len(works), func(i, j int) { works[i], works[j] = works[j], works[i] })
	var unfinished error
	for _, work := range works {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err := p.redo(ctx, work)
		wait := retry.AsLater(ctx, err)
		switch {
		case errors.Is(err, state.ErrStopped):
			return err
		case err == nil:
			if err := p.box.delete(ctx, work.letters[0]); err != nil {
				return err
			}
		case wait != nil && (wait.Leased || wait.Progress || wait.Until.IsZero()):
			// Any other wait is for a time that upstream has named, and is left to the next sweep's review.
			unfinished = wait
		}
	}
	return unfinished
}

// group puts the newest letter of each work first. SQS keeps that one the longest.
func (p letterPass[T, P]) group(ctx context.Context) []lostWork[T] {
	works := map[string]lostWork[T]{}
	for _, l := range p.box.newestFirst() {
		work := p.read(ctx, l)
		key := identify[T, P](work.requests...)
		if work.unknown {
			key = "unknown " + l.body
		}
		work.letters = works[key].letters
		work.letters = append(work.letters, l)
		works[key] = work
	}
	return slices.Collect(maps.Values(works))
}

// read decodes a letter. Whether SQS, Lambda or EventBridge gave it up, its body is the event as it was sent.
func (p letterPass[T, P]) read(ctx context.Context, l letter) (work lostWork[T]) {
	err := p.catch(ctx, func() (err error) {
		work.requests, err = p.job.Decode([]byte(l.body))
		return err
	})
	_, bug := errors.AsType[*parallel.Panic](err)
	switch {
	case err == nil:
	case bug || ActionOf([]byte(l.body)) != "":
		p.Log.WarnContext(ctx, "keeping a dead letter that this version cannot read", "body", l.body, "error", err)
		return lostWork[T]{unknown: true}
	default:
		// No version could do anything for it, so the log keeps it instead.
		p.Log.WarnContext(ctx, "dropping a dead letter that is no request", "body", l.body, "error", err)
	}
	return work
}

// identify returns the same text for requests that ask for the same.
func identify[T any, P Request[T]](requests ...T) string {
	plain := append([]T{}, requests...)
	for i := range plain {
		P(&plain[i]).envelope().Hops = 0
	}
	text, _ := json.Marshal(plain) // requests are what Send encodes
	return string(text)
}

func (p letterPass[T, P]) redo(ctx context.Context, work lostWork[T]) error {
	if work.unknown {
		return errKept
	}
	var errs []error
	for _, request := range work.requests {
		key := identify[T, P](request)
		if _, tried := p.outcomes[key]; !tried {
			p.outcomes[key] = p.try(ctx, request)
		}
		errs = append(errs, p.outcomes[key])
	}
	return errors.Join(errs...)
}

func (p letterPass[T, P]) try(ctx context.Context, request T) error {
	switch {
	case P(&request).envelope().Action == ActionReview:
		return nil // the caller is one
	case !P(&request).Repeatable():
		p.Log.WarnContext(ctx, "keeping a dead letter that is unsafe to repeat; run its command if it is still wanted, and delete it",
			"request", request)
		return errKept
	case p.stillFails(request):
		return errKept
	}
	_, err := p.do(ctx, p.job, request)
	if retry.Failed(ctx, err) {
		p.Log.WarnContext(ctx, "a dead letter still fails", "request", request, "error", err)
	}
	return err
}
