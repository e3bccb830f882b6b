package zipcheck

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

var extensionName = lazy(
	`^(python/.*?)(?:(?:\.cpython-(\d)(\d+)[a-z]*(?:-([^/]*))?|\.abi3)?\.so|(?:\.cp\d+t?-\w+)?\.pyd)$`)

// platformTags are in the names of the extension modules that Lambda's Pythons look for.
var platformTags = map[string]string{"x86_64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}

// maxModulePath is past any real module's path, and bounds the work on each imported name.
const maxModulePath = 512

// A pythonExtension is what a compiled module's file name says of it.
type pythonExtension struct {
	module   string // its path with no suffix
	version  string // such as 3.12; empty if any Python would try to load it
	platform string // such as x86_64-linux-gnu
}

func parseExtension(file string) (pythonExtension, bool) {
	if !strings.HasSuffix(file, ".so") && !strings.HasSuffix(file, ".pyd") {
		return pythonExtension{}, false
	}
	m := extensionName.FindStringSubmatch(file)
	if m == nil {
		return pythonExtension{}, false
	}
	ext := pythonExtension{module: m[1], platform: m[4]}
	if m[2] != "" {
		ext.version = m[2] + "." + m[3]
	}
	return ext, true
}

func isTaggedExtension(file string) bool {
	return strings.Contains(file, ".cpython-") || strings.HasSuffix(file, ".abi3.so")
}

// checkPythonABI finds modules that have no build for a declared Python.
func (c nativeChecker) checkPythonABI() {
	builds := map[string][]*entry{}
	for _, e := range c.entries.under("python/") {
		ext, ok := parseExtension(e.path)
		if ok && path.Ext(e.path) == ".so" && !ignored.MatchString(e.path) {
			builds[ext.module] = append(builds[ext.module], e)
		}
	}
	var missing []missingBuild
	for _, module := range slices.Sorted(maps.Keys(builds)) {
		missing = append(missing, c.checkPythonModule(builds[module])...)
	}
	// A package that cannot be imported fails as a whole, so its other modules need no warning.
	refused := map[string]bool{}
	for _, m := range missing {
		if m.certain {
			refused[packageOf(m.example.path)] = true
		}
	}
	for _, m := range missing {
		if m.certain || !refused[packageOf(m.example.path)] {
			c.add(c.options.severityIfUnusable(m.certain), codeWrongABI, m.example.path,
				fmt.Sprintf("%s, and the layer must run on python%s", m.only, m.version),
				fmt.Sprintf("install it with pip's --python-version %s, or correct `runtimes`", m.version))
		}
	}
}

// A missingBuild is a module that has no build for a declared version of Python.
type missingBuild struct {
	example *entry
	version string
	only    string // says what it is built for
	certain bool
}

// checkPythonModule returns the builds that a module lacks. If no runtime is declared, it warns.
func (c nativeChecker) checkPythonModule(builds []*entry) (missing []missingBuild) {
	var have []string
	for _, e := range builds {
		ext, _ := parseExtension(e.path)
		switch {
		case ext.version == "":
			return nil
		case strings.HasSuffix(ext.platform, "musl"):
			have = append(have, ext.version+" on musl")
		default:
			have = append(have, ext.version)
		}
	}
	example := builds[0]
	only := "the module is built only for Python " + strings.Join(slices.Compact(have), " and ")
	if len(c.options.Runtimes) == 0 {
		c.add(Warning, codeWrongABI, example.path, only, "declare `runtimes`")
	}
	folder := python.versionOf(example.path)
	for _, version := range c.options.declared(python) {
		searched := folder == "" || folder == version
		if searched && !slices.Contains(have, version) {
			certain := c.sources.sureToImport(example)
			if slices.Contains(have, version+" on musl") {
				certain = !c.sources.optional(example) // the fault is its C library
			}
			missing = append(missing, missingBuild{example, version, only, certain})
		}
	}
	return missing
}

func (s *sourceReader) optionalInPython(e *entry) bool {
	ext, ok := parseExtension(e.path)
	if !ok {
		return false
	}
	return s.hasSourceFallback(e) || s.pythonUsage(packageOf(e.path)).optional(ext.module)
}

// hasSourceFallback reports whether Python would import a source file in place of an
// extension. It does so only if the extension is named for another Python: one
// that it picks and then cannot load is an error.
func (s *sourceReader) hasSourceFallback(e *entry) bool {
	ext, ok := parseExtension(e.path)
	if !ok {
		return false
	}
	passedOver := path.Ext(e.path) == ".pyd" || ext.version != "" && !s.options.declaresOnly(ext)
	// mypyc keeps the code that its compiled modules share in a module of its own.
	return passedOver && (s.entries.find(ext.module+".py") != nil || strings.HasSuffix(ext.module, "__mypyc"))
}

// declaresOnly reports whether the layer is for just the Python and CPU that an extension is named for.
func (opts Options) declaresOnly(ext pythonExtension) bool {
	architectures := opts.Architectures
	sameCPU := len(architectures) == 1 && platformTags[architectures[0]] == ext.platform
	return sameCPU && slices.Equal(opts.declared(python), []string{ext.version})
}

// pythonUsage returns how a package's modules import each other.
func (s *sourceReader) pythonUsage(pkg string) *usage {
	if s.python == nil {
		s.python = map[string]*usage{}
	}
	if s.python[pkg] == nil {
		s.python[pkg] = s.readImports(pkg)
	}
	return s.python[pkg]
}

func (s *sourceReader) readImports(pkg string) *usage {
	var sources []*entry
	modules := map[string]bool{}
	for _, e := range s.entries.under(pkg + "/") {
		ext, compiled := parseExtension(e.path)
		if compiled {
			modules[ext.module] = true
		} else if path.Ext(e.path) == ".py" && !ignored.MatchString(e.path) {
			modules[strings.TrimSuffix(e.path, ".py")] = true
			sources = append(sources, e)
		}
	}
	u := newUsage()
	for _, e := range sources {
		source, ok := s.readSource(e)
		if !ok {
			return newUsage() // the unread file may require anything
		}
		for _, statement := range parseImports(source) {
			for _, module := range statement.resolve(path.Dir(pkg), path.Dir(e.path), modules) {
				if statement.guarded() {
					u.hasFallback[module] = true
				} else if statement.unconditional() {
					u.require(strings.TrimSuffix(e.path, ".py"), module)
				}
			}
		}
	}
	return u
}

// base returns the path that a statement in a folder imports its names from. Absolute names start at root.
func (s importStatement) base(root, folder string) string {
	name := strings.TrimLeft(s.from, ".")
	dots := len(s.from) - len(name)
	if dots > 0 {
		root = path.Join(folder, strings.Repeat("../", dots-1))
	}
	return path.Join(root, strings.ReplaceAll(name, ".", "/"))
}

// resolve returns those of the modules that a statement in a folder imports. Absolute names start at root.
func (s importStatement) resolve(root, folder string, modules map[string]bool) []string {
	if len(folder)+len(s.from) > maxModulePath {
		return nil
	}
	base := s.base(root, folder)
	if modules[base] {
		return []string{base}
	}
	var found []string
	for _, name := range s.names {
		module := base + "/" + strings.ReplaceAll(name, ".", "/")
		if s.from == "" && !modules[module] {
			module = folder + "/" + name // SWIG's wrappers fall back on the same module by its bare name
		}
		if modules[module] {
			found = append(found, module)
		}
	}
	return found
}
