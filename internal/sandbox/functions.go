package sandbox

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/lifecycle"
	"github.com/restock/restock/internal/mirror/handler"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/worker"
)

// updateLag is how long after an update Lambda may serve requests with a
// function's old environment. A faithful sandbox serves all of the workers' so.
const updateLag = time.Minute

// outgoing holds the environments that an update replaces, by function.
type outgoing struct {
	envs  map[string]worker.Env
	until time.Time
}

func (st *Stack) keepEnvironments() {
	if !st.sandbox.Faithful {
		return
	}
	st.outgoing = outgoing{envs: map[string]worker.Env{}, until: time.Now().Add(updateLag)}
	for _, spec := range []worker.Spec{worker.LayerPublisher, worker.ImageMirror} {
		st.outgoing.envs[spec.Name] = st.Env(spec)
	}
}

// Serving is Env, except just after an update, when it is still the old one.
func (st *Stack) Serving(spec worker.Spec) worker.Env {
	old, kept := st.outgoing.envs[spec.Name]
	if kept && time.Now().Before(st.outgoing.until) {
		return old
	}
	return st.Env(spec)
}

// Env returns what one of the stack's functions is built from.
func (st *Stack) Env(spec worker.Spec) worker.Env {
	s := st.sandbox
	env := worker.Env{
		Settings: worker.Settings{Name: st.config.Name, Account: cloud.Account},
		AWS:      s.AWS(spec.Name), Log: s.Log.With("function", spec.Name), Metrics: s.Metrics,
	}
	switch spec.Name {
	case worker.LayerPublisher.Name:
		env.Config, env.Queue, env.Bucket = st.Properties.Config, st.LayerQueue.URL, st.Properties.Bucket
		env.DeadLetters = st.LayerQueue.DeadLetterURL()
	case worker.ImageMirror.Name:
		env.Config, env.Queue = st.Properties.Config, st.MirrorQueue.URL
		env.DeadLetters, env.Lifecycle = st.MirrorQueue.DeadLetterURL(), st.FunctionName(worker.StackLifecycle)
	}
	if s.Faithful {
		env.Workers = strconv.Itoa(spec.Configured(st.config).Workers)
	}
	return env
}

func (s *Sandbox) handler(spec worker.Spec, env worker.Env) (lambda.Handler, error) {
	switch spec.Name {
	case worker.LayerPublisher.Name:
		return layer.New(s.life, env)
	case worker.StackLifecycle.Name:
		h, err := lifecycle.New(s.life, env)
		if err == nil && !s.Faithful {
			h.UpstreamPatience = 0 // nobody wants to wait 20 minutes for a sandbox to stop
		}
		return h, err
	}
	f, err := handler.New(s.life, env)
	if err != nil {
		return nil, err
	}
	f.Transport = s.Transport
	return f, nil
}

// build starts one execution environment of a function, and the one that serves until an update has spread.
func (st *Stack) build(spec worker.Spec) (cloud.Function, error) {
	s, env, spread := st.sandbox, st.Env(spec), st.outgoing.until
	current, err := s.handler(spec, env)
	if err != nil {
		return nil, err
	}
	old, err := s.handler(spec, st.Serving(spec))
	if err != nil {
		return nil, err
	}
	invoke := func(ctx context.Context, payload []byte) ([]byte, error) {
		if time.Now().Before(spread) {
			return old.Invoke(ctx, payload)
		}
		return current.Invoke(ctx, payload)
	}
	if st.Wrap != nil {
		invoke = st.Wrap(spec, env, invoke)
	}
	return func(ctx context.Context, payload []byte) ([]byte, error) {
		self := &lambdacontext.LambdaContext{InvokedFunctionArn: cloud.ARN("lambda", s.Region, "function:"+st.FunctionName(spec))}
		if alias := cloud.InvokedAlias(ctx); alias != "" {
			self.InvokedFunctionArn += ":" + alias
		}
		ctx, cancel := context.WithTimeout(lambdacontext.NewContext(ctx, self), spec.Timeout)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		return invoke(ctx, payload)
	}, nil
}
