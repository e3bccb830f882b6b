package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/oci/helm"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/tags"
)

func (c *checker) onRequest(in []string, repos []Repository) []string {
	var out []string
	for i, written := range in {
		key := item("mirror.onRequest", i)
		prefix, err := parsePrefix(written)
		if err != nil {
			c.bad(key, written, "%v", err)
			continue
		}
		if meant := likelyMeant(written, prefix, repos); meant != "" {
			c.bad(key, written, "is read as %s, which covers no configured image; write %s", prefix, meant)
		}
		out = append(out, prefix)
	}
	return sortedSet(out)
}

// TakesRequests reports whether any source may be requested.
func (c *MirrorConfig) TakesRequests() bool { return c.AnyRequest || len(c.OnRequest) > 0 }

// Allows reports whether images of HOST/PATH, or versions of a chart's URL/NAME, may be requested.
func (c *MirrorConfig) Allows(source string) bool {
	source = withoutScheme(source)
	return c.AnyRequest || slices.ContainsFunc(c.OnRequest, func(prefix string) bool { return covers(prefix, source) })
}

// mayBeRequested reports whether a request can bring in some image under a prefix.
func (c *MirrorConfig) mayBeRequested(prefix string) bool {
	return c.Allows(prefix) || slices.ContainsFunc(c.OnRequest, func(allowed string) bool { return covers(prefix, allowed) })
}

// RequestedVersion returns what a request for ref keeps: its digest, or else its tag.
// A tag beside a digest is left out, so that no request can point a tag elsewhere.
func RequestedVersion(ref imageref.Ref) string { return cmp.Or(ref.Digest, ref.OrLatest().Tag) }

// RequestedTag returns the mirror's tag for a requested version.
func RequestedTag(version string) string {
	if imageref.ValidDigest(version) {
		return tags.Pin(version)
	}
	return version
}

// MayRequestInto reports whether a request for ref can fill the named repository. "" stands for Target's.
// Any other must have an entry that matches ref, since the defaults could give it other platforms than it is meant for.
func (c *MirrorConfig) MayRequestInto(name string, ref imageref.Ref) bool {
	if preferred, _ := c.Target(ref); name == "" || name == preferred {
		return true
	}
	repo, _ := c.Repository(name)
	return repo.Source == ref.Repository() &&
		slices.ContainsFunc(repo.Entries, func(e Entry) bool { return e.likelihood(ref.OrLatest()) >= ifAmongNewest })
}

// ForRequestInto is ForRequest for the named copy of ref's source, or for Target's if name is "".
func (c *MirrorConfig) ForRequestInto(name string, ref imageref.Ref) (repo Repository, selected bool, err error) {
	if !c.MayRequestInto(name, ref) {
		return Repository{}, false, fmt.Errorf("no deployed entry of %s selects %s, and a request would go to another repository; "+
			"add it to the entry with `target: %[1]s`, and deploy", name, ref.OrLatest())
	}
	return c.Within(name).ForRequest(ref)
}

// ForRequest returns the repository that a request for ref goes into, and whether
// an entry selects ref already. An error is the refusal.
func (c *MirrorConfig) ForRequest(ref imageref.Ref) (repo Repository, selected bool, err error) {
	source := ref.Repository()
	name, selected := c.Target(ref)
	repo, configured := c.Repository(name)
	_, isChart := helm.ParseLocation(source)
	switch refusal := c.refuseChart(ref); {
	case selected:
		return repo, true, nil
	case refusal != nil:
		return Repository{}, false, refusal
	case isChart && !c.Allows(source):
		return Repository{}, false, fmt.Errorf("the deployed mirror.onRequest does not allow %s; "+
			"add \"- %s\" under mirror.onRequest, or the chart under mirror.charts, and deploy", source, withoutScheme(source))
	case !c.Allows(source):
		return Repository{}, false, fmt.Errorf("the deployed mirror.onRequest does not allow %s; "+
			"add \"- %s\" under mirror.onRequest, or \"- %s\" under mirror.images, and deploy", source, source, ref.OrLatest())
	case ref.Host == c.Registry:
		return Repository{}, false, fmt.Errorf("%s is in the mirror's own registry; request it by its upstream name", source)
	case configured && repo.Source != source:
		return Repository{}, false, NameTaken(name, repo.Source, source)
	case !ValidRepository(name):
		return Repository{}, false, fmt.Errorf("%q cannot be an ECR repository; add %s to mirror.images with a target, and deploy", name, source)
	case c.Lifecycle.Expires(RequestedTag(RequestedVersion(ref))):
		return Repository{}, false, fmt.Errorf("mirror.lifecyclePolicy would expire %s; change its rules, and deploy", ref.OrLatest())
	case c.Lifecycle.Archives(RequestedTag(RequestedVersion(ref))):
		return Repository{}, false, fmt.Errorf("mirror.lifecyclePolicy would archive %s; change its rules, and deploy", ref.OrLatest())
	}
	repo.Name, repo.Source = name, source
	return repo, false, nil
}

// NameTaken is the refusal of a second source for one repository.
func NameTaken(name, first, second string) error {
	return fmt.Errorf("%q would be fed by both %s and %s; add %s to mirror.images with another target, and deploy", name, first, second, second)
}

// WithRequested returns repo with an entry for each of these versions in place of
// any requested ones that it had. A source that is not allowed gets none.
func (c *MirrorConfig) WithRequested(repo Repository, versions []string) Repository {
	configured := slices.DeleteFunc(slices.Clone(repo.Entries), func(e Entry) bool { return e.Requested })
	repo.Entries = configured
	if !c.Allows(repo.Source) {
		return repo
	}
	_, isHTTP := repo.Chart()
	isChart := isHTTP || slices.ContainsFunc(configured, func(e Entry) bool { return e.Selector.Chart })
	for _, version := range versions {
		e := c.RequestedEntry(repo, version)
		if isChart {
			e.Platforms, e.Platform, e.Selector.Chart = nil, "", true
			e.NoSignatures = e.NoSignatures || isHTTP
		}
		repo.Entries = append(repo.Entries, e)
	}
	return repo
}

// RequestedEntry returns the entry for a request. It has the defaults, unless an entry's selector matches the tag:
// asking for an image must not change the platforms that it is served with.
func (c *MirrorConfig) RequestedEntry(repo Repository, version string) Entry {
	if imageref.ValidDigest(version) {
		e := c.EntryFor("", version)
		e.Requested = true
		return e
	}
	e := c.EntryFor(version, "")
	for _, other := range repo.Entries {
		if !other.Requested && other.Digest == "" && other.likelihood(imageref.Ref{Tag: version}) >= ifAmongNewest {
			e = other
			e.Tags, e.Selector = []string{version}, tags.Selector{}
			break
		}
	}
	e.Requested = true
	return e
}
