package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// briefRollout is how long a rollout goes untold. The result of a shorter one says it all.
const briefRollout = 10 * time.Second

// Rollout moves functions to a layer's current version, or a chosen one, with the caller's own rights.
func (d *Deployment) Rollout(ctx context.Context, name string, o rollout.Options) (*rollout.Result, error) {
	rec, err := d.publishedLayer(ctx, name)
	if err != nil {
		return nil, err
	}
	if rec.Retired != nil {
		return nil, problem.WithAdvice(fmt.Errorf("%s is retired, so it has no current version", name),
			"upload a zip to start it again, or see who still has it with %s", problem.Run("users", name))
	}
	l := d.describe(rec)
	if o.Version != 0 {
		if l.Choice, err = d.choose(ctx, rec, o.Version); err != nil {
			return nil, err
		}
	}
	news := holdBack(briefRollout, d.Progress)
	defer news.stop()
	client := d.functions()
	client.Progress = func(region, what string) { news.add(region + ": " + what) }
	return client.Run(ctx, l, o)
}

// choose finds the content that the home region numbers so, whoever published it.
func (d *Deployment) choose(ctx context.Context, rec *state.Layer, number int64) (*rollout.Choice, error) {
	home := d.AWS.Region
	v, err := versions.Get(ctx, lambda.NewFromConfig(d.AWS), rec.Name, number)
	if err != nil {
		return nil, err
	}
	if v == nil {
		return nil, layer.NoSuchVersion(rec.Name, number, home)
	}
	choice := &rollout.Choice{Number: number, SHA256: versions.SHA256(v), OnRecord: sameContent(rec, home, number)}
	choice.CheckHold = func(ctx context.Context) error {
		now, err := d.knownLayer(ctx, rec.Name)
		if err != nil {
			return err
		}
		return checkHold(now, home, choice)
	}
	return choice, checkHold(rec, home, choice)
}

// checkHold refuses content that the layer's hold went back from, even in a version that is not on record.
func checkHold(rec *state.Layer, home string, choice *rollout.Choice) error {
	release := cmp.Or(rec.ReleaseOf(home, choice.Number), &state.Release{SHA256: choice.SHA256})
	if !rec.WasRolledBack(release) {
		return nil
	}
	return problem.WithAdvice(fmt.Errorf("version %d of %s has content that was rolled back, and the layer is held", choice.Number, rec.Name),
		"if it is good after all, make it current with %s", problem.Run("rollback", rec.Name).With("--version", fmt.Sprint(choice.Number)))
}
