package zipcheck

import (
	"maps"
	"path"
	"slices"
	"strings"
)

var (
	loadable      = lazy(`\.(so(\.\d+)*|dylib|node|pyd|bundle)$`)
	platformWords = lazy(`(?i)[-_.]?(linux|darwin|macos|osx|win32|windows|freebsd|android|` +
		`x86[-_]64|amd64|x64|ia32|aarch64|arm64|armv[67]l?|arm|s390x|ppc64(le)?|riscv64|loong64|universal|` +
		`glibc|gnueabihf|gnu|musl|msvc)`)
)

const installForLambda = "install it for Lambda's platform " +
	"(pip: --platform manylinux2014_x86_64 or _aarch64; npm: --os=linux --cpu=x64 or arm64)"

// A nativeChecker finds native code that would not load on the declared runtimes and architectures.
type nativeChecker struct {
	*Result
	sources *sourceReader
}

func (c nativeChecker) check() {
	c.checkPlatforms()
	c.checkPythonABI()
	c.checkNPMBinaries()
	objects := c.objects()
	c.checkTextLinks(objects)
	c.checkLoading(objects)
	c.checkVersionMarks(objects)
}

// nativeBuilds are the native files of one package, for all the platforms that it ships.
type nativeBuilds []*entry

// checkPlatforms finds native code for another system or CPU.
func (c nativeChecker) checkPlatforms() {
	byName := map[string]nativeBuilds{}
	for _, e := range c.entries {
		if e.isPlatformCode() {
			name := buildsName(e.path)
			byName[name] = append(byName[name], e)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c.checkBuilds(byName[name])
	}
}

// isPlatformCode reports whether the file says what platform its package was installed for.
func (e *entry) isPlatformCode() bool {
	switch {
	case e.format == data, e.format == script, ignored.MatchString(e.path):
		return false
	case loadable.MatchString(e.path):
		return true
	case e.format == otherCPU:
		return e.isTool() // elsewhere it is likely firmware
	default:
		return e.format != windows // pip, for one, has Windows launchers on every system
	}
}

// buildsName is the same for all the builds of one package or library.
func buildsName(file string) string {
	pkg := packageOf(file)
	name := platformWords().ReplaceAllString(prismaCLI().ReplaceAllString(pkg, prismaClient), "")
	if pkg == file || path.Dir(pkg) == "lib" {
		name, _, _ = strings.Cut(name, ".") // libz.so.1 and libz.dylib are one library
	}
	return name
}

func (c nativeChecker) checkBuilds(builds nativeBuilds) {
	only := "the native code is only for " + builds.platforms()
	architectures := c.options.Architectures
	switch {
	case !builds.has(x86) && !builds.has(arm):
		example, needed := builds.needed(c.sources.optional)
		declared := len(c.options.Runtimes)+len(architectures) > 0
		// No one machine builds for both, so the package was published like this, as pnpm is. It may do without them on Linux.
		asPublished := builds.has(macOS) && builds.has(windows) && c.entries.installsAlikeEverywhere(packageOf(example.path))
		c.add(c.options.severityIfUnusable(declared && needed && !asPublished), codeWrongOS, example.path,
			only+", which Lambda cannot run", installForLambda)
	case len(architectures) == 0:
		// The layer may well be right, so this is not worth reading its source for.
		example, needed := builds.needed(c.sources.hasSourceFallback)
		if needed && builds.has(x86) != builds.has(arm) {
			c.add(Warning, codeWrongArchitecture, example.path, only, "declare `architectures`")
		}
	default:
		for _, arch := range architectures {
			if builds.has(format(arch)) {
				continue
			}
			example, needed := builds.needed(c.sources.optional)
			c.add(c.options.severityIfUnusable(needed), codeWrongArchitecture, example.path,
				only+", and the layer must run on "+arch,
				installForLambda+", or correct `architectures`")
		}
	}
}

func (builds nativeBuilds) has(f format) bool {
	return slices.ContainsFunc(builds, func(e *entry) bool { return e.format == f })
}

func (builds nativeBuilds) platforms() string {
	var names []string
	for _, e := range builds {
		names = append(names, string(e.format))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " and ")
}

// needed reports whether the layer cannot work without this code, with a file to name in a finding.
func (builds nativeBuilds) needed(optional func(*entry) bool) (example *entry, needed bool) {
	// A Python package with libraries for several systems picks among them itself,
	// if it needs any. Only its extension modules count.
	portable := (builds.has(macOS) || builds.has(windows)) && (builds.has(x86) || builds.has(arm))
	picksItself := portable && strings.HasPrefix(builds[0].path, "python/")
	for _, e := range builds {
		if picksItself && !isTaggedExtension(e.path) {
			continue
		}
		if e.isLoadedOrRun() && !optional(e) {
			return e, true
		}
	}
	return builds[0], false
}

// isLoadedOrRun tells libraries and programs from a package's helper programs,
// which it often does without, unless it exists to ship one platform's build.
func (e *entry) isLoadedOrRun() bool {
	if loadable.MatchString(e.path) {
		return true
	}
	inPackage := strings.HasPrefix(e.path, "python/") || strings.Contains(e.path, "node_modules/")
	helper := inPackage && !platformWords.MatchString(packageOf(e.path))
	return !helper && (e.isTool() || e.executable)
}
