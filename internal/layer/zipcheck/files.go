package zipcheck

import (
	"archive/zip"
	"io"
	"slices"
)

// A File is a file or link of a checked zip. It can be read for as long as the zip is open.
type File struct {
	Path   string
	Target string // of a link
	// Native is set for a program or library for one of Lambda's CPUs.
	Native bool

	file *zip.File
}

// Contents returns the files of a zip that has a digest, sorted by path.
func (r *Result) Contents() []File {
	files := make([]File, len(r.entries))
	for i, e := range r.entries {
		files[i] = File{Path: e.path, Target: e.target, Native: e.format == x86 || e.format == arm, file: e.file}
	}
	return files
}

// EmptyFolders returns the folders with nothing in them, sorted. Each ends in a slash.
func (r *Result) EmptyFolders() []string { return slices.Clone(r.emptyFolders) }

// CountsByPath reports whether the zip has a file here whose bytes the digest ignores: an installer's note.
func (r *Result) CountsByPath(path string) bool {
	e := r.entries.find(path)
	return e != nil && e.fingerprint().kind == kindPathOnly
}

// CachedSource returns the path of the file that Python checks the bytecode at a path against, or "" if the zip has none.
func (r *Result) CachedSource(path string) string {
	if e := r.entries.find(path); e != nil {
		if source := r.entries.cachedSource(e); source != nil {
			return source.path
		}
	}
	return ""
}

// Open unpacks the file.
func (f File) Open() (io.ReadCloser, error) { return f.file.Open() }

// OpenZip opens a file that is itself a zip, without holding it in memory.
// Before each read, spend is told how many bytes it will unpack, and may refuse.
func (f File) OpenZip(spend func(bytes int64) error) (*zip.Reader, error) {
	return openBounded(metered{&rereader{file: f.file}, spend}, int64(f.file.UncompressedSize64))
}

type metered struct {
	src   *rereader
	spend func(bytes int64) error
}

func (m metered) ReadAt(p []byte, offset int64) (int, error) {
	skipped := offset - m.src.offset
	if skipped < 0 {
		skipped = offset // it starts again
	}
	size := int64(m.src.file.UncompressedSize64)
	if offset < 0 || offset > size {
		return 0, io.ErrUnexpectedEOF
	}
	if err := m.spend(skipped + int64(len(p))); err != nil {
		return 0, err
	}
	return m.src.ReadAt(p, offset)
}
