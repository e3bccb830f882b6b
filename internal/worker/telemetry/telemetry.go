// Package telemetry tells the outside what a function did: metrics and events.
package telemetry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/restock/restock/internal/base/deadline"
)

// Namespace is the metrics' namespace and the events' source.
const Namespace = "restock"

// The dimensions of every metric. Neither grows with the configuration.
const (
	DeploymentDimension = "Deployment"
	JobDimension        = "Job"
)

// The values of JobDimension.
const (
	LayersJob = "layers"
	MirrorJob = "mirror"
)

// The metrics of each job.
const (
	Finished = "Finished" // layers or repositories that a run got to the end of
	Changed  = "Changed"  // layer versions published, or tags copied
	Failed   = "Failed"   // failures and refusals
	Causes   = "Causes"   // causes of failure that a review found open; zero is reported too
	// FurtherCauses counts the causes that were announced while another already was.
	FurtherCauses = "FurtherCauses"
)

// The detail types of the events that tell of a cause. Each has plain sentences in detail.message.
const (
	ProblemStarted = "Problem Started"
	ProblemEnded   = "Problem Ended"
)

// An Event is the detail of an EventBridge event.
type Event interface {
	DetailType() string
}

// Reporter reports for one job of one deployment. A nil Reporter reports nothing.
type Reporter struct {
	Deployment, Job string
	Metrics         io.Writer // CloudWatch reads metrics out of the function's log
	Bus             *eventbridge.Client
	Log             *slog.Logger
	// Undelivered, if set, is told when Emit has lost events.
	Undelivered func(context.Context, error)
}

// Count adds to a metric.
func (r *Reporter) Count(metric string, n int) {
	if n != 0 {
		r.Gauge(metric, n)
	}
}

// Gauge reports a metric's value, even zero, in CloudWatch's embedded metric format.
func (r *Reporter) Gauge(metric string, n int) {
	if r == nil {
		return
	}
	type object = map[string]any
	line, _ := json.Marshal(object{ // strings and numbers always encode
		"_aws": object{"Timestamp": time.Now().UnixMilli(), "CloudWatchMetrics": []object{{
			"Namespace":  Namespace,
			"Dimensions": [][]string{{DeploymentDimension, JobDimension}},
			"Metrics":    []object{{"Name": metric, "Unit": "Count"}},
		}}},
		DeploymentDimension: r.Deployment, JobDimension: r.Job, metric: n,
	})
	fmt.Fprintf(r.Metrics, "%s\n", line)
}

// Emit puts events on the default bus. The work they tell of is done, so a
// failure here is logged and counted but does not fail it.
func (r *Reporter) Emit(ctx context.Context, events ...Event) {
	if r == nil {
		return
	}
	ctx, cancel := deadline.Grace(ctx, 3*time.Second)
	defer cancel()
	var lost error
	for batch := range slices.Chunk(events, 10) {
		if err := r.Put(ctx, batch...); err != nil {
			r.Log.ErrorContext(ctx, "events were not delivered", "count", len(batch), "error", err)
			r.Count(Failed, 1)
			lost = err
		}
	}
	if lost != nil && r.Undelivered != nil {
		r.Undelivered(ctx, lost)
	}
}

// Put puts up to ten events on the default bus, for a caller that tries again if that fails.
func (r *Reporter) Put(ctx context.Context, events ...Event) error {
	var in eventbridge.PutEventsInput
	for _, event := range events {
		fields, err := json.Marshal(event)
		if err != nil {
			return err
		}
		detail := fmt.Sprintf(`{"deployment":%q,%s`, r.Deployment, fields[1:])
		in.Entries = append(in.Entries, types.PutEventsRequestEntry{Source: new(Namespace), DetailType: new(event.DetailType()), Detail: &detail})
	}
	out, err := r.Bus.PutEvents(ctx, &in)
	if err != nil {
		return err
	}
	for _, entry := range out.Entries {
		if entry.ErrorCode != nil {
			return fmt.Errorf("%s: %s", *entry.ErrorCode, aws.ToString(entry.ErrorMessage))
		}
	}
	return nil
}
