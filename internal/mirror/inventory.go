package mirror

import (
	"context"
	"errors"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
)

// An Inventory is what the mirror has of a repository's configured tags, and what it lacks.
type Inventory struct {
	Repository config.Repository
	Tags       []InventoryTag
	// OpenSelectors have not been applied to upstream's list, or chose nothing from it.
	OpenSelectors []string
}

// An InventoryTag is one wanted tag.
type InventoryTag struct {
	plan.Want
	// Digest is what home serves, if anything.
	Digest string
	// MissingIn has the regions that need a run for it. Home is target.Home.
	MissingIn []string

	// image is set if Digest is known to be no index.
	image bool
	// chosenFor is the platform that Digest was copied for, with `platform`.
	chosenFor string
}

// Behind returns the regions that lack something, home first.
func (inv *Inventory) Behind() []string {
	var regions []string
	if len(inv.OpenSelectors) > 0 {
		regions = append(regions, target.Home)
	}
	for _, t := range inv.Tags {
		regions = append(regions, t.MissingIn...)
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

// noteListed records that a deployment's selectors have been applied to upstream's list.
// It comes last in a run, so that it is saved with the records of the tags that they chose.
func (m *Mirror) noteListed(rec *state.Repository, repo config.Repository, op plan.Operation, s plan.Selection) {
	if !m.Deployed || !s.Complete || op.Scope().Tag != "" || op.Scope().Unlisted {
		return
	}
	rec.Listed = nil
	for _, e := range repo.Entries {
		if !e.Selector.IsZero() {
			rec.Listed = append(rec.Listed, e.Selector.String())
		}
	}
}

// Inventory lists a repository in every region. It writes nothing, reads no manifest, and asks nothing of upstream.
func (m *Mirror) Inventory(ctx context.Context, repo config.Repository) (*Inventory, error) {
	home, err := m.look(ctx, target.Home, repo.Name)
	if err != nil {
		return nil, err
	}
	setSource(home.record, repo) // as a run would, but this is not saved
	rules := plan.RulesFor(m.config, repo, home.record)
	wants, open := plan.SelectOnRecord(repo, home.record, rules)
	inv := &Inventory{Repository: repo, OpenSelectors: open}
	_, isChart := repo.Chart()
	for _, want := range wants {
		t, digest := home.tag(ctx, want.Tag)
		facts := plan.Facts{Want: want, Rules: rules, Record: t, Ours: digest, Derived: isChart, Now: state.Now()}
		tag := InventoryTag{Want: want, Digest: digest, image: isChart || t.Single == digest}
		if digest == t.Digest {
			tag.chosenFor = t.Platform
		}
		if rules.Blocks.Has(digest) || digest == t.Digest && rules.Blocks.Cover(t.Image) {
			tag.Digest = "" // a block that was cut short
		}
		if t.Alias != want.Alias {
			tag.Alias = "" // no run has found the name free
		}
		if plan.MissingAtHome(facts) || home.lacksAlias(ctx, tag) {
			tag.MissingIn = []string{target.Home}
		}
		inv.Tags = append(inv.Tags, tag)
	}
	return inv, m.addRegions(ctx, inv, home)
}

// addRegions notes what the further regions lack. One that cannot be read lacks everything, and its run meets the cause.
func (m *Mirror) addRegions(ctx context.Context, inv *Inventory, home holdings) error {
	regions, errs := parallel.Map(len(m.further()), m.further(), func(region string) (holdings, error) {
		return m.look(ctx, region, inv.Repository.Name)
	})
	for i, region := range m.further() {
		if retry.AsLater(ctx, errs[i]) != nil {
			return errs[i]
		}
		for j := range inv.Tags {
			tag := &inv.Tags[j]
			atHome, _ := home.tag(ctx, tag.Tag)
			there, digest := regions[i].tag(ctx, tag.Tag)
			if !plan.MissingInRegion(atHome, there, tag.Digest, digest) && !regions[i].lacksAlias(ctx, *tag) {
				continue
			}
			if atHome.Digest == "" && len(tag.MissingIn) == 0 {
				tag.MissingIn = []string{target.Home} // a region copies only what home has on record
			}
			tag.MissingIn = append(tag.MissingIn, region)
		}
	}
	return nil
}

// holdings is a repository's record and listing in one region. The zero value has nothing.
type holdings struct {
	record *state.Repository
	listed target.Destination
}

// look reads the record first: a tag is written before its record, so the listing is never behind it.
func (m *Mirror) look(ctx context.Context, region, name string) (holdings, error) {
	handle, err := m.load(ctx, region, name)
	if err != nil {
		return holdings{}, err
	}
	t, err := m.in(ctx, region)
	if err != nil {
		return holdings{}, err
	}
	listed, err := t.Open(ctx, name, target.Access{ReadOnly: true})
	if ecr.IsDenied(err) {
		return holdings{record: handle.Record}, nil // it is gone, or too new for its grant
	}
	return holdings{record: handle.Record, listed: listed}, err
}

// tag returns a tag's record, and the digest that it has, if any.
func (h holdings) tag(ctx context.Context, tag string) (t state.Tag, digest string) {
	if h.record != nil && h.record.Tags[tag] != nil {
		t = *h.record.Tags[tag]
	}
	if h.listed != nil {
		digest, _ = h.listed.Has(ctx, tag, t.Digest) // ECR answers from its listing, and cannot fail
	}
	return t, digest
}

// lacksAlias reports whether a run has to write the alias of a tag that is there.
func (h holdings) lacksAlias(ctx context.Context, tag InventoryTag) bool {
	t, served := h.tag(ctx, tag.Tag)
	_, aliased := h.tag(ctx, tag.Alias)
	return tag.Alias != "" && served != "" && plan.DecideAlias(t, served, aliased) == plan.AliasWrite
}

// Address returns HOST/PATH of a repository at home.
func (m *Mirror) Address(ctx context.Context, name string) (string, error) {
	repo, err := m.repository(ctx, target.Home, name)
	if err != nil {
		return "", err
	}
	return repo.String(), nil
}

// PlatformDigests returns the digest of each platform of a tag that home serves.
// It does not read a manifest that is known to be no index, since ECR would count that as a pull.
func (m *Mirror) PlatformDigests(ctx context.Context, name string, tag InventoryTag) (map[string]string, error) {
	if tag.chosenFor != "" {
		return map[string]string{tag.chosenFor: tag.Digest}, nil
	}
	if !tag.image {
		repo, err := m.repository(ctx, target.Home, name)
		if err != nil {
			return nil, err
		}
		manifest, err := repo.Manifest(ctx, tag.Digest)
		switch {
		case errors.Is(err, registry.ErrNotFound), errors.Is(err, registry.ErrWithheld), errors.Is(err, registry.ErrUnsupported):
			return map[string]string{}, nil
		case err != nil:
			return nil, err
		case manifest.Type.IsIndex():
			return registry.PlatformDigests(manifest), nil
		}
	}
	if len(tag.Platforms) != 1 || slices.Contains(tag.MissingIn, target.Home) {
		return map[string]string{}, nil
	}
	return map[string]string{tag.Platforms[0]: tag.Digest}, nil
}
