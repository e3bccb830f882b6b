package zipcheck

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A versionMark is one way in which files record the version of the runtime that they were built for.
type versionMark struct {
	language string
	// read returns what a file records, or the zero value.
	read func(*markReader, *entry) marked
	// of returns a runtime's own number.
	of func(runtime) int
	// olderLoads is set if a runtime also loads what was built for an earlier one.
	olderLoads bool
	// needed reports whether the layer is sure to fail without the file. If it is nil, that is never sure.
	needed func(*sourceReader, *entry) bool
	fix    string
}

// marked is the range of the numbers in a file. Only a jar has several.
type marked struct{ oldest, newest int }

const rebuildGems = "run `bundle install` with the runtime's version of Ruby"

var versionMarks = []versionMark{{
	language: "python", read: (*markReader).bytecode, of: abiOf, needed: (*sourceReader).sureToImport,
	fix: "ship the source, or compile it with the runtime's version of Python",
}, {
	language: "python", read: linkedWith(`^libpython(\d\.\d+)`), of: versionNumberOf, needed: (*sourceReader).sureToImport,
	fix: "build it with the runtime's version of Python",
}, {
	language: "java", read: (*markReader).classes, of: abiOf, olderLoads: true,
	needed: func(_ *sourceReader, e *entry) bool {
		return path.Dir(e.path) == "java/lib" && path.Ext(e.path) == ".jar"
	},
	fix: "compile it with javac's --release, or use an older release of it",
}, {
	language: "ruby", read: linkedWith(`^libruby.*\.so\.(\d\.\d+)`), of: versionNumberOf, fix: rebuildGems,
	needed: func(_ *sourceReader, e *entry) bool { return loadable.MatchString(e.path) },
}, {
	// RubyGems passes over such a gem, but the runtime may have its own copy.
	language: "ruby", read: inPath(`^ruby/gems/[^/]+/extensions/[^/]+/(\d\.\d+)\.0[^/]*/.*\.so$`), of: versionNumberOf, fix: rebuildGems,
}, {
	// A precompiled gem has a folder for each Ruby, by convention.
	language: "ruby", read: inPath(`^ruby/gems/[^/]+/gems/[^/]+-linux[^/]*/lib/(?:.*/)?([2-4]\.\d)/[^/]+\.so$`), of: versionNumberOf,
	fix: rebuildGems,
}, {
	// A runtime package store. Its layout is unconfirmed.
	language: "dotnet", read: inPath(`^dotnetcore/store/[^/]+/net(\d+\.\d)/`), of: versionNumberOf, olderLoads: true,
	fix: "build it for the runtime's target framework",
}}

// versionFolder matches what differs between the paths of one file's builds for several versions.
var versionFolder = lazy(`/(net)?\d+\.\d+(\.0)?(-static)?/`)

// checkVersionMarks finds files that record another version than a declared runtime's.
func (c nativeChecker) checkVersionMarks(objects []*object) {
	reader := &markReader{entries: c.entries, outside: map[*entry][]string{}}
	for _, o := range objects {
		reader.outside[o.entry] = o.outside
	}
	for _, mark := range versionMarks {
		var declared []runtime
		for _, id := range c.options.Runtimes {
			if r := runtimeOf(id); r.language == mark.language {
				declared = append(declared, r)
			}
		}
		if len(declared) == 0 {
			continue
		}
		marks, builds := map[*entry]marked{}, map[string][]*entry{}
		for _, e := range c.entries {
			if !e.isLink() && mark.covers(e.path) {
				if m := mark.read(reader, e); m.newest != 0 {
					key := versionFolder().ReplaceAllString(e.path, "/")
					marks[e], builds[key] = m, append(builds[key], e)
				}
			}
		}
		for _, key := range slices.Sorted(maps.Keys(builds)) {
			c.checkMarkedBuilds(mark, declared, builds[key], marks)
		}
	}
}

// checkMarkedBuilds reports the first runtime that none of a file's builds suits.
func (c nativeChecker) checkMarkedBuilds(mark versionMark, declared []runtime, builds []*entry, marks map[*entry]marked) {
	var example *entry
	var failing runtime
	var certain bool
	for _, r := range declared {
		searched := slices.DeleteFunc(slices.Clone(builds), func(e *entry) bool { return !r.searches(e.path) })
		if len(searched) == 0 || slices.ContainsFunc(searched, func(e *entry) bool { return mark.suits(marks[e].newest, r) }) {
			continue
		}
		// A jar may load its few newer classes only where they work.
		sure := !mark.suits(marks[searched[0]].oldest, r) && mark.needed != nil && mark.needed(c.sources, searched[0])
		if example == nil || sure && !certain {
			example, failing, certain = searched[0], r, sure
		}
	}
	if example != nil {
		c.add(c.options.severityIfUnusable(certain), codeWrongRuntime, example.path,
			fmt.Sprintf("it holds code built for %s, and the layer must run on %s", mark.name(marks[example].newest), failing.id),
			mark.fix+", or correct `runtimes`")
	}
}

// covers leaves out samples, and the files that another language's packages or a program carry.
func (m versionMark) covers(file string) bool {
	return !ignored.MatchString(file) && (strings.HasPrefix(file, m.language+"/") || m.olderLoads && !ownedFolder.MatchString(file))
}

func (m versionMark) suits(number int, r runtime) bool {
	return number == m.of(r) || m.olderLoads && number < m.of(r)
}

// name returns the runtime that has a number.
func (m versionMark) name(number int) string {
	for _, r := range runtimes {
		if r.language == m.language && m.of(r) == number {
			return r.id
		}
	}
	if m.olderLoads {
		return "a newer " + m.language
	}
	return "another " + m.language
}

// searches reports whether a file is outside the folders that are for the language's other versions.
func (r runtime) searches(file string) bool {
	return !slices.ContainsFunc(languages, func(lang language) bool {
		only := lang.versionOf(file)
		return only != "" && only != r.version
	})
}

func abiOf(r runtime) int { return r.abi }

func versionNumberOf(r runtime) int { return versionNumber(r.version) }

// versionNumber is 312 for 3.12, and 800 for 8.
func versionNumber(version string) int {
	before, after, _ := strings.Cut(version, ".")
	major, _ := strconv.Atoi(before) // 0 unless it is a number
	minor, _ := strconv.Atoi(after)
	return 100*major + minor
}
