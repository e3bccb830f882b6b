package layer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/state"
)

// A grantStep is a change to who may use one version.
type grantStep struct {
	version  *state.Version
	grantees []string
	// mayBeGone says that no pointer is about to name the version, so it is no failure if someone deleted it.
	mayBeGone bool
}

// planGrants returns, by region and newest first, the versions that restock has shared and that do not match shareWith.
// A dropped layer only loses grantees: the defaults that it falls back to were not written for it.
// It goes by the record. The sweep reads only the current version's policy, so it misses a change by hand to an older one.
func planGrants(rec *state.Layer, layers *config.LayerConfig, home string) map[string][]grantStep {
	spec := layers.ForName(rec.Name)
	dropped := !spec.Named && !layers.Feeds(rec.Key, rec.Name)
	regions := spec.RegionsFrom(home)
	steps := map[string][]grantStep{}
	for _, release := range slices.Backward(rec.Releases) {
		for region, v := range release.Versions {
			want := spec.ShareWith
			if dropped {
				want = slices.DeleteFunc(slices.Clone(want), func(grantee string) bool { return !slices.Contains(v.Granted, grantee) })
			}
			if v.WasShared() && !v.SharedWithExactly(want) {
				served := !dropped && release.ID == rec.Current && slices.Contains(regions, region)
				steps[region] = append(steps[region], grantStep{version: v, grantees: want, mayBeGone: !served})
			}
		}
	}
	return steps
}

// GrantsBehind returns the regions in which a shared version has yet to follow shareWith.
func GrantsBehind(rec *state.Layer, layers *config.LayerConfig, home string) []string {
	return slices.Sorted(maps.Keys(planGrants(rec, layers, home)))
}

// StillShared returns the regions in which a dropped layer has access that has yet to end.
func StillShared(rec *state.Layer, layers *config.LayerConfig, home string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(rec.SharedIn(), GrantsBehind(rec, layers, home)...))))
}

// A grantSyncer lets exactly the configured accounts use a layer's shared versions.
type grantSyncer struct{ *record }

// syncAll covers every region, dropped ones too. A region that fails holds up no other.
func (s grantSyncer) syncAll(ctx context.Context) error {
	var errs []error
	steps := planGrants(s.rec, s.layers, s.home)
	for _, region := range slices.Sorted(maps.Keys(steps)) {
		if err := s.syncRegion(ctx, region, steps[region]); err != nil {
			errs = append(errs, fmt.Errorf("%s in %s: %w", s.spec.Name, region, err))
		}
	}
	return retry.Join(ctx, errs...)
}

// syncRegion goes on past a version that fails, and returns the first failure. It stops at a throttle or a timeout.
func (s grantSyncer) syncRegion(ctx context.Context, region string, steps []grantStep) error {
	var failure error
	for _, step := range steps {
		limited, cancel := context.WithTimeout(ctx, regionTimeout/2)
		err := s.apply(limited, region, step)
		stop := retry.AsLater(limited, err) != nil
		cancel()
		failure = cmp.Or(failure, err)
		if stop {
			break
		}
	}
	return failure
}

// apply shares a version with exactly the step's grantees. It can be repeated after a crash at any point.
func (s grantSyncer) apply(ctx context.Context, region string, step grantStep) error {
	v := step.version
	change := versions.GrantChange{Layer: s.spec.Name, Number: v.Number, From: v.Granted, To: step.grantees}
	v.BeginGrant(step.grantees)
	if err := s.handle.Save(ctx); err != nil {
		return err
	}
	err := change.Apply(ctx, s.lambda(region))
	gone := step.mayBeGone && awsx.Status(err) == http.StatusNotFound
	if err != nil && !gone {
		return err
	}
	v.FinishGrant(step.grantees)
	s.log.InfoContext(ctx, "version's grantees set", "region", region, "arn", v.ARN, "grantees", step.grantees)
	return nil
}
