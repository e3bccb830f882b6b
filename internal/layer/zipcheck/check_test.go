package zipcheck_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

type file = sample.File

var (
	x86   = "\x7fELF" + strings.Repeat("\x00", 14) + "\x3e\x00"
	arm   = "\x7fELF" + strings.Repeat("\x00", 14) + "\xb7\x00"
	macOS = "\xcf\xfa\xed\xfe" + strings.Repeat("\x00", 16)
	clean = []file{{Name: "bin/tool", Body: "#!/bin/sh", Mode: 0o755}, {Name: "extensions/agent", Body: x86 + "x", Mode: 0o755}, {Name: "python/pkg/__init__.py", Body: "a"}}
)

func check(data []byte, o zipcheck.Options) *zipcheck.Result {
	result := zipcheck.Check(bytes.NewReader(data), int64(len(data)), o)
	for _, f := range result.Findings {
		if !fitsItsVerdict(f, o) {
			panic(fmt.Sprintf("%s has the severity %s, which its verdict in kinds.go rules out", f.Code, f.Severity))
		}
	}
	return result
}

func codes(r *zipcheck.Result) []string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, string(f.Severity)+" "+f.Code)
	}
	return slices.Sorted(slices.Values(all))
}

// rezip writes files as some other tool would.
func rezip(change func(*zip.FileHeader), files ...file) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, f := range sample.Must(zip.NewReader(reader(sample.Zip(files...)))).File {
		header := f.FileHeader
		change(&header)
		sample.Must(io.Copy(sample.Must(w.CreateRaw(&header)), sample.Must(f.OpenRaw())))
	}
	sample.Must(0, w.Close())
	return buf.Bytes()
}

func reader(data []byte) (*bytes.Reader, int64) { return bytes.NewReader(data), int64(len(data)) }

func windows(h *zip.FileHeader) {
	h.Name, h.CreatorVersion, h.ExternalAttrs = strings.ReplaceAll(h.Name, "/", `\`), 20, 0x20
}

func TestTheDigestCoversContentAndNothingElse(t *testing.T) {
	link := file{Name: "lib/a", Body: "b", Mode: fs.ModeSymlink | 0o777}
	base := append(slices.Clone(clean), link)
	digest := func(files ...file) string { return check(sample.Zip(files...), zipcheck.Options{}).Digest }
	want := digest(base...)

	reversed := slices.Clone(base)
	slices.Reverse(reversed)
	litter := append(slices.Clone(base), file{Name: "python/", Mode: fs.ModeDir | 0o755}, file{Name: "__MACOSX/python/._pkg", Body: "x"}, file{Name: "python/.DS_Store", Body: "x"})
	Equal(t, "digests of the same content", []string{
		digest(reversed...), digest(litter...), check(sample.ZipAt(time.Unix(1e9, 0), base...), zipcheck.Options{}).Digest,
		digest(clean[0], clean[1], file{Name: clean[2].Name, Body: "a", Mode: 0o664}, link),
	}, slices.Repeat([]string{want}, 4))

	for name, other := range map[string][]file{
		"a path":          {{Name: "python/pkg/b.py", Body: "a"}, link},
		"a byte":          {{Name: clean[2].Name, Body: "b"}, link},
		"the execute bit": {{Name: clean[2].Name, Body: "a", Mode: 0o755}, link},
		"a link's target": {clean[2], {Name: "lib/a", Body: "c", Mode: link.Mode}},
		"a link's kind":   {clean[2], {Name: "lib/a", Body: "b"}},
	} {
		if digest(append(other, clean[:2]...)...) == want {
			t.Errorf("changing %s keeps the digest", name)
		}
	}
}

func TestRepairsGiveTheCleanZipsDigest(t *testing.T) {
	want := check(sample.Zip(clean...), zipcheck.Options{Architectures: []string{"x86_64"}})
	Equal(t, "findings of the clean zip", codes(want), nil)
	for _, c := range []struct {
		want   string
		change func(*zip.FileHeader)
	}{
		{"backslashes no-mode not-executable", windows},
		{"dot-slash", func(h *zip.FileHeader) { h.Name = "./" + h.Name }},
		{"no-mode not-executable", func(h *zip.FileHeader) { h.ExternalAttrs = 0 }},
		{"owner-only", func(h *zip.FileHeader) { h.SetMode(h.Mode() & 0o700) }},
		{"not-executable", func(h *zip.FileHeader) {
			if h.Name == "extensions/agent" {
				h.SetMode(0o644)
			}
		}},
	} {
		got := check(rezip(c.change, clean...), zipcheck.Options{Architectures: []string{"x86_64"}})
		Equal(t, "repairs", strings.ReplaceAll(strings.Join(codes(got), " "), "repaired ", ""), c.want)
		var repaired bytes.Buffer
		OK(t, got.WriteRepaired(&repaired))
		again := check(repaired.Bytes(), zipcheck.Options{Architectures: []string{"x86_64"}})
		Equal(t, c.want+": findings after the repair", codes(again), nil)
		Equal(t, c.want+": digests", []string{got.Digest, again.Digest}, []string{want.Digest, want.Digest})
	}
}

func TestWhatIsNotRepairedIsRefusedOrCountsAsOtherContent(t *testing.T) {
	broken := rezip(windows, clean[2])
	Equal(t, "with repair off", codes(check(broken, zipcheck.Options{NoRepair: true})), []string{"error backslashes", "warning no-mode"})
	if check(broken, zipcheck.Options{NoRepair: true, WarnOnly: true}).Digest == check(sample.Zip(clean[2]), zipcheck.Options{}).Digest {
		t.Error("uploading the corrected zip would publish nothing")
	}
	signed := check(sample.Zip(file{Name: "META_INF/aws_signer_signature_v1.0.SF", Body: "x"}, file{Name: "bootstrap", Body: "#!"}), zipcheck.Options{})
	Equal(t, "a signed zip", codes(signed), []string{"error not-executable"})
	Contains(t, signed.Findings, "never rewritten")
}

func TestRefusals(t *testing.T) {
	good, one := sample.Zip(clean...), file{Name: "python/a.py", Body: "payload"}
	var many []file
	for i := range zipcheck.MaxEntries + 1 {
		many = append(many, file{Name: fmt.Sprint(i)})
	}
	named := func(name string) []byte { return sample.Zip(file{Name: name, Body: "x"}) }
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "the file is empty"},
		{[]byte("<html>Access Denied</html>"), "not a zip"},
		{[]byte("\x1f\x8b\x08 and so on"), "gzip"},
		{good[:len(good)/2], "truncated"},
		{sample.Zip(), "has no files"},
		{sample.Zip(file{Name: "python/", Mode: fs.ModeDir | 0o755}, file{Name: ".DS_Store"}), "has no files"},
		{bytes.Replace(sample.Zip(one), []byte("payload"), []byte("PAYLOAD"), 1), `"python/a.py": the entry is corrupt: its CRC`},
		{rezip(func(h *zip.FileHeader) { h.Flags |= 1 }, one), `"python/a.py": the entry is encrypted; zip it without`},
		{rezip(func(h *zip.FileHeader) { h.Method = 12 }, one), "compression method 12"},
		{rezip(func(h *zip.FileHeader) { h.UncompressedSize64 = 2 }, one), "is corrupt"},
		{rezip(func(h *zip.FileHeader) { h.UncompressedSize64 = zipcheck.MaxUnzipped }, one, file{Name: "python/torch/a.so"}), `largest parts are "python/a.py" (250 MiB), "python/torch" (250 MiB)`},
		{named("../a"), `"../a": the path escapes`},
		{named("/etc/a"), "escapes"},
		{named(`..\a`), "escapes"},
		{named(`C:\a`), "escapes"},
		{sample.Zip(one, file{Name: "python/a.py", Body: "other"}), "this path twice"},
		{sample.Zip(file{Name: "a", Body: "/etc", Mode: fs.ModeSymlink | 0o777}, file{Name: "a/b"}), `written through "a"`},
		{sample.Zip(many...), "more than 100000 entries"},
	} {
		// These stay refusals under `checks: warn`.
		Contains(t, check(c.data, zipcheck.Options{WarnOnly: true}).Lines(zipcheck.Refused), c.want)
	}
	Contains(t, zipcheck.Check(nil, zipcheck.MaxZipped+1, zipcheck.Options{}).Lines(zipcheck.Refused), "the zip is 300 MiB")
}

// tree is a layer, as paths with an optional =content.
func tree(paths string) []byte {
	bodies := map[string]string{"x86": x86, "arm": arm, "mac": macOS, "win": "MZ" + x86, "sh": "#!/bin/sh"}
	var files []file
	for path := range strings.FieldsSeq(paths) {
		name, body, _ := strings.Cut(path, "=")
		f := file{Name: name, Body: bodies[body]}
		if target, isLink := strings.CutPrefix(body, ">"); isLink {
			f.Body, f.Mode = target, fs.ModeSymlink|0o777
		} else if body != "" {
			f.Mode = 0o755
		}
		files = append(files, f)
	}
	return sample.Zip(files...)
}

func declare(runtimes string) zipcheck.Options {
	return zipcheck.Options{Runtimes: strings.Fields(runtimes), Architectures: []string{"arm64"}}
}

func TestContradictionsAreRefusedOnlyWhenSomethingIsDeclared(t *testing.T) {
	for _, c := range []struct{ runtimes, paths, code string }{
		{"python3.13", "requests/__init__.py", "misplaced"},
		{"python3.13", "requests/__init__.py requests-2.dist-info/RECORD bin/normalizer=sh", "misplaced"},
		{"python3.13", "build/python/a.py", "misplaced"},
		{"python3.13", "python/lib/python3.13/requests/__init__.py", "misplaced"},
		{"nodejs22.x", "nodejs/app/node_modules/a/index.js", "misplaced"},
		{"python3.13", "Python/a.py", "misplaced"},
		{"python3.13", "python/Lib/site-packages/a.py", "misplaced"},
		{"python3.13", "lib/python3.13/site-packages/a.py", "misplaced"},
		{"python3.13", "python/lib/python3.11/site-packages/a.py", "wrong-version"},
		{"python3.12 python3.13", "python/lib/python3.12/site-packages/a.py", "wrong-version"},
		{"python3.13", "python/p/_c.cpython-311-aarch64-linux-gnu.so=arm", "wrong-abi"},
		{"python3.13", "python/p/_c.abi3.so=x86", "wrong-architecture"},
		{"python3.13", "python/p/_c.abi3.so=arm python/q/_c.abi3.so=x86", "wrong-architecture"},
		{"python3.13", "python/p/_c.abi3.so=mac", "wrong-os"},
		{"python3.13", "python/p/_c.pyd=win", "wrong-os"},
		{"nodejs22.x", "node_modules/a/index.js", "misplaced"},
		{"nodejs22.x", "nodejs/node18/node_modules/a/index.js", "wrong-version"},
		{"nodejs22.x", "nodejs/node_modules/@esbuild/darwin-arm64/bin/esbuild=mac", "wrong-os"},
		{"nodejs22.x", "nodejs/node_modules/a/build/a.node=x86", "wrong-architecture"},
		{"java21", "a.jar", "misplaced"},
		{"ruby3.4", "ruby/gems/3.2.0/gems/a/a.rb", "wrong-version"},
		{"provided.al2023", "bin/ffmpeg=x86", "wrong-architecture"},
	} {
		data, lenient := tree(c.paths), declare(c.runtimes)
		lenient.WarnOnly = true
		Equal(t, c.paths, codes(check(data, declare(c.runtimes))), []string{"error " + c.code})
		Equal(t, c.paths+" with checks: warn", codes(check(data, lenient)), []string{"warning " + c.code})
		undeclared := check(data, zipcheck.Options{})
		if undeclared.Has(zipcheck.Refused) || !slices.Contains(codes(undeclared), "warning "+c.code) {
			t.Errorf("%s with nothing declared: %v", c.paths, codes(undeclared))
		}
	}
	Equal(t, "another language", codes(check(tree("nodejs/node_modules/a/index.js"), declare("python3.13"))), []string{"error wrong-language"})
	Equal(t, "a link out", codes(check(tree("python/a=>../../src/a"), zipcheck.Options{})), []string{"error link-escapes"})
}

func TestSoundLayersPass(t *testing.T) {
	for _, c := range []struct{ runtimes, paths string }{
		{"python3.13", "fonts/a.ttf models/b.bin"},
		{"python3.13", "bin/aws=sh aws/awscli/__init__.py aws/awscli-1.dist-info/RECORD"},
		{"python3.13", "extensions/agent=sh agent/main/__init__.py"},
		{"python3.13", "lib/libz.so.1=arm lib/libz.so=>libz.so.1 bin/z=>../lib/libz.so bin/y=>/opt/bin/z"},
		{"python3.13", "python/pip/_vendor/distlib/t64.exe=win python/pip/__init__.py"},
		{"python3.13", "python/p/x64/a.so=x86 python/p/arm/a.so=arm python/p/mac/a.dylib=mac"},
		{"python3.13", "python/p/tests/sample.so=x86 python/p/static/app.js python/p/a.jar"},
		{"python3.12 python3.13", "python/p/_c.cpython-312-aarch64-linux-gnu.so=arm python/p/_c.cpython-313-aarch64-linux-gnu.so=arm"},
		{"python3.12 python3.13", "python/lib/python3.12/site-packages/_c.cpython-312-x.so=arm python/lib/python3.13/site-packages/_c.cpython-313-x.so=arm"},
		{"python3.13 nodejs22.x", "python/a.py nodejs/utils.js nodejs/node_modules/node-gyp/gyp/__init__.py"},
		{"nodejs22.x", "nodejs/node_modules/a/prebuilds/darwin-x64/a.node=mac nodejs/node_modules/a/prebuilds/linux-arm64/a.node=arm"},
		{"nodejs22.x", "nodejs/node_modules/@img/sharp-linux-x64/a.node=x86 nodejs/node_modules/@img/sharp-linux-s390x/a.node=x86 nodejs/node_modules/@img/sharp-linuxmusl-x64/a.node=x86 nodejs/node_modules/@img/sharp-linux-arm64/a.node=arm"},
		{"nodejs22.x", "nodejs/node_modules/fsevents/fsevents.node=mac"},
		{"provided.al2023", "bootstrap=sh bin/tool-amd64=x86 bin/tool-arm64=arm python/a.py"},
		{"java21", "otel-handler=sh agent.jar"},
	} {
		Equal(t, c.paths, codes(check(tree(c.paths), declare(c.runtimes))), nil)
	}
	for _, paths := range []string{"python/p/md.py python/p/md.cpython-311-x86_64-linux-gnu.so=x86", "python/a.py python/p/helper=mac", "python/debugpy/attach_linux_amd64.so=x86 python/debugpy/attach.dylib=mac",
		"bin/tool=sh build/python/a.py", "python/package/a/__init__.py python/package/a-1.dist-info/RECORD", "bin/python=>/var/lang/bin/python3"} {
		if r := check(tree(paths), declare("python3.13")); r.Has(zipcheck.Refused) || !r.Has(zipcheck.Warning) {
			t.Errorf("%s should only be warned of: %v", paths, codes(r))
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(sample.Zip(clean...))
	f.Add(rezip(windows, clean...))
	f.Add(tree("python/p/_c.cpython-311-x.so=arm nodejs/node18/node_modules/a/a.node=mac lib/a=>../b"))
	f.Add(sample.Zip(inner("layer.zip", plain("python/a.py", ""))))
	f.Add(sample.Zip(inner("agent.jar", plain("META-INF/MANIFEST.MF", "Premain-Class: a")), symlink("a", "b/c"), symlink("b", "a")))
	f.Fuzz(func(t *testing.T, data []byte) {
		first := check(data, declare("python3.13 nodejs22.x"))
		if first.Has(zipcheck.Refused) || !first.Has(zipcheck.Repaired) {
			return
		}
		var repaired bytes.Buffer
		OK(t, first.WriteRepaired(&repaired))
		second := check(repaired.Bytes(), declare("python3.13 nodejs22.x"))
		if second.Digest != first.Digest || second.Has(zipcheck.Refused) || second.Has(zipcheck.Repaired) {
			t.Errorf("a repair of %v gave %v, and the digest %s for %s", first.Findings, second.Findings, second.Digest, first.Digest)
		}
	})
}
