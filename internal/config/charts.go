package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/restock/restock/internal/oci/helm"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/tags"
)

// Chart is one entry of mirror.charts.
type Chart struct {
	Repository string   `json:"repository" jsonschema:"The Helm repository's URL: https:// or oci://."`
	Name       string   `json:"name" jsonschema:"The chart's name."`
	Versions   []string `json:"versions,omitempty" jsonschema:"Versions that are always taken; VERSION@sha256:HEX pins one. Default, with no selector: the newest stable one."`
	Semver     string   `json:"semver,omitempty" jsonschema:"A version range, such as >=1.15."`
	Match      string   `json:"match,omitempty" jsonschema:"A regular expression for the whole tag."`
	Exclude    []string `json:"exclude,omitempty" jsonschema:"Regular expressions for whole tags to leave out."`
	Newest     *int     `json:"newest,omitempty" jsonschema:"Take only this many of the highest versions."`
	Target     string   `json:"target,omitempty" jsonschema:"The whole repository name. Two sources cannot share one."`
	OnMove     string   `json:"onMove,omitempty" enum:"follow keep" jsonschema:"What to do when an upstream tag moves. Default: follow."`
	MinAge     string   `json:"minAge,omitempty" jsonschema:"How long a new digest waits, in s, m, h or d. Default: 0s."`
}

var chartNamePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)

// Chart returns where a repository's chart is, if it comes from a Helm HTTP repository.
func (r Repository) Chart() (helm.Location, bool) { return helm.ParseLocation(r.Source) }

func (b *mirrorBuilder) addChart(key string, chart Chart) {
	if chart.Repository == "" || chart.Name == "" {
		b.report(b.at(key), "needs a repository and a name, such as `repository: https://charts.jetstack.io` and `name: cert-manager`")
		return
	}
	if !chartNamePattern.MatchString(chart.Name) {
		b.bad(key+".name", chart.Name, "is not a chart's name; write it alone, such as cert-manager, and any version under `versions`")
		return
	}
	address, err := parseChartRepository(chart.Repository, b.out.Network.PlainHTTP)
	if err != nil {
		b.report(b.at(key+".repository"), "%v", err) // the value may hold a password
		return
	}
	source := address.String() + "/" + chart.Name
	ref := chartRef(address, chart.Name)

	entries := b.chartEntries(key, chart)
	if address.Scheme == "oci" {
		if ref, err = imageref.Parse(source); err != nil {
			b.bad(key+".repository", source, "%v", err)
			return
		}
		source = ref.Repository()
	}
	b.charts = append(b.charts, placedChart{b.at(key), ref.Repository()})
	if chart.Target != "" {
		key += ".target"
	}
	for _, e := range entries {
		if address.Scheme != "oci" {
			e.NoSignatures = true // its provenance is a layer, and nothing else can be attached
		}
		b.addFrom(b.at(key), ref, source, chart.Target, e)
	}
}

// chartEntries returns an entry for each pinned version, and one for all else that the chart selects.
func (b *mirrorBuilder) chartEntries(key string, chart Chart) []Entry {
	e := b.imageSettings(key, ImageDefaults{OnMove: chart.OnMove, MinAge: chart.MinAge}, b.out.Defaults)
	e.Platforms, e.Platform, e.Selector.Chart = nil, "", true
	var entries []Entry
	var unpinned []string
	const advice = "is not a version; write it like 1.15.3 or 1.15.3@sha256:HEX, or use `semver` for a range"
	for _, written := range b.each(key+".versions", chart.Versions, validChartVersion, advice) {
		version, digest, isPinned := strings.Cut(written, "@")
		if !isPinned {
			unpinned = append(unpinned, helm.Tag(version))
			continue
		}
		pinned := e
		pinned.Tags, pinned.Digest = []string{helm.Tag(version)}, digest
		if slices.ContainsFunc(entries, func(other Entry) bool { return slices.Equal(other.Tags, pinned.Tags) }) {
			b.bad(key+".versions", version, "is pinned to two digests; remove one")
		}
		entries = append(entries, pinned)
	}
	e.Tags = sortedSet(unpinned)
	e.Selector = b.selector(key, Image{Semver: chart.Semver, Match: chart.Match, Exclude: chart.Exclude, Newest: chart.Newest})
	if len(chart.Versions) == 0 && e.Selector.IsZero() {
		e.Selector.Newest = 1
	}
	e.Selector.Chart = true
	if len(e.Tags) > 0 || !e.Selector.IsZero() {
		entries = append(entries, e)
	}
	return entries
}

func validChartVersion(written string) bool {
	version, digest, isPinned := strings.Cut(written, "@")
	return imageref.ValidTag(helm.Tag(version)) && (!isPinned || imageref.ValidDigest(digest))
}

// ChartPins returns the digests that the configuration gives a chart's versions, by tag.
func (r Repository) ChartPins() map[string]string {
	pins := map[string]string{}
	for _, e := range r.Entries {
		if e.Digest != "" && len(e.Tags) > 0 {
			pins[e.Tags[0]] = e.Digest
		}
	}
	return pins
}

func parseChartRepository(written string, plainHTTP []string) (*url.URL, error) {
	address, err := url.Parse(written)
	switch {
	case err != nil, address.Host == "", !slices.Contains([]string{"https", "http", "oci"}, address.Scheme):
		return nil, errors.New("is not a repository's URL; write it like https://charts.jetstack.io or oci://quay.io/jetstack/charts")
	case address.User != nil, address.RawQuery != "", address.Fragment != "":
		return nil, errors.New("has a login, query or fragment; remove it, and name the host's login in mirror.credentials")
	case address.Scheme == "http" && !imageref.AllowsPlainHTTP(plainHTTP, address.Host):
		return nil, errors.New("is plain HTTP, so anyone on the way could change the charts; use https://, " +
			"or list its host in mirror.network.plainHTTP")
	}
	clean := &url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host)}
	clean.Path = strings.TrimRight(strings.TrimSuffix(address.Path, "/index.yaml"), "/")
	if clean.Scheme == "https" {
		clean.Host = strings.TrimSuffix(clean.Host, ":443")
	}
	return clean, nil
}

// chartRef names a chart as an image would be named: HOST/PATH/NAME.
func chartRef(repository *url.URL, name string) imageref.Ref {
	return imageref.Ref{Host: repository.Host, Path: strings.ToLower(strings.TrimPrefix(repository.Path+"/"+name, "/"))}
}

type placedChart struct {
	at   place
	name string // HOST/PATH/NAME
}

// refuseSignedCharts keeps a prefix in signers from promising what is not checked.
func (b *mirrorBuilder) refuseSignedCharts() {
	for _, chart := range b.charts {
		if len(b.out.SignersFor(chart.name)) > 0 {
			b.report(chart.at, "%s is under a prefix in mirror.signers, and charts are not verified; "+
				"narrow the prefix, or list a signed oci:// chart under mirror.images", chart.name)
		}
	}
}

// findCharts returns the charts that a person means by NAME, HOST/PATH/NAME or
// URL/NAME, or by their repository in the mirror, and the tag of any :VERSION or @DIGEST.
func (c *MirrorConfig) findCharts(written string) (repos []Repository, tag string) {
	name, digest, pinned := strings.Cut(strings.TrimPrefix(written, "oci://"), "@")
	if i := strings.LastIndexByte(name, ':'); i > strings.LastIndexByte(name, '/') {
		name, tag = name[:i], helm.Tag(name[i+1:])
	}
	if pinned && !imageref.ValidDigest(digest) {
		return nil, ""
	}
	if pinned {
		tag = tags.Pin(digest)
	}
	for _, r := range c.Repositories {
		if !slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.Selector.Chart }) {
			continue
		}
		if name == r.Name || name == c.Registry+"/"+r.Name {
			return []Repository{r}, tag
		}
		_, bare, _ := strings.Cut(r.Source, "://")
		if slices.Contains([]string{r.Source, bare, r.Source[strings.LastIndexByte(r.Source, '/')+1:]}, name) {
			repos = append(repos, r)
		}
	}
	return repos, tag
}

// Find returns the repositories that a person means by NAME or NAME:TAG, where
// NAME is the mirror's or upstream's, and the tag.
func (c *MirrorConfig) Find(name string) (repos []Repository, tag string) {
	repos, tag = c.findImages(name)
	if len(repos) == 1 && strings.HasPrefix(name+":", repos[0].Name+":") {
		return repos, tag
	}
	charts, version := c.findCharts(name)
	for _, chart := range charts {
		if !slices.ContainsFunc(repos, func(r Repository) bool { return r.Name == chart.Name }) {
			repos, tag = append(repos, chart), version
		}
	}
	return repos, tag
}
