package zipcheck

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// isEntryPoint reports whether Lambda itself executes a path. It starts every file in extensions/, dot files too.
func isEntryPoint(file string) bool { return file == "bootstrap" || path.Dir(file) == "extensions" }

// mustRun reports whether the entry is an entry point's own file.
func (e *entry) mustRun() bool { return !e.isLink() && isEntryPoint(e.path) }

// starts reports whether a declared runtime executes a path. Only a custom runtime starts bootstrap.
func (opts Options) starts(file string) bool {
	return isEntryPoint(file) && (file != "bootstrap" || opts.mayBeCustomRuntime())
}

// isTool reports whether the entry is a program on Lambda's PATH.
func (e *entry) isTool() bool { return path.Dir(e.path) == "bin" && e.format != data }

var (
	// moduleOrLibrary matches files that are loaded, even if they could also be run.
	moduleOrLibrary = lazy(`^(python|nodejs|ruby)/.*\.(py|[cm]?js|rb)$|\.(so(\.\d+)*|node|dylib|pyd|dll)$`)
	languageFolder  = lazy(`^(python|nodejs|java|ruby)/|(^|/)(node_modules|site-packages)/`)
)

// isRunnable reports whether the entry is a script or a program for Linux.
func (e *entry) isRunnable() bool {
	return slices.Contains([]format{script, x86, arm}, e.format) && !moduleOrLibrary.MatchString(e.path)
}

// isCommand reports whether the entry is there to be run by its path, as a
// wrapper or a tool is. A package's own scripts are not.
func (e *entry) isCommand() bool {
	nearTheTop := strings.Count(e.path, "/") <= 1 && !languageFolder.MatchString(e.path)
	return e.isTool() || nearTheTop && e.isRunnable() && slices.Contains([]string{"", ".sh"}, path.Ext(e.path))
}

// checkEntryPoints finds what is meant to be run, and cannot start.
func (c layoutChecker) checkEntryPoints() {
	for _, e := range c.entries {
		mayBeRun := e.mustRun() || e.isCommand() || path.Dir(e.path) == "bin" || path.Dir(e.path) == "."
		if e.isLink() || !mayBeRun {
			continue
		}
		severity := c.options.severityIfUnusable(c.options.starts(e.path))
		firstLine, _, _ := bytes.Cut(e.content(256), []byte("\n"))
		switch {
		case bytes.HasPrefix(firstLine, []byte("\xef\xbb\xbf#!")):
			c.add(severity, codeShebang, e.path, "the script has a byte order mark before its #!, so it cannot start",
				"save it as UTF-8 without a BOM")
		case e.format == script && bytes.HasSuffix(firstLine, []byte("\r")):
			c.add(severity, codeShebang, e.path, "the script's #! line ends in CRLF, so its interpreter is not found",
				"save it with LF line endings, and keep Git from changing them with `eol=lf`")
		case e.format == windows && (e.mustRun() || e.isTool()):
			c.add(severity, codeWindowsProgram, e.path, "it is a Windows program, which Lambda cannot run",
				"build it for Linux (Go: GOOS=linux)")
		case e.format == data && e.mustRun():
			c.add(severity, codeNotAProgram, e.path, "Lambda starts this file, and it is neither a program nor a script with #!",
				"add a #! line, or move it elsewhere")
		case e.isCommand() && !e.executable:
			c.add(Warning, codeToolNotExecutable, e.path, "the program has no execute bit", "run `chmod a+x` on it before zipping")
		}
	}
}

// mayBeCustomRuntime reports whether some runtime that may use the layer has no language of its own.
func (opts Options) mayBeCustomRuntime() bool {
	return len(opts.Runtimes) == 0 || opts.declaresCustomRuntime()
}

func (opts Options) declaresCustomRuntime() bool {
	return slices.ContainsFunc(opts.Runtimes, func(runtime string) bool { return strings.HasPrefix(runtime, "provided") })
}

var (
	nestedEntryPoint = lazy(`^([^/]+/){1,3}(bootstrap|extensions/[^/]+)$`)
	// In a folder that Lambda has a use for, anything deeper than these is a package's own.
	ownedExtension = lazy(`^((bin|python|nodejs|java|ruby)/extensions|extensions(/[^/]+){1,2})/[^/]+$`)
)

// checkOwnedEntryPoints finds an extension or a runtime that is a folder too deep in one of Lambda's folders.
// It may be a helper that something else starts, so this is never certain.
func (c layoutChecker) checkOwnedEntryPoints() {
	hasExtension := slices.ContainsFunc(c.entries.under("extensions/"), func(e *entry) bool { return isEntryPoint(e.path) })
	needsRuntime := c.options.declaresCustomRuntime() && c.entries.find("bootstrap") == nil
	for _, e := range c.entries {
		isExtension := !hasExtension && e.isRunnable() && ownedExtension.MatchString(e.path) && !c.entries.isPackage(path.Dir(e.path))
		if isExtension || needsRuntime && e.path == "bin/bootstrap" {
			c.add(Warning, codeParentFolder, e.path,
				"Lambda starts only bootstrap and the files directly in extensions/, at the top of the zip", "move it there")
		}
	}
}

// isPackage reports whether a folder is one that Python or Node imports.
func (t fileTree) isPackage(folder string) bool {
	hasFile := func(name string) bool { return t.find(folder+"/"+name) != nil }
	return languageFolder.MatchString(folder) && slices.ContainsFunc([]string{"__init__.py", "package.json", "index.js"}, hasFile)
}

// checkNestedEntryPoints finds a runtime or an extension that was zipped with its parent folder.
func (c layoutChecker) checkNestedEntryPoints() {
	if slices.ContainsFunc(c.entries, func(e *entry) bool { return isEntryPoint(e.path) }) {
		return
	}
	for _, e := range c.entries {
		if !e.isRunnable() || ownedFolder.MatchString(e.path) || !nestedEntryPoint.MatchString(e.path) {
			continue
		}
		// A tool may have a bootstrap script of its own, but then it is seldom all that the layer has.
		top, _, _ := strings.Cut(e.path, "/")
		alone := len(c.entries.under(top+"/")) == len(c.entries)
		isRuntime := path.Base(e.path) == "bootstrap"
		if isRuntime && !c.options.mayBeCustomRuntime() {
			continue
		}
		c.add(c.options.severityIfUnusable(alone && isRuntime && c.options.declaresCustomRuntime()), codeParentFolder, e.path,
			"Lambda starts bootstrap and extensions/ only at the top of the zip", "zip from inside the folder that holds it")
	}
}
