package target

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

// List reads every tag, and then what those lead to. A registry lists no untagged
// manifests, so it also reads each that the record names.
func (t registryTarget) List(ctx context.Context, name string, rec *state.Repository, confirm []string) (Contents, error) {
	repo, err := t.Repository(name)
	if err != nil {
		return Contents{}, err
	}
	listed, err := repo.Tags(ctx)
	if err != nil && !errors.Is(err, registry.ErrNotFound) {
		return Contents{}, err
	}
	listed = slices.DeleteFunc(listed, tags.IsRecord)
	r := &lister{repo: repo, record: rec, found: noContents(), asked: map[string]bool{}}
	for _, tag := range listed {
		r.found.Tags[tag] = "" // until it is read
	}
	subjects := slices.Concat(confirm, untagged(rec)) // their referrers may have outlasted them
	todo := slices.Concat(listed, subjects)
	for _, image := range rec.Images() {
		todo = append(todo, image.Digest)
	}
	for len(todo) > 0 {
		if err := r.readAll(ctx, todo); err != nil {
			return Contents{}, err
		}
		for digest, node := range r.found.Manifests {
			subjects = append(append(subjects, digest), node.Children...)
		}
		if todo, err = r.askReferrers(ctx, subjects); err != nil {
			return Contents{}, err
		}
	}
	return r.found, nil
}

// untagged returns the digests on record that no tag may lead to any more.
func untagged(rec *state.Repository) []string {
	digests := slices.AppendSeq(slices.Collect(maps.Keys(rec.Pruning)), maps.Keys(rec.Orphans))
	for _, t := range rec.Tags {
		digests = slices.AppendSeq(digests, maps.Keys(t.Was))
	}
	return digests
}

// A lister reads one repository of a plain registry.
type lister struct {
	repo   *registry.Repository
	record *state.Repository
	found  Contents
	asked  map[string]bool // by tag or digest
}

// A reading is what a tag or digest stands for. Its digest is "" if there is nothing.
type reading struct {
	digest string
	node   Node
}

// readAll reads manifests, with their children.
func (r *lister) readAll(ctx context.Context, versions []string) error {
	for len(versions) > 0 {
		versions = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(versions))), func(version string) bool {
			_, known := r.found.Manifests[version]
			return known || r.asked[version]
		})
		readings, errs := parallel.Map(parallelRequests, versions, func(version string) (reading, error) { return r.read(ctx, version) })
		if err := retry.Worst(ctx, errs); err != nil {
			return err
		}
		var children []string
		for i, got := range readings {
			r.asked[versions[i]] = true
			if got.digest == "" {
				delete(r.found.Tags, versions[i])
				continue
			}
			if _, isTag := r.found.Tags[versions[i]]; isTag {
				r.found.Tags[versions[i]] = got.digest
			}
			r.found.Manifests[got.digest] = got.node
			children = append(children, got.node.Children...)
		}
		versions = children
	}
	return nil
}

func (r *lister) read(ctx context.Context, version string) (reading, error) {
	m, err := r.repo.Manifest(ctx, version)
	_, isTag := r.found.Tags[version]
	withheld := Node{Unserved: true, Opaque: true}
	switch {
	case errors.Is(err, registry.ErrNotFound):
		return reading{}, nil
	case errors.Is(err, registry.ErrUnsupported):
		digest, err := r.repo.Resolve(ctx, version)
		return reading{digest, Node{Unserved: true}}, err
	case errors.Is(err, registry.ErrWithheld) && !isTag:
		return reading{version, withheld}, nil
	case errors.Is(err, registry.ErrWithheld) && recordedDigest(r.record, version) != "":
		return reading{recordedDigest(r.record, version), withheld}, nil
	case err != nil:
		return reading{}, err
	}
	got := reading{digest: m.Digest, node: Node{Children: childrenOf(m)}}
	for _, blob := range m.Blobs {
		got.node.Size += blob.Size
	}
	return got, nil
}

// recordedDigest returns what the record has under a tag or a was- tag, or "".
func recordedDigest(rec *state.Repository, tag string) string {
	if t := rec.Tags[tag]; t != nil {
		return t.Digest
	}
	for owner, t := range rec.Tags {
		for _, digest := range append(slices.Collect(maps.Keys(t.Was)), t.Digest) {
			if tags.Was(owner, digest) == tag {
				return digest
			}
		}
	}
	return ""
}

// askReferrers returns the referrers of the subjects that it has not asked about yet.
// Without the API, they are under a tag.
func (r *lister) askReferrers(ctx context.Context, subjects []string) ([]string, error) {
	subjects = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(subjects))), func(subject string) bool {
		_, asked := r.found.Referrers[subject]
		return asked
	})
	lists, errs := parallel.Map(parallelRequests, subjects, func(subject string) ([]string, error) {
		referrers, err := r.repo.Referrers(ctx, subject)
		if errors.Is(err, registry.ErrNoReferrersAPI) {
			return nil, nil
		}
		return referrers, err
	})
	for i, subject := range subjects {
		r.found.Referrers[subject] = lists[i]
	}
	return slices.Concat(lists...), retry.Worst(ctx, errs)
}
