package zipcheck_test

import (
	"maps"
	"strings"
	"testing"
)

func TestAPackageThatIsTheSameOnEverySystemIsNotRefusedForItsAddons(t *testing.T) {
	const refused, pkg = "error wrong-os", "nodejs/node_modules/a/"
	with := func(more contents) contents {
		files := contents{pkg + "package.json": "{}", pkg + "dist/a.darwin-x64.node": macOS}
		maps.Copy(files, more)
		return files
	}
	const addon = pkg + "dist/a.win32-x64.node"
	dll := "MZ" + strings.Repeat("\x00", 20)
	runNativeCases(t, []nativeCase{
		{name: "pnpm", runtimes: "nodejs22.x", files: with(contents{addon: dll}), want: "warning wrong-os"},
		{name: "one system", runtimes: "nodejs22.x", files: with(nil), want: refused},
		{name: "compiled on Linux", runtimes: "nodejs22.x", files: with(contents{addon: dll, pkg + "binding.gyp": "{}"}), want: refused},
		{name: "fetched on Linux", runtimes: "nodejs22.x", want: refused,
			files: with(contents{addon: dll, pkg + "package.json": `{"scripts": {"postinstall": "node get.js"}}`})},
		{name: "a package for each system", runtimes: "nodejs22.x", want: refused,
			files: contents{"nodejs/node_modules/a-darwin-x64/a.node": macOS, "nodejs/node_modules/a-win32-x64/a.node": dll}},
	})
}
