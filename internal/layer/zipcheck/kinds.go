package zipcheck

import "slices"

// A Kind is what the findings with one code have in common. A check reports a Kind,
// so every code is in the table below, from which docs/findings.md is generated.
type Kind struct {
	Code    string
	Group   string
	Verdict Verdict
	// Cause is a few words of Markdown.
	Cause string
}

// A Verdict says which severities the findings of a Kind can have.
type Verdict int

// The verdicts.
const (
	AlwaysRefused Verdict = iota
	// Repairable is Repaired, or else as RefusedIfSure where repairs are not allowed.
	Repairable
	// RefusedIfSure is Refused if the layer is sure to fail, and otherwise a Warning.
	RefusedIfSure
	OnlyWarning
)

var kinds []Kind

// Kinds returns every kind of finding, group by group.
func Kinds() []Kind { return slices.Clone(kinds) }

type kindGroup string

func (g kindGroup) define(code string, verdict Verdict, cause string) Kind {
	kind := Kind{Code: code, Group: string(g), Verdict: verdict, Cause: cause}
	kinds = append(kinds, kind)
	return kind
}

const (
	brokenZipsGroup    kindGroup = "Broken zips"
	pathsAndModesGroup kindGroup = "Paths and modes"
	layoutGroup        kindGroup = "Layout"
	installsGroup      kindGroup = "Installs"
	linksGroup         kindGroup = "Links"
	entryPointsGroup   kindGroup = "Entry points"
	nativeCodeGroup    kindGroup = "Native code"
)

// Codes are printed in JSON, and those of the repairs are part of digests. Do not rename one.
var (
	codeNotAZip   = brokenZipsGroup.define("not-a-zip", AlwaysRefused, "a tar.gz, an error page or some other file")
	codeEmpty     = brokenZipsGroup.define("empty", AlwaysRefused, "no bytes, or no files")
	codeTruncated = brokenZipsGroup.define("truncated", AlwaysRefused,
		"the table of contents is missing or damaged")
	codeBadCRC      = brokenZipsGroup.define("bad-crc", AlwaysRefused, "an entry does not match its checksum")
	codeCorrupt     = brokenZipsGroup.define("corrupt", AlwaysRefused, "an entry cannot be unpacked")
	codeEncrypted   = brokenZipsGroup.define("encrypted", AlwaysRefused, "an entry has a password")
	codeCompression = brokenZipsGroup.define("compression", AlwaysRefused, "a method other than Deflate or Store")
	codeEscapes     = brokenZipsGroup.define("escapes", AlwaysRefused,
		"a path is absolute, has `..`, or goes through a link or a file")
	codeSpecialFile = brokenZipsGroup.define("special-file", AlwaysRefused,
		"a device, a socket, or an entry with no name")
	codeDuplicate      = brokenZipsGroup.define("duplicate", AlwaysRefused, "one path twice, with different contents")
	codeOverlap        = brokenZipsGroup.define("overlap", AlwaysRefused, "entries share their compressed data")
	codeTooLarge       = brokenZipsGroup.define("too-large", AlwaysRefused, "past the limit on size")
	codeTooManyEntries = brokenZipsGroup.define("too-many-entries", AlwaysRefused, "past the limit on entries or names")
	codeTooDeep        = brokenZipsGroup.define("too-deep", AlwaysRefused, "a path is past the limit on depth")

	codeBackslashes   = pathsAndModesGroup.define("backslashes", Repairable, "paths have Windows separators")
	codeDotSlash      = pathsAndModesGroup.define("dot-slash", Repairable, "a path has a needless `./` or `//`")
	codeNoMode        = pathsAndModesGroup.define("no-mode", Repairable, "entries have no Unix modes")
	codeOwnerOnly     = pathsAndModesGroup.define("owner-only", Repairable, "a mode keeps out Lambda's user")
	codeNotExecutable = pathsAndModesGroup.define("not-executable", Repairable,
		"`bootstrap` or an extension has no execute bit")
	codeExtensionLitter = pathsAndModesGroup.define("extension-litter", Repairable,
		"`.DS_Store` or the like in `extensions/`, where Lambda would start it")

	codeMisplaced = layoutGroup.define("misplaced", RefusedIfSure,
		"code where the runtime does not search, such as `build/python/` or a venv")
	codeWrongVersion = layoutGroup.define("wrong-version", RefusedIfSure,
		"a folder that only another version searches")
	codeWrongLanguage = layoutGroup.define("wrong-language", RefusedIfSure, "the code is for no declared runtime")
	codeZipInZip      = layoutGroup.define("zip-in-zip", RefusedIfSure,
		"nothing but another zip, as in a CI artifact")
	codeLittleRoom = layoutGroup.define("little-room", OnlyWarning, "under 10 MiB is left for a function")

	codeNothingInstalled = installsGroup.define("nothing-installed", OnlyWarning,
		"nothing but manifests, lock files and downloads")
	codeNotInstalled = installsGroup.define("not-installed", OnlyWarning,
		"a wheel, sdist or npm tarball in place of its package")
	codeEditableInstall = installsGroup.define("editable-install", OnlyWarning,
		"a pointer to code outside the layer, as from `pip install -e`")
	codeNotBuilt = installsGroup.define("not-built", OnlyWarning,
		"an npm package or gem lacks the binary that its install builds")

	codeLinkEscapes = linksGroup.define("link-escapes", RefusedIfSure, "a link leads out of `/opt`")
	codeLinkAsText  = linksGroup.define("link-as-text", RefusedIfSure,
		"a link became a file that holds its target's name")
	codePnpmLinks = linksGroup.define("pnpm-links", RefusedIfSure,
		"pnpm's links were zipped as copies, or left out")
	codeDanglingLink = linksGroup.define("dangling-link", OnlyWarning, "a link leads to nothing in this layer")

	codeShebang = entryPointsGroup.define("shebang", RefusedIfSure,
		"a `#!` line has CRLF or a BOM, or gives `env` arguments without `-S`")
	codeNoInterpreter = entryPointsGroup.define("no-interpreter", RefusedIfSure,
		"neither the layer nor the runtime is known to have a script's interpreter")
	codeWindowsProgram = entryPointsGroup.define("windows-program", RefusedIfSure,
		"`bootstrap`, an extension or a tool is built for Windows")
	codeNotAProgram = entryPointsGroup.define("not-a-program", RefusedIfSure,
		"Lambda would start a file such as `extensions/README.md`")
	codeParentFolder = entryPointsGroup.define("parent-folder", RefusedIfSure,
		"`bootstrap` or an extension is a folder too deep")
	codeToolNotExecutable = entryPointsGroup.define("tool-not-executable", OnlyWarning, "a wrapper or tool has no execute bit")

	codeWrongOS = nativeCodeGroup.define("wrong-os", RefusedIfSure,
		"built only for macOS, Windows or a CPU that Lambda lacks")
	codeWrongArchitecture = nativeCodeGroup.define("wrong-architecture", RefusedIfSure, "built only for Lambda's other CPU")
	codeWrongABI          = nativeCodeGroup.define("wrong-abi", RefusedIfSure, "a module is built for another Python")
	codeWrongNodeABI      = nativeCodeGroup.define("wrong-node-abi", RefusedIfSure, "an addon is built for another Node")
	codeWrongRuntime      = nativeCodeGroup.define("wrong-runtime", RefusedIfSure,
		"bytecode, Java classes, a Ruby extension or the like is for another version")
	codeUnloadable = nativeCodeGroup.define("unloadable", RefusedIfSure,
		"a binary is empty, cut short, misaligned, a Git LFS pointer or a web page")
	codeWrongLibc       = nativeCodeGroup.define("wrong-libc", RefusedIfSure, "built only for musl, as on Alpine")
	codeGlibcTooNew     = nativeCodeGroup.define("glibc-too-new", RefusedIfSure, "needs a newer glibc than the runtime's")
	codeLibstdcxxTooNew = nativeCodeGroup.define("libstdcxx-too-new", RefusedIfSure,
		"needs a newer C++ library; sure only on `provided.al2`")
	codeMissingLibrary = nativeCodeGroup.define("missing-library", OnlyWarning,
		"needs a library that neither the layer nor the runtime is known to have")
	codeMissingBinary   = nativeCodeGroup.define("missing-binary", OnlyWarning, "an npm package lacks its Linux build")
	codeNativeUnchecked = nativeCodeGroup.define("native-unchecked", OnlyWarning,
		"a file's tables are too large to read in one pass")
)
