package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("../../../docs", name))
		if err != nil {
			t.Errorf("%v; run `make reference`", err)
		} else if !bytes.Equal(got, want) {
			t.Errorf("docs/%s is stale; run `make reference`", name)
		}
	}
}
