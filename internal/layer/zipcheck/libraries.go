package zipcheck

import (
	"path"
	"slices"
	"strings"
)

// An object is an ELF file of the layer, or a file in the place of one, with its needs looked up.
type object struct {
	*entry
	linkage *linkage
	// users need it as a library. With none, it is a program or is loaded by its path.
	users []*object
	// outside lists the libraries that it needs and the layer does not supply.
	outside []string
	// folders are where the loader looks for its libraries.
	folders []string
}

// libraryKey names a library that the loader may already have when it is asked
// for: in one package or, if pkg is empty, anywhere.
type libraryKey struct {
	pkg, name string
	format    format
}

// objects returns the layer's ELF files, each linked to those that need it.
func (c nativeChecker) objects() []*object {
	t := c.entries
	var all []*object
	byEntry, needed := map[*entry]*object{}, map[*entry]bool{}
	for _, e := range t {
		if e.linkage != nil {
			byEntry[e] = &object{entry: e, linkage: e.linkage, folders: t.libraryFolders(e)}
			for _, name := range e.linkage.needed {
				needed[t.findLibrary(byEntry[e], name)] = true
			}
		}
	}
	for _, e := range t {
		if reason := c.notABinary(e, needed[e]); reason != "" {
			byEntry[e] = &object{entry: e, linkage: &linkage{rejected: reason}}
		}
		if byEntry[e] != nil {
			all = append(all, byEntry[e])
		}
	}
	loaded := preloaded(all)
	for _, o := range all {
		pkg := packageOf(o.path)
		for _, name := range o.linkage.needed {
			found := t.findLibrary(o, name)
			if found == nil {
				found = loaded[libraryKey{pkg, name, o.format}]
			}
			if found == nil {
				found = loaded[libraryKey{"", name, o.format}]
			}
			if found == nil {
				o.outside = append(o.outside, name)
			} else if library := byEntry[found]; library != nil && library != o {
				library.users = append(library.users, o)
			}
		}
	}
	return all
}

// libraryFolders returns the layer's part of a file's run path, and lib/, which
// Lambda puts in LD_LIBRARY_PATH.
func (t fileTree) libraryFolders(e *entry) []string {
	var folders []string
	for _, folder := range slices.Concat(e.linkage.runPath, []string{"/opt/lib"}) {
		for _, origin := range []string{"$ORIGIN", "${ORIGIN}"} {
			folder = strings.Replace(folder, origin, "/opt/"+path.Dir(e.path), 1)
		}
		folder, inside := strings.CutPrefix(path.Clean(folder)+"/", "/opt/")
		if inside {
			folder, inside = t.followLinks(path.Clean(folder))
		}
		if inside && folder != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (t fileTree) findLibrary(o *object, name string) *entry {
	folders := o.folders
	switch {
	case strings.HasPrefix(name, "/opt/"):
		folders, name = []string{"."}, strings.TrimPrefix(name, "/opt/")
	case strings.HasPrefix(name, "$ORIGIN/"):
		folders, name = []string{path.Dir(o.path)}, strings.TrimPrefix(name, "$ORIGIN/")
	}
	for _, folder := range folders {
		e := t.find(path.Join(folder, name))
		if e != nil && e.isLink() {
			target, _ := t.followLinks(e.path)
			e = t.find(target)
		}
		// The loader passes over another CPU's library, and stops at a file that is not ELF.
		if e != nil && (e.format == o.format || e.format == data) {
			return e
		}
	}
	return nil
}

// preloaded indexes the libraries that can be found without a search: a package
// may load its own by path first, and a run path also serves what loads later.
func preloaded(all []*object) map[libraryKey]*entry {
	searched := map[string]bool{}
	for _, o := range all {
		for _, folder := range o.folders {
			searched[folder] = true
		}
	}
	index := map[libraryKey]*entry{}
	for _, o := range all {
		folder := path.Dir(o.path)
		if o.inPackage() {
			pkg := packageOf(o.path)
			index[libraryKey{pkg, path.Base(o.path), o.format}] = o.entry
			index[libraryKey{pkg, o.linkage.soname, o.format}] = o.entry
		}
		if searched[folder] || strings.HasSuffix(folder, ".libs") {
			index[libraryKey{"", path.Base(o.path), o.format}] = o.entry
		}
	}
	return index
}

func (o *object) inPackage() bool {
	return strings.HasPrefix(o.path, "python/") || strings.Contains(o.path, "node_modules/") || strings.Contains(o.path, "/gems/")
}
