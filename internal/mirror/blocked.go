package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A guardedDestination takes no blocked manifest. The plan looks inside only what upstream
// offers now, and a restore or a repair of an older index may need a blocked platform too.
type guardedDestination struct {
	target.Destination
	blocks state.Blocks
}

// Put implements target.Destination.
func (d guardedDestination) Put(ctx context.Context, version string, m *registry.Manifest) error {
	if d.blocks.Has(m.Digest) {
		return problem.New(problem.KeptOut, "it contains the blocked %s", m.Digest)
	}
	return d.Destination.Put(ctx, version, m)
}

// errContainsBlocked is the cause of leaving out an attachment that is not blocked itself.
var errContainsBlocked = errors.New("it contains the blocked")

// checkNotBlocked fails if an attachment lists a blocked manifest, or has a layer of a blocked
// cosign tag. cosign adds to a tag, so upstream's next manifest has all the old layers.
func (a *attacher) checkNotBlocked(ctx context.Context, m *registry.Manifest) error {
	if len(a.blocks) == 0 {
		return nil
	}
	parts, err := a.manifests.within(ctx, m.Digest)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(parts, a.blocks.Has); i >= 0 {
		return fmt.Errorf("%w %s", errContainsBlocked, parts[i])
	}
	if digest := a.blocks.WithLayer(layersOf(m).Layers); digest != "" {
		return fmt.Errorf("%w %s", errContainsBlocked, digest)
	}
	return nil
}
