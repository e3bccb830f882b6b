package zipdiff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/layer/zipcheck"
)

// How says in what way a package differs.
type How string

// The ways in which a package can differ, in the order in which they are listed.
const (
	NewVersion   How = "version"
	Added        How = "added"
	Removed      How = "removed"
	FilesChanged How = "files" // at the same version
)

var order = []How{NewVersion, Added, Removed, FilesChanged}

// A PackageChange is one package that differs. Of a package with several
// versions, From and To have only those that it is about.
type PackageChange struct {
	Ecosystem string   `json:"ecosystem"`
	Name      string   `json:"name"`
	How       How      `json:"how"`
	From      []string `json:"from"`
	To        []string `json:"to"`
	// Kept are the package's other versions, which both zips have.
	Kept  []string          `json:"kept,omitempty"`
	Files []zipcheck.Change `json:"files"`
}

// A Folder counts the changes under it that are no package's.
type Folder struct {
	Path    string            `json:"path"`
	Added   int               `json:"added"`
	Removed int               `json:"removed"`
	Changed int               `json:"changed"`
	Files   []zipcheck.Change `json:"files"`
}

// A Diff is how one zip differs from another. Each path that differs is in one
// package or one folder, or is counted in Caches or Recompiled.
type Diff struct {
	Packages []PackageChange `json:"packages"`
	Folders  []Folder        `json:"folders"`
	// Caches counts the installers' notes, and the bytecode of sources in the zip, that came or went.
	Caches int `json:"caches"`
	// Recompiled counts the bytecode that changed along with its source.
	Recompiled int `json:"recompiled"`
	// Mended and Broken are the codes of the unrepaired flaws that went, and that came.
	Mended []string `json:"mended,omitempty"`
	Broken []string `json:"broken,omitempty"`

	unread int
}

// Compare says how two zips differ. It reads neither again.
func Compare(before, after *Inventory) Diff {
	files := zipcheck.Compare(before.zip, after.zip)
	d := Diff{Mended: files.Mended, Broken: files.Broken, unread: before.UnreadCount + after.UnreadCount}
	byVersion := versionChanges(before, after)
	inPlace := map[Package]*PackageChange{}
	var others []zipcheck.Change
	changed := map[string]bool{}
	for _, c := range files.Changes {
		changed[c.Path] = c.How == zipcheck.Changed
	}
	for _, c := range files.Changes {
		cameOrWent := c.How == zipcheck.Added || c.How == zipcheck.Removed
		if cameOrWent && (before.isCache(c.Path) || after.isCache(c.Path)) {
			d.Caches++
			continue
		}
		if before.isCache(c.Path) && changed[after.zip.CachedSource(c.Path)] {
			d.Recompiled++
			continue
		}
		came, cameWith := after.ownerNotIn(before, c.Path)
		went, wentWith := before.ownerNotIn(after, c.Path)
		was, wasOwned := before.owner(c.Path)
		is, isOwned := after.owner(c.Path)
		var change *PackageChange
		switch {
		case cameWith:
			change = byVersion[came.anyVersion()]
		case wentWith:
			change = byVersion[went.anyVersion()]
		case isOwned || wasOwned:
			p := cmp.Or(is, was)
			if inPlace[p] == nil {
				version := []string{p.Version}
				inPlace[p] = &PackageChange{Ecosystem: p.Ecosystem, Name: p.Name, How: FilesChanged, From: version, To: version}
			}
			change = inPlace[p]
		default:
			others = append(others, c)
			continue
		}
		change.Files = append(change.Files, c)
	}
	d.Packages = sorted(byVersion, inPlace)
	d.Folders = byFolder(others)
	return d
}

func (inv *Inventory) isCache(file string) bool {
	return inv.zip.CountsByPath(file) || inv.zip.CachedSource(file) != ""
}

// Empty reports whether nothing differs.
func (d Diff) Empty() bool {
	return len(d.Packages)+len(d.Folders)+d.Caches+len(d.Mended)+len(d.Broken) == 0
}

func (p Package) anyVersion() Package { return Package{Ecosystem: p.Ecosystem, Name: p.Name} }

// versionChanges returns the packages that gained or lost a version.
func versionChanges(before, after *Inventory) map[Package]*PackageChange {
	all := maps.Clone(before.Packages)
	maps.Copy(all, after.Packages)
	byVersion := func(a, b Package) int { return cmp.Compare(a.Version, b.Version) }
	changes := map[Package]*PackageChange{}
	for _, p := range slices.SortedFunc(maps.Keys(all), byVersion) {
		c := changes[p.anyVersion()]
		if c == nil {
			c = &PackageChange{Ecosystem: p.Ecosystem, Name: p.Name, From: []string{}, To: []string{}, Files: []zipcheck.Change{}}
			changes[p.anyVersion()] = c
		}
		switch {
		case !after.Packages[p]:
			c.From = append(c.From, p.Version)
		case !before.Packages[p]:
			c.To = append(c.To, p.Version)
		default:
			c.Kept = append(c.Kept, p.Version)
		}
	}
	for name, c := range changes {
		switch {
		case len(c.From)+len(c.To) == 0:
			delete(changes, name)
		case len(c.From) == 0:
			c.How = Added
		case len(c.To) == 0:
			c.How = Removed
		default:
			c.How = NewVersion
		}
	}
	return changes
}

func sorted(groups ...map[Package]*PackageChange) []PackageChange {
	changes := []PackageChange{}
	for _, group := range groups {
		for _, c := range group {
			changes = append(changes, *c)
		}
	}
	slices.SortFunc(changes, func(a, b PackageChange) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.How), slices.Index(order, b.How)),
			cmp.Compare(a.Ecosystem, b.Ecosystem), cmp.Compare(a.Name, b.Name), slices.Compare(a.To, b.To))
	})
	return changes
}

func byFolder(changes []zipcheck.Change) []Folder {
	found := map[string]Folder{}
	for _, c := range changes {
		name := folderOf(c.Path)
		f := found[name]
		f.Path, f.Files = name, append(f.Files, c)
		switch c.How {
		case zipcheck.Added:
			f.Added++
		case zipcheck.Removed:
			f.Removed++
		default:
			f.Changed++
		}
		found[name] = f
	}
	folders := []Folder{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		folders = append(folders, found[name])
	}
	return folders
}

// folderOf returns the first two folders of a path, or one more than the folder that packages are installed in.
func folderOf(file string) string {
	folders := strings.Split(file, "/")
	folders = folders[:len(folders)-1]
	if len(folders) == 0 {
		return "./"
	}
	installedIn := slices.IndexFunc(folders, func(name string) bool { return name == "site-packages" || name == "node_modules" })
	depth := min(max(installedIn+2, 2), len(folders))
	return strings.Join(folders[:depth], "/") + "/"
}
