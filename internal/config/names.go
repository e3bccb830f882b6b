package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/tags"
)

// Target returns the repository that ref is mirrored into, or would be if it
// were listed, and whether some entry is sure to select it.
func (c *MirrorConfig) Target(ref imageref.Ref) (name string, selected bool) {
	name, best := c.defaultTarget(ref), candidate{likely: otherSource}
	ref, source := ref.OrLatest(), ref.Repository()
	for _, r := range c.Repositories {
		if r.Source != source {
			continue
		}
		for _, e := range r.Entries {
			if entry := (candidate{e.likelihood(ref), e.Platform != ""}); entry.beats(best) {
				name, best = r.Name, entry
			}
		}
	}
	if best.likely == otherSource && c.isMirrorHost(ref.Host) {
		name = ref.Path // it is in our registry already, and is nobody's copy
	}
	return name, best.likely == certain
}

// A candidate is an entry that a reference may mean.
type candidate struct {
	likely likelihood
	single bool // it has `platform`
}

// beats prefers an index that may have the tag to a single platform, which other nodes could not run.
func (c candidate) beats(other candidate) bool {
	switch {
	case c.single == other.single:
		return c.likely > other.likely
	case c.single:
		return !other.beats(c)
	}
	return c.likely >= min(other.likely, ifAmongNewest)
}

// NamedCopy returns the configured repository that a written reference names, given its source.
// It returns "" for upstream's own name, and where the source would go to that repository by default.
func (c *MirrorConfig) NamedCopy(written, source imageref.Ref) string {
	repo, configured := c.Repository(written.Path)
	if !configured || repo.Source != source.Repository() || repo.Source == written.Repository() {
		return ""
	}
	if repo.Name == c.defaultTarget(source) && c.Within(repo.Name) == c {
		return ""
	}
	return repo.Name
}

// Within returns the configuration without the other copies of a repository's source, so that Target picks that one.
// It returns c itself if there are none, as for the name "".
func (c *MirrorConfig) Within(name string) *MirrorConfig {
	repo, configured := c.Repository(name)
	isOtherCopy := func(r Repository) bool { return r.Source == repo.Source && r.Name != name }
	if !configured || !slices.ContainsFunc(c.Repositories, isOtherCopy) {
		return c
	}
	narrowed := *c
	narrowed.Repositories = slices.DeleteFunc(slices.Clone(c.Repositories), isOtherCopy)
	return &narrowed
}

// TargetOf is Target for a written reference and its source. One that names a copy keeps it.
func (c *MirrorConfig) TargetOf(written, source imageref.Ref) (name string, selected bool) {
	return c.Within(c.NamedCopy(written, source)).Target(source)
}

// IsOwn reports whether a source is in the mirror's own registry, and is not configured to be copied.
func (c *MirrorConfig) IsOwn(ref imageref.Ref) bool {
	return c.isMirrorHost(ref.Host) && !slices.ContainsFunc(c.Repositories, func(r Repository) bool { return r.Source == ref.Repository() })
}

func (c *MirrorConfig) isMirrorHost(host string) bool {
	return host == c.Registry || slices.Contains(c.RegionHosts, host)
}

// likelihood is how likely an entry is to bring in a reference.
type likelihood int

const (
	otherSource likelihood = iota
	sameSource
	ifAmongNewest
	certain
)

func (e Entry) likelihood(ref imageref.Ref) likelihood {
	chosen, _ := e.Selector.Select([]string{ref.Tag}) // it was checked when it was read
	switch {
	case ref.Digest != "" && e.Digest == ref.Digest, ref.Digest == "" && slices.Contains(e.Tags, ref.Tag):
		return certain
	case ref.Digest != "" || len(chosen) == 0:
		return sameSource
	case e.Selector.Newest > 0:
		return ifAmongNewest
	}
	return certain
}

var portInName = regexp.MustCompile(`^(localhost|.*\.[a-z]+|[\d.]+)-(\d{1,5})$`)

// Upstream returns the source of a reference that points into a mirror, and
// any other reference as it is.
func (c *MirrorConfig) Upstream(ref imageref.Ref) imageref.Ref {
	return c.upstream(ref, c.isOurs(ref.Host))
}

// DependsOnAccount reports whether Upstream took ref for someone else's only
// because it does not know which account the mirror is in.
func (c *MirrorConfig) DependsOnAccount(ref imageref.Ref) bool {
	_, _, isECR := imageref.ECR(ref.Host)
	return isECR && c.account() == "" && c.upstream(ref, true) != c.Upstream(ref)
}

// account returns the mirror's AWS account, or "" if it is not known.
func (c *MirrorConfig) account() string {
	account, _, _ := imageref.ECR(c.Registry)
	return cmp.Or(account, c.Account)
}

// isOurs reports whether host is the mirror's, or any ECR host of its account: a registry has
// several endpoints, and its replicas in other regions keep its paths.
func (c *MirrorConfig) isOurs(host string) bool {
	account, _, isECR := imageref.ECR(host)
	return c.isMirrorHost(host) || isECR && account == c.account()
}

// upstream returns the source of ref. It trusts a path that spells out its source, such as
// mirror/quay.io/app, on any host. A target such as "app" could be anyone's
// repository, so it counts only in our own registry.
func (c *MirrorConfig) upstream(ref imageref.Ref, ours bool) imageref.Ref {
	if slices.ContainsFunc(c.Repositories, func(r Repository) bool { return r.Source == ref.Repository() }) {
		return ref
	}
	if !ours && c.Prefix == "" {
		return ref // nothing marks a path as a mirror's
	}
	if r, ok := c.Repository(ref.Path); ok {
		if _, isChart := r.Chart(); isChart {
			return ref // no image is its source
		}
		source := ref
		source.Host, source.Path, _ = strings.Cut(r.Source, "/")
		if ours || r.Name == c.defaultTarget(source) {
			return source
		}
	}
	rest, prefixed := strings.CutPrefix("/"+ref.Path, strings.TrimSuffix("/"+c.Prefix, "/")+"/")
	host, path, _ := strings.Cut(rest, "/")
	host = portInName.ReplaceAllString(host, "$1:$2")
	if prefixed && path != "" && imageref.LooksLikeHost(host) {
		ref.Host, ref.Path = host, path
	}
	return ref
}

var (
	hostInName    = strings.NewReplacer(":", "-", "[", "", "]", "")
	separatorRuns = regexp.MustCompile(`[._-]{2,}`)
)

// defaultTarget returns the repository for a source that has no target.
// It shortens "__" and "--", which OCI allows and ECR's API model does not.
func (c *MirrorConfig) defaultTarget(ref imageref.Ref) string {
	if _, host, isChart := strings.Cut(ref.Host, "://"); isChart { // see ParseSource
		ref.Host, ref.Path = host, strings.ToLower(ref.Path)
	}
	name := strings.Trim(hostInName.Replace(ref.Host), "-") + "/" + ref.Path
	name = separatorRuns.ReplaceAllStringFunc(name, func(run string) string { return run[:1] })
	return strings.TrimPrefix(c.Prefix+"/"+name, "/")
}

// findImages is Find for what can be read as an image's name.
func (c *MirrorConfig) findImages(name string) (repos []Repository, tag string) {
	ref, err := imageref.Parse(name)
	if err != nil {
		return nil, ""
	}
	tag = ref.Tag
	if ref.Digest != "" {
		tag = tags.Pin(ref.Digest)
	}
	if r, ok := c.Repository(strings.TrimSuffix(name, ref.Version())); ok {
		return []Repository{r}, tag
	}
	source := c.Upstream(ref).Repository()
	for _, r := range c.Repositories {
		if r.Source == source {
			repos = append(repos, r)
		}
	}
	return repos, tag
}
