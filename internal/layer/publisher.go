// Package layer turns zips in a bucket into Lambda layer versions, once for
// each change.
package layer

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"golang.org/x/time/rate"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/causes"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

// Publisher is the layer-publisher function.
type Publisher struct {
	name, home string
	loader     *worker.Loader

	s3      func(region string) *s3.Client
	lambda  func(region string) *lambda.Client
	ssm     func(region string) *ssm.Client
	ssmPace func(region string) *rate.Limiter
	work    func(region string) state.Bucket
	http    aws.HTTPClient

	worker   queue.Worker[Request, *Request]
	log      *slog.Logger
	report   *telemetry.Reporter
	reviewer *causes.Reviewer
}

// New builds the function. It reads nothing.
func New(_ context.Context, env worker.Env) (*Publisher, error) {
	p := &Publisher{
		name: env.Name, home: env.AWS.Region, loader: env.Loader(),
		s3: awsx.PerRegion(env.AWS, awsx.S3),
		lambda: awsx.PerRegion(env.AWS, func(cfg aws.Config) *lambda.Client {
			return lambda.NewFromConfig(awsx.Paced(cfg, awsx.Share(awsx.LambdaQuota, env.Peers())))
		}),
		ssm:     awsx.PerRegion(env.AWS, func(cfg aws.Config) *ssm.Client { return ssm.NewFromConfig(cfg) }),
		ssmPace: awsx.PerRegion(env.AWS, func(aws.Config) *rate.Limiter { return awsx.Share(awsx.SSMQuota, env.Peers()) }),
		http:    awsx.HTTPClient(env.AWS),
		log:     env.Log, report: env.Reporter(telemetry.LayersJob),
	}
	p.work = func(region string) state.Bucket { return env.WorkBucket(p.s3(region)) }
	// Two at a time: each may have three copies of a 300 MiB zip on disk.
	p.worker = queue.Worker[Request, *Request]{Queue: env.OwnQueue(), Parallel: 2, Log: p.log, Report: p.report}
	p.reviewer = causes.NewReviewer(p.work(p.home), p.worker.Queue, p.report)
	return p, nil
}

// Invoke implements lambda.Handler.
func (p *Publisher) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if queue.ActionOf(payload) == ActionAwait {
		return p.await(ctx, payload)
	}
	return p.worker.Handle(ctx, &invocation{Publisher: p, watch: p.reviewer.Watch()}, payload)
}

type invocation struct {
	*Publisher
	deployed memo.Value[worker.Deployed]
	watch    *causes.Watch
}

// Do implements queue.Job.
func (in *invocation) Do(ctx context.Context, req Request) (any, error) {
	deployed, err := in.deployed.Do(func() (worker.Deployed, error) { return in.loader.Load(ctx) })
	if err != nil {
		return nil, err
	}
	p := &configured{Publisher: in.Publisher, bucket: deployed.Bucket, layers: &deployed.Config.Layers, watch: in.watch}
	if req.Action == queue.ActionReview {
		return nil, p.reviewer.Review(ctx, review{configured: p, job: in}, req.Review)
	}
	result, err := p.serve(ctx, req)
	if req.Action == ActionSweep && err == nil {
		in.loader.MarkSweep(ctx, in.log, worker.LayerPublisher, deployed)
	}
	return result, err
}

// configured is the Publisher with what is deployed now.
type configured struct {
	*Publisher
	bucket string
	layers *config.LayerConfig
	watch  *causes.Watch
}

// An operation does what a request asks for one layer. With an error, its result says how far it got.
type operation func(context.Context, *record, Request) (*Result, error)

var operations = map[string]operation{
	ActionPublish:  publish,
	ActionRollback: rollback,
	ActionResume:   resume,
	ActionPrune:    prune,
	ActionRetire:   retire,
	actionUnshare:  unshare,
}

func (p *configured) serve(ctx context.Context, req Request) (any, error) {
	if req.Bucket != "" && req.Bucket != p.bucket {
		return nil, nil
	}
	if req.Action == ActionSweep {
		repairErr := state.Repair[state.Layer](ctx, p.work(p.home), state.LayerPrefix)
		err := retry.Join(ctx, repairErr, p.sweep(ctx))
		p.watch.Swept(ctx, err)
		return nil, err
	}
	do, ok := operations[req.Action]
	if !ok {
		return nil, fmt.Errorf("layer-publisher has no action %q", req.Action)
	}
	spec, ok := p.layers.ForKey(req.Key)
	switch {
	case req.Key == "" && !config.ValidLayerName(req.Layer):
		return nil, fmt.Errorf("%q is not a layer name", req.Layer)
	case req.Key == "":
		spec = p.layers.ForName(req.Layer)
	case !ok && req.OrKey != "":
		return p.serve(ctx, req.withOtherKey())
	case !ok:
		return nil, nil // the key is no layer's
	}
	_, result, err := p.run(ctx, spec, do, req)
	if err != nil {
		return result, err
	}
	if req.Verify {
		p.report.Count(telemetry.Finished, 1)
	}
	if req.Action == ActionPublish && req.OrKey != "" && result.Key != req.Key {
		return p.serve(ctx, req.withOtherKey())
	}
	return result, nil
}

// run does an operation on a layer's record, and reports how that ended.
func (p *configured) run(ctx context.Context, spec config.LayerSpec, do operation, req Request) (*record, *Result, error) {
	r, err := p.open(ctx, spec)
	if err != nil {
		p.ran(ctx, req, spec.Name, nil, err)
		return nil, nil, err
	}
	result, err := do(ctx, r, req)
	p.ran(ctx, req, spec.Name, r.rec, err)
	return r, result, err
}
