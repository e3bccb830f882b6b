package zipcheck

import (
	"path"
	"slices"
	"strings"
)

// findEmptyFolders returns the folders that exist once the zip is unpacked and that no other path implies.
// Each ends in a slash, and they are sorted. Junk is no content, but the folder that holds it exists.
func (a archiveReader) findEmptyFolders(folders []*entry) []string {
	files := make(map[string]bool, len(a.entries))
	for _, e := range a.entries {
		files[e.path] = true
	}
	var named []string
	add := func(folder string) {
		if folder != "." && folder != "/" && !isAtOrUnder(folder, files) {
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

// isAtOrUnder reports whether a file or link is in a folder's way. A repair must not write through one.
func isAtOrUnder(folder string, files map[string]bool) bool {
	for i := range len(folder) {
		if folder[i] == '/' && files[folder[:i]] {
			return true
		}
	}
	return files[folder]
}

// hasFolder reports whether a folder, which ends in a slash, exists once the zip is unpacked.
func (r *Result) hasFolder(folder string) bool {
	i, _ := slices.BinarySearch(r.emptyFolders, folder)
	return i < len(r.emptyFolders) && strings.HasPrefix(r.emptyFolders[i], folder) || len(r.entries.under(folder)) > 0
}
