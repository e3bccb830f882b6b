package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/layer/versions"
)

// This file reads one function, and waits for it.

// longestWait is how long one change is waited for. In a VPC, or with SnapStart, it can take minutes.
const longestWait = 10 * time.Minute

var pollBackoff = retry.Backoff{First: 500 * time.Millisecond, Max: 10 * time.Second}

// readVersion returns a published version, or $LATEST.
func (u *updater) readVersion(ctx context.Context, version string) (*configuration, error) {
	in := &lambda.GetFunctionConfigurationInput{FunctionName: &u.function}
	if version != versions.Latest { // a policy for the plain ARN does not cover a qualified one
		in.Qualifier = &version
	}
	return u.api.GetFunctionConfiguration(ctx, in)
}

// readFunction adds to $LATEST what a plan needs to know of the aliases.
func (u *updater) readFunction(ctx context.Context, latest *configuration) (f function, err error) {
	f.latest = latest
	if len(u.options.Aliases) == 0 {
		return f, nil
	}
	existing, err := u.listAliases(ctx, u.target.region.Name, u.function)
	if err != nil {
		return f, err
	}
	var outdatedCode []string
	for _, name := range u.options.Aliases {
		found := findAlias(existing, name)
		a := alias{name: name, revision: found.RevisionId}
		for _, version := range routesOf(found) {
			v, err := u.readVersion(ctx, version)
			if err != nil {
				return f, err
			}
			a.routes = append(a.routes, v)
			if version != versions.Latest && u.target.outdated(v) {
				outdatedCode = append(outdatedCode, aws.ToString(v.CodeSha256))
			}
		}
		f.aliases = append(f.aliases, a)
	}
	if len(outdatedCode) > 0 && !u.target.unusable().given() {
		f.published, err = u.readCandidates(ctx, outdatedCode)
	}
	return f, err
}

// findAlias returns the zero value if there is no such alias.
func findAlias(aliases []types.AliasConfiguration, name string) types.AliasConfiguration {
	for _, a := range aliases {
		if aws.ToString(a.Name) == name {
			return a
		}
	}
	return types.AliasConfiguration{}
}

// routesOf returns the function versions that an alias leads to, its own first.
func routesOf(a types.AliasConfiguration) []string {
	if a.FunctionVersion == nil {
		return nil
	}
	routes := []string{*a.FunctionVersion}
	if a.RoutingConfig != nil {
		routes = append(routes, slices.Sorted(maps.Keys(a.RoutingConfig.AdditionalVersionWeights))...)
	}
	return routes
}

// readCandidates returns the published versions that have the target and one of these code hashes, newest first.
// It reads each by itself, since a listing leaves fields out.
func (u *updater) readCandidates(ctx context.Context, code []string) ([]*configuration, error) {
	var candidates []*configuration
	pages := lambda.NewListVersionsByFunctionPaginator(u.api, &lambda.ListVersionsByFunctionInput{FunctionName: &u.function})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Versions {
			version := aws.ToString(listed.Version)
			hasTarget := u.target.layer.versionIn(listed.Layers) == u.target.number
			if !isNumber(version) || !hasTarget || !slices.Contains(code, aws.ToString(listed.CodeSha256)) {
				continue
			}
			v, err := u.readVersion(ctx, version)
			if err != nil {
				return nil, err
			}
			candidates = append(candidates, v)
		}
	}
	slices.SortFunc(candidates, func(a, b *configuration) int { return cmp.Compare(rank(*b.Version), rank(*a.Version)) })
	return candidates, nil
}

// waitForRest returns a version once nothing is under way on it. A reply with the replaced revision is out of date.
func (u *updater) waitForRest(ctx context.Context, version, replaced string) (f *configuration, err error) {
	what := "an update"
	if version != versions.Latest {
		what = "the start of function version " + version
	}
	err = poll(ctx, what, func() (bool, error) {
		if f, err = u.readVersion(ctx, version); err != nil {
			return false, err
		}
		stale := replaced != "" && aws.ToString(f.RevisionId) == replaced
		return !stale && !busy(f), nil
	})
	return f, err
}

// poll asks until something has ended.
func poll(ctx context.Context, what string, ended func() (bool, error)) error {
	start := time.Now()
	for attempt := 1; ; attempt++ {
		if done, err := ended(); done || err != nil {
			return err
		}
		if time.Since(start) > longestWait {
			return fmt.Errorf("%s is still under way after %.0f minutes; run this again later", what, longestWait.Minutes())
		}
		if err := pollBackoff.Wait(ctx, attempt); err != nil {
			return err
		}
	}
}
