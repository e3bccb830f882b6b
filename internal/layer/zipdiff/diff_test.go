package zipdiff_test

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/layer/zipdiff"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// files are bodies by path. One that starts with "-> " is a link.
type files map[string]string

func (f files) zip() []byte {
	entries := []sample.File{{Name: "README"}}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		entry := sample.File{Name: name, Body: f[name]}
		if target, ok := strings.CutPrefix(entry.Body, "-> "); ok {
			entry.Body, entry.Mode = target, fs.ModeSymlink|0o777
		} else if strings.HasSuffix(name, "/") {
			entry.Mode = fs.ModeDir | 0o755
		}
		entries = append(entries, entry)
	}
	return sample.Zip(entries...)
}

func (f files) checked() *zipcheck.Result {
	zip := f.zip()
	return zipcheck.CheckPublished(bytes.NewReader(zip), int64(len(zip)))
}

func (f files) read() *zipdiff.Inventory { return zipdiff.Read(context.Background(), f.checked()) }

func all(parts ...files) files {
	joined := files{}
	for _, part := range parts {
		maps.Copy(joined, part)
	}
	return joined
}

func wheel(name, version, code string) files {
	info := "python/" + name + "-" + version + ".dist-info/"
	return files{
		info + "METADATA":        "Metadata-Version: 2.1\r\nName: " + name + "\r\nVersion: " + version + "\r\n\r\nVersion: 0",
		info + "RECORD":          "\"" + name + ".py\",sha256=x,1\r\n../../bin/" + name + ",,\r\n../bootstrap,,\r\n",
		"python/" + name + ".py": code,
		"python/bin/" + name:     version,
	}
}

func module(folder, name, version string) files {
	return files{"nodejs/node_modules/" + folder + "/package.json": fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)}
}

func pnpm(version, debug string) files {
	store := ".pnpm/ms@" + version + "/node_modules/ms"
	return all(module(store, "ms", version), module(".pnpm/debug@"+debug+"/node_modules/debug", "debug", debug), files{
		"nodejs/node_modules/ms": "-> " + store,
		"nodejs/node_modules/.pnpm/debug@" + debug + "/node_modules/ms": "-> ../../../" + store,
		"nodejs/node_modules/.modules.yaml":                             version,
	})
}

func gem(fullName, spec string) files {
	const home = "ruby/gems/3.3.0/"
	return files{
		home + "specifications/" + fullName + ".gemspec":                           spec,
		home + "gems/" + fullName + "/lib/a.rb":                                    "",
		home + "extensions/x86_64-linux/3.3.0/" + fullName + "/gem.build_complete": "",
	}
}

func pom(artifact, version string) files {
	return files{"META-INF/maven/org.x/" + artifact + "/pom.properties": "#c\nversion=" + version + "\ngroupId=org.x\nartifactId=" + artifact}
}

func jar(name string, content ...files) files {
	return files{"java/lib/" + name + ".jar": string(all(content...).zip())}
}

func bytecode(run string) files {
	return files{"python/__pycache__/a.cpython-312.pyc": "\xcb\r\r\n" + strings.Repeat("\x00", 12) + run}
}

func TestSummaries(t *testing.T) {
	a := wheel("a", "1", "")
	manifest := func(version string) files { return files{"META-INF/MANIFEST.MF": "Implementation-Version: " + version} }
	egg := func(code string) files {
		return files{"python/e-1-py3.9.egg-info/PKG-INFO": "Name: e\nVersion: 1", "python/e-1-py3.9.egg-info/top_level.txt": "e\n", "python/e/__init__.py": code}
	}
	for _, c := range []struct {
		before, after files
		want          string
	}{
		{a, a, "the same files"},
		{all(wheel("Py_YAML", "5", "x"), a), all(wheel("py.yaml", "6", "y"), wheel("b", "2", "")), "py-yaml 5 -> 6, added b 2, removed a 1"},
		{a, wheel("a", "1", "patched"), "a 1 (same version, 1 file changed)"},
		{egg("x"), egg("y"), "e 1 (same version, 1 file changed)"},
		{a, all(wheel("a", "2", ""), files{"bootstrap": "#!/bin/sh"}), `a 1 -> 2; added "bootstrap", now has the flaw not-executable`},
		{all(a, bytecode("x")), all(wheel("a", "2", ""), bytecode("y")), "a 1 -> 2"},
		{a, all(a, bytecode("x")), "1 cache file added or removed"},
		{all(a, bytecode("x")), all(a, bytecode("y")), "a 1 (same version, 1 file changed)"},
		{all(a, bytecode("x")), all(wheel("a", "1", "fix"), bytecode("y")), "a 1 (same version, 1 file changed)"},
		{a, all(a, files{"python/tmp/": ""}), `added "python/tmp/"`},
		{module("a", "a", "1"), all(module("a", "a", "1"), files{"nodejs/node_modules/a/tmp/": ""}), "a 1 (same version, 1 file changed)"},
		{module("@s/a", "@s/a", "1.0.0"), module("@s/a", "@s/a", "2.0.0"), "@s/a 1.0.0 -> 2.0.0"},
		{
			all(module("a", "a", "1"), module("@s/b/node_modules/a", "a", "2")),
			all(module("a", "a", "1"), module("@s/b/node_modules/a", "a", "3")),
			"a 2 -> 3 (still has 1)",
		},
		{module("a", "a", "1"), all(module("a", "a", "1"), module("a/test/x/node_modules/fixture", "fixture", "1")), "a 1 (same version, 1 file changed)"},
		{pnpm("2.0.0", "4"), pnpm("2.1.3", "4"), "ms 2.0.0 -> 2.1.3"},
		{pnpm("2.0.0", "4"), pnpm("2.0.0", "5"), "debug 4 -> 5"},
		{gem("http-2-1.0.0", ""), gem("http-2-1.1.0", "# stub: http-2 1.1.0 ruby lib\n"), "http-2 1.0.0 -> 1.1.0"},
		{gem("n-1.0-x86_64-linux", ""), gem("n-1.0-aarch64-linux", "# stub: n 1.0 aarch64-linux lib\n"), "n 1.0-x86_64-linux -> 1.0-aarch64-linux"},
		{jar("log-2.14", pom("log", "2.14")), jar("log-2.17", pom("log", "2.17")), "org.x:log 2.14 -> 2.17"},
		{jar("app", pom("app", "1"), pom("log", "1")), jar("app", pom("app", "1"), pom("log", "2")), "org.x:log 1 -> 2, org.x:app 1 (same version, 1 file changed)"},
		{jar("agent", manifest("1")), jar("agent", manifest("2")), "agent 1 -> 2"},
		{jar("guava-32.0-jre"), jar("guava-33.0-jre"), "guava 32.0-jre -> 33.0-jre"},
		{nil, files{"nodejs/node_modules/a/package.json": `{"name": "a, removed b\u001b[2J", "version": "1\n"}`}, `added "a, removed b\x1b[2J" "1\n"`},
		{module("a", "a", "1"), files{"nodejs/node_modules/a/package.json": "{"}, "a 1 -> unknown; the metadata in 1 file could not be read"},
	} {
		Equal(t, "the summary", zipdiff.Compare(c.before.read(), c.after.read()).Summary(), c.want)
	}
}

func TestOtherFilesAreCountedByFolder(t *testing.T) {
	const site = "python/lib/python3.13/site-packages/"
	before := files{"top": "", "fonts/a/b/c": "", "fonts/a/d": "x"}
	after := files{"fonts/a/d": "y", "fonts/a/e": "", site + "app/x/y.py": ""}
	var got []string
	for _, f := range zipdiff.Compare(before.read(), after.read()).Folders {
		got = append(got, f.Path+" "+f.String())
	}
	Equal(t, "the folders", got, []string{"./ 1 removed", "fonts/a/ 1 changed, 1 added, 1 removed", site + "app/ 1 added"})
}

func TestGoProgramsAreReadAsTheStandardLibraryReadsThem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this test's own program is not for Linux")
	}
	program := Must(os.ReadFile(Must(os.Executable())(t)))(t)
	info := Must(buildinfo.Read(bytes.NewReader(program)))(t)
	want := map[zipdiff.Package]bool{{"go", "stdlib", info.GoVersion}: true, {"go", info.Main.Path, info.Main.Version}: true}
	for _, module := range info.Deps {
		want[zipdiff.Package{"go", module.Path, module.Version}] = true
	}
	inv := files{"bin/tool": string(program), "bin/c": string(program[:64])}.read()
	Equal(t, "the modules", inv.Packages, want)
	Equal(t, "unread files", inv.UnreadCount, 0)
}

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	elf := "\x7fELF" + strings.Repeat("\x00", 14) + "\x3e\x00" + strings.Repeat("\x00", 44) + "\xff Go buildinf:\x08"
	pad := strings.Repeat("\x00", 16)
	many := files{}
	for i := range 2001 {
		maps.Copy(many, pom(fmt.Sprint("a", i), "1"))
	}
	for reason, zip := range map[string]files{
		"lacks a Name":      {"python/a-1.dist-info/METADATA": "junk"},
		"missing":           {"python/a-1.dist-info/WHEEL": "", "python/a-1.dist-info/RECORD": ""},
		"over 16 MiB":       all(wheel("a", "1", ""), files{"python/a-1.dist-info/RECORD": strings.Repeat("a", 16<<20+1)}),
		"over 1 MiB":        module("a", "a", strings.Repeat("1", 1<<20)),
		"gives a version":   gem("a", ""),
		"not a valid zip":   {"java/lib/a.jar": "junk"},
		"no groupId":        jar("a", files{"META-INF/maven/a/b/pom.properties": ""}),
		"2000 libraries":    jar("a", many),
		"before 1.18":       {"bin/a": elf + "\x00" + pad},
		"damaged":           {"bin/a": elf + "\x02" + pad + "\xff\xff\xff\xff\x7f"},
		"is cut short: EOF": {"bin/a": elf + "\x02" + pad + "\x7fgo"},
	} {
		inv := zip.read()
		Equal(t, "unread files for "+reason, inv.UnreadCount, 1)
		Contains(t, fmt.Sprint(inv.Unread), reason)
	}
}

func TestLimitsOnAWholeZip(t *testing.T) {
	Slow(t)
	huge, crowded := files{}, files{}
	for i := range 140 {
		huge[fmt.Sprintf("nodejs/node_modules/a%d/package.json", i)] = strings.Repeat(" ", 1<<20-2) + "{}"
	}
	inv := huge.read()
	Equal(t, "packages", len(inv.Packages), 140)
	Contains(t, fmt.Sprint(inv.Unread), "over 128 MiB of metadata")

	for i := range 20_150 {
		crowded[fmt.Sprintf("specifications/a%d-1.0.gemspec", i)] = ""
	}
	inv = crowded.read()
	Equal(t, "packages, unread files and those named", []int{len(inv.Packages), inv.UnreadCount, len(inv.Unread)}, []int{20_000, 150, 100})

	late, cancel := context.WithCancel(t.Context())
	cancel()
	inv = zipdiff.Read(late, wheel("a", "1", "").checked())
	Equal(t, "packages by their paths", inv.Packages, map[zipdiff.Package]bool{{"python", "a", "1"}: true})
	Contains(t, fmt.Sprint(inv.Unread), "time")
}

func TestEveryChangeIsToldOnceAndTheSummaryIsBounded(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c\x1b\u202e", strings.Repeat("é\x7f", 90), strings.Repeat("n", 100)})
	version := rapid.SampledFrom([]string{"1.0", "2.0", strings.Repeat("9", 300)})
	part := rapid.Custom(func(t *rapid.T) files {
		n, v := name.Draw(t, "name"), version.Draw(t, "version")
		return rapid.SampledFrom([]files{
			wheel(n, v, v), module(n, n, v), module("a/node_modules/"+n, n, v), gem(n+"-"+v, ""), {n + "/f": v}, {n + "/": ""}, bytecode(v),
		}).Draw(t, "part")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := all(rapid.SliceOf(part).Draw(t, "before")...), all(rapid.SliceOf(part).Draw(t, "after")...)
		d := zipdiff.Compare(before.read(), after.read())
		told := d.Caches + d.Recompiled
		for _, c := range d.Packages {
			told += len(c.Files)
		}
		for _, f := range d.Folders {
			told += len(f.Files)
		}
		if want := len(zipcheck.Compare(before.checked(), after.checked()).Changes); told != want {
			t.Fatalf("%d changes are told, of %d", told, want)
		}
		if s := d.Summary(); len(s) > zipdiff.MaxSummary || s != text.Safe(s) || s == "" {
			t.Fatalf("the summary has %d bytes: %q", len(s), s)
		}
	})
}
