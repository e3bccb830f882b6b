package service

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipdiff"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// LayerDiff is how two versions of a layer differ.
type LayerDiff struct {
	Layer  string `json:"layer"`
	Region string `json:"region"`
	// Current is the version that is in force, and RolledBack the one that a rollback left.
	Current    int64 `json:"current,omitempty"`
	RolledBack int64 `json:"rolledBack,omitempty"`
	zipdiff.Report
}

// Diff compares two versions, as the home region numbers them. It downloads
// them with the caller's rights. For a version that is 0, it takes the default.
func (d *Deployment) Diff(ctx context.Context, name string, from, to int64) (LayerDiff, error) {
	load := d.knownLayer
	if to != 0 {
		load = d.Layer // any two versions will do, whoever published them
	}
	rec, err := load(ctx, name)
	if err != nil {
		return LayerDiff{}, err
	}
	home := d.AWS.Region
	diff := LayerDiff{Layer: name, Region: home, Current: versionOf(rec, rec.Current, home)}
	if rec.Held {
		diff.RolledBack = versionOf(rec, rec.Abandoned, home)
	}
	if to == 0 {
		from, to, err = diff.defaults(ctx, lambda.NewFromConfig(d.AWS), rec, from)
	}
	if err != nil {
		return LayerDiff{}, err
	}
	before, err := d.readVersion(ctx, name, from)
	if err != nil {
		return LayerDiff{}, err
	}
	after, err := d.readVersion(ctx, name, to)
	if err != nil {
		return LayerDiff{}, err
	}
	diff.Report = zipdiff.NewReport(before, after)
	return diff, nil
}

// versionOf returns a release's number in a region, or 0.
func versionOf(rec *state.Layer, id int, region string) int64 {
	release := rec.Release(id)
	if release == nil || release.Versions[region] == nil {
		return 0
	}
	return release.Versions[region].Number
}

// defaults ends at the current version. After a rollback, it shows what the version that was left had brought.
func (diff LayerDiff) defaults(
	ctx context.Context, client *lambda.Client, rec *state.Layer, given int64,
) (from, to int64, err error) {
	status := problem.Run("status", diff.Layer)
	switch {
	case len(rec.Releases) == 0:
		return 0, 0, noVersion(diff.Layer)
	case diff.Current == 0:
		return 0, 0, problem.WithAdvice(fmt.Errorf("%s has no current version in %s yet", diff.Layer, diff.Region),
			"give both versions, or see %s", status)
	case given != 0:
		return given, diff.Current, nil
	case diff.RolledBack != 0:
		return diff.Current, diff.RolledBack, nil
	case rec.Held && rec.Abandoned != 0:
		return 0, 0, problem.WithAdvice(fmt.Errorf("the version of %s that was rolled back has been deleted", diff.Layer),
			"give the versions to compare, which %s shows", status)
	}
	previous, err := layer.PreviousVersion(ctx, client, rec)
	if err != nil {
		return 0, 0, err
	}
	if previous == 0 {
		return 0, 0, problem.WithAdvice(fmt.Errorf("%s has no version before %d to compare it with", diff.Layer, diff.Current),
			"%s shows its history", status)
	}
	return previous, diff.Current, nil
}

func (d *Deployment) readVersion(ctx context.Context, name string, number int64) (zipdiff.Side, error) {
	v, err := versions.Get(ctx, lambda.NewFromConfig(d.AWS), name, number)
	if err != nil {
		return zipdiff.Side{}, err
	}
	if v == nil {
		if _, err := d.knownLayer(ctx, name); err != nil {
			return zipdiff.Side{}, err
		}
		return zipdiff.Side{}, layer.NoSuchVersion(name, number, d.AWS.Region)
	}
	zip, err := versions.FetchZip(ctx, awsx.HTTPClient(d.AWS), v)
	if err != nil {
		return zipdiff.Side{}, err
	}
	defer zip.Close()
	side, err := zipdiff.ReadSide(ctx, aws.ToString(v.LayerVersionArn), zip, zip.Size)
	side.Version = number
	side.Settings = versions.Settings(v)
	return side, err
}
