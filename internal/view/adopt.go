package view

import (
	"fmt"
	"slices"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/lifecycle"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
)

type repositories = []*lifecycle.Repository

func only(all repositories, keep func(*lifecycle.Repository) bool) repositories {
	return slices.DeleteFunc(slices.Clone(all), func(r *lifecycle.Repository) bool { return !keep(r) })
}

func withStanding(all repositories, standing ecr.Standing) repositories {
	return only(all, func(r *lifecycle.Repository) bool { return r.Standing == standing && r.Problem == nil })
}

func failedOf(all repositories) repositories {
	return only(all, func(r *lifecycle.Repository) bool { return r.Problem != nil })
}

// A repositoryList words groups of repositories. It names a region only if that is not home.
type repositoryList struct{ home string }

func (l repositoryList) where(r *lifecycle.Repository) string {
	if r.Region == l.home {
		return ""
	}
	return " in " + r.Region
}

// byRegion has a line for each region. The heading has %s where the count and the region go.
func (l repositoryList) byRegion(heading string, all repositories) []string {
	var lines []string
	for _, group := range groupBy(all, func(r *lifecycle.Repository) string { return r.Region }) {
		start := fmt.Sprintf(heading, text.Count(len(group), "repository")+l.where(group[0])) + ": "
		lines = append(lines, start+few(each(group, func(r *lifecycle.Repository) string { return r.Name }), text.Width-len(start)))
	}
	return lines
}

// taken tells of those that other deployments own.
func (l repositoryList) taken(heading string, all repositories) []string {
	var lines []string
	for _, group := range groupBy(withStanding(all, ecr.Taken), func(r *lifecycle.Repository) string { return r.Owner }) {
		why := fmt.Sprintf("owned by the restock deployment %q; choose another mirror.prefix or target", group[0].Owner)
		lines = slices.Concat(lines, l.byRegion(heading, group), indented(why))
	}
	return lines
}

// failed tells each cause once in each region.
func (l repositoryList) failed(heading string, all repositories, target problem.Target) []string {
	type key struct {
		region string
		kind   problem.Kind
	}
	var lines []string
	for _, group := range groupBy(failedOf(all), func(r *lifecycle.Repository) key { return key{r.Region, r.Problem.Kind()} }) {
		why := common(each(group, func(r *lifecycle.Repository) string { return target.Explain(r.Problem) }))
		lines = slices.Concat(lines, l.byRegion(heading, group), indented(why))
	}
	return lines
}

// Adoption prints what `adopt` has found or done. It fails if a deploy would still refuse a repository after --apply.
func (p *Printer) Adoption(a service.Adoption) error {
	list := repositoryList{a.Region}
	taken, failed := withStanding(a.Repositories, ecr.Taken), failedOf(a.Repositories)
	// One may have become ours or another's since its forecast.
	adopted := only(a.Repositories, func(r *lifecycle.Repository) bool {
		return r.Adopted || r.Standing == ecr.Unowned && r.Problem == nil
	})
	heading, verb := "Would adopt %s", "to adopt"
	if a.Applied {
		heading, verb = "Adopted %s", "adopted"
	}
	err := p.result(a, func() {
		p.printf("For the deployment %q in account %s, region %s:", a.Name, a.Account, a.Region)
		p.printLines(list.byRegion(heading, adopted))
		p.printLines(list.forecasts(adopted, a.OnDestroy))
		p.printLines(list.taken("Cannot adopt %s", taken))
		p.printLines(list.failed("Failed on %s", failed, p.Target))
		already := only(a.Repositories, func(r *lifecycle.Repository) bool { return r.Standing == ecr.Owned && !r.Adopted })
		p.printf("%d %s, %d owned already, %d for the deploy to create, %d of other deployments, %d failed",
			len(adopted), verb, len(already), len(withStanding(a.Repositories, ecr.Absent)), len(taken), len(failed))
		if !a.Applied && len(adopted) > 0 {
			p.printf("Nothing was changed. To hand them over for good, run %s.", p.Target.Command("adopt --apply"))
		}
	})
	if left := len(taken) + len(failed); err == nil && left > 0 {
		return problem.New(problem.InResult, "%s cannot be adopted: %d of other deployments, %d failed",
			text.Count(left, "repository"), len(taken), len(failed))
	}
	return err
}

// An effect is one thing that would happen to a repository. It is about some of its tags, if it has any.
type effect struct {
	says string
	tags []string
}

// forecasts tells each effect once, with those that it hits. Its length does not grow with their number.
func (l repositoryList) forecasts(all repositories, onDestroy string) []string {
	type hit struct {
		effect
		repository *lifecycle.Repository
	}
	var lines []string
	for _, step := range []struct {
		title   string
		effects func(*lifecycle.Forecast) []effect
	}{
		{"A deploy would then:", deployEffects},
		{"A destroy, with onDestroy: " + onDestroy + ", would:", func(f *lifecycle.Forecast) []effect { return destroyEffects(f, onDestroy) }},
	} {
		var hits []hit
		for _, r := range all {
			for _, e := range step.effects(r.Forecast) {
				hits = append(hits, hit{e, r})
			}
		}
		if len(hits) > 0 {
			lines = append(lines, step.title)
		}
		for _, group := range groupBy(hits, func(h hit) string { return h.says }) {
			var names []string
			for _, h := range group {
				if h.tags == nil {
					names = append(names, h.repository.Name+l.where(h.repository))
				}
				for _, tag := range h.tags {
					names = append(names, h.repository.Name+":"+tag+l.where(h.repository))
				}
			}
			said := fmt.Sprintf(group[0].says, text.Count(len(group), "repository"))
			lines = slices.Concat(lines, indented(said), []string{"    " + few(names, text.Width-4)})
		}
	}
	return lines
}

// These sentences, and those of every effect, have %s where the count of repositories goes.
var (
	lifecycleEffects = map[lifecycle.PolicyEffect]string{
		lifecycle.PolicyReplaced: "replace the lifecycle policy of %s; the new rules apply to the images that are there",
		lifecycle.PolicyAdded:    "give %s the lifecycle policy, whose rules apply to the images that are there",
		lifecycle.PolicyRemoved:  "remove the lifecycle policy that restock once put on %s",
		lifecycle.PolicyStays:    "leave the lifecycle policy of %s in force",
	}
	accessEffects = map[lifecycle.PolicyEffect]string{
		lifecycle.PolicyMerged: "merge mirror.shareWith into the repository policy of %s; other statements stay",
		lifecycle.PolicyAdded:  "share %s as mirror.shareWith says, with all images that are there",
		lifecycle.PolicyStays:  "leave the repository policy of %s in force",
	}
)

func deployEffects(f *lifecycle.Forecast) []effect {
	var effects []effect
	add := func(applies bool, says string, tags []string) {
		if applies {
			effects = append(effects, effect{says, tags})
		}
	}
	add(f.LifecyclePolicy != "", lifecycleEffects[f.LifecyclePolicy], nil)
	add(f.RepositoryPolicy != "", accessEffects[f.RepositoryPolicy], nil)
	add(f.Encryption != "", "leave the encryption of %s, which is not the configured one and cannot be changed", nil)
	add(f.ScanOnPush != nil && *f.ScanOnPush, "turn scan on push on in %s", nil)
	add(f.ScanOnPush != nil && !*f.ScanOnPush, "turn scan on push off in %s", nil)
	add(len(f.Moves) > 0, "move tags in %s to upstream's image, and keep each old image under a was- tag", f.Moves)
	add(len(f.MayMove) > 0, "perhaps move tags in %s, which cannot be told yet; plan --all says why", f.MayMove)
	add(len(effects) == 0, "change no policy and move no tag in %s", nil)
	return effects
}

func destroyEffects(f *lifecycle.Forecast, onDestroy string) []effect {
	switch {
	case f.Destroy == lifecycle.FateDelete:
		return []effect{{says: "delete %s with every image, those that restock did not copy too"}}
	case f.Destroy == lifecycle.FateDeleteIfUpstream:
		return []effect{{says: "delete %s, untagged and was- images too, if upstream still serves every other tag"}}
	case onDestroy == config.Retain:
		return []effect{{says: "keep %s"}}
	}
	return []effect{{"keep %s, for tags that restock could not copy again", f.KeptBy}}
}
