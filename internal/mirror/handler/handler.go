// Package handler is the image-mirror function. It decodes an event, hands the
// work to package mirror, and queues what must follow.
package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/causes"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

// markerInterval is how often a long copy checks whether a destroy is waiting for it.
const markerInterval = 20 * time.Second

// The actions of a Request.
const (
	ActionSweep = "sweep" // queue a copy for every repository
	ActionCopy  = "copy"  // bring one repository up to date
	// ActionRequest brings in the image of an Ask.
	ActionRequest = "request"
	// ActionEnsure copies what is missing, and ActionImages only looks. Both return Images, and are never queued.
	ActionEnsure = "ensure"
	ActionImages = "images"
)

// Request is one piece of work for the function.
type Request struct {
	queue.Envelope
	Repository string `json:"repository,omitempty"`
	// Region, if set, makes it work on that further region, and not on home.
	Region string `json:"region,omitempty"`
	Operation
	mirror.Ask
	plan.CopyQuestions
	Review causes.Review `json:"review,omitzero"`
}

// Function is the image-mirror function.
type Function struct {
	// Transport, if set, carries registry requests.
	Transport http.RoundTripper

	aws      aws.Config
	loader   *worker.Loader
	store    state.Bucket
	worker   queue.Worker[Request, *Request]
	log      *slog.Logger
	report   *telemetry.Reporter
	reviewer *causes.Reviewer
	// lifecycle is the name of the function that creates repositories.
	lifecycle string
	// refused outlives an invocation, so that a sweep does not lock the account.
	refused registry.RefusedLogins
	// paced says whether manifest writes are. Each region's pacer outlives an invocation too.
	paced  bool
	pacers memo.Map[string, *registry.Pacer]
}

// New builds the function. It reads nothing.
func New(_ context.Context, env worker.Env) (*Function, error) {
	f := &Function{
		aws: env.AWS, loader: env.Loader(), store: env.WorkBucket(awsx.S3(env.AWS)),
		log: env.Log, report: env.Reporter(telemetry.MirrorJob), lifecycle: env.Lifecycle, paced: env.Peers() > 0,
	}
	f.worker = queue.Worker[Request, *Request]{Queue: env.OwnQueue(), Parallel: worker.BatchSize, Log: f.log, Report: f.report}
	f.reviewer = causes.NewReviewer(f.store, f.worker.Queue, f.report)
	return f, nil
}

// writes returns a region's pacer, or nil.
func (f *Function) writes(region string) *registry.Pacer {
	if !f.paced {
		return nil
	}
	pacer, _ := f.pacers.Do(region, func() (*registry.Pacer, error) { return registry.NewPacer(target.ManifestQuota), nil })
	return pacer
}

// Invoke implements lambda.Handler.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if worker.ThroughRequestAlias(ctx) {
		return f.invokeRequest(ctx, payload)
	}
	switch queue.ActionOf(payload) {
	case ActionEnsure:
		return queue.Await(ctx, f.ensure())
	case ActionImages:
		return queue.Await(ctx, f.images)
	}
	return f.worker.Handle(ctx, f.newInvocation(), payload)
}

type invocation struct {
	*Function
	deployed memo.Value[worker.Deployed]
	// The messages of a batch share one Mirror, and so its tokens, host limits and blobs.
	shared memo.Value[*mirror.Mirror]
	watch  *causes.Watch
}

func (f *Function) newInvocation() *invocation {
	return &invocation{Function: f, watch: f.reviewer.Watch()}
}

func (in *invocation) mirror(ctx context.Context, cfg *config.MirrorConfig) (*mirror.Mirror, error) {
	return in.shared.Do(func() (*mirror.Mirror, error) {
		setup := mirror.Setup{Config: cfg, Store: in.store, Transport: in.Transport, Refused: &in.refused, Writes: in.writes}
		m, err := mirror.IntoECR(ctx, setup, in.aws)
		if err != nil {
			return nil, err
		}
		m.Log, m.Deployed = in.log, true
		return m, nil
	})
}

// Decode implements queue.Job.
func (in *invocation) Decode(event []byte) ([]Request, error) {
	var t struct {
		Request
		DetailType string `json:"detail-type"`
	}
	if err := json.Unmarshal(event, &t); err != nil {
		return nil, fmt.Errorf("reading the event: %w", err)
	}
	if t.DetailType == "Scheduled Event" {
		t.Action = ActionSweep
	}
	if !slices.Contains([]string{ActionSweep, ActionCopy, ActionRequest, queue.ActionReview, worker.ActionConfirm}, t.Action) {
		return nil, errors.New("the event is not one that image-mirror takes: send a scheduled event or " + queue.Sweep)
	}
	return []Request{t.Request}, nil
}

// Do implements queue.Job.
func (in *invocation) Do(ctx context.Context, req Request) (any, error) {
	deployed, err := in.deployed.Do(func() (worker.Deployed, error) { return in.loader.Load(ctx) })
	if err != nil {
		return nil, err
	}
	cfg := &deployed.Config.Mirror
	switch req.Action {
	case ActionSweep:
		repairErr := state.Repair[state.Repository](ctx, in.store, state.MirrorPrefix)
		err := retry.Join(ctx, repairErr, in.sweep(ctx, deployed))
		if err == nil {
			in.loader.MarkSweep(ctx, in.log, worker.ImageMirror, deployed)
		}
		in.watch.Swept(ctx, err)
		return nil, err
	case queue.ActionReview:
		return nil, in.reviewer.Review(ctx, review{invocation: in, deployment: deployed}, req.Review)
	case ActionRequest:
		return in.request(ctx, deployed, req)
	case worker.ActionConfirm:
		m, err := in.mirror(ctx, cfg)
		if err != nil {
			return nil, err
		}
		return m.ConfirmCopies(ctx, req.Questions, req.Limit)
	}
	repo, ok, err := in.find(ctx, cfg, req.Repository)
	if err != nil {
		return nil, err
	}
	if !ok && req.Reply {
		return nil, fmt.Errorf("the deployed configuration has no repository %q", req.Repository)
	}
	if !ok {
		in.log.InfoContext(ctx, "dropped, since it is no longer configured", "repository", req.Repository)
		return nil, nil
	}
	if req.Region != "" {
		return in.runRegion(ctx, cfg, repo, req)
	}
	return in.runHome(ctx, cfg, req, func(ctx context.Context, m *mirror.Mirror) (*mirror.Result, error) {
		return m.Run(ctx, repo, req.decode())
	})
}

// A task is one repository's work, in one region.
type task func(context.Context, *mirror.Mirror) (*mirror.Result, error)

// run does one repository's work, stops it for a destroy, and reports on it.
func (in *invocation) run(ctx context.Context, cfg *config.MirrorConfig, do task) (*mirror.Result, error) {
	m, err := in.mirror(ctx, cfg)
	if err != nil {
		return nil, err
	}
	work, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	parallel.Start(func() error { return in.watchMarker(work, stop) })
	result, err := do(work, m)
	in.announce(ctx, result)
	if cause := context.Cause(work); errors.Is(cause, state.ErrStopped) {
		return result, cause
	}
	finished := retry.AsLater(work, err) == nil
	failing := result.Error != "" || slices.ContainsFunc(result.Tags, func(t plan.Result) bool { return t.Action == plan.Fail })
	if finished && result.Region == "" { // a region's run must not hide that home has stopped
		in.report.Count(telemetry.Finished, 1)
	}
	if failing && !finished {
		in.report.Count(telemetry.Failed, 1) // the last hop may be hours away
	}
	if slices.ContainsFunc(result.Tags, func(t plan.Result) bool { return t.Unsigned }) {
		in.report.Count(telemetry.Failed, 1) // the run succeeds, but a person should look
	}
	return result, err
}

// watchMarker stops a long copy once a destroy is waiting for it.
func (f *Function) watchMarker(ctx context.Context, stop context.CancelCauseFunc) error {
	for retry.Sleep(ctx, markerInterval) == nil {
		if err := state.CheckRunning(ctx, f.store); errors.Is(err, state.ErrStopped) {
			stop(err)
		}
	}
	return ctx.Err()
}

// find returns a repository that is configured or requested.
func (in *invocation) find(ctx context.Context, cfg *config.MirrorConfig, name string) (config.Repository, bool, error) {
	if repo, ok := cfg.Repository(name); ok {
		return repo, true, nil
	}
	wanted, unreadable, err := state.Wanted(ctx, in.store, cfg, []string{name})
	if err != nil {
		return config.Repository{}, false, err
	}
	if len(unreadable) > 0 {
		return config.Repository{}, false, unreadable[0]
	}
	repo, ok := wanted.Repository(name)
	return repo, ok, nil
}
