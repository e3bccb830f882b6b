package zipcheck

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/restock/restock/internal/base/zipdigest"
	"github.com/restock/restock/internal/layer/zipcheck/pyc"
)

// A fingerprint is all that counts of an entry, besides its path.
type fingerprint struct {
	kind rune
	sum  [sha256.Size]byte
}

// The kinds of fingerprint. They are part of every stored digest.
const (
	kindFile             = 'f'
	kindExecutable       = 'x'
	kindMasked           = 'm'
	kindMaskedExecutable = 'M'
	kindLink             = 'l'
	kindPathOnly         = 'p'
	kindEmptyFolder      = 'd'
)

// digest hashes the content. It covers each flaw that stays unrepaired, so that the zip which fixes one counts as a change.
// A new way to hash takes a new zipdigest.Prefix.
func (r *Result) digest() string {
	h := sha256.New()
	for _, e := range r.entries {
		fmt.Fprint(h, e.fingerprint().line(e.path))
	}
	for _, folder := range r.emptyFolders {
		fmt.Fprint(h, fingerprint{kind: kindEmptyFolder}.line(folder))
	}
	for _, left := range r.unrepaired {
		fmt.Fprintf(h, "! %s %d:%s\n", left.code, len(left.path), left.path)
	}
	return fmt.Sprintf("%ssha256:%x", zipdigest.Prefix, h.Sum(nil))
}

func (f fingerprint) line(path string) string {
	return fmt.Sprintf("%c %x %d:%s\n", f.kind, f.sum, len(path), path)
}

func (e *entry) fingerprint() fingerprint {
	switch {
	case e.isLink():
		return e.byBytes()
	case isInstallerNote(e.path):
		return fingerprint{kind: kindPathOnly}
	case e.maskedSum == nil:
		return e.byBytes()
	case e.executable:
		return fingerprint{kindMaskedExecutable, *e.maskedSum}
	}
	return fingerprint{kindMasked, *e.maskedSum}
}

// A maskingHash hashes a whole file without what differs between builds, or reports that it cannot.
type maskingHash func(file []byte) (sum [sha256.Size]byte, ok bool)

// maxMasked bounds what is held in memory for a maskingHash. A larger file counts by its bytes.
const maxMasked = pyc.MaxSize

// maskingHash returns nil for an entry that has nothing to mask.
func (e *entry) maskingHash() maskingHash {
	switch {
	case e.file.UncompressedSize64 > maxMasked:
		return nil
	case strings.HasSuffix(e.path, ".pyc"):
		return pyc.Sum
	case listsInstallerNotes(e.path):
		return func(file []byte) ([sha256.Size]byte, bool) { return sha256.Sum256(maskInstallerNotes(file)), true }
	}
	return nil
}

func (e *entry) byBytes() fingerprint {
	switch {
	case e.isLink():
		return fingerprint{kindLink, e.sum}
	case e.executable:
		return fingerprint{kindExecutable, e.sum}
	}
	return fingerprint{kindFile, e.sum}
}

// cachePath captures the folder and the module of a/__pycache__/b.cpython-313.opt-1.pyc.
var cachePath = lazy(`^(.*/)?__pycache__/([^/]+?)\.[^./]+(?:\.opt-\w+)?\.pyc$`)

// cachedSource returns the file in the zip that Python checks this bytecode against, or nil.
func (t fileTree) cachedSource(e *entry) *entry {
	if !e.defersToSource || e.isLink() {
		return nil
	}
	match := cachePath.FindStringSubmatch(e.path)
	if match == nil {
		return nil
	}
	source := t.find(match[1] + match[2] + ".py")
	if source == nil || source.isLink() {
		return nil
	}
	return source
}
