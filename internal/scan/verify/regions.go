package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
)

// Regions are the registries of one mirror, home first.
type Regions []Mirror

// ForCharts returns the regions for checking charts, which have no platforms.
func (rs Regions) ForCharts() Regions {
	rs = slices.Clone(rs)
	for i := range rs {
		rs[i].Platforms, rs[i].charts = nil, true
	}
	return rs
}

// Check returns one finding for each image, in order, which is OK only if
// every region serves the same image.
func (rs Regions) Check(ctx context.Context, images []scan.Image) ([]Finding, error) {
	byRegion, errs := parallel.Map(len(rs), rs, func(m Mirror) ([]Finding, error) { return m.Check(ctx, images) })
	for i, err := range errs {
		if err != nil && rs[i].Region != "" {
			err = fmt.Errorf("checking %s: %w", rs[i].Region, err)
		}
		if err != nil {
			return nil, err
		}
	}
	if rs[0].Region == "" {
		return byRegion[0], nil
	}
	findings := make([]Finding, len(images))
	for i, image := range images {
		var seen []sighting
		for j, m := range rs {
			seen = append(seen, sighting{byRegion[j][i], m.Region})
		}
		// An image that was pushed to our registry is owed to no other region.
		named := slices.IndexFunc(rs, func(m Mirror) bool { return m.Host == image.Ref.Host })
		if named >= 0 && rs[named].Config.IsOwn(image.Ref) {
			seen = seen[named : named+1]
		}
		findings[i] = combine(seen, rs[0].Target)
	}
	return findings, nil
}

type sighting struct {
	Finding
	region string
}

// combine leaves the digest empty unless all regions have the same.
func combine(seen []sighting, target problem.Target) Finding {
	home := seen[0]
	all := home.Finding
	var problems []string
	regionsWith := map[string][]string{}
	for _, s := range seen {
		if s.Digest != home.Digest {
			all.Digest = ""
		}
		if s.OK() && home.Digest != "" && s.Digest != home.Digest {
			s.Problem = fmt.Sprintf("it is %s, but in %s it is %s", s.Digest, home.region, home.Digest)
		}
		if s.OK() {
			continue
		}
		if home.OK() && s.Digest != home.Digest && !s.Denied() {
			s.Code = RegionBehind
			s.Fix = "the region is behind, so run " + target.Command("mirror", s.Argument()) + "; " +
				target.Command("status") + " tells the cause"
		}
		if all.Fix == "" {
			all.Code, all.Fix = s.Code, s.Fix
		}
		if regionsWith[s.Problem] == nil {
			problems = append(problems, s.Problem)
		}
		regionsWith[s.Problem] = append(regionsWith[s.Problem], s.region)
		all.MissingIn = append(all.MissingIn, s.region)
	}
	for i, problem := range problems {
		problems[i] = "in " + strings.Join(regionsWith[problem], " and ") + ", " + problem
	}
	all.Problem = strings.Join(problems, "; ")
	return all
}
