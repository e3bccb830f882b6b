// Package queue moves a job's work through SQS.
package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/restock/restock/internal/base/parallel"
)

// Sweep is the request that starts a run of either job.
const Sweep = `{"action":"sweep"}`

// maxDelay is the longest that SQS holds a message back.
const maxDelay = 15 * time.Minute

// parallelCalls is how many calls to SQS are made at once.
const parallelCalls = 8

// Queue is a standard SQS queue.
type Queue struct {
	Client *sqs.Client
	URL    string
	// DeadLetterURL is where its messages go when they are given up. Only RetryDeadLetters needs it.
	DeadLetterURL string
}

// Send queues each message as JSON, to be delivered after delay.
func Send[T any](ctx context.Context, q Queue, delay time.Duration, messages ...T) error {
	batches := slices.Collect(slices.Chunk(messages, 10))
	errs := parallel.Each(parallelCalls, batches, func(batch []T) error { return sendBatch(ctx, q, delay, batch) })
	return cmp.Or(errs...)
}

func sendBatch[T any](ctx context.Context, q Queue, delay time.Duration, batch []T) error {
	in := &sqs.SendMessageBatchInput{QueueUrl: &q.URL}
	for i, message := range batch {
		body, err := json.Marshal(message)
		if err != nil {
			return err
		}
		in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{
			Id: new(strconv.Itoa(i)), MessageBody: new(string(body)), DelaySeconds: seconds(min(delay, maxDelay)),
		})
	}
	out, err := q.Client.SendMessageBatch(ctx, in)
	if err != nil {
		return fmt.Errorf("queueing work: %w", err)
	}
	if len(out.Failed) > 0 {
		return fmt.Errorf("queueing work: %s: %s", aws.ToString(out.Failed[0].Code), aws.ToString(out.Failed[0].Message))
	}
	return nil
}

func seconds(d time.Duration) int32 { return int32((d + time.Second - 1) / time.Second) }
