package zipcheck

import (
	"strings"
)

// All that is known of packages by name, because their files do not show it.
var (
	// Samples are not loaded, and only macOS loads fsevents.
	ignored = lazy(`/(tests?|testdata|fixtures|examples?|fsevents)/`)
	// Prisma's command line has engines for the machine that built the layer.
	// A function uses those of the generated client.
	prismaCLI = lazy(`node_modules/(prisma|@prisma/engines)$`)
	// SQLAlchemy imports these in a function, and guards the call.
	speedUps = lazy(`/sqlalchemy/cyextension/`)
)

const prismaClient = "node_modules/.prisma"

// maxSource is how much source is unpacked again to learn what a layer needs.
// Code that is not shown to be optional within it counts as needed.
const maxSource = 32 << 20

// A sourceReader reads a layer's source files, on demand, to tell which native code is optional.
type sourceReader struct {
	entries fileTree
	options Options

	bytesRead uint64
	python    map[string]*usage // by package folder
	npm       *usage
	imported  *importGraph
}

// optional reports whether the layer works even if this native code cannot load.
// It may read source files, so ask only when there is a finding to make.
func (s *sourceReader) optional(e *entry) bool {
	pkg := packageOf(e.path)
	switch {
	case ignored.MatchString(e.path), speedUps.MatchString(e.path), prismaCLI.MatchString(pkg):
		return true
	case strings.Contains(pkg, "node_modules/"):
		return s.optionalInNode(pkg)
	default:
		return s.optionalInPython(e)
	}
}

// readSource returns the whole of a source file, unless that would pass a limit.
func (s *sourceReader) readSource(e *entry) (source string, ok bool) {
	size := e.file.UncompressedSize64
	if size > maxText || s.bytesRead+size > maxSource {
		return "", false
	}
	s.bytesRead += size
	return e.text(), true
}

// usage records what uses what, among Python modules or npm packages.
type usage struct {
	requiredBy  map[string][]string // the users that fail without it
	hasFallback map[string]bool     // some user carries on without it
	isOptional  map[string]bool
}

func newUsage() *usage {
	return &usage{requiredBy: map[string][]string{}, hasFallback: map[string]bool{}, isOptional: map[string]bool{}}
}

func (u *usage) require(user, name string) {
	users := u.requiredBy[name]
	repeated := len(users) > 0 && users[len(users)-1] == user
	if user != name && !repeated {
		u.requiredBy[name] = append(users, user)
	}
}

// optional reports whether every chain of users ends in one that carries on
// without it. What nothing in the layer uses is there for the function.
func (u *usage) optional(name string) bool {
	verdict, known := u.isOptional[name]
	if known {
		return verdict
	}
	u.isOptional[name] = false // also the answer for a cycle
	for _, user := range u.requiredBy[name] {
		if !u.optional(user) {
			return false
		}
	}
	u.isOptional[name] = u.hasFallback[name] || len(u.requiredBy[name]) > 0
	return u.isOptional[name]
}
