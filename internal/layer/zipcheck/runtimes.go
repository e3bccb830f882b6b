package zipcheck

import (
	"fmt"
	"slices"
	"strings"
)

// All that the checker knows of Lambda's runtimes. A fact marked unconfirmed may cause a warning, but no refusal.

// A runtime is one of Lambda's. The zero value is an unknown one, which gets no verdict.
type runtime struct {
	id       string
	language string // as a layer's folder is named; empty for a custom runtime
	version  string // such as 3.13 or 22
	system   system
	// abi is the number by which compiled files name this version:
	//   - Python: the magic number of its bytecode (CPython, Lib/importlib/_bootstrap_external.py)
	//   - Node: process.versions.modules (Node, doc/abi_version_registry.json)
	//   - Java: the newest major version of a class file (JVM specification, table 4.1-A)
	abi int
}

// The IDs and systems are those of the Lambda guide's "Lambda runtimes".
var runtimes = []runtime{
	{"python3.8", "python", "3.8", al2, 3413},
	{"python3.9", "python", "3.9", al2, 3425},
	{"python3.10", "python", "3.10", al2, 3439},
	{"python3.11", "python", "3.11", al2, 3495},
	{"python3.12", "python", "3.12", al2023, 3531},
	{"python3.13", "python", "3.13", al2023, 3571},
	{"python3.14", "python", "3.14", al2023, 3627},
	{"nodejs12.x", "nodejs", "12", al2, 72},
	{"nodejs14.x", "nodejs", "14", al2, 83},
	{"nodejs16.x", "nodejs", "16", al2, 93},
	{"nodejs18.x", "nodejs", "18", al2, 108},
	{"nodejs20.x", "nodejs", "20", al2023, 115},
	{"nodejs22.x", "nodejs", "22", al2023, 127},
	{"nodejs24.x", "nodejs", "24", al2023, 137},
	{"java8.al2", "java", "8", al2, 52},
	{"java11", "java", "11", al2, 55},
	{"java17", "java", "17", al2, 61},
	{"java8.al2023", "java", "8", al2023, 52},
	{"java11.al2023", "java", "11", al2023, 55},
	{"java17.al2023", "java", "17", al2023, 61},
	{"java21", "java", "21", al2023, 65},
	{"java25", "java", "25", al2023, 69},
	{"ruby2.7", "ruby", "2.7", al2, 0},
	{"ruby3.2", "ruby", "3.2", al2, 0},
	{"ruby3.3", "ruby", "3.3", al2023, 0},
	{"ruby3.4", "ruby", "3.4", al2023, 0},
	{"dotnet6", "dotnet", "6", al2, 0},
	{"dotnet8", "dotnet", "8", al2023, 0},
	{"dotnet10", "dotnet", "10", al2023, 0},
	{"provided.al2", "", "", al2, 0},
	{"provided.al2023", "", "", al2023, 0},
}

// A system is the Linux under some runtimes. The zero value is an unknown one.
type system struct {
	name  string
	glibc glibc
	// cxx is the libstdc++ that it has at least. cxxFinal is set if it has had no newer one.
	cxx      cxxVersion
	cxxFinal bool
	// wheels is the newest of pip's usual platforms that it can load.
	wheels string
	// libraries are those whose version tells the systems apart. The lists are unconfirmed.
	libraries []string
	// interpreters are the paths of those that every runtime on it has. The lists are unconfirmed.
	interpreters []string
}

// The glibc versions are those of the Amazon Linux 2023 guide's "Core toolchain packages".
var (
	al2 = system{
		name: "Amazon Linux 2", glibc: 26, wheels: "manylinux2014",
		// GCC 7's, as listed in node-ffi-napi/node-ffi-napi#252.
		cxx: cxxVersion{glibcxx: 24, cxxabi: 11}, cxxFinal: true,
		libraries: strings.Fields(`libssl.so.10 libcrypto.so.10 libcrypt.so.1 libffi.so.6 libreadline.so.6 libpcre.so.1
			libexpat.so.1 libnsl.so.1 libnss3.so libnssutil3.so libnspr4.so`),
		// Its yum needs Python 2.
		interpreters: inSystemFolders("sh bash env awk gawk sed python python2 python2.7"),
	}
	al2023 = system{
		name: "Amazon Linux 2023", glibc: 34, wheels: "manylinux_2_28",
		// GCC 11's. Releases since April 2025 have GCC 14's (amazonlinux/container-images#132).
		// Which one Lambda has is unconfirmed.
		cxx:          cxxVersion{glibcxx: 29, cxxabi: 13},
		libraries:    strings.Fields(`libssl.so.3 libcrypto.so.3 libcrypt.so.2 libffi.so.8 libreadline.so.8 libpcre2-8.so.0 libzstd.so.1`),
		interpreters: inSystemFolders("sh bash env awk gawk sed"),
	}
)

// A SystemSummary is what the manual says of a system.
type SystemSummary struct {
	Name, Glibc string
	// GLIBCXX is the version of libstdc++ that it has at least.
	GLIBCXX  string
	Wheels   string
	Runtimes []string
}

// Systems returns the systems of the known runtimes.
func Systems() []SystemSummary {
	var summaries []SystemSummary
	for _, r := range runtimes {
		s := r.system
		i := slices.IndexFunc(summaries, func(summary SystemSummary) bool { return summary.Name == s.name })
		if i < 0 {
			i = len(summaries)
			summaries = append(summaries, SystemSummary{
				Name: s.name, Glibc: s.glibc.String(), GLIBCXX: fmt.Sprintf("3.4.%d", s.cxx.glibcxx), Wheels: s.wheels,
			})
		}
		summaries[i].Runtimes = append(summaries[i].Runtimes, r.id)
	}
	return summaries
}

// languageInterpreters has the paths of each language's own. They are unconfirmed.
// A Python also has its version's name, as in python3.13.
var languageInterpreters = map[string][]string{
	"python": {"/var/lang/bin/python", "/var/lang/bin/python3"},
	"nodejs": {"/var/lang/bin/node"},
	"java":   {"/var/lang/bin/java"},
	"ruby":   {"/var/lang/bin/ruby"},
	"dotnet": {"/var/lang/bin/dotnet"},
}

// commonLibrary matches the libraries of glibc, of the base system and of the
// languages themselves. It errs towards having one, which costs only a warning.
var commonLibrary = lazy(`^(ld-linux-.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|gcc_s|stdc\+\+|` +
	`z|bz2|lzma|curl|xml2|sqlite3|uuid|gmp|tinfo|ncursesw?|panelw?|acl|attr|cap|selinux|` +
	`krb5|krb5support|gssapi_krb5|k5crypto|com_err|keyutils|gcrypt|gpg-error|glib-2\.0|` +
	`python3[.\d]*|ruby|jvm|java|jli))\.so(\.\d+)*$`)

// runtimeOf returns the runtime with an ID, or the zero value.
func runtimeOf(id string) runtime {
	for _, r := range runtimes {
		if r.id == id {
			return r
		}
	}
	return runtime{}
}

func (r runtime) known() bool { return r.id != "" }

// cxxConfirmed reports whether the runtime is sure to have no newer libstdc++ than its system's row says.
// A language may bring its own in /var/lang/lib, as some have (justadudewhohacks/opencv4nodejs#364).
func (r runtime) cxxConfirmed() bool { return r.system.cxxFinal && r.language == "" }

// interpreters returns the absolute paths of the programs that a #! line can name. All are on the PATH.
func (r runtime) interpreters() []string {
	paths := slices.Concat(languageInterpreters[r.language], r.system.interpreters)
	if r.language == "python" {
		paths = append(paths, "/var/lang/bin/"+r.id)
	}
	return paths
}

// inSystemFolders returns both paths of each program, since /bin is a link to /usr/bin.
func inSystemFolders(names string) []string {
	var paths []string
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, "/bin/"+name, "/usr/bin/"+name)
	}
	return paths
}

func (s system) known() bool { return s.name != "" }

func (s system) has(library string) bool {
	return commonLibrary.MatchString(library) || slices.Contains(s.libraries, library)
}
