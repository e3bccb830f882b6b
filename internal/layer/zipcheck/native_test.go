package zipcheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// contents maps paths to what is in them.
type contents map[string]string

// findingsUnder checks the files, in a folder, as an arm64 layer.
func findingsUnder(folder, runtime string, c contents) string {
	var files []file
	for name, body := range c {
		files = append(files, file{Name: folder + name, Body: body, Mode: 0o755})
	}
	return strings.Join(codes(check(sample.Zip(files...), declare(runtime))), ", ")
}

const guardedImport = "try:\n    from ._c import f\nexcept ImportError:\n    f = str\n"

func TestAnExtensionIsOptionalIfItsImportIsGuarded(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"MarkupSafe", guardedImport, "warning"},
		{"PyYAML", "try:\n    from .fast import *\nexcept ImportError:\n    pass\n", "warning"},
		{"simplejson", "def f():\n\ttry:\n\t\tfrom . import _c\n\texcept ImportError:\n\t\treturn None\n", "warning"},
		{"wrapt", "if x:\r\n  try:\r\n    from ._c import (  # a\r\nb,\r\n)\r\n  except ImportError:\r\n    pass", "warning"},
		{"a flag", guardedImport + "if fast:\n    from ._c import g\n", "warning"},
		{"one line", "try: import os, p._c as c\nexcept: c = None\nraise X", "warning"},
		{"suppress", "with contextlib.suppress(ImportError):\n    from p import _c\n", "warning"},
		{"a docstring", "'''\nimport p._c\n'''\n" + guardedImport, "warning"},
		{"pydantic-core", "from ._c import f\n", "error"},
		{"numpy", "try:\n    from . import fast\nexcept ImportError as e:\n    m = '''\nno'''\n    raise X(m)\n", "error"},
		{"an exit", "try:\n    import p._c\nexcept ImportError:\n    sys.exit(1)\n", "error"},
		{"psycopg2", guardedImport + "from p._c import g\n", "error"},
		{"SWIG", "try:\n    from . import _c\nexcept ImportError:\n    import _c\n", "error"},
		{"required through another module", guardedImport + "from . import fast\n", "error"},
		{"another error", "try:\n    from . import _c\nexcept KeyError:\n    pass\n", "error"},
		{"another module", "try:\n    from q import _c\nexcept ImportError:\n    pass\n", "error"},
		{"a comment", "# try: from . import _c\n# except ImportError: pass\n", "error"},
		{"too long to read", guardedImport + strings.Repeat("\n", 1<<20), "error"},
	} {
		for _, build := range []struct{ suffix, body, code string }{
			{".cp312-win_amd64.pyd", "MZ" + x86, "wrong-os"},
			{".cpython-312-darwin.so", macOS, "wrong-os"},
			{".abi3.so", x86, "wrong-architecture"},
		} {
			files := contents{"__init__.py": c.source, "_c" + build.suffix: build.body}
			if strings.Contains(c.source, ".fast") || strings.Contains(c.source, "import fast") {
				files["fast.py"] = "from p._c import *\n"
			}
			Equal(t, c.name+build.suffix, findingsUnder("python/p/", "python3.12", files), c.want+" "+build.code)
		}
	}
}

func TestAPureTwinHelpsOnlyIfPythonPassesOverTheExtension(t *testing.T) {
	for _, c := range []struct{ name, body, want string }{
		{"md.cp312-win_amd64.pyd", "MZ" + x86, "warning wrong-os"},
		{"md.cpython-312-x86_64-linux-gnu.so", x86, "warning wrong-architecture"},
		{"md.cpython-312-aarch64-linux-gnu.so", x86, "error wrong-architecture"},
		{"md.abi3.so", macOS, "error wrong-os"},
	} {
		Equal(t, c.name, findingsUnder("python/p/", "python3.12", contents{"md.py": "", c.name: c.body}), c.want)
	}
}

func TestEvidenceIsBounded(t *testing.T) {
	files := contents{"__init__.py": guardedImport, "_c.abi3.so": macOS}
	for i := range 33 {
		files[fmt.Sprint(i, ".py")] = strings.Repeat("#", 1<<20)
	}
	Equal(t, "findings", findingsUnder("python/p/", "python3.12", files), "error wrong-os")
}

func TestNPMPackagesAndTheirBuilds(t *testing.T) {
	const (
		builds = `{"optionalDependencies": {"@a/a-linux-arm64": "1", "@a/a-darwin-arm64": "1",
			"@a/a-win32-x64": "1", "@a/a-wasm32": "1"}}`
		wants, needs = `{"optionalDependencies": {"a": "1"}}`, `{"dependencies": {"a": "1"}}`
		onMac        = "@a/a-darwin-arm64/a.node"
	)
	for _, c := range []struct {
		name  string
		files contents
		want  string
	}{
		{"the right build", contents{"@a/a-linux-arm64/a.node": arm}, ""},
		{"built from source", contents{"a/build/a.node": arm}, ""},
		{"WebAssembly", contents{"@a/a-wasm32/a.wasm": ""}, ""},
		{"sharp from a Mac", contents{onMac: macOS}, "error wrong-os"},
		{"msgpackr from a Mac", contents{onMac: macOS, "b/package.json": wants}, "warning wrong-os"},
		{"another needs it", contents{onMac: macOS, "b/package.json": wants, "c/package.json": needs}, "error wrong-os"},
		{"bufferutil", contents{"a/a.node": x86, "a/fallback.js": ""}, "warning wrong-architecture"},
		{"sharp without its binary", contents{}, "warning missing-binary"},
		{"esbuild from Windows", contents{"@a/a-win32-x64/a.exe": "MZ" + x86}, "warning missing-binary"},
		{"msgpackr without its binary", contents{"b/package.json": wants}, ""},
	} {
		c.files["a/package.json"] = builds
		Equal(t, c.name, findingsUnder("nodejs/node_modules/", "nodejs22.x", c.files), c.want)
	}
	Equal(t, "the layer's own project needs it", findingsUnder("nodejs/", "nodejs22.x", contents{
		"package.json": needs, "node_modules/b/package.json": wants, "node_modules/a/a.node": macOS,
	}), "error wrong-os")

	bare := sample.Zip(file{Name: "nodejs/node_modules/a/package.json", Body: builds})
	Contains(t, check(bare, declare("nodejs22.x")).Lines(zipcheck.Warning), "@a/a-linux-arm64", "--cpu=arm64")
}

func TestPrismaNeedsOnlyItsClientsEngine(t *testing.T) {
	const host = "/libquery_engine-darwin-arm64.dylib.node"
	files := contents{"@prisma/client/index.js": "", "@prisma/engines" + host: macOS, "prisma" + host: macOS}
	findings := func() string { return findingsUnder("nodejs/node_modules/", "nodejs22.x", files) }
	Equal(t, "with the client elsewhere", findings(), "warning wrong-os")
	files[".prisma/client"+host] = macOS
	Equal(t, "with a client for macOS", findings(), "error wrong-os")
	files[".prisma/client/libquery_engine-linux-arm64-openssl-3.0.x.so.node"] = arm
	Equal(t, "with a client for both", findings(), "")
}
