package zipcheck

import "testing"

func TestEveryRegexpCompiles(t *testing.T) {
	if len(lazyRegexps) == 0 {
		t.Fatal("none is listed")
	}
	for _, r := range lazyRegexps {
		r() // it panics on a bad one
	}
}
