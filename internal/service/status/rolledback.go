package status

import (
	"context"
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// regionsAtOnce is how many regions' functions are listed together.
const regionsAtOnce = 16

// rolledBackUse is who still runs layer versions that were rolled back, by region.
type rolledBackUse struct {
	users map[string][]rollout.User
	errs  map[string]error
}

// rolledBackARNs returns a layer's versions that were rolled back, by region.
// A layer with no current release has none, since its functions have nowhere to move to.
func rolledBackARNs(rec *state.Layer) map[string][]string {
	if rec.Release(rec.Current) == nil {
		return nil
	}
	arns := map[string][]string{}
	for _, release := range rec.EverRolledBack() {
		for region, v := range release.Versions {
			arns[region] = append(arns[region], v.ARN)
		}
	}
	return arns
}

// readRolledBackUse lists the functions once in each region in which any of the layers has such a version.
func readRolledBackUse(ctx context.Context, d *service.Deployment, records []*state.Layer) rolledBackUse {
	arns := map[string][]string{}
	for _, rec := range records {
		for region, more := range rolledBackARNs(rec) {
			arns[region] = append(arns[region], more...)
		}
	}
	client, regions := rollout.New(d.AWS, d.Account), slices.Sorted(maps.Keys(arns))
	users, errs := parallel.Map(regionsAtOnce, regions, func(region string) ([]rollout.User, error) {
		return client.Running(ctx, region, arns[region])
	})
	use := rolledBackUse{users: map[string][]rollout.User{}, errs: map[string]error{}}
	for i, region := range regions {
		use.users[region], use.errs[region] = users[i], errs[i]
	}
	return use
}

// findings says who runs one layer's versions that were rolled back, and then where that is not known.
func (u rolledBackUse) findings(rec *state.Layer) []Finding {
	var findings []Finding
	var users []rollout.User
	arns := rolledBackARNs(rec)
	for _, region := range slices.Sorted(maps.Keys(arns)) {
		for _, user := range u.users[region] {
			if slices.Contains(arns[region], user.LayerARN) {
				users = append(users, user)
			}
		}
		if err := u.errs[region]; err != nil {
			findings = append(findings, Finding{
				Code: UsersUnknown, State: "unknown", NeedsPerson: rec.Held,
				Items: []string{region}, Failure: problem.Explain(err), Command: problem.Run("users", rec.Name),
			})
		}
	}
	if len(users) > 0 {
		findings = slices.Insert(findings, 0, runsRolledBack(rec.Name, users))
	}
	return findings
}

// runsRolledBack counts each function once, and has one rollout for $LATEST and one for each name of an alias.
func runsRolledBack(layer string, users []rollout.User) Finding {
	f := Finding{Code: RunsRolledBack, State: "in use", NeedsPerson: true}
	functions, aliases := map[[2]string]bool{}, map[string]bool{}
	for _, user := range users {
		functions[[2]string{user.Region, user.Function}] = true
		aliases[user.Alias] = true
		f.Weighted = f.Weighted || user.Weight != nil
		if name := user.Name() + " in " + user.Region; !slices.Contains(f.Items, name) {
			f.Items = append(f.Items, name)
		}
	}
	f.Functions = len(functions)
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		command := problem.Run("rollout --apply", layer)
		if alias != "" {
			command = command.With("--alias", alias)
		}
		f.Rollouts = append(f.Rollouts, command)
	}
	return f
}
