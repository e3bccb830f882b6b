package zipcheck_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// A nativeCase is an x86_64 layer, with the findings that it gets and some of their text.
type nativeCase struct {
	name, runtimes string
	files          contents
	want, says     string
}

func (c contents) zipped() []byte {
	var files []file
	for name, body := range c {
		files = append(files, file{Name: name, Body: body, Mode: 0o755})
	}
	return sample.Zip(files...)
}

func runNativeCases(t *testing.T, cases []nativeCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			result := check(c.files.zipped(), onX86(c.runtimes))
			Equal(t, "findings", strings.Join(codes(result), ", "), c.want)
			if c.says != "" {
				Contains(t, strings.Join(result.Lines(zipcheck.Refused, zipcheck.Warning), "\n"), c.says)
			}
		})
	}
}

func elfBody(e so) string { return string(e.Bytes()) }

const for312 = ".cpython-312-x86_64-linux-gnu.so"

func TestAModuleForAnotherPythonIsRefusedOnlyIfItIsSureToBeImported(t *testing.T) {
	const refused, warned = "error wrong-abi", "warning wrong-abi"
	lib := elfBody(so{})
	pkg := func(init string) contents {
		return contents{"python/p/__init__.py": init, "python/p/fast.py": "from p._c import *\n", "python/p/_c" + for312: lib}
	}
	top := func(name, init string) contents {
		return contents{"python/p/__init__.py": init, "python/" + name + for312: lib}
	}
	with := func(c contents, name, body string) contents {
		c["python/"+name] = body
		return c
	}
	const guardedTop = "try:\n    import c\nexcept ImportError:\n    pass\n"
	var cases []nativeCase
	for _, c := range []struct {
		name  string
		files contents
		want  string
	}{
		{"directly", pkg("from ._c import f\n"), refused},
		{"through a module", pkg("import os, p.fast\n"), refused},
		{"through a subpackage's __init__",
			with(with(pkg("import p.q.r\n"), "p/q/r.py", ""), "p/q/__init__.py", "from .. import _c\n"), refused},
		{"by another package", with(pkg(""), "q/__init__.py", "from p.fast import f\n"), refused},
		{"in a namespace", contents{"python/n/p/__init__.py": "from . import _c\n", "python/n/p/_c" + for312: lib}, refused},
		{"numpy", pkg("if __P_SETUP__:\n  pass\nelse:\n" +
			"  try:\n    from . import fast\n  except ImportError:\n    if x: raise\n    raise E\n"), refused},
		{"beside a module that is not", with(pkg("from ._c import f\n"), "p/extra"+for312, lib), refused},
		{"at the top", top("_c", "import _c\n"), refused},
		{"by a source file at the top", contents{"python/brotli.py": "import _brotli\n", "python/_brotli" + for312: lib}, refused},
		{"a compiled __init__", contents{"python/p/__init__" + for312: lib, "python/p/a.py": "x = 1"}, refused},
		{"nothing but the module", top("c", "x = 1"), refused},
		{"nothing but the module and an empty __init__", contents{"python/p/__init__.py": "", "python/p/c" + for312: lib}, refused},
		{"ujson, which another package tries", with(top("c", guardedTop), "c-1.0.dist-info/METADATA", ""), refused},

		{"guarded", pkg(guardedImport), warned},
		{"pyrsistent", top("c", guardedTop), warned},
		{"mysql-connector", with(top("_c", "try:\n  from . import cext\nexcept ImportError:\n  pass\n"), "p/cext.py", "import _c\n"), warned},
		{"zope.interface", pkg("importlib.import_module('p._c')\n"), warned},
		{"multidict", pkg("if USE_EXTENSIONS:\n    from ._c import f\n"), warned},
		{"in an else", pkg("if PURE:\n    pass\nelse:\n    from ._c import f\n"), warned},
		{"in a function", pkg("def f():\n    from ._c import f\n"), warned},
		{"in a handler", pkg("try:\n    import json\nexcept ImportError:\n    from . import _c\n"), warned},
		{"a handler that may raise", pkg("try:\n    import p._c\nexcept ImportError:\n    if STRICT:\n        raise\n"), warned},
		{"one of two handlers", pkg("try: import p._c\nexcept ModuleNotFoundError: pass\nexcept Exception: raise\n"), warned},
		{"suppressed", pkg("with suppress(ImportError):\n    import p._c\n"), warned},
		{"a name that the package sets",
			with(pkg("try: from . import _c\nexcept: _c = None\nimport p.a\n"), "p/a.py", "from . import _c\n"), warned},
		{"only a subpackage imports it", with(pkg(""), "p/q/__init__.py", "from .. import _c\n"), warned},
		{"a source file stands in", with(pkg("from . import _c\n"), "p/_c.py", "x = 1"), warned},
		{"too long to read", pkg("from . import _c" + strings.Repeat("\n", 1<<20)), warned},
	} {
		cases = append(cases,
			nativeCase{name: c.name, runtimes: "python3.12 python3.13", files: c.files, want: c.want},
			nativeCase{name: c.name + " on the other alone", runtimes: "python3.13", files: c.files, want: c.want},
			nativeCase{name: c.name + " on its own", runtimes: "python3.12", files: c.files})
	}
	runNativeCases(t, cases)
}

func TestFilesThatTheLoaderRejects(t *testing.T) {
	const (
		refused, module, addon = "error unloadable", "python/p/_c" + for312, "nodejs/node_modules/a/a.node"
		pointer                = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
		loadAddress            = 64 + 56 + 16
	)
	good := elfBody(so{Padding: 4096})
	shifted := []byte(good)
	binary.LittleEndian.PutUint64(shifted[loadAddress:], 8)
	wheel := func(body string) contents {
		return contents{"python/p/__init__.py": "from . import _c\n", module: body}
	}
	tool := elfBody(so{Needed: []string{"libp.so.1"}})
	core := wheel(pointer)
	core["python/p/extra"+for312] = good
	cxx := func(version string) string { return elfBody(so{Cxx: version}) }
	runNativeCases(t, []nativeCase{
		{"a good twin", "python3.12", wheel(good), "", ""},
		{"misaligned", "python3.12", wheel(string(shifted)), refused, "`strip`"},
		{"cut in a segment", "python3.12", wheel(good[:2000]), refused, "cut short"},
		{"cut in its headers", "python3.12", wheel(good[:100]), refused, "cut short"},
		{"cut in its magic", "python3.12", wheel(good[:10]), refused, "cut short"},
		{"empty", "python3.12", wheel(""), refused, "empty"},
		{"text in a module's place", "python3.12", wheel("oops"), refused, "not a binary"},
		{"a pointer beside a module that loads", "python3.12", core, refused, "LFS pointer"},
		{"a page", "nodejs22.x", contents{addon: "\n<!DOCTYPE html><html>"}, refused, "web page"},
		{"S3's error", "nodejs22.x", contents{addon: "<?xml version=\"1.0\"?>\n<Error>"}, refused, "web page"},
		{"a library that a tool needs", "provided.al2023", contents{"bin/tool": tool, "lib/libp.so.1": pointer}, refused, "libp.so.1"},
		{"a program", "provided.al2023", contents{"bootstrap": good[:2000]}, refused, ""},
		{"an optional module", "python3.12", contents{"python/p/__init__.py": guardedImport, module: pointer}, "warning unloadable", ""},
		{"another platform's build", "nodejs22.x", contents{addon: good, "nodejs/node_modules/a/darwin/a.node": pointer}, "", ""},
		{"a sample", "python3.12", contents{"python/p/__init__.py": "", "python/p/tests/a.so": ""}, "", ""},
		{"a linker script", "python3.12", contents{"lib/libc.so": "/* GNU ld script */\nGROUP ( libc.so.6 )"}, "", ""},
		{"ordinary text", "nodejs22.x", contents{"nodejs/node_modules/a/Dockerfile.node": "FROM scratch\n"}, "", ""},
		{"data elsewhere", "python3.12", contents{"site/index.html.so": "<html>"}, "", ""},
		{"debugging symbols", "python3.12", contents{"lib/libp.so.debug": good[:2000]}, "", ""},
		{"a gem with nothing to compile", "ruby3.3", contents{"ruby/lib/a.rb": "", "ruby/lib/a.so": ""}, "", ""},

		{"the system's libstdc++", "provided.al2", contents{"bin/tool": cxx("GLIBCXX_3.4.24")}, "", ""},
		{"a newer one", "provided.al2", contents{"bin/tool": cxx("GLIBCXX_3.4.26")}, "error libstdcxx-too-new", "GLIBCXX_3.4.26"},
		{"a newer CXXABI", "provided.al2", contents{"bin/tool": cxx("CXXABI_1.3.13")}, "error libstdcxx-too-new", "CXXABI_1.3.13"},
		{"the layer's own", "provided.al2", contents{"bin/tool": cxx("GLIBCXX_3.4.26"), "lib/libstdc++.so.6": good}, "", ""},
		{"its own, off the path", "provided.al2", contents{"bin/tool": cxx("GLIBCXX_3.4.26"), "x/libstdc++.so.6": good},
			"error libstdcxx-too-new", ""},
		{"a language may have its own", "nodejs18.x", contents{addon: cxx("GLIBCXX_3.4.26")}, "warning libstdcxx-too-new", ""},
		{"a system that is still updated", "nodejs20.x", contents{addon: cxx("GLIBCXX_3.4.30")}, "warning libstdcxx-too-new", ""},
		{"an unknown runtime", "nodejs99.x", contents{addon: cxx("GLIBCXX_3.4.99")}, "", ""},
	})
}

func TestFilesThatRecordAnotherVersion(t *testing.T) {
	const (
		refused, warned = "error wrong-runtime", "warning wrong-runtime"
		py311, py312    = "\xa7\r\r\n\x00\x00\x00\x00", "\xcb\r\r\n\x00\x00\x00\x00"
		java8, java21   = "\xca\xfe\xba\xbe\x00\x00\x00\x34", "\xca\xfe\xba\xbe\x00\x00\x00\x41"
		gems            = "ruby/gems/3.3.0/"
	)
	jar := func(c contents) contents { return contents{"java/lib/a.jar": string(c.zipped())} }
	needs := func(library string) string { return elfBody(so{Needed: []string{library}}) }
	gem := func(body string, names ...string) contents {
		c := contents{gems + "gems/g-1/lib/g.rb": ""}
		for _, name := range names {
			c[gems+name] = body
		}
		return c
	}
	const fat = "gems/g-1-x86_64-linux/lib/g/"
	lib := elfBody(so{})
	runNativeCases(t, []nativeCase{
		{"bytecode", "python3.12", contents{"python/m.pyc": py311}, refused, "built for python3.11"},
		{"its own bytecode", "python3.12", contents{"python/m.pyc": py312}, "", ""},
		{"one of two runtimes", "python3.12 python3.13", contents{"python/p/__init__.pyc": py312}, refused, "must run on python3.13"},
		{"bytecode that nothing imports", "python3.12", contents{"python/p/__init__.py": "x = 1", "python/p/m.pyc": py311}, warned, ""},
		{"beside its source", "python3.12", contents{"python/m.pyc": py311, "python/m.py": ""}, "", ""},
		{"a cache with no source", "python3.12", contents{"python/a.py": "", "python/__pycache__/m.cpython-311.pyc": py311}, "", ""},
		{"a folder for each Python", "python3.11 python3.12",
			contents{"python/lib/python3.11/site-packages/m.pyc": py311, "python/lib/python3.12/site-packages/m.pyc": py312}, "", ""},
		{"an unknown Python", "python3.99", contents{"python/m.pyc": py311}, "", ""},
		{"another libpython", "python3.12", contents{"python/m.so": needs("libpython3.11.so.1.0")}, refused, ""},
		{"its own libpython", "python3.12", contents{"python/m.so": needs("libpython3.12.so.1.0")}, "", ""},

		{"a newer jar", "java17", jar(contents{"A.class": java21, "B.class": java21}), refused, "built for java21"},
		{"an older jar", "java25", jar(contents{"A.class": java21, "B.class": java8}), "", ""},
		{"some newer classes", "java17", jar(contents{"A.class": java21, "B.class": java8}), warned, ""},
		{"a multi-release jar", "java8.al2",
			jar(contents{"A.class": java8, "META-INF/versions/21/A.class": java21, "module-info.class": java21}), "", ""},
		{"a loose class", "java17", contents{"java/lib/A.class": java21}, warned, ""},
		{"a jar that is no zip", "java17", contents{"java/lib/a.jar": "x"}, "", ""},

		{"another libruby", "ruby3.3", gem(needs("libruby.so.3.2"), "gems/g-1/lib/g.so"), refused, "built for ruby3.2"},
		{"its own libruby", "ruby3.3", gem(needs("libruby.so.3.3"), "extensions/x86_64-linux/3.3.0/g-1/g.so"), "", ""},
		{"another Ruby's extensions", "ruby3.3", gem(lib, "extensions/x86_64-linux/3.2.0/g-1/g.so"), warned, ""},
		{"a precompiled gem", "ruby3.3", gem(lib, fat+"3.2/g.so", fat+"3.3/g.so"), "", ""},
		{"too old a precompiled gem", "ruby3.3", gem(lib, fat+"3.1/g.so", fat+"3.2/g.so"), warned, ""},

		{"a newer .NET", "dotnet8", contents{"dotnetcore/store/x64/net10.0/a/a.dll": ""}, warned, "dotnet10"},
		{"its own .NET", "dotnet8", contents{"dotnetcore/store/x64/net8.0/a/a.dll": ""}, "", ""},
	})
}
