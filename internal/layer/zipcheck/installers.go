package zipcheck

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
)

// All that the checker knows of installers. The rules that read it are in installed.go, editable.go and unbuilt.go.

// An installer is a family of tools that install packages in the same way. Its patterns match whole paths in a layer.
type installer struct {
	// manifests match the base names of what it is told to install: lists, lock files and settings.
	manifests lazyRegexp
	// scaffolding matches what it writes even if it installs nothing.
	scaffolding lazyRegexp
	// archives match packages as it downloads them. A name that data could also have is in looseArchives alone.
	archives lazyRegexp
	// looseArchives match those that lie in the place of an installed package, and capture its name.
	looseArchives lazyRegexp
	// code and records capture the name of a package, from its code and from the record that it was installed.
	code, records lazyRegexp
	// notes match its logs and state. They differ between two installs of the same thing, and no runtime reads them.
	notes lazyRegexp
	// pointers are the files by which it refers to code instead of copying it.
	pointers []pointer
	// install and copyIn say how to install into a layer, and how to have it copy a local package.
	install, copyIn string
}

// A pointer is a kind of file that holds paths of code.
type pointer struct {
	file lazyRegexp // may capture the name of the package
	read func(text string) []reference
}

// Parts of the patterns below.
const (
	sitePackages = `python/(?:lib/python[\d.]+/site-packages/)?`
	downloadedTo = `(?:wheels|wheelhouse|dist|downloads)/`
	npmPackage   = `node_modules/(?:@[^/]+/)?[^/]+/`
	gemHome      = `(?:^|/)\d+\.\d+\.0/`
)

// uvNote ends the path of the one note that a RECORD lists.
const uvNote = ".dist-info/uv_cache.json"

var installers = []installer{{
	// pip, uv, Poetry, Pipenv and PDM. Seen in installs by pip and uv, with the editable forms of setuptools, Hatchling,
	// PDM, Flit, Poetry and uv. The rest follows Python's site module, PEP 610 (direct_url.json) and PEP 751 (pylock.toml).
	manifests: oneOf(`.*requirements.*\.(txt|in)`, `constraints.*\.txt`, `(pyproject|poetry|uv|pdm|pixi|pylock(\..+)?)\.toml`,
		`setup\.(py|cfg)`, `Pipfile(\.lock)?`, `(uv|poetry|pdm|pixi|requirements.*)\.lock`),
	scaffolding: anyOf(`^`+sitePackages+`(\.lock|_virtualenv\.(py|pth))$`, `(^|/)requirements/[^/]+\.(txt|in)$`),
	archives:    lazy(`\.whl$`),
	looseArchives: anyOf(`^(?:` + sitePackages + `(?:` + downloadedTo + `)?|` + downloadedTo + `)` +
		`([^/]+?)-\d+\.(?:[^/]+\.whl|[^/-]+\.tar\.gz)$`),
	code:    anyOf(`^` + sitePackages + `([^/]+?)(?:/__init__)?\.pyc?$`),
	records: anyOf(`^` + sitePackages + `([^/-]+)-[^/]+\.(?:dist|egg)-info(?:/|$)`),
	notes:   anyOf(regexp.QuoteMeta(uvNote) + `$`),
	pointers: []pointer{
		{anyOf(`^` + sitePackages + `(?:__editable__\.|_editable_impl_|_)?([^/]+?)(?:-\d[^/]*)?\.(?:pth|egg-link)$`), pathLines},
		{
			anyOf(`^` + sitePackages + `__editable___([^/]+?)_\d[^/]*_finder\.py$`),
			matching(`(?m)(?:^MAPPING\b.*?|['"], )['"][\w.]+['"]: ['"](?P<path>[^'"]+)`),
		},
		{anyOf(`^` + sitePackages + `_editable_impl_([^/]+)\.py$`), matching(`map_module\(['"](?P<name>[^'"]+)['"], ['"](?P<path>[^'"]+)`)},
		{anyOf(`^` + sitePackages + `([^/-]+)-[^/]+\.dist-info/direct_url\.json$`), editableURL},
	},
	install: "install them with `pip install --target python`",
	copyIn:  "install it without -e (uv: `uv export --no-editable`; Poetry: `develop = false`)",
}, {
	// npm, pnpm, Yarn and Bun, and node-gyp under them. Seen in installs by npm and pnpm 10. Yarn's and Bun's names are unconfirmed.
	manifests: oneOf(`package(-lock)?\.json`, `npm-shrinkwrap\.json`, `pnpm-(lock|workspace)\.yaml`,
		`yarn\.lock`, `bun\.lockb?`, `bunfig\.toml`),
	scaffolding: anyOf(`(^|/)node_modules/(\.[^/]+|\.pnpm/lock\.yaml)$`,
		`(^|/)\.yarn/(install-state\.gz|releases/[^/]+)$`),
	looseArchives: lazy(`^nodejs/(?:node_modules/)?([^/]+?)-\d+\.\d+\.\d+[^/]*\.tgz$`),
	code:          lazy(`^nodejs/(?:node\d+/)?node_modules/((?:@[^/]+/)?[^/]+)`),
	notes: anyOf(`(^|/)node_modules/\.(modules\.yaml|pnpm-workspace-state(-v1)?\.json)$`,
		`(^|/)`+npmPackage+`build/(Makefile|config\.gypi|(.+/)?[^/]+\.(Makefile|target\.mk)|(Release|Debug)/\.deps/.+\.d)$`),
	pointers: []pointer{{lazy(`^nodejs/(?:node\d+/)?package\.json$`), localDependencies}},
	install:  "install them in nodejs/ with `npm install`",
	copyIn:   "install it with `npm install --install-links`, or `pnpm deploy`",
}, {
	// RubyGems and Bundler. Seen in installs by Bundler 2.5, with and without --standalone.
	manifests:   oneOf(`Gemfile(\.lock)?`, `gems\.(rb|locked)`),
	scaffolding: lazy(`(^|/)\.bundle/config$`),
	archives:    lazy(`\.gem$`),
	code:        lazy(`^ruby/(?:lib/([^/]+)\.rb$|gems/[^/]+/gems/([^/]+?)-\d[^/]*/)`),
	notes: anyOf(gemHome+`(bundler/gems/)?extensions/[^/]+/[^/]+/[^/]+/(gem_make\.out|mkmf\.log)$`,
		gemHome+`(bundler/)?gems/[^/]+/ext/(.+/)?mkmf\.log$`),
	pointers: []pointer{
		{
			lazy(`^(?:ruby/(?:lib/|gems/)?)?(?:Gemfile\.lock|gems\.locked)$`),
			matching(`(?m)^PATH\n  remote: (?P<path>.+)\n(?:  \S.*\n)*    (?P<name>\S+)`),
		},
		{standaloneLoader, matching(`(?m)^\$:\.unshift \S*"(?:#\{__dir__\}/)?(?P<path>[^"#]*?(?P<name>[^/"#]+)/lib)"`)},
	},
	install: "install them with `bundle install`, and put its ruby/X.Y.0/ folder in ruby/gems/",
	copyIn:  "build it with `gem build` and install that, since Bundler does not copy a `path:` gem",
}, {
	// Maven, Gradle and sbt, by the names that their manuals give.
	manifests: oneOf(`pom\.xml`, `(build|settings)\.gradle(\.kts)?`, `gradle\.(lockfile|properties)`, `libs\.versions\.toml`, `build\.sbt`),
	scaffolding: anyOf(`(^|/)(mvnw(\.cmd)?|gradlew(\.bat)?)$`,
		`(^|/)(\.mvn|gradle)/wrapper/[^/]+$`),
	install: "copy their jars to java/lib/, as `mvn dependency:copy-dependencies` does",
}, {
	// Those of other runtimes: NuGet, Composer, Cargo and Go, by the names that their manuals give, and any other lock file.
	manifests: oneOf(`.+\.[cf]sproj`, `packages\.lock\.json`, `composer\.json`, `Cargo\.toml`, `go\.(mod|sum)`, `.+\.lock`),
	install:   "run the install or the build before zipping",
}}

// How an npm package builds or fetches its addon. npm's "scripts" manual gives the default for a binding.gyp.
var (
	addonBuilder = lazy(`\b(node-gyp|prebuild-install|node-pre-gyp|cmake-js|pkg-prebuilds-verify)\b`)
	// A platform package holds one build of another package, as @esbuild/linux-x64 does.
	platformPackage = lazy(`[-/](linux(musl)?|darwin|win32|windows|freebsd|android|wasm32)(-|$)`)
	// linuxPackage matches the platform packages that Lambda can load, by architecture.
	linuxPackage = map[string]lazyRegexp{
		"x86_64": lazy(`[-/]linux-(x64|64)(-gnu|-glibc)?$`),
		"arm64":  lazy(`[-/]linux-arm64(-gnu|-glibc)?$`),
	}
	npmCPU = map[string]string{"x86_64": "x64", "arm64": "arm64"}
)

const (
	defaultInstallScript = "node-gyp rebuild"
	// pnpmState lists the packages whose scripts pnpm did not run.
	pnpmState = "nodejs/node_modules/.modules.yaml"
)

// How RubyGems records a gem's extension. It ignores a gem that declares one and lacks the marker (Gem::BasicSpecification).
var (
	gemSpec           = lazy(`^(ruby/gems/[^/]+/)specifications/([^/]+)\.gemspec$`)
	declaresExtension = lazy(`(?m)^\s*s\.extensions = \["`)
	gemBuildFile      = lazy(`^(ruby/gems/[^/]+/)extensions/[^/]+/[^/]+/([^/]+)/(gem_make\.out|gem\.build_complete)$`)
)

const gemBuiltMarker = "gem.build_complete"

// standaloneLoader is what `bundle install --standalone` writes. It adds each gem to the load path.
var standaloneLoader = lazy(`^ruby/(?:[^/]+/){0,3}bundler/setup\.rb$`)

// installedAtRoot matches the signs that packages, or a venv, were installed at the top of the zip.
var installedAtRoot = lazy(`^([^/]+\.dist-info/|node_modules/|pyvenv\.cfg$)`)

var nameSeparators = strings.NewReplacer("-", "_", ".", "_")

// comparableName gives the spellings of one package's name the same form.
func comparableName(name string) string { return nameSeparators.Replace(strings.ToLower(name)) }

// capturedName returns the package that a pattern finds in a path, or "".
func capturedName(pattern lazyRegexp, file string) string {
	if !pattern.MatchString(file) {
		return ""
	}
	return comparableName(strings.Join(pattern.FindStringSubmatch(file)[1:], ""))
}

// packageNames returns the packages that some patterns find in the layer.
func (t fileTree) packageNames(patterns ...lazyRegexp) map[string]bool {
	names := map[string]bool{}
	for _, e := range t {
		for _, pattern := range patterns {
			if name := capturedName(pattern, e.path); name != "" {
				names[name] = true
			}
		}
	}
	return names
}

// noteExtensions spare most paths the patterns, which are slow. Every note has one of them.
var noteExtensions = []string{"", ".json", ".yaml", ".gypi", ".Makefile", ".mk", ".d", ".out", ".log"}

// isInstallerNote reports whether a file is an installer's record of one install, which no runtime reads.
func isInstallerNote(file string) bool {
	return slices.Contains(noteExtensions, path.Ext(file)) &&
		slices.ContainsFunc(installers, func(i installer) bool { return i.notes.MatchString(file) })
}

// listsInstallerNotes reports whether a file may hold the hash of a note, as a Python package's RECORD does.
func listsInstallerNotes(file string) bool { return strings.HasSuffix(file, ".dist-info/RECORD") }

// maskInstallerNotes returns a RECORD without the hash and the size of each note. Its other lines stay as they are.
func maskInstallerNotes(record []byte) []byte {
	var masked []byte
	for line := range bytes.Lines(record) {
		if file, _, found := bytes.Cut(line, []byte(",")); found && bytes.HasSuffix(file, []byte(uvNote)) {
			line = slices.Concat(file, []byte(",,\n"))
		}
		masked = append(masked, line...)
	}
	return masked
}
