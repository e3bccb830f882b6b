// Package worker is what the three Lambda functions have in common: their
// settings, their limits and their start.
package worker

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

// Spec is how a function is deployed, by the construct and by the sandbox alike.
type Spec struct {
	Name      string
	Timeout   time.Duration
	MemoryMiB int
	// Workers is how many invocations its queue may run at once. With the
	// schedules and the custom resource, the defaults stay under a new account's quota of 10.
	Workers int
}

// The three functions.
var (
	LayerPublisher = Spec{Name: "layer-publisher", Timeout: 10 * time.Minute, MemoryMiB: 1024, Workers: 2}
	ImageMirror    = Spec{Name: "image-mirror", Timeout: 15 * time.Minute, MemoryMiB: 512, Workers: 4}
	StackLifecycle = Spec{Name: "stack-lifecycle", Timeout: 15 * time.Minute, MemoryMiB: 256, Workers: 1}
)

// Configured returns the spec as a configuration has it deployed.
func (s Spec) Configured(cfg *config.Config) Spec {
	if s.Name == ImageMirror.Name && cfg.Mirror.Workers != 0 {
		s.Workers = cfg.Mirror.Workers
	}
	return s
}

// Visibility is how long the function's queue hides a message that it has handed
// out. Lambda allows no less, and by then a killed invocation's leases end.
func (s Spec) Visibility() time.Duration { return s.Timeout }

// All lists the functions.
var All = []Spec{LayerPublisher, ImageMirror, StackLifecycle}

// ActionConfirm is how stack-lifecycle asks image-mirror which images upstream can still serve.
const ActionConfirm = "confirm"

// How the queues deliver.
const (
	BatchSize   = 10
	MaxReceives = 5
)

// Settings are a function's environment variables.
type Settings struct {
	Name    string
	Account string
	Config  string // s3://BUCKET/KEY of the configuration's asset, which names its copy
	Bucket  string // for zips
	Queue   string // URL
	// DeadLetters is the URL of Queue's dead-letter queue.
	DeadLetters string
	// Lifecycle is the name of stack-lifecycle, which creates a requested repository.
	Lifecycle string
	// Workers is how many invocations share AWS's rate limits. With none,
	// requests are not paced.
	Workers string
}

func (s *Settings) fields() map[string]*string {
	return map[string]*string{
		"RESTOCK_NAME": &s.Name, "RESTOCK_ACCOUNT": &s.Account, "RESTOCK_CONFIG": &s.Config,
		"RESTOCK_BUCKET": &s.Bucket, "RESTOCK_QUEUE": &s.Queue, "RESTOCK_WORKERS": &s.Workers,
		"RESTOCK_LIFECYCLE": &s.Lifecycle, "RESTOCK_DEAD_LETTERS": &s.DeadLetters,
	}
}

// Variables returns the settings that are set, by variable name.
func (s Settings) Variables() map[string]string {
	vars := map[string]string{}
	for name, value := range s.fields() {
		if *value != "" {
			vars[name] = *value
		}
	}
	return vars
}

// Env is everything a function is built from.
type Env struct {
	Settings
	AWS     aws.Config
	Log     *slog.Logger
	Metrics io.Writer
}

// Start builds a function from the environment and serves invocations for ever.
// Build must make no request: a failure here reaches no metric, and leaves
// messages to wait out the queue's visibility timeout.
func Start[H lambda.Handler](build func(context.Context, Env) (H, error)) {
	ctx := context.Background()
	env := Env{Log: slog.New(slog.NewJSONHandler(os.Stdout, nil)), Metrics: os.Stdout}
	for name, value := range env.fields() {
		*value = os.Getenv(name)
	}
	var handler H
	var err error
	if env.AWS, err = awsx.Load(ctx); err == nil {
		handler, err = build(ctx, env)
	}
	if err != nil {
		env.Log.Error("cannot start", "error", err)
		os.Exit(1)
	}
	lambda.Start(handler)
}

// Peers returns Workers as a number.
func (e Env) Peers() int {
	n, _ := strconv.Atoi(e.Workers)
	return n
}

// WorkBucket returns the deployment's work bucket in the client's region.
func (e Env) WorkBucket(client *s3.Client) state.Bucket {
	return state.Bucket{Client: client, Name: state.WorkBucket(e.Name, e.Account, client.Options().Region), Owner: e.Account}
}

// OwnQueue returns the queue that feeds the function.
func (e Env) OwnQueue() queue.Queue {
	return queue.Queue{Client: sqs.NewFromConfig(e.AWS), URL: e.Queue, DeadLetterURL: e.DeadLetters}
}

// Reporter returns a reporter for one of the deployment's jobs.
func (e Env) Reporter(job string) *telemetry.Reporter {
	return &telemetry.Reporter{Deployment: e.Name, Job: job, Metrics: e.Metrics, Bus: eventbridge.NewFromConfig(e.AWS), Log: e.Log}
}
