package cloud

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// deadSuffix ends the name of a queue's dead-letter queue.
const deadSuffix = "-dead"

// DeadLetterURL returns the URL of the dead-letter queue.
func (q *Queue) DeadLetterURL() string { return q.URL + deadSuffix }

// SendDead puts an event in the dead-letter queue, as Lambda and EventBridge do when they give up.
func (q *Queue) SendDead(body string) {
	q.update(func() { q.dead = append(q.dead, q.newMessage(body, 0)) })
}

// Dead returns the messages in the dead-letter queue, hidden ones too.
func (q *Queue) Dead() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	var bodies []string
	for _, m := range q.dead {
		bodies = append(bodies, m.body)
	}
	return bodies
}

// countDead returns how many dead letters are visible, and how many hidden.
func (q *Queue) countDead() (visible, hidden int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.dead {
		if m.visible.After(time.Now()) {
			hidden++
		}
	}
	return len(q.dead) - hidden, hidden
}

func isDeadLetterURL(url string) bool { return strings.HasSuffix(url, deadSuffix) }

// deadLettersOf returns the queue whose dead-letter queue is at url.
func (q *request) deadLettersOf(url string) (*Queue, error) {
	queue := q.queues[strings.TrimSuffix(url, deadSuffix)]
	switch {
	case queue == nil:
		return nil, errNoQueue
	case !isDeadLetterURL(url):
		return nil, fail(http.StatusNotImplemented, "NotImplemented", "The sandbox serves that call only for a dead-letter queue.")
	}
	return queue, q.allow(queue.arn+deadSuffix, nil)
}

// receipt changes with each receive. Only the latest one is sure to work in SQS.
func (m *message) receipt() string { return m.id + "/" + strconv.Itoa(m.receives) }

// receiveMessage never waits. A short poll returns nothing, as SQS's may.
func (q *request) receiveMessage(in queueInput) (any, error) {
	queue, err := q.deadLettersOf(in.QueueURL)
	if err != nil {
		return nil, err
	}
	if in.MaxNumberOfMessages > 10 || in.WaitTimeSeconds > 20 || in.VisibilityTimeout < 0 || in.VisibilityTimeout > 43200 {
		return nil, fail(http.StatusBadRequest, "InvalidParameterValue", "A parameter is out of range.")
	}
	var messages []object
	queue.update(func() {
		for _, m := range queue.dead {
			if in.WaitTimeSeconds == 0 || len(messages) == max(in.MaxNumberOfMessages, 1) || m.visible.After(time.Now()) {
				continue
			}
			m.receives++
			m.visible = time.Now().Add(time.Duration(in.VisibilityTimeout) * time.Second)
			attributes := object{}
			if slices.Contains(in.MessageSystemAttributeNames, "SentTimestamp") {
				attributes["SentTimestamp"] = strconv.FormatInt(m.sent.UnixMilli(), 10)
			}
			messages = append(messages, object{"MessageId": m.id, "ReceiptHandle": m.receipt(), "Body": m.body, "Attributes": attributes})
		}
	})
	return object{"Messages": messages}, nil
}

func (q *request) deleteMessage(in queueInput) (any, error) {
	queue, err := q.deadLettersOf(in.QueueURL)
	if err != nil {
		return nil, err
	}
	queue.update(func() {
		queue.dead = slices.DeleteFunc(queue.dead, func(m *message) bool { return m.receipt() == in.ReceiptHandle })
	})
	return object{}, nil
}

func (q *request) changeDeadVisibility(in queueInput) (any, error) {
	queue, err := q.deadLettersOf(in.QueueURL)
	if err != nil {
		return nil, err
	}
	queue.update(func() {
		for _, m := range queue.dead {
			if m.receipt() == in.ReceiptHandle {
				m.visible = time.Now().Add(time.Duration(in.VisibilityTimeout) * time.Second)
			}
		}
	})
	return object{}, nil
}
