package zipcheck

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// Some packages import little in their __init__, and are used through one of their modules. This file finds it.

// packagesInDoubt returns the outermost packages that have, beside their __init__, a compiled module that is not reached.
func (g *importGraph) packagesInDoubt() []string {
	var packages []string
	for _, name := range g.names {
		init := path.Dir(name) + "/__init__"
		if g.modules[name].source == nil && !g.reached[name] && g.has(init) && g.startsPackage(init) {
			packages = append(packages, path.Dir(name))
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

// fewestImporters is how many modules it takes to show that one is its package's main module.
const fewestImporters = 3

// mainModules returns what most of the modules beside a package's __init__ are sure to import, as PIL.Image and lxml.etree are.
// A package whose __init__ imports some module only if it can, or must, has none: it may choose among them.
func (g *importGraph) mainModules(pkg string, reader *sourceReader) []string {
	importers, total := map[string]int{}, 0
	for _, e := range g.entries.under(pkg + "/") {
		name := moduleName(e.path)
		if path.Dir(name) != pkg || g.modules[name].source != e {
			continue
		}
		statements, ok := reader.readStatements(e)
		sure, unsure := g.importedBy(name, statements)
		if path.Base(name) == "__init__" {
			if !ok || len(unsure) > 0 {
				return nil
			}
			continue
		}
		total++
		for imported := range sure {
			importers[imported]++
		}
	}
	maps.DeleteFunc(importers, func(_ string, count int) bool { return count < fewestImporters || 2*count <= total })
	return slices.Sorted(maps.Keys(importers))
}

// importedBy returns the layer's modules and packages that a module's statements name.
func (g *importGraph) importedBy(name string, statements []importStatement) (sure, unsure map[string]bool) {
	sure, unsure = map[string]bool{}, map[string]bool{}
	for _, statement := range statements {
		found := unsure
		if statement.sure() {
			found = sure
		}
		base := statement.base(g.modules[name].site, path.Dir(name))
		for _, word := range append([]string{""}, statement.names...) {
			if imported := path.Join(base, strings.ReplaceAll(word, ".", "/")); g.has(imported) || g.has(imported+"/__init__") {
				found[imported] = true
			}
		}
	}
	return sure, unsure
}
