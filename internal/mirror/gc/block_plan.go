package gc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
)

// A Removal is the plan for blocking one image, or for lifting its block.
type Removal struct {
	Repository string `json:"repository"`
	Digest     string `json:"digest"`
	// With has the image's other digests: upstream's, or ours if platforms are filtered.
	With []string `json:"with,omitempty"`
	// WasBlocked is set if the block was on record already.
	WasBlocked bool `json:"wasBlocked"`
	// WentWith is set if the digest is blocked only as a part of this other image.
	WentWith string `json:"wentWith,omitempty"`
	// Tags are those that leave the image.
	Tags []TagMove `json:"tags"`
	// Rounds has what is deleted, in order.
	Rounds [][]Deletion `json:"-"`
	Notes  []Reason     `json:"-"`
	// Region is set in a further region.
	Region string `json:"region,omitempty"`

	// records has the tags' records for once they have left it.
	records map[string]state.Tag
	// parts has the platforms and attachments that are deleted, each with those under it.
	parts map[string][]string
	// partsAtHome has, in a further region, the parts that home has blocked.
	partsAtHome []string
	// emptyAtHome has, in a further region, the tags that home holds with no image. Each maps to itself, or an alias to its tag.
	emptyAtHome map[string]string
	// stale has those that the region still serves.
	stale []staleTag
	// lists has the tags whose list of referrers is to be written without the image.
	lists []string
}

// A TagMove takes one tag off a blocked image.
type TagMove struct {
	Tag string `json:"tag"`
	// To is its last good image. Without one, the tag goes when the image does.
	To   string `json:"to,omitempty"`
	Held bool   `json:"held,omitempty"`
}

// Digests returns every digest that the block is under.
func (r Removal) Digests() []string { return append([]string{r.Digest}, r.With...) }

// Deletions returns what is deleted, in order.
func (r Removal) Deletions() []Deletion { return append([]Deletion{}, slices.Concat(r.Rounds...)...) }

// BlockTarget returns the digest that blocking a tag means. A repeat of the
// command must not take the good image that the tag went back to.
func BlockTarget(rec *state.Repository, tag, serves string) (string, error) {
	if rec.Blocks.Has(serves) {
		return serves, nil
	}
	finished := ""
	for _, digest := range slices.Sorted(maps.Keys(rec.Blocks)) {
		block := rec.Blocks[digest]
		wentTo, wasOnIt := block.Moved[tag]
		switch {
		case wasOnIt && block.Unfinished():
			return digest, nil
		case wasOnIt && wentTo == serves:
			finished = digest
		}
	}
	if finished == "" && serves == "" {
		return "", fmt.Errorf("the mirror has no %s:%s; to keep out an image that has not arrived, name it as REPOSITORY@DIGEST", rec.Name, tag)
	}
	return cmp.Or(finished, serves), nil
}

// everyImage returns all that restock has put under any tag, as far as the record goes.
func everyImage(rec *state.Repository) []state.Image {
	var images []state.Image
	for _, t := range rec.Tags {
		images = append(images, t.Images()...)
	}
	return slices.DeleteFunc(images, func(image state.Image) bool { return image.Digest == "" })
}

// NewRemoval finds an image's other digests, and plans nothing yet. Charts pairs manifests with their archives.
func NewRemoval(rec *state.Repository, digest string, charts ...state.Image) Removal {
	same := map[string]bool{digest: true}
	for _, other := range rec.Blocks[digest].With {
		same[other] = true
	}
	images := append(everyImage(rec), charts...)
	for _, t := range rec.Cosign {
		if !t.Conflict { // a merged tag has upstream's layers under a digest of its own
			images = append(images, state.Image{Upstream: t.Upstream, Digest: t.Ours()})
		}
	}
	images = slices.DeleteFunc(images, func(image state.Image) bool { return image.Upstream == "" })
	for known := 0; known < len(same); {
		known = len(same)
		for _, image := range images {
			if same[image.Digest] || same[image.Upstream] {
				same[image.Digest], same[image.Upstream] = true, true
			}
		}
	}
	delete(same, digest)
	r := Removal{Repository: rec.Name, Digest: digest, With: slices.Sorted(maps.Keys(same)), Tags: []TagMove{}}
	r.WasBlocked, r.WentWith = slices.ContainsFunc(r.Digests(), rec.Blocks.Has), rec.Blocks[digest].WentWith
	return r
}

// InRegion returns the removal of the same image from a further region, with
// nothing planned yet. It changes the region's record so that a tag can only go
// back to where home's does.
func (r Removal) InRegion(region string, home, rec *state.Repository) Removal {
	there := NewRemoval(rec, r.Digest)
	there.Repository, there.With, there.Region = r.Repository, r.With, region
	there.partsAtHome = home.Blocks.PartsOf(r.Digests())
	goesTo := map[string]string{}
	for _, want := range plan.SelectForRegion(home, "").Run {
		goesTo[want.Tag] = want.Pinned
	}
	for _, move := range r.Tags { // a preview has not changed home's record
		goesTo[move.Tag] = move.To
	}
	there.emptyAtHome = map[string]string{}
	for tag, to := range goesTo {
		if t := home.Tags[tag]; t != nil && t.Held && to == "" {
			there.emptyAtHome[tag] = tag
		}
	}
	for alias, tag := range home.Aliases() {
		if there.emptyAtHome[tag] != "" {
			there.emptyAtHome[alias] = tag
		}
	}
	for tag, t := range rec.Tags {
		if !slices.Contains(r.Digests(), t.Digest) {
			continue
		}
		t.Previous = nil
		if to := goesTo[tag]; to != "" {
			t.Previous = []state.Image{{Upstream: to, Digest: to}}
		}
	}
	return there
}

// Leftovers returns what an attempt that was cut short had yet to delete.
func (r Removal) Leftovers(rec *state.Repository) []string {
	var leftovers []string
	for _, digest := range r.Digests() {
		leftovers = append(leftovers, rec.Blocks[digest].Deleting...)
	}
	return leftovers
}

// Plan fills in where the tags go, and what is deleted.
func (r Removal) Plan(rec *state.Repository, g Graph) (Removal, error) {
	r.WasBlocked = r.WasBlocked && r.WentWith == "" // a part that is named gets a block of its own
	r.planTags(rec, g)
	r.planStale(rec, g)
	g.Tags = maps.Clone(g.Tags)
	for _, move := range r.Tags {
		if move.To != "" {
			g.Tags[move.Tag] = move.To
		}
	}

	digests := r.Digests()
	blocked := func(digest string) bool { return slices.Contains(digests, digest) }
	garbage := g.garbage(roots{
		drop:     slices.Concat(digests, r.Leftovers(rec), r.partsAtHome),
		dropsTag: func(tag string) bool { return blocked(g.Tags[tag]) },
	})
	for _, digest := range digests {
		if g.has(digest) {
			garbage[digest] = true // whatever needs it
		}
	}
	referrerLists := g.referrerLists()
	r.planLists(g, garbage)
	var parents []string
	opaque := ""
	for _, digest := range slices.Sorted(maps.Keys(g.Manifests)) {
		node := g.Manifests[digest]
		switch {
		case garbage[digest] && node.Opaque:
			r.Notes = append(r.Notes, Reason{Code: PlatformsLeft, Digest: digest})
		case garbage[digest]:
		case node.Opaque:
			opaque = digest
		case slices.ContainsFunc(node.Children, blocked):
			parents = append(parents, r.Repository+"@"+digest)
		}
	}
	if len(parents) > 0 {
		return r, fmt.Errorf("%s is a part of an index that the mirror has, so nothing was done; block the index: %s",
			r.Digest, strings.Join(parents, " and "))
	}
	if opaque != "" && slices.ContainsFunc(digests, func(digest string) bool { return len(g.Manifests[digest].Children) > 0 }) {
		r.Notes = append(r.Notes, Reason{Code: PartsKept, Digest: opaque})
		maps.DeleteFunc(garbage, func(digest string, _ bool) bool { return !blocked(digest) })
	}
	r.Rounds = g.Rounds(garbage, digests)
	if r.Region == target.Home { // a region may delete a platform that home keeps for an older image
		r.planParts(g, garbage, referrerLists)
	}
	return r, nil
}

// planParts finds what stays out along with the image: all that is deleted, but for mere lists of referrers.
func (r *Removal) planParts(g Graph, garbage map[string]bool, referrerLists []string) {
	r.parts = map[string][]string{}
	notParts, under := slices.Concat(r.Digests(), referrerLists), g.walker()
	for part := range garbage {
		if slices.Contains(notParts, part) {
			continue
		}
		r.parts[part] = slices.DeleteFunc(slices.Sorted(maps.Keys(under([]string{part}))), func(digest string) bool {
			return digest == part || !garbage[digest] || slices.Contains(notParts, digest)
		})
	}
}

func (r *Removal) planTags(rec *state.Repository, g Graph) {
	own := state.Blocks{}
	for _, digest := range r.Digests() {
		own[digest] = state.Block{}
	}
	all := maps.Clone(own)
	maps.Copy(all, rec.Blocks)
	lost := func(image state.Image) bool { return !g.Whole(image.Digest) }

	r.records = map[string]state.Tag{}
	var leaving []string
	for tag, digest := range g.Tags {
		ownTag := strings.HasPrefix(tag, tags.WasPrefix) || tags.IsPin(tag) || tags.IsAttachment(tag)
		if own.Has(digest) && (!ownTag || rec.Tags[tag] != nil) {
			leaving = append(leaving, tag)
		}
	}
	unfinished := len(r.Leftovers(rec)) > 0
	for tag, recorded := range rec.Tags {
		t := *recorded
		if own.Cover(t.Image) {
			t.Previous = slices.DeleteFunc(slices.Clone(t.Previous), lost)
		}
		if own.Cover(t.Image) && g.Tags[tag] == "" && unfinished {
			leaving = append(leaving, tag) // an immutable tag is removed, and then written
		}
		r.records[tag] = t.WithoutBlocked(all)
	}

	slices.Sort(leaving)
	aliases := rec.Aliases()
	for _, tag := range leaving {
		t := r.records[cmp.Or(aliases[tag], tag)]
		move := TagMove{Tag: tag, Held: t.Held}
		for _, image := range append(slices.Clone(t.Previous), t.Image) {
			if !lost(image) && !t.Distrusts(image) {
				move.To = image.Digest
			}
		}
		r.Tags = append(r.Tags, move)
	}
}

// These change a record in memory, in the order in which a removal goes.

// Begin records the block and all that is to be deleted: once an index is gone,
// nothing else names its children. It must be saved before any write to the mirror.
// Regions are the further ones that are to follow.
func (r Removal) Begin(rec *state.Repository, reason string, regions []string, now time.Time) {
	block := state.Block{At: now, Moved: map[string]string{}, Regions: regions}
	for _, digest := range r.Digests() {
		if earlier, found := rec.Blocks[digest]; found && earlier.WentWith == "" {
			block.At, block.Reason, block.Layers = earlier.At, earlier.Reason, earlier.Layers
			maps.Copy(block.Moved, earlier.Moved)
		}
	}
	for _, t := range rec.Cosign {
		if !t.Conflict && slices.Contains(r.Digests(), t.Upstream) {
			block.Layers = t.Layers
		}
	}
	block.Reason = cmp.Or(reason, block.Reason)
	for _, move := range r.Tags {
		block.Moved[move.Tag] = move.To
	}
	block.Deleting = r.Leftovers(rec)
	for _, deletion := range r.Deletions() {
		block.Deleting = append(block.Deleting, deletion.Digest)
	}
	block.Deleting = slices.Compact(slices.Sorted(slices.Values(block.Deleting)))

	if rec.Blocks == nil {
		rec.Blocks = state.Blocks{}
	}
	for i, digest := range r.Digests() {
		block.With = slices.Delete(r.Digests(), i, i+1)
		rec.Blocks[digest] = block
	}
	for part, under := range r.parts {
		if !rec.Blocks.Has(part) {
			rec.Blocks[part] = state.Block{At: block.At, Reason: block.Reason, WentWith: r.Digest, Under: under}
		}
	}
	switch {
	case r.WasBlocked:
	case reason == "":
		rec.History.Add("blocked %s", r.Digest)
	default:
		rec.History.Add("blocked %s: %q", r.Digest, reason)
	}
}

// NoteMoved records that the tags have left the image.
func (r Removal) NoteMoved(rec *state.Repository) {
	for tag, t := range r.records {
		rec.Tags[tag] = &t
	}
}

// Finish records that everything is gone.
func (r Removal) Finish(rec *state.Repository) {
	if len(r.Leftovers(rec)) == 0 {
		return
	}
	moved := rec.Blocks[r.Digest].Moved
	for _, tag := range slices.Sorted(maps.Keys(moved)) {
		what := "removed"
		if moved[tag] != "" {
			what = fmt.Sprintf("went back to %s", moved[tag])
		}
		rec.History.AddFor(tag, fmt.Sprintf("%s: %s, since %s is blocked", tag, what, r.Digest))
		if t := rec.Tags[tag]; t != nil && t.Condition == state.Blocked {
			t.Failure, t.Problem = "", nil // a run may have found it still on the image
		}
	}
	for _, digest := range r.Digests() {
		block := rec.Blocks[digest]
		block.Deleting = nil
		rec.Blocks[digest] = block
	}
}

// NoteRegions records, at home, the further regions that are done.
func (r Removal) NoteRegions(rec *state.Repository, done []string) {
	for _, digest := range r.Digests() {
		if block, found := rec.Blocks[digest]; found {
			block.Regions = slices.DeleteFunc(slices.Clone(block.Regions), func(region string) bool { return slices.Contains(done, region) })
			rec.Blocks[digest] = block
		}
	}
}

// Lift ends the block, with those on what went with it. The next run copies the image if it is still wanted.
func (r Removal) Lift(rec *state.Repository) {
	if !r.WasBlocked {
		return
	}
	lifted := slices.Concat(r.Digests(), rec.Blocks.PartsOf(r.Digests()))
	for _, part := range rec.Blocks[r.Digest].Under {
		if rec.Blocks[part].WentWith != "" {
			lifted = append(lifted, part)
		}
	}
	for _, digest := range lifted {
		delete(rec.Blocks, digest)
	}
	for _, t := range rec.Tags {
		if t.Condition == state.Blocked && slices.Contains(lifted, t.BlockedBy) {
			t.Condition, t.Seen, t.BlockedBy = "", "", ""
		}
	}
	rec.History.Add("lifted the block on %s", r.Digest)
}
