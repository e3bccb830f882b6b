package zipcheck

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// npmManifest is what a package.json says that its package uses, and how it is installed.
type npmManifest struct {
	Dependencies         map[string]string `json:"dependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
	Scripts              map[string]string `json:"scripts"`
	Gypfile              any               `json:"gypfile"`
	OS                   []string          `json:"os"`
}

func readManifest(e *entry) npmManifest { return parseManifest(e.text()) }

// parseManifest returns as much of a package.json as has the expected form.
func parseManifest(text string) npmManifest {
	var manifest npmManifest
	_ = json.Unmarshal([]byte(text), &manifest) // a field of another type is skipped, and the rest are filled
	return manifest
}

// required returns what the package needs at run time, sorted.
func (m npmManifest) required() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Dependencies)), func(name string) bool {
		_, optional := m.OptionalDependencies[name]
		return optional || strings.HasPrefix(name, "@types/")
	})
}

// platformPackages returns the builds that the package lets npm choose among.
func (m npmManifest) platformPackages() []string {
	names := slices.Sorted(maps.Keys(m.OptionalDependencies))
	return slices.DeleteFunc(names, func(name string) bool { return !platformPackage.MatchString(name) })
}

// runsOnLinux reads the list of systems, in which a name that starts with ! is ruled out.
func (m npmManifest) runsOnLinux() bool {
	namesOne := slices.ContainsFunc(m.OS, func(system string) bool { return !strings.HasPrefix(system, "!") })
	return slices.Contains(m.OS, "linux") || !namesOne && !slices.Contains(m.OS, "!linux")
}

// npmName returns the name of the package in a folder, or "" for the layer's own project.
func npmName(folder string) string {
	const modules = "node_modules/"
	i := strings.LastIndex(folder, modules)
	if i < 0 {
		return ""
	}
	return folder[i+len(modules):]
}

// npmManifests returns the package.json of each installed package, and of the layer's own project.
func (t fileTree) npmManifests() []*entry {
	var manifests []*entry
	for _, e := range t.under("nodejs/") {
		folder, isManifest := strings.CutSuffix(e.path, "/package.json")
		if isManifest && (npmName(folder) == "" || packageOf(e.path) == folder) {
			manifests = append(manifests, e)
		}
	}
	return manifests
}

// installsAlikeEverywhere reports whether a folder holds an npm package whose install adds nothing for the system that it runs on.
func (t fileTree) installsAlikeEverywhere(folder string) bool {
	e := t.find(folder + "/package.json")
	if e == nil || t.find(folder+"/binding.gyp") != nil || platformPackage.MatchString(npmName(folder)) {
		return false
	}
	manifest := readManifest(e)
	scripts := manifest.Scripts["preinstall"] + manifest.Scripts["install"] + manifest.Scripts["postinstall"]
	return scripts == "" && manifest.runsOnLinux() && len(manifest.platformPackages()) == 0
}

func (s *sourceReader) optionalInNode(folder string) bool {
	// An addon's fallback in JavaScript goes by this name, as in bufferutil.
	if s.entries.find(folder+"/fallback.js") != nil {
		return true
	}
	if s.npm == nil {
		s.npm = s.readDependencies()
	}
	return s.npm.optional(npmName(folder))
}

func (s *sourceReader) readDependencies() *usage {
	u := newUsage()
	for _, e := range s.entries.npmManifests() {
		source, ok := s.readSource(e)
		if !ok {
			return newUsage() // the unread package may require anything
		}
		manifest, user := parseManifest(source), npmName(path.Dir(e.path))
		for name := range manifest.OptionalDependencies {
			// npm has a package do without what it calls optional. Its builds are
			// called so only to let npm choose among them: it needs one.
			if platformPackage.MatchString(name) || user == "" {
				u.require(user, name)
			} else {
				u.hasFallback[name] = true
			}
			delete(manifest.Dependencies, name)
		}
		for name := range manifest.Dependencies {
			u.require(user, name)
		}
	}
	return u
}
