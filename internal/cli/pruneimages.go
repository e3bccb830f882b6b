package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/service"
)

// imagePruning is the flags of `prune --images`.
type imagePruning struct {
	service.ImagePruneOptions

	olderThan string
	inUse     []string
}

// readInUse returns the images that the paths name, each with where.
func (a *app) readInUse(ctx context.Context, charts *service.Charts, paths []string) (map[imageref.Ref]string, error) {
	uses := map[imageref.Ref]string{}
	for _, path := range paths {
		limitMemory()
		reader := scan.Reader{Stdin: a.stdin, Fetch: charts.Fetch, FromMirror: charts.FromMirror, Copies: charts.Copies}
		found, notes, err := reader.InUse(ctx, path)
		if err != nil {
			return nil, fmt.Errorf("nothing was pruned, since --in-use cannot be read: %w", err)
		}
		a.view.Notes(notes)
		for ref, where := range found {
			uses[ref] = cmp.Or(uses[ref], where)
		}
	}
	return uses, nil
}

func (a *app) pruneImages(ctx context.Context, names []string, o imagePruning) (err error) {
	o.OlderThan, err = config.ParseDuration(o.olderThan)
	if err != nil {
		return usagef("--older-than %q %w", o.olderThan, err)
	}
	return a.withImages(func(images *service.Images) error {
		o.InUse, err = a.readInUse(ctx, images.Charts(), o.inUse)
		if err != nil {
			return err
		}
		pruned, err := images.Prune(ctx, names, o.ImagePruneOptions)
		if err != nil {
			return err
		}
		return a.view.PrunedImages(pruned, a.all)
	})
}
