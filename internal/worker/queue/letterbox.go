package queue

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/state"
)

const (
	// maxReceives bounds one pass at 10,000 letters. SQS lets a queue hide 120,000.
	maxReceives = 1000
	// pollSeconds makes a receive a long poll. A short one asks only some of SQS's servers, and so misses messages.
	pollSeconds = 2
)

// A letter is a message in a dead-letter queue.
type letter struct {
	id, receipt, body string
	// sent is when it was first queued, in milliseconds. SQS counts its retention from then.
	sent int64
}

// A letterBox is a dead-letter queue, and the letters that it has handed out.
type letterBox struct {
	client *sqs.Client
	url    string
	// held is keyed by ID. SQS can deliver one message twice, which must not be taken for a copy.
	held map[string]letter
}

// Length returns SQS's estimates of how many messages wait in a queue, and how many have been received and are hidden.
func Length(ctx context.Context, client *sqs.Client, url string) (visible, hidden int, err error) {
	names := []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
	}
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: names})
	if err != nil {
		return 0, 0, err
	}
	for i, count := range []*int{&visible, &hidden} {
		text := out.Attributes[string(names[i])]
		if *count, err = strconv.Atoi(text); err != nil {
			return 0, 0, fmt.Errorf("SQS gave %q as the queue's length", text)
		}
	}
	return visible, hidden, nil
}

// receive takes letters for up to half the time that is left, and reports whether it got all.
// They are hidden until the invocation's deadline, so after a kill they come back by themselves.
func (b *letterBox) receive(ctx context.Context) (all bool, err error) {
	end, ok := ctx.Deadline()
	if !ok {
		end = time.Now().Add(maxDelay)
	}
	halfway := time.Now().Add(time.Until(end) / 2)
	for range maxReceives {
		out, err := b.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &b.url, MaxNumberOfMessages: 10, WaitTimeSeconds: pollSeconds,
			VisibilityTimeout:           seconds(time.Until(end) + state.LeaseMargin),
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp},
		})
		if err != nil {
			return false, fmt.Errorf("receiving dead letters: %w", err)
		}
		for _, m := range out.Messages {
			l := letter{id: aws.ToString(m.MessageId), receipt: aws.ToString(m.ReceiptHandle), body: aws.ToString(m.Body)}
			l.sent, _ = strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64) // or the oldest
			b.held[l.id] = l
		}
		if all = len(out.Messages) == 0; all || time.Now().After(halfway) {
			break
		}
	}
	return all, nil
}

// newestFirst breaks ties by ID, so that two reviews that hold the same letters keep the same one.
func (b *letterBox) newestFirst() []letter {
	return slices.SortedFunc(maps.Values(b.held), func(x, y letter) int {
		return cmp.Or(cmp.Compare(y.sent, x.sent), cmp.Compare(x.id, y.id))
	})
}

func (b *letterBox) delete(ctx context.Context, letters ...letter) error {
	errs := parallel.Each(parallelCalls, letters, func(l letter) error {
		_, err := b.client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &b.url, ReceiptHandle: &l.receipt})
		return err
	})
	for i, err := range errs {
		if err == nil {
			delete(b.held, letters[i].id)
		}
	}
	if err := cmp.Or(errs...); err != nil {
		return fmt.Errorf("deleting a dead letter: %w", err)
	}
	return nil
}

// release lets the next review have the letters that were not deleted.
func (b *letterBox) release(ctx context.Context) error {
	return cmp.Or(parallel.Each(parallelCalls, slices.Collect(maps.Values(b.held)), func(l letter) error {
		_, err := b.client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: &b.url, ReceiptHandle: &l.receipt})
		return err
	})...)
}
