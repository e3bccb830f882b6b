package rollout

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"golang.org/x/sync/errgroup"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/problem"
)

// Kind is what has a layer.
type Kind string

// A function is its $LATEST. A published version never changes.
const (
	Function Kind = "function"
	Version  Kind = "version"
	Alias    Kind = "alias"
)

// A User has the layer. An alias is one for each of its versions that does.
type User struct {
	Region   string `json:"region"`
	Kind     Kind   `json:"kind"`
	Function string `json:"function"`
	Alias    string `json:"alias,omitempty"`
	// FunctionVersion is $LATEST or a published version.
	FunctionVersion string `json:"functionVersion"`
	// Weight is this version's share of the traffic, if the alias splits it.
	Weight       *float64 `json:"weight,omitempty"`
	LayerARN     string   `json:"layerArn"`
	LayerVersion int64    `json:"layerVersion"`
	// Current is nil if the current version is not known.
	Current *bool `json:"current"`
	// RolledBack is set if a rollback went back from the content that it has.
	RolledBack bool `json:"rolledBack,omitempty"`
}

// newUser returns a function's $LATEST, or a published version, as the user of a layer version.
func newUser(region string, f versions.User, layerARN string, number int64) User {
	user := User{Region: region, Kind: Function, Function: f.Function, FunctionVersion: f.Version, LayerARN: layerARN, LayerVersion: number}
	if user.isPublished() {
		user.Kind = Version
	}
	return user
}

func (u User) isPublished() bool { return u.FunctionVersion != versions.Latest }

// Name is NAME, NAME:VERSION or NAME:ALIAS.
func (u User) Name() string {
	if u.Kind == Function {
		return u.Function
	}
	return u.Function + ":" + cmp.Or(u.Alias, u.FunctionVersion)
}

// Users says who has a layer. With Problems, it may miss some.
type Users struct {
	Layer string `json:"layer"`
	// Account and Regions are where the search went.
	Account string   `json:"account"`
	Regions []string `json:"regions"`
	Users   []User   `json:"users"`
	// SharedWith may have functions too, which cannot be seen from here.
	SharedWith []string  `json:"sharedWith,omitempty"`
	Notes      []string  `json:"notes,omitempty"`
	Problems   []Problem `json:"problems,omitempty"`
}

// ToMove returns the functions that are not on the current version, and the aliases that are on one that was rolled back.
func (u *Users) ToMove() []User {
	var users []User
	for _, user := range u.Users {
		oldFunction := user.Kind == Function && user.Current != nil && !*user.Current
		badAlias := user.Kind == Alias && user.isPublished() && user.RolledBack
		if oldFunction || badAlias {
			users = append(users, user)
		}
	}
	return users
}

// Users lists who has the layer. A region that fails hides no other.
func (c *Client) Users(ctx context.Context, l Layer) *Users {
	found, errs := parallel.Map(concurrency, l.Regions, func(region Region) ([]User, error) {
		users, err := c.list(ctx, l, region)
		if err != nil {
			return users, err
		}
		return c.withAliases(ctx, region.Name, users)
	})
	report := &Users{Layer: l.Name, Account: c.account, Users: []User{}, SharedWith: l.SharedWith}
	for i, region := range l.Regions {
		report.Regions = append(report.Regions, region.Name)
		report.Users = append(report.Users, found[i]...)
		if errs[i] != nil {
			report.Problems = append(report.Problems, Problem{region.Name, problem.Explain(errs[i])})
		}
	}
	return report
}

// list returns the functions and published versions that have the layer. With
// an error, it still returns those that it saw.
func (c *Client) list(ctx context.Context, l Layer, region Region) ([]User, error) {
	byARN, err := versions.ListUsers(ctx, c.lambda(region.Name))
	var users []User
	for arn, functions := range byARN {
		number := l.version(arn)
		if number == 0 || region.Only != 0 && region.Only != number {
			continue
		}
		for _, f := range functions {
			user := newUser(region.Name, f, arn, number)
			user.RolledBack = slices.Contains(region.EverRolledBack, number)
			if !region.Unknown {
				user.Current = new(number == region.Current)
			}
			users = append(users, user)
		}
	}
	return sorted(users), err
}

// rank orders a function's versions: $LATEST is 0, and a published version its number.
func rank(version string) int {
	number, _ := strconv.Atoi(version) // 0 for what is no number
	return number
}

func isNumber(version string) bool { return rank(version) > 0 }

// sorted puts each function before its versions, oldest first, and each version before its aliases.
func sorted(users []User) []User {
	slices.SortFunc(users, func(a, b User) int {
		return cmp.Or(
			cmp.Compare(a.Function, b.Function), cmp.Compare(rank(a.FunctionVersion), rank(b.FunctionVersion)),
			cmp.Compare(a.FunctionVersion, b.FunctionVersion), cmp.Compare(a.Alias, b.Alias),
		)
	})
	return users
}

// aliasesOf returns the aliases of these users' functions, by function. It stops asking at the
// first error, which every other function would most likely repeat.
func (c *Client) aliasesOf(ctx context.Context, region string, users []User) (map[string][]types.AliasConfiguration, error) {
	var functions []string
	for _, user := range users {
		functions = append(functions, user.Function)
	}
	functions = distinct(functions)
	c.announce(region, "asking for the aliases", len(functions))
	aliases := make([][]types.AliasConfiguration, len(functions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, function := range functions {
		group.Go(func() (err error) {
			aliases[i], err = c.listAliases(ctx, region, function)
			return err
		})
	}
	err := group.Wait()
	byFunction := map[string][]types.AliasConfiguration{}
	for i, function := range functions {
		byFunction[function] = aliases[i]
	}
	return byFunction, err
}

// withAliases asks for the aliases that lead to these users, and adds them.
func (c *Client) withAliases(ctx context.Context, region string, users []User) ([]User, error) {
	aliases, err := c.aliasesOf(ctx, region, users)
	return addAliases(users, aliases), err
}

// addAliases adds those of the aliases that lead to these users.
func addAliases(users []User, aliases map[string][]types.AliasConfiguration) []User {
	all := slices.Clone(users)
	for _, user := range users {
		for _, alias := range aliases[user.Function] {
			if reached, ok := through(alias, user); ok {
				all = append(all, reached)
			}
		}
	}
	return sorted(all)
}

// announce reports progress before a wait that a person would notice.
func (c *Client) announce(region, doing string, functions int) {
	if functions > 5*awsx.LambdaQuota {
		c.Progress(region, fmt.Sprintf("%s of %d functions, at %d calls a second", doing, functions, awsx.LambdaQuota))
	}
}

func (c *Client) listAliases(ctx context.Context, region, function string) ([]types.AliasConfiguration, error) {
	var aliases []types.AliasConfiguration
	pages := lambda.NewListAliasesPaginator(c.lambda(region), &lambda.ListAliasesInput{FunctionName: &function})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if awsx.Status(err) == http.StatusNotFound {
			return nil, nil // deleted since it was listed
		}
		if err != nil {
			return aliases, fmt.Errorf("listing the aliases of %s: %w", function, err)
		}
		aliases = append(aliases, page.Aliases...)
	}
	return aliases, nil
}

// through returns the alias as a user, if it routes to this version.
func through(alias types.AliasConfiguration, user User) (User, bool) {
	weights, rest := map[string]float64{}, 1.0
	if alias.RoutingConfig != nil {
		for version, weight := range alias.RoutingConfig.AdditionalVersionWeights {
			weights[version] = weight
			rest -= weight
		}
	}
	weights[aws.ToString(alias.FunctionVersion)] = math.Round(rest*1e9) / 1e9 // or 1 - 0.07 is 0.9299999999999999
	weight, routed := weights[user.FunctionVersion]
	user.Kind, user.Alias = Alias, aws.ToString(alias.Name)
	if len(weights) > 1 {
		user.Weight = &weight
	}
	return user, routed
}
