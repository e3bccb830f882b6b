package zipcheck

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// TooLarge is the finding for a zip above MaxZipped, which need not be fetched.
func TooLarge(size int64) Finding {
	return Finding{
		Severity: Refused, Code: codeTooLarge.Code, Fix: "split the layer, or use a container image",
		Message: fmt.Sprintf("the zip is %s, and Lambda takes %s unzipped", text.Size(size), text.Size(MaxUnzipped)),
	}
}

// Limits on the table of contents.
const (
	maxNames = 32 << 20
	// maxDirectory allows each entry its header and the usual extra fields, besides its name.
	maxDirectory = maxNames + MaxEntries*128
	maxDepth     = 200
)

var errTooMany = errors.New("too many entries")

// boundedDirectory stops archive/zip from loading an endless table of contents.
type boundedDirectory struct {
	io.ReaderAt
	entries, bytes int
	unbounded      bool
}

func (b *boundedDirectory) ReadAt(p []byte, off int64) (int, error) {
	n, err := b.ReaderAt.ReadAt(p, off)
	if b.unbounded {
		return n, err
	}
	b.entries += bytes.Count(p[:n], []byte("PK\x01\x02"))
	b.bytes += n
	if b.entries > MaxEntries*11/10 || b.bytes > maxDirectory {
		return 0, errTooMany
	}
	return n, err
}

// openBounded reads a zip's table of contents, or returns errTooMany.
func openBounded(src io.ReaderAt, size int64) (*zip.Reader, error) {
	bounded := &boundedDirectory{ReaderAt: src}
	archive, err := zip.NewReader(bounded, size)
	bounded.unbounded = true
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // list says more of such a path
		return nil, err
	}
	names := 0
	for _, f := range archive.File {
		names += len(f.Name)
	}
	if len(archive.File) > MaxEntries || names > maxNames {
		return nil, errTooMany
	}
	return archive, nil
}

// An archiveReader fills a Result with a zip's entries and its digest, and refuses a zip that is unsafe to unpack.
type archiveReader struct{ *Result }

// load reads the whole zip, and reports whether it could. It stops at the first step that refuses the zip.
func (a archiveReader) load(src io.ReaderAt, size int64) bool {
	archive := a.open(src, size)
	if archive == nil {
		return false
	}
	var folders []*entry
	list := func() { folders = a.list(archive.File) }
	for _, step := range []func(){list, a.checkSize, a.checkOverlap, a.read, a.checkTree} {
		step()
		if a.Has(Refused) {
			return false
		}
	}
	a.emptyFolders = a.findEmptyFolders(folders)
	a.unrepaired = a.repair(folders)
	a.Digest = a.digest()
	return true
}

func (a archiveReader) open(src io.ReaderAt, size int64) *zip.Reader {
	if size > MaxZipped {
		a.Findings = append(a.Findings, TooLarge(size))
		return nil
	}
	archive, err := openBounded(src, size)
	var magic [4]byte
	n, _ := src.ReadAt(magic[:], 0)
	switch start := string(magic[:n]); {
	case errors.Is(err, errTooMany):
		a.add(Refused, codeTooManyEntries, "",
			fmt.Sprintf("the zip has more than %d entries, or 32 MiB of names", MaxEntries), "leave out tests and caches, or bundle the code")
	case err == nil:
		return archive
	case size == 0:
		a.add(Refused, codeEmpty, "", "the file is empty, not a zip", "check the step that builds it")
	case start == "PK\x03\x04":
		a.add(Refused, codeTruncated, "",
			"the zip is truncated: its table of contents is missing or damaged", "build and upload it again")
	case strings.HasPrefix(start, "\x1f\x8b"):
		a.add(Refused, codeNotAZip, "", "this is a gzip file, not a zip", "build it with `zip -ry` instead of tar")
	default:
		a.add(Refused, codeNotAZip, "", "this is not a zip", "build it with `zip -ry`")
	}
	return nil
}

// macOSFolder is where Finder puts the attributes of the files that it zips.
const macOSFolder = "__MACOSX"

var (
	drive = lazy(`^[A-Za-z]:/`)
	// junkPattern matches what a desktop or Git leaves in a folder. Elsewhere
	// than in extensions/, most of that does no harm and counts as content.
	junkPattern = lazy(`(^|/)\.DS_Store$|^extensions/(\._[^/]*|\.gitkeep|\.keep|\.gitignore|Thumbs\.db|desktop\.ini)$`)
)

// list fills the entries from the table of contents, and returns the folders.
func (a archiveReader) list(files []*zip.File) (folders []*entry) {
	for _, f := range files {
		name := f.Name
		if usesBackslashes(f) {
			name = strings.ReplaceAll(name, `\`, "/")
		}
		e := &entry{file: f, path: path.Clean(name), mode: storedMode(f)}
		parts := strings.Split(strings.ReplaceAll(name, `\`, "/"), "/")
		switch {
		case slices.Contains(parts, ".."), path.IsAbs(name) && name != "/", drive.MatchString(name), strings.ContainsRune(name, 0):
			a.add(Refused, codeEscapes, f.Name, "the path escapes from the layer", "zip from inside the folder, with relative paths")
		case len(parts) > maxDepth:
			a.add(Refused, codeTooDeep, f.Name, fmt.Sprintf("the path is over %d folders deep", maxDepth),
				"look for a link to its own folder, and keep links as links with `zip -ry`")
		case slices.Contains(parts, macOSFolder):
			a.junk = append(a.junk, e)
		case strings.HasSuffix(name, "/"), e.mode.IsDir():
			folders = append(folders, e)
		case junkPattern.MatchString(e.path):
			a.junk = append(a.junk, e)
		case f.Flags&1 != 0:
			a.add(Refused, codeEncrypted, f.Name, "the entry is encrypted", "zip it without a password")
		case f.Method != zip.Store && f.Method != zip.Deflate:
			a.add(Refused, codeCompression, f.Name,
				fmt.Sprintf("the entry uses compression method %d", f.Method), "zip it with Deflate, as `zip -ry` does")
		case e.path == ".", e.mode&(fs.ModeDevice|fs.ModeSocket) != 0:
			a.add(Refused, codeSpecialFile, f.Name, "the entry is not a named file, folder or link", "leave it out")
		default:
			a.entries = append(a.entries, e)
		}
	}
	slices.SortStableFunc(a.entries, func(a, b *entry) int { return strings.Compare(a.path, b.path) })
	if len(a.entries) == 0 && !a.Has(Refused) {
		a.add(Refused, codeEmpty, "", "the zip is empty: it has no files", "zip the folder with -r, so that its contents go in")
	}
	return folders
}

func fromUnix(f *zip.File) bool {
	const unix, macOS = 3, 19
	system := f.CreatorVersion >> 8
	return system == unix || system == macOS
}

// usesBackslashes tells separators from a Unix file name that has a backslash in it.
func usesBackslashes(f *zip.File) bool {
	return strings.Contains(f.Name, `\`) && (!fromUnix(f) || !strings.Contains(strings.TrimPrefix(f.Name, "./"), "/"))
}

// storedMode is File.Mode without the permissions that it invents for Windows.
func storedMode(f *zip.File) fs.FileMode {
	if fromUnix(f) {
		return f.Mode()
	}
	return f.Mode().Type()
}

// checkOverlap refuses entries that share compressed data, which would be unpacked once for each.
func (a archiveReader) checkOverlap() {
	type span struct {
		start, end int64
		name       string
	}
	var spans []span
	for _, e := range a.entries {
		// An entry with no header is refused when it is read.
		if start, err := e.file.DataOffset(); err == nil {
			spans = append(spans, span{start, start + int64(min(e.file.CompressedSize64, MaxZipped)), e.file.Name})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(spans); i++ {
		if spans[i].start < spans[i-1].end {
			a.add(Refused, codeOverlap, spans[i].name,
				"the entry shares its compressed data with another", "build the zip with `zip -ry`")
		}
	}
}

// checkTree refuses entries that would overwrite one another.
func (a archiveReader) checkTree() {
	byPath := make(pathIndex, len(a.entries))
	a.entries = slices.DeleteFunc(a.entries, func(e *entry) bool {
		duplicate := byPath[e.path]
		switch {
		case duplicate == nil:
			byPath[e.path] = e
		case duplicate.sum != e.sum || duplicate.isLink() != e.isLink():
			a.add(Refused, codeDuplicate, e.path,
				"the zip has this path twice, with different contents", "delete the zip before you build it again")
		default:
			duplicate.mode = e.mode // the later entry was added to correct the earlier one
		}
		return duplicate != nil
	})
	a.Files = len(a.entries)
	for _, e := range a.entries {
		if parent := byPath.inTheWayOf(e.path); parent != nil {
			a.add(Refused, codeEscapes, e.path,
				fmt.Sprintf("it would be written through %q, which is a link or a file", parent.path), "store it under its real path")
		}
	}
}
