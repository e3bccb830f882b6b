package zipcheck

import (
	"archive/zip"
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// A flaw is something that has only one sensible repair.
type flaw struct {
	kind         Kind
	message, fix string
	breaks       bool // whether the layer fails if it is left
}

var (
	backslashes = flaw{codeBackslashes, "the path has Windows backslashes", "zip it with a tool that writes forward slashes", true}
	dotSlash    = flaw{codeDotSlash, "the path has a needless ./ or //", "zip the folder by its name", false}
	noMode      = flaw{codeNoMode, "the entry has no Unix mode", "zip it with a tool that stores modes", false}
	ownerOnly   = flaw{codeOwnerOnly, "the mode keeps out the user that Lambda runs as", "run `chmod -R a+rX` before zipping", true}
	notRunnable = flaw{codeNotExecutable, "Lambda runs this file, and it has no execute bit", "run `chmod a+x` on it before zipping", true}

	extensionJunk = flaw{codeExtensionLitter, "Lambda would start this stray file as an extension", "delete it before zipping", true}
)

// signature is the entry that AWS Signer adds.
const signature = "META_INF/aws_signer_signature_v1.0.SF"

// A flawAt is a flaw that is left at one path.
type flawAt struct{ code, path string }

func compareFlaws(a, b flawAt) int {
	return cmp.Or(cmp.Compare(a.code, b.code), cmp.Compare(a.path, b.path))
}

// unrepairedCodes returns the code of each kind of flaw that is left, sorted.
func (r *Result) unrepairedCodes() []string {
	var codes []string
	for _, left := range r.unrepaired {
		codes = append(codes, left.code)
	}
	return slices.Compact(codes)
}

// repair decides each entry's execute bit and reports every flaw. It returns
// those that are left in and whose repair would change what runs, sorted.
func (a archiveReader) repair(folders []*entry) (left []flawAt) {
	signed := slices.ContainsFunc(a.entries, func(e *entry) bool {
		return strings.EqualFold(strings.Replace(e.path, "META-INF", "META_INF", 1), signature)
	})
	report := func(e *entry, f flaw) {
		switch {
		case signed:
			a.add(a.options.severityIfUnusable(f.breaks), f.kind, e.file.Name, f.message+", and a signed zip is never rewritten", f.fix+", then sign it")
		case a.options.NoRepair:
			a.add(a.options.severityIfUnusable(f.breaks), f.kind, e.file.Name, f.message, f.fix+", or set `repair: true`")
		default:
			a.add(Repaired, f.kind, e.file.Name, f.message, "")
			return
		}
		// Without the repair, an entry with no mode does not get the execute bit that it counts as having.
		if f.breaks || f == noMode && e.executable {
			left = append(left, flawAt{f.kind.Code, e.path})
		}
	}
	for _, e := range a.entries {
		modeless := e.mode.Perm() == 0
		e.executable = e.mode&0o111 != 0 || e.needsExecuteBit() || modeless && (e.isTool() || e.isRunnable())
		for _, f := range e.flaws() {
			report(e, f)
		}
	}
	for _, e := range a.junk {
		if path.Dir(e.path) == "extensions" {
			report(e, extensionJunk)
		}
	}
	for _, folder := range folders {
		if perm := folder.mode.Perm(); perm != 0 && perm&0o005 != 0o005 && folder.path != "." {
			report(folder, ownerOnly)
		}
	}
	slices.SortFunc(left, compareFlaws)
	return slices.Compact(left)
}

func (e *entry) flaws() []flaw {
	var flaws []flaw
	if usesBackslashes(e.file) {
		flaws = append(flaws, backslashes)
	} else if e.file.Name != e.path {
		flaws = append(flaws, dotSlash)
	}
	switch perm := e.mode.Perm(); {
	case e.isLink():
	case perm == 0:
		flaws = append(flaws, noMode)
	case perm&0o004 == 0, perm&0o111 != 0 && perm&0o001 == 0:
		flaws = append(flaws, ownerOnly)
	}
	if e.needsExecuteBit() && e.mode&0o111 == 0 {
		flaws = append(flaws, notRunnable)
	}
	return flaws
}

// needsExecuteBit leaves out what no execute bit would help, such as a README in extensions/.
func (e *entry) needsExecuteBit() bool { return e.mustRun() && e.format != data }

func (e *entry) cleanMode() fs.FileMode {
	switch {
	case e.isLink():
		return fs.ModeSymlink | 0o777
	case e.executable:
		return 0o755
	}
	return 0o644
}

// WriteRepaired writes the zip with its repairs made. Compressed data is copied
// as it is, and the same input always gives the same bytes.
func (r *Result) WriteRepaired(w io.Writer) error {
	out := zip.NewWriter(w)
	for _, e := range r.entries {
		header := e.file.FileHeader
		header.Name, header.Extra, header.Comment = e.path, nil, ""
		header.ExternalAttrs = 0
		header.SetMode(e.cleanMode())
		dst, err := out.CreateRaw(&header)
		if err != nil {
			return err
		}
		src, err := e.file.OpenRaw()
		if err != nil {
			return err
		}
		if _, err := io.Copy(dst, src); err != nil {
			return err
		}
	}
	for _, folder := range r.emptyFolders {
		header := zip.FileHeader{Name: folder, Modified: time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(fs.ModeDir | 0o755)
		if _, err := out.CreateHeader(&header); err != nil {
			return err
		}
	}
	return out.Close()
}
