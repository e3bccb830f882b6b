package layer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/state"
)

// rollback makes an earlier version current in every region, and holds the layer there.
// On a layer that is held there already, it only finishes the regions and records the reason.
func rollback(ctx context.Context, r *record, req Request) (*Result, error) {
	var hold *Hold
	var unsearched error
	err := r.withLease(ctx, func(ctx context.Context) error {
		zips := &zipStore{record: r}
		to, err := targetFinder{r, zips}.find(ctx, req.Version)
		if err != nil {
			return err
		}
		repeated := r.rec.Held && to.release == r.current()
		r.rec.NotePassedOver(to.passedOver)
		r.rec.RollBack(to.release, to.number, text.Truncate(req.Reason, state.MaxReason))
		if err := r.handle.Save(ctx); err != nil {
			return err
		}
		hold = &Hold{Repeated: repeated, PassedOver: to.passedOver, Moved: []string{}, NotMoved: []string{}}
		syncer := newRegionSyncer(zips)
		if err := retry.Join(ctx, syncer.versions.settleAll(ctx), syncer.verify(ctx), syncer.syncAll(ctx)); err != nil {
			return err
		}
		// This reads versions one by one, so it waits until the pointers have moved.
		var jumped map[string][]int64
		if jumped, unsearched = findJumpedOver(ctx, r, to.number); len(jumped) == 0 {
			return nil
		}
		r.rec.NoteJumpedOver(jumped)
		return r.handle.Save(ctx)
	})
	result := r.result()
	if unsearched != nil {
		result.Notes = append(result.Notes,
			fmt.Sprintf("warning: until you run this again, status may miss functions on versions that it went past: %v", unsearched))
	}
	if hold != nil {
		addHold(r, result, hold)
	}
	if err == nil {
		addStillUsing(ctx, r, result)
	}
	return result, err
}

// addHold adds to the result which regions' pointers name the held version.
func addHold(r *record, result *Result, hold *Hold) {
	hold.Version = r.current().NumberIn(r.home)
	if v := r.current().Versions[r.home]; v != nil {
		hold.Adopted = v.Adopted
	}
	for _, region := range r.regions() {
		if result.ARNs[region] != "" {
			hold.Moved = append(hold.Moved, region)
		} else {
			hold.NotMoved = append(hold.NotMoved, region)
		}
	}
	result.Hold = hold
}

// addStillUsing adds to the result the functions that have the release that was rolled back from.
func addStillUsing(ctx context.Context, r *record, result *Result) {
	abandoned := r.rec.Release(r.rec.Abandoned)
	if abandoned == nil {
		return
	}
	for _, region := range slices.Sorted(maps.Keys(abandoned.Versions)) {
		users, err := versions.ListUsers(ctx, r.lambda(region))
		if err != nil {
			result.Notes = append(result.Notes, fmt.Sprintf("warning: in %s, %v", region, err))
		}
		for _, user := range users[abandoned.Versions[region].ARN] {
			result.StillUsing = append(result.StillUsing, user.String()+" in "+region)
		}
	}
}
