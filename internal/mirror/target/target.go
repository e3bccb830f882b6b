// Package target lists, writes and deletes where images go: in ECR in a region,
// or in a plain registry. No other package needs to know which it is.
package target

import (
	"context"
	"fmt"
	"time"

	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
)

// Home is the name of the first target, in records and in results.
// Every other target goes by its region's name, and copies from Home.
const Home = ""

// RecordKey returns the key of a repository's record in a region.
func RecordKey(repository, region string) string {
	if region == Home {
		return state.RepositoryKey(repository)
	}
	return state.RegionKey(repository, region)
}

// InRegion adds a further region's name to an error.
func InRegion(region string, err error) error {
	if err == nil || region == Home {
		return err
	}
	return fmt.Errorf("in %s: %w", region, err)
}

// A Target is one registry of the mirror. Only commands use the methods that
// delete, since no function's role may.
type Target interface {
	Info() Info
	// Repository returns one of its repositories. It makes no request.
	Repository(name string) (*registry.Repository, error)
	// Open returns a repository to copy into, having learnt what one request can tell of it.
	Open(ctx context.Context, name string, access Access) (Destination, error)

	// CheckOwner fails if a repository exists, and is not a deployment's.
	// It stands in for the functions' grants, since a caller's may reach any repository.
	CheckOwner(ctx context.Context, name, deployment string) error
	// List returns all that a repository holds. The record names what a registry does not list.
	// The digests in confirm are read, since a listing can still show what has been deleted.
	List(ctx context.Context, name string, rec *state.Repository, confirm []string) (Contents, error)
	// Untag removes tags, and returns those that are known to be gone, even with an error.
	// Unless Info has Untags, a tag may take its image along.
	Untag(ctx context.Context, name string, tags []string) (gone []string, err error)
	// Delete takes manifests of which none lists another. It returns the digests
	// that are known to be gone, even with an error.
	Delete(ctx context.Context, name string, round []Deletion) (gone []string, err error)
}

// Info says where a target is, and what is safe to delete from it.
type Info struct {
	// AWSRegion is "" for a plain registry.
	AWSRegion string
	// Untags is set if a tag can be removed with no risk to the others on its image.
	Untags bool
	// HidesUntagged is set if it may hold untagged indexes that List cannot find.
	HidesUntagged bool
}

// Contents is what one repository holds.
type Contents struct {
	// Tags has each tag's digest.
	Tags map[string]string
	// Manifests is by digest.
	Manifests map[string]Node
	// Referrers has what is attached to a digest.
	Referrers map[string][]string
}

func noContents() Contents {
	return Contents{Tags: map[string]string{}, Manifests: map[string]Node{}, Referrers: map[string][]string{}}
}

// A Node is one manifest.
type Node struct {
	Children []string
	// Unserved is set if the mirror has it and will not send it.
	Unserved bool
	// Opaque is set if it may have children that are not known.
	Opaque bool
	// Size is that of its own blobs, and Pulled when it was last read, if those are known.
	Size   int64
	Pulled time.Time
}

// A Deletion is one manifest to delete, and the tags that go with it.
type Deletion struct {
	Digest string   `json:"digest"`
	Tags   []string `json:"tags,omitempty"`
}

func childrenOf(m *registry.Manifest) (digests []string) {
	for _, child := range m.Children {
		digests = append(digests, child.Digest.String())
	}
	return digests
}

// An endpoint is a registry's host, with the client that reaches it.
type endpoint struct {
	client *registry.Client
	host   string
}

func (e endpoint) Repository(name string) (*registry.Repository, error) {
	return e.client.Repository(e.host + "/" + name)
}
