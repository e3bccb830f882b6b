package layer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A target is where a rollback goes.
type target struct {
	release *state.Release
	// number is what the user knows it by.
	number int64
	// passedOver are the deleted versions on the way there.
	passedOver []int64
}

// A targetFinder finds where a rollback goes, by the home region's numbers. It stages
// that zip, so that any region can be given a version of it.
type targetFinder struct {
	*record
	zips *zipStore
}

// find returns the version with this number. For 0, it is the held
// one, so that a repeat goes no further back, or else the previous one.
func (f targetFinder) find(ctx context.Context, number int64) (target, error) {
	switch {
	case f.rec.Retired != nil:
		return target{}, Retired(f.spec.Name)
	case number != 0:
		return f.numbered(ctx, number)
	case f.rec.Held && f.current() != nil:
		return f.onRecord(ctx, f.current(), f.current().NumberIn(f.home))
	}
	return f.previous(ctx)
}

func (f targetFinder) previous(ctx context.Context) (target, error) {
	number, err := PreviousVersion(ctx, f.lambda(f.home), f.rec)
	switch {
	case number == 0 && err != nil:
		return target{}, err
	case number == 0 && f.current() != nil && f.current().NumberIn(f.home) > 1:
		return target{}, fmt.Errorf("the layer %q has no earlier version to go back to: any that it had were deleted, "+
			"or are from before a retire or destroy and need --version", f.spec.Name)
	case number == 0:
		return target{}, fmt.Errorf("the layer %q has no earlier version to go back to", f.spec.Name)
	case err != nil:
		// A version that Lambda will not confirm still counts, since a rollback changes nothing if it cannot be had.
		f.log.WarnContext(ctx, "the previous version is not confirmed", "version", number, "error", err)
	}
	passedOver := f.deletedSince(ctx, number)
	found, err := f.numbered(ctx, number)
	found.passedOver = passedOver
	return found, err
}

// deletedSince returns the deleted versions between this one and the current one, highest first.
// Lambda leaves out no number and reuses none, so it need not have been on record.
func (f targetFinder) deletedSince(ctx context.Context, number int64) []int64 {
	var between []int64
	for n := max(f.current().NumberIn(f.home), f.rec.First) - 1; n > number; n-- {
		if f.rec.ReleaseOf(f.home, n) != f.current() {
			between = append(between, n)
		}
	}
	if len(between) == 0 {
		return nil
	}
	listed, err := versions.List(ctx, f.lambda(f.home), f.spec.Name)
	if err != nil {
		f.log.WarnContext(ctx, "deleted versions are not named", "error", err)
		return nil
	}
	return slices.DeleteFunc(between, func(n int64) bool { return slices.Contains(listed, n) })
}

func (f targetFinder) numbered(ctx context.Context, number int64) (target, error) {
	if release := f.rec.ReleaseOf(f.home, number); release != nil {
		return f.onRecord(ctx, release, number)
	}
	if !f.rec.IsServed(f.home) {
		return target{}, problem.WithAdvice(fmt.Errorf("restock has not published the layer %q, so it cannot roll it back", f.spec.Name),
			"%s says why", problem.Run("status", f.spec.Name))
	}
	v, err := versions.Get(ctx, f.lambda(f.home), f.spec.Name, number)
	if err != nil {
		return target{}, f.explain(number, err)
	}
	if v == nil {
		return target{}, NoSuchVersion(f.spec.Name, number, f.home)
	}
	release, err := f.adopt(ctx, v)
	return target{release: release, number: number}, f.explain(number, err)
}

func (f targetFinder) onRecord(ctx context.Context, release *state.Release, number int64) (target, error) {
	err := f.zips.ensureStaged(ctx, f.home, release)
	if errors.Is(err, errNoCopy) {
		// The bucket of zips comes last, so that a rollback does not depend on it.
		if _, err = f.zips.findUpload(ctx, ""); err == nil {
			err = f.zips.ensureStaged(ctx, f.home, release)
		}
	}
	return target{release: release, number: number}, f.explain(number, err)
}

// adopt makes a release of a version that someone else published. No check can refuse it: it has been published already.
func (f targetFinder) adopt(ctx context.Context, v *lambda.GetLayerVersionOutput) (*state.Release, error) {
	release := &state.Release{
		At: versions.Created(v), SHA256: versions.SHA256(v), Settings: versions.Settings(v),
		Versions: map[string]*state.Version{f.home: versions.ForRecord(v)},
	}
	zip, err := f.zips.fetchRelease(ctx, release)
	if err != nil {
		return nil, err
	}
	defer zip.Close()
	release.Digest = zipcheck.CheckPublished(zip, zip.Size).Digest
	if err := f.zips.stage(ctx, f.home, zip); err != nil {
		return nil, err
	}
	f.rec.AddForeign(release, f.home)
	return release, nil
}

// explain says which version an error, if any, keeps the rollback from.
func (f targetFinder) explain(number int64, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoCopy):
		return problem.WithAdvice(fmt.Errorf("cannot go back to version %d: it was deleted, and %w is left", number, errNoCopy),
			"choose another from %s", problem.Run("status", f.spec.Name))
	}
	return fmt.Errorf("cannot go back to version %d: %w", number, err)
}

// NoSuchVersion is the error for a version number that Lambda does not have.
func NoSuchVersion(name string, number int64, region string) error {
	err := fmt.Errorf("%s has no version %d in %s: it was deleted, or never published", name, number, region)
	return problem.WithAdvice(err, "%s shows its history", problem.Run("status", name))
}

// PreviousVersion returns the number of the latest version before the current one that Lambda still has
// at home, which is the client's region, or 0 if there is none. Before restock's first release come the
// versions that the layer had then. With an error, it returns any version that it could not check.
func PreviousVersion(ctx context.Context, client *lambda.Client, rec *state.Layer) (int64, error) {
	home := client.Options().Region
	for release := range rec.Earlier() {
		v := release.Versions[home]
		if v == nil {
			continue
		}
		found, err := versions.Get(ctx, client, rec.Name, v.Number)
		if err != nil || found != nil {
			return v.Number, err
		}
	}
	limit := rec.TakeoverLimit(home)
	if limit <= 1 {
		return 0, nil
	}
	listed, err := versions.List(ctx, client, rec.Name)
	rolledBack := rec.EverRolledBackIn(home)
	for _, number := range listed {
		release := rec.ReleaseOf(home, number)
		if number < limit && (release == nil || release.Foreign) && !slices.Contains(rolledBack, number) {
			return number, nil
		}
	}
	return 0, err
}
