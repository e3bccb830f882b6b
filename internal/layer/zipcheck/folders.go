package zipcheck

import (
	"path"
	"slices"
	"strings"
)

// findEmptyFolders returns the folders that exist once the zip is unpacked and that no other path implies.
// Each ends in a slash, and they are sorted. Junk is no content, but the folder that holds it exists.
func (a archiveReader) findEmptyFolders(folders []*entry) []string {
	files := make(pathIndex, len(a.entries))
	for _, e := range a.entries {
		files[e.path] = e
	}
	var named []string
	add := func(folder string) {
		// A repair must not write through a file or a link.
		if folder != "." && folder != "/" && files.inTheWayOf(folder+"/") == nil {
			named = append(named, folder+"/")
		}
	}
	for _, e := range folders {
		add(e.path)
	}
	for _, e := range a.junk {
		parts := strings.Split(e.path, "/")
		if i := slices.Index(parts, macOSFolder); i >= 0 {
			parts = parts[:i+1]
		}
		add(path.Dir(path.Join(parts...)))
	}
	slices.Sort(named)

	var empty []string
	for i, folder := range named {
		impliedByNext := i+1 < len(named) && strings.HasPrefix(named[i+1], folder)
		if !impliedByNext && len(a.entries.under(folder)) == 0 {
			empty = append(empty, folder)
		}
	}
	return empty
}

// A pathIndex has files and links by their paths.
type pathIndex map[string]*entry

// inTheWayOf returns the file or link that is where a path needs a folder, or nil.
func (index pathIndex) inTheWayOf(name string) *entry {
	for i := range len(name) {
		if name[i] == '/' && index[name[:i]] != nil {
			return index[name[:i]]
		}
	}
	return nil
}

// hasFolder reports whether a folder, which ends in a slash, exists once the zip is unpacked.
func (r *Result) hasFolder(folder string) bool {
	i, _ := slices.BinarySearch(r.emptyFolders, folder)
	return i < len(r.emptyFolders) && strings.HasPrefix(r.emptyFolders[i], folder) || len(r.entries.under(folder)) > 0
}
