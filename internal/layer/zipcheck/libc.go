package zipcheck

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// glibc is a version of the GNU C library by its minor number: 26 is 2.26.
type glibc int

func (g glibc) String() string { return fmt.Sprintf("2.%d", int(g)) }

// glibcOf returns the release that brought a symbol version, or 0 if that is not glibc's.
func glibcOf(version string) glibc {
	if version == "GLIBC_ABI_DT_RELR" {
		return 36
	}
	rest, ok := strings.CutPrefix(version, "GLIBC_2.")
	if !ok {
		return 0
	}
	minor, _, _ := strings.Cut(rest, ".")
	n, _ := strconv.Atoi(minor) // 0 unless it is a number
	return glibc(n)
}

// A cxxVersion is a release of libstdc++, by the last numbers of GLIBCXX_3.4.N and CXXABI_1.3.N.
type cxxVersion struct{ glibcxx, cxxabi int }

const glibcxxPrefix, cxxabiPrefix = "GLIBCXX_3.4.", "CXXABI_1.3."

// include raises v to a symbol version, if that is libstdc++'s.
func (v *cxxVersion) include(version string) {
	number := func(prefix string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(version, prefix)) // 0 unless it has the prefix
		return n
	}
	v.glibcxx, v.cxxabi = max(v.glibcxx, number(glibcxxPrefix)), max(v.cxxabi, number(cxxabiPrefix))
}

// beyond returns a symbol version that v has and an older release lacks, or "".
func (v cxxVersion) beyond(older cxxVersion) string {
	switch {
	case v.glibcxx > older.glibcxx:
		return glibcxxPrefix + strconv.Itoa(v.glibcxx)
	case v.cxxabi > older.cxxabi:
		return cxxabiPrefix + strconv.Itoa(v.cxxabi)
	}
	return ""
}

// A loadProblem is why an ELF file cannot load. A greater one is further from loading.
type loadProblem int

const (
	noProblem loadProblem = iota
	missingLibrary
	newerCxx
	otherNodeABI
	newerGlibc
	rejected
	muslOnly
)

// A loadFault is a loadProblem, and the file that has it.
type loadFault struct {
	problem loadProblem
	in      *object
	library string // that is missing
	// unconfirmed is set if the runtime may have what the file needs after all.
	unconfirmed bool
}

// A host is one runtime on one architecture. Its runtime is empty if none is declared.
type host struct {
	runtime string
	arch    format
	system  system
}

var muslLibrary = lazy(`^(libc\.musl-|ld-musl-|libc\.so$)`)

// faults returns what stops each object from loading, in itself or in a library that it needs.
func (h host) faults(objects []*object) map[*object]loadFault {
	faults := map[*object]loadFault{}
	for _, o := range objects {
		faults[o] = h.ownFault(o)
	}
	for queue := slices.Clone(objects); len(queue) > 0; queue = queue[1:] {
		fault := faults[queue[0]]
		for _, user := range queue[0].users {
			if fault.problem > faults[user].problem {
				faults[user] = fault
				queue = append(queue, user)
			}
		}
	}
	return faults
}

func (h host) ownFault(o *object) loadFault {
	link := o.linkage
	bringsGlibc := slices.Contains(link.needed, "libc.so.6") && !slices.Contains(o.outside, "libc.so.6")
	r := runtimeOf(h.runtime)
	switch {
	case link.rejected != "":
		return loadFault{problem: rejected, in: o}
	case strings.HasPrefix(link.interpreter, "/opt/"):
		return loadFault{} // its own loader has its own rules
	case slices.ContainsFunc(o.outside, muslLibrary.MatchString):
		return loadFault{problem: muslOnly, in: o}
	case !h.system.known():
		return loadFault{}
	case link.glibc > h.system.glibc && !bringsGlibc && link.soname != "libc.so.6":
		return loadFault{problem: newerGlibc, in: o}
	case r.language == "nodejs" && link.nodeABI != 0 && link.nodeABI != r.abi:
		return loadFault{problem: otherNodeABI, in: o}
	case link.cxx.beyond(h.system.cxx) != "" && slices.Contains(o.outside, "libstdc++.so.6"):
		return loadFault{problem: newerCxx, in: o, unconfirmed: !r.cxxConfirmed()}
	}
	for _, library := range o.outside {
		if !h.system.has(library) {
			return loadFault{problem: missingLibrary, in: o, library: library, unconfirmed: true}
		}
	}
	return loadFault{}
}

// reportFault records a fault. If it is certain, the layer cannot work.
func (c nativeChecker) reportFault(h host, f loadFault, certain bool) {
	name, link := f.in.path, f.in.linkage
	switch f.problem {
	case rejected:
		fix := "fetch or build the file again; with Git LFS, run `git lfs pull`"
		if link.rejected == misaligned {
			fix = "install it again, and do not run `strip` on it"
		}
		c.add(c.options.severityIfUnusable(certain), codeUnloadable, name, "the loader rejects this file: "+link.rejected, fix)
	case newerCxx:
		c.add(c.options.severityIfUnusable(certain), codeLibstdcxxTooNew, name,
			fmt.Sprintf("the native code needs libstdc++'s %s, which %s is not known to have", link.cxx.beyond(h.system.cxx), h.runtime),
			h.olderGlibcFix(name))
	case muslOnly:
		c.add(c.options.severityIfUnusable(certain), codeWrongLibc, name,
			"the native code is built for musl (Alpine), and Lambda has glibc", h.glibcFix(name))
	case newerGlibc:
		c.add(c.options.severityIfUnusable(certain), codeGlibcTooNew, name,
			fmt.Sprintf("the native code needs glibc %s, and %s has %s", link.glibc, h.runtime, h.system.glibc), h.olderGlibcFix(name))
	case otherNodeABI:
		c.add(c.options.severityIfUnusable(certain), codeWrongNodeABI, name,
			fmt.Sprintf("the addon is built for Node's ABI %d, and %s has %d", link.nodeABI, h.runtime, runtimeOf(h.runtime).abi),
			"run `npm rebuild` with the runtime's version of Node, or correct `runtimes`")
	case missingLibrary:
		c.add(Warning, codeMissingLibrary, name,
			fmt.Sprintf("it needs %q, which is not on the layer's library path and which %s is not known to have", f.library, h.runtime),
			"put the library in lib/, unless another layer has it")
	}
}

func (h host) glibcFix(name string) string {
	switch {
	case strings.HasPrefix(name, "python/"):
		return h.pipFix()
	case strings.Contains(name, "node_modules/"):
		return "install it with npm's --os=linux --libc=glibc, or build it on Amazon Linux"
	}
	return "build it on Amazon Linux, or link it statically"
}

func (h host) olderGlibcFix(name string) string {
	if strings.HasPrefix(name, "python/") {
		return h.pipFix()
	}
	if strings.Contains(name, "node_modules/") {
		return fmt.Sprintf("run `npm rebuild --build-from-source` on %s, or use a release that is built for it", h.system.name)
	}
	return fmt.Sprintf("build it on %s, or link it statically", h.system.name)
}

func (h host) pipFix() string {
	cpu := "x86_64"
	if h.arch == arm {
		cpu = "aarch64"
	}
	// pip does not take one platform to imply all older ones.
	flags := "--platform manylinux2014_" + cpu
	if h.system.known() && h.system.wheels != "manylinux2014" {
		flags += fmt.Sprintf(" --platform %s_%s", h.system.wheels, cpu)
	}
	return "install it with pip's " + flags + " --only-binary=:all:"
}
