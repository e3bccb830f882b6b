package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/oci/tags"
)

// parallelRequests is how many manifests of one repository are read or deleted at once.
const parallelRequests = 16

// registryTarget is any registry, through the registry's API alone.
type registryTarget struct{ endpoint }

func (registryTarget) Info() Info { return Info{HidesUntagged: true} }

// CheckOwner passes: a plain registry's repositories have no tags that could show an owner.
func (registryTarget) CheckOwner(context.Context, string, string) error { return nil }

// Open lists a repository that may be new, which spares a HEAD for each manifest and blob.
func (t registryTarget) Open(ctx context.Context, name string, access Access) (Destination, error) {
	repo, err := t.Repository(name)
	if err != nil {
		return nil, err
	}
	if access.First && isEmpty(ctx, repo, access) {
		return besideRecord{listedRepository{repository: repository{repo, Traits{Listed: true, Empty: true}}}}, nil
	}
	return besideRecord{&askedRepository{repository: repository{Repository: repo}, denialIsAbsence: !access.ReadOnly}}, nil
}

// besideRecord keeps images off the record's tags. No selector takes such a tag, but one can be named.
type besideRecord struct{ Destination }

func (d besideRecord) Has(ctx context.Context, version, likely string) (string, error) {
	if tags.IsRecord(version) {
		return "", ErrRecordTag
	}
	return d.Destination.Has(ctx, version, likely)
}

// ErrRecordTag is the error of an image whose tag is kept for the record.
var ErrRecordTag error = retry.Failure("tags that start with restock- are kept for the mirror's record; mirror the image by its digest")

// isEmpty says no when in doubt. Any trouble comes again at the first HEAD.
func isEmpty(ctx context.Context, repo *registry.Repository, access Access) bool {
	all, err := repo.Tags(ctx)
	if errors.Is(err, registry.ErrDenied) && !errors.Is(err, registry.ErrLoginRefused) && !access.ReadOnly {
		// Some registries deny a repository that does not exist yet, and others only the listing.
		_, err = repo.Resolve(ctx, "latest")
		return errors.Is(err, registry.ErrDenied)
	}
	return len(slices.DeleteFunc(all, tags.IsRecord)) == 0 && (err == nil || errors.Is(err, registry.ErrNotFound))
}

func (t registryTarget) Untag(ctx context.Context, name string, tags []string) (gone []string, err error) {
	repo, err := t.Repository(name)
	if err != nil {
		return nil, err
	}
	for i, tag := range tags {
		if err := repo.Delete(ctx, tag); err != nil {
			return tags[:i], err
		}
	}
	return tags, nil
}

func (t registryTarget) Delete(ctx context.Context, name string, round []Deletion) (gone []string, err error) {
	repo, err := t.Repository(name)
	if err != nil {
		return nil, err
	}
	errs := parallel.Each(parallelRequests, round, func(d Deletion) error { return deleteManifest(ctx, repo, d) })
	for i, deletion := range round {
		if errs[i] == nil {
			gone = append(gone, deletion.Digest)
		}
	}
	return gone, retry.Worst(ctx, errs)
}

// deleteManifest deletes a manifest's tags and the manifest, and checks that they are gone.
// Some registries cannot delete a tag alone, and some keep the tags of a deleted manifest.
func deleteManifest(ctx context.Context, repo *registry.Repository, d Deletion) error {
	for _, tag := range d.Tags {
		if err := repo.Delete(ctx, tag); err != nil && !errors.Is(err, registry.ErrNoDelete) {
			return err
		}
	}
	if err := repo.Delete(ctx, d.Digest); err != nil {
		return err
	}
	for _, version := range append([]string{d.Digest}, d.Tags...) {
		digest, err := repo.Resolve(ctx, version)
		if err != nil {
			return err
		}
		if digest != "" {
			return fmt.Errorf("%s took the delete, and still serves %s", repo, version)
		}
	}
	return nil
}

// askedRepository takes a HEAD for each question.
type askedRepository struct {
	repository
	// denialIsAbsence allows for Artifactory, which denies what it does not have,
	// and Harbor, which denies a repository that was deleted.
	denialIsAbsence bool

	listing memo.Once
	deleted atomic.Bool
}

// Traits spares the HEADs for blobs too, which a deleted repository would deny.
func (r *askedRepository) Traits() Traits { return Traits{Empty: r.deleted.Load()} }

func (r *askedRepository) Has(ctx context.Context, version, likely string) (string, error) {
	head, err := r.Head(ctx, version, likely)
	switch {
	case errors.Is(err, registry.ErrLoginRefused):
		return "", err
	case errors.Is(err, registry.ErrWithheld) && strings.Contains(version, ":"):
		return version, nil
	case errors.Is(err, registry.ErrWithheld) && likely != "":
		return likely, err
	case errors.Is(err, registry.ErrWithheld):
		return "", nil // nothing says what it is, so it is written
	case errors.Is(err, registry.ErrDenied) && r.denialIsAbsence && (likely == "" || r.seemsDeleted(ctx)):
		return "", nil
	}
	return head.Digest, err
}

// seemsDeleted is asked when a tag on record is denied. If the denial is real, the write will say so.
func (r *askedRepository) seemsDeleted(ctx context.Context) bool {
	r.listing.Do(func() {
		_, err := r.Tags(ctx)
		r.deleted.Store(errors.Is(err, registry.ErrDenied) || errors.Is(err, registry.ErrNotFound))
	})
	return r.deleted.Load()
}
