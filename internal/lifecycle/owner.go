package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// lookUp returns a repository and its standing. With an error, the standing is "".
func (h *Handler) lookUp(ctx context.Context, p place) (ecr.Repository, ecr.Standing, error) {
	return h.repos(p.region).LookUp(ctx, p.name, h.env.Name)
}

// owns reports whether a repository exists and is this deployment's.
func (h *Handler) owns(ctx context.Context, p place) (bool, error) {
	_, standing, err := h.lookUp(ctx, p)
	return standing == ecr.Owned, err
}

// describeOurs fails unless the repository exists and is this deployment's.
func (h *Handler) describeOurs(ctx context.Context, p place) (ecr.Repository, error) {
	repo, standing, err := h.lookUp(ctx, p)
	switch {
	case standing == ecr.Absent:
		return repo, fmt.Errorf("looking up the repository %s: %w", p.name, ecr.ErrNotFound)
	case standing.Refused():
		return repo, &refusal{name: p.name, owner: repo.Tags[state.OwnerTag]}
	}
	return repo, err
}

// A refusal is of a repository that is not this deployment's. Its owner is "" if it is no deployment's.
type refusal struct{ name, owner string }

func (r *refusal) Error() string {
	if r.owner == "" {
		return fmt.Sprintf("the repository %s exists and is not restock's", r.name)
	}
	return fmt.Sprintf("the repository %s exists and belongs to the restock deployment %q", r.name, r.owner)
}

// Final keeps a refusal from being taken for a wait.
func (*refusal) Final() {}

// sumUpRefusals names the first refusal of each standing, counts the rest, and says what helps.
// handOver says how an unowned repository becomes this deployment's. Other errors stay as they are.
func sumUpRefusals(err error, handOver string) error {
	var unowned, taken, errs []error
	for _, one := range problem.Split(err) {
		switch refused, ok := errors.AsType[*refusal](one); {
		case !ok:
			errs = append(errs, one)
		case refused.owner == "":
			unowned = append(unowned, one)
		default:
			taken = append(taken, one)
		}
	}
	if len(unowned)+len(taken) == 0 {
		return err
	}
	const rename = "choose another mirror.prefix or target"
	return errors.Join(firstAndCount(unowned, handOver+", or "+rename), firstAndCount(taken, rename), errors.Join(errs...))
}

// firstAndCount says "at least", since a deploy stops at the first batch that fails.
func firstAndCount(refusals []error, advice string) error {
	switch len(refusals) {
	case 0:
		return nil
	case 1:
		return retry.Failure(fmt.Sprintf("%v; %s", refusals[0], advice))
	}
	return retry.Failure(fmt.Sprintf("%v (at least %d are refused); %s", refusals[0], len(refusals), advice))
}
