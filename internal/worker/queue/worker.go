package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/telemetry"
)

// Envelope is embedded in a job's request type.
type Envelope struct {
	Action string `json:"action"`
	// Reply is set by a caller that waits for the result, and asks again if
	// the work is unfinished.
	Reply bool `json:"reply,omitempty"`
	// Hops counts how often the request has been put off with nothing done.
	// The functions opt out of Lambda's loop detection, so this is the bound.
	Hops int `json:"hops,omitempty"`
}

func (e *Envelope) envelope() *Envelope { return e }

// Repeatable implements Request for a sweep. A job's request type says which others are.
func (e Envelope) Repeatable() bool { return e.Action == ActionOf([]byte(Sweep)) }

// Request is a pointer to a job's request type.
type Request[T any] interface {
	*T
	envelope() *Envelope
	// Repeatable reports whether it is still right to do this days later, with nobody asking.
	// That holds for all that restock queues itself.
	Repeatable() bool
}

// Reply answers a request that asked for one.
type Reply[R any] struct {
	Result  R                `json:"result"`
	Error   string           `json:"error,omitempty"`
	Problem *problem.Problem `json:"problem,omitempty"`
	Wait    *retry.Later     `json:"wait,omitempty"`
}

// NewReply tells a failure from a wait. Ctx is the one that the work had.
func NewReply[R any](ctx context.Context, result R, err error) Reply[R] {
	reply := Reply[R]{Result: result, Wait: retry.AsLater(ctx, err)}
	if retry.Failed(ctx, err) {
		reply.Problem = problem.Of(err)
		reply.Error = reply.Problem.Text
	}
	return reply
}

// Err is the inverse of NewReply: nil, a *problem.Problem or a *retry.Later.
func (r Reply[R]) Err() error {
	switch {
	case r.Error != "":
		return problem.Restore(r.Error, r.Problem)
	case r.Wait != nil:
		return r.Wait
	}
	return nil
}

// A Job does the work of one invocation.
type Job[T any] interface {
	// Decode turns an event, or the body of a message, into requests.
	Decode(event []byte) ([]T, error)
	// Do serves one request. It returns a *retry.Later if it should be asked again.
	Do(ctx context.Context, request T) (result any, err error)
}

// Worker runs a job in Lambda, for events that come directly or through SQS.
type Worker[T any, P Request[T]] struct {
	Queue    Queue
	Parallel int // how many messages of a batch are worked on at once
	Log      *slog.Logger
	Report   *telemetry.Reporter
}

// Handle serves one invocation.
func (w Worker[T, P]) Handle(ctx context.Context, job Job[T], payload []byte) ([]byte, error) {
	work, cancel := deadline.Before(ctx, state.LeaseMargin)
	defer cancel()

	if messages := sqsMessages(payload); messages != nil {
		return json.Marshal(w.handleBatch(ctx, work, job, messages))
	}
	requests, err := job.Decode(payload)
	if err == nil && len(requests) == 1 && P(&requests[0]).envelope().Reply {
		result, err := w.do(work, job, requests[0])
		return json.Marshal(NewReply(work, result, err))
	}
	return []byte("null"), w.handleEvent(ctx, work, job, payload)
}

// sqsMessages returns nil for any other kind of event.
func sqsMessages(payload []byte) []events.SQSMessage {
	var batch events.SQSEvent
	if json.Unmarshal(payload, &batch) != nil || len(batch.Records) == 0 {
		return nil
	}
	if batch.Records[0].EventSource != "aws:sqs" {
		return nil
	}
	return batch.Records
}

func (w Worker[T, P]) handleBatch(ctx, work context.Context, job Job[T], messages []events.SQSMessage) events.SQSEventResponse {
	errs := parallel.Each(w.Parallel, messages, func(message events.SQSMessage) error {
		err := w.handleEvent(ctx, work, job, []byte(message.Body))
		if err != nil {
			w.retrySoon(ctx, message)
		}
		return err
	})
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, err := range errs {
		if err != nil {
			failure := events.SQSBatchItemFailure{ItemIdentifier: messages[i].MessageId}
			response.BatchItemFailures = append(response.BatchItemFailures, failure)
		}
	}
	return response
}

// handleEvent returns nil if the event is done with, or has been queued anew.
func (w Worker[T, P]) handleEvent(ctx, work context.Context, job Job[T], event []byte) error {
	var requests []T
	err := w.catch(ctx, func() (err error) {
		requests, err = job.Decode(event)
		return err
	})
	errs := []error{err}
	for _, request := range requests {
		_, err := w.do(work, job, request)
		wait := retry.AsLater(work, err)
		switch {
		case errors.Is(err, state.ErrStopped):
			w.Log.InfoContext(ctx, "dropped, since the deployment is being destroyed", "request", request)
		case wait != nil:
			errs = append(errs, w.putOff(ctx, request, wait))
		default:
			errs = append(errs, err)
		}
	}
	err = errors.Join(errs...)
	if err != nil {
		w.Log.ErrorContext(ctx, "failed", "requests", requests, "error", err)
		w.Report.Count(telemetry.Failed, 1)
	}
	return err
}

func (w Worker[T, P]) do(ctx context.Context, job Job[T], request T) (result any, err error) {
	err = w.catch(ctx, func() error {
		result, err = job.Do(ctx, request)
		return err
	})
	return result, err
}

// catch keeps a panic to the work that caused it, and logs where it happened.
func (w Worker[T, P]) catch(ctx context.Context, f func() error) error {
	err := parallel.Catch(f)
	if bug, ok := errors.AsType[*parallel.Panic](err); ok {
		w.Log.ErrorContext(ctx, "panic", "value", fmt.Sprint(bug.Value), "stack", bug.Stack)
	}
	return err
}

// putOff sends a fresh message, since every receive of the old one would count
// towards the dead-letter limit.
func (w Worker[T, P]) putOff(ctx context.Context, request T, wait *retry.Later) error {
	e := P(&request).envelope()
	if wait.Progress {
		e.Hops = 0
	}
	if e.Hops >= retry.MaxHops {
		return fmt.Errorf("giving up after %d attempts with no progress: %s", e.Hops, wait.Reason)
	}
	delay := wait.Delay(e.Hops)
	e.Hops++
	w.Log.InfoContext(ctx, "put off", "request", request, "reason", wait.Reason, "seconds", seconds(delay))
	return Send(ctx, w.Queue, delay, request)
}

var afterFailure = retry.Backoff{First: 30 * time.Second, Max: 16 * time.Minute}

// retrySoon shortens a failed message's wait, which is otherwise the function's timeout.
func (w Worker[T, P]) retrySoon(ctx context.Context, message events.SQSMessage) {
	receives, _ := strconv.Atoi(message.Attributes["ApproximateReceiveCount"])
	_, err := w.Queue.Client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &w.Queue.URL, ReceiptHandle: &message.ReceiptHandle,
		VisibilityTimeout: seconds(afterFailure.After(receives)),
	})
	if err != nil {
		w.Log.WarnContext(ctx, "the retry will wait for the queue's visibility timeout", "error", err)
	}
}
