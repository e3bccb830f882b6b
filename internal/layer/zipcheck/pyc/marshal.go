package pyc

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// Limits for one file.
const (
	maxDepth   = 2000 // marshal's own
	maxObjects = 500_000
)

// The types that the compiler writes, from CPython's Python/marshal.c.
const (
	typeNone               = 'N'
	typeFalse              = 'F'
	typeTrue               = 'T'
	typeEllipsis           = '.'
	typeInt                = 'i'
	typeLong               = 'l'
	typeFloat              = 'g'
	typeComplex            = 'y'
	typeBytes              = 's'
	typeString             = 'u'
	typeInterned           = 't'
	typeASCII              = 'a'
	typeASCIIInterned      = 'A'
	typeShortASCII         = 'z'
	typeShortASCIIInterned = 'Z'
	typeTuple              = '('
	typeSmallTuple         = ')'
	typeFrozenSet          = '>'
	typeSlice              = ':'
	typeCode               = 'c'
	typeRef                = 'r'

	// flagRef marks an object that a later typeRef may name. Which objects have it varies between runs.
	flagRef = 0x80
)

// A reader turns marshalled objects into values, in one pass. Once it has failed, its results mean nothing.
type reader struct {
	rest    []byte
	layout  []field
	failed  bool
	objects int
	// refs are the objects with flagRef, in the order in which they began. One that has not ended is zero.
	refs []value
	// content is a stack of the contents of the containers that have not ended.
	content []byte
}

func (r *reader) fail() value {
	r.failed, r.rest = true, nil
	return value{}
}

func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) uint8() int64 {
	if b := r.take(1); b != nil {
		return int64(b[0])
	}
	return 0
}

func (r *reader) int32() int64 {
	if b := r.take(4); b != nil {
		return int64(int32(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

func (r *reader) object(depth int) value {
	r.objects++
	if depth > maxDepth || r.objects > maxObjects {
		return r.fail()
	}
	first := byte(r.uint8())
	kind := first &^ flagRef
	switch kind { // Python ignores flagRef on these
	case typeNone, typeFalse, typeTrue, typeEllipsis:
		return value{kind}
	case typeRef:
		return r.reference()
	}
	if first&flagRef == 0 {
		return r.body(kind, depth)
	}
	index := len(r.refs)
	r.refs = append(r.refs, value{})
	v := r.body(kind, depth)
	r.refs[index] = v
	return v
}

func (r *reader) reference() value {
	index := r.int32()
	if index < 0 || index >= int64(len(r.refs)) || r.refs[index] == (value{}) {
		return r.fail()
	}
	return r.refs[index]
}

// body reads what follows a type. All forms of a string have one kind, and so do those of a tuple.
func (r *reader) body(kind byte, depth int) value {
	switch kind {
	case typeInt:
		return newValue(kind, r.take(4))
	case typeLong:
		return r.long()
	case typeFloat:
		return newValue(kind, r.take(8))
	case typeComplex:
		return newValue(kind, r.take(16))
	case typeBytes:
		return newValue(kind, r.take(r.int32()))
	case typeString, typeInterned:
		return newValue(typeString, r.take(r.int32()))
	case typeASCII, typeASCIIInterned:
		return r.ascii(r.int32())
	case typeShortASCII, typeShortASCIIInterned:
		return r.ascii(r.uint8())
	case typeTuple:
		return r.sequence(typeTuple, r.int32(), depth)
	case typeSmallTuple:
		return r.sequence(typeTuple, r.uint8(), depth)
	case typeSlice:
		return r.sequence(kind, 3, depth)
	case typeFrozenSet:
		return r.set(r.int32(), depth)
	case typeCode:
		return r.code(depth)
	}
	return r.fail()
}

// long reads a count, which has the number's sign, and that many digits of two bytes.
func (r *reader) long() value {
	whole := r.rest
	digits := r.int32()
	r.take(2 * max(digits, -digits))
	return newValue(typeLong, whole[:len(whole)-len(r.rest)])
}

// ascii fails on any other byte, which Python would take for Latin-1 and not for UTF-8.
func (r *reader) ascii(length int64) value {
	text := r.take(length)
	if slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return r.fail()
	}
	return newValue(typeString, text)
}

func (r *reader) sequence(kind byte, length int64, depth int) value {
	if length < 0 {
		return r.fail()
	}
	start := len(r.content)
	for ; length > 0 && !r.failed; length-- {
		r.push(r.object(depth + 1))
	}
	return r.pop(kind, start)
}

// set sorts the members, since their order follows the hash seed before Python 3.11.
func (r *reader) set(length int64, depth int) value {
	if length < 0 {
		return r.fail()
	}
	var members []value
	for ; length > 0 && !r.failed; length-- {
		members = append(members, r.object(depth+1))
	}
	slices.SortFunc(members, compareValues)
	start := len(r.content)
	for _, member := range members {
		r.push(member)
	}
	return r.pop(typeFrozenSet, start)
}

func (r *reader) code(depth int) value {
	start := len(r.content)
	for _, f := range r.layout {
		switch f {
		case number:
			r.content = append(r.content, r.take(4)...)
		case object:
			r.push(r.object(depth + 1))
		case filename: // it is left out only here, so a constant that refers to it still counts
			if r.object(depth+1).kind() != typeString {
				return r.fail()
			}
		}
	}
	return r.pop(typeCode, start)
}

func (r *reader) push(v value) { r.content = v.appendTo(r.content) }

// pop ends the container whose content began at start.
func (r *reader) pop(kind byte, start int) value {
	v := newValue(kind, r.content[start:])
	r.content = r.content[:start]
	return v
}
