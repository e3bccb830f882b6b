package zipcheck_test

import (
	"fmt"
	"testing"

	. "github.com/restock/restock/internal/test/testbed"
)

func TestAModuleThatMostOfItsPackageImportsIsSureToBeImported(t *testing.T) {
	const refused, warned = "error wrong-abi", "warning wrong-abi"
	const direct, throughImage = "from p import _c\n", "from . import Image\n"
	// pkg has modules with a source, and others that import nothing.
	pkg := func(init, source string, with, without int) contents {
		c := contents{"python/p/__init__.py": init, "python/p/_c" + for312: elfBody(so{})}
		for i := range with {
			c[fmt.Sprintf("python/p/a%d.py", i)] = source
		}
		for i := range without {
			c[fmt.Sprintf("python/p/b%d.py", i)] = "x = 1"
		}
		return c
	}
	withImage := func(c contents, source string) contents {
		c["python/p/Image.py"] = source
		return c
	}
	var cases []nativeCase
	for _, c := range []struct {
		name  string
		files contents
		want  string
	}{
		{"lxml", pkg("def f():\n    import os\n", direct, 3, 2), refused},
		{"Pillow", withImage(pkg("from . import b0\n", throughImage, 3, 1),
			"try:\n    from . import _c\nexcept ImportError:\n    raise\n"), refused},

		{"half of them", pkg("", direct, 3, 3), warned},
		{"too few to tell", pkg("", direct, 2, 0), warned},
		{"one module, many times", pkg("", direct+direct+direct, 1, 0), warned},
		{"each does without it", pkg("", guardedImport, 3, 0), warned},
		{"the main module does without it", withImage(pkg("", throughImage, 3, 0), guardedImport), warned},
		{"the package picks a backend", pkg("try:\n    from . import a0\nexcept ImportError:\n    from . import b0\n", direct, 3, 1), warned},
		{"another module of that name", withImage(pkg("", "import Image\n", 3, 0), direct), warned},
	} {
		cases = append(cases,
			nativeCase{name: c.name, runtimes: "python3.11", files: c.files, want: c.want},
			nativeCase{name: c.name + " on its own", runtimes: "python3.12", files: c.files})
	}
	runNativeCases(t, cases)
}

func TestSourceIsReadAsPeopleSaveIt(t *testing.T) {
	const bom = "\ufeff"
	x86, python := elfBody(so{}), "python3.12"
	Equal(t, "a guard after a BOM",
		findingsUnder("python/p/", python, contents{"__init__.py": bom + guardedImport, "_c" + for312: x86}), "warning wrong-architecture")
	runNativeCases(t, []nativeCase{{
		name: "an import after a BOM", runtimes: "python3.13", want: "error wrong-abi",
		files: contents{"python/p/__init__.py": bom + "from . import \\\r\n  _c\r\n", "python/p/_c" + for312: x86},
	}})
	for _, manifest := range []string{
		bom + `{"optionalDependencies": {"a": "1"}}`,
		`{"os": "linux", "scripts": {"//": ["a note"]}, "optionalDependencies": {"a": "1"}}`,
	} {
		files := contents{"a/a.node": x86, "b/package.json": manifest}
		Equal(t, manifest, findingsUnder("nodejs/node_modules/", "nodejs22.x", files), "warning wrong-architecture")
	}
}
