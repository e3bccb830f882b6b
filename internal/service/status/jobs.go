package status

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

// queueTimeout keeps an SQS that cannot be reached from holding up the rest.
const queueTimeout = 10 * time.Second

// Job is how one of the two workers is doing. Nothing in it counts as needing
// a person: scripts go by that, and the alarms already watch both facts.
type Job struct {
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	// Swept is when a sweep last queued all its work. It is zero if none has left a mark.
	Swept time.Time `json:"swept,omitzero"`
	// Overdue is set if that was over two periods ago.
	Overdue     bool        `json:"overdue"`
	DeadLetters DeadLetters `json:"deadLetters"`
}

// DeadLetters is a job's dead-letter queue.
type DeadLetters struct {
	URL string `json:"url,omitempty"`
	// Count is SQS's estimate. It is nil if the queue could not be read, and Error says why.
	Count  *int   `json:"count"`
	Error  string `json:"error,omitempty"`
	Denied bool   `json:"denied,omitempty"`
}

// ReadJobs adds the jobs to the report, that of the layers first.
func (r *Report) ReadJobs(ctx context.Context, d *service.Deployment) error {
	swept, err := d.Work.LastSweeps(ctx)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	client := sqs.NewFromConfig(d.AWS)
	read := func(name, schedule, queue string) Job {
		job := Job{Name: name, Schedule: schedule, Swept: swept[name], DeadLetters: readDeadLetters(asking, client, queue)}
		if period, periodic := config.Period(schedule); periodic && !job.Swept.IsZero() {
			job.Overdue = time.Since(job.Swept) > 2*period
		}
		return job
	}
	r.Jobs = []Job{
		read(worker.LayerPublisher.Name, d.Deployed.Layers.Schedule, d.Properties.LayerQueue),
		read(worker.ImageMirror.Name, d.Deployed.Mirror.Schedule, d.Properties.MirrorQueue),
	}
	return ctx.Err()
}

func readDeadLetters(ctx context.Context, client *sqs.Client, workQueue string) DeadLetters {
	url, err := deadLetterURL(ctx, client, workQueue)
	if err != nil {
		return unreadQueue("", err)
	}
	// A review hides the letters while it retries them.
	visible, hidden, err := queue.Length(ctx, client, url)
	if err != nil {
		return unreadQueue(url, err)
	}
	return DeadLetters{URL: url, Count: new(visible + hidden)}
}

func unreadQueue(url string, err error) DeadLetters {
	return DeadLetters{URL: url, Error: problem.Explain(err), Denied: awsx.IsDenied(err)}
}

// deadLetterURL asks the work queue, since no record names its dead-letter queue.
func deadLetterURL(ctx context.Context, client *sqs.Client, queue string) (string, error) {
	redrive, err := attribute(ctx, client, queue, types.QueueAttributeNameRedrivePolicy)
	if err != nil {
		return "", err
	}
	var policy struct{ DeadLetterTargetArn string }
	decodeErr := json.Unmarshal([]byte(redrive), &policy)
	target, err := arn.Parse(policy.DeadLetterTargetArn)
	if decodeErr != nil || err != nil {
		return "", errors.New("the work queue names no dead-letter queue; put its redrive policy back")
	}
	// SQS keeps the two in one account and region, so their URLs differ only in the name.
	return strings.TrimSuffix(queue, path.Base(queue)) + target.Resource, nil
}

func attribute(ctx context.Context, client *sqs.Client, queue string, name types.QueueAttributeName) (string, error) {
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &queue, AttributeNames: []types.QueueAttributeName{name},
	})
	if err != nil {
		return "", err
	}
	return out.Attributes[string(name)], nil
}
