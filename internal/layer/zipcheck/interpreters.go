package zipcheck

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// An interpreterLine is what a script's #! line asks for.
type interpreterLine struct {
	program string // a path, or with onPath a name; empty if it cannot be told
	onPath  bool
	// unsplit is set if env is given several words without -S. Linux passes them as one name.
	unsplit bool
	// splits is set for env -S.
	splits bool
}

var (
	// pip and uv start a script so if the path of their Python is too long for a #! line.
	shellTrampoline = lazy(`^#!/bin/sh\n'''exec' ["']?(/[^"'\n]*?)["']? "\$0"`)
	splitOption     = lazy(`^(-[iv]*S|--split-string=?)\s*`)
)

func readInterpreterLine(head string) interpreterLine {
	if match := shellTrampoline.FindStringSubmatch(head); match != nil {
		return interpreterLine{program: match[1]}
	}
	line, _, _ := strings.Cut(strings.TrimPrefix(head, "#!"), "\n")
	words := strings.Fields(line)
	if len(words) == 0 {
		return interpreterLine{}
	}
	if len(words) == 1 || words[0] != "/usr/bin/env" && words[0] != "/bin/env" {
		return interpreterLine{program: words[0]}
	}
	argument := strings.Join(words[1:], " ")
	splits := splitOption.MatchString(argument)
	if !splits && len(words) > 2 {
		return interpreterLine{program: argument, unsplit: true}
	}
	for word := range strings.FieldsSeq(splitOption().ReplaceAllString(argument, "")) {
		if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "PATH=") || strings.ContainsAny(word, `$"'`) {
			break // these change where env looks, or for what
		}
		if !strings.Contains(word, "=") {
			return interpreterLine{program: word, onPath: !strings.Contains(word, "/"), splits: splits}
		}
	}
	return interpreterLine{splits: splits}
}

// onLambda matches the folders in which a function can have a program. Any other path was the build machine's.
var onLambda = lazy(`^/(s?bin|usr|lib(64)?|etc|proc|opt|tmp|mnt|var/(lang|runtime|task|rapid))/`)

// checkInterpreter finds a script whose interpreter is neither in the layer nor in a declared runtime.
// It is run by the path name. Only the build machine's path is certain: what the runtimes have is
// unconfirmed, and another layer may add to /opt and so to the PATH.
func (c layoutChecker) checkInterpreter(name string, script *entry, started bool) {
	line := readInterpreterLine(string(script.content(512)))
	warn := func(message, fix string) { c.add(Warning, codeNoInterpreter, name, message, fix) }
	place, inOpt := placeInLayer(".", line.program)
	switch {
	case line.unsplit:
		c.add(c.options.severityIfUnusable(started), codeShebang, name,
			fmt.Sprintf("env takes %q as the name of one program, so the script cannot start", line.program), "leave out the arguments")
	case line.splits && slices.ContainsFunc(c.options.Runtimes, func(id string) bool { return runtimeOf(id).system.name == al2.name }):
		// -S came with coreutils 8.30, and this system has 8.22.
		warn("the env of "+al2.name+" has no -S", "name the interpreter by its path")
	case line.program == "", strings.HasPrefix(line.program, "/var/task/"):
	case line.onPath:
		if !c.entries.exists("bin/" + line.program) {
			c.checkRuntimesHave(name, line)
		}
	case !path.IsAbs(line.program):
		warn(fmt.Sprintf("its interpreter, %q, is not an absolute path", line.program), "start it with `#!/usr/bin/env NAME`")
	case inOpt:
		if c.leadsToNothing(place) {
			warn(fmt.Sprintf("its interpreter, %q, is not in this layer", line.program), "add it, unless another layer has it")
		}
	case !onLambda.MatchString(path.Clean(line.program)):
		c.add(c.options.severityIfUnusable(started), codeNoInterpreter, name,
			fmt.Sprintf("its interpreter, %q, stayed on the build machine", line.program), "start it with `#!/usr/bin/env NAME`")
	default:
		c.checkRuntimesHave(name, line)
	}
}

func (c layoutChecker) checkRuntimesHave(name string, line interpreterLine) {
	base := path.Base(line.program)
	for _, id := range c.options.Runtimes {
		runtime := runtimeOf(id)
		have := runtime.interpreters()
		hasName := slices.ContainsFunc(have, func(program string) bool { return path.Base(program) == base })
		if !runtime.known() || line.onPath && hasName || slices.Contains(have, line.program) {
			continue
		}
		fix := "put the interpreter in bin/ and use `#!/usr/bin/env NAME`, unless another layer has it; or correct `runtimes`"
		if hasName || c.entries.exists("bin/"+base) {
			fix = "start it with `#!/usr/bin/env NAME`, which finds the one on Lambda's PATH"
		}
		c.add(Warning, codeNoInterpreter, name, fmt.Sprintf("%s is not known to have its interpreter, %q", id, line.program), fix)
		return
	}
}

// checkInterpreters checks each script that is meant to be run, and each link to one.
func (c layoutChecker) checkInterpreters() {
	// The bin/ of a misplaced install holds its console scripts, which nobody runs.
	misplaced := slices.ContainsFunc(c.entries, func(e *entry) bool { return installedAtRoot.MatchString(e.path) })
	for _, e := range c.entries {
		if !isEntryPoint(e.path) && (misplaced || !e.isCommand() && path.Dir(e.path) != "bin") {
			continue
		}
		target, _ := c.entries.followLinks(e.path)
		if file := c.entries.find(target); file != nil && file.format == script {
			c.checkInterpreter(e.path, file, c.options.starts(e.path))
		}
	}
}
