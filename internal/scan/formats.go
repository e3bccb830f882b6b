package scan

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/base/yamldoc"
	"github.com/restock/restock/internal/oci/imageref"
)

// diagnostics is what an input has to say besides its images.
type diagnostics struct {
	// Notes tell the user what was not read, and what was assumed.
	Notes []string

	followed      []followed // the files that Compose includes, extends or loads as overrides
	builds        []build    // what Compose builds from other files
	kustomization bool       // the input is one, so its images are not in it
	standalone    bool       // it is not for Kubernetes, so no kustomization would use it
	refusal       error      // why a rewrite would be wrong or partial

	unresolved error       // the first image whose name the input does not tell
	defaulted  []defaulted // the variables whose defaults went into a name
}

func (r *diagnostics) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (w *walker) refusef(line int, format string, args ...any) {
	if w.refusal == nil {
		w.refusal = fmt.Errorf("%s:%d: %s", w.file, line, fmt.Sprintf(format, args...))
	}
}

// rewritable refuses what a rewrite would get wrong, and notes what it leaves for another.
func (r *Result) rewritable() error {
	for _, f := range r.followed {
		r.Unchecked = append(r.Unchecked, f.found.Unchecked...)
		for _, hit := range f.found.Hits {
			if hit.Doubt == "" {
				r.addUnchecked(Unchecked{File: hit.File, Line: hit.Line, What: quoted(hit.Text),
					Why: "it is in another file that Compose loads; rewrite that too, or " + resolveCompose})
			}
		}
	}
	for _, b := range r.builds {
		r.notef("%s is built from %s; rewrite that too", b.by(), b.dockerfile)
	}
	return r.refusal
}

// plainText reads the formats that are not YAML, and reports whether data is one.
func (w *walker) plainText(data []byte) (bool, error) {
	switch {
	case isDockerfile(w.file, data):
		return true, w.dockerfile(string(data), build{})
	case isList(data):
		return true, w.list(string(data))
	}
	return false, nil
}

// document reads one YAML or JSON document as the format that it has.
func (w *walker) document(doc *yaml.Node) {
	first := len(w.Hits)
	compose := isCompose(doc) || isOverridden(w.file, doc)
	if !compose { // a Compose file's variables have values
		w.findVariables(doc, nil)
	}
	switch path, containers := ecsContainers(doc); {
	case isKustomization(w.file, doc):
		w.kustomization = true
		w.refusef(doc.Line, "this is a kustomization, whose images are in other files; "+
			"pipe `kustomize build` into `restock rewrite`, or use `restock scan --format kustomize`")
	case compose:
		w.compose(doc)
	case isContainerTemplate(doc):
		w.cloudFormation(doc)
	case containers != nil:
		w.taskDefinition(path, containers)
	default:
		w.walk(doc, scope{})
		if !w.overMaxHits() { // a list that was cut short must stay over the limit
			w.markSelectors(doc, first)
		}
	}
	for i := first; i < len(w.Hits); i++ {
		w.Hits[i].canRewrite = w.Hits[i].canRewrite && !w.Hits[i].notPulled
	}
}

// A mention is a place where its format says that an image is.
type mention struct {
	at           span
	object, path string
	doubt        string
}

func wholeOf(n *yaml.Node) span { return span{n, 0, len(n.Value)} }

func (m mention) written() string { return m.at.node.Value[m.at.start:m.at.end] }

// image records a mention whose value, with variables filled in, is given.
// Unset names the variables that had none.
func (w *walker) image(m mention, value string, unset []string) {
	if w.overMaxHits() {
		return
	}
	written, line := m.written(), m.at.node.Line
	hit := Hit{File: w.file, Line: line, Object: m.object, Path: m.path, Doubt: m.doubt, name: m.at}
	hit.Text = text.Truncate(written, 400)
	ref, err := imageref.Parse(value)
	switch {
	case m.doubt != "":
	case len(unset) > 0:
		hit.Doubt = "there is no default for " + strings.Join(unset, " or ")
		w.uncheckedf(line, quoted(written), "%s; give it one, or write the name out", hit.Doubt)
		w.refusef(line, "%q cannot be rewritten, since %s; give it one, or write the name out", hit.Text, hit.Doubt)
	case err != nil:
		hit.Doubt = "it " + err.Error()
		hit.malformed = !placeholder.MatchString(value)
		if !hit.malformed {
			w.uncheckedf(line, quoted(written), "it has a placeholder; fill that in first")
		}
		w.refusef(line, "%q cannot be rewritten, since %s", hit.Text, hit.Doubt)
	default:
		name := strings.TrimSuffix(value, ref.Version())
		if !strings.HasPrefix(written, name) {
			w.refusef(line, "%q cannot be rewritten, since a variable decides its repository; write that part out", hit.Text)
		} else {
			hit.name.end = m.at.start + len(name)
		}
		hit.Ref, hit.Text = ref, value
	}
	w.Hits = append(w.Hits, hit)
}

// walkOtherFields looks through the fields that a format's reader has no use for.
func (w *walker) walkOtherFields(path string, n *yaml.Node, read func(key string) bool) {
	for k, v := range yamldoc.Pairs(n) {
		if !read(k.Value) {
			w.within(path+"."+k.Value, func() { w.walk(v, scope{key: k.Value}) })
		}
	}
}
