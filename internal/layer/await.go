package layer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/worker/queue"
)

// eventTime is how long an upload's event may take. Only the event tells of a key that is not spelt as its layer is.
const eventTime = 2 * time.Minute

// Awaited is the version that an upload became.
type Awaited struct {
	ARN  string            `json:"arn"`  // in the home region
	ARNs map[string]string `json:"arns"` // by region
}

// await publishes an upload, or waits for the run that does.
func (p *Publisher) await(ctx context.Context, payload []byte) ([]byte, error) {
	var req struct{ Layer, ETag string }
	if err := json.Unmarshal(payload, &req); err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	etag := awsx.ETag(&req.ETag)
	switch {
	case !config.ValidLayerName(req.Layer):
		return nil, fmt.Errorf("%q is not a layer name", req.Layer)
	case etag == "":
		return nil, errors.New("await needs the etag of the uploaded zip")
	}
	eventDue := time.Now().Add(eventTime)
	return queue.Await(ctx, func(ctx context.Context) (*Awaited, error) {
		deployed, err := p.loader.Load(ctx)
		if err != nil {
			return nil, err
		}
		c := &configured{Publisher: p, bucket: deployed.Bucket, layers: &deployed.Config.Layers, watch: p.reviewer.Watch()}
		// Verify, so that no ARN is of a version that someone has deleted.
		verify := Request{Envelope: queue.Envelope{Action: ActionPublish, Reply: true}, Verify: true}
		r, result, err := c.run(ctx, c.layers.ForName(req.Layer), publish, verify)
		if err != nil {
			return nil, err
		}
		if result.Key == "" && time.Now().Before(eventDue) {
			return nil, &retry.Later{Reason: "the layer has no zip yet"}
		}
		return r.versionOf(etag, result)
	})
}

// versionOf returns what a publish made of the upload with this ETag, or why that is not the layer's current version.
func (r *record) versionOf(etag string, result *Result) (*Awaited, error) {
	name, zip := r.spec.Name, "s3://"+r.bucket+"/"+result.Key
	isCurrent := r.current() != nil && r.current().ETag == etag
	switch {
	case result.Key == "":
		return nil, problem.New(problem.NotFound, "the layer %q has no zip in s3://%s; check its name and the object's key", name, r.bucket)
	case result.ETag != etag:
		return nil, fmt.Errorf("%s has the ETag %s, not %s; another upload has replaced it, or the ETag is not this object's",
			zip, result.ETag, etag)
	case len(result.Refused) > 0:
		return nil, problem.New(problem.Rejected, "%s was refused: %s", zip, strings.Join(result.Refused, "; "))
	case result.Held && !isCurrent:
		held := problem.New(problem.KeptOut, "the layer %q is held after a rollback, so %s is not published", name, zip)
		return nil, problem.WithAdvice(held, "%s ends the hold", problem.Run("resume", name))
	case result.Retired:
		return nil, fmt.Errorf("the layer %q is retired; upload a changed zip to publish it again", name)
	case !isCurrent || len(result.ARNs) < len(r.regions()):
		unpublished := fmt.Errorf("%s is not published in every region of the layer %q", zip, name)
		return nil, problem.WithAdvice(unpublished, "%s says why", problem.Run("status", name))
	}
	return &Awaited{ARN: result.ARNs[r.home], ARNs: result.ARNs}, nil
}
