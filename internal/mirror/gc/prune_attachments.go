package gc

import (
	"maps"
	"slices"
)

// Users attach their own signatures and SBOMs to mirrored images.
// So an attachment goes with its image only if it is shown to be upstream's.
// An ECR lifecycle policy still removes a referrer within a day of its image.

// attachmentQueries returns a query for each attachment among some digests that only upstream can show to be its own.
// Only home's record counts, since a further region copies the users' attachments too.
func (p *Pruning) attachmentQueries(inv Inventory, among map[string]bool) (queries []UpstreamQuery) {
	attachments := inv.attachments(among)
	for _, digest := range slices.Sorted(maps.Keys(attachments)) {
		tag := attachments[digest]
		if p.home().Cosign[tag].Upstream != digest && !p.home().Pruning[digest] {
			queries = append(queries, UpstreamQuery{Attachment: true, Tag: tag, Digest: digest})
		}
	}
	return queries
}

// foreignAttachments returns the garbage attachments that are not shown to be upstream's,
// with the lists that lead to them.
func (p *Pruning) foreignAttachments(inv Inventory, garbage map[string]bool) map[string]bool {
	foreign := map[string]bool{}
	for _, query := range p.attachmentQueries(inv, garbage) {
		if !p.upstreamHas(query) {
			foreign[query.Digest] = true
		}
	}
	for _, list := range inv.referrerLists() {
		if slices.ContainsFunc(inv.Manifests[list].Children, func(child string) bool { return foreign[child] }) {
			foreign[list] = true
		}
	}
	return foreign
}

// noteForeign says which attachments outlast their image. Garbage has what would go but for them.
func (p *Pruning) noteForeign(inv Inventory, foreign, garbage map[string]bool) {
	attachments := inv.attachments(foreign)
	for _, digest := range slices.Sorted(maps.Keys(attachments)) {
		if garbage[digest] {
			p.Notes = append(p.Notes, Reason{Code: ForeignAttachment, Tag: attachments[digest], Digest: digest, Region: inv.Region})
		}
	}
}
