package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
)

// ErrNoRepository is the error of a block in a repository that the mirror does not know.
var ErrNoRepository = errors.New("the mirror has no repository")

// A BlockRequest names an image by its Digest, or else by the Tag that serves it.
type BlockRequest struct {
	Repository  config.Repository
	Tag, Digest string
	Reason      string
	Undo, Apply bool

	// further has the regions that are to follow, while the request is for home.
	further []string
}

// Block takes an image out of the mirror and keeps it out, or lifts that block. Without
// Apply it only plans. It works at home, and then in every region that ever had the
// repository, where one that fails stops no other. It asks nothing of upstream.
// Home's record lists the regions until they are done, so a run and status show a block that was cut short.
// It returns the removals that succeeded, home's first.
func (c *Collector) Block(ctx context.Context, request BlockRequest) ([]Removal, error) {
	regions, regionsErr := c.furtherRegions(ctx, request.Repository.Name)
	if regionsErr != nil {
		regions = c.Targets.Regions[1:] // that must not hold up home
	}
	forHome := request
	forHome.further = regions
	atHome, err := c.blockIn(ctx, target.Home, forHome, request.identify)
	if err != nil {
		return nil, err
	}
	done := []Removal{atHome}
	if regionsErr != nil {
		return done, regionsErr
	}
	removals, errs := parallel.Map(len(regions), regions, func(region string) (Removal, error) {
		return c.repeatBlock(ctx, region, request, atHome)
	})
	var regionsDone []string
	for i, region := range regions {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("%s is not done; run this again once that is put right: %w", region, errs[i])
			continue
		}
		done, regionsDone = append(done, removals[i]), append(regionsDone, region)
	}
	if request.Apply && !request.Undo && len(regionsDone) > 0 {
		errs = append(errs, c.noteRegions(ctx, atHome, regionsDone))
	}
	return done, errors.Join(errs...)
}

// noteRegions takes the regions that are done off home's record of the block.
func (c *Collector) noteRegions(ctx context.Context, atHome Removal, done []string) error {
	err := c.withDeadline(ctx, atHome.Repository, func(ctx context.Context) error {
		home, err := c.open(ctx, target.Home, atHome.Repository)
		if err != nil {
			return err
		}
		return home.urgently(ctx, func() error {
			atHome.NoteRegions(home.handle.Record, done)
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("the block is not on record as finished; run this again: %w", err)
	}
	return nil
}

// urgently does some work under the repository's lease, and asks a run that has it to give way.
func (r *regionRepo) urgently(ctx context.Context, work func() error) error {
	if r.handle.Record.Leased() {
		r.handle.AskToGiveWay(ctx)
	}
	return state.WithLease(ctx, r.handle, work)
}

// An identifier says which image a block means, in a Removal that has no plan yet.
type identifier func(context.Context, *regionRepo) (Removal, error)

// identify finds the image that a request names, by home's record and tags.
func (request BlockRequest) identify(ctx context.Context, home *regionRepo) (Removal, error) {
	rec := home.handle.Record
	digest, serves := request.Digest, ""
	var err error
	if digest == "" {
		if serves, err = home.registry.Resolve(ctx, request.Tag); err != nil {
			return Removal{}, err
		}
		if digest, err = BlockTarget(rec, request.Tag, serves); err != nil {
			return Removal{}, err
		}
	}
	removal := NewRemoval(rec, digest)
	if request.Undo {
		return removal, nil
	}
	charts, err := home.archives(ctx, removal.Digests())
	if err != nil {
		return Removal{}, err
	}
	removal = NewRemoval(rec, digest, charts...)
	if serves != "" && !slices.Contains(removal.Digests(), serves) {
		removal.Notes = append(removal.Notes, Reason{Code: NotBlocked, Repository: rec.Name, Tag: request.Tag, Digest: serves})
	}
	return removal, nil
}

// repeatBlock does in a further region what was done, or planned, at home.
func (c *Collector) repeatBlock(ctx context.Context, region string, request BlockRequest, atHome Removal) (Removal, error) {
	removal, err := c.blockIn(ctx, region, request, func(ctx context.Context, r *regionRepo) (Removal, error) {
		home, err := c.load(ctx, target.Home, r.name)
		if err != nil {
			return Removal{}, err
		}
		return atHome.InRegion(region, home.Record, r.handle.Record), nil
	})
	if err != nil || !request.Apply || c.Refill == nil {
		return removal, err
	}
	// A region that lacked the good image has removed a tag that home could move back.
	lostTag := slices.ContainsFunc(atHome.Tags, func(move TagMove) bool {
		return move.To != "" && slices.Contains(removal.Tags, TagMove{Tag: move.Tag})
	})
	if lostTag && slices.Contains(c.Targets.Regions, region) {
		err = c.Refill(ctx, region, request.Repository.Name)
	}
	return removal, err
}

// blockIn plans a request in one region, and with Apply carries it out under the lease.
func (c *Collector) blockIn(ctx context.Context, region string, request BlockRequest, identify identifier) (Removal, error) {
	repo, open := request.Repository, c.openOwned
	if request.Undo {
		open = c.open // it deletes nothing
	}
	var removal Removal
	err := c.withDeadline(ctx, repo.Name, func(ctx context.Context) error {
		r, err := open(ctx, region, repo.Name)
		if err != nil {
			return err
		}
		if region == target.Home && !r.handle.Exists() && repo.Source == "" {
			return fmt.Errorf("%w %q, in its configuration or on record", ErrNoRepository, repo.Name)
		}
		r.handle.Record.Source = cmp.Or(r.handle.Record.Source, repo.Source)
		if !request.Apply {
			removal, err = c.planBlock(ctx, r, request, identify)
			return err
		}
		return r.urgently(ctx, func() error {
			if removal, err = c.planBlock(ctx, r, request, identify); err != nil {
				return err
			}
			return r.applyBlock(ctx, request, removal)
		})
	})
	removal.Region = region
	return removal, err
}

func (c *Collector) planBlock(ctx context.Context, r *regionRepo, request BlockRequest, identify identifier) (Removal, error) {
	removal, err := identify(ctx, r)
	if err != nil || request.Undo {
		return removal, err
	}
	rec := r.handle.Record
	graph, err := r.graph(ctx, slices.Concat(removal.Digests(), removal.Leftovers(rec)))
	if err != nil {
		return removal, err
	}
	if r.region == target.Home { // a further region's tags go where home's do
		removal.Notes = append(removal.Notes, c.verifyWaysBack(ctx, rec, removal.Digests(), graph)...)
	}
	return removal.Plan(rec, graph)
}

// applyBlock records the block and takes the image out. The lease's release saves its last change to the record.
func (r *regionRepo) applyBlock(ctx context.Context, request BlockRequest, removal Removal) error {
	rec := r.handle.Record
	if request.Undo {
		removal.Lift(rec)
		return nil
	}
	removal.Begin(rec, request.Reason, request.further, state.Now())
	if err := r.handle.Save(ctx); err != nil {
		return err
	}
	// From here on no run copies the image, and a repeat of the command finishes.
	if err := r.takeOut(ctx, removal); err != nil {
		return fmt.Errorf("the block is on record, but the mirror may still serve %s: %w; put that right, and run this again",
			removal.Digest, err)
	}
	removal.Finish(rec)
	return nil
}

// takeOut moves the tags off a blocked image, and deletes it.
func (r *regionRepo) takeOut(ctx context.Context, removal Removal) error {
	for _, move := range removal.Tags {
		if move.To == "" {
			continue
		}
		if err := r.moveBack(ctx, move); err != nil {
			return err
		}
	}
	for _, stale := range removal.stale {
		if err := r.removeStale(ctx, stale); err != nil {
			return err
		}
	}
	for _, tag := range removal.lists {
		if err := r.unlist(ctx, tag, removal.Digests()); err != nil {
			return err
		}
	}
	removal.NoteMoved(r.handle.Record)
	if err := r.handle.Save(ctx); err != nil {
		return err
	}
	_, err := r.delete(ctx, Work{Rounds: removal.Rounds})
	return err
}

func (r *regionRepo) moveBack(ctx context.Context, move TagMove) error {
	good, err := r.registry.Manifest(ctx, move.To)
	if err != nil {
		return err
	}
	err = r.registry.Put(ctx, move.Tag, good)
	if !errors.Is(err, registry.ErrImmutable) {
		return err
	}
	// ECR lets an immutable tag be deleted, and written anew.
	if _, err := r.delete(ctx, Work{Untag: []string{move.Tag}}); err != nil {
		return fmt.Errorf("the tag %s is immutable: %w", move.Tag, err)
	}
	return r.registry.Put(ctx, move.Tag, good)
}
