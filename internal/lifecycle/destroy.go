package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// An Item is one thing of this deployment's, and what a destroy does with it.
type Item struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Goes bool   `json:"goes"`
	Note string `json:"note,omitempty"`
	// Reason is set for an image that could not, or might not, be replaced.
	Reason plan.KeepReason `json:"reason,omitempty"`
	// Problem is why upstream could not be asked about it, if that failed.
	Problem *problem.Problem `json:"problem,omitempty"`
}

// Preview returns what a destroy would do. It is the destroy, without its writes and its waits for upstream.
// With an error, the items are those that could be told.
func (h *Handler) Preview(ctx context.Context, rec *state.Deployment, confirm ConfirmCopies) ([]Item, error) {
	props, _ := rec.Live()
	d := h.newDestroy(props)
	d.dryRun, d.upstream = true, &inquiry{confirm: confirm}
	_, err := d.run(ctx, rec)
	return d.sorted(), err
}

type destroy struct {
	*Handler
	stackID  string
	props    state.Properties
	dryRun   bool
	upstream *inquiry
	// staying has the repositories that are not gone, once each has been dealt with.
	staying []place

	mu         sync.Mutex
	items      []Item
	records    map[string]*state.Repository // the mirror's, by key
	unreadable map[string]*state.Unreadable // by key
}

func (h *Handler) newDestroy(props state.Properties) *destroy {
	return &destroy{
		Handler: h, props: props,
		records: map[string]*state.Repository{}, unreadable: map[string]*state.Unreadable{},
	}
}

func (d *destroy) note(item Item) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.items = append(d.items, item)
}

func (d *destroy) sorted() []Item {
	slices.SortFunc(d.items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(d.items)
}

// remove notes an item, and deletes it unless it stays or this is a preview.
func (d *destroy) remove(item Item, remove func() error) error {
	if item.Goes && !d.dryRun {
		if err := remove(); err != nil {
			return err
		}
	}
	d.note(item)
	return nil
}

// run does all that it can, and reports whether rec remains. Unreadable records
// fail it only at the end, when there is nothing left to wait for.
func (d *destroy) run(ctx context.Context, rec *state.Deployment) (remains bool, err error) {
	remains, err = d.removeAll(ctx, rec)
	if retry.AsLater(ctx, err) != nil {
		return remains, err
	}
	return remains, errors.Join(d.unreadableError(), err)
}

// removeAll deletes what onDestroy says, taking it out of rec as it goes, and
// then the state that describes nothing any more.
func (d *destroy) removeAll(ctx context.Context, rec *state.Deployment) (remains bool, err error) {
	mirrorRemains, mirrorErr := d.repositories(ctx, rec)
	layersRemain, layersErr := d.layers(ctx)
	regionsErr := each(ctx, rec.Regions, func(region string) error {
		b := d.work(region)
		if found, err := d.ownership(ctx, b); found == missing || found == foreign {
			return err
		}
		return d.remove(Item{Kind: "bucket", Name: b.Name, Goes: true, Note: "staged zips"}, func() error { return deleteBucket(ctx, b) })
	})
	if err := retry.Join(ctx, mirrorErr, layersErr, regionsErr, d.stackResources(ctx)); err != nil {
		return true, err
	}

	home := d.work(d.home)
	if !layersRemain && !mirrorRemains {
		item := Item{Kind: "bucket", Name: home.Name, Goes: true, Note: "state and staged zips"}
		return false, d.remove(item, func() error { return deleteBucket(ctx, home) })
	}
	d.note(Item{Kind: "bucket", Name: home.Name, Note: "the state of what stays, for the next deploy to adopt"})
	rec.Regions = nil
	if d.dryRun {
		return true, nil
	}
	stale, err := d.stagedToPurge(ctx)
	if err != nil {
		return true, err
	}
	stale = append(stale, state.SweepPrefix, state.CausesPrefix)
	if !mirrorRemains {
		stale = append(stale, state.MirrorPrefix, state.BlobPrefix, state.ObjectsPrefix(state.MirrorRegionsKey))
	} else if err := d.forgetDeleted(ctx); err != nil {
		return true, err
	}
	return true, each(ctx, stale, func(prefix string) error { return purge(ctx, home, prefix, "") })
}

// stackResources deals with what CloudFormation is about to delete, and could not while it holds anything.
func (d *destroy) stackResources(ctx context.Context) error {
	var bucketErr error
	if d.props.OwnBucket == "true" {
		zips := state.Bucket{Client: d.s3(d.home), Name: d.props.Bucket, Owner: d.env.Account}
		item := Item{Kind: "bucket", Name: zips.Name, Goes: true, Note: "zips, with all their versions"}
		if d.props.LayersOnDestroy != config.Delete {
			item.Goes, item.Note = false, "zips; name it in layers.bucket to use it again"
		}
		bucketErr = d.remove(item, func() error { return d.deleteZips(ctx, zips) })
	}
	return retry.Join(ctx, bucketErr, each(ctx, d.props.HandedOver, func(name string) error {
		item := Item{
			Kind: "repository", Name: name, Goes: config.DeletesRepositories(d.props.MirrorOnDestroy),
			Note: "handed over; not checked for only copies",
		}
		return d.remove(item, func() error { return d.repos(d.home).Empty(ctx, name) })
	}))
}
