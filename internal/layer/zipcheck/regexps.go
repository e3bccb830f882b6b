package zipcheck

import (
	"regexp"
	"strings"
	"sync"
)

// A lazyRegexp is compiled when it is first used, since there are many and most commands check no zip.
// One that a table leaves out is nil, and matches nothing.
type lazyRegexp func() *regexp.Regexp

// lazyRegexps lets a test compile them all.
var lazyRegexps []lazyRegexp

// lazy is only for the package's variables.
func lazy(expression string) lazyRegexp {
	r := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	lazyRegexps = append(lazyRegexps, r)
	return r
}

func anyOf(expressions ...string) lazyRegexp { return lazy(strings.Join(expressions, "|")) }

// oneOf matches the whole of a name.
func oneOf(names ...string) lazyRegexp { return lazy(`^(` + strings.Join(names, "|") + `)$`) }

// MatchString reports whether s has a match.
func (r lazyRegexp) MatchString(s string) bool { return r != nil && r().MatchString(s) }

// FindStringSubmatch returns the first match and its groups, or nil.
func (r lazyRegexp) FindStringSubmatch(s string) []string {
	if r == nil {
		return nil
	}
	return r().FindStringSubmatch(s)
}
