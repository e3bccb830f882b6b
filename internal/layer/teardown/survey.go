package teardown

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/layer/versions"
)

// This file compares the record with the versions that Lambda has.

// survey is list, and returns the ARNs of the versions on record that are gone.
func (t *Teardown) survey(ctx context.Context, region string) (deleted map[string]bool, err error) {
	listed, err := t.list(ctx, region)
	if err != nil {
		return nil, err
	}
	return versions.Deleted(ctx, t.Lambda(region), t.Record, listed)
}

// list returns a region's versions, and reports those that are on no record as someone else's.
func (t *Teardown) list(ctx context.Context, region string) (map[int64]string, error) {
	listed, err := versions.ListARNs(ctx, t.Lambda(region), t.Record.Name)
	at := t.Record.Regions[region]
	for _, number := range slices.Sorted(maps.Keys(listed)) {
		mayBeOurs := at != nil && at.Intent != nil && number > at.Intent.After
		if t.Record.ReleaseOf(region, number) == nil && !mayBeOurs {
			t.report(Part{Kind: Version, Name: listed[number], Region: region, Reason: Reason{Code: Adopted}})
		}
	}
	return listed, err
}

// listDropped is list for a region that is no longer configured, and so may never answer.
func (t *Teardown) listDropped(ctx context.Context, region string) (map[int64]string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return t.list(ctx, region)
}

// forgetDeleted takes the versions that someone else deleted off the record. It leaves the current release's,
// which the sweep repairs. It leaves those that were rolled back while a resume must recognise them,
// and while `status` may have functions to count on them.
func (t *Teardown) forgetDeleted(ctx context.Context, deleted map[string]bool) {
	rec := t.Record
	rolledBack := rec.EverRolledBack()
	for _, release := range rec.Releases {
		if release.ID == rec.Current || rec.WasRolledBack(release) {
			continue
		}
		for _, region := range slices.Sorted(maps.Keys(release.Versions)) {
			arn := release.Versions[region].ARN
			if !deleted[arn] {
				continue
			}
			if slices.Contains(rolledBack, release) {
				if users, err := t.Users.Users(ctx, t.Lambda(region), arn); err != nil || len(users) > 0 {
					continue
				}
			}
			rec.ForgetDeleted(release, region)
		}
	}
}
