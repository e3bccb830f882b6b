package target

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ecrtypes "github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
)

// ecrTarget is ECR in one region. It lists and deletes through ECR's own API.
type ecrTarget struct {
	endpoint
	region string
	api    ecr.Client
}

func (t *ecrTarget) Info() Info { return Info{AWSRegion: t.region, Untags: true} }

func (t *ecrTarget) CheckOwner(ctx context.Context, name, deployment string) error {
	_, standing, err := t.api.LookUp(ctx, name, deployment)
	if standing.Refused() {
		return fmt.Errorf("the repository %s is not this deployment's, so restock deletes nothing from it", name)
	}
	return err
}

func (t *ecrTarget) Open(ctx context.Context, name string, access Access) (Destination, error) {
	repo, err := t.Repository(name)
	if err != nil {
		return nil, err
	}
	var wait denialRetry
	if !access.ReadOnly {
		wait.until = time.Now().Add(ecr.SpreadTime)
	}
	var digests map[string]string
	err = wait.do(ctx, ecr.IsDenied, func() (err error) {
		digests, err = t.api.Inventory(ctx, name)
		return err
	})
	if access.ReadOnly && errors.Is(err, ecr.ErrNotFound) {
		err = nil // the next deploy will create it
	}
	if err != nil {
		return nil, err
	}
	traits := Traits{Listed: true, Empty: access.First && len(digests) == 0, KeepsChildren: true, Untags: true}
	listed := listedRepository{repository{repo, traits}, digests}
	if len(digests) > 0 {
		return listed, nil
	}
	return newRepository{listed, wait}, nil
}

// List takes a request for each 1,000 manifests, and one for each 100 indexes.
// It reads no other manifest unless it must confirm it, since a read counts as a pull.
func (t *ecrTarget) List(ctx context.Context, name string, _ *state.Repository, confirm []string) (Contents, error) {
	c := noContents()
	images, err := t.api.Images(ctx, name)
	if errors.Is(err, ecr.ErrNotFound) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	toRead, isImage := slices.Clone(confirm), map[string]bool{}
	for _, image := range images {
		digest := aws.ToString(image.ImageDigest)
		for _, tag := range image.ImageTags {
			c.Tags[tag] = digest
		}
		if subject := aws.ToString(image.SubjectManifestDigest); subject != "" {
			c.Referrers[subject] = append(c.Referrers[subject], digest)
		}
		// ECR records a pull up to a day late, and never one by a role under its pull-time exclusions.
		node := Node{Pulled: aws.ToTime(image.LastRecordedPullTime)}
		node.Unserved = image.ImageStatus == ecrtypes.ImageStatusArchived || image.ImageStatus == ecrtypes.ImageStatusActivating
		if types.MediaType(aws.ToString(image.ImageManifestMediaType)).IsIndex() {
			node.Opaque, toRead = node.Unserved, append(toRead, digest)
		} else {
			node.Size, isImage[digest] = aws.ToInt64(image.ImageSizeInBytes), true // an index's is that of its largest child
		}
		c.Manifests[digest] = node
	}

	toRead = slices.Compact(slices.Sorted(slices.Values(toRead)))
	toRead = slices.DeleteFunc(toRead, func(digest string) bool { return c.Manifests[digest].Unserved })
	bodies, err := t.api.Manifests(ctx, name, toRead)
	if err != nil {
		return c, err
	}
	for _, digest := range toRead {
		switch {
		case bodies[digest] == nil:
			delete(c.Manifests, digest) // a listing can still show what has been deleted
		case !isImage[digest]:
			m, err := registry.ParseManifest(bodies[digest], types.OCIImageIndex)
			if err != nil {
				return c, fmt.Errorf("reading %s@%s: %w", name, digest, err)
			}
			c.Manifests[digest] = Node{Children: childrenOf(m)}
		}
	}
	maps.DeleteFunc(c.Tags, func(_, digest string) bool {
		_, has := c.Manifests[digest]
		return !has
	})
	return c, nil
}

func (t *ecrTarget) Untag(ctx context.Context, name string, tags []string) ([]string, error) {
	return t.api.DeleteEach(ctx, name, tags)
}

func (t *ecrTarget) Delete(ctx context.Context, name string, round []Deletion) ([]string, error) {
	digests := make([]string, len(round))
	for i, deletion := range round {
		digests[i] = deletion.Digest
	}
	return t.api.DeleteEach(ctx, name, digests)
}

// denialRetry waits out the denials that a new repository gives until its tag has
// spread. The role cannot ask a repository's age, so a lasting denial waits too.
type denialRetry struct{ until time.Time }

var betweenDenials = retry.Backoff{First: time.Second, Max: 15 * time.Second}

func (r denialRetry) do(ctx context.Context, denied func(error) bool, f func() error) error {
	return betweenDenials.Do(ctx, func(int) (again bool, err error) {
		err = f()
		return denied(err) && time.Now().Before(r.until), err
	})
}

// newRepository is an empty one. That it could be listed does not show that its
// tag has reached the registry's side of ECR.
type newRepository struct {
	listedRepository
	wait denialRetry
}

func (r newRepository) Receive(ctx context.Context, t registry.Transfer) error {
	return r.wait.do(ctx, r.Denied, func() error { return r.listedRepository.Receive(ctx, t) })
}

func (r newRepository) Put(ctx context.Context, version string, m *registry.Manifest) error {
	return r.wait.do(ctx, r.Denied, func() error { return r.listedRepository.Put(ctx, version, m) })
}

func (r newRepository) Resolve(ctx context.Context, version string) (digest string, err error) {
	err = r.wait.do(ctx, r.Denied, func() error {
		digest, err = r.listedRepository.Resolve(ctx, version)
		return err
	})
	return digest, err
}

func (r newRepository) Manifest(ctx context.Context, version string) (m *registry.Manifest, err error) {
	err = r.wait.do(ctx, r.Denied, func() error {
		m, err = r.listedRepository.Manifest(ctx, version)
		return err
	})
	return m, err
}

func (r newRepository) Referrers(ctx context.Context, subject string) (referrers []string, err error) {
	err = r.wait.do(ctx, r.Denied, func() error {
		referrers, err = r.listedRepository.Referrers(ctx, subject)
		return err
	})
	return referrers, err
}
