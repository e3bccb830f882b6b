package tags

import (
	"slices"
	"strings"
)

// movingWords mark a tag that is built again and again, although it has a full version.
var movingWords = []string{"snapshot", "nightly", "dev", "latest"}

// IsRelease reports whether a tag has a full version, as v2.12.4 and 1.2.3-alpine do, and so is not expected to move.
// A shorter version, such as 1.36, usually follows its newest patch.
func IsRelease(tag string) bool {
	m := dottedPattern.FindStringSubmatch(tag)
	if m == nil || strings.Count(m[1], ".") < 2 {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(m[2]), func(r rune) bool { return strings.ContainsRune("-_.", r) })
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(movingWords, word) })
}
