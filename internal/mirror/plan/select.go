package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A Want is one tag that the mirror should have.
type Want struct {
	Tag string
	Why Why
	// Alias is the second tag that should follow it, if any.
	Alias string
	// Names has the other spellings by which the configuration lists a chart's version.
	Names []string
	// Selector is the one that chose the tag, with BySelector.
	Selector string
	// Overlaps is set if a configured entry with another selector, or with none, wants it too.
	Overlaps bool
	// Source names upstream's repository, for messages.
	Source string
	// Pinned is the digest to copy, whatever upstream's tag says.
	Pinned     string
	Platforms  []string // none means all
	Platform   string   // the one whose own manifest is wanted, in place of an index
	Keep       bool
	Signatures bool
	MinAge     time.Duration
	// Listed is set if the configuration names the tag itself, or only a request wants it.
	Listed bool
	// Attachments is, in a further region, the fingerprint of home's.
	Attachments string
	// AdmittedBy is, in a further region, the fingerprint of the signers under which home admitted the image.
	AdmittedBy string
}

// Why is the reason that a tag is wanted.
type Why string

// The reasons.
const (
	ByName     Why = "listed"
	ByDigest   Why = "pinned"
	BySelector Why = "selected"
	ByRequest  Why = "requested" // no configured entry selects it
	ByHold     Why = "held"      // no entry selects it at all
	ByHome     Why = "home"      // in a further region
)

// A Listing is upstream's tag list, if NeedsListing asked for one.
type Listing struct {
	Tags []string
	// Invalid has a few of the InvalidCount names that were listed and are not tags.
	Invalid      []string
	InvalidCount int
	// NoManifest has the tags that were listed, and have no manifest. They are not in Tags.
	NoManifest []string
	// Missing is set if upstream has no such repository, and Failed after any other error.
	Missing, Failed bool
}

// A Selection is the tags of one repository.
type Selection struct {
	// Run has the tags that this run works on, sorted.
	Run []Want
	// Wanted has every tag that is known to be wanted. Unless Complete is set, there may be more.
	Wanted   []string
	Complete bool
	// Placed has the tags that upstream's list gave one of `newest`'s places.
	Placed  []string
	Mistake Mistake
	Notes   []Note
}

// A Mistake is one in the configuration or in the request. The zero value is none.
type Mistake struct {
	Code problem.Code
	// Tag is the one that was asked for, with NoSuchImage and NotSelected.
	Tag string
	// Unmatched has the selectors that chose nothing, with NoMatch.
	Unmatched []tags.Selector
	// Err is set, with no code, if a selector does not compile.
	Err error
}

// A Note says what in upstream's list was skipped or passed over, or that the record is missing.
type Note struct {
	Code NoteCode
	// Example is one of the Count names. Chosen is what `newest` took in its place.
	Count           int
	Example, Chosen string
}

// A NoteCode says what a note is about.
type NoteCode string

// The notes.
const (
	InvalidNames NoteCode = "invalid-names"
	NoManifest   NoteCode = "no-manifest"
	OtherShape   NoteCode = "other-shape"
	// RecordMissing is about the mirror, which has images that no record knows of.
	RecordMissing NoteCode = "record-missing"
)

// NeedsListing reports whether an operation's Select will look at upstream's tag list.
// A chart's list shows how upstream spells its versions.
func NeedsListing(repo config.Repository, op Operation) bool {
	return !op.Scope().Unlisted && (HasSelector(repo) || isChart(repo))
}

// HasSelector reports whether some of a repository's tags can be known only from upstream's list.
func HasSelector(repo config.Repository) bool {
	return slices.ContainsFunc(repo.Entries, func(e config.Entry) bool { return !e.Selector.IsZero() })
}

// Select returns the tags of the scheduled run.
func Select(repo config.Repository, listing Listing, recorded map[string]state.Tag, rules Rules) Selection {
	return Sync{}.Select(repo, listing, recorded, rules)
}

// A draft is a selection that an operation may still add to.
type draft struct {
	Selection
	source    string
	chart     bool
	listing   Listing
	recorded  map[string]state.Tag
	wants     wantSet
	unmatched []tags.Selector
}

// selectConfigured turns a repository's entries into tags. Where entries overlap, the result satisfies them all.
func selectConfigured(repo config.Repository, listing Listing, recorded map[string]state.Tag, rules Rules) draft {
	d := draft{Selection: Selection{Complete: !listing.Failed}, source: repo.Source, listing: listing, wants: wantSet{}}
	d.chart, d.recorded = isChart(repo), recorded
	if listing.InvalidCount > 0 {
		d.Notes = append(d.Notes, Note{Code: InvalidNames, Count: listing.InvalidCount, Example: listing.Invalid[0]})
	}
	if len(listing.NoManifest) > 0 {
		d.Notes = append(d.Notes, Note{Code: NoManifest, Count: len(listing.NoManifest), Example: listing.NoManifest[0]})
	}
	for _, e := range repo.Entries {
		if listing.Failed && isNewRequest(e, recorded) {
			continue // only the list shows whether a selector would make it wait
		}
		d.addNamed(e)
		if e.Selector.IsZero() || !d.Complete {
			continue
		}
		chosen, err := d.wants.addSelected(e, listing.Tags, recorded)
		switch {
		case err != nil:
			d.Mistake.Err = err
			return d
		case len(chosen) == 0:
			d.unmatched = append(d.unmatched, e.Selector)
		case e.Selector.Newest > 0:
			d.Placed = append(d.Placed, chosen...)
			d.Notes = append(d.Notes, passedOver(repo, e.Selector, listing.Tags, chosen[0])...)
		}
		d.wants.addServed(e, chosen, listing.Tags, recorded, rules)
	}
	d.addStrictVersions(repo)
	return d
}

// isNewRequest reports whether an entry with a minAge requests a tag that has no image yet.
func isNewRequest(e config.Entry, recorded map[string]state.Tag) bool {
	isNew := func(tag string) bool { return recorded[tag].Digest == "" }
	return e.Requested && e.MinAge > 0 && slices.ContainsFunc(e.Tags, isNew)
}

// limitTo finishes the selection, for a run of one tag, or of all if only is "".
func (d draft) limitTo(only string) Selection {
	if d.Mistake.Err != nil {
		return Selection{Mistake: d.Mistake}
	}
	d.Wanted = slices.Sorted(maps.Keys(d.wants))
	d.giveAliases()
	only = d.named(only)
	for _, tag := range d.Wanted {
		if only == "" || only == tag {
			want := d.wants[tag]
			want.Source = d.source
			d.Run = append(d.Run, want)
		}
	}
	switch {
	case d.listing.Failed || d.listing.Missing:
		// The listing's own error says more.
	case only != "" && len(d.Run) == 0:
		d.Mistake = Mistake{Code: problem.NotSelected, Tag: only}
	case len(d.unmatched) > 0:
		d.Mistake = Mistake{Code: problem.NoMatch, Unmatched: d.unmatched}
	}
	return d.Selection
}

// passedOver returns a note if `newest` missed a later release, and no other entry selects it.
func passedOver(repo config.Repository, selector tags.Selector, upstream []string, newest string) []Note {
	higher := selector.PassedOver(upstream, newest)
	if higher == "" {
		return nil
	}
	for _, e := range repo.Entries {
		chosen, _ := e.Selector.Select([]string{higher})
		inYears := tags.IsDated(higher) && e.Selector.Semver != "" && e.Selector.Semver != selector.Semver
		if (e.Selector.Like != "" || inYears) && len(chosen) > 0 || slices.Contains(e.Tags, higher) {
			return nil
		}
	}
	return []Note{{Code: OtherShape, Count: 1, Example: higher, Chosen: newest}}
}

// wantSet gathers wants by tag.
type wantSet map[string]Want

func (set wantSet) add(e config.Entry, w Want) {
	w.Platforms, w.Keep, w.Signatures = e.Platforms, e.KeepOnMove, !e.NoSignatures
	w.Platform, w.MinAge = e.Platform, e.MinAge
	if first, ok := set[w.Tag]; ok {
		overlaps := first.Overlaps || w.Why != ByRequest && w.Selector != first.Selector
		w = merge(first, w)
		w.Overlaps = overlaps
	}
	set[w.Tag] = w
}

func (d draft) addNamed(e config.Entry) {
	pinned, listed := ByDigest, ByName
	if e.Requested {
		pinned, listed = ByRequest, ByRequest
	}
	if e.Digest != "" {
		d.wants.add(e, Want{Tag: tags.Pin(e.Digest), Why: pinned, Pinned: e.Digest})
	}
	for _, name := range e.Tags {
		want := Want{Tag: d.findVersion(e, name), Why: listed, Pinned: e.Digest, Listed: true}
		if want.Tag != name {
			want.Names = []string{name}
		}
		d.wants.add(e, want)
	}
}

// addSelected returns what the selector matched upstream, newest first. A tag that
// upstream no longer lists stays wanted, for as long as it would still be selected.
func (set wantSet) addSelected(e config.Entry, upstream []string, recorded map[string]state.Tag) ([]string, error) {
	chosen, err := e.Selector.Select(upstream)
	if err != nil {
		return nil, err
	}
	selector := e.Selector.String()
	for _, tag := range chosen {
		set.add(e, Want{Tag: tag, Why: BySelector, Selector: selector})
	}
	if vanished := vanishedTags(upstream, recorded); len(vanished) > 0 {
		// Other tags matter only to `newest`, and then only those that it chose.
		contenders := slices.Collect(maps.Keys(vanished))
		if e.Selector.Newest > 0 {
			contenders = append(contenders, chosen...)
		}
		wouldBe, _ := e.Selector.Select(contenders) // it compiled above
		for _, tag := range wouldBe {
			if vanished[tag] {
				set.add(e, Want{Tag: tag, Why: BySelector, Selector: selector})
			}
		}
	}
	return chosen, nil
}

// vanishedTags returns the tags that were copied, and that upstream does not list.
func vanishedTags(upstream []string, recorded map[string]state.Tag) map[string]bool {
	vanished := map[string]bool{}
	for tag, t := range recorded {
		if t.Digest != "" && !tags.IsPin(tag) {
			vanished[tag] = true
		}
	}
	for _, tag := range upstream {
		delete(vanished, tag)
	}
	return vanished
}

// addHeld keeps a hold in force after its tag has dropped out of the selection.
func (set wantSet) addHeld(recorded map[string]state.Tag, blocks state.Blocks) {
	for tag, t := range recorded {
		if t.Standing(blocks).Holds() {
			set.hold(tag)
		}
	}
}

// hold wants a tag for its hold alone, unless an entry selects it.
func (set wantSet) hold(tag string) {
	if _, selected := set[tag]; !selected {
		set[tag] = Want{Tag: tag, Why: ByHold}
	}
}

// merge lets a tag that follows upstream win over a pinned one: the pinned
// digest has a tag of its own.
func merge(a, b Want) Want {
	if a.Pinned != b.Pinned {
		if b.Pinned == "" {
			return b
		}
		return a
	}
	switch {
	case a.Platform != "" || b.Platform != "":
		// The file's entries agree on it, and a request comes last and changes nothing.
	case len(a.Platforms) == 0 || len(b.Platforms) == 0:
		a.Platforms = nil
	default:
		a.Platforms = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Platforms, b.Platforms))))
	}
	a.Names = slices.Concat(a.Names, b.Names)
	a.Keep = a.Keep || b.Keep
	a.Signatures = a.Signatures || b.Signatures
	a.MinAge = max(a.MinAge, b.MinAge)
	a.Listed = a.Listed || b.Listed && b.Why != ByRequest // requests come last, and spare a selected tag no wait
	return a
}
