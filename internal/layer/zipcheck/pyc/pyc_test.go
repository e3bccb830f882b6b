package pyc

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.ReadFile(filepath.Join("testdata", name+".pyc"))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func mustSum(t *testing.T, file []byte) [32]byte {
	t.Helper()
	sum, ok := Sum(file)
	if !ok {
		t.Fatalf("%.200q was not read", file)
	}
	return sum
}

var versions = []string{"3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"}

func TestRealBytecodeCountsByAllButItsStampAndFileName(t *testing.T) {
	for _, version := range versions {
		first, second := load(t, version+"-first"), load(t, version+"-second")
		want := mustSum(t, first)
		if bytes.Equal(first, second) || mustSum(t, second) != want {
			t.Errorf("%s: two builds must have different bytes and one sum", version)
		}
		const name = "/first/sample.py"
		nameAt := bytes.Index(first, []byte(name))
		for i := range first {
			changed := bytes.Clone(first)
			changed[i] ^= 1
			masked := stampAt <= i && i < headerSize || nameAt <= i && i < nameAt+len(name)
			// A changed reference may name an equal object, or be a co_filename that names another string.
			isRef := i > headerSize && first[i-1] == typeRef
			onlyInterned := first[i]&^flagRef|1 == typeString && bytes.HasPrefix(first[i+1:], []byte(le(2)+"é"))
			if sum, _ := Sum(changed); (sum == want) != (masked || onlyInterned) && !isRef {
				t.Errorf("%s: byte %d is masked: %v, want %v", version, i, sum == want, masked)
			}
			if _, ok := Sum(first[:i]); ok {
				t.Errorf("%s: its first %d bytes were read", version, i)
			}
		}
	}
}

func TestHowAFileIsCheckedCounts(t *testing.T) {
	sum := func(flags, stamp byte) [32]byte {
		file := load(t, "3.12-first")
		file[flagsAt], file[stampAt] = flags, stamp
		return mustSum(t, file)
	}
	distinct := map[[32]byte]bool{
		sum(byTime, 1): true, sum(byUncheckedHash, 1): true, sum(byCheckedHash, 1): true, sum(byCheckedHash, 2): true,
	}
	if len(distinct) != 4 {
		t.Errorf("three ways to check and a stale hash give %d sums", len(distinct))
	}
	if sum(byUncheckedHash, 1) != sum(byUncheckedHash, 2) {
		t.Error("a hash that Python does not check counts")
	}
}

func le(n int) string { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

// module is a file of Python 3.12 with these marshalled constants and file name.
func module(consts, filename string) []byte {
	const empty = "z\x00"
	code := "c" + strings.Repeat(le(0), 5) + empty + consts + empty + empty + empty + filename + empty + empty + le(1) + empty + empty
	return []byte("\xcb\r\r\n" + strings.Repeat(le(0), 3) + code)
}

func TestOnlyTheObjectsCount(t *testing.T) {
	for _, c := range []struct {
		name, a, b string
		same       bool
	}{
		{name: "the flag for references", a: "z\x01a", b: "\xfa\x01a", same: true},
		{name: "interning", a: "z\x01a", b: "Z\x01a", same: true},
		{name: "forms of a string", a: ")\x03z\x01az\x01az\x01a", b: ")\x03u" + le(1) + "at" + le(1) + "aA" + le(1) + "a", same: true},
		{name: "forms of a tuple", a: ")\x01N", b: "(" + le(1) + "N", same: true},
		{name: "a reference or a copy", a: ")\x02z\x01az\x01a", b: ")\x02\xfa\x01ar" + le(0), same: true},
		{name: "None takes no reference", a: ")\x03Nz\x01az\x01a", b: ")\x03\xce\xfa\x01ar" + le(0), same: true},
		{name: "a set's order", a: ">" + le(2) + "z\x01aN", b: ">" + le(2) + "Nz\x01a", same: true},
		{name: "a tuple's order", a: ")\x02TF", b: ")\x02FT"},
		{name: "what a reference names", a: ")\x03\xfa\x01a\xfa\x01br" + le(0), b: ")\x03\xfa\x01a\xfa\x01br" + le(1)},
		{name: "bytes or a string", a: "s" + le(1) + "a", b: "z\x01a"},
		{name: "a set or a tuple", a: ">" + le(1) + "N", b: ")\x01N"},
		{name: "nesting", a: ")\x02)\x01NN", b: ")\x01)\x02NN"},
		{name: "a zero at the end", a: "z\x01a", b: "z\x02a\x00"},
		{name: "a sign", a: "l" + le(1) + "\x01\x00", b: "l" + le(-1) + "\x01\x00"},
	} {
		if same := mustSum(t, module(c.a, "z\x00")) == mustSum(t, module(c.b, "z\x00")); same != c.same {
			t.Errorf("%s: one sum is %v", c.name, same)
		}
	}
}

func TestAConstantThatEqualsTheFileNameCounts(t *testing.T) {
	if mustSum(t, module("\xfa\x01a", "r"+le(0))) == mustSum(t, module("\xfa\x01b", "r"+le(0))) {
		t.Error("a constant that the file name refers to is masked")
	}
	holding := func(name string) []byte {
		inner := module("N", "\xfa\x01"+name)[headerSize:]
		return module(")\x02"+string(inner)+"r"+le(0), "r"+le(0))
	}
	if mustSum(t, holding("a")) == mustSum(t, holding("b")) {
		t.Error("a constant that refers to the file name is masked")
	}
}

func TestWhatCannotBeReadHasNoSum(t *testing.T) {
	good := module("N", "z\x00")
	for name, file := range map[string][]byte{
		"an unknown magic":        append([]byte{0xff}, good[1:]...),
		"unknown flags":           bytes.Replace(good, []byte("\n\x00"), []byte("\n\x04"), 1),
		"trailing bytes":          append(bytes.Clone(good), 'N'),
		"no code":                 append(bytes.Clone(good[:headerSize]), 'N'),
		"a number as file name":   module("N", "i"+le(1)),
		"a list":                  module("["+le(0), "z\x00"),
		"Latin-1 as ASCII":        module("z\x02é", "z\x00"),
		"a cycle":                 module("\xa9\x01r"+le(0), "z\x00"),
		"a reference to nothing":  module("r"+le(0), "z\x00"),
		"a negative tuple length": module("("+le(-1), "z\x00"),
		"a negative set length":   module(">"+le(-1), "z\x00"),
		"a length past the end":   module("("+le(1<<31-1), "z\x00"),
		"too deep":                module(strings.Repeat(")\x01", maxDepth)+"N", "z\x00"),
		"too many objects":        module("("+le(maxObjects)+strings.Repeat("N", maxObjects), "z\x00"),
		"too large":               module("s"+le(MaxSize)+strings.Repeat("a", MaxSize), "z\x00"),
	} {
		if _, ok := Sum(file); ok {
			t.Errorf("%s was read", name)
		}
	}
}

func TestReferencesAreNotExpanded(t *testing.T) {
	doubled := func(leaf string) []byte {
		const times = 200
		consts := "(" + le(times+1) + "\xfa\x01" + leaf
		for i := range times {
			consts += "\xa9\x02r" + le(i) + "r" + le(i)
		}
		return module(consts, "z\x00")
	}
	if mustSum(t, doubled("a")) == mustSum(t, doubled("b")) {
		t.Error("the leaf does not count")
	}
}

func FuzzSum(f *testing.F) {
	for _, version := range versions {
		f.Add(load(f, version+"-first"))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		want, ok := Sum(file)
		if !ok {
			return
		}
		if _, ok := Sum(append(bytes.Clone(file), 'N')); ok {
			t.Error("it is read with a trailing byte")
		}
		restamped := bytes.Clone(file)
		restamped[stampAt]++
		if (mustSum(t, restamped) == want) == (file[flagsAt] == byCheckedHash) {
			t.Error("a stamp must count only if it is a checked hash")
		}
	})
}
