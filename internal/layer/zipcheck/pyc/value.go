package pyc

import (
	"bytes"
	"crypto/sha256"
)

// A value stands for an object, however it was marshalled. It is a kind, a length, and the
// object's content or a hash of it. Its size is fixed, so a reference to a large object costs no more than any other.
type value [2 + sha256.Size]byte

// hashed is the length of a value whose content did not fit.
const hashed = 0xff

func newValue(kind byte, content []byte) value {
	v := value{kind, hashed}
	if len(content) > sha256.Size {
		sum := sha256.Sum256(content)
		content = sum[:]
	} else {
		v[1] = byte(len(content))
	}
	copy(v[2:], content)
	return v
}

func (v value) kind() byte { return v[0] }

// appendTo adds the value to the content of the object that holds it.
func (v value) appendTo(content []byte) []byte {
	return append(content, v[:2+min(v[1], sha256.Size)]...)
}

func compareValues(a, b value) int { return bytes.Compare(a[:], b[:]) }
