// Package zipdigest says which rule made the digest of a zip's content. Package zipcheck makes digests, and records keep them.
package zipdigest

import "strings"

// Prefix numbers the current rule, so that a digest by one rule never equals a digest by another.
const Prefix = "v2:"

// IsByCurrentRule reports whether a stored digest was made as one is now.
// Any other proves nothing, since earlier rules missed some changes.
func IsByCurrentRule(digest string) bool { return strings.HasPrefix(digest, Prefix) }

// WithoutRule returns a digest in the usual form, sha256:HEX, for showing it.
func WithoutRule(digest string) string { return strings.TrimPrefix(digest, Prefix) }
