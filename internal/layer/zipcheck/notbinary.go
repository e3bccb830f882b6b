package zipcheck

import (
	"path"
	"strings"
)

// libraryName matches the names of Linux libraries and addons, in the folders from which they are loaded.
var libraryName = lazy(`^(python|nodejs|ruby|java|lib)/.*\.(so(\.\d+)*|node)$`)

// placeholders are what a failed checkout or download leaves in a library's place.
// Other files with such names may be linker scripts or data.
var placeholders = []struct {
	start lazyRegexp
	is    string
}{
	{lazy(`^$`), "it is empty"},
	{lazy(`^\x7fELF`), cutShort},
	{lazy(`^version https://git-lfs\.`), "it is a Git LFS pointer"},
	{lazy(`(?i)^\x{feff}?\s*(<!doctype html|<html|(<\?xml[^>]*>\s*)?<Error>|(404:? )?not found\s*$)`), "it is a web page"},
}

// addonPlace matches where node-gyp and prebuildify put addons.
var addonPlace = lazy(`/(build/Release|prebuilds/[^/]+)/[^/]+\.node$`)

// notABinary says what a file that is named as a library is instead, or returns "".
// needed is set if the loader opens it for an ELF file.
func (c nativeChecker) notABinary(e *entry, needed bool) string {
	if e.format != data || e.isLink() || !libraryName.MatchString(e.path) {
		return ""
	}
	head := e.content(256)
	if len(head) == 0 && strings.HasPrefix(e.path, "ruby/") {
		return "" // a gem with nothing to compile may leave one, to satisfy RubyGems
	}
	for _, p := range placeholders {
		if p.start().Match(head) {
			return p.is
		}
	}
	if c.entries.exists(path.Join(path.Dir(e.path), strings.TrimSpace(string(head)))) {
		return "" // a link that became text has its own finding
	}
	if needed || isTaggedExtension(e.path) || addonPlace.MatchString(e.path) || moduleName(e.path) != "" && c.sources.sourceImports(e) {
		return "it is not a binary"
	}
	return ""
}
