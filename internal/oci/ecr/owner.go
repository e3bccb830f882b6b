package ecr

import (
	"context"
	"errors"

	"github.com/restock/restock/internal/base/awsx"
)

// A Standing says whose a repository is. A record says where to look, but only the repository's tag decides.
type Standing string

// The standings.
const (
	Absent  Standing = "absent"  // a deploy creates it
	Owned   Standing = "owned"   // by this deployment
	Unowned Standing = "unowned" // by any deployment, so it can be adopted
	Taken   Standing = "taken"   // by another deployment
)

// Refused reports whether the repository is someone else's, so that the deployment must not change it.
func (s Standing) Refused() bool { return s == Unowned || s == Taken }

// LookUp returns a repository and its standing for a deployment. With an error, the standing is "".
func (c Client) LookUp(ctx context.Context, name, deployment string) (Repository, Standing, error) {
	repo, err := c.Describe(ctx, name)
	switch owner := repo.Tags[awsx.OwnerTag]; {
	case errors.Is(err, ErrNotFound):
		return repo, Absent, nil
	case err != nil:
		return repo, "", err
	case owner == deployment:
		return repo, Owned, nil
	case owner == "":
		return repo, Unowned, nil
	}
	return repo, Taken, nil
}
