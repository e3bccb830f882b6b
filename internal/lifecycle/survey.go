package lifecycle

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A Repository is one that a deploy would see to, in one region.
type Repository struct {
	Name   string `json:"repository"`
	Region string `json:"region"`
	// Standing is "" if it could not be looked up. Owner is the deployment that has it, if any.
	Standing ecr.Standing `json:"standing,omitempty"`
	Owner    string       `json:"owner,omitempty"`
	// Adopted is set if this command has tagged it.
	Adopted bool `json:"adopted,omitempty"`
	// Forecast is made for those that were unowned.
	Forecast *Forecast        `json:"forecast,omitempty"`
	Error    string           `json:"error,omitempty"`
	Problem  *problem.Problem `json:"problem,omitempty"`

	found ecr.Repository
}

func (r *Repository) place() place { return place{r.Region, r.Name} }

// A Survey is what a deploy of a configuration would find. It runs with the caller's rights, and needs no deployment.
type Survey struct {
	// Repositories has home's first. A failure is on its repository, and stops no other.
	Repositories []*Repository

	handler *Handler
	config  *config.Config
	names   []string
	book    *ledger // never saved
	waiting func(repository string)
}

// Survey looks up every repository that a deploy of cfg would see to, in every region.
// waiting is told of one that takes a while, as when it is too new for its tags to be read.
func (h *Handler) Survey(ctx context.Context, cfg *config.Config, waiting func(repository string)) (*Survey, error) {
	if err := cfg.Mirror.CheckHome(h.home); err != nil {
		return nil, err
	}
	deployment, err := state.Load[state.Deployment](ctx, h.work(h.home), state.DeploymentKey)
	if err != nil {
		return nil, err
	}
	s := &Survey{Repositories: []*Repository{}, handler: h, config: cfg, waiting: waiting}
	if s.book, err = h.loadLedger(ctx, deployment); err != nil {
		return nil, err
	}
	if s.names, err = h.wantedNames(ctx, &cfg.Mirror, deployment.Record.Repositories); err != nil {
		return nil, err
	}
	for _, p := range placesOf(h.regionsOf(cfg), s.names) {
		s.Repositories = append(s.Repositories, &Repository{Name: p.name, Region: p.region})
	}
	s.visit(ctx, s.Repositories, func(r *Repository) error { return s.lookUp(ctx, r) })
	return s, ctx.Err()
}

func (s *Survey) lookUp(ctx context.Context, r *Repository) error {
	found, standing, err := s.handler.lookUp(ctx, r.place())
	if err == nil {
		r.found, r.Standing, r.Owner = found, standing, found.Tags[state.OwnerTag]
	}
	return err
}

// Adoptable returns the unowned repositories with which nothing has failed.
func (s *Survey) Adoptable() []*Repository {
	return slices.DeleteFunc(slices.Clone(s.Repositories), func(r *Repository) bool { return r.Standing != ecr.Unowned || r.Problem != nil })
}

// Adopt tags the adoptable repositories as this deployment's.
func (s *Survey) Adopt(ctx context.Context) {
	h := s.handler
	s.visit(ctx, s.Adoptable(), func(r *Repository) error {
		// ECR has no conditional write, so the owner is read again just before it.
		if err := s.lookUp(ctx, r); err != nil || r.Standing != ecr.Unowned {
			return err
		}
		if err := h.repos(r.Region).Tag(ctx, r.found, map[string]string{state.OwnerTag: h.env.Name}); err != nil {
			return err
		}
		r.Standing, r.Owner, r.Adopted = ecr.Owned, h.env.Name, true
		return nil
	})
}

// visit runs f for each repository, and notes on it what failed. Regions go side by side, so that a slow one holds up no other.
func (s *Survey) visit(ctx context.Context, repositories []*Repository, f func(*Repository) error) {
	try := func(r *Repository) error {
		err := parallel.Catch(func() error { return f(r) })
		if retry.AsLater(ctx, err) != nil && ctx.Err() == nil {
			s.waiting(s.handler.label(r.place()))
		}
		r.Problem = problem.Of(err)
		r.Error = r.Problem.Message()
		return err
	}
	regions := s.handler.regionsOf(s.config)
	parallel.Map(len(regions), regions, func(region string) (struct{}, error) {
		there := slices.DeleteFunc(slices.Clone(repositories), func(r *Repository) bool { return r.Region != region })
		if len(there) == 0 {
			return struct{}{}, nil
		}
		// The first goes alone. If the region is down, the others would each take as long to fail.
		first, rest := there[0], there[1:]
		if err := each(ctx, there[:1], try); !isRegionDown(err) {
			return struct{}{}, each(ctx, rest, try)
		}
		for _, r := range rest {
			r.Problem, r.Error = first.Problem, first.Error
		}
		return struct{}{}, nil
	})
}

func isRegionDown(err error) bool {
	p := problem.Of(err)
	return p.Has(problem.Unreachable) || p.Has(problem.BadCredentials) || p.Has(problem.Unavailable)
}
