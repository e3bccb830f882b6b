package zipcheck

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
)

// A fingerprint is all that counts of an entry, besides its path.
type fingerprint struct {
	kind rune
	sum  [sha256.Size]byte
}

// The kinds of fingerprint. They are part of every stored digest.
const (
	kindFile       = 'f'
	kindExecutable = 'x'
	kindLink       = 'l'
	kindPathOnly   = 'p'
)

// digest hashes the content. It covers the flaws that stay unrepaired, so that
// the zip which fixes them counts as a change, and keeps them for Compare.
func (r *Result) digest(flaws []string) string {
	r.unrepaired = flaws
	h := sha256.New()
	for _, e := range r.entries {
		f := r.entries.fingerprint(e)
		fmt.Fprintf(h, "%c %x %d:%s\n", f.kind, f.sum, len(e.path), e.path)
	}
	fmt.Fprint(h, strings.Join(flaws, " "))
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}

func (t fileTree) fingerprint(e *entry) fingerprint {
	switch {
	case e.isLink():
		return fingerprint{kindLink, e.sum}
	case t.isCache(e), isInstallerNote(e.path):
		return fingerprint{kind: kindPathOnly}
	case e.executable:
		return fingerprint{kindExecutable, e.sum}
	}
	return fingerprint{kindFile, e.sum}
}

// cachePath captures the folder and the module of a/__pycache__/b.cpython-313.opt-1.pyc.
var cachePath = regexp.MustCompile(`^(.*/)?__pycache__/([^/]+?)\.[^./]+(?:\.opt-\w+)?\.pyc$`)

// isCache reports whether an entry is bytecode that only stands in for a source
// file in the zip. Its bytes hold a time and a build folder, and so differ in every build.
func (t fileTree) isCache(e *entry) bool {
	if !e.defersToSource {
		return false
	}
	match := cachePath.FindStringSubmatch(e.path)
	if match == nil {
		return false
	}
	source := t.find(match[1] + match[2] + ".py")
	return source != nil && !source.isLink()
}

// defersToSource reports whether head starts a .pyc that Python uses only while
// it matches its source (PEP 552). One with an unchecked hash runs whatever the source says.
func defersToSource(head []byte) bool {
	const headerSize, byTime, byCheckedHash = 16, 0b00, 0b11
	if len(head) < headerSize || string(head[2:4]) != "\r\n" {
		return false
	}
	flags := binary.LittleEndian.Uint32(head[4:])
	return flags == byTime || flags == byCheckedHash
}
