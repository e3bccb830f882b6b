package scan

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// maxNamed bounds the note on files of other types, of which a project has thousands.
const maxNamed = 20

var (
	// A file that has one of these and does not parse is broken, not foreign.
	mayHaveImages = regexp.MustCompile(`(?m)(^|[\s{,"'])(apiVersion|kind|containers|containerDefinitions|services|image)["']?\s*:|^\s*FROM\s`)
)

func (r *Reader) folder(ctx context.Context, dir string) error {
	files, err := filesIn(dir, map[string]bool{})
	if err != nil {
		return err
	}
	overlays := findOverlays(files)
	parts := composeParts(files)
	var dockerfiles, others []string
	for _, file := range files {
		resolved := realPath(file)
		switch {
		case overlays.used[resolved], parts[resolved]:
		case overlays.components[resolved]:
			r.result.notef("%s is left out, since it is a component that no kustomization here uses", file)
		case namedKustomization(file) && overlays.folders[filepath.Dir(resolved)]:
			err = r.kustomize(ctx, filepath.Dir(file))
		case isChart(file), isArchive(file) && mayHoldChart(file):
			err = r.chart(ctx, file)
		case namedDockerfile(file):
			dockerfiles = append(dockerfiles, file)
		case !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			others = append(others, file)
		default:
			err = r.folderFile(file, overlays.covers(resolved))
		}
		if err != nil {
			return err
		}
	}
	// These come last, since Compose may have read them with other arguments.
	for _, file := range dockerfiles {
		if r.built[realPath(file)] {
			continue
		}
		if err := r.folderFile(file, false); err != nil {
			return err
		}
	}
	r.noteOthers(others)
	r.skipped = append(r.skipped, others...)
	return nil
}

// composeParts returns the real paths of the files that are read through a Compose file's `include`, or as its overrides.
// Read alone, they would lack its variables and overrides.
func composeParts(files []string) map[string]bool {
	parts := map[string]bool{}
	for _, file := range files {
		if ext := strings.ToLower(filepath.Ext(file)); ext != ".yaml" && ext != ".yml" || parts[realPath(file)] {
			continue
		}
		// The scan itself reports a file that cannot be read.
		data, _ := text.ReadFile(file, MaxInput)
		includes := bytes.Contains(data, []byte("include")) && composeLink.Match(data)
		overridden := bytes.Contains(data, []byte("services")) && len(overridesOf(file)) > 0
		if !includes && !overridden {
			continue
		}
		found, _ := Text(file, data)
		for _, f := range found.followed {
			if f.whole {
				parts[realPath(f.file)] = true
			}
		}
	}
	return parts
}

var composeLink = regexp.MustCompile(`(?m)^["']?include["']?\s*:`)

// folderFile scans a file that was found in a folder. One in no known format is left out with a note.
func (r *Reader) folderFile(file string, inKustomization bool) error {
	data, err := text.ReadFile(file, MaxInput)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	found, err := Text(file, data)
	switch {
	case inKustomization && found.Objects > 0 && !found.standalone:
		r.result.notef("%s is left out, since the kustomization of its folder does not use it", file)
	case err != nil && mayHaveImages.Match(data):
		return err
	case found.kustomization:
		r.result.notef("%s is left out, since kustomize reads no kustomization of that name", file)
	case err != nil, isList(data), found.Objects == 0 && len(found.Hits) == 0:
		r.result.notef("%s is left out, since it is not a manifest, a Compose file, a task definition or a Dockerfile", file)
		r.skipped = append(r.skipped, file)
	default:
		return r.merge(found)
	}
	return nil
}

func (r *Reader) noteOthers(files []string) {
	if len(files) == 0 {
		return
	}
	names := strings.Join(files[:min(len(files), maxNamed)], ", ")
	if len(files) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(files)-maxNamed)
	}
	r.result.notef("files of other types are left out: %s", names)
}

// filesIn lists files and charts. It follows links, and seen keeps it out of a loop of them.
func filesIn(dir string, seen map[string]bool) ([]string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || seen[resolved] {
		return nil, err
	}
	seen[resolved] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX" {
			continue
		}
		child := filepath.Join(dir, entry.Name())
		if !isFolder(child) || isChart(child) {
			files = append(files, child)
			continue
		}
		below, err := filesIn(child, seen)
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, nil
}

// mayHoldChart reports whether an archive has a Chart.yaml. It is true of a damaged one too, so that helm reports it.
func mayHoldChart(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return true
	}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		if strings.HasSuffix(header.Name, "/Chart.yaml") {
			return true
		}
	}
}
