package rollout

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/problem"
)

// Options are the choices of a rollout.
type Options struct {
	// Functions are names, which count in every region, or ARNs. None means all.
	Functions []string
	// Tags are KEY=VALUE. A function must have them all.
	Tags []string
	// Aliases are moved too.
	Aliases []string
	// Version is the home region's number, or 0 for the current version.
	Version int64
	Apply   bool // without it, nothing is changed
	// BeforeMove, if set, is told of each step before it changes anything, from several goroutines.
	BeforeMove func(Step)
}

// Validate refuses options that are wrong whatever the account has.
func (o Options) Validate() error {
	for _, tag := range o.Tags {
		if strings.Index(tag, "=") < 1 {
			return problem.Usagef("--tag takes KEY=VALUE, such as env=dev, and not %q", tag)
		}
	}
	return nil
}

// A regionState is one region before anything is changed.
type regionState struct {
	target target
	// picked are the users among the picked functions, with their aliases. others are the rest, without.
	picked, others []User
	// aliasNames has the aliases of the picked functions, even those that do not have the layer.
	aliasNames []string
	// gaps are what could not be read, and stops no other function.
	gaps []error
}

// A run is one rollout.
type run struct {
	*Client
	options  Options
	zips     *zipChecker
	progress *progress
}

// Run moves functions to what their region's pointer names, or to the layer's Choice.
// It returns an error only before it has changed anything; later failures are in the result.
func (c *Client) Run(ctx context.Context, l Layer, o Options) (*Result, error) {
	o.Aliases = distinct(o.Aliases)
	r := run{Client: c, options: o, zips: &zipChecker{client: c}}
	result := &Result{Layer: l.Name, Applied: o.Apply, Functions: []Step{}, Staying: []User{}, SharedWith: l.SharedWith, Options: o}
	observed, errs := parallel.Map(concurrency, l.Regions, func(region Region) (regionState, error) { return r.observe(ctx, l, region) })
	var readable []regionState
	for i, s := range observed {
		for _, err := range append(s.gaps, errs[i]) {
			result.addProblem(l.Regions[i].Name, err)
		}
		if errs[i] == nil {
			readable = append(readable, s)
		}
	}
	if err := c.checkPicks(l, o, readable, result.Problems); err != nil {
		return nil, err
	}
	r.progress = &progress{tell: func(news string) { c.Progress(l.Name, news) }}
	for _, s := range readable {
		r.progress.total += len(r.updaters(s))
	}
	parts, errs := parallel.Map(concurrency, readable, func(s regionState) (Result, error) { return r.runRegion(ctx, s), nil })
	for i, part := range parts {
		result.merge(part)
		result.addProblem(readable[i].target.region.Name, errs[i])
		r.zips.discard(readable[i].target)
	}
	return result, nil
}

func (r run) observe(ctx context.Context, l Layer, region Region) (s regionState, err error) {
	if s.target, err = r.findTarget(ctx, l, region); err != nil {
		return s, err
	}
	users, err := r.list(ctx, l, region)
	if err != nil {
		return s, err
	}
	picked, tagsErr := r.pick(ctx, region.Name, users, r.options)
	var aliased []User // whose aliases matter
	for _, user := range users {
		if _, found := slices.BinarySearch(picked, user.Function); !found {
			s.others = append(s.others, user)
			continue
		}
		s.picked = append(s.picked, user)
		if user.Kind == Version || len(r.options.Aliases) > 0 {
			aliased = append(aliased, user)
		}
	}
	aliases, aliasesErr := r.aliasesOf(ctx, region.Name, aliased)
	s.picked = addAliases(s.picked, aliases)
	for _, ofFunction := range aliases {
		for _, a := range ofFunction {
			s.aliasNames = append(s.aliasNames, aws.ToString(a.Name))
		}
	}
	s.gaps = []error{tagsErr, aliasesErr}
	return s, nil
}

func (r run) runRegion(ctx context.Context, s regionState) Result {
	var result Result
	t := s.target
	if t.behind() {
		result.Behind = []Behind{{Region: t.region.Name, Pointer: t.number, Dropped: t.region.Dropped}}
	}
	for _, user := range s.others {
		if user.Kind == Function && user.LayerVersion != t.wanted() {
			result.NotPicked++
		}
	}
	updaters := r.updaters(s)
	r.announce(t.region.Name, "going through the settings", len(updaters))
	steps, errs := parallel.Map(concurrency, updaters, func(u *updater) ([]Step, error) {
		if r.options.Apply {
			defer r.progress.add()
		}
		return u.work(ctx), nil
	})
	for i, err := range errs {
		result.addProblem(t.region.Name, err)
		for _, step := range steps[i] {
			result.addStep(step)
		}
	}
	result.Staying = staying(s, result.Aliases)
	if r.options.Apply && len(updaters) > 0 {
		result.addProblem(t.region.Name, r.checkTarget(ctx, t))
	}
	return result
}

// updaters returns one for each picked function that has the layer in $LATEST, or in an alias that was asked for.
func (r run) updaters(s regionState) []*updater {
	var updaters []*updater
	byFunction := map[string]*updater{}
	for _, user := range s.picked {
		asked := user.Kind == Alias && user.isPublished() && slices.Contains(r.options.Aliases, user.Alias)
		if user.Kind != Function && !asked {
			continue
		}
		u := byFunction[user.Function]
		if u == nil {
			u = newUpdater(r, s.target, user.Function)
			byFunction[user.Function], updaters = u, append(updaters, u)
		}
		// Until the function has been read, the listing is all that is known of it.
		step := Step{Region: user.Region, Function: user.Function, Alias: user.Alias, From: user.LayerVersion, To: s.target.number}
		u.record(step.with(Move, Reason{}))
	}
	return updaters
}

// staying returns the published versions that have another version of the layer, and the aliases that these steps leave on them.
func staying(s regionState, aliasSteps []Step) []User {
	leaving := map[string]bool{}
	for _, step := range aliasSteps {
		leaving[step.Name()] = step.Action != Skip && step.Action != Failed
	}
	return slices.DeleteFunc(slices.Clone(s.picked), func(user User) bool {
		return !user.isPublished() || user.LayerVersion == s.target.wanted() || leaving[user.Name()]
	})
}
