package cloud

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

// QueueOptions describe a queue.
type QueueOptions struct {
	Region      string
	Visibility  time.Duration
	MaxReceives int
	// MaxDelay, if set, cuts every wait short, so that nobody sits through a retry.
	MaxDelay time.Duration
}

// Queue is a standard queue with a dead-letter queue. Its receiving side is
// what an event source mapping uses, so it is Go rather than HTTP.
type Queue struct {
	URL string

	arn     string
	options QueueOptions
	mu      sync.Mutex
	changed chan struct{} // closed and replaced on every change
	serial  int
	waiting []*message
	taken   map[string]*message
	dead    []*message
}

type message struct {
	id, body string
	sent     time.Time
	visible  time.Time
	receives int
}

// CreateQueue creates a queue.
func (c *Cloud) CreateQueue(name string, options QueueOptions) *Queue {
	q := &Queue{
		URL: c.url + "/" + Account + "/" + name, arn: ARN("sqs", options.Region, name),
		options: options, changed: make(chan struct{}), taken: map[string]*message{},
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queues[q.URL] = q
	return q
}

// update changes the queue, and wakes those who wait on it.
func (q *Queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *Queue) after(d time.Duration) time.Time {
	if q.options.MaxDelay > 0 {
		d = min(d, q.options.MaxDelay)
	}
	return time.Now().Add(d)
}

// Send adds a message.
func (q *Queue) Send(body string, delay time.Duration) {
	q.update(func() { q.waiting = append(q.waiting, q.newMessage(body, delay)) })
}

func (q *Queue) newMessage(body string, delay time.Duration) *message {
	q.serial++
	return &message{id: strconv.Itoa(q.serial), body: body, sent: time.Now(), visible: q.after(delay)}
}

// Receive waits for up to limit messages. It returns none once ctx has ended.
func (q *Queue) Receive(ctx context.Context, limit int) []events.SQSMessage {
	for ctx.Err() == nil {
		batch, next, changed := q.take(limit)
		if batch != nil {
			return batch
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(next):
		}
	}
	return nil
}

func (q *Queue) take(limit int) (batch []events.SQSMessage, next time.Duration, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now, next := time.Now(), time.Hour
	q.waiting = slices.DeleteFunc(q.waiting, func(m *message) bool {
		if len(batch) == limit || m.visible.After(now) {
			next = min(next, m.visible.Sub(now))
			return false
		}
		m.receives++
		m.visible, q.taken[m.id] = q.after(q.options.Visibility), m
		batch = append(batch, events.SQSMessage{
			MessageId: m.id, ReceiptHandle: m.id, Body: m.body, EventSource: "aws:sqs", EventSourceARN: q.arn,
			Attributes: map[string]string{"ApproximateReceiveCount": strconv.Itoa(m.receives)},
		})
		return true
	})
	return batch, next, q.changed
}

// Finish deletes a received message, or leaves it to be received again.
func (q *Queue) Finish(id string, succeeded bool) {
	q.update(func() {
		m := q.taken[id]
		switch delete(q.taken, id); {
		case succeeded:
		case m.receives >= q.options.MaxReceives:
			m.visible = time.Now()
			q.dead = append(q.dead, m)
		default:
			q.waiting = append(q.waiting, m)
		}
	})
}

// Drain waits until the queue is empty and nothing is in flight.
func (q *Queue) Drain(ctx context.Context) error {
	for {
		q.mu.Lock()
		left, changed := len(q.waiting)+len(q.taken), q.changed
		q.mu.Unlock()
		if left == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var sqsOperations = map[string]operation{
	"ReceiveMessage": op((*request).receiveMessage), "DeleteMessage": op((*request).deleteMessage),
	"SendMessageBatch": op((*request).sendMessageBatch), "ChangeMessageVisibility": op((*request).changeVisibility),
	"GetQueueAttributes": op((*request).getQueueAttributes),
}

type queueInput struct {
	QueueURL, ReceiptHandle string
	VisibilityTimeout       int
	AttributeNames          []string
	Entries                 []struct {
		ID, MessageBody string
		DelaySeconds    int
	}

	MaxNumberOfMessages, WaitTimeSeconds int
	MessageSystemAttributeNames          []string
}

var errNoQueue = fail(http.StatusBadRequest, "QueueDoesNotExist", "The specified queue does not exist.")

func (q *request) queue(url string) (*Queue, error) {
	if q.queues[url] == nil {
		return nil, errNoQueue
	}
	return q.queues[url], q.allow(q.queues[url].arn, nil)
}

func (q *request) sendMessageBatch(in queueInput) (any, error) {
	queue, err := q.queue(in.QueueURL)
	if err != nil {
		return nil, err
	}
	if len(in.Entries) < 1 || len(in.Entries) > 10 {
		return nil, fail(http.StatusBadRequest, "TooManyEntriesInBatchRequest", "Give 1 to 10 entries")
	}
	var sent, failed []object
	for _, e := range in.Entries {
		if e.DelaySeconds < 0 || e.DelaySeconds > 900 {
			failed = append(failed, object{"Id": e.ID, "Code": "InvalidParameterValue", "SenderFault": true})
			continue
		}
		queue.Send(e.MessageBody, time.Duration(e.DelaySeconds)*time.Second)
		sent = append(sent, object{"Id": e.ID, "MessageId": q.nextID()})
	}
	return object{"Successful": sent, "Failed": failed}, nil
}

func (q *request) changeVisibility(in queueInput) (any, error) {
	if isDeadLetterURL(in.QueueURL) {
		return q.changeDeadVisibility(in)
	}
	queue, err := q.queue(in.QueueURL)
	if err != nil {
		return nil, err
	}
	queue.update(func() {
		if m := queue.taken[in.ReceiptHandle]; m != nil {
			m.visible = queue.after(time.Duration(in.VisibilityTimeout) * time.Second)
		}
	})
	return object{}, nil
}

func (q *request) getQueueAttributes(in queueInput) (any, error) {
	find, dead := q.queue, isDeadLetterURL(in.QueueURL)
	if dead {
		find = q.deadLettersOf
	}
	queue, err := find(in.QueueURL)
	if err != nil {
		return nil, err
	}
	visible, hidden := queue.countDead()
	attributes := object{}
	for _, name := range in.AttributeNames {
		switch {
		case dead && name == "ApproximateNumberOfMessages":
			attributes[name] = strconv.Itoa(visible)
		case dead && name == "ApproximateNumberOfMessagesNotVisible":
			attributes[name] = strconv.Itoa(hidden)
		case !dead && name == "RedrivePolicy":
			attributes[name] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, queue.arn+deadSuffix, queue.options.MaxReceives)
		default:
			return nil, fail(http.StatusNotImplemented, "NotImplemented", "The sandbox does not serve that attribute of this queue.")
		}
	}
	return object{"Attributes": attributes}, nil
}
