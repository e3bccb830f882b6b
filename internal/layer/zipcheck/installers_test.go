package zipcheck_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// The verdicts in this file are model-labelled.

type installCase struct {
	runtime string // or several, or none
	files   []file
	want    string
}

func checkInstalls(t *testing.T, cases map[string]installCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := check(sample.Zip(c.files...), zipcheck.Options{Runtimes: strings.Fields(c.runtime), Architectures: []string{"x86_64"}})
			Equal(t, "findings", strings.Join(codes(got), ", "), c.want)
		})
	}
}

func emptyFiles(names string) []file {
	var files []file
	for name := range strings.FieldsSeq(names) {
		files = append(files, plain(name, ""))
	}
	return files
}

func TestCodeThatStayedOnTheBuildMachine(t *testing.T) {
	const found = "warning editable-install"
	python := func(name, body, want string, more ...file) installCase {
		return installCase{"python3.12", append(more, plain("python/six.py", ""), plain("python/"+name, body)), want}
	}
	node := func(manifest, want string, more ...file) installCase {
		more = append(more, plain("nodejs/node_modules/a/index.js", ""))
		return installCase{"nodejs22.x", append(more, plain("nodejs/package.json", manifest)), want}
	}
	ruby := func(name, body, want string, more ...file) installCase {
		return installCase{"ruby3.3", append(more, plain("ruby/gems/3.3.0/gems/a-1.0/lib/a.rb", ""), plain(name, body)), want}
	}
	const (
		origin     = "shop-1.0.dist-info/direct_url.json"
		lock       = "PATH\r\n  remote: shop\r\n  specs:\r\n    shop (1.0)\r\n"
		loader     = "ruby/lib/bundle/bundler/setup.rb"
		standalone = `$:.unshift File.expand_path("#{__dir__}/../../../shop/lib")`
		local      = `{"dependencies": {"shop": "file:../shop"}}`
	)
	checkInstalls(t, map[string]installCase{
		"setuptools":            python("__editable__.shop-1.0.pth", "/builds/shop/src\n", found),
		"its finder":            python("__editable___shop_1_0_finder.py", "MAPPING: dict[str, str] = {'shop': '/builds/shop'}\n", found),
		"its finder's second":   python("__editable___shop_1_0_finder.py", "MAPPING = {'a': '/opt/python', 'b': '/builds/b'}\n", found),
		"Hatchling's finder":    python("_editable_impl_shop.py", "F.map_module('shop', '/builds/shop/__init__.py')", found),
		"an egg link":           python("shop.egg-link", "/builds/shop\n.", found),
		"a BOM and CRLF":        python("shop.pth", "\ufeffC:\\work\\shop\r\n", found),
		"WSL":                   python("shop.pth", "/mnt/c/shop", found),
		"in site-packages":      python("lib/python3.12/site-packages/shop.pth", "# a\n/builds/shop", found),
		"a relative way out":    python("shop.pth", "../../shop", found),
		"a missing neighbour":   python("shop.pth", "../shop", found),
		"the builder's /opt":    python("shop.pth", "/opt/ci/build/src", found),
		"an editable origin":    python(origin, `{"url":"file:///builds/shop","dir_info":{"editable":true}}`, found),
		"a local origin":        python(origin, `{"url":"file:///builds/shop","dir_info":{}}`, ""),
		"copied in afterwards":  python("__editable__.My_Shop-1.0.pth", "/builds/shop", "", plain("python/my_shop/__init__.py", "")),
		"a .pth of code":        python("distutils-precedence.pth", "import os; os.path.exists('/builds')\n", ""),
		"subfolders":            python("pywin32.pth", "win32\r\n./a.egg\r\n", ""),
		"the layer's /opt":      python("shop.pth", "\ufeff/opt/src\r\n../src\r\n/opt\r\n", "", plain("src/a.txt", "")),
		"an empty folder":       python("shop.pth", "/opt/plugins", "", file{Name: "plugins/", Mode: fs.ModeDir | 0o755}),
		"the function's":        python("shop.pth", "/var/task\n/var/task/src\n/mnt/efs/lib\n", ""),
		"a model":               python("model.pth", "\x80\x02\x00\n/weights\n", ""),
		"a package's own .pth":  python("pkg/data/a.pth", "/builds/shop", ""),
		"npm's link, left out":  node(local, found),
		"a workspace, left out": node(`{"dependencies": {"shop": "workspace:*"}}`, found),
		"npm's link, copied":    node(local, "", plain("nodejs/node_modules/shop/index.js", "")),
		"npm's link, kept":      node(local, "warning dangling-link", symlink("nodejs/node_modules/shop", "../../shop")),
		"a tool for building":   node(`{"devDependencies": {"shop": "file:../shop"}}`, ""),
		"a path gem":            ruby("ruby/Gemfile.lock", lock, found),
		"a path gem, installed": ruby("ruby/Gemfile.lock", lock, "", plain("ruby/gems/3.3.0/gems/shop-1.0/lib/shop.rb", "")),
		"a path gem, in place":  ruby("ruby/lib/Gemfile.lock", lock, "", plain("ruby/lib/shop/lib/shop.rb", "")),
		"a gem's own lock":      ruby("ruby/gems/3.3.0/gems/a-1.0/Gemfile.lock", lock, ""),
		"a standalone bundle":   ruby(loader, standalone, found),
	})
}

func TestPackagesThatWereNeverBuilt(t *testing.T) {
	const found, modules, home = "warning not-built", "nodejs/node_modules/", "ruby/gems/3.3.0/"
	node := func(manifest, want string, more ...file) installCase {
		return installCase{"nodejs22.x", append(more, plain(modules+"db/package.json", manifest)), want}
	}
	script := func(command string) string { return `{"scripts": {"install": "` + command + `"}}` }
	gyp := plain(modules+"db/binding.gyp", "{}")
	skipped := plain(modules+".modules.yaml", "ignoredBuilds:\n  - db@1.0.0\n")
	ruby := func(want string, more ...file) installCase {
		return installCase{"ruby3.3", append(more, plain(home+"gems/g-1.0/ext/extconf.rb", "")), want}
	}
	spec := plain(home+"specifications/g-1.0.gemspec", `  s.extensions = ["ext/extconf.rb".freeze]`)
	const build = home + "extensions/x86_64-linux/3.3.0/g-1.0/"
	checkInstalls(t, map[string]installCase{
		"binding.gyp alone":     node("{}", found, gyp),
		"node-gyp, with a BOM":  node("\ufeff"+script("node-gyp rebuild"), found),
		"prebuild-install":      node(script("prebuild-install || node-gyp rebuild"), found),
		"node-pre-gyp":          node(script("node-pre-gyp install --fallback-to-build"), found),
		"cmake-js":              node(`{"scripts": {"postinstall": "cmake-js compile"}}`, found),
		"its own build script":  node(script("node build.js"), found, gyp),
		"a download pnpm skips": node(script("node install.js"), found, skipped),
		"another copy is built": node("{}", found, gyp, plain(modules+"a/node_modules/db/db.node", x86)),
		"built":                 node("{}", "", gyp, plain(modules+"db/build/Release/db.node", x86)),
		"prebuilds":             node(script("node-gyp-build"), "", gyp, skipped, plain(modules+"db/prebuilds/linux-x64/db.node", x86)),
		"a platform package": node(`{"optionalDependencies": {"db-linux-x64": "1"}}`, "", gyp,
			plain(modules+"db-linux-x64/db.node", x86)),
		"a build that may fail":  node(script("node-gyp rebuild || exit 0"), "", gyp, skipped),
		"a fallback":             node("{}", "", gyp, plain(modules+"db/fallback.js", "")),
		"an optional dependency": node("{}", "", gyp, plain(modules+"a/package.json", `{"optionalDependencies": {"db": "1"}}`)),
		"a banner":               node(`{"scripts": {"postinstall": "node thanks.js"}}`, "", skipped),
		"a speed-up":             node(`{"scripts": {"install": "node i.js"}, "optionalDependencies": {"nan": "1"}}`, "", skipped),
		"an unknown script":      node(script("node install.js"), ""),
		"no build wanted":        node(`{"gypfile": false}`, "", gyp),
		"a script for authors":   node(`{"scripts": {"build": "node-gyp rebuild"}}`, ""),
		"only for macOS":         node(`{"os": ["darwin"]}`, "", gyp),
		"an unbuilt gem":         ruby(found, spec),
		"a gem's failed build":   ruby(found, plain(build+"gem_make.out", "")),
		"a built gem":            ruby("", spec, plain(build+"gem.build_complete", ""), plain(build+"gem_make.out", "")),
		"a precompiled gem":      ruby("", plain(spec.Name, `s.name = "g"`)),
	})
	c := node("{}", found, gyp, skipped)
	Contains(t, check(sample.Zip(c.files...), zipcheck.Options{}).Findings, "pnpm approve-builds")
}

func TestPackagesThatWereNeverInstalled(t *testing.T) {
	cases := map[string]installCase{}
	for want, layers := range map[string][]string{
		"warning nothing-installed": {
			"uv.lock", "python/poetry.lock README.md", "Pipfile.lock", "a/b/pdm.lock", "pylock.toml",
			"python/.lock", "requirements/prod.txt",
			"nodejs/package-lock.json", "pnpm-lock.yaml pnpm-workspace.yaml", "yarn.lock .yarnrc.yml", "nodejs/bun.lockb",
			"nodejs/package.json nodejs/node_modules/.package-lock.json", "ruby/Gemfile.lock .bundle/config", "java/pom.xml mvnw",
			"gradle.lockfile", "composer.lock", "python/a-1.0-py3-none-any.whl", "python/a-1.0.tar.gz",
			"a-1.0-py3-none-any.whl b-1.0.tar.gz", "vendor/cache/a-1.0.gem", "nodejs/a-1.0.0.tgz",
		},
		"warning not-installed": {"python/b.py python/a-1.0-py3-none-any.whl", "python/b.py wheels/a-b-1.0.tar.gz"},
		"": {
			"uv.lock python/a.py", "README.md", "model-1.0.tar.gz", "nodejs/node_modules/a/package.json",
			"python/PyYAML-6.0-py3-none-any.whl python/pyyaml-6.0.dist-info/METADATA",
			"python/virtualenv/__init__.py python/virtualenv/seed/wheels/pip-24.0-py3-none-any.whl",
		},
	} {
		for _, names := range layers {
			cases[names] = installCase{"", emptyFiles(names), want}
		}
	}
	checkInstalls(t, cases)
}

func TestInterpreters(t *testing.T) {
	const unsure, sure, agent = "warning no-interpreter", "error no-interpreter", "extensions/agent"
	starts := func(runtime, name, line, want string, more ...file) installCase {
		return installCase{runtime, append(more, program(name, "#!"+line+"\n")), want}
	}
	checkInstalls(t, map[string]installCase{
		"node on Java":          starts("java21", agent, "/usr/bin/env node", unsure),
		"node on Node":          starts("nodejs22.x", agent, " /usr/bin/env node", ""),
		"node on one of two":    starts("nodejs22.x java21", agent, "/usr/bin/env node", unsure),
		"node in the layer":     starts("java21", agent, "/usr/bin/env node", "", program("bin/node", x86)),
		"an unknown runtime":    starts("java99", agent, "/usr/bin/env node", ""),
		"no runtime":            starts("", agent, "/usr/bin/env node", ""),
		"the system's Python":   starts("python3.12", agent, "/usr/bin/python3", unsure),
		"another Python":        starts("python3.12", "bin/tool", "/usr/bin/env python3.11", unsure),
		"the runtime's Python":  starts("python3.12", "wrapper", "/var/lang/bin/python3.12 -u", ""),
		"a shell":               starts("provided.al2023", "bootstrap", "/bin/bash -e", ""),
		"env -S":                starts("java21", agent, "/usr/bin/env -S A=1 node --trace", unsure),
		"env -S, found":         starts("nodejs22.x", agent, "/usr/bin/env -S node --trace", ""),
		"env -S, with a PATH":   starts("java21", agent, "/usr/bin/env -S PATH=/opt/node node", ""),
		"env -S, too old":       starts("nodejs18.x", agent, "/usr/bin/env -S node --trace", unsure),
		"env without -S":        starts("nodejs22.x", agent, "/usr/bin/env node --trace", "error shebang"),
		"a venv":                starts("", agent, "/home/ci/.venv/bin/python", sure),
		"a venv, in a tool":     starts("python3.12", "bin/tool", "/home/ci/.venv/bin/python", unsure),
		"a venv's long path":    starts("python3.12", agent, "/bin/sh\n'''exec' \"/builds/a b/bin/python\" \"$0\" \"$@\"", sure),
		"an unused bootstrap":   starts("python3.12", "bootstrap", "/home/ci/python", unsure),
		"a relative path":       starts("python3.12", "bin/tool", "python", unsure),
		"another layer's":       starts("provided.al2", "bootstrap", "/opt/bin/php", unsure),
		"this layer's":          starts("provided.al2", "bootstrap", "/opt/bin/php", "", program("bin/php", x86)),
		"the function's":        starts("provided.al2", "bootstrap", "/var/task/php", ""),
		"through a link":        starts("java21", "agent/lib/run", "/usr/bin/env node", unsure, symlink(agent, "../agent/lib/run")),
		"pip's console scripts": starts("python3.12", "python/bin/tool", "/home/ci/.venv/bin/python", ""),
		"npm's .bin":            starts("nodejs22.x", "nodejs/node_modules/.bin/tool", "/usr/bin/env zx", ""),
	})
}

func TestOneFolderTooDeep(t *testing.T) {
	const found = "warning parent-folder"
	agent := func(name, want string, more ...file) installCase {
		return installCase{"provided.al2023", append(more, program(name, x86)), want}
	}
	cases := map[string]installCase{
		"in bin":             agent("bin/extensions/agent", found),
		"beside a runtime":   agent("bin/extensions/agent", found, program("bootstrap", x86)),
		"in a subfolder":     agent("extensions/sub/agent", found),
		"in python":          agent("python/extensions/agent", found),
		"a runtime in bin":   agent("bin/bootstrap", found),
		"with its launcher":  agent("extensions/sub/agent", "", program("extensions/run", "#!/bin/sh\n")),
		"with a link to it":  agent("bin/extensions/agent", "", symlink("extensions/agent", "../bin/extensions/agent")),
		"a package's folder": agent("python/pkg/extensions/helper", ""),
		"a package so named": agent("python/extensions/helper", "", plain("python/extensions/__init__.py", "")),
	}
	const bundle = "ruby/lib/vendor/bundle/ruby/3.3.0/gems/a-1.0/lib/a.rb"
	for _, c := range []struct{ runtime, names, want string }{
		{"ruby3.3", bundle, "warning misplaced"},
		{"ruby3.3", bundle + " ruby/lib/vendor/bundle/bundler/setup.rb", ""},
		{"ruby3.3", "ruby/lib/specifications/a-1.0.gemspec", "warning misplaced"},
		{"ruby3.3", "ruby/gems/ruby/3.3.0/gems/a-1.0/lib/a.rb", "error misplaced"},
		{"ruby3.3", "ruby/gems/3.3.0/gems/gems/a-1.0/lib/a.rb", "warning misplaced"},
		{"ruby3.3", "ruby/lib/vendor/a.rb ruby/gems/3.3.0/gems/a-1.0/spec/gems/a.rb", ""},
		{"python3.12", "python/lib/python3.12/site-packages/python/a-1.dist-info/METADATA", "warning misplaced"},
		{"python3.12", "python/layer/python/a-1.dist-info/METADATA", "warning misplaced"},
		{"python3.12", "python/tensorflow/python/a.py python/setuptools/_vendor/a-1.dist-info/METADATA", ""},
		{"nodejs22.x", "nodejs/node_modules/node_modules/a/index.js", "error misplaced"},
		{"nodejs22.x", "nodejs/node22/node_modules/node_modules/a/index.js", "warning misplaced"},
		{"nodejs22.x", "nodejs/node_modules/a/node_modules/b/index.js", ""},
		{"java21", "java/lib/classes/org/A.class", "warning misplaced"},
	} {
		cases[c.names] = installCase{c.runtime, emptyFiles(c.names), c.want}
	}
	checkInstalls(t, cases)
}

func TestAnInstallersNoteIsNoChange(t *testing.T) {
	const home, addon = "ruby/gems/3.3.0/", "nodejs/node_modules/@a/db/"
	notes := []string{
		home + "extensions/x86_64-linux/3.3.0/g-1.0/gem_make.out", home + "extensions/x86_64-linux/3.3.0/g-1.0/mkmf.log",
		home + "bundler/gems/extensions/x86_64-linux/3.3.0/g-abc/gem_make.out", home + "gems/g-1.0/ext/g/mkmf.log",
		"python/a-1.0.dist-info/uv_cache.json", "nodejs/node_modules/.pnpm-workspace-state-v1.json",
		addon + "build/Makefile", addon + "build/binding.Makefile", addon + "build/config.gypi", addon + "build/deps/z.target.mk",
		addon + "build/Release/.deps/Release/db.node.d",
	}
	content := []string{
		"gem_make.out", home + "gems/g-1.0/lib/gem_make.out", home + "gems/g-1.0/data/mkmf.log", "python/a/uv_cache.json",
		home + "extensions/x86_64-linux/3.3.0/g-1.0/g.so", "python/a-1.0.dist-info/direct_url.json", "python/a-1.0.dist-info/RECORD",
		"build/Makefile", addon + "Makefile", addon + "build/index.js", addon + "build/Release/db.node", addon + "build/probe.d",
	}
	for _, name := range slices.Concat(notes, content) {
		digest := func(body string) string { return check(sample.Zip(plain(name, body)), zipcheck.Options{}).Digest }
		Equal(t, name+" is no change", digest("1") == digest("2"), slices.Contains(notes, name))
	}
}
