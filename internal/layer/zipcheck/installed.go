package zipcheck

import (
	"path"
	"slices"
	"strings"
)

// projectFile matches what lies beside a manifest, and is not for the function.
var projectFile = lazy(`(?i)(^|/)(\.[^/]+|[^/]*[.-]lock(\.json|\.yaml)?|readme[^/]*|licen[cs]e[^/]*|makefile|dockerfile)$`)

// checkInstalled finds a zip that has an installer's input, and not its output.
func (c layoutChecker) checkInstalled() {
	if e, tool := c.entries.onlyInputs(); e != nil {
		c.add(Warning, codeNothingInstalled, e.path, "the zip has lists or downloads of packages, and none is installed", tool.install)
		return
	}
	if manifest := c.entries.find("nodejs/package.json"); manifest != nil && len(readManifest(manifest).required()) > 0 {
		if !slices.ContainsFunc(c.entries, func(e *entry) bool { return inNPMPackage.MatchString(e.path) }) {
			c.add(Warning, codeNothingInstalled, manifest.path, "it lists dependencies, and the zip has none in node_modules",
				"run the install before zipping, and check where it puts the packages")
		}
	}
	for _, tool := range installers {
		c.checkLooseArchives(tool)
	}
}

// inNPMPackage matches an installed package, or a link in its place.
var inNPMPackage = lazy(`(^|/)node_modules(/[^./]|/\.pnpm/.+/|$)`)

// onlyInputs returns a manifest or a download, and its installer, if the layer has nothing of use besides such files.
func (t fileTree) onlyInputs() (first *entry, tool installer) {
	for _, e := range t {
		if inNPMPackage.MatchString(e.path) && !strings.HasSuffix(e.path, ".tgz") {
			return nil, installer{}
		}
		i := slices.IndexFunc(installers, func(i installer) bool { return i.isInput(e.path) })
		switch {
		case i >= 0 && first == nil:
			first, tool = e, installers[i]
		case i < 0 && !projectFile.MatchString(e.path) && !versionedArchive.MatchString(e.path):
			return nil, installer{}
		}
	}
	return first, tool
}

// versionedArchive matches what may be a package's source or may be data. It is no sign of an install, nor of a lack of one.
var versionedArchive = lazy(`-\d+\.[^/-]+\.(tar\.gz|tgz)$`)

// isInput reports whether a file can be there before anything is installed.
func (i installer) isInput(file string) bool {
	return i.manifests.MatchString(path.Base(file)) ||
		i.scaffolding.MatchString(file) || i.archives.MatchString(file) || i.looseArchives.MatchString(file)
}

// checkLooseArchives finds packages that were downloaded beside others, and not installed.
func (c layoutChecker) checkLooseArchives(tool installer) {
	var installed map[string]bool
	for _, e := range c.entries {
		name := capturedName(tool.looseArchives, e.path)
		if name == "" {
			continue
		}
		if installed == nil {
			installed = c.entries.packageNames(tool.code, tool.records)
		}
		if !installed[name] {
			c.add(Warning, codeNotInstalled, e.path,
				"the package was downloaded and not installed, and Lambda does not unpack it", tool.install)
		}
	}
}
