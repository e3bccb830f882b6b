package gc

import (
	"context"
	"maps"
	"slices"

	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

// A block can leave a held tag with no image at home. A region that missed the rollback still serves
// what was rolled back. No run may remove a tag, so the block does that, and keeps the image under a was- tag.

// A staleTag is one that a further region serves, though home holds it with no image.
type staleTag struct {
	tag, digest string
	// was is the tag that keeps the image.
	was string
}

// planStale finds the stale tags that are on no blocked image.
func (r *Removal) planStale(rec *state.Repository, g Graph) {
	for _, tag := range slices.Sorted(maps.Keys(r.emptyAtHome)) {
		owner, served := r.emptyAtHome[tag], g.Tags[tag]
		if served == "" || slices.Contains(r.Digests(), served) || rec.Blocks.Has(served) {
			continue
		}
		r.stale = append(r.stale, staleTag{tag: tag, digest: served, was: tags.Was(owner, served)})
		r.Tags = append(r.Tags, TagMove{Tag: tag, Held: true})
		if t, recorded := r.records[tag]; recorded {
			was := map[string]state.FormerImage{}
			maps.Copy(was, t.Was)
			was[served] = state.FormerImage{Image: state.Image{Upstream: served, Digest: served}, At: state.Now(), Foreign: served != t.Digest}
			t.Image, t.Was, t.Failure, t.Problem = state.Image{}, was, "", nil
			r.records[tag] = t
		}
	}
}

// removeStale writes the was- tag first, since ECR deletes an image with its last tag.
func (r *regionRepo) removeStale(ctx context.Context, stale staleTag) error {
	image, err := r.registry.Manifest(ctx, stale.digest)
	if err != nil {
		return err
	}
	if err := r.registry.Put(ctx, stale.was, image); err != nil {
		return err
	}
	_, err = r.delete(ctx, Work{Untag: []string{stale.tag}})
	return err
}
