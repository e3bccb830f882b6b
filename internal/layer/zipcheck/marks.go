package zipcheck

import (
	"archive/zip"
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

// A markReader reads the versions that a zip's files record.
type markReader struct {
	entries     fileTree
	outside     map[*entry][]string // the libraries that each ELF file needs of the runtime
	classesRead int
}

// versionIn returns the version that a pattern captures in the first of the texts that it matches.
func versionIn(pattern lazyRegexp, texts ...string) marked {
	for _, text := range texts {
		if match := pattern.FindStringSubmatch(text); match != nil {
			return marked{versionNumber(match[1]), versionNumber(match[1])}
		}
	}
	return marked{}
}

func inPath(expression string) func(*markReader, *entry) marked {
	pattern := lazy(expression)
	return func(_ *markReader, e *entry) marked { return versionIn(pattern, e.path) }
}

func linkedWith(expression string) func(*markReader, *entry) marked {
	pattern := lazy(expression)
	return func(r *markReader, e *entry) marked {
		if strings.Contains(e.path, ".cpython-") {
			return marked{} // only the Python in its name loads it
		}
		return versionIn(pattern, r.outside[e]...)
	}
}

// bytecode reads the magic number of a .pyc that has no source. Python ignores one beside its source.
func (r *markReader) bytecode(e *entry) marked {
	if path.Ext(e.path) != ".pyc" || moduleName(e.path) == "" || r.entries.find(strings.TrimSuffix(e.path, "c")) != nil {
		return marked{}
	}
	head := e.content(4)
	if len(head) < 4 || string(head[2:]) != "\r\n" {
		return marked{}
	}
	magic := int(binary.LittleEndian.Uint16(head))
	return marked{magic, magic}
}

// Bounds on reading classes: for a whole zip, and in passes over one jar.
const (
	maxClasses   = 300_000
	maxJarPasses = 6
)

// classes reads the major versions of a class, or of a jar's classes.
func (r *markReader) classes(e *entry) marked {
	files := []*zip.File{e.file}
	if path.Ext(e.path) == ".jar" {
		budget := maxJarPasses*int64(e.file.UncompressedSize64) + 1<<20
		jar, err := File{file: e.file}.OpenZip(func(bytes int64) error {
			if budget -= bytes; budget < 0 {
				return errBeyondLimits
			}
			return nil
		})
		if err != nil {
			return marked{}
		}
		files = jar.File
	}
	var versions []int
	for _, f := range files {
		// A JVM passes over the first kind if it is too new, and does not load the second from a class path.
		if path.Ext(f.Name) != ".class" || strings.Contains(f.Name, "META-INF/versions/") || path.Base(f.Name) == "module-info.class" {
			continue
		}
		version := 0 // what is not read may suit any runtime
		if r.classesRead++; r.classesRead <= maxClasses {
			if head := unpack(f, 8); len(head) == 8 && string(head[:4]) == "\xca\xfe\xba\xbe" {
				version = int(binary.BigEndian.Uint16(head[6:]))
			}
		}
		versions = append(versions, version)
	}
	if len(versions) == 0 {
		return marked{}
	}
	return marked{slices.Min(versions), slices.Max(versions)}
}
