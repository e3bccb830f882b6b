package zipcheck

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A reference is the place of a package's code, as a pointer gives it. A relative path starts beside the pointer.
type reference struct {
	name string // empty if the pointer's own name gives it
	path string
}

// maxPointerText bounds the work on one zip's pointers. A real one is a few lines.
const maxPointerText = 2 << 20

// checkEditableInstalls finds packages that were installed as a pointer to the build machine.
// That is never certain to fail: the function may have the code, or not need it.
func (c layoutChecker) checkEditableInstalls() {
	textRead := 0
	for _, tool := range installers {
		var copied map[string]bool
		for _, e := range c.entries {
			i := slices.IndexFunc(tool.pointers, func(p pointer) bool { return p.file.MatchString(e.path) })
			if i < 0 || e.isLink() {
				continue
			}
			text := e.text()
			if textRead += len(text); textRead > maxPointerText {
				return
			}
			for _, ref := range tool.pointers[i].references(e.path, text) {
				if c.mayHave(path.Dir(e.path), ref.path) {
					continue
				}
				if copied == nil {
					copied = c.entries.packageNames(tool.code)
				}
				if !copied[ref.name] {
					c.add(Warning, codeEditableInstall, e.path,
						fmt.Sprintf("the package was installed as a pointer to %q, and its code is not in the layer", ref.path), tool.copyIn)
					break
				}
			}
		}
	}
}

// references returns what a file of this kind points to, each with a comparable name.
func (p pointer) references(file, text string) []reference {
	refs, ownName := p.read(text), capturedName(p.file, file)
	for i, ref := range refs {
		refs[i].name = cmp.Or(comparableName(ref.name), ownName)
	}
	return refs
}

// outsideLayers matches what a function may have besides its layers: its own code, the runtime and a file system.
// A single letter under /mnt is a Windows drive.
var outsideLayers = lazy(`^/(var/(task|runtime|lang)|mnt/[^/]{2,})(/|$)`)

// mayHave reports whether a path, relative to a folder of the layer, is in the layer or is the function's to provide.
func (c layoutChecker) mayHave(folder, target string) bool {
	target = strings.ReplaceAll(target, `\`, "/")
	if drive.MatchString(target) {
		return false
	}
	place, inside := placeInLayer(folder, target)
	if !inside {
		return outsideLayers.MatchString(path.Clean(target))
	}
	return !c.leadsToNothing(place) // a link that leads out has a finding of its own
}

// leavesItsFolder matches the lines of a .pth file that are paths to elsewhere. Others are comments, code or subfolders.
var leavesItsFolder = lazy(`^([/\\]|\.\.[/\\]|[A-Za-z]:[/\\])`)

// pathLines reads a .pth or an .egg-link file.
func pathLines(text string) []reference {
	var refs []reference
	for line := range strings.Lines(text) {
		if leavesItsFolder.MatchString(line) {
			refs = append(refs, reference{path: strings.TrimSpace(line)})
		}
	}
	return refs
}

// matching returns a reader that finds references by a pattern's groups, path and name.
func matching(pattern string) func(string) []reference {
	compiled := lazy(pattern)
	return func(text string) []reference {
		var refs []reference
		for _, match := range compiled().FindAllStringSubmatchIndex(text, -1) {
			group := func(name string) string { return string(compiled().ExpandString(nil, name, text, match)) }
			refs = append(refs, reference{name: group("$name"), path: group("$path")})
		}
		return refs
	}
}

// editableURL reads a direct_url.json.
func editableURL(text string) []reference {
	var origin struct {
		URL string `json:"url"`
		Dir struct {
			Editable bool `json:"editable"`
		} `json:"dir_info"`
	}
	if json.Unmarshal([]byte(text), &origin) != nil || !origin.Dir.Editable {
		return nil
	}
	folder, err := url.Parse(origin.URL)
	if err != nil {
		return nil
	}
	return []reference{{path: folder.Path}}
}

var localVersion = lazy(`^(?:file:|link:|portal:)(.+)|^(workspace:.*|\.{0,2}/.+)`)

// localDependencies reads the layer's own package.json.
func localDependencies(text string) []reference {
	var refs []reference
	manifest := parseManifest(text)
	for _, name := range manifest.required() {
		if match := localVersion.FindStringSubmatch(manifest.Dependencies[name]); match != nil {
			refs = append(refs, reference{name: name, path: match[1] + match[2]})
		}
	}
	return refs
}
