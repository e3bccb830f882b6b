package zipcheck

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// importablePath captures the folder that Python searches, and a module's path below it.
var importablePath = lazy(`^(python/lib/python[\d.]+/site-packages|python)/([\pL\d_/]+)$`)

// A pythonModule is the files that an import of one name can load.
type pythonModule struct {
	site   string // the folder that Python searches
	source *entry // nil if it is only compiled
}

// An importGraph tells which of a layer's Python modules are sure to be imported by whoever uses its packages.
// Modules go by their path with no suffix. What cannot be read within the limits is not sure.
type importGraph struct {
	entries fileTree
	modules map[string]pythonModule
	names   []string // of the modules, in the order of their files
	reached map[string]bool
	lone    map[string]bool // see loneModules
	// tried has the modules that their package's __init__ imports, and can do without.
	// It may then set the name itself, so that `from package import name` looks for no module.
	tried map[string]bool
}

// sureToImport reports whether a package cannot be used without this extension or bytecode.
// An import in a function is never sure, so cffi gets only a warning, although it does not work.
// It reads source files, so ask only when there is a finding to make.
func (s *sourceReader) sureToImport(e *entry) bool {
	name := moduleName(e.path)
	return s.sourceImports(e) || s.imported.lone[name] && !strings.HasSuffix(name, "__mypyc")
}

// sourceImports reports whether some package's source is sure to import this extension or bytecode.
func (s *sourceReader) sourceImports(e *entry) bool {
	if s.imported == nil {
		s.imported = newImportGraph(s.entries)
	}
	name := moduleName(e.path)
	// A source file of the same name stands in. mypyc's shared module serves only modules that have one.
	return s.imported.reached[name] && s.imported.modules[name].source == nil && !strings.HasSuffix(name, "__mypyc")
}

// moduleName returns the module that a file holds, or "" if Python would never import the file.
func moduleName(file string) string {
	var name string
	if ext, ok := parseExtension(file); ok {
		name = ext.module
	} else if suffix := path.Ext(file); suffix == ".py" || suffix == ".pyc" {
		name = strings.TrimSuffix(file, suffix)
	}
	if len(name) > maxModulePath || !importablePath.MatchString(name) || strings.Contains(name, "/__pycache__/") {
		return ""
	}
	return name
}

func newImportGraph(entries fileTree) *importGraph {
	g := &importGraph{entries: entries, modules: map[string]pythonModule{}, reached: map[string]bool{}, tried: map[string]bool{}}
	for _, e := range entries.under("python/") {
		name := moduleName(e.path)
		if name == "" || ignored.MatchString(e.path) || g.has(name) {
			continue
		}
		g.modules[name] = pythonModule{importablePath.FindStringSubmatch(name)[1], entries.find(name + ".py")}
		g.names = append(g.names, name)
	}
	reader := &sourceReader{}
	for _, name := range g.names {
		if g.startsPackage(name) {
			g.reach(name, reader)
		}
	}
	for _, pkg := range g.packagesInDoubt() {
		for _, name := range g.mainModules(pkg, reader) {
			g.reach(name, reader)
		}
	}
	g.lone = g.loneModules()
	return g
}

func (g *importGraph) has(name string) bool { return g.modules[name].site != "" }

// startsPackage reports whether a module is an outermost __init__, or a source file at the top.
func (g *importGraph) startsPackage(name string) bool {
	module, folder := g.modules[name], path.Dir(name)
	if folder == module.site {
		return module.source != nil
	}
	for folder = path.Dir(folder); folder != module.site; folder = path.Dir(folder) {
		if g.has(folder + "/__init__") {
			return false
		}
	}
	return path.Base(name) == "__init__"
}

// reach marks a module, the packages around it, and all that it is sure to import.
func (g *importGraph) reach(name string, reader *sourceReader) {
	if g.has(name + "/__init__") {
		name += "/__init__"
	}
	if !g.has(name) || g.reached[name] {
		return
	}
	g.reached[name] = true
	module, folder := g.modules[name], path.Dir(name)
	for parent := folder; parent != module.site; parent = path.Dir(parent) {
		g.reach(parent+"/__init__", reader)
	}
	if module.source == nil {
		return
	}
	statements, _ := reader.readStatements(module.source)
	for _, statement := range statements {
		base, sure := statement.base(module.site, folder), statement.sure()
		if sure && statement.from != "" {
			g.reach(base, reader)
		}
		for _, word := range statement.names {
			imported := base + "/" + strings.ReplaceAll(word, ".", "/")
			switch {
			case sure && (statement.from == "" || !g.tried[imported]):
				g.reach(imported, reader)
			case !sure && name == base+"/__init__" && g.has(imported) && statement.guarded():
				g.tried[imported] = true
			}
		}
	}
}

// readStatements returns a source file's imports, unless reading it would pass a limit.
func (s *sourceReader) readStatements(e *entry) (statements []importStatement, ok bool) {
	source, ok := s.readSource(e)
	return slices.DeleteFunc(parseImports(source), func(statement importStatement) bool { return len(statement.from) > maxModulePath }), ok
}

// loneModules returns the compiled modules that are all of their package, as ujson is.
// One that other code names may be that code's speed-up, unless it was installed under its own name.
func (g *importGraph) loneModules() map[string]bool {
	byPackage := map[string][]string{}
	for _, name := range g.names {
		if source := g.modules[name].source; source == nil || source.file.UncompressedSize64 > 0 {
			byPackage[packageOf(name)] = append(byPackage[packageOf(name)], name)
		}
	}
	lone := map[string]bool{}
	var named func(word string) bool
	for pkg, names := range byPackage {
		if len(names) > 1 || g.modules[names[0]].source != nil || g.reached[names[0]] {
			continue
		}
		installed := slices.ContainsFunc(g.entries.under(pkg+"-"), func(e *entry) bool { return strings.Contains(e.path, ".dist-info/") })
		if !installed && named == nil {
			named = g.wordsInSource()
		}
		lone[names[0]] = installed || !named(path.Base(names[0]))
	}
	return lone
}

// wordsInSource returns a test of whether the layer's source may hold the last part of a module's name.
func (g *importGraph) wordsInSource() func(word string) bool {
	found := map[string]bool{}
	for _, name := range g.names {
		found[path.Base(name)] = false
	}
	reader := &sourceReader{}
	for _, name := range g.names {
		if g.modules[name].source == nil {
			continue
		}
		source, ok := reader.readSource(g.modules[name].source)
		if !ok {
			return func(string) bool { return true }
		}
		for word := range strings.FieldsFuncSeq(source, endsWord) {
			if _, wanted := found[word]; wanted {
				found[strings.Clone(word)] = true
			}
		}
	}
	return func(word string) bool { return found[word] }
}

func endsWord(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
