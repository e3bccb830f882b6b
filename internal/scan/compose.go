package scan

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/base/yamldoc"
	"github.com/restock/restock/internal/oci/imageref"
)

// A build is how Compose uses a Dockerfile.
type build struct {
	file, object string // where the service asks for it
	line         int
	dockerfile   string
	inline       string
	args         map[string]string
	contexts     []string // names that stand in for images
	builders     builders
}

func (b build) by() string { return fmt.Sprintf("%s:%d: %s", b.file, b.line, b.object) }

// doubt says why the build may not pull an image that it uses.
func (b build) doubt(image string) string {
	isOther := func(object string) bool { return object != b.object }
	if slices.ContainsFunc(b.builders.of(image), isOther) {
		return composeBuildsIt
	}
	return ""
}

const composeBuildsIt = "Compose builds it"

// builders has the services that build each image and do not pull it.
type builders map[imageref.Ref][]string

func (b builders) add(image, object string) {
	if ref, err := imageref.Parse(image); err == nil {
		b[ref.OrLatest()] = append(b[ref.OrLatest()], object)
	}
}

func (b builders) of(image string) []string {
	ref, err := imageref.Parse(image)
	if err != nil {
		return nil
	}
	return b[ref.OrLatest()]
}

var composeKeys = []string{"version", "name", "include", "services", "networks", "volumes", "secrets", "configs", "models"}

// isCompose reports whether doc is a Compose file.
// It is strict about the other keys, since a chart's values may have `services` too.
func isCompose(doc *yaml.Node) bool {
	for k := range yamldoc.Pairs(doc) {
		if !slices.Contains(composeKeys, k.Value) && !strings.HasPrefix(k.Value, "x-") {
			return false
		}
	}
	for _, service := range yamldoc.Pairs(yamldoc.Get(doc, "services")) {
		image := yamldoc.Get(service, "image")
		if image != nil && image.Kind == yaml.ScalarNode || yamldoc.Get(service, "build") != nil || yamldoc.Get(service, "extends") != nil {
			return true
		}
	}
	return yamldoc.Get(doc, "include") != nil
}

func (w *walker) compose(doc *yaml.Node) {
	w.Objects++
	w.standalone = true
	dir := filepath.Dir(w.file)
	p := project{root: w, reading: map[string]bool{realPath(w.file): true}, bases: map[baseKey]*composeFile{}}
	base := newComposeFile(w, doc, dir, processEnv().withDefaultFile(dir))
	p.add([]*composeFile{base})
	built := buildersOf(p.services)
	for _, s := range p.services {
		s.readImage(built)
		if s.get("build").node != nil {
			w.builds = append(w.builds, s.readBuild(built))
		}
		s.readOtherFields()
	}
	w.readOverrides(p.services, p.overrides(base))
}

func buildersOf(services []service) builders {
	built := builders{}
	for _, s := range services {
		if s.get("build").node != nil && !s.alwaysPulls() {
			built.add(s.get("image").text(), s.object())
			for _, layer := range s.layers {
				for _, tag := range layer.get("build", "tags").items() {
					built.add(tag.text(), s.object())
				}
			}
		}
	}
	return built
}

// A service is its definitions: overrides first, and what it extends last.
type service struct {
	name   string
	layers []composeValue
}

func (s service) object() string { return "service/" + s.name }
func (s service) path() string   { return "services." + s.name }

// get returns the first definition's value at a path of keys. Its node is nil if there is none.
func (s service) get(keys ...string) composeValue {
	for _, layer := range s.layers {
		v := layer.get(keys...)
		if v.node != nil && v.node.Tag == "!reset" {
			break
		}
		if !yamldoc.IsNull(v.node) {
			return v
		}
	}
	return composeValue{}
}

// alwaysPulls reports whether Compose pulls the image even if it has one of that name.
func (s service) alwaysPulls() bool {
	policy := s.get("pull_policy").text()
	return slices.Contains([]string{"always", "refresh", "daily", "weekly"}, policy) || strings.HasPrefix(policy, "every_")
}

// doubt says why Compose may not pull the service's image, or returns "".
func (s service) doubt(built builders) string {
	switch {
	case s.alwaysPulls():
	case s.get("build").node != nil, len(built.of(s.get("image").text())) > 0:
		return composeBuildsIt
	case s.get("pull_policy").text() == "never":
		return "its `pull_policy` is never"
	}
	return ""
}

func (s service) readOtherFields() {
	for _, layer := range s.layers {
		layer.in.walkOtherFields(s.path(), layer.node, func(key string) bool { return key == "image" || key == "build" })
	}
}

func (s service) readImage(built builders) {
	image, hasBuild := s.get("image"), s.get("build").node != nil
	if yamldoc.String(image.node) == "" {
		for _, layer := range s.layers {
			if !hasBuild && layer.get("image").node != nil || yamldoc.String(layer.node) != "" {
				layer.in.uncheckedf(layer.node.Line, "the image of "+s.object(), "it is empty or misspelled; write `image: NAME`, with a plain space")
			}
		}
		return
	}
	m := mention{at: wholeOf(image.node), object: s.object(), path: s.path() + ".image", doubt: s.doubt(built)}
	value, unset := image.in.expand(image.node.Line, image.node.Value)
	if m.doubt == "" && value != image.node.Value && len(unset) == 0 {
		image.in.notef("%s:%d: %q is taken as %s", image.in.file, image.node.Line, image.node.Value, imageref.HideLogin(value))
	}
	image.in.image(m, value, unset)
}

func (s service) readBuild(built builders) build {
	at := s.get("build")
	b := build{file: at.in.file, line: at.node.Line, object: s.object(), args: map[string]string{}, builders: built}
	folder, contexts := "", map[string]composeValue{}
	places := map[string]span{}
	for _, layer := range slices.Backward(s.layers) {
		v := layer.get("build")
		if yamldoc.IsNull(v.node) {
			continue
		}
		if context := cmp.Or(v.text(), v.get("context").text()); context != "" || folder == "" {
			folder = from(v.in.dir, context)
		}
		for name, at := range settings(v.get("args").node) {
			if at.node != nil {
				b.args[name], _ = v.in.expand(at.node.Line, at.node.Value[at.start:])
			} else if value, set := v.in.env.values[name]; set {
				b.args[name] = value
			}
		}
		for name, at := range settings(v.get("additional_contexts").node) {
			if at.node != nil {
				contexts[name], places[name] = v, at
			}
		}
	}
	b.dockerfile = from(folder, cmp.Or(s.get("build", "dockerfile").text(), "Dockerfile"))
	b.contexts = slices.Sorted(maps.Keys(contexts))
	for _, name := range b.contexts {
		in, at := contexts[name].in, places[name]
		if image, ok := strings.CutPrefix(at.node.Value[at.start:], "docker-image://"); ok {
			at.start = at.end - len(image)
			value, unset := in.expand(at.node.Line, image)
			in.image(mention{at: at, object: b.object, path: s.path() + ".build.additional_contexts." + name, doubt: b.doubt(value)}, value, unset)
		}
	}
	if inline := s.get("build", "dockerfile_inline"); yamldoc.String(inline.node) != "" {
		b.inline = inline.in.env.expandInline(inline.node.Value)
		inline.in.refusef(inline.node.Line, "the dockerfile_inline of %s cannot be rewritten; move it to a file, and rewrite that too", b.object)
	}
	return b
}

// settings yields a mapping, or a list of NAME=VALUE. A name with no value has an empty span.
func settings(n *yaml.Node) iter.Seq2[string, span] {
	return func(yield func(string, span) bool) {
		for k, v := range yamldoc.Pairs(n) {
			var at span
			if !yamldoc.IsNull(v) {
				at = wholeOf(v)
			}
			if !yield(k.Value, at) {
				return
			}
		}
		if n == nil || n.Kind != yaml.SequenceNode {
			return
		}
		for _, item := range yamldoc.Items(n) {
			var at span
			name, _, hasValue := strings.Cut(item.Value, "=")
			if hasValue {
				at = span{item, len(name) + 1, len(item.Value)}
			}
			if !yield(name, at) {
				return
			}
		}
	}
}

// from returns where a path leads that is written in the folder dir.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
