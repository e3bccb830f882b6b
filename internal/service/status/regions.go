package status

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// catchUpTime is how long a region may trail home with no reason on its record.
const catchUpTime = time.Hour

// A replica is what is recorded of a repository in a further region.
type replica struct {
	region string
	rec    *state.Repository
	// unreadable says why there is no rec.
	unreadable []Finding
}

// loadReplicas returns each repository's replicas, by its name.
func loadReplicas(ctx context.Context, d *service.Deployment, repos []config.Repository) (map[string][]replica, error) {
	regions := d.Deployed.Mirror.FurtherRegions(d.AWS.Region)
	loaded, errs := parallel.Map(16, repos, func(repo config.Repository) ([]replica, error) {
		var replicas []replica
		for _, region := range regions {
			records, bad, err := state.LoadAll[state.Repository](ctx, d.Work, []string{state.RegionKey(repo.Name, region)})
			if err != nil {
				return nil, err
			}
			there := replica{region: region, rec: &state.Repository{}}
			if len(bad) > 0 {
				there.rec, there.unreadable = nil, []Finding{unreadableRecord(d.Work, bad[0])}
			} else if len(records) > 0 {
				there.rec = records[0]
			}
			replicas = append(replicas, there)
		}
		return replicas, nil
	})
	byName := map[string][]replica{}
	for i, repo := range repos {
		byName[repo.Name] = loaded[i]
	}
	return byName, cmp.Or(errs...)
}

// addRegions adds what is amiss in further regions, and returns by tag those that are behind.
func (r *Report) addRegions(home *state.Repository, replicas []replica, onlyTag string) map[string][]string {
	behindIn := map[string][]string{}
	for _, there := range replicas {
		findings := there.unreadable
		if there.rec != nil {
			r.add(home.Name, lostRecord(RecordLost, state.RegionKey(home.Name, there.region), there.rec.Header, problem.Run("mirror"))...)
			behind := slices.DeleteFunc(plan.Behind(home, there.rec), func(tag string) bool { return onlyTag != "" && tag != onlyTag })
			for _, tag := range behind {
				behindIn[tag] = append(behindIn[tag], there.region)
			}
			findings = slices.Concat(lagFindings(home, there.rec, behind), unservedFindings(home.Name, there.rec, onlyTag))
		}
		for i := range findings {
			findings[i].Region = there.region
		}
		r.add(home.Name, findings...)
	}
	return behindIn
}

func lagFindings(home, there *state.Repository, behind []string) []Finding {
	failure, cause := firstFailure(there, behind)
	if len(behind) == 0 {
		if failure == "" {
			return nil
		}
		return []Finding{failed(home.Name, failure, cause)}
	}
	run := problem.Run("mirror", home.Name)
	var f Finding
	switch {
	case failure != "":
		f = failed(home.Name, failure, cause)
	case there.Waiting != "":
		f = Finding{Code: Waiting, Text: there.Waiting}
	case there.Checked.IsZero():
		f = Finding{Code: FirstRun, Command: run}
	case there.Leased(), time.Since(lastChange(home, behind)) < catchUpTime:
		f = Finding{Code: CatchingUp, Command: run}
	default:
		f = Finding{Code: RegionStuck, NeedsPerson: true, Command: run}
	}
	f.State, f.Behind = stateBehind, behind
	return []Finding{f}
}

func firstFailure(there *state.Repository, tags []string) (string, *problem.Problem) {
	if there.Failure != "" {
		return there.Failure, there.Problem
	}
	for _, name := range tags {
		if t := there.Tags[name]; t != nil && t.Failure != "" {
			return t.Failure, t.Problem
		}
	}
	return "", nil
}

// lastChange is the latest time at which home may have changed one of the tags.
func lastChange(home *state.Repository, tags []string) time.Time {
	times := []time.Time{{}}
	for _, name := range tags {
		times = append(times, home.Tags[name].Copied, home.Tags[name].Attached)
	}
	if n := len(home.History); n > 0 {
		times = append(times, home.History[n-1].At) // a block shows only here
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// unservedFindings names the tags that a region has copied, and yet does not serve whole.
func unservedFindings(repository string, there *state.Repository, onlyTag string) []Finding {
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(there.Tags)) {
		t := there.Tags[name]
		switch {
		case t.Dropped, onlyTag != "" && name != onlyTag:
		case t.Condition.ByLifecycle(), t.Condition == state.Withheld:
			findings = append(findings, Finding{
				Code: RegionUnserved, State: string(t.Condition), NeedsPerson: true,
				Tag: name, Condition: t.Condition, Digest: t.Digest, Upstream: t.Seen,
			})
		case len(t.LeftOut) > 0:
			findings = append(findings, Finding{
				Code: RegionLeftOut, State: stateIncomplete, Tag: name, Items: t.LeftOut,
				Command: problem.Run("mirror --recheck", repository),
			})
		}
	}
	return findings
}
