package service

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// newBucketTime is how long a 404 for what was just uploaded is put down to a new bucket.
const newBucketTime = time.Minute

// Published is the outcome of a publish. A zip that was refused is one, and no error.
type Published struct {
	layer.Result
	// Unchanged is set if the zip was current already.
	Unchanged bool `json:"-"`
	// NewVersion is set if some region has another version than it had before, by a repair too.
	NewVersion bool `json:"published"`
}

// Publish makes a layer's stored zip current. With force, it publishes a
// version even if nothing has changed.
func (d *Deployment) Publish(ctx context.Context, name string, force bool) (Published, error) {
	before, err := d.Layer(ctx, name)
	if err != nil {
		return Published{}, err
	}
	published, err := d.publish(ctx, publishRequest(name, force), before)
	if err != nil {
		return Published{}, err
	}
	if published.ETag == "" && (force || published.Release == 0) {
		near, _ := d.NearLayer(ctx, name) // the error stands without a suggestion
		err := fmt.Errorf("there is no zip at %s", d.zipURL(d.Deployed.Layers.KeyFor(name, before.Key)))
		if near != "" {
			return Published{}, SuggestName(err, near)
		}
		return Published{}, problem.WithAdvice(err, "give one: %s", problem.Run("publish", name, "ZIP"))
	}
	return published, nil
}

// PublishZip uploads a layer's zip, and then is Publish. It fails if that very zip was not the one judged.
func (d *Deployment) PublishZip(ctx context.Context, name string, zip *io.SectionReader, force bool) (Published, error) {
	before, err := d.Layer(ctx, name)
	if err != nil {
		return Published{}, err
	}
	key := d.Deployed.Layers.KeyFor(name, before.Key)
	if !d.Deployed.Layers.Feeds(key, name) {
		return Published{}, fmt.Errorf("%s is another layer's zip; give %q a key of its own under layers.named", key, name)
	}
	etag, err := d.upload(ctx, key, zip)
	if err != nil {
		return Published{}, err
	}
	req := publishRequest(name, force)
	req.ForceAfter = &before.LastID // the upload's own event may publish it first
	uploaded := time.Now()
	var published Published
	err = betweenAttempts.Do(ctx, func(attempt int) (again bool, err error) {
		published, err = d.publish(ctx, req, before)
		switch {
		case err != nil || published.ETag == etag:
			return false, err
		case published.ETag != "":
			return false, fmt.Errorf("someone overwrote %s meanwhile, and the last upload wins", d.zipURL(key))
		case time.Since(uploaded) >= newBucketTime:
			return false, fmt.Errorf("S3 took %s, but does not find it now; "+
				"check that nothing deletes it, and publish again", d.zipURL(key))
		case attempt == 1:
			d.Waiting(name, "S3 does not show the upload yet")
		}
		return true, nil
	})
	if err != nil {
		return Published{}, err
	}
	return published, nil
}

// RequestPublish sends a publish request as it is, and leaves the result for the caller to judge.
func (d *Deployment) RequestPublish(ctx context.Context, req layer.Request) (layer.Result, error) {
	return d.publisher(layer.ActionPublish, req).do(ctx, d)
}

func publishRequest(name string, force bool) layer.Request {
	req := layer.Request{Layer: name, Verify: true}
	if force {
		req.Force = rand.Text() // with an ID, a request that is repeated publishes once
	}
	return req
}

func (d *Deployment) publish(ctx context.Context, req layer.Request, before *state.Layer) (Published, error) {
	result, err := d.RequestPublish(ctx, req)
	if err != nil {
		return Published{}, err
	}
	resume := problem.Run("resume", req.Layer)
	switch uploaded := req.ForceAfter != nil; {
	case result.Held && uploaded:
		err := fmt.Errorf("the zip was stored, but %s is held after a rollback, so nothing was published", req.Layer)
		return Published{}, problem.WithAdvice(err, "%s will publish it, unless it is what was rolled back", resume)
	case result.Held:
		err := fmt.Errorf("%s is held after a rollback, so nothing was published", req.Layer)
		return Published{}, problem.WithAdvice(err, "%s makes the stored zip current, unless it is what was rolled back", resume)
	case result.Retired && result.Refused == nil && result.ETag != "":
		return Published{}, layer.Retired(req.Layer)
	}
	return outcome(before, result), nil
}

func (d *Deployment) upload(ctx context.Context, key string, zip *io.SectionReader) (etag string, err error) {
	if zip.Size() > zipcheck.MaxZipped {
		return "", errors.New(zipcheck.TooLarge(zip.Size()).String())
	}
	out, err := d.Work.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &d.Properties.Bucket, Key: &key, Body: zip})
	if err != nil {
		return "", fmt.Errorf("uploading to %s: %w", d.zipURL(key), err)
	}
	return awsx.ETag(out.ETag), nil
}

func (d *Deployment) zipURL(key string) string { return "s3://" + d.Properties.Bucket + "/" + key }
