package zipcheck

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A layoutChecker finds files that are not where Lambda looks for them, or that cannot be run or followed.
type layoutChecker struct{ *Result }

func (c layoutChecker) check() {
	c.checkLinks()
	c.checkEntryPoints()
	c.checkInterpreters()
	c.checkLayout()
	c.checkNestedEntryPoints()
	c.checkOwnedEntryPoints()
	c.checkZipInZip()
	c.checkInstalled()
	c.checkEditableInstalls()
	c.checkGemExtensions()
	c.checkPnpmLinks()
}

// A language says where its runtimes look for code.
type language struct {
	name string // the start of its runtimes' names, and its folder in a layer
	// versioned matches the folder that only one version searches.
	versioned lazyRegexp
	// nested matches an installer's whole tree, put inside that folder.
	nested lazyRegexp
	// searched and unsearched match the paths that all versions search, and the
	// exceptions within them.
	searched, unsearched lazyRegexp
	// tooDeep matches an installer's output inside a folder that is searched. Code can still load it by its path.
	tooDeep lazyRegexp
	// code matches the language's files. library matches those that are
	// surely meant to be imported; others may be scripts or data.
	code, library lazyRegexp
	fix           string
}

var python = language{
	name:       "python",
	versioned:  lazy(`^python/lib/python(\d+\.\d+)/site-packages/`),
	searched:   lazy(`^python/`),
	unsearched: lazy(`^python/(python/|lib/python[\d.]+/|[^/]+/[^/]+\.dist-info/|([^/]+/){0,3}(site|dist)-packages/)`),
	tooDeep:    lazy(`^` + sitePackages + `([^/]+/)?(python|site-packages|lib/python[\d.]+/site-packages)/[^/]+\.dist-info/`),
	code:       lazy(`\.pyc?$|\.dist-info/|\.(cpython-[^/]+|abi3)\.so$`),
	library:    lazy(`/__init__\.pyc?$|\.dist-info/|^[^/]+$|(?i:(^|/)(python|site-packages)/)`),
	fix:        "put packages under python/ at the top of the zip, as `pip install --target python` does",
}

var languages = []language{python, {
	name:       "nodejs",
	versioned:  lazy(`^nodejs/node(\d+)/node_modules/`),
	searched:   lazy(`^nodejs/`), // files beside node_modules are required by path
	unsearched: lazy(`^nodejs/(nodejs|[^/]+/node_modules)/`),
	tooDeep:    lazy(`^nodejs/(node\d+/)?node_modules/(nodejs/)?node_modules/`),
	code:       lazy(`(^|/)node_modules/|\.[cm]?js$`),
	library:    lazy(`(^|/)(node_modules|nodejs)/`),
	fix:        "put packages under nodejs/node_modules/ at the top of the zip",
}, {
	name:       "java",
	searched:   lazy(`^java/lib/`),
	unsearched: lazy(`^java/lib/.+/.*\.jar$`),
	tooDeep:    lazy(`^java/lib/(target/|build/)?classes/`),
	code:       lazy(`\.(jar|class)$`),
	library:    lazy(`^[^/]+$|(^|/)(java|lib|target|classes)/`),
	fix:        "put jars directly in java/lib/ at the top of the zip, and classes in a jar",
}, {
	name:      "ruby",
	versioned: lazy(`^ruby/gems/(\d+\.\d+)\.0/`),
	searched:  lazy(`^ruby/lib/`),
	nested:    lazy(`^ruby/gems/[^/]+/(ruby|vendor|\d+\.\d+\.0)/`),
	tooDeep: anyOf(`^ruby/lib/(.+/)?(specifications/[^/]+\.gemspec$|\d+\.\d+\.0/gems/)|^ruby/lib/ruby/lib/`,
		`^ruby/gems/[^/]+/((gems|bundle|ruby|\d+\.\d+\.0)/)+(specifications|gems)/`),
	code:    lazy(`\.(rb|gemspec)$`),
	library: lazy(`^[^/]+$|(^|/)(gems|ruby)/`),
	fix:     "put gems under ruby/gems/X.Y.0/, or files under ruby/lib/",
}}

// placement is where a zip has one language's code.
type placement struct {
	searched string            // a file that all versions find
	versions map[string]string // version to a file that only it finds
	library  string            // a library's file that none finds
	other    string            // any other file that none finds
	tooDeep  string            // a file that is found only by its path
	agents   int               // jars that are loaded by their path
}

// maxAgents bounds how many jars are opened to see whether they are agents.
const maxAgents = 5

func (p placement) loads() bool { return p.searched != "" || len(p.versions) > 0 }

var ownedFolder = lazy(`^(python|nodejs|java|ruby|extensions|bin)/`)

func (lang language) place(entries []*entry) placement {
	p := placement{versions: map[string]string{}}
	first := func(slot *string, path string) {
		if *slot == "" {
			*slot = path
		}
	}
	for _, e := range entries {
		// One language's packages often carry another's files.
		if ownedFolder.MatchString(e.path) && !strings.HasPrefix(e.path, lang.name+"/") || !lang.code.MatchString(e.path) {
			continue
		}
		if lang.tooDeep.MatchString(e.path) {
			first(&p.tooDeep, e.path)
		}
		switch version := lang.versionOf(e.path); {
		case version != "":
			p.versions[version] = e.path
		case lang.searched.MatchString(e.path) && !lang.unsearched.MatchString(e.path):
			first(&p.searched, e.path)
		case p.library == "" && p.other == "" && p.agents < maxAgents && e.isJavaAgent():
			p.agents++
		case lang.library.MatchString(e.path):
			first(&p.library, e.path)
		default:
			first(&p.other, e.path)
		}
	}
	return p
}

func (lang language) versionOf(path string) string {
	if m := lang.versioned.FindStringSubmatch(path); m != nil && !lang.nested.MatchString(path) {
		return m[1]
	}
	return ""
}

// versionOfRuntime returns 3.13 for python3.13 and 22 for nodejs22.x, and reports whether the runtime is the language's.
func (lang language) versionOfRuntime(id string) (version string, ours bool) {
	return strings.CutPrefix(strings.TrimSuffix(id, ".x"), lang.name)
}

// declared returns the declared versions of a language, such as 3.13 or 22.
func (opts Options) declared(lang language) []string {
	var versions []string
	for _, runtime := range opts.Runtimes {
		if version, ok := lang.versionOfRuntime(runtime); ok {
			versions = append(versions, version)
		}
	}
	return versions
}

// isProgram reports whether the layer is run rather than imported: a runtime,
// an extension or a tool, which keeps its code wherever it likes. Packages
// installed at the top, and a venv, bring a bin/ folder too, and do not count.
func (t fileTree) isProgram() bool {
	var tool, installed bool
	for _, e := range t {
		if e.mustRun() {
			return true
		}
		launcher := e.executable && e.format != data && path.Ext(e.path) == "" && strings.Count(e.path, "/") <= 1
		tool = tool || launcher || path.Dir(e.path) == "bin"
		installed = installed || installedAtRoot.MatchString(e.path)
	}
	return tool && !installed
}

// loadsByPath reports whether the layer has its own way to find a language's
// code: that language's interpreter, or the loader of a standalone bundle.
func (t fileTree) loadsByPath(lang language) bool {
	return t.exists(lang.name+"/bin/"+lang.name) ||
		slices.ContainsFunc(t.under(lang.name+"/"), func(e *entry) bool { return standaloneLoader.MatchString(e.path) })
}

func (c layoutChecker) checkLayout() {
	program, declaredLoads, otherLanguage := c.entries.isProgram(), false, ""
	for _, lang := range languages {
		p, versions := lang.place(c.entries), c.options.declared(lang)
		if len(versions) == 0 && len(c.options.Runtimes) > 0 {
			if p.loads() {
				otherLanguage = lang.name
			}
			continue
		}
		declaredLoads = declaredLoads || p.loads()
		message := fmt.Sprintf("%s does not search this folder", lang.name)
		switch {
		case p.tooDeep != "" && p.library == "" && !c.entries.loadsByPath(lang):
			c.add(Warning, codeMisplaced, p.tooDeep, message, lang.fix)
		case program && !strings.Contains(p.library, "/"+lang.name+"/"):
		case p.library != "":
			c.add(c.options.severityIfUnusable(len(versions) > 0 && !p.loads() && !program), codeMisplaced, p.library, message, lang.fix)
		case p.other != "" && len(versions) > 0 && !p.loads():
			c.add(Warning, codeMisplaced, p.other, message, lang.fix)
		}
		c.checkVersionFolders(lang, p, versions)
	}
	// Custom runtimes may load anything.
	if otherLanguage != "" && !declaredLoads && !program && !c.options.declaresCustomRuntime() {
		c.add(c.options.severityIfUnusable(true), codeWrongLanguage, otherLanguage+"/",
			fmt.Sprintf("the code is for %s, and the layer must run on %s",
				otherLanguage, strings.Join(c.options.Runtimes, ", ")), "correct `runtimes`")
	}
}

func (c layoutChecker) checkVersionFolders(lang language, p placement, declared []string) {
	if len(p.versions) == 0 {
		return
	}
	have := slices.Sorted(maps.Keys(p.versions))
	only := fmt.Sprintf("only %s %s searches this folder", lang.name, strings.Join(have, " or "))
	if len(declared) == 0 {
		c.add(Warning, codeWrongVersion, p.versions[have[0]], only, "declare `runtimes`")
	}
	for _, version := range declared {
		if p.versions[version] == "" {
			c.add(c.options.severityIfUnusable(true), codeWrongVersion, p.versions[have[0]],
				fmt.Sprintf("%s, and the layer must run on %s%s", only, lang.name, version),
				"build it for that version, or correct `runtimes`")
		}
	}
}

var packagePattern = lazy(`^(.*node_modules/(@[^/]+/)?|.*site-packages/|` +
	`ruby/gems/[^/]+/gems/|python/|java/lib/|bin/|lib/|extensions/)?[^/]+`)

// packageOf returns the package, or else the top folder, that a path is part of.
func packageOf(path string) string { return packagePattern().FindString(path) }
