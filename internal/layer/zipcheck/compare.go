package zipcheck

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// How says in what way a path differs between two zips.
type How string

// The ways in which a path can differ.
const (
	Added       How = "added"
	Removed     How = "removed"
	Changed     How = "changed"
	ModeChanged How = "changed the execute bit of"
)

// A Change is one path that differs. That of an empty folder ends in a slash.
type Change struct {
	Path string `json:"path"`
	How  How    `json:"how"`
}

// A Difference is all that makes one zip's digest another's.
type Difference struct {
	Changes []Change `json:"changes"` // sorted by path
	// Mended and Broken are the codes of the unrepaired flaws that went, and that came.
	Mended []string `json:"mended,omitempty"`
	Broken []string `json:"broken,omitempty"`
}

// CheckPublished reads a zip that Lambda already has, to compare others with.
// Nothing in it counts as repaired, and its findings are no verdict.
func CheckPublished(r io.ReaderAt, size int64) *Result {
	return Check(r, size, Options{NoRepair: true, WarnOnly: true})
}

// Compare says how two checked zips differ. Both must have a digest. It reads
// neither again, so they may have been closed.
func Compare(before, after *Result) Difference {
	d := Difference{
		Changes: []Change{},
		Mended:  onlyIn(before.unrepairedCodes(), after.unrepairedCodes()),
		Broken:  onlyIn(after.unrepairedCodes(), before.unrepairedCodes()),
	}
	changes := map[string]How{}
	// A flaw that both zips have may still have gone from one path, or come to one.
	for _, left := range slices.Concat(before.flawsNotIn(after), after.flawsNotIn(before)) {
		if !slices.Contains(d.Mended, left.code) && !slices.Contains(d.Broken, left.code) {
			changes[left.path] = Changed
		}
	}
	for _, path := range before.pathsNotIn(after) {
		changes[path] = Removed
	}
	for _, path := range after.pathsNotIn(before) {
		changes[path] = Added
	}
	for _, e := range after.entries {
		switch old := before.entries.find(e.path); {
		case old == nil, old.fingerprint() == e.fingerprint():
		case old.fingerprint().sum == e.fingerprint().sum && old.isLink() == e.isLink() && old.executable != e.executable:
			changes[e.path] = ModeChanged
		default:
			changes[e.path] = Changed
		}
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		d.Changes = append(d.Changes, Change{path, changes[path]})
	}
	return d
}

// pathsNotIn returns the files, links and empty folders that another zip lacks.
func (r *Result) pathsNotIn(other *Result) []string {
	paths := slices.DeleteFunc(slices.Clone(r.emptyFolders), other.hasFolder)
	for _, e := range r.entries {
		if other.entries.find(e.path) == nil {
			paths = append(paths, e.path)
		}
	}
	return paths
}

func (r *Result) flawsNotIn(other *Result) []flawAt {
	return slices.DeleteFunc(slices.Clone(r.unrepaired), func(left flawAt) bool {
		_, found := slices.BinarySearchFunc(other.unrepaired, left, compareFlaws)
		return found
	})
}

func onlyIn(these, others []string) []string {
	return slices.DeleteFunc(slices.Clone(these), func(s string) bool { return slices.Contains(others, s) })
}

// Empty reports whether nothing differs.
func (d Difference) Empty() bool { return len(d.Changes)+len(d.Mended)+len(d.Broken) == 0 }

// String names the first few differences, and counts the rest.
func (d Difference) String() string {
	const shown, longestPath = 3, 100
	if d.Empty() {
		return "the same files"
	}
	var parts []string
	for _, c := range d.Changes[:min(len(d.Changes), shown)] {
		parts = append(parts, fmt.Sprintf("%s %q", c.How, text.Truncate(c.Path, longestPath)))
	}
	if len(d.Changes) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(d.Changes)-shown))
	}
	for _, code := range d.Mended {
		parts = append(parts, "no longer has the flaw "+code)
	}
	for _, code := range d.Broken {
		parts = append(parts, "now has the flaw "+code)
	}
	return strings.Join(parts, ", ")
}
