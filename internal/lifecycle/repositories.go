package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/state"
)

// A spec is what the configuration asks of every repository.
type spec struct {
	regions  []string // home is the first
	policies policyTexts
	settings settings
}

func (h *Handler) specOf(cfg *config.Config, partition string) spec {
	return spec{
		regions:  h.regionsOf(cfg),
		policies: policiesOf(cfg, partition),
		settings: settings{cfg.Mirror.Settings},
	}
}

// regionsOf returns the mirror's regions, home first.
func (h *Handler) regionsOf(cfg *config.Config) []string {
	return append([]string{h.home}, cfg.Mirror.FurtherRegions(h.home)...)
}

// checkNewRegions keeps a region that cannot be reached off the record, where no destroy would get past it.
func (h *Handler) checkNewRegions(ctx context.Context, book *ledger, regions, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return each(ctx, regions, func(region string) error {
		if region == h.home || book.further.Record.Regions[region] != nil {
			return nil
		}
		_, err := h.repos(region).Owner(ctx, names[0])
		if err == nil || errors.Is(err, ecr.ErrNotFound) {
			return nil
		}
		return fmt.Errorf("mirror.regions: check that %s is a region, and enabled for this account: %w", region, err)
	})
}

// ensureRepositories skips what earlier attempts finished: under a heavy
// throttle, checking it again could take all of this invocation. So it calls
// checkpoint after each batch, to keep what that has added to the book.
func (h *Handler) ensureRepositories(ctx context.Context, req *request, places []place, want spec, book *ledger, checkpoint func() error) error {
	if len(req.Done) != len(places) || len(req.Created) != len(places) {
		req.Done, req.Created = make([]bool, len(places)), make([]bool, len(places))
	}
	var undone []int
	for i, done := range req.Done {
		if !done {
			undone = append(undone, i)
		}
	}
	for batch := range slices.Chunk(undone, batchSize) {
		// A second pass takes the repositories whose changes the first has put on record.
		for todo := slices.Clone(batch); len(todo) > 0; todo = slices.DeleteFunc(todo, func(i int) bool { return req.Done[i] }) {
			if err := h.ensureBatch(ctx, req, places, todo, want, book, checkpoint); err != nil {
				return err
			}
		}
	}
	return nil
}

// ensureBatch makes one pass over the places at some indexes, and marks those that are done.
func (h *Handler) ensureBatch(ctx context.Context, req *request, places []place, batch []int, want spec, book *ledger,
	checkpoint func() error) error {
	createdBefore := slices.Clone(req.Created)
	steps, err := mapEach(ctx, batch, func(i int) (*progress, error) {
		step, err := h.ensureRepository(ctx, places[i], want, book, &req.Created[i])
		if err != nil {
			return nil, h.inRegion(places[i].region, err)
		}
		return &step, nil
	})
	if !slices.Equal(createdBefore, req.Created) {
		req.LastCreated = time.Now()
	}
	for n, i := range batch {
		switch {
		case req.Created[i]: // also if its policies failed
			book.setSettings(places[i], want.settings.created())
		case steps[n] != nil:
			book.setSettings(places[i], steps[n].settings)
		}
	}
	if unsaved := checkpoint(); unsaved != nil {
		return retry.Join(ctx, err, unsaved)
	}
	for n, i := range batch {
		req.Done[i] = steps[n] != nil && steps[n].done
	}
	return err
}

// progress is how far one repository has come. If it is not done, its settings must be saved before it goes on.
type progress struct {
	settings state.Settings
	done     bool
}

// ensureRepository creates or adopts one. Created outlasts the attempt, since
// a new repository's tags cannot be read at once.
func (h *Handler) ensureRepository(ctx context.Context, p place, want spec, book *ledger, created *bool) (progress, error) {
	if !*created {
		found, err := h.createOrAdopt(ctx, p, want.settings)
		if err != nil {
			return progress{}, err
		}
		if found != nil {
			return h.updateRepository(ctx, p, *found, want, book)
		}
		*created = true
	}
	// The book is not asked: it may tell of one that was deleted by hand.
	return progress{done: true}, h.applyPolicies(ctx, p, want.policies, state.Policies{})
}

// updateRepository changes no setting until the book has what it was before.
func (h *Handler) updateRepository(ctx context.Context, p place, repo ecr.Repository, want spec, book *ledger) (progress, error) {
	have := book.settings(p)
	if pending := want.settings.pending(repo, have); !pending.Equal(have) {
		return progress{settings: pending}, nil
	}
	if err := h.applyPolicies(ctx, p, want.policies, book.policies(p)); err != nil {
		return progress{}, err
	}
	applied, err := h.applySettings(ctx, p.region, repo, want.settings, have)
	return progress{settings: applied, done: true}, err
}

// createOrAdopt returns the repository if it was there already. It fails if that is not this deployment's.
func (h *Handler) createOrAdopt(ctx context.Context, p place, want settings) (found *ecr.Repository, err error) {
	created, err := h.repos(p.region).Create(ctx, p.name, want.forNew(h.env.Name, p.region))
	if ecr.IsKeyError(err) {
		err = fmt.Errorf("mirror.repositories.kmsKey: check that %s is an enabled symmetric key in %s, "+
			"and that its policy allows this account: %w", want.KeyIn(p.region), p.region, err)
	}
	if created || err != nil {
		return nil, err
	}
	repo, err := h.describeOurs(ctx, p)
	return &repo, err
}
