package gc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

// PruneOptions say what a prune of images may delete.
type PruneOptions struct {
	OlderThan time.Duration
	// InUse has images, each with where it is used. A digest needs no name.
	InUse map[imageref.Ref]string
	// UsersUnknown has the AWS regions in which nobody could look for what is in use. Whatever they hold is spared.
	UsersUnknown []string
	OnlyCopies   bool
	// NoConfig is set if there is no configuration to show that a repository has left it.
	NoConfig bool
	Apply    bool
}

// Prune deletes what is no longer wanted from one repository, in every region that ever
// had it. Without Apply it only plans. Even with an error, the report has all that was
// deleted. It is nil if the repository has no record.
//
// Upstream is asked before any lease or lock is taken, so that a silent one cannot
// keep a rollback or a block waiting.
func (c *Collector) Prune(ctx context.Context, name string, o PruneOptions) (*Pruning, error) {
	p := &pruner{Collector: c, name: name, options: o}
	err := c.retry(ctx, name, func() (bool, error) { return false, p.preview(ctx) })
	if err != nil || p.latest == nil {
		return nil, err
	}
	if !o.Apply {
		return p.latest.Report(), nil
	}
	if c.Lock != nil {
		unlock, err := c.Lock()
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	err = c.withDeadline(ctx, name, p.apply)
	return p.latest.Report(), err
}

// A pruner is one prune of one repository, which may take several attempts.
type pruner struct {
	*Collector
	name    string
	options PruneOptions
	replies map[UpstreamQuery]UpstreamReply
	// latest is the plan of the last attempt that began to delete, or else the preview.
	latest *Pruning
	begun  bool
}

// preview reads the mirror, asks upstream, and plans. It changes nothing.
func (p *pruner) preview(ctx context.Context) error {
	repos, err := p.openAll(ctx)
	if err != nil || !repos[0].handle.Exists() {
		return err
	}
	facts, err := p.facts(ctx, repos)
	if err != nil {
		return err
	}
	p.replies = p.askUpstream(ctx, facts.Repo, UpstreamQueries(facts))
	if err := ctx.Err(); err != nil {
		return err // or upstream would seem to have been asked
	}
	p.latest = NewPruning(facts, p.replies)
	return nil
}

// apply takes the leases, plans again with upstream's replies, and deletes. It may be repeated after an error.
func (p *pruner) apply(ctx context.Context) error {
	repos, err := p.openAll(ctx)
	if err != nil {
		return err
	}
	if !repos[0].handle.Exists() {
		return fmt.Errorf("the record of %s was deleted during the prune", p.name)
	}
	return withLeases(ctx, repos, func() error {
		facts, err := p.facts(ctx, repos)
		if err != nil {
			return err
		}
		pruning := NewPruning(facts, p.replies)
		if p.begun {
			pruning.Follow(p.latest)
		}
		p.latest, p.begun = pruning, true
		return carryOut(ctx, pruning, repos)
	})
}

// carryOut records what is to go, and then deletes it, region by region.
func carryOut(ctx context.Context, pruning *Pruning, repos []*regionRepo) error {
	pruning.Begin()
	if err := repos[0].handle.Save(ctx); err != nil {
		return err
	}
	// From here on a repeat finishes, as long as home's record forgets last.
	for i, r := range slices.Backward(repos) {
		gone, err := r.delete(ctx, pruning.Work[i])
		pruning.NoteDeleted(i, gone)
		if err != nil {
			return fmt.Errorf("%s is only partly pruned: %w; put that right, and run this again", r.registry, err)
		}
		pruning.Forget(i)
		if err := r.handle.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// openAll opens the repository in every region that ever had it, at home first.
func (p *pruner) openAll(ctx context.Context) ([]*regionRepo, error) {
	further, err := p.furtherRegions(ctx, p.name)
	if err != nil {
		return nil, err
	}
	regions := append([]string{target.Home}, further...)
	repos, errs := parallel.Map(len(regions), regions, func(region string) (*regionRepo, error) {
		r, err := p.openOwned(ctx, region, p.name)
		return r, target.InRegion(region, err)
	})
	return repos, retry.Worst(ctx, errs)
}

// facts reads the mirror, and asks upstream nothing.
func (p *pruner) facts(ctx context.Context, repos []*regionRepo) (PruneFacts, error) {
	inventories, errs := parallel.Map(len(repos), repos, func(r *regionRepo) (Inventory, error) { return p.inventory(ctx, r) })
	if err := retry.Worst(ctx, errs); err != nil {
		return PruneFacts{}, err
	}
	rec, o, now := inventories[0].Record, p.options, state.Now()
	repo, configured := p.Config.Repository(rec.Name)
	if !configured {
		repo = config.Repository{Name: rec.Name, Source: rec.Source}
	}
	return PruneFacts{
		Inventories: inventories, Repo: p.Config.WithRequested(repo, nil), Rules: plan.RulesFor(p.Config, repo, rec),
		Abandoned: !o.NoConfig && len(rec.WithRequests(p.Config, repo).Entries) == 0,
		Now:       now, Cutoff: now.Add(-o.OlderThan), InUse: p.usesOf(repo, o.InUse), OnlyCopies: o.OnlyCopies,
	}, nil
}

func (p *pruner) inventory(ctx context.Context, r *regionRepo) (Inventory, error) {
	graph, err := r.graph(ctx, nil)
	info := r.target.Info()
	inv := Inventory{
		Graph: graph, Region: r.region, Record: r.handle.Record,
		Untags: info.Untags, HidesUntagged: info.HidesUntagged, Retired: !slices.Contains(p.Targets.Regions, r.region),
	}
	if slices.Contains(p.options.UsersUnknown, info.AWSRegion) {
		inv.UsersUnknown = info.AWSRegion
	}
	return inv, err
}

// usesOf returns the tags and digests that are in use. In doubt a name counts:
// the mirror has a host in each region, and may have aliases.
func (c *Collector) usesOf(repo config.Repository, uses map[imageref.Ref]string) map[string]string {
	versions := map[string]string{}
	for ref, where := range uses {
		named := ref.Path == repo.Name || ref.Repository() == repo.Source || c.Config.Upstream(ref).Repository() == repo.Source
		if tag := ref.OrLatest().Tag; named && tag != "" {
			versions[tag] = max(versions[tag], where)
		}
		if ref.Digest != "" {
			versions[ref.Digest] = max(versions[ref.Digest], where)
			versions[tags.Pin(ref.Digest)] = versions[ref.Digest]
		}
	}
	return versions
}
