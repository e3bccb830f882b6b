package zipcheck_test

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// expectDifference checks the words for a difference, and that the digests agree with them.
func expectDifference(t *testing.T, name string, before, after *zipcheck.Result, want string) {
	t.Helper()
	Equal(t, name, zipcheck.Compare(before, after).String(), want)
	Equal(t, name+": one digest", before.Digest == after.Digest, want == sameFiles)
	Equal(t, name+": a rezip", after.IsRezipOf(before, before.Digest), want == sameFiles)
}

const sameFiles = "the same files"

func TestBytecodeCountsByItsCode(t *testing.T) {
	first := string(Must(os.ReadFile("pyc/testdata/3.12-first.pyc"))(t))
	second := string(Must(os.ReadFile("pyc/testdata/3.12-second.pyc"))(t))
	for _, path := range []string{"python/__pycache__/a.cpython-312.pyc", "python/sourceless.pyc"} {
		changed := `changed "` + path + `"`
		for _, c := range []struct{ name, before, after, want string }{
			{name: "a second install", before: first, after: second, want: sameFiles},
			{name: "a constant", before: first, after: strings.Replace(first, "marker", "Marker", 1), want: changed},
			{name: "a checked hash", before: first, after: first[:4] + "\x03" + first[5:], want: changed},
			{name: "an unchecked hash", before: first, after: first[:4] + "\x01" + first[5:], want: changed},
			{name: "an unknown version", before: "\xff" + first[1:], after: "\xff" + second[1:], want: changed},
			{name: "trailing bytes", before: first + strings.Repeat("a", 2000), after: first + strings.Repeat("a", 2001), want: changed},
			{name: "a truncated file", before: first[:100], after: first, want: changed},
		} {
			build := func(body string) *zipcheck.Result {
				return check(sample.Zip(file{Name: "python/a.py"}, file{Name: path, Body: body}), zipcheck.Options{})
			}
			expectDifference(t, c.name, build(c.before), build(c.after), c.want)
		}
	}
}

func TestAnEmptyFolderCountsAndARepairKeepsIt(t *testing.T) {
	build := func(names string) *zipcheck.Result {
		files := []file{{Name: "./lib/a"}} // to be repaired
		for name := range strings.FieldsSeq(names) {
			files = append(files, file{Name: name})
			if strings.HasSuffix(name, "/") {
				files[len(files)-1].Mode = fs.ModeDir | 0o755
			}
		}
		checked := check(sample.Zip(files...), zipcheck.Options{})
		var repaired bytes.Buffer
		OK(t, checked.WriteRepaired(&repaired))
		expectDifference(t, "the repair of "+names, zipcheck.CheckPublished(reader(repaired.Bytes())), checked, sameFiles)
		return checked
	}
	for _, c := range []struct{ before, after, want string }{
		{after: "tmp/", want: `added "tmp/"`},
		{before: "tmp/", want: `removed "tmp/"`},
		{after: "./ lib/", want: sameFiles},
		{before: "a/b/", after: "a/ a/b/ a/b/", want: sameFiles},
		{before: "a/", after: "a/ a/b/", want: `added "a/b/"`},
		{before: "a/", after: "a/ a/file", want: `added "a/file"`},
		{before: "a/", after: "a", want: `added "a", removed "a/"`},
		{after: "a/ a-b/ li/", want: `added "a-b/", added "a/", added "li/"`},
		{after: "a/.DS_Store", want: `added "a/"`},
		{before: "a/", after: "a/ a/.DS_Store", want: sameFiles},
		{after: ".DS_Store __MACOSX/ __MACOSX/lib/ __MACOSX/lib/._a", want: sameFiles},
		{after: "a/__MACOSX/b/._c", want: `added "a/"`},
		{after: "lib/a/ lib/a/b/", want: sameFiles}, // a file is in the way
	} {
		expectDifference(t, c.before+" to "+c.after, build(c.before), build(c.after), c.want)
	}
}

func TestEachFixOfAModeIsAChange(t *testing.T) {
	unrepaired := func(zip []byte) *zipcheck.Result { return zipcheck.CheckPublished(reader(zip)) }
	two := func(folder string, a, b fs.FileMode) *zipcheck.Result {
		const script = "#!/bin/sh"
		return unrepaired(sample.Zip(file{Name: folder + "/a", Body: script, Mode: a}, file{Name: folder + "/b", Body: script, Mode: b}))
	}
	expectDifference(t, "one of two private files", two("lib", 0o600, 0o600), two("lib", 0o644, 0o600), `changed "lib/a"`)
	expectDifference(t, "one of two extensions",
		two("extensions", 0o644, 0o644), two("extensions", 0o755, 0o644), `changed "extensions/a"`)

	tool, runnable := file{Name: "tool", Body: "#!/bin/sh"}, file{Name: "tool", Body: "#!/bin/sh", Mode: 0o755}
	plain := unrepaired(sample.Zip(tool))
	const modeChanged = `changed the execute bit of "tool"`
	expectDifference(t, "a tool with no mode", unrepaired(rezip(windows, tool)), unrepaired(sample.Zip(runnable)),
		"no longer has the flaw no-mode")
	expectDifference(t, "an entry that is added again", plain, unrepaired(sample.Zip(tool, runnable)), modeChanged)
	expectDifference(t, "a bit that a repair adds", plain, check(rezip(windows, tool), zipcheck.Options{}), modeChanged)
}

func TestARecordCountsButForItsLinesAboutNotes(t *testing.T) {
	build := func(codeHash, noteHash string) *zipcheck.Result {
		record := "a.py,sha256=" + codeHash + ",1\na-1.dist-info/uv_cache.json,sha256=" + noteHash + ",1\n"
		return check(sample.Zip(file{Name: "python/a-1.dist-info/RECORD", Body: record}), zipcheck.Options{})
	}
	expectDifference(t, "a note", build("a", "a"), build("a", "b"), sameFiles)
	expectDifference(t, "a module", build("a", "a"), build("b", "a"), `changed "python/a-1.dist-info/RECORD"`)
}
