package zipcheck

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

var (
	// buildWords are what differs, beside the platform, between the paths of one module's builds.
	buildWords = lazy(`(?i)alpine|manylinux|[-_./]`)
	muslLabel  = lazy(`(?i)musl|alpine`)
)

// checkLoading judges whether the ELF files would load on each declared runtime.
func (c nativeChecker) checkLoading(objects []*object) {
	// A file is reported once, however many runtimes it fails on.
	type report struct {
		loadFault
		certain bool
	}
	reported := map[report]bool{}
	for _, h := range c.options.hosts() {
		faults := h.faults(objects)
		packages := map[string][]*object{}
		for _, o := range objects {
			if c.options.loadsOn(h, o) {
				key := platformWords().ReplaceAllString(packageOf(o.path), "")
				packages[key] = append(packages[key], o)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(packages)) {
			broken, whole := brokenModules(packages[key], faults)
			for _, o := range broken {
				// The size of a damaged file does not tell whether it is the package's core.
				needed := whole || faults[o].problem == rejected && c.sources.sureToImport(o.entry)
				next := report{faults[o], needed && !faults[o].unconfirmed && c.essential(o)}
				if !reported[next] {
					reported[next] = true
					c.reportFault(h, next.loadFault, next.certain)
				}
			}
		}
	}
}

func (opts Options) hosts() []host {
	runtimes := opts.Runtimes
	if len(runtimes) == 0 {
		runtimes = []string{""}
	}
	var hosts []host
	for _, arch := range []format{x86, arm} {
		if len(opts.Architectures) > 0 && !slices.Contains(opts.Architectures, string(arch)) {
			continue
		}
		for _, runtime := range runtimes {
			hosts = append(hosts, host{runtime, arch, runtimeOf(runtime).system})
		}
	}
	return hosts
}

// loadsOn reports whether a host would try the file, which may be meant for another that is declared.
func (opts Options) loadsOn(h host, o *object) bool {
	if o.format != h.arch && o.format != data || ignored.MatchString(o.path) {
		return false
	}
	for _, lang := range languages {
		if !strings.HasPrefix(o.path, lang.name+"/") || len(opts.declared(lang)) == 0 {
			continue
		}
		version, ours := lang.versionOfRuntime(h.runtime)
		ext, _ := parseExtension(o.path)
		only := cmp.Or(ext.version, lang.versionOf(o.path))
		return ours && (only == "" || only == version)
	}
	return true
}

// brokenModules returns, of each module in a package that has no build that
// loads, the build that comes nearest. whole is set if none of the package can work.
func brokenModules(pkg []*object, faults map[*object]loadFault) (broken []*object, whole bool) {
	best := map[string]*object{}
	for _, o := range pkg {
		key := moduleOf(o.path)
		if best[key] == nil || faults[o].problem < faults[best[key]].problem {
			best[key] = o
		}
	}
	hasGlibcBuild := slices.ContainsFunc(pkg, func(o *object) bool { return faults[o].problem != muslOnly })
	whole = true
	var largestThatLoads uint64
	for _, key := range slices.Sorted(maps.Keys(best)) {
		o := best[key]
		problem := faults[o].problem
		switch {
		case len(o.users) > 0: // judged through what needs it
		case problem == muslOnly && hasGlibcBuild && muslLabel.MatchString(o.path): // a spare, for Alpine
		case problem == noProblem:
			// A file that needs no C library says nothing of what the package was built for.
			whole = whole && len(o.linkage.needed) == 0
			largestThatLoads = max(largestThatLoads, o.file.UncompressedSize64)
		default:
			broken = append(broken, o)
			whole = whole && !faults[o].unconfirmed
			if problem == newerCxx && faults[o].unconfirmed { // it may well load
				largestThatLoads = max(largestThatLoads, o.file.UncompressedSize64)
			}
		}
	}
	// A module that is far larger than the others is the package's core, as in numpy.
	coreIsBroken := largestThatLoads > 0 && slices.ContainsFunc(broken, func(o *object) bool {
		return !faults[o].unconfirmed && o.file.UncompressedSize64 > 2*largestThatLoads
	})
	return broken, whole || coreIsBroken
}

// moduleOf is the same for files of a package that are builds of one thing.
func moduleOf(name string) string {
	if path.Ext(name) == ".node" {
		return ".node" // packages name their addon's builds in every way, and pick one as they load
	}
	return buildWords().ReplaceAllString(platformWords().ReplaceAllString(name, ""), "")
}

// essential reports whether a layer is of no use if this file cannot load.
func (c nativeChecker) essential(o *object) bool {
	if len(c.options.Runtimes)+len(c.options.Architectures) == 0 || c.sources.optional(o.entry) {
		return false
	}
	if loadable.MatchString(o.path) {
		return true
	}
	// A program inside a package is often a helper that is never run.
	return !o.inPackage() && (o.executable || o.isTool())
}
