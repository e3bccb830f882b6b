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

// rolledBackUse is who still runs layer versions that were rolled back.
type rolledBackUse struct {
	users map[string]map[string][]rollout.User // by region, then by layer
	errs  map[string]error                     // by region
}

// rolledBackNumbers returns a layer's versions that were rolled back, by region.
// A layer with no current release has none, since its functions have nowhere to move to.
func rolledBackNumbers(rec *state.Layer) map[string][]int64 {
	if rec.Release(rec.Current) == nil {
		return nil
	}
	byRegion := map[string][]int64{}
	for _, region := range rec.RegionsUsed() {
		if numbers := rec.EverRolledBackIn(region); len(numbers) > 0 {
			byRegion[region] = numbers
		}
	}
	return byRegion
}

// readRolledBackUse lists the functions once in each region in which any of the layers has such a version.
func readRolledBackUse(ctx context.Context, d *service.Deployment, records []*state.Layer) rolledBackUse {
	wanted := map[string]map[string][]int64{} // by region, then by layer
	for _, rec := range records {
		for region, numbers := range rolledBackNumbers(rec) {
			if wanted[region] == nil {
				wanted[region] = map[string][]int64{}
			}
			wanted[region][rec.Name] = numbers
		}
	}
	client, regions := rollout.New(d.AWS, d.Account), slices.Sorted(maps.Keys(wanted))
	users, errs := parallel.Map(regionsAtOnce, regions, func(region string) (map[string][]rollout.User, error) {
		return client.Running(ctx, region, wanted[region])
	})
	use := rolledBackUse{users: map[string]map[string][]rollout.User{}, errs: map[string]error{}}
	for i, region := range regions {
		use.users[region], use.errs[region] = users[i], errs[i]
	}
	return use
}

// findings says who runs one layer's versions that were rolled back, and then where that is not known.
func (u rolledBackUse) findings(rec *state.Layer) []Finding {
	var findings []Finding
	var users []rollout.User
	for _, region := range slices.Sorted(maps.Keys(rolledBackNumbers(rec))) {
		users = append(users, u.users[region][rec.Name]...)
		if err := u.errs[region]; err != nil {
			findings = append(findings, Finding{
				Code: UsersUnknown, State: stateUnknown, NeedsPerson: rec.Held,
				Items: []string{region}, Failure: problem.Explain(err), Command: problem.Run("users", rec.Name),
			})
		}
	}
	if len(users) > 0 {
		findings = slices.Insert(findings, 0, runsRolledBack(rec.Name, users))
	}
	return findings
}

// runsRolledBack counts each function once.
func runsRolledBack(layer string, users []rollout.User) Finding {
	f := Finding{Code: RunsRolledBack, State: stateInUse, NeedsPerson: true}
	functions := map[[2]string]bool{}
	for _, user := range users {
		functions[[2]string{user.Region, user.Function}] = true
		f.Weighted = f.Weighted || user.Weight != nil
		if name := user.Name() + " in " + user.Region; !slices.Contains(f.Items, name) {
			f.Items = append(f.Items, name)
		}
	}
	f.Functions = len(functions)
	f.Rollouts = previews(layer, users)
	return f
}

// previews returns the rollouts for these users, which name their functions if those are few.
// None has --apply: a rollout also moves what never had the bad version, such as a function of the same name in another region.
func previews(layer string, users []rollout.User) []problem.Command {
	const mostNamed = 3
	byAlias := map[string][]rollout.User{}
	for _, user := range users {
		byAlias[user.Alias] = append(byAlias[user.Alias], user)
	}
	var commands []problem.Command
	for _, alias := range slices.Sorted(maps.Keys(byAlias)) {
		command, functions := problem.Run("rollout", layer), map[string]bool{}
		for _, user := range byAlias[alias] {
			functions[user.Function] = true
		}
		if len(functions) <= mostNamed {
			for _, name := range slices.Sorted(maps.Keys(functions)) {
				command = command.With("--function", name)
			}
		}
		commands = append(commands, rollout.Commands(command, byAlias[alias])...)
	}
	return commands
}
