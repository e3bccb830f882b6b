package scan

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/base/yamldoc"
)

// maxComposeFiles bounds the files that one Compose file leads to.
const maxComposeFiles = 1000

// A project gathers a Compose file's services, through `include` and `extends`.
type project struct {
	root     *walker
	services []service
	reading  map[string]bool // the real paths of the files whose includes are being followed
	bases    map[baseKey]*composeFile
}

// baseKey is a file that `extends` names, and the file whose variables it is read with.
type baseKey struct {
	path string
	user *composeFile
}

// A composeFile is one file of a project. Its walker takes what is found in it.
type composeFile struct {
	*walker
	doc *yaml.Node
	dir string // that its paths start from
	env composeEnv
}

// followed is a file that a Compose file led to.
type followed struct {
	file  string
	found *Result
	whole bool // every service in it was read
}

func newComposeFile(w *walker, doc *yaml.Node, dir string, env composeEnv) *composeFile {
	w.findVariables(doc, &env)
	return &composeFile{walker: w, doc: doc, dir: dir, env: env}
}

// expand fills in variables, and returns those that have neither a value nor a default.
func (f *composeFile) expand(line int, written string) (string, []string) {
	if f.env.err != nil && strings.Contains(written, "$") {
		f.uncheckedf(line, quoted(written), "its variables cannot be read: %v; correct that file", f.env.err)
	}
	return expand(written, f.env.values)
}

// A composeValue is a node, which may be nil, and the file that has it.
type composeValue struct {
	node *yaml.Node
	in   *composeFile
}

func (v composeValue) get(keys ...string) composeValue {
	return composeValue{nodeAt(v.node, keys...), v.in}
}

// text returns a scalar with its variables filled in, or "".
func (v composeValue) text() string {
	if yamldoc.String(v.node) == "" {
		return ""
	}
	value, _ := v.in.expand(v.node.Line, v.node.Value)
	return value
}

// items returns a list's items, or a lone value.
func (v composeValue) items() []composeValue {
	var items []composeValue
	for _, item := range yamldoc.Items(v.node) {
		items = append(items, composeValue{item, v.in})
	}
	return items
}

// add takes the services of files that override one another, the last one winning.
func (p *project) add(files []*composeFile) {
	index := map[string]int{}
	for _, f := range files {
		for _, entry := range (composeValue{f.doc, f}).get("include").items() {
			p.include(entry)
		}
		for name, n := range yamldoc.Pairs(yamldoc.Get(f.doc, "services")) {
			layers := p.withBases(composeValue{n, f})
			if i, ok := index[name.Value]; ok {
				p.services[i].layers = append(layers, p.services[i].layers...)
				continue
			}
			index[name.Value] = len(p.services)
			p.services = append(p.services, service{name: name.Value, layers: layers})
		}
	}
}

func (p *project) include(entry composeValue) {
	paths := []composeValue{entry}
	if named := entry.get("path").items(); len(named) > 0 {
		paths = named
	}
	dir := filepath.Dir(from(entry.in.dir, paths[0].text()))
	if named := entry.get("project_directory").text(); named != "" {
		dir = from(entry.in.dir, named)
	}
	var envFiles []string
	for _, file := range entry.get("env_file").items() {
		envFiles = append(envFiles, from(entry.in.dir, file.text()))
	}
	env := entry.in.env.withFiles(envFiles)
	if len(envFiles) == 0 {
		env = env.withDefaultFile(dir)
	}
	var files []*composeFile
	for _, path := range paths {
		resolved := realPath(from(entry.in.dir, path.text()))
		if p.reading[resolved] {
			path.in.uncheckedf(path.node.Line, "`include` of "+quoted(path.node.Value), "it forms a cycle; remove it")
		} else if f := p.open("include", path, dir, env); f != nil {
			p.reading[resolved] = true
			defer delete(p.reading, resolved)
			files = append(files, f)
		}
	}
	p.add(files)
}

// maxExtends bounds a chain of `extends`.
const maxExtends = 100

// withBases returns a service's definition, and then each one that it extends.
func (p *project) withBases(definition composeValue) []composeValue {
	layers, user := []composeValue{definition}, definition.in
	for {
		extends := layers[len(layers)-1].get("extends")
		if yamldoc.IsNull(extends.node) {
			return layers
		}
		name, in := extends.text()+extends.get("service").text(), extends.in
		if file := extends.get("file"); !yamldoc.IsNull(file.node) {
			if in = p.base(file, user); in == nil {
				return layers
			}
		}
		base, what := composeValue{in.doc, in}.get("services", name), "`extends` of "+quoted(name)
		switch {
		case base.node == nil:
			extends.in.uncheckedf(extends.node.Line, what, "%s has no such service; correct the name", in.file)
			return layers
		case slices.Contains(layers, base), len(layers) > maxExtends:
			extends.in.uncheckedf(extends.node.Line, what, "it forms a cycle, or a chain of over %d; remove it", maxExtends)
			return layers
		}
		layers = append(layers, base)
	}
}

// base returns the file that an `extends` names, or nil.
func (p *project) base(file composeValue, user *composeFile) *composeFile {
	path := from(file.in.dir, file.text())
	if realPath(path) == realPath(user.file) {
		return user
	}
	key := baseKey{realPath(path), user}
	if p.bases[key] == nil {
		p.bases[key] = p.open("extends", file, filepath.Dir(path), user.env)
	}
	return p.bases[key]
}

// open reads the file that a value names. If it cannot, it records that and returns nil.
func (p *project) open(key string, named composeValue, dir string, env composeEnv) *composeFile {
	path := from(named.in.dir, named.text())
	doc, err := p.read(named.text(), path)
	if err != nil {
		named.in.uncheckedf(named.node.Line, "`"+key+"` of "+quoted(named.node.Value), "%v; correct it, or %s", err, resolveCompose)
		return nil
	}
	return p.follow(followed{file: path, whole: key == "include"}, doc, dir, env)
}

// follow makes a file a part of the project.
func (p *project) follow(f followed, doc *yaml.Node, dir string, env composeEnv) *composeFile {
	w := &walker{file: f.file, Result: Result{aliases: map[*yaml.Node]int{}}}
	f.found = &w.Result
	p.root.followed = append(p.root.followed, f)
	return newComposeFile(w, doc, dir, env)
}

var errEmptyFile = errors.New("it is empty")

var remoteFile = regexp.MustCompile(`^(\w[\w+.-]*://|git@|github\.com/)`)

func (p *project) read(written, path string) (*yaml.Node, error) {
	switch {
	case remoteFile.MatchString(written):
		return nil, errors.New("restock fetches no remote file")
	case len(p.root.followed) >= maxComposeFiles:
		return nil, fmt.Errorf("it is past the limit of %d files", maxComposeFiles)
	case !isFile(path):
		return nil, errors.New("there is no such file")
	}
	data, err := text.ReadFile(path, MaxInput)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var docs []*yaml.Node
	for doc, err := range yamldoc.Documents(data) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		docs = append(docs, doc)
	}
	if len(docs) == 0 {
		return nil, fmt.Errorf("%s is not one Compose document: %w", path, errEmptyFile)
	}
	if len(docs) != 1 || docs[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s is not one Compose document", path)
	}
	return docs[0], nil
}
