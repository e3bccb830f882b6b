package zipcheck_test

import (
	"encoding/binary"
	"io/fs"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// pycBuiltAt is Python 3.12's header, and then the folder that pip compiled in.
func pycBuiltAt(flags, when uint32, folder string) string {
	header := []byte("\xcb\r\r\n")
	for _, word := range []uint32{flags, when, 6} {
		header = binary.LittleEndian.AppendUint32(header, word)
	}
	return string(header) + "pip-target-" + folder
}

func TestBytecodeIsACacheOnlyIfItsSourceDecides(t *testing.T) {
	const cache = "python/a/__pycache__/"
	for _, c := range []struct {
		name, source, bytecode string
		flags                  uint32
		isCache                bool
	}{
		{"by pip", "python/a/__init__.py", cache + "__init__.cpython-312.pyc", 0, true},
		{"a checked hash", "python/a/b.py", cache + "b.cpython-312.pyc", 3, true},
		{"optimised", "python/a/b.py", cache + "b.cpython-312.opt-2.pyc", 0, true},
		{"a dot in the name", "python/a/b.c.py", cache + "b.c.cpython-312.pyc", 0, true},
		{"at the top", "b.py", "__pycache__/b.cpython-312.pyc", 0, true},
		{"an unchecked hash", "python/a/b.py", cache + "b.cpython-312.pyc", 1, false},
		{"unknown flags", "python/a/b.py", cache + "b.cpython-312.pyc", 4, false},
		{"no source", "python/a/other.py", cache + "b.cpython-312.pyc", 0, false},
		{"a source in another folder", "python/b.py", cache + "b.cpython-312.pyc", 0, false},
		{"outside __pycache__", "python/a/b.py", "python/a/b.pyc", 0, false},
	} {
		bytecode := file{Name: c.bytecode, Body: pycBuiltAt(c.flags, 1700000000, "aaaa")}
		checked := check(sample.Zip(file{Name: c.source, Body: "x = 1\n"}, bytecode), zipcheck.Options{})
		Equal(t, c.name, checked.CachedSource(c.bytecode) == c.source, c.isCache)
	}
}

func TestPnpmsOwnStateCountsByItsPath(t *testing.T) {
	for name, same := range map[string]bool{
		"nodejs/node_modules/.modules.yaml":                 true,
		"nodejs/node_modules/.pnpm-workspace-state-v1.json": true,
		"nodejs/node_modules/a/.modules.yaml":               false,
		"nodejs/node_modules/.bin/semver":                   false,
	} {
		digest := func(body string) string {
			return check(sample.Zip(file{Name: name, Body: body}), zipcheck.Options{}).Digest
		}
		Equal(t, name+": one digest", digest("Monday") == digest("Tuesday"), same)
	}
}

func TestCompareNamesWhatDiffers(t *testing.T) {
	before := check(sample.Zip(
		file{Name: "a", Body: "1"}, file{Name: "b"}, file{Name: "d"}, file{Name: "e", Body: "a"},
		file{Name: "f.py"}, file{Name: "same"},
	), zipcheck.Options{})
	after := check(sample.Zip(
		file{Name: "a", Body: "2"}, file{Name: "c\n"}, file{Name: "d", Mode: 0o755},
		file{Name: "e", Body: "a", Mode: fs.ModeSymlink | 0o777},
		file{Name: "f.py"}, file{Name: "__pycache__/f.cpython-312.pyc", Body: pycBuiltAt(0, 1, "a")},
		file{Name: "same", Mode: 0o600},
	), zipcheck.Options{NoRepair: true})
	difference := zipcheck.Compare(before, after)
	Equal(t, "the changes", difference.Changes, []zipcheck.Change{
		{Path: "__pycache__/f.cpython-312.pyc", How: zipcheck.Added},
		{Path: "a", How: zipcheck.Changed},
		{Path: "b", How: zipcheck.Removed},
		{Path: "c\n", How: zipcheck.Added},
		{Path: "d", How: zipcheck.ModeChanged},
		{Path: "e", How: zipcheck.Changed},
	})
	Equal(t, "in words", difference.String(),
		`added "__pycache__/f.cpython-312.pyc", changed "a", removed "b", and 3 more, now has the flaw owner-only`)
}

func TestARepairThatIsNewMakesNoChange(t *testing.T) {
	tool := file{Name: "bin/tool", Body: "#!/bin/sh\n"}
	published := zipcheck.CheckPublished(reader(sample.Zip(tool)))
	isRezip := func(zip []byte, stored string) bool {
		return check(zip, zipcheck.Options{}).IsRezipOf(published, stored)
	}
	Equal(t, "an execute bit from restock", isRezip(rezip(windows, tool), "by an older rule"), true)
	tool.Mode = 0o755
	Equal(t, "an execute bit from the user", isRezip(sample.Zip(tool), "by an older rule"), false)

	published = zipcheck.CheckPublished(reader(sample.Zip(file{Name: "extensions/README", Body: "Notes", Mode: 0o755})))
	readme := sample.Zip(file{Name: "extensions/README", Body: "Notes"})
	Equal(t, "an execute bit that restock once gave", isRezip(readme, "by an older rule"), true)
	Equal(t, "an execute bit that the user takes away", isRezip(readme, published.Digest), false)

	flawed := sample.Zip(file{Name: "python/a.py", Mode: 0o600})
	published = zipcheck.CheckPublished(reader(flawed))
	Equal(t, "a flaw that was not known", isRezip(flawed, "by an older rule"), true)
	Equal(t, "a flaw that was left by choice", isRezip(flawed, published.Digest), false)
	Equal(t, "a flaw that the user mends", isRezip(sample.Zip(file{Name: "python/a.py"}), "by an older rule"), false)
}
