package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/restock/restock/internal/service/status"
)

// stateInSource matches where package status declares a state, or sets one to a literal.
var stateInSource = regexp.MustCompile(`(?:\bstate[A-Z]\w* +=|\bState:|\.State\b[^="]*=[^"]*) "([a-z -]+)"`)

func TestEveryStateInTheSourceIsDescribed(t *testing.T) {
	files, err := filepath.Glob("../../service/status/*.go")
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(source)) {
			match := stateInSource.FindStringSubmatch(line)
			if match == nil {
				continue
			}
			found++
			if !slices.ContainsFunc(status.States(), func(s status.StateMeaning) bool { return s.State == match[1] }) {
				t.Errorf("%s has the state %q, which status.States lacks", file, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no state in the source")
	}
}
