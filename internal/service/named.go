package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/problem"
)

// SyncNamed runs each image that is wanted already, and requests any other. One that fails stops no other.
// A named tag fails if a block or minAge keeps it out. The options' Tag is not used.
func (im *Images) SyncNamed(ctx context.Context, names []string, o mirror.Options) (Run, error) {
	cfg, err := im.Config(ctx)
	if err != nil {
		return Run{}, err
	}
	run, err := timed(ctx, func() (results []*mirror.Result, _ error) {
		var errs []error
		for _, name := range names {
			repos, tag := im.findWanted(ctx, cfg, name)
			o.Tag = tag
			some, err := im.syncOne(ctx, cfg, name, repos, o)
			results, errs = append(results, some...), append(errs, err)
			if tag != "" || len(repos) == 0 { // a request is for one tag
				errs = append(errs, im.keptOut(ctx, name, some)...)
			}
		}
		return results, retry.Join(ctx, errs...)
	})
	run.NamesTag = slices.ContainsFunc(names, func(name string) bool {
		_, tag := cfg.Find(name)
		return tag != ""
	})
	return run, err
}

func (im *Images) syncOne(ctx context.Context, cfg *config.MirrorConfig, name string, repos []config.Repository,
	o mirror.Options) ([]*mirror.Result, error) {
	ref, malformed := config.ParseSource(name) // a chart's name may be, and still be found
	if len(repos) == 0 && malformed != nil {
		return nil, fmt.Errorf("%s has no image %q, which %w", im.Origin(), name, malformed)
	}
	ref = cfg.Upstream(ref)
	if len(repos) == 0 {
		if _, _, refusal := cfg.ForRequest(ref); refusal != nil {
			if near := cfg.Near(name); near != "" {
				return nil, fmt.Errorf("%s has no image %q; did you mean %q? If not, %w", im.Origin(), name, near, refusal)
			}
			return nil, fmt.Errorf("%s has no image %q, and %w", im.Origin(), name, refusal)
		}
		return im.requestOne(ctx, ref.OrLatest(), "", o)
	}

	results, err := im.Sync(ctx, repos, o)
	if len(results) == 0 || o.Tag == "" || malformed != nil || !retry.Failed(ctx, err) {
		return results, err
	}
	if slices.ContainsFunc(results, func(result *mirror.Result) bool { return len(result.Tags) > 0 }) {
		return results, err
	}
	// Either no entry selects the tag, or the caller may do no more than request.
	ref, parseErr := config.ParseSource(repos[0].Source + ref.Version())
	into := ""
	if _, configured := cfg.Repository(repos[0].Name); configured && len(repos) == 1 {
		into = repos[0].Name
	}
	_, selected, refusal := cfg.ForRequestInto(into, ref)
	if parseErr != nil || refusal != nil || selected && !mayNotInvoke(results[0].Problem) {
		return results, errors.Join(err, cmp.Or(parseErr, refusal))
	}
	return im.requestOne(ctx, ref, into, o)
}

func mayNotInvoke(p *problem.Problem) bool {
	return p != nil && p.Service != "" && p.Status == http.StatusForbidden
}

// findWanted looks among the requested repositories too. A pipeline's role may not
// read their records, and loses nothing by it: it asks for the image again.
func (im *Images) findWanted(ctx context.Context, cfg *config.MirrorConfig, name string) ([]config.Repository, string) {
	repos, tag := cfg.Find(name)
	if len(repos) > 0 {
		return repos, tag
	}
	wanted, err := im.Wanted(ctx)
	if err != nil {
		return nil, tag
	}
	return wanted.Find(name)
}

// requestOne puts an error that came before any tag into the result.
func (im *Images) requestOne(ctx context.Context, ref imageref.Ref, into string, o mirror.Options) ([]*mirror.Result, error) {
	result, err := im.Request(ctx, mirror.Ask{Image: ref.String(), Into: into, SkipWait: o.Force}, o.Recheck)
	if result.Repository == "" {
		result = &mirror.Result{Repository: ref.String(), Tags: []plan.Result{}}
	}
	if len(result.Tags) == 0 && result.Error == "" && retry.Failed(ctx, err) {
		err = result.Fail(ctx, err)
	}
	return []*mirror.Result{result}, err
}
