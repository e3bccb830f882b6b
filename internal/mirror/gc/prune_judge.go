package gc

import (
	"cmp"
	"strings"
	"time"

	"github.com/restock/restock/internal/oci/tags"
)

// judge returns an image as a candidate, with why it may go or is not ours to delete.
// It returns nil for a tag that is wanted, and for an alias that goes with its tag.
func (p *Pruning) judge(inv Inventory, tag, digest string) *Candidate {
	rec := p.home()
	c := &Candidate{Tag: tag, Digest: digest}
	tag = p.ownerOf(inv, tag)
	since, unwanted := p.unwanted[tag]
	stem := wasStem(tag, digest)
	switch {
	case tag != c.Tag && inv.Tags[tag] == digest:
		return nil
	case unwanted:
		c.owner, c.since, c.Reason = tag, since, Reason{Code: Unwanted, Time: since}
		c.alias, c.Upstream = tags.Helm(tag), rec.Tags[tag].UpstreamOf(digest)
		if p.aliases[c.alias] != tag {
			c.alias = ""
		}
		if c.Upstream == "" && inv.Region != "" {
			c.Upstream = inv.Record.Tags[tag].UpstreamOf(digest)
		}
		if c.Upstream == "" {
			c.spare(Reason{Code: Overwritten})
		}
	case rec.Tags[tag] != nil:
		return nil
	case stem != tag && p.owners[stem] != "":
		p.judgeFormer(c, inv, p.owners[stem])
	case tag != "":
		c.spare(Reason{Code: NotOurs})
	case rec.Pruning[digest]:
		c.Reason = Reason{Code: EarlierPrune}
	case p.former[digest] != "":
		p.judgeFormer(c, inv, p.former[digest])
	case !inv.Record.Orphans[digest].IsZero():
		c.Upstream, c.since = digest, inv.Record.Orphans[digest]
		c.Reason = Reason{Code: FailedCopy, Time: c.since}
	default:
		// This also keeps what restock wrote and cannot recognize: a killed run's platforms, and a signature that upstream replaced.
		c.spare(Reason{Code: NotOurs})
	}
	return c
}

// wasStem returns a was- tag without the part that names its image. Any other tag comes back whole.
func wasStem(tag, digest string) string {
	ending := strings.TrimPrefix(tags.Was("", digest), tags.Was("", ""))
	return strings.TrimSuffix(tag, ending)
}

// judgeFormer fills in a candidate that the tag owner has left.
func (p *Pruning) judgeFormer(c *Candidate, inv Inventory, owner string) {
	t := p.home().Tags[owner]
	kept, dated := t.Was[c.Digest]
	if there := inv.Record.Tags[owner]; !dated && there != nil {
		kept = there.Was[c.Digest]
	}
	c.owner, c.since = owner, cmp.Or(kept.At, p.home().Dated, p.facts.Now)
	if c.Digest == t.Digest && c.Tag == "" {
		c.since = cmp.Or(p.unwanted[owner], p.facts.Now)
	}
	c.Upstream = t.UpstreamOf(c.Digest)
	c.Reason = Reason{Code: Former, Tag: owner, Time: c.since}
	switch {
	case kept.Foreign:
		c.spare(Reason{Code: ForeignFormer, Tag: owner})
	case c.Upstream == "":
		c.Upstream, c.unproven = c.Digest, true
	}
}

// spareIfNeeded spares a candidate that is held, recent, or may be in use.
func (p *Pruning) spareIfNeeded(c *Candidate) {
	f, owner := p.facts, p.home().Tags[c.owner]
	usedAt := cmp.Or(f.InUse[c.Tag], f.InUse[c.alias], f.InUse[c.Upstream])
	var pulled time.Time
	opaque, usersUnknown := false, ""
	for _, inv := range f.Inventories {
		if inv.holds(c) {
			usersUnknown = cmp.Or(usersUnknown, inv.UsersUnknown)
		}
		for _, part := range inv.parts(c.Digest) {
			node := inv.Manifests[part]
			usedAt, opaque = cmp.Or(usedAt, f.InUse[part]), opaque || node.Opaque
			// Only a platform's pull counts: restock reads indexes itself, and a real pull goes on to a platform.
			// This errs towards sparing. Images may share a platform, and `verify` reads an image that has no index.
			if len(node.Children) == 0 {
				pulled = latest(pulled, node.Pulled)
			}
		}
	}
	lacking, notReplaced := p.notReplaced[c.Tag]
	switch {
	case owner != nil && owner.Standing(f.Rules.Blocks).Holds():
		c.spare(Reason{Code: Held, Tag: c.owner})
	case c.since.After(f.Cutoff):
		c.spare(Reason{Code: TooRecent, Cause: new(c.Reason)})
	case notReplaced:
		c.spare(Reason{Code: NotReplaced, Region: lacking})
	case usedAt != "":
		c.spare(Reason{Code: InUse, Detail: usedAt})
	case pulled.After(f.Cutoff):
		c.spare(Reason{Code: Pulled, Time: pulled})
	case opaque:
		c.spare(Reason{Code: Unreadable})
	case usersUnknown != "":
		c.spare(Reason{Code: UsersUnknown, Region: usersUnknown})
	}
}
