package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// Users lists who has a layer, with the caller's own rights. A version other
// than 0 is the home region's number, and stands for that content in every region.
func (d *Deployment) Users(ctx context.Context, name string, version int64) (*rollout.Users, error) {
	rec, err := d.publishedLayer(ctx, name)
	if err != nil {
		return nil, err
	}
	l := d.describe(rec)
	var notes []string
	if version != 0 {
		l.Regions, notes = onlyVersion(rec, l.Regions, d.AWS.Region, version)
	}
	users := d.functions().Users(ctx, l)
	users.Notes = notes
	return users, nil
}

// UsersOfARN lists who has a layer in the caller's account, whoever owns it. It
// needs no deployment, but tries the pointer of the owner's one by that name.
func UsersOfARN(ctx context.Context, cfg aws.Config, deployment string, arn rollout.ARN, progress func(subject, news string)) (*rollout.Users, error) {
	account, err := Account(ctx, cfg)
	if err != nil {
		return nil, err
	}
	client := rollout.New(cfg, account)
	client.Progress = progress
	l := rollout.Layer{Name: arn.Name, Owner: arn.Account, Parameter: state.Parameter(deployment, arn.Name)}
	if arn.Account != account {
		l.Parameter = fmt.Sprintf("arn:%s:ssm:%s:%s:parameter%s", arn.Partition, arn.Region, arn.Account, l.Parameter)
	}
	current, _ := client.Pointer(ctx, l, arn.Region) // a note tells of it
	l.Regions = []rollout.Region{{Name: arn.Region, Only: arn.Version, Current: current, Unknown: current == 0}}
	users := client.Users(ctx, l)
	users.Notes = []string{fmt.Sprintf("only account %s in %s was searched", account, arn.Region)}
	if current == 0 {
		users.Notes = append(users.Notes, fmt.Sprintf("the current version is not known, since %s cannot be read as its pointer", l.Parameter))
	}
	return users, nil
}

func (d *Deployment) functions() *rollout.Client {
	client := rollout.New(d.AWS, d.Account)
	client.Progress = d.Waiting
	return client
}

func (d *Deployment) publishedLayer(ctx context.Context, name string) (*state.Layer, error) {
	rec, err := d.knownLayer(ctx, name)
	if err == nil && len(rec.Releases) == 0 && len(rec.Regions) == 0 {
		return nil, noVersion(name)
	}
	return rec, err
}

func noVersion(name string) error {
	return problem.WithAdvice(fmt.Errorf("%s has no published version", name), "%s says why", problem.Run("status", name))
}

// describe covers every region that is configured or on record, home first.
// Functions outlive a change of configuration, and may have the layer where no publish has succeeded yet.
func (d *Deployment) describe(rec *state.Layer) rollout.Layer {
	l := rollout.Layer{Name: rec.Name, Owner: d.Account, Parameter: state.Parameter(d.Name, rec.Name)}
	for _, release := range rec.Releases {
		for _, v := range release.Versions {
			l.SharedWith = slices.Concat(l.SharedWith, v.Granted, v.Revoked)
		}
	}
	slices.Sort(l.SharedWith)
	l.SharedWith = slices.Compact(l.SharedWith)

	spec := d.Deployed.Layers.ForName(rec.Name)
	l.Checks = layer.CheckOptions(spec)
	rolledBack := slices.DeleteFunc(slices.Clone(rec.Releases), func(r *state.Release) bool { return !rec.WasRolledBack(r) })
	regions := slices.Compact(slices.Sorted(slices.Values(slices.Concat(spec.Regions, rec.RegionsUsed()))))
	for _, name := range (config.LayerSpec{Regions: regions}).RegionsFrom(d.AWS.Region) {
		region := rollout.Region{
			Name: name, Dropped: !slices.Contains(spec.RegionsFrom(d.AWS.Region), name), Own: ownNumbers(rec, name),
			RolledBack: state.NumbersIn(name, rolledBack), EverRolledBack: rec.EverRolledBackIn(name),
		}
		if current := rec.Release(rec.Current); current != nil {
			region.Current = current.NumberIn(name)
		}
		l.Regions = append(l.Regions, region)
	}
	return l
}

// ownNumbers returns the versions that restock has published in a region.
func ownNumbers(rec *state.Layer, region string) []int64 {
	var numbers []int64
	if there := rec.Regions[region]; there != nil {
		numbers = append(numbers, there.Highest)
	}
	for _, release := range rec.Releases {
		if !release.Foreign {
			numbers = append(numbers, release.Deleted[region]...)
		}
		if v := release.Versions[region]; v != nil && !v.Adopted {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers
}

// sameContent returns, by region, the number of the content that home numbers so, as far as the record knows.
func sameContent(rec *state.Layer, home string, number int64) map[string]int64 {
	numbers := map[string]int64{}
	if release := rec.ReleaseOf(home, number); release != nil {
		for region, v := range release.Versions {
			numbers[region] = v.Number
		}
	}
	numbers[home] = number
	return numbers
}

// onlyVersion narrows the regions to the content that home numbers so, and says which it leaves out.
func onlyVersion(rec *state.Layer, regions []rollout.Region, home string, number int64) (narrowed []rollout.Region, notes []string) {
	numbers := sameContent(rec, home, number)
	for _, region := range regions {
		if numbers[region.Name] == 0 {
			notes = append(notes, fmt.Sprintf("%s was not searched: no version there is on record as %s's version %d", region.Name, home, number))
			continue
		}
		region.Only = numbers[region.Name]
		narrowed = append(narrowed, region)
	}
	return narrowed, notes
}
