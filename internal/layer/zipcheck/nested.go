package zipcheck

import (
	"archive/zip"
	"io"
	"slices"
	"strings"
)

// rereader reads an entry at any offset, by unpacking it again when it has to
// go back. archive/zip does that a few times to open a zip, so none is held in memory.
type rereader struct {
	file   *zip.File
	src    io.ReadCloser
	offset int64
}

func (r *rereader) ReadAt(p []byte, offset int64) (int, error) {
	if r.src == nil || offset < r.offset {
		src, err := r.file.Open()
		if err != nil {
			return 0, err
		}
		r.src, r.offset = src, 0
	}
	skipped, err := io.CopyN(io.Discard, r.src, offset-r.offset)
	r.offset += skipped
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(r.src, p)
	r.offset += int64(n)
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // ReadFull does not wrap it
		err = io.EOF
	}
	return n, err
}

// files returns the table of contents of an entry that is itself a zip, or nil.
func (e *entry) files() []*zip.File {
	archive, _ := openBounded(&rereader{file: e.file}, int64(e.file.UncompressedSize64))
	if archive == nil {
		return nil
	}
	return archive.File
}

var layerPath = lazy(`^(\./)?((python|nodejs|java|ruby|extensions|bin|lib)[/\\]|bootstrap$)`)

// checkZipInZip finds a layer that a CI system has zipped once more, as an artifact.
func (c layoutChecker) checkZipInZip() {
	isZip := func(e *entry) bool { return strings.HasSuffix(strings.ToLower(e.path), ".zip") }
	isOther := func(e *entry) bool { return !isZip(e) && !zipSidecar.MatchString(e.path) }
	i := slices.IndexFunc(c.entries, isZip)
	if i < 0 || slices.ContainsFunc(c.entries, isOther) || languageFolder.MatchString(c.entries[i].path) {
		return
	}
	// A layer may hold one zip of data, for its function to unpack.
	holdsALayer := slices.ContainsFunc(c.entries[i].files(), func(f *zip.File) bool { return layerPath.MatchString(f.Name) })
	c.add(c.options.severityIfUnusable(holdsALayer), codeZipInZip, c.entries[i].path,
		"the zip holds nothing but another zip, which Lambda does not unpack",
		"upload the inner zip; a CI system zips an artifact when it is downloaded")
}

var zipSidecar = lazy(`(?i)\.(sha\d+|md5|sig|asc)$|(^|/)(readme|sha\d+sums|checksums)[^/]*$`)

var agentManifest = lazy(`(?m)^Premain-Class:`)

// isJavaAgent reports whether the entry is a jar that -javaagent loads by its path.
func (e *entry) isJavaAgent() bool {
	if !strings.HasSuffix(e.path, ".jar") {
		return false
	}
	for _, f := range e.files() {
		if f.Name == "META-INF/MANIFEST.MF" {
			return agentManifest.MatchString(string(unpack(f, maxText)))
		}
	}
	return false
}
