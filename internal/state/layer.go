package state

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
)

// Where layers' records and staged zips are kept in a work bucket.
const (
	LayerPrefix  = "layers/"
	StagedPrefix = "staged/"
)

// LayerKey returns the key of a layer's record.
func LayerKey(name string) string { return LayerPrefix + name + ".json" }

// LayerName is the inverse of LayerKey.
func LayerName(key string) string {
	return strings.TrimSuffix(strings.TrimPrefix(key, LayerPrefix), ".json")
}

// Parameter returns the name of the SSM parameter that points to a layer's current version.
func Parameter(deployment, layer string) string { return "/" + deployment + "/layers/" + layer }

// Layer is the record of one layer. It is changed by the methods in transitions.go.
type Layer struct {
	Header
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
	// ETag is that of the last upload dealt with: published, found to be the
	// same, or refused.
	ETag    string   `json:"etag,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`
	// ClashingKeys are other keys that map to this layer's name, and were refused.
	ClashingKeys []string `json:"rivals,omitempty"`

	// Releases are oldest first, which a foreign one's ID does not tell. Layers cannot
	// be tagged, so their versions are the only proof of what restock published.
	Releases []*Release `json:"releases,omitempty"`
	Current  int        `json:"current,omitempty"` // a Release's ID
	LastID   int        `json:"lastId,omitempty"`
	// First is the number that the home region was to give next when restock made its first release.
	// Lower numbers are from before a takeover.
	First int64 `json:"first,omitempty"`
	Held  bool  `json:"held,omitempty"`
	// Reason is why it is held, if the person said.
	Reason string `json:"reason,omitempty"`
	// Abandoned is the release that a rollback went back from.
	Abandoned int `json:"abandoned,omitempty"`
	// JumpedOver has, by region, the versions of others that a rollback went past while no release had them.
	JumpedOver map[string][]int64 `json:"jumpedOver,omitempty"`
	Retired    *Retirement        `json:"retired,omitempty"`
	// Staged lists the zips in the home work bucket, by SHA-256.
	Staged []string `json:"staged,omitempty"`

	Regions map[string]*Region `json:"regions,omitempty"`
	Failure string             `json:"failure,omitempty"`
	Problem *problem.Problem   `json:"problem,omitempty"`
	History History            `json:"history,omitempty"`
}

// Refusal says why the upload with the record's ETag was not published.
type Refusal struct {
	Reasons []string `json:"reasons"`
	// Foreign is set if the layer is someone else's. Naming it lifts the refusal.
	Foreign bool `json:"foreign,omitempty"`
}

// Release is one accepted change, and the version it became in each region.
type Release struct {
	ID       int             `json:"id"`
	At       time.Time       `json:"at"`
	ETag     string          `json:"etag"`
	SHA256   string          `json:"sha256"` // of the published zip, in hex
	Digest   string          `json:"digest"` // of its content
	Settings config.Settings `json:"settings,omitzero"`
	Notes    []string        `json:"notes,omitempty"` // repairs and warnings
	Force    string          `json:"force,omitempty"`
	// Changes says how it differs from the release before it. It is only for people to read.
	Changes string `json:"changes,omitempty"`
	// Previous is the release that was current before this one.
	Previous int `json:"previous,omitempty"`
	// Published stays set if the versions are deleted.
	Published bool                `json:"published,omitempty"`
	Versions  map[string]*Version `json:"versions,omitempty"`
	// Deleted has, by region, the numbers of the versions that it once had.
	Deleted map[string][]int64 `json:"deleted,omitempty"`
	// Foreign is set if it was made from someone else's version, for a rollback, and not from an upload.
	Foreign bool `json:"foreign,omitempty"`
	// RolledBack is set from a rollback until its content is made current again.
	RolledBack bool `json:"rolledBack,omitempty"`
}

// Version is a layer version in one region.
type Version struct {
	Number int64  `json:"number"`
	ARN    string `json:"arn"`
	// Adopted versions were published by someone else, and are never deleted.
	Adopted bool `json:"adopted,omitempty"`
	// Granted is who the version is shared with. While Granting is set it is
	// who it may be shared with.
	Granted  []string `json:"granted,omitempty"`
	Granting bool     `json:"granting,omitempty"`
	// Revoked is who it is no longer shared with. Their functions may still have it.
	Revoked []string `json:"revoked,omitempty"`
}

// WasShared reports whether restock has ever shared the version, or begun to. Such a version follows shareWith.
func (v *Version) WasShared() bool { return len(v.Granted) > 0 || v.Granting || len(v.Revoked) > 0 }

// SharedWithExactly reports whether the version is known to be shared with these and no others.
func (v *Version) SharedWithExactly(grantees []string) bool {
	return !v.Granting && slices.Equal(v.Granted, grantees)
}

// Region is the state of a layer in a region that it has ever been in.
type Region struct {
	// Pointer is the ARN in the SSM parameter, or "" while that is uncertain.
	Pointer string  `json:"pointer,omitempty"`
	Intent  *Intent `json:"intent,omitempty"`
	// Highest is the last version that restock published here, even if it is gone.
	Highest int64 `json:"highest,omitempty"`
	Share
}

// Intent is a PublishLayerVersion call whose outcome is not recorded yet.
type Intent struct {
	Release int `json:"release"`
	// After is the highest version number before the call.
	After int64 `json:"after"`
	// Settles is when the call has landed if it ever will.
	Settles time.Time `json:"settles"`
}

// Release finds a release by its ID, or returns nil.
func (l *Layer) Release(id int) *Release {
	if i := l.position(id); i >= 0 {
		return l.Releases[i]
	}
	return nil
}

// position returns a release's place in Releases, or -1.
func (l *Layer) position(id int) int {
	return slices.IndexFunc(l.Releases, func(r *Release) bool { return r.ID == id })
}

// ReleaseOf finds the release that has, or once had, a version in a region. It returns nil if there is none.
func (l *Layer) ReleaseOf(region string, number int64) *Release {
	for _, release := range l.Releases {
		if v := release.Versions[region]; v != nil && v.Number == number || slices.Contains(release.Deleted[region], number) {
			return release
		}
	}
	return nil
}

// LastUploaded returns the newest release that was made from an upload, or nil.
func (l *Layer) LastUploaded() *Release {
	for _, release := range slices.Backward(l.Releases) {
		if !release.Foreign {
			return release
		}
	}
	return nil
}

// Earlier yields the release that was current before the current one, then the one before that, and so on.
func (l *Layer) Earlier() iter.Seq[*Release] {
	return func(yield func(*Release) bool) {
		release := l.Release(l.Current)
		for release != nil {
			release = l.Release(release.Previous)
			if release == nil || !yield(release) {
				return
			}
		}
	}
}

// Region returns the layer's state in a region, adding it if need be.
func (l *Layer) Region(name string) *Region {
	if l.Regions[name] == nil {
		if l.Regions == nil {
			l.Regions = map[string]*Region{}
		}
		l.Regions[name] = &Region{}
	}
	return l.Regions[name]
}

// NumberIn returns the number of the release's version in a region, or 0 if it has none there.
func (r *Release) NumberIn(region string) int64 {
	if v := r.Versions[region]; v != nil {
		return v.Number
	}
	return 0
}

// NumbersIn returns the versions that these releases have, or had, in a region. A function keeps a version that is deleted.
func NumbersIn(region string, releases []*Release) []int64 {
	var numbers []int64
	for _, release := range releases {
		numbers = append(numbers, release.Deleted[region]...)
		if v := release.Versions[region]; v != nil {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers
}

// RegionsUsed returns the regions that the record has anything in, sorted.
func (l *Layer) RegionsUsed() []string {
	regions := slices.Collect(maps.Keys(l.Regions))
	for _, release := range l.Releases {
		regions = slices.AppendSeq(regions, maps.Keys(release.Versions))
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}
