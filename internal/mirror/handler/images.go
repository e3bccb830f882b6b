package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

const (
	// parallelReads bounds the repositories that are listed at once, and the indexes that are read.
	parallelReads = 16
	// maxReply leaves some room under Lambda's 6 MB.
	maxReply = 6_000_000
)

// Images is the reply to ActionImages and ActionEnsure. Images go by upstream's names.
type Images struct {
	Images  map[string]Served `json:"images"`
	Missing []string          `json:"missing"`
}

// Served is an image in the home region.
type Served struct {
	URI       string            `json:"uri"`
	Digest    string            `json:"digest"`
	Platforms map[string]string `json:"platforms"`

	// selected is set if the configuration does not name the tag.
	selected bool
}

// A survey is one look at every configured repository. A Mirror remembers what it has seen, so each attempt makes its own.
type survey struct {
	*invocation
	config      *config.MirrorConfig
	mirror      *mirror.Mirror
	inventories []*mirror.Inventory // by the repository's name
}

func (f *Function) survey(ctx context.Context) (*survey, error) {
	deployed, err := f.loader.Load(ctx)
	if err != nil {
		return nil, err
	}
	s := &survey{invocation: f.newInvocation(), config: &deployed.Config.Mirror}
	if err := state.CheckRunning(ctx, f.store); err != nil {
		return nil, err
	}
	if len(s.config.Repositories) == 0 {
		return s, nil
	}
	if s.mirror, err = s.invocation.mirror(ctx, s.config); err != nil {
		return nil, err
	}
	byName := func(a, b config.Repository) int { return strings.Compare(a.Name, b.Name) }
	repos := slices.SortedFunc(slices.Values(s.config.Repositories), byName)
	inventories, errs := parallel.Map(parallelReads, repos, func(repo config.Repository) (*mirror.Inventory, error) {
		return s.mirror.Inventory(ctx, repo)
	})
	s.inventories = inventories
	return s, retry.Worst(ctx, errs)
}

func (f *Function) images(ctx context.Context) (*Images, error) {
	s, err := f.survey(ctx)
	if errors.Is(err, state.ErrStopped) { // the plan of a destroy that failed part-way asks too
		return &Images{Images: map[string]Served{}, Missing: []string{}}, nil
	}
	if err != nil {
		return nil, err
	}
	return s.reply(ctx)
}

func (s *survey) reply(ctx context.Context) (*Images, error) {
	reply := &Images{Images: map[string]Served{}, Missing: missingOf(s.inventories...)}
	served, errs := parallel.Map(parallelReads, s.inventories, func(inv *mirror.Inventory) (map[string]Served, error) {
		return s.served(ctx, inv)
	})
	if err := retry.Worst(ctx, errs); err != nil {
		return nil, err
	}
	for _, images := range slices.Backward(served) { // of two targets for one source, the first wins
		maps.Copy(reply.Images, images)
	}
	if reply.shrinkTo(maxReply) {
		s.log.WarnContext(ctx, "the reply would pass Lambda's limit, so it says less of the tags that selectors chose")
	}
	return reply, nil
}

func (s *survey) served(ctx context.Context, inv *mirror.Inventory) (map[string]Served, error) {
	repo := inv.Repository
	address, err := s.mirror.Address(ctx, repo.Name)
	if err != nil {
		return nil, err
	}
	present := slices.DeleteFunc(slices.Clone(inv.Tags), func(t mirror.InventoryTag) bool { return t.Digest == "" })
	platforms, errs := parallel.Map(parallelReads, present, func(t mirror.InventoryTag) (map[string]string, error) {
		return s.mirror.PlatformDigests(ctx, repo.Name, t)
	})
	images := map[string]Served{}
	for i, t := range present {
		image := Served{URI: address + ":" + t.Tag, Digest: t.Digest, Platforms: platforms[i], selected: !t.Listed && t.Pinned == ""}
		for _, name := range append([]string{t.Alias}, t.Names...) {
			if _, taken := images[repo.Source+":"+name]; name != "" && !taken {
				images[repo.Source+":"+name] = image
			}
		}
		images[keyOf(repo, t.Want)] = image
		if t.Pinned != "" && !tags.IsPin(t.Tag) {
			images[keyOf(repo, t.Want)+"@"+t.Pinned] = image
		}
	}
	return images, retry.Worst(ctx, errs)
}

// keyOf returns upstream's name for a tag.
func keyOf(repo config.Repository, want plan.Want) string {
	if want.Pinned != "" && tags.IsPin(want.Tag) {
		return repo.Source + "@" + want.Pinned
	}
	return repo.Source + ":" + want.Tag
}

// missingOf names what is missing, sorted. It is never nil.
func missingOf(inventories ...*mirror.Inventory) []string {
	missing := []string{}
	for _, inv := range inventories {
		for _, selector := range inv.OpenSelectors {
			missing = append(missing, fmt.Sprintf("%s (%s)", inv.Repository.Source, selector))
		}
		for _, t := range inv.Tags {
			if len(t.MissingIn) > 0 {
				missing = append(missing, keyOf(inv.Repository, t.Want))
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// shrinkTo takes the platforms off selected tags, and then those tags, until the reply fits. It reports whether it had to.
func (r *Images) shrinkTo(limit int) bool {
	fits := func() bool {
		data, _ := json.Marshal(r) // it has only strings
		return len(data) <= limit
	}
	if fits() {
		return false
	}
	for key, image := range r.Images {
		if image.selected {
			image.Platforms = map[string]string{}
			r.Images[key] = image
		}
	}
	if !fits() {
		maps.DeleteFunc(r.Images, func(_ string, image Served) bool { return image.selected })
	}
	return true
}
