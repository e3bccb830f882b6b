package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

// An Answer is the function's reply to an Ask.
type Answer struct {
	mirror.Result
	// PrepareWith is set if the repository must be created first. It is stack-lifecycle's name.
	PrepareWith string `json:"prepareWith,omitempty"`
}

// invokeRequest serves the alias. It passes on only the fields of a request for
// an image, so that the payload cannot also be read as another event.
func (f *Function) invokeRequest(ctx context.Context, payload []byte) ([]byte, error) {
	var req Request
	if json.Unmarshal(payload, &req) != nil || req.Action != ActionRequest {
		return json.Marshal(queue.Reply[any]{Error: worker.OnlyRequests})
	}
	if req.SkipWait {
		return json.Marshal(queue.Reply[any]{Error: "this alias cannot skip minAge; that takes the right to invoke the function itself"})
	}
	payload, err := json.Marshal(Request{
		Envelope: queue.Envelope{Action: ActionRequest, Reply: true}, Region: req.Region,
		Ask: req.Ask, Operation: Operation{Recheck: req.Recheck},
	})
	if err != nil {
		return nil, err
	}
	return f.worker.Handle(ctx, f.newInvocation(), payload)
}

func (in *invocation) request(ctx context.Context, deployed worker.Deployed, req Request) (Answer, error) {
	cfg := &deployed.Config.Mirror
	if req.Region != "" {
		return in.requestInRegion(ctx, cfg, req)
	}
	if ref, err := config.ParseSource(req.Image); err == nil {
		// A repository that is off the record would be found by no sweep and no destroy.
		name, _ := cfg.Target(ref)
		req.Prepared = req.Prepared && slices.Contains(deployed.Repositories, name)
	}
	var answer Answer
	result, err := in.runHome(ctx, cfg, req, func(ctx context.Context, m *mirror.Mirror) (*mirror.Result, error) {
		result, err := m.Request(ctx, req.Ask, req.Recheck)
		if errors.Is(err, mirror.ErrUnprepared) {
			answer.PrepareWith = in.lifecycle
			return result, nil
		}
		return result, err
	})
	if result != nil {
		answer.Result = *result
	}
	return answer, err
}

// requestInRegion passes on to a further region what home has of a request.
func (in *invocation) requestInRegion(ctx context.Context, cfg *config.MirrorConfig, req Request) (Answer, error) {
	ref, err := config.ParseSource(req.Image)
	if err != nil {
		return Answer{}, fmt.Errorf("%q %w", req.Image, err)
	}
	repo, _, err := cfg.ForRequestInto(req.Into, ref)
	if err != nil {
		return Answer{}, err
	}
	req.Tag = config.RequestedTag(config.RequestedVersion(ref))
	result, err := in.runRegion(ctx, cfg, repo, req)
	if result == nil {
		return Answer{}, err
	}
	return Answer{Result: *result}, err
}
