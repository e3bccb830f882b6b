package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/helm"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/scan/verify"
)

// checkedChart is what a verify has learnt of one chart.
type checkedChart struct {
	image  scan.Image
	atHome bool
	err    error
}

// Fetch checks a chart, and returns the mirror's copy of its archive.
func (vr *Verifier) Fetch(ctx context.Context, c scan.Chart) ([]byte, error) {
	checked := vr.chart(ctx, c)
	if !checked.atHome {
		return nil, cmp.Or(checked.err, scan.ErrChartMissing)
	}
	registries, err := vr.registries(ctx)
	if err != nil {
		return nil, err
	}
	return registries[0].Within(checked.image.Repository).Archive(ctx, checked.image.Ref)
}

// chart checks each chart once.
func (vr *Verifier) chart(ctx context.Context, c scan.Chart) checkedChart {
	checked, known := vr.charts[c]
	if !known {
		var f verify.Finding
		checked.image.Ref, f, checked.err = vr.checkChart(ctx, c)
		checked.image.Repository = f.Repository
		checked.atHome = checked.err == nil && (f.Digest != "" || len(f.MissingIn) > 0 && f.Code == verify.RegionBehind)
		vr.charts[c] = checked
		same := func(other verify.Finding) bool { return other.Image == f.Image && other.Target == f.Target }
		if checked.err == nil && !slices.ContainsFunc(vr.Charts, same) {
			vr.Charts = append(vr.Charts, f)
		}
	}
	return checked
}

func (vr *Verifier) checkChart(ctx context.Context, c scan.Chart) (imageref.Ref, verify.Finding, error) {
	registries, err := vr.registries(ctx)
	if err != nil {
		return c.Ref, verify.Finding{}, err
	}
	registries = registries.ForCharts()
	source := vr.sourceOf(ctx, registries[0].Config, c.Ref)
	named := registries[0].Config.NamedCopy(c.Ref, source)
	home := registries[0].Within(named)
	c.Ref = source
	ref, found, denial := home.FindChart(ctx, c)
	if denial != nil && !errors.Is(denial, registry.ErrDenied) {
		return ref, verify.Finding{}, denial
	}
	if !found && vr.options.Copy {
		ref = vr.toRequest(ctx, c, ref)
	}
	if ref.Version() == "" {
		return ref, home.NoneInRange(c, denial), nil
	}
	findings, err := vr.check(ctx, registries, []scan.Image{{Ref: ref, Name: ref.String(), Repository: named}})
	if err != nil {
		return ref, verify.Finding{}, err
	}
	if !findings[0].OK() || c.IsRange() || c.Tags()[0] == ref.Tag {
		return ref, findings[0], nil
	}
	// A registry serves an exact version only under the tag as it is written.
	written := ref
	written.Tag = c.Tags()[0]
	asWritten, err := registries.Check(ctx, []scan.Image{{Ref: written, Name: written.String(), Repository: named}})
	if err != nil {
		return ref, verify.Finding{}, err
	}
	if f := asWritten[0]; !f.OK() {
		f.Fix = "write the version as " + ref.Tag
		return ref, f, nil
	}
	return ref, findings[0], nil
}

// sourceOf returns upstream's name for a chart.
// Only its record tells that a requested one, named by its copy, came from an HTTP repository.
func (vr *Verifier) sourceOf(ctx context.Context, cfg *config.MirrorConfig, written imageref.Ref) imageref.Ref {
	ref := cfg.ChartSource(written)
	if ref == written || !vr.options.Copy {
		return ref
	}
	if source, err := config.ParseSource(vr.im.recordIfAllowed(ctx, written.Path).Source); err == nil {
		ref.Host, ref.Path = source.Host, source.Path
	}
	return ref
}

// toRequest returns upstream's version of a chart that the mirror lacks, or else asked.
// It takes helm to settle a range, and how an index spells a version.
func (vr *Verifier) toRequest(ctx context.Context, c scan.Chart, asked imageref.Ref) imageref.Ref {
	if _, isHTTP := helm.ParseLocation(c.Ref.Repository()); !isHTTP && !c.IsRange() {
		return asked
	}
	cfg, err := vr.im.Config(ctx)
	if err != nil {
		return asked // the request meets this error again
	}
	target, _ := cfg.Target(asked)
	if _, configured := cfg.Repository(target); !configured && !cfg.Allows(asked.Repository()) {
		return asked
	}
	version, err := scan.UpstreamVersion(ctx, c, imageref.AllowsPlainHTTP(cfg.Network.PlainHTTP, c.Ref.Host))
	if err == nil && imageref.ValidTag(helm.Tag(version)) {
		asked.Tag = helm.Tag(version)
	} else if err != nil && c.IsRange() {
		vr.Obstacles[c.String()] = problem.Of(err)
	}
	return asked
}
