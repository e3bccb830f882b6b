package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/problem"
)

func withoutVersion(name string) string {
	ref, err := imageref.Parse(name)
	if err != nil {
		return name
	}
	return strings.TrimSuffix(name, ref.Version())
}

// ImagePruneOptions are those of a prune of images.
type ImagePruneOptions struct {
	gc.PruneOptions
	// Unshared is the user's word that no other project wants anything in the repositories.
	Unshared bool
}

// A Pruner prunes one mirror's repositories, one at a time.
type Pruner struct {
	Repositories []string
	// Prune returns what it deleted even with an error, and nil for a repository that has no record.
	Prune func(ctx context.Context, name string) (*gc.Pruning, error)
	// Unchecked has the regions in which it could not look for what is in use.
	Unchecked map[string]error
}

// PrunedImages is what a prune of images did, or would do.
type PrunedImages struct {
	Applied      bool
	Repositories []*gc.Pruning
	// Failures is by repository, and Unchecked by region.
	Failures, Unchecked map[string]error
}

// Prune deletes what is no longer wanted from the named repositories, or from all. One that fails stops no other.
func (im *Images) Prune(ctx context.Context, names []string, o ImagePruneOptions) (PrunedImages, error) {
	cfg, err := im.Config(ctx)
	if err != nil {
		return PrunedImages{}, err
	}
	pruner, err := im.OpenPruner(ctx, names, o)
	if err != nil {
		return PrunedImages{}, err
	}
	names, err = im.chooseRepositories(ctx, cfg, pruner.Repositories, names)
	if err != nil {
		return PrunedImages{}, err
	}
	pruned := PrunedImages{Applied: o.Apply, Repositories: []*gc.Pruning{}, Failures: map[string]error{}, Unchecked: pruner.Unchecked}
	for _, name := range names {
		pruning, err := pruner.Prune(ctx, name)
		if pruning != nil {
			pruned.Repositories = append(pruned.Repositories, pruning)
		}
		if err != nil {
			pruned.Failures[name] = err
		}
	}
	return pruned, nil
}

// chooseRepositories returns the repositories that some names stand for, or all.
func (im *Images) chooseRepositories(ctx context.Context, cfg *config.MirrorConfig, all, names []string) ([]string, error) {
	if len(names) == 0 {
		names = all
	}
	var chosen []string
	for _, name := range names {
		if slices.Contains(all, name) {
			chosen = append(chosen, name)
			continue
		}
		repos, tag := im.findWanted(ctx, cfg, name)
		if len(repos) == 0 {
			near := cmp.Or(cfg.Near(withoutVersion(name)), text.Near(name, all))
			return nil, SuggestName(problem.Usagef("%q is not a repository of the mirror", name), near)
		}
		if tag != "" {
			return nil, problem.Usagef("%q is one image, and prune takes whole repositories; write %s", name, repos[0].Name)
		}
		for _, repo := range repos {
			chosen = append(chosen, repo.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(chosen))), nil
}
