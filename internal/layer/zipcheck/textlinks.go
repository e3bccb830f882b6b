package zipcheck

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// oftenLinked matches the places for links that a layer depends on: a library's
// other names, a tool, and a package as pnpm installs it.
var oftenLinked = lazy(`\.so(\.\d+)*$|^bin/[^/]+$|/node_modules/(@[^/]+/)?[^/.][^/]*$`)

// checkTextLinks finds links that became small files holding their target's
// name, as Git on Windows and some zip tools leave them.
func (c nativeChecker) checkTextLinks(objects []*object) {
	const maxTarget = 255
	users := map[string][]*object{}
	for _, o := range objects {
		for _, name := range o.linkage.needed {
			users[name] = append(users[name], o)
		}
	}
	for _, e := range c.entries {
		isShortText := e.format == data && !e.isLink() && e.file.UncompressedSize64 <= maxTarget
		if !isShortText || !oftenLinked.MatchString(e.path) || ignored.MatchString(e.path) {
			continue
		}
		text := strings.TrimSpace(string(e.content(maxTarget)))
		target := path.Join(path.Dir(e.path), text)
		if text == "" || !c.entries.exists(target) {
			continue
		}
		certain := path.Dir(e.path) == "lib" && slices.ContainsFunc(users[path.Base(e.path)], c.essential)
		c.add(c.options.severityIfUnusable(certain), codeLinkAsText, e.path,
			fmt.Sprintf("this was a link to %q, and is now a text file holding that name", text),
			"build and zip on Linux or macOS with `zip -ry`, or put a copy of the target in its place")
	}
}
