package zipcheck

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// The findings here are warnings, since a function may never load the package.

// checkNPMBinaries finds packages that were installed without their native code.
func (c nativeChecker) checkNPMBinaries() {
	built, skipped := c.entries.builtPackages(), c.entries.skippedByPnpm()
	builtNames := map[string]bool{}
	for folder := range built {
		builtNames[npmName(folder)] = true
	}
	for _, e := range c.entries.npmManifests() {
		// Builds for the wrong platform have a finding of their own.
		folder := path.Dir(e.path)
		if built[folder] {
			continue
		}
		manifest := readManifest(e)
		builds := manifest.platformPackages()
		if slices.ContainsFunc(builds, func(name string) bool { return builtNames[name] }) {
			continue
		}
		if missing, cpu := c.options.wantedBuild(builds); missing == "" {
			c.checkInstallScript(e, manifest, skipped[npmName(folder)])
		} else if !c.sources.optionalInNode(folder) {
			c.add(Warning, codeMissingBinary, e.path, fmt.Sprintf("the package's Linux binary, %q, is not in the layer", missing),
				"install it with npm's --include=optional --os=linux --libc=glibc --cpu="+cpu)
		}
	}
}

// checkInstallScript reports a package that has no native code, if its install script would have made some.
func (c nativeChecker) checkInstallScript(e *entry, manifest npmManifest, skippedByPnpm bool) {
	folder := path.Dir(e.path)
	if npmName(folder) == "" || !manifest.runsOnLinux() {
		return
	}
	script := manifest.buildScript(c.entries.find(folder+"/binding.gyp") != nil, skippedByPnpm)
	if script == "" || c.sources.optional(e) {
		return
	}
	fix := "install on Linux with scripts allowed: no --ignore-scripts, and for pnpm or Bun, approve the package"
	if skippedByPnpm {
		fix = "pnpm skipped it: run `pnpm approve-builds`, or list it in onlyBuiltDependencies, and install again on Linux"
	}
	c.add(Warning, codeNotBuilt, e.path, fmt.Sprintf("the package lacks the binary that its install script, %q, makes", script), fix)
}

// buildScript returns the install script that makes a binary which the package needs, or "".
func (m npmManifest) buildScript(hasGypFile, skippedByPnpm bool) string {
	install := m.Scripts["install"]
	if hasGypFile && install == "" && m.Scripts["preinstall"] == "" && m.Gypfile != false {
		return defaultInstallScript
	}
	// What a script of the package's own does is unknown, so it takes a second sign. Banners are in postinstall,
	// and a package with optional dependencies, such as ssh2, builds only a speed-up.
	ownScriptBuilds := hasGypFile || skippedByPnpm && len(m.OptionalDependencies) == 0
	for _, script := range []string{m.Scripts["preinstall"], install, m.Scripts["postinstall"]} {
		// A script that ends in a way out, as `node-gyp rebuild || exit 0` does, may fail.
		alternatives := strings.Split(script, "||")
		last := alternatives[len(alternatives)-1]
		runsOwnScript := script == install && len(alternatives) == 1 && strings.HasPrefix(script, "node ")
		if addonBuilder.MatchString(last) || runsOwnScript && ownScriptBuilds {
			return script
		}
	}
	return ""
}

// builtPackages returns the folders of the installed packages that hold native code, or WebAssembly in its place.
func (t fileTree) builtPackages() map[string]bool {
	built := map[string]bool{}
	for _, e := range t.under("nodejs/") {
		if e.isPlatformCode() || path.Ext(e.path) == ".node" || path.Ext(e.path) == ".wasm" {
			built[packageOf(e.path)] = true
		}
	}
	return built
}

// wantedBuild returns one of the builds that suits the layer, if any does, and npm's name for its CPU.
func (opts Options) wantedBuild(builds []string) (name, cpu string) {
	for _, arch := range []string{"x86_64", "arm64"} {
		suits := len(opts.Architectures) == 0 || slices.Contains(opts.Architectures, arch)
		i := slices.IndexFunc(builds, linuxPackage[arch].MatchString)
		if suits && i >= 0 {
			return builds[i], npmCPU[arch]
		}
	}
	return "", ""
}

// checkGemExtensions finds gems that declare an extension, or began to build one, and did not finish.
func (c layoutChecker) checkGemExtensions() {
	needsBuild, built := map[string]bool{}, map[string]bool{}
	folderOf := func(match []string) string { return match[1] + "gems/" + match[2] }
	for _, e := range c.entries.under("ruby/gems/") {
		if match := gemSpec.FindStringSubmatch(e.path); match != nil && declaresExtension.MatchString(e.text()) {
			needsBuild[folderOf(match)] = true
		} else if match := gemBuildFile.FindStringSubmatch(e.path); match != nil {
			needsBuild[folderOf(match)] = true
			built[folderOf(match)] = built[folderOf(match)] || match[3] == gemBuiltMarker
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(needsBuild)) {
		if !built[folder] && c.entries.hasUnder(folder) {
			c.add(Warning, codeNotBuilt, folder, "the gem has no finished build of its extension, so RubyGems ignores it",
				"install it on Linux with a compiler, and keep all of the extensions/ folder beside gems/")
		}
	}
}
