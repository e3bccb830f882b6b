package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/restock/restock/internal/oci/signer"
	"github.com/restock/restock/internal/oci/tags"
)

// The versions of a Config's JSON form, which the stack deploys as an asset.
const (
	firstFormat = 1
	// platformFormat adds Entry.Platform. A reader of the first would put a whole index under the tag.
	platformFormat = 2
)

// format returns the oldest version that holds the configuration.
func (c *Config) format() int {
	if c.Mirror.Defaults.Platform != "" || slices.ContainsFunc(c.Mirror.Repositories, Repository.UsesPlatform) {
		return platformFormat
	}
	return firstFormat
}

// Config is a checked configuration, complete in itself.
type Config struct {
	Version      int          `json:"version"`
	Name         string       `json:"name"`
	Architecture string       `json:"architecture"`
	Layers       LayerConfig  `json:"layers"`
	Mirror       MirrorConfig `json:"mirror"`
}

// DefaultName is the name of a configuration that sets none.
const DefaultName = "restock"

// Encode returns the Config's JSON form. Equal configurations give equal bytes.
func (c *Config) Encode() []byte {
	data, _ := json.Marshal(c) // strings, numbers and lists of them always encode
	return data
}

// Decode reads a Config from its JSON form.
func Decode(data []byte) (*Config, error) {
	var c Config
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, fmt.Errorf("reading the deployed configuration: %w", err)
	}
	if c.Version < firstFormat || c.Version > platformFormat {
		return nil, fmt.Errorf("the deployed configuration has format %d and this restock reads up to %d; upgrade restock",
			c.Version, platformFormat)
	}
	return &c, nil
}

// LayerConfig is Layers with its defaults applied.
type LayerConfig struct {
	OnDestroy string               `json:"onDestroy"`
	Bucket    string               `json:"bucket,omitempty"`
	Prefix    string               `json:"prefix"`
	Schedule  string               `json:"schedule"`
	Defaults  LayerSpec            `json:"defaults"`
	Named     map[string]LayerSpec `json:"named,omitempty"`
}

// LayerSpec is all that is configured for one layer.
type LayerSpec struct {
	Name string `json:"name,omitempty"`
	// Named is set if the configuration names the layer, which permits taking it over.
	Named bool `json:"named,omitempty"`
	// Key is empty unless the configuration gives one.
	Key string `json:"key,omitempty"`
	// Overlong is set if the key makes too long a name. Name is then shortened,
	// to have somewhere to record the refusal.
	Overlong bool `json:"-"`

	Settings    Settings `json:"settings,omitzero"`
	Regions     []string `json:"regions,omitempty"`
	ShareWith   []string `json:"shareWith,omitempty"`
	CompareETag bool     `json:"compareETag,omitempty"`
	WarnOnly    bool     `json:"warnOnly,omitempty"`
	NoRepair    bool     `json:"noRepair,omitempty"`
	Keep        int      `json:"keep,omitempty"`

	SharePointer bool `json:"sharePointer,omitempty"`
}

// Settings are what Lambda stores with a version and cannot change afterwards.
type Settings struct {
	Description   string   `json:"description,omitempty"`
	License       string   `json:"license,omitempty"`
	Runtimes      []string `json:"runtimes,omitempty"`
	Architectures []string `json:"architectures,omitempty"`
}

// Equal compares two settings, whose lists are sorted.
func (s Settings) Equal(o Settings) bool { return len(s.Differences(o)) == 0 }

// Differences returns the configuration's keys in which two settings differ.
func (s Settings) Differences(o Settings) []string {
	var keys []string
	add := func(key string, same bool) {
		if !same {
			keys = append(keys, key)
		}
	}
	add("description", s.Description == o.Description)
	add("license", s.License == o.License)
	add("runtimes", slices.Equal(s.Runtimes, o.Runtimes))
	add("architectures", slices.Equal(s.Architectures, o.Architectures))
	return keys
}

// RegionsFrom returns the layer's regions, home first.
func (s LayerSpec) RegionsFrom(home string) []string {
	others := slices.DeleteFunc(slices.Clone(s.Regions), func(r string) bool { return r == home })
	return append([]string{home}, others...)
}

// MaxLayerName leaves room for the rest of a version's ARN, which Lambda caps at 140.
const MaxLayerName = 64

var notInLayerName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// ValidLayerName reports whether restock can publish a layer of this name.
func ValidLayerName(name string) bool {
	return name != "" && len(name) <= MaxLayerName && !notInLayerName.MatchString(name)
}

// ForKey returns the layer that an object key maps to, if any.
func (c *LayerConfig) ForKey(key string) (LayerSpec, bool) {
	for _, spec := range c.Named {
		if spec.Key != "" && spec.Key == key {
			return spec, true
		}
	}
	rest, ok := strings.CutPrefix(key, c.Prefix)
	stem := len(rest) - len(".zip")
	if !ok || stem < 1 || !strings.EqualFold(rest[stem:], ".zip") || rest[stem-1] == '/' {
		return LayerSpec{}, false
	}
	// macOS spells an accent as two characters where other systems use one.
	name := notInLayerName.ReplaceAllString(norm.NFC.String(rest[:stem]), "-")
	if len(name) > MaxLayerName {
		sum := sha256.Sum256([]byte(name))
		spec := c.ForName(fmt.Sprintf("%s-%x", name[:MaxLayerName-9], sum[:4]))
		spec.Overlong = true
		return spec, true
	}
	return c.ForName(name), true
}

// ForName returns the settings that apply to a layer name.
func (c *LayerConfig) ForName(name string) LayerSpec {
	if spec, ok := c.Named[name]; ok {
		return spec
	}
	spec := c.Defaults
	spec.Name = name
	return spec
}

// Feeds reports whether key may be the zip of the named layer.
func (c *LayerConfig) Feeds(key, name string) bool {
	spec, ok := c.ForKey(key)
	return ok && spec.Name == name && (spec.Key == "" || spec.Key == key)
}

// KeyFor returns the key of a layer's zip, given the key it was last read from, if any.
func (c *LayerConfig) KeyFor(name, last string) string {
	if key := c.ForName(name).Key; key != "" {
		return key
	}
	if c.Feeds(last, name) {
		return last
	}
	return c.Prefix + name + ".zip"
}

// Keys returns the keys that the configuration names, sorted.
func (c *LayerConfig) Keys() []string {
	var keys []string
	for _, spec := range c.Named {
		if spec.Key != "" {
			keys = append(keys, spec.Key)
		}
	}
	return sortedSet(keys)
}

// Specs returns the defaults and every named layer.
func (c *LayerConfig) Specs() []LayerSpec {
	return append(slices.Collect(maps.Values(c.Named)), c.Defaults)
}

// Regions returns every region that some layer is configured for, sorted.
func (c *LayerConfig) Regions() []string {
	var regions []string
	for _, spec := range c.Specs() {
		regions = append(regions, spec.Regions...)
	}
	return sortedSet(regions)
}

// MirrorConfig is Mirror with its defaults applied and its files read.
type MirrorConfig struct {
	OnDestroy   string            `json:"onDestroy"`
	Schedule    string            `json:"schedule"`
	Prefix      string            `json:"prefix"`
	Registry    string            `json:"registry,omitempty"`
	Regions     []string          `json:"regions,omitempty"`
	Settings    Repositories      `json:"repositorySettings,omitzero"`
	Workers     int               `json:"workers,omitempty"` // 0 for the default
	ShareWith   []string          `json:"shareWith,omitempty"`
	Lifecycle   LifecyclePolicy   `json:"lifecyclePolicy,omitzero"`
	Credentials map[string]string `json:"credentials,omitempty"`
	// Defaults has only the settings of mirror.defaults, which every entry has taken already.
	Defaults Entry `json:"defaults,omitzero"`
	// Signers are by HOST or HOST/PATH. TrustedRoot is Sigstore's JSON, or "" for the public one.
	Signers      map[string]signer.Set `json:"signers,omitempty"`
	TrustedRoot  string                `json:"trustedRoot,omitempty"`
	Repositories []Repository          `json:"repositories,omitempty"` // sorted by name
	// OnRequest has the prefixes, HOST or HOST/PATH, whose images may be requested.
	OnRequest []string `json:"onRequest,omitempty"`
	// Network is how upstreams are reached.
	Network NetworkConfig `json:"network,omitzero"`
	// AnyRequest allows every source, for a caller who copies with their own logins.
	AnyRequest bool `json:"-"`
	// Project tells this configuration from others that share a registry. It is "" for a deployment, which shares none.
	Project string `json:"-"`
	// Account is the AWS account whose ECR the mirror is in, once a caller has found it out.
	Account string `json:"-"`
	// RegionHosts are the hosts of its regions, as far as a caller has found them out.
	RegionHosts []string `json:"-"`
}

// FurtherRegions returns the regions that copy from home, sorted.
func (c *MirrorConfig) FurtherRegions(home string) []string {
	return slices.DeleteFunc(slices.Clone(c.Regions), func(region string) bool { return region == home })
}

// Repository is one mirrored repository and every entry that feeds it.
type Repository struct {
	Name    string  `json:"name"`
	Source  string  `json:"source"` // HOST/PATH, or a chart's URL/NAME
	Entries []Entry `json:"entries"`
}

// Entry is a checked Image.
type Entry struct {
	Tags []string `json:"tags,omitempty"`
	// Digest pins the entry. Tags then has at most the tag that was written beside it.
	Digest       string        `json:"digest,omitempty"`
	Selector     tags.Selector `json:"selector,omitzero"`
	Platforms    []string      `json:"platforms,omitempty"`
	Platform     string        `json:"platform,omitempty"` // never beside Platforms
	KeepOnMove   bool          `json:"keepOnMove,omitempty"`
	NoSignatures bool          `json:"noSignatures,omitempty"`
	MinAge       time.Duration `json:"minAge,omitempty"`
	// Requested is set if the entry comes from a request, and not from the file.
	Requested bool `json:"-"`
}

// Repository finds a repository by its name.
func (c *MirrorConfig) Repository(name string) (Repository, bool) {
	i, ok := slices.BinarySearchFunc(c.Repositories, name, func(r Repository, name string) int {
		return strings.Compare(r.Name, name)
	})
	if !ok {
		return Repository{}, false
	}
	return c.Repositories[i], true
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
