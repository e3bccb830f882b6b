package zipcheck

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var topManifest = lazy(`^(@[^/]+/)?[^./][^/]*/package\.json$`)

// checkPnpmLinks finds pnpm's links zipped as copies, or not at all. A package
// finds its dependencies beside its real place under .pnpm, which a copy has left.
func (c layoutChecker) checkPnpmLinks() {
	const (
		modules = "nodejs/node_modules/"
		fix     = "keep the links with `zip -ry`, or install with `pnpm install --config.node-linker=hoisted`"
	)
	store := c.entries.under(modules + ".pnpm/")
	if !slices.ContainsFunc(store, func(e *entry) bool { return strings.HasSuffix(e.path, "/package.json") }) {
		return
	}
	isNode := func(id string) bool { return strings.HasPrefix(id, "nodejs") }
	severity := c.options.severityIfUnusable(slices.ContainsFunc(c.options.Runtimes, isNode))
	reachable := false
	for _, e := range c.entries.under(modules) {
		name := strings.TrimPrefix(e.path, modules)
		reachable = reachable || !strings.HasPrefix(name, ".")
		if !topManifest.MatchString(name) {
			continue
		}
		own := strings.TrimSuffix(e.path, "package.json") + "node_modules/"
		for _, needed := range readManifest(e).required() {
			if !c.entries.exists(modules+needed) && !c.entries.exists(own+needed) {
				c.add(severity, codePnpmLinks, e.path,
					fmt.Sprintf("pnpm's link was zipped as a copy, which cannot find %q", needed), fix)
				break
			}
		}
	}
	if !reachable {
		c.add(severity, codePnpmLinks, modules, "pnpm's links are missing, so no package can be found", fix)
	}
}

// skippedByPnpm returns the names of the packages whose install scripts pnpm says that it did not run.
func (t fileTree) skippedByPnpm() map[string]bool {
	// Decoding to anything but a Node compares each key with every other, which takes minutes on a large file.
	var state yaml.Node
	if e := t.find(pnpmState); e == nil || yaml.Unmarshal([]byte(e.text()), &state) != nil || len(state.Content) == 0 {
		return nil
	}
	names := map[string]bool{}
	for pair := range slices.Chunk(state.Content[0].Content, 2) {
		if len(pair) == 2 && pair[0].Value == "ignoredBuilds" {
			for _, build := range pair[1].Content {
				names[nameBeforeVersion().FindString(build.Value)] = true
			}
		}
	}
	return names
}

var nameBeforeVersion = lazy(`^@?[^@]+`)
