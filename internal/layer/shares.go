package layer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
)

// actionUnshare ends the shares of a layer that the configuration no longer
// reaches, and changes nothing else. Only the sweep asks for it.
const actionUnshare = "unshare"

// A shareStep is what a region's share needs next.
type shareStep struct {
	due     bool
	readers []string
	// settled says that the pointer names a version which all the readers may use.
	settled bool
}

// nextShare plans a region's share.
// It lets readers in only after the region's other steps. It shuts them
// out at any time, so that access ends even while publishing fails.
func nextShare(rec *state.Layer, spec config.LayerSpec, home, region string) shareStep {
	at := rec.Regions[region]
	if !slices.Contains(spec.RegionsFrom(home), region) || rec.Release(rec.Current) == nil {
		return shareStep{due: at.Shared()}
	}
	want := spec.PointerReaders()
	if nextStep(rec, spec, region) == stepNone {
		return shareStep{due: at.Sharing || !slices.Equal(at.Readers, want), readers: want, settled: true}
	}
	staying := slices.DeleteFunc(slices.Clone(at.Readers), func(reader string) bool { return !slices.Contains(want, reader) })
	if len(staying) == 0 {
		return shareStep{due: at.Shared()}
	}
	return shareStep{due: len(staying) < len(at.Readers), readers: staying}
}

// SharesBehind returns the regions in which the pointer's readers have yet to change.
func SharesBehind(rec *state.Layer, spec config.LayerSpec, home string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rec.Regions)), func(region string) bool {
		return !nextShare(rec, spec, home, region).due
	})
}

// A shareSyncer lets exactly the configured accounts read a layer's pointers.
type shareSyncer struct{ *record }

// syncAll sets the readers in every region, dropped ones too. A region that fails holds up no other.
func (s shareSyncer) syncAll(ctx context.Context) error {
	var errs []error
	for _, region := range SharesBehind(s.rec, s.spec, s.home) {
		errs = append(errs, s.syncRegion(ctx, region, nextShare(s.rec, s.spec, s.home, region)))
	}
	return retry.Join(ctx, errs...)
}

// endAll shuts out every reader, in every region.
func (s shareSyncer) endAll(ctx context.Context) error {
	var errs []error
	for _, region := range s.rec.SharedIn() {
		errs = append(errs, s.syncRegion(ctx, region, shareStep{}))
	}
	return retry.Join(ctx, errs...)
}

func (s shareSyncer) syncRegion(ctx context.Context, region string, step shareStep) error {
	ctx, cancel := context.WithTimeout(ctx, regionTimeout/4)
	defer cancel()
	if err := s.setReaders(ctx, region, step); err != nil {
		return fmt.Errorf("the share of %s in %s: %w", s.spec.Name, region, err)
	}
	s.log.InfoContext(ctx, "pointer's readers set", "region", region, "readers", step.readers)
	return nil
}

func (s shareSyncer) setReaders(ctx context.Context, region string, step shareStep) error {
	at := s.rec.Region(region)
	at.BeginShare(step.readers)
	if err := s.handle.Save(ctx); err != nil {
		return err
	}
	if step.settled && len(step.readers) > 0 {
		// The same value again, since only a write moves a parameter to the Advanced tier.
		if err := s.writePointer(ctx, region, at.Pointer); err != nil {
			return err
		}
	}
	if err := s.pointer(region).SetReaders(ctx, step.readers); err != nil {
		return err
	}
	at.FinishShare(step.readers)
	return nil
}

// verify marks a share that is not as recorded. It makes no request for a pointer that was never shared.
// Nothing else finds a write of the policy that lands late, so such access survives if the layer's sweeps end first.
func (s shareSyncer) verify(ctx context.Context, region string) error {
	at := s.rec.Region(region)
	if !at.EverShared {
		return nil
	}
	intact, err := s.pointer(region).HasReaders(ctx, at.Readers)
	if err == nil && !intact {
		at.InvalidateShare()
	}
	return err
}

// unshare ends every share of a layer's pointers, and the grants that shareWith no longer has.
func unshare(ctx context.Context, r *record, _ Request) (*Result, error) {
	err := r.withLease(ctx, func(ctx context.Context) error {
		return retry.Join(ctx, shareSyncer{r}.endAll(ctx), grantSyncer{r}.syncAll(ctx))
	})
	return r.result(), err
}
