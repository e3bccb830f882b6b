package service

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/scan"
)

// remembering calls f once for each reference, which a chart may mention thousands of times.
func remembering[T any](f func(imageref.Ref) T) func(imageref.Ref) T {
	answers := map[imageref.Ref]T{}
	return func(ref imageref.Ref) T {
		if _, known := answers[ref]; !known {
			answers[ref] = f(ref)
		}
		return answers[ref]
	}
}

// rememberingTargets returns a function that gives the repository for a reference as it is written.
func rememberingTargets(cfg *config.MirrorConfig, upstream func(imageref.Ref) imageref.Ref) func(imageref.Ref) (string, bool) {
	type answer struct {
		name     string
		selected bool
	}
	ask := remembering(func(ref imageref.Ref) answer {
		name, selected := cfg.TargetOf(ref, upstream(ref))
		return answer{name, selected}
	})
	return func(ref imageref.Ref) (string, bool) {
		a := ask(ref)
		return a.name, a.selected
	}
}

// Scanned is the images that manifests name, under upstream's names.
type Scanned struct {
	scan.Listing
	// Own has those that were pushed to the mirror's registry, and are left out of the listing.
	Own []scan.Image
}

// Scan lists the images that were found.
func (im *Images) Scan(ctx context.Context, found scan.Result) Scanned {
	cfg := im.Naming()
	s := Scanned{Listing: found.Collate(im.Upstream(ctx, cfg))}
	s.Images = slices.DeleteFunc(s.Images, func(image scan.Image) bool {
		target, _ := cfg.Target(image.Ref)
		own := image.Ref.Host == cfg.Registry && target == image.Ref.Path
		if own {
			s.Own = append(s.Own, image)
		}
		return own
	})
	return s
}

// Kustomize returns the images that were found, and the renames that point them at the mirror.
func (im *Images) Kustomize(ctx context.Context, found scan.Result) (scan.Listing, []scan.Rename, error) {
	host, cfg, err := im.Host(ctx, "")
	if err != nil {
		return scan.Listing{}, nil, err
	}
	upstream := im.Upstream(ctx, cfg)
	listing, targetOf := found.Collate(upstream), rememberingTargets(cfg, upstream)
	return listing, listing.Renames(func(ref imageref.Ref) string {
		target, _ := targetOf(ref)
		return host + "/" + target
	}), nil
}

// Rewrite points manifests at one region of the mirror, or at home. Name is what errors call them.
func (im *Images) Rewrite(ctx context.Context, name string, manifests []byte, region string) ([]byte, scan.Result, error) {
	host, cfg, err := im.Host(ctx, region)
	if err != nil {
		return nil, scan.Result{}, err
	}
	chartNames := map[string][]string{}
	for _, repo := range cfg.Repositories {
		if chart, isChart := repo.Chart(); isChart {
			chartNames[chart.Repository] = append(chartNames[chart.Repository], chart.Name)
		}
	}
	upstream := im.Upstream(ctx, cfg)
	return scan.Rewrite(name, manifests, scan.Mirror{
		Host: host, Upstream: upstream, Target: rememberingTargets(cfg, upstream), Own: remembering(cfg.IsOwn),
		ChartTarget: func(ref imageref.Ref) string {
			target, _ := cfg.TargetOf(ref, cfg.ChartSource(ref))
			return target
		},
		ChartNames: chartNames,
	})
}
