package zipcheck

import (
	"fmt"
	"path"
	"strings"
)

// maxLinkHops is how many links Linux follows in one path.
const maxLinkHops = 40

func (c layoutChecker) checkLinks() {
	for _, e := range c.entries {
		if !e.isLink() {
			continue
		}
		if _, inside := e.linkTarget(); !inside {
			// An absolute link may mean a file of the runtime. A relative one
			// meant a file beside the build folder.
			c.add(c.options.severityIfUnusable(!path.IsAbs(e.target)), codeLinkEscapes, e.path,
				fmt.Sprintf("the link to %q escapes from the layer", e.target), "put a copy of its target in its place")
			continue
		}
		// Another layer may have the target, so this is never certain.
		if c.leadsToNothing(e.path) {
			c.add(Warning, codeDanglingLink, e.path, fmt.Sprintf("the link to %q leads to nothing in this layer", e.target),
				"put a copy of its target in its place (npm: --install-links)")
		}
	}
}

// leadsToNothing reports whether a path, with its links followed, stays in the layer and is no file or folder of it.
func (r *Result) leadsToNothing(name string) bool {
	target, inside := r.entries.followLinks(name)
	return inside && target != "." && r.entries.find(target) == nil && !r.hasFolder(target+"/")
}

// linkTarget returns where a link points, as a path in the layer if it is inside.
func (e *entry) linkTarget() (target string, inside bool) {
	return placeInLayer(path.Dir(e.path), e.target)
}

// placeInLayer returns where a path leads from a folder of the layer, which Lambda unpacks in /opt.
func placeInLayer(folder, name string) (target string, inside bool) {
	target = path.Clean(name)
	if !path.IsAbs(target) {
		target = path.Join("/opt", folder, target)
	}
	target, inside = strings.CutPrefix(target+"/", "/opt/")
	return path.Clean(target), inside
}

// followLinks returns a path with every link in it followed. After a loop, that is "".
func (t fileTree) followLinks(name string) (target string, inside bool) {
	for range maxLinkHops {
		link := t.linkIn(name)
		if link == nil {
			return name, true
		}
		if target, inside = link.linkTarget(); !inside {
			return "", false
		}
		name = path.Join(target, strings.TrimPrefix(name, link.path))
	}
	return "", true
}

// linkIn returns the link that a path is, or goes through. Nothing is stored under a link,
// so that can only be the first part that is no folder. The work is bounded by maxDepth, however long the path.
func (t fileTree) linkIn(name string) *entry {
	end := -1
	for part := range strings.SplitSeq(name, "/") {
		end += 1 + len(part)
		if t.hasUnder(name[:end]) {
			continue
		}
		if e := t.find(name[:end]); e != nil && e.isLink() {
			return e
		}
		break
	}
	return nil
}

// exists reports whether a path is a file, a link, or a folder that is not empty.
func (t fileTree) exists(name string) bool { return t.find(name) != nil || t.hasUnder(name) }

func (t fileTree) hasUnder(folder string) bool { return len(t.under(folder+"/")) > 0 }
