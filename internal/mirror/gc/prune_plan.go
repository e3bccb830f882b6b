package gc

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

// An Inventory is what one region has of a repository.
type Inventory struct {
	Graph
	Region string
	Record *state.Repository
	// Untags is set if a tag can be removed with no risk to the others on its image.
	Untags bool
	// HidesUntagged is set if it may hold untagged indexes that the graph lacks.
	HidesUntagged bool
	// Retired is set for a region that has left the configuration, and so gets no new tags.
	Retired bool
	// UsersUnknown is its AWS region, if nothing tells what runs there. All that it holds is then spared.
	UsersUnknown string
}

// PruneFacts is all that a prune of one repository depends on, but for upstream's word.
type PruneFacts struct {
	// Inventories has home first.
	Inventories []Inventory
	// Repo has the configured entries, and no requested ones.
	Repo  config.Repository
	Rules plan.Rules
	// Abandoned is set if no run visits the repository any more.
	Abandoned   bool
	Now, Cutoff time.Time
	// InUse has tags and digests, each with where it is used.
	InUse      map[string]string
	OnlyCopies bool
}

// A Candidate is a tag that is not wanted, or an image that nothing leads to.
type Candidate struct {
	Tag    string `json:"tag,omitempty"`
	Digest string `json:"digest"`
	// Size counts the platforms and attachments. Images may share layers.
	Size int64 `json:"size"`
	// Regions are the further regions that have it.
	Regions []string `json:"regions,omitempty"`
	Spared  bool     `json:"spared"`
	Reason  Reason   `json:"-"`
	// Deleted is set once it is gone from every region. DeletedIn has the further regions that it is gone from.
	Deleted   bool     `json:"deleted"`
	DeletedIn []string `json:"deletedIn,omitempty"`

	// Upstream is the digest to ask upstream about, or "" if it need not be asked.
	Upstream string `json:"-"`

	owner string // the tag in whose record it is
	alias string // that tag's
	since time.Time
	// unproven is set if only upstream can show that it is a copy.
	unproven bool
	// remainsIn has the regions that still hold it. Home is "".
	remainsIn []string
}

func (c *Candidate) spare(reason Reason) { c.Spared, c.Reason = true, reason }

// A Pruning is the plan for one repository.
type Pruning struct {
	Repository string       `json:"repository"`
	Candidates []*Candidate `json:"images"`
	Notes      []Reason     `json:"-"`
	// Work has an entry for each region.
	Work []Work `json:"-"`

	facts PruneFacts
	// upstreamHas answers a query about an attachment.
	upstreamHas func(UpstreamQuery) bool
	// unwanted has, for each tag on record that is not wanted, since when.
	unwanted map[string]time.Time
	// wanted has the digests that the other tags should be on.
	wanted []string
	// owners has the tags on record whose was- tags can be on a digest, by the part that those share.
	owners map[string]string
	// aliases has the tag that each alias follows.
	aliases map[string]string
	// former has the tag that each digest on record belongs, or belonged, to.
	former map[string]string
	// notReplaced has each tag that a region still depends on for `newest`, with that region's name.
	notReplaced map[string]string

	// earlier has the candidates of the attempts that this one follows, and earlierWork their manifests.
	earlier     map[taggedImage]*Candidate
	earlierWork map[string]bool
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// NewPruning plans a prune. It takes the replies to UpstreamQueries, and spares what has none.
func NewPruning(f PruneFacts, replies map[UpstreamQuery]UpstreamReply) *Pruning {
	p := planWithoutUpstream(f)
	p.spareIrreplaceable(replies)
	p.upstreamHas = func(query UpstreamQuery) bool {
		reply, asked := replies[query]
		return asked && reply == UpstreamReply{}
	}
	p.settle()
	return p
}

// planWithoutUpstream plans as if upstream still served everything.
func planWithoutUpstream(f PruneFacts) *Pruning {
	p := &Pruning{
		Repository: f.Inventories[0].Record.Name, Candidates: []*Candidate{}, facts: f,
		earlier: map[taggedImage]*Candidate{}, earlierWork: map[string]bool{},
		upstreamHas: func(UpstreamQuery) bool { return true },
	}
	p.readRecord()
	p.readAliases()
	p.findNotReplaced()
	found := map[taggedImage]*Candidate{}
	for _, inv := range f.Inventories {
		under := inv.walker()
		for _, key := range inv.topLevel() {
			c := found[key]
			if c == nil {
				c = p.judge(inv, key.tag, key.digest)
			}
			if c == nil {
				continue
			}
			found[key] = c
			c.Size = max(c.Size, inv.size(under([]string{c.Digest})))
			c.remainsIn = append(c.remainsIn, inv.Region)
			if inv.Region != "" {
				c.Regions = append(c.Regions, inv.Region)
			}
		}
	}
	p.Candidates = slices.AppendSeq(p.Candidates, maps.Values(found))
	sortCandidates(p.Candidates)
	for _, c := range p.Candidates {
		if !c.Spared {
			p.spareIfNeeded(c)
		}
	}
	p.settle()
	return p
}

func sortCandidates(candidates []*Candidate) {
	slices.SortFunc(candidates, func(a, b *Candidate) int {
		return cmp.Or(strings.Compare(a.Tag, b.Tag), strings.Compare(a.Digest, b.Digest))
	})
}

func (p *Pruning) home() *state.Repository { return p.facts.Inventories[0].Record }

// readRecord sorts the tags of home's record into wanted and unwanted ones, and indexes their images.
func (p *Pruning) readRecord() {
	rec := p.home()
	p.unwanted, p.owners, p.former = map[string]time.Time{}, map[string]string{}, map[string]string{}
	recorded, asked := map[string]state.Tag{}, map[string]time.Time{}
	for tag, t := range rec.Tags {
		recorded[tag] = *t
	}
	for version, at := range rec.Requested {
		asked[config.RequestedTag(version)] = at
	}
	// The configuration may have changed since the last run.
	names := slices.Sorted(maps.Keys(recorded))
	selected := plan.Select(p.facts.Repo, plan.Listing{Tags: names}, recorded, p.facts.Rules).Wanted
	for _, tag := range names {
		t := recorded[tag]
		p.owners[tags.Was(tag, "")] = tag
		for _, image := range t.Images() {
			p.former[image.Digest] = tag
		}
		_, isSelected := slices.BinarySearch(selected, tag)
		left := t.Dropped || p.facts.Abandoned || !t.Unwanted.IsZero() && !asked[tag].IsZero()
		// Another project's tag is a candidate too, since a project that is gone never drops it.
		// The caller spares it through InUse, unless it was told that the repository is not shared.
		theirs := t.Digest != "" && p.facts.Rules.Project.Owner(t.SelectedBy).HasOthers()
		if isSelected || !left && !theirs {
			p.wanted = append(p.wanted, t.Digest)
			continue
		}
		p.unwanted[tag] = latest(cmp.Or(t.Unwanted, p.facts.Now), asked[tag])
	}
}

// findNotReplaced selects again in each region, from the tags that can be pulled there.
// The record may have a newer tag that a region never got, or has lost.
func (p *Pruning) findNotReplaced() {
	p.notReplaced = map[string]string{}
	for _, inv := range slices.Backward(p.facts.Inventories) { // so that home's name wins
		if inv.Retired {
			continue
		}
		served := map[string]state.Tag{}
		for tag, t := range p.home().Tags {
			if inv.Whole(inv.Tags[tag]) {
				served[tag] = *t
			}
		}
		listing := plan.Listing{Tags: slices.Sorted(maps.Keys(p.home().Tags))}
		for _, tag := range plan.Select(p.facts.Repo, listing, served, p.facts.Rules).Wanted {
			p.notReplaced[tag] = inv.Region
		}
	}
}
