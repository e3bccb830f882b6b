package zipcheck_test

import "testing"

func TestTextWhereOnlyTheLoaderLooksIsFlagged(t *testing.T) {
	const refused, text = "error unloadable", "Access denied\n"
	const python, node, pkg = "python3.12", "nodejs22.x", "nodejs/node_modules/a/"
	runNativeCases(t, []nativeCase{
		{name: "an imported module", runtimes: python, want: refused, says: "it is not a binary",
			files: contents{"python/p/__init__.py": "from . import _c\n", "python/p/_c.so": text}},
		{name: "data beside a package's code", runtimes: python,
			files: contents{"python/p/__init__.py": "x = 1\n", "python/p/messages.so": text}},
		{name: "a linker script at the top", runtimes: python, files: contents{"python/libbsd.so": "GROUP(libbsd.so.0 -lmd)\n"}},
		{name: "a library that is needed", runtimes: python, want: refused,
			files: contents{"bin/tool": elfBody(so{Needed: []string{"libc.so.6", "liba.so.1"}}), "lib/liba.so.1": text}},
		{name: "a library that nothing needs", runtimes: python,
			files: contents{"bin/tool": elfBody(so{Needed: []string{"libc.so.6"}}), "lib/liba.so": text}},
		{name: "a built addon", runtimes: node, want: refused, files: contents{pkg + "build/Release/a.node": text}},
		{name: "a prebuilt addon", runtimes: node, want: refused, files: contents{pkg + "prebuilds/linux-x64/a.node": text}},
		{name: "a mesh", runtimes: node, files: contents{pkg + "meshes/a.node": text}},
	})
}
