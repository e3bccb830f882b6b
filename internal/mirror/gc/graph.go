package gc

import (
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/tags"
)

// A Graph says what needs what in one repository of one target.
type Graph target.Contents

// A Node is one manifest of a graph.
type Node = target.Node

// A Deletion is a manifest to delete, with its tags.
type Deletion = target.Deletion

// roots are what a block or a prune chooses. The rest follows from the graph.
type roots struct {
	// drop has manifests that go with all that is under them, as far as nothing else needs it.
	drop []string
	// keep has manifests that stay with all that is under them.
	keep []string
	// dropsTag reports whether a tag may go. Any other keeps its image.
	dropsTag func(tag string) bool
}

// garbage returns the manifests that are under the dropped roots, and that nothing which stays leads to.
func (g Graph) garbage(r roots) map[string]bool {
	dropped := g.Under(r.drop)
	kept := slices.AppendSeq(slices.Clone(r.keep), maps.Keys(g.stillTagged(r)))
	for digest := range g.Manifests {
		if !dropped[digest] {
			kept = append(kept, digest)
		}
	}
	needed := g.Under(kept)
	maps.DeleteFunc(dropped, func(digest string, _ bool) bool { return !g.has(digest) || needed[digest] })
	return dropped
}

// stillTagged returns the digests that keep a tag. An attachment's tag goes with its subject.
func (g Graph) stillTagged(r roots) map[string]bool {
	dropped, tagged := g.Under(r.drop), map[string]bool{}
	for tag, digest := range g.Tags {
		if !r.dropsTag(tag) && !dropped[subjectOf(tag)] {
			tagged[digest] = true
		}
	}
	return tagged
}

// subjectOf returns the digest that a cosign tag or a referrers tag is about, or "".
func subjectOf(tag string) string {
	if !tags.IsAttachment(tag) {
		return ""
	}
	name, _, _ := strings.Cut(tag, ".")
	return strings.Replace(name, "-", ":", 1)
}

// Under returns some digests with their children and attachments, at any depth.
func (g Graph) Under(digests []string) map[string]bool { return g.walker()(digests) }

// walker returns Under for many calls, with one pass over the tags.
func (g Graph) walker() func(digests []string) map[string]bool {
	tagged := map[string][]string{}
	for tag, digest := range g.Tags {
		subject := subjectOf(tag)
		tagged[subject] = append(tagged[subject], digest)
	}
	return func(digests []string) map[string]bool {
		found := map[string]bool{}
		for todo := slices.Clone(digests); len(todo) > 0; todo = todo[1:] {
			digest := todo[0]
			if digest == "" || found[digest] {
				continue
			}
			found[digest] = true
			todo = append(todo, slices.Concat(g.Manifests[digest].Children, g.Referrers[digest], tagged[digest])...)
		}
		return found
	}
}

// Whole reports whether an image can be pulled, with all its children.
func (g Graph) Whole(digest string) bool {
	node, has := g.Manifests[digest]
	broken := func(child string) bool { return !g.Whole(child) }
	return has && !node.Unserved && !slices.ContainsFunc(node.Children, broken)
}

// Rounds orders deletions: an index goes in an earlier round than its children,
// which ECR insists on. The first digests go as early as that allows.
func (g Graph) Rounds(garbage map[string]bool, first []string) [][]Deletion {
	tagsOn := map[string][]string{}
	for _, tag := range slices.Sorted(maps.Keys(g.Tags)) {
		tagsOn[g.Tags[tag]] = append(tagsOn[g.Tags[tag]], tag)
	}
	rounds := [][]Deletion{}
	for left := maps.Clone(garbage); len(left) > 0; {
		free := maps.Clone(left)
		for digest := range left {
			for _, child := range g.Manifests[digest].Children {
				delete(free, child)
			}
		}
		next := slices.DeleteFunc(slices.Clone(first), func(digest string) bool { return !free[digest] })
		if len(next) == 0 {
			next = slices.Sorted(maps.Keys(free))
		}
		var round []Deletion
		for _, digest := range next {
			round = append(round, Deletion{Digest: digest, Tags: tagsOn[digest]})
			delete(left, digest)
		}
		rounds = append(rounds, round)
	}
	return rounds
}

// A taggedImage is a digest with one of its tags, or with "".
type taggedImage struct{ tag, digest string }

// topLevel returns the images of a repository: each tag that is no attachment's,
// and with no tag each manifest that nothing leads to.
func (g Graph) topLevel() []taggedImage {
	var found []taggedImage
	reached := map[string]bool{}
	for tag, digest := range g.Tags {
		if !tags.IsAttachment(tag) {
			found = append(found, taggedImage{tag, digest})
		}
		reached[digest] = true
	}
	for digest, node := range g.Manifests {
		for _, part := range slices.Concat(node.Children, g.Referrers[digest]) {
			reached[part] = true
		}
	}
	for digest := range g.Manifests {
		if !reached[digest] {
			found = append(found, taggedImage{"", digest})
		}
	}
	return found
}

// parts returns a digest with its children, at any depth.
func (g Graph) parts(digest string) []string {
	parts := []string{digest}
	for i := 0; i < len(parts); i++ {
		for _, child := range g.Manifests[parts[i]].Children {
			if !slices.Contains(parts, child) {
				parts = append(parts, child)
			}
		}
	}
	return parts
}

// platforms returns the children of some images, but for those that are among the images.
func (g Graph) platforms(images []string) []string {
	var children []string
	isImage := map[string]bool{}
	for _, image := range images {
		children, isImage[image] = append(children, g.Manifests[image].Children...), true
	}
	return slices.DeleteFunc(children, func(child string) bool { return isImage[child] })
}

func (g Graph) size(digests map[string]bool) (size int64) {
	for digest := range digests {
		size += g.Manifests[digest].Size
	}
	return size
}

func (g Graph) has(digest string) bool {
	_, has := g.Manifests[digest]
	return has
}

// opaque returns a manifest whose children cannot be told, or "" if there is none.
func (g Graph) opaque() (digest string) {
	for d, node := range g.Manifests {
		if node.Opaque {
			digest = max(digest, d)
		}
	}
	return digest
}

// holds reports whether a candidate's image is there, under its tag if it has one.
func (g Graph) holds(c *Candidate) bool {
	return g.has(c.Digest) && (c.Tag == "" || g.Tags[c.Tag] == c.Digest)
}

// attachments returns those among some digests, each with its cosign tag, or "" if it is a referrer.
// A tag that only lists referrers is not one: it stays as long as one of those does.
func (g Graph) attachments(among map[string]bool) map[string]string {
	found := map[string]string{}
	for _, referrers := range g.Referrers {
		for _, digest := range referrers {
			found[digest] = ""
		}
	}
	for _, list := range g.referrerLists() {
		for _, digest := range g.Manifests[list].Children {
			found[digest] = ""
		}
	}
	for tag, digest := range g.Tags {
		if tags.IsAttachment(tag) && !g.listsReferrers(tag) {
			found[digest] = max(found[digest], tag)
		}
	}
	maps.DeleteFunc(found, func(digest, _ string) bool { return !among[digest] || !g.has(digest) })
	return found
}

// listsReferrers reports whether a tag stands in for the referrers API.
func (g Graph) listsReferrers(tag string) bool {
	return tag == tags.Referrers(subjectOf(tag)) && len(g.Manifests[g.Tags[tag]].Children) > 0
}

// referrerLists returns the digests under those tags. GitLab answers one with its subject, which is no list.
func (g Graph) referrerLists() (lists []string) {
	for tag, digest := range g.Tags {
		if g.listsReferrers(tag) && digest != subjectOf(tag) {
			lists = append(lists, digest)
		}
	}
	return lists
}
