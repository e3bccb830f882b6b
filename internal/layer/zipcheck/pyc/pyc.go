// Package pyc hashes a file of Python bytecode by what Python would run, so that two builds of one source agree.
package pyc

import (
	"crypto/sha256"
	"encoding/binary"
)

// MaxSize is the largest file that Sum reads.
const MaxSize = 16 << 20

// A file starts with its magic, flags that say how it is checked, and a stamp of its source (PEP 552).
const (
	flagsAt    = 4
	stampAt    = 8
	headerSize = 16
)

// The flags.
const (
	byTime          = 0b00
	byUncheckedHash = 0b01
	byCheckedHash   = 0b11
)

func readHeader(file []byte) (magic uint16, flags uint32, ok bool) {
	if len(file) < headerSize || string(file[2:flagsAt]) != "\r\n" {
		return 0, 0, false
	}
	flags = binary.LittleEndian.Uint32(file[flagsAt:])
	return binary.LittleEndian.Uint16(file), flags, flags == byTime || flags == byUncheckedHash || flags == byCheckedHash
}

// DefersToSource reports whether head starts a file that Python uses only while
// it matches its source. One with an unchecked hash runs whatever the source says.
func DefersToSource(head []byte) bool {
	_, flags, ok := readHeader(head)
	return ok && flags != byUncheckedHash
}

// Sum hashes a file's magic, how it is checked, and its code without co_filename.
// It reports false for a file that is of an unknown version, malformed, or past a limit.
//
// Of the stamps, only a checked hash counts. It is the same in every build of one
// source, and it decides whether Python uses the file.
func Sum(file []byte) (sum [sha256.Size]byte, ok bool) {
	magic, flags, ok := readHeader(file)
	layout := layouts[magic]
	if !ok || layout == nil || len(file) > MaxSize {
		return sum, false
	}
	counted := file[:stampAt]
	if flags == byCheckedHash {
		counted = file[:headerSize]
	}
	r := reader{rest: file[headerSize:], layout: layout}
	code := r.object(0)
	if r.failed || len(r.rest) > 0 || code.kind() != typeCode {
		return sum, false
	}
	return sha256.Sum256(append(code.appendTo(nil), counted...)), true
}
