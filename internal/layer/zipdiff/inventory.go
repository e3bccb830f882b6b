// Package zipdiff lists the packages in a layer's zip, and says how two zips
// differ. It runs nothing, and bounds what it reads.
package zipdiff

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/zipcheck"
)

// Limits for one zip. What is past them is reported as unread.
const (
	maxPackages = 20_000
	maxMetadata = 128 << 20 // in all
	maxUnpacked = 2 << 30   // to look into jars and programs
	maxName     = 200       // or version
	maxHeader   = 64 << 10  // what is read of a file that names its package at the top
	maxProblems = 100       // that are named
)

// unknown is the version of a package that does not give one.
const unknown = "unknown"

// A Package is one version of an installed package.
type Package struct {
	// Ecosystem is python, npm, gem, java or go.
	Ecosystem, Name, Version string
}

// Unread is a file that would have told more about the packages.
type Unread struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// An Inventory is the packages of a zip, and which files are theirs.
type Inventory struct {
	Packages map[Package]bool
	// Unread names the first of the UnreadCount files that could not be read.
	Unread      []Unread
	UnreadCount int

	zip    *zipcheck.Result
	files  map[string]zipcheck.File
	owners map[string]Package // of a file, or of a folder with all that is in it
}

// A reader fills an Inventory.
type reader struct {
	*Inventory
	ctx                context.Context
	metadata, unpacked int64 // bytes so far
}

// Read lists the packages of a zip that has a digest, and is still open. A
// package whose metadata cannot be read goes by its path, so that it does not look removed.
func Read(ctx context.Context, zip *zipcheck.Result) *Inventory {
	r := &reader{ctx: ctx, Inventory: &Inventory{
		Packages: map[Package]bool{}, zip: zip, files: map[string]zipcheck.File{}, owners: map[string]Package{},
	}}
	files := zip.Contents()
	for _, f := range files {
		r.files[f.Path] = f
	}
	for _, folder := range zip.EmptyFolders() {
		r.files[folder] = zipcheck.File{Path: folder} // so that it can have an owner
	}
	// Jars and programs come last, since those that belong to another package are not opened.
	for _, find := range []func(zipcheck.File){r.python, r.npm, r.gem, r.gemBuild, r.jar, r.goProgram} {
		for _, f := range files {
			if f.Target == "" {
				find(f)
			}
		}
	}
	return r.Inventory
}

// ownerNotIn returns the package that a file came or went with: one that the
// other zip lacks. A link in node_modules also goes with what it leads to.
func (inv *Inventory) ownerNotIn(other *Inventory, file string) (Package, bool) {
	if p, owned := inv.owner(file); owned && !other.Packages[p] {
		return p, true
	}
	target := inv.files[file].Target
	if target == "" || !strings.Contains(file, "node_modules/") {
		return Package{}, false
	}
	p, owned := inv.ownerAt(path.Join(path.Dir(file), target))
	return p, owned && !other.Packages[p]
}

// owner returns the package that a file belongs to, if the zip has that file.
func (inv *Inventory) owner(file string) (Package, bool) {
	if _, exists := inv.files[file]; !exists {
		return Package{}, false
	}
	if p, owned := inv.ownerAt(file); owned {
		return p, true
	}
	return inv.ownerAt(inv.zip.CachedSource(file)) // no installer lists bytecode that was compiled afterwards
}

func (inv *Inventory) ownerAt(file string) (Package, bool) {
	for {
		if p, ok := inv.owners[file]; ok {
			return p, true
		}
		slash := strings.LastIndexByte(file, '/')
		if slash < 0 {
			return Package{}, false
		}
		file = file[:slash]
	}
}

// add lists a package that a file tells of, as the owner of some paths.
func (r *reader) add(from zipcheck.File, p Package, owned ...string) {
	if p.Version == "" {
		p.Version = unknown
	}
	// A copy, so that the name does not keep its whole file in memory.
	p.Name = strings.Clone(text.Truncate(p.Name, maxName))
	p.Version = strings.Clone(text.Truncate(p.Version, maxName))
	if len(r.Packages) >= maxPackages && !r.Packages[p] {
		r.unread(from, fmt.Errorf("the zip has over %d packages", maxPackages))
		return
	}
	r.Packages[p] = true
	for _, place := range owned {
		r.owners[place] = p
	}
}

func (r *reader) unread(f zipcheck.File, err error) {
	name := text.Truncate(f.Path, 300)
	if last := len(r.Unread) - 1; last >= 0 && r.Unread[last].Path == name {
		return
	}
	r.UnreadCount++
	if len(r.Unread) < maxProblems {
		r.Unread = append(r.Unread, Unread{name, text.Truncate(err.Error(), 200)})
	}
}

// An opener is a file of the zip, or of a jar in it.
type opener interface {
	Open() (io.ReadCloser, error)
}

// readHead reads the start of a file.
func (r *reader) readHead(f opener, limit int64) (string, error) {
	if err := r.spendMetadata(0); err != nil {
		return "", err
	}
	src, err := f.Open()
	if err != nil {
		return "", err
	}
	defer src.Close()
	data, err := io.ReadAll(io.LimitReader(src, limit))
	r.metadata += int64(len(data))
	return strings.TrimPrefix(string(data), "\uFEFF"), err
}

// readWhole reads a file that is of no use in part.
func (r *reader) readWhole(f opener, limit int64) (string, error) {
	before := r.metadata
	data, err := r.readHead(f, limit+1)
	if r.metadata-before > limit {
		return "", fmt.Errorf("it is over %s", text.Size(limit))
	}
	return data, err
}

func (r *reader) spendMetadata(bytes int64) error {
	r.metadata += bytes
	if r.metadata > maxMetadata {
		return fmt.Errorf("the zip has over %s of metadata", text.Size(maxMetadata))
	}
	return r.spend(0)
}

// spend accounts for bytes that are about to be unpacked.
func (r *reader) spend(bytes int64) error {
	r.unpacked += bytes
	if r.ctx.Err() != nil {
		return errors.New("the time to read it ran out")
	}
	if r.unpacked > maxUnpacked {
		return fmt.Errorf("the zip's jars and programs take over %s of unpacking", text.Size(maxUnpacked))
	}
	return nil
}

// field returns a value from lines such as "Name: value". They end at an empty line.
func field(header, name string) string {
	for line := range strings.Lines(header) {
		if strings.TrimRight(line, "\r\n") == "" {
			break
		}
		key, value, _ := strings.Cut(line, ":")
		if strings.EqualFold(key, name) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
