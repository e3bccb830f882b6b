package rollout

import (
	"context"
	"maps"
	"slices"

	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/problem"
)

// Running returns, by layer, the functions and aliases in a region that have these versions of the account's layers.
// A published version cannot change, so it counts only through its aliases. An alias of $LATEST counts as its function.
// It makes one listing. With an error, it still returns those that it saw.
func (c *Client) Running(ctx context.Context, region string, numbers map[string][]int64) (map[string][]User, error) {
	byARN, err := versions.ListUsers(ctx, c.lambda(region))
	var functions, published []User
	for arn, listed := range byARN {
		parsed, _ := ParseARN(arn)
		if parsed.Account != c.account || !slices.Contains(numbers[parsed.Name], parsed.Version) {
			continue
		}
		for _, f := range listed {
			if user := newUser(region, f, arn, parsed.Version); user.isPublished() {
				published = append(published, user)
			} else {
				functions = append(functions, user)
			}
		}
	}
	if err == nil {
		published, err = c.withAliases(ctx, region, published)
	}
	aliases := slices.DeleteFunc(published, func(u User) bool { return u.Kind != Alias })
	byLayer := map[string][]User{}
	for _, user := range sorted(append(functions, aliases...)) {
		parsed, _ := ParseARN(user.LayerARN)
		byLayer[parsed.Name] = append(byLayer[parsed.Name], user)
	}
	return byLayer, err
}

// Commands returns the rollouts that move these functions and aliases: one for $LATEST, and one for each name of an alias.
// Aliases do not share a command, since one that is skipped keeps its whole function where it is.
func Commands(rollout problem.Command, users []User) []problem.Command {
	aliases := map[string]bool{}
	for _, user := range users {
		aliases[user.Alias] = true
	}
	var commands []problem.Command
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if alias == "" {
			commands = append(commands, rollout)
		} else {
			commands = append(commands, rollout.With("--alias", alias))
		}
	}
	return commands
}
