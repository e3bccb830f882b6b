package scan

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/base/yamldoc"
)

// Without -f, Compose loads the first of defaultFiles that exists, and then the first of defaultOverrides.
var (
	defaultFiles     = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}
	defaultOverrides = []string{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"}
)

// overridesOf returns the files that a plain `docker compose` in a file's folder loads on top of it.
func overridesOf(file string) []string {
	dir := filepath.Dir(file)
	env := processEnv().withDefaultFile(dir).values
	var listed []string
	for path := range strings.SplitSeq(env["COMPOSE_FILE"], cmp.Or(env["COMPOSE_PATH_SEPARATOR"], string(filepath.ListSeparator))) {
		listed = append(listed, from(dir, path))
	}
	if isFile(file) && realPath(listed[0]) == realPath(file) {
		return listed[1:]
	}
	if override := firstFile(dir, defaultOverrides); override != "" && firstFile(dir, defaultFiles) == filepath.Clean(file) {
		return []string{override}
	}
	return nil
}

// firstFile returns the path of the first name that a folder has, or "".
func firstFile(dir string, names []string) string {
	for _, name := range names {
		if path := filepath.Join(dir, name); isFile(path) {
			return path
		}
	}
	return ""
}

// isOverridden reports whether doc has services that other files complete, so that it need name no image itself.
func isOverridden(file string, doc *yaml.Node) bool {
	return yamldoc.Get(doc, "services") != nil && len(overridesOf(file)) > 0
}

// overrides returns the services as the override files of base define them, with nothing of base itself.
func (p *project) overrides(base *composeFile) []service {
	var files []*composeFile
	for _, path := range overridesOf(base.file) {
		doc, err := p.read(path, path)
		switch {
		case errors.Is(err, errEmptyFile):
		case err != nil:
			base.uncheckedf(base.doc.Line, "the override "+quoted(path), "%v; correct it, or %s", err, resolveCompose)
		default:
			files = append(files, p.follow(followed{file: path, whole: true}, doc, base.dir, base.env))
		}
	}
	overriding := project{root: p.root, reading: p.reading, bases: p.bases}
	overriding.add(files)
	return overriding.services
}

// readOverrides adds what the overrides make Compose pull or build.
// What it pulls without them counts too, since `docker compose -f` leaves them out.
func (w *walker) readOverrides(alone, overrides []service) {
	if len(overrides) == 0 {
		return
	}
	merged := slices.Clone(alone)
	for _, s := range overrides {
		if i := slices.IndexFunc(merged, s.sameName); i >= 0 {
			merged[i].layers = slices.Concat(s.layers, merged[i].layers)
		} else {
			merged = append(merged, s)
		}
	}
	builtAlone, built := buildersOf(alone), buildersOf(merged)
	for i, s := range merged {
		var before service
		if i < len(alone) {
			before = alone[i]
		}
		nowPulled := before.doubt(builtAlone) != "" && s.doubt(built) == ""
		if s.get("image") != before.get("image") || nowPulled {
			s.readImage(built)
		}
		override := service{name: s.name, layers: s.layers[:len(s.layers)-len(before.layers)]}
		if override.get("build").node != nil {
			w.builds = append(w.builds, s.readBuild(built))
		}
		override.readOtherFields()
	}
}

func (s service) sameName(other service) bool { return s.name == other.name }
