package zipcheck

import (
	"archive/zip"
	"crypto/sha256"
	"io"
	"io/fs"
	"slices"
	"strings"
)

// entry is a file or link, under the path it will be published with.
type entry struct {
	file       *zip.File
	path       string
	mode       fs.FileMode // with no permissions if the zip has none
	executable bool
	sum        [sha256.Size]byte
	target     string // of a link
	format     format

	// maskedSum stands in for sum in a file that says when or where it was built, and leaves that out.
	maskedSum *[sha256.Size]byte

	defersToSource bool     // it starts like bytecode that Python checks against its source
	linkage        *linkage // of an ELF file for one of Lambda's CPUs, if it could be read
}

func (e *entry) isLink() bool { return e.mode&fs.ModeSymlink != 0 }

// content unpacks up to limit bytes of the entry again. It is for the few small
// files that a check must look into, and which have been read without error.
func (e *entry) content(limit int64) []byte { return unpack(e.file, limit) }

// maxText is the largest file that is read as text.
const maxText = 1 << 20

// text returns a small text file without a BOM and with LF line ends. It is empty for any other file.
func (e *entry) text() string {
	if e.file.UncompressedSize64 > maxText {
		return ""
	}
	text := string(e.content(maxText))
	if strings.ContainsRune(text, 0) {
		return "" // PyTorch's models are named .pth too
	}
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// unpack returns up to limit bytes of a file, or as many as can be read.
func unpack(file *zip.File, limit int64) []byte {
	src, err := file.Open()
	if err != nil {
		return nil
	}
	defer src.Close()
	data, _ := io.ReadAll(io.LimitReader(src, limit))
	return data
}

// A fileTree is a zip's files and links, sorted by path. It has no folders and no junk.
type fileTree []*entry

// find returns the file or link at a path, or nil.
func (t fileTree) find(path string) *entry {
	i, found := slices.BinarySearchFunc(t, path, func(e *entry, path string) int { return strings.Compare(e.path, path) })
	if !found {
		return nil
	}
	return t[i]
}

// under returns the entries whose paths start with a prefix, such as "python/".
func (t fileTree) under(prefix string) []*entry {
	first, _ := slices.BinarySearchFunc(t, prefix, func(e *entry, prefix string) int { return strings.Compare(e.path, prefix) })
	count, _ := slices.BinarySearchFunc(t[first:], prefix, func(e *entry, prefix string) int {
		if strings.HasPrefix(e.path, prefix) {
			return -1
		}
		return 1
	})
	return t[first : first+count]
}
