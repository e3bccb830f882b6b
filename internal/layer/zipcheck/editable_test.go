package zipcheck_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestAFolderThatHoldsOnlyFoldersExists(t *testing.T) {
	zip := sample.Zip(file{Name: "data/cache/", Mode: fs.ModeDir | 0o755},
		plain("python/a.py", ""), plain("python/b.pth", "/opt/data\n"), symlink("python/data", "../data"))
	Equal(t, "findings", strings.Join(codes(check(zip, onX86("python3.12"))), ", "), "")
}

func TestPointersAreReadUpToALimit(t *testing.T) {
	withComments := func(megabytes int) contents {
		files := contents{"python/z.pth": "/home/me/z\n"}
		for i := range megabytes {
			files[fmt.Sprintf("python/a%d.pth", i)] = strings.Repeat("#", 1<<20)
		}
		return files
	}
	runNativeCases(t, []nativeCase{
		{name: "within it", runtimes: "python3.12", files: withComments(1), want: "warning editable-install"},
		{name: "past it", runtimes: "python3.12", files: withComments(3)},
	})
}

func TestAnyLockFileAloneIsAnUnfinishedInstall(t *testing.T) {
	runNativeCases(t, []nativeCase{
		{name: "alone", runtimes: "provided.al2023", files: contents{"deno.lock": "{}"}, want: "warning nothing-installed"},
		{name: "with code", runtimes: "provided.al2023", files: contents{"deno.lock": "{}", "main.ts": "x"}},
	})
}

// yaml's search for a repeated key takes minutes on a large file, so it must not run.
func TestPnpmsStateIsNotSearchedForRepeatedKeys(t *testing.T) {
	runNativeCases(t, []nativeCase{{name: "repeated", runtimes: "nodejs22.x", want: "warning not-built", says: "pnpm skipped it", files: contents{
		"nodejs/node_modules/.modules.yaml":  "a: 1\na: 2\nignoredBuilds:\n  - b@1.0.0\n",
		"nodejs/node_modules/b/package.json": `{"scripts": {"install": "node-gyp rebuild"}}`,
	}}})
}
