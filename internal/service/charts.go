package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/scan/verify"
)

// Charts gets the charts of GitOps files for a scan or a prune.
type Charts struct {
	im       *Images
	home     memo.Value[verify.Mirror]
	archives map[scan.Chart][]byte
	// mirrored has what find returned, so that a range means one version throughout a command.
	mirrored memo.Map[scan.Chart, imageref.Ref]
}

// Charts makes no request.
func (im *Images) Charts() *Charts { return &Charts{im: im, archives: map[scan.Chart][]byte{}} }

func (cs *Charts) mirror(ctx context.Context) (verify.Mirror, error) {
	return cs.home.Do(func() (verify.Mirror, error) {
		registries, err := cs.im.Registries(ctx, "")
		if err != nil {
			return verify.Mirror{}, err
		}
		return registries[0], nil
	})
}

// Fetch returns a chart's archive from where the file says that it is.
// If upstream fails, the mirror's copy stands in, but not for a range, which may mean another version there.
func (cs *Charts) Fetch(ctx context.Context, c scan.Chart) (archive []byte, err error) {
	if archive, known := cs.archives[c]; known {
		return archive, nil
	}
	cfg := cs.im.Naming()
	if c.Ref.Host == cfg.Registry || cfg.ChartSource(c.Ref) != c.Ref && isECR(c.Ref.Host) {
		archive, err = cs.FromMirror(ctx, c)
	} else {
		archive, err = scan.Pull(ctx, c, imageref.AllowsPlainHTTP(cfg.Network.PlainHTTP, c.Ref.Host))
		if err != nil && !c.IsRange() && cfg.Registry != "" {
			if copied, missing := cs.FromMirror(ctx, c); missing == nil {
				archive, err = copied, nil
			}
		}
	}
	if err == nil {
		cs.archives[c] = archive
	}
	return archive, err
}

func isECR(host string) bool {
	_, _, ok := imageref.ECR(host)
	return ok
}

// FromMirror returns the archive of the version that Helm would take from the mirror.
func (cs *Charts) FromMirror(ctx context.Context, c scan.Chart) ([]byte, error) {
	home, err := cs.mirror(ctx)
	if err != nil {
		return nil, err
	}
	ref, err := cs.find(ctx, home, c)
	if err != nil {
		return nil, err
	}
	home, _ = withinCopy(home, c)
	return home.Archive(ctx, ref)
}

// withinCopy returns the chart under upstream's name, and the mirror with only the copy that it named, if any.
func withinCopy(home verify.Mirror, c scan.Chart) (verify.Mirror, scan.Chart) {
	written := c.Ref
	c.Ref = home.Config.ChartSource(written)
	return home.Within(home.Config.NamedCopy(written, c.Ref)), c
}

// find returns the version that Helm would take from the mirror, or scan.ErrChartMissing.
func (cs *Charts) find(ctx context.Context, home verify.Mirror, c scan.Chart) (imageref.Ref, error) {
	ref, err := cs.mirrored.Do(c, func() (imageref.Ref, error) {
		within, source := withinCopy(home, c)
		ref, found, err := within.FindChart(ctx, source)
		if !found {
			return imageref.Ref{}, err
		}
		return ref, err
	})
	if err == nil && ref == (imageref.Ref{}) {
		err = scan.ErrChartMissing
	}
	return ref, err
}

// Copies returns the names that the mirror may have a chart under.
func (cs *Charts) Copies(ctx context.Context, c scan.Chart) ([]imageref.Ref, error) {
	home, err := cs.mirror(ctx)
	if err != nil {
		return nil, err
	}
	if c.IsRange() {
		ref, err := cs.find(ctx, home, c)
		if errors.Is(err, scan.ErrChartMissing) {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("looking for %s in the mirror: %w", c, err)
		}
		c.Version = ref.Tag
	}
	home, c = withinCopy(home, c)
	var copies []imageref.Ref
	for _, tag := range c.Tags() {
		ref := c.Ref
		ref.Tag = tag
		target, _ := home.Config.Target(ref)
		copies = append(copies, ref, imageref.Ref{Host: home.Host, Path: target, Tag: tag, Digest: ref.Digest})
	}
	return copies, nil
}
