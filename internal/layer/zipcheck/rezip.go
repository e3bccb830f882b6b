package zipcheck

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/zipdigest"
)

// IsRezipOf reports whether this upload is the one that a zip was published
// from, apart from repairs that restock did not make then. The published zip
// was read by CheckPublished, and was given storedDigest in its day.
func (r *Result) IsRezipOf(published *Result, storedDigest string) bool {
	return r.explains(Compare(published, r), published, storedDigest)
}

// MayBeRezipOf is IsRezipOf, and is also true where that cannot be told. Before digests
// were numbered, a repair dropped empty folders, so its zip does not show which the upload had.
func (r *Result) MayBeRezipOf(published *Result, storedDigest string) bool {
	d := Compare(published, r)
	if !zipdigest.IsByCurrentRule(storedDigest) && r.Has(Repaired) && len(published.emptyFolders) == 0 {
		d.Changes = slices.DeleteFunc(d.Changes, func(c Change) bool { return c.How == Added && strings.HasSuffix(c.Path, "/") })
	}
	return r.explains(d, published, storedDigest)
}

// MayHaveHad reports whether the last rule with no number gave this zip a stored digest.
// That is no proof of the same files, but it is all that is left of a release whose zip is gone.
func (r *Result) MayHaveHad(storedDigest string) bool { return storedDigest == r.unnumberedDigest() }

// explains reports whether all of a difference comes from repairs that are newer than the published zip.
func (r *Result) explains(d Difference, published *Result, storedDigest string) bool {
	if zipdigest.IsByCurrentRule(storedDigest) || published.MayHaveHad(storedDigest) {
		return d.Empty() // it was published under today's repairs, so a flaw in it was left by choice
	}
	for _, c := range d.Changes {
		if c.How != ModeChanged || !r.entries.find(c.Path).modeSetByRestock() {
			return false
		}
	}
	for _, code := range d.Mended {
		stillInUpload := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == code })
		if !stillInUpload {
			return false
		}
	}
	return len(d.Broken) == 0
}

// modeSetByRestock reports whether an execute bit that differs from the published one
// is restock's doing. It now adds the bit where a zip has no modes, and it once
// added it to anything in extensions/.
func (e *entry) modeSetByRestock() bool {
	if e.executable {
		return e.mode.Perm() == 0
	}
	return e.mustRun()
}

// unnumberedDigest is the digest by the last rule that had no number. Records hold such digests, so it must not change.
func (r *Result) unnumberedDigest() string {
	notes := []string{".modules.yaml", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json"}
	h := sha256.New()
	for _, e := range r.entries {
		f := e.byBytes()
		isNote := slices.Contains(notes, path.Base(e.path)) && path.Base(path.Dir(e.path)) == "node_modules"
		if r.entries.cachedSource(e) != nil || isNote && !e.isLink() {
			f = fingerprint{kind: kindPathOnly}
		}
		fmt.Fprint(h, f.line(e.path))
	}
	codes := slices.DeleteFunc(r.unrepairedCodes(), func(code string) bool { return code == codeNoMode.Code })
	fmt.Fprint(h, strings.Join(codes, " "))
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}
