package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/oci/imageref"
)

// MaxInput bounds each file, standard input, and each rendered chart.
const MaxInput = 64 << 20

// ErrChartMissing is FromMirror's error if the mirror has no version of a chart that will do.
var ErrChartMissing = errors.New("the mirror lacks its chart")

// Reader scans files, folders, charts and kustomizations.
type Reader struct {
	Stdin io.Reader
	// These are passed to `helm template`.
	Values, Set, APIVersions []string
	KubeVersion              string
	// Fetch returns the archive of a release's chart. If it is nil, no release is rendered.
	Fetch func(context.Context, Chart) ([]byte, error)
	// FromMirror is Fetch from the mirror, where a range may mean another version. InUse renders that one too.
	FromMirror func(context.Context, Chart) ([]byte, error)
	// Copies returns the names under which InUse spares a chart.
	Copies func(context.Context, Chart) ([]imageref.Ref, error)

	result  Result
	ranHelm bool
	built   map[string]bool // the Dockerfiles that Compose files led to
	skipped []string        // the files of a folder that are in no known format
	// uses is set by InUse, which takes every name in the text as well.
	uses uses
}

// Read scans each path, where "-" is standard input. Anything that cannot be
// read is an error: a shorter list would pass for a complete one.
func (r *Reader) Read(ctx context.Context, paths []string) (Result, error) {
	r.built = map[string]bool{}
	for _, path := range paths {
		if err := r.path(ctx, path); err != nil {
			return Result{}, err
		}
	}
	if r.Fetch != nil {
		if err := r.renderReleases(ctx); err != nil {
			return Result{}, err
		}
	}
	r.result.Unchecked = append(r.result.Unchecked, r.result.uncheckedCharts()...)
	forHelm := len(r.Values)+len(r.Set) > 0 || len(r.clusterFlags()) > 0 && len(r.result.charts.wanted) == 0
	if forHelm && !r.ranHelm {
		r.result.Notes = append(r.result.Notes, "warning: the flags for helm template, such as --values, were not used, since no input is a chart")
	}
	return r.result, nil
}

func (r *Reader) path(ctx context.Context, path string) error {
	if path == "-" {
		return r.stream("standard input", r.Stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case isChart(path), !info.IsDir() && isArchive(path):
		return r.chart(ctx, path)
	case info.IsDir():
		return r.folder(ctx, path)
	case namedKustomization(path) && findOverlays([]string{path}).folders[filepath.Dir(realPath(path))]:
		return r.kustomize(ctx, filepath.Dir(path))
	}
	data, err := text.ReadFile(path, MaxInput)
	return r.add(path, data, err)
}

func isChart(path string) bool { return isFile(filepath.Join(path, "Chart.yaml")) }

func isArchive(path string) bool {
	return strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (r *Reader) stream(name string, in io.Reader) error {
	data, err := text.Read(in, MaxInput)
	return r.add(name, data, err)
}

func (r *Reader) parse(name string, data []byte, readErr error) (Result, error) {
	if readErr != nil {
		return Result{}, fmt.Errorf("%s: %w", name, readErr)
	}
	read := scanTextOrList
	if r.uses != nil {
		read = r.uses.read
	}
	return read(name, data)
}

func (r *Reader) add(name string, data []byte, readErr error) error {
	found, err := r.parse(name, data, readErr)
	if err != nil {
		return err
	}
	if found.kustomization {
		return fmt.Errorf("%s is a kustomization, whose images are in other files; give its folder, or pipe in what `kustomize build` prints", name)
	}
	return r.merge(found)
}

func (r *Reader) merge(found Result) error {
	r.result.take(found)
	for _, b := range found.builds {
		if err := r.build(b); err != nil {
			return err
		}
	}
	return nil
}

// build reads the Dockerfile of a Compose service.
func (r *Reader) build(b build) error {
	name, source := b.by()+" (dockerfile_inline)", b.inline
	if source == "" {
		data, err := text.ReadFile(b.dockerfile, MaxInput)
		if errors.Is(err, fs.ErrNotExist) {
			r.result.addUnchecked(Unchecked{File: b.file, Line: b.line, What: "the build of " + b.object,
				Why: fmt.Sprintf("its Dockerfile is not at %s; put it there, or pipe in `docker compose config --images`", b.dockerfile)})
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", b.dockerfile, err)
		}
		name, source = b.dockerfile, string(data)
		r.built[realPath(name)] = true
	}
	w := walker{file: name}
	if err := w.dockerfile(source, b); err != nil {
		return err
	}
	return r.merge(w.Result)
}
