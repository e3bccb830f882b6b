package rollout

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/layer/versions"
)

// Running returns the functions and aliases in a region that have any of these layer versions, from one listing.
// A published version cannot change, so it counts only through its aliases. An alias of $LATEST counts as its function.
// With an error, it still returns those that it saw.
func (c *Client) Running(ctx context.Context, region string, arns []string) ([]User, error) {
	byARN, err := versions.ListUsers(ctx, c.lambda(region))
	var functions, published []User
	for _, arn := range arns {
		parsed, _ := ParseARN(arn)
		for _, f := range byARN[arn] {
			user := User{
				Region: region, Kind: Version, Function: f.Function, FunctionVersion: f.Version,
				LayerARN: arn, LayerVersion: parsed.Version,
			}
			if f.Version != versions.Latest {
				published = append(published, user)
				continue
			}
			user.Kind = Function
			functions = append(functions, user)
		}
	}
	if err == nil {
		published, err = c.withAliases(ctx, region, published)
	}
	aliases := slices.DeleteFunc(published, func(u User) bool { return u.Kind != Alias })
	return sorted(append(functions, aliases...)), err
}
