package layer_test

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

// What restock stored before its digests were numbered: for a source alone,
// for it with any of its caches, and for it with a mode that was left unrepaired.
const (
	sourceDigest = "sha256:076cf97cfe270b49868c1ab38be76593863473cbed4c0ac0183ef19099a21f99"
	cachedDigest = "sha256:608737a9f55aaa4d740a7695d928109e47ffb3883525ea0760934fdf32106705"
	flawedDigest = "sha256:1cb0d96be470aa2da47c6a65e128e814b367715fe8a4cde37518f8a871320fca"
)

var (
	moduleSource = sample.File{Name: "python/a.py", Body: "a"}
	flawedSource = sample.File{Name: "python/a.py", Body: "a", Mode: 0o600}
	emptyFolder  = sample.File{Name: "python/tmp/", Mode: fs.ModeDir | 0o755}
)

// cache is real bytecode from the first or the second build.
func cache(build string) sample.File {
	body := sample.Must(os.ReadFile("zipcheck/pyc/testdata/3.12-" + build + ".pyc"))
	return sample.File{Name: "python/__pycache__/a.cpython-312.pyc", Body: string(body)}
}

func hashChecked(f sample.File) sample.File {
	f.Body = f.Body[:4] + "\x03" + f.Body[5:]
	return f
}

func zipAgain(files ...sample.File) []byte { return sample.ZipAt(time.Unix(1e9, 0), files...) }

// publishUnnumbered leaves a release with an unnumbered digest, and with the last upload that was called the same.
func publishUnnumbered(w *World, digest string, published, lastUpload []byte) {
	w.Upload(key, published)
	h := Must(state.Load[state.Layer](w.T.Context(), w.Work(), state.LayerKey("a")))(w.T)
	release := h.Record.Release(h.Record.Current)
	release.Digest = digest
	release.ETag = fmt.Sprintf("%x", md5.Sum(lastUpload))
	h.Record.ETag = release.ETag
	OK(w.T, w.PutObject(w.Work().Name, state.LayerKey("a"), sample.Must(json.Marshal(h.Record))))
	if !bytes.Equal(published, lastUpload) {
		w.Upload(key, lastUpload)
	}
}

func TestAnUpgradePublishesOnlyARealChange(t *testing.T) {
	byPip := []sample.File{moduleSource, cache("first")}
	withFolder := []sample.File{moduleSource, emptyFolder}
	for _, c := range []struct {
		name, digest  string
		before, after []sample.File
		versions      []int64
	}{
		{"a second install", cachedDigest, byPip, []sample.File{moduleSource, cache("second")}, []int64{1}},
		{"checked hashes", cachedDigest, byPip, []sample.File{moduleSource, hashChecked(cache("first"))}, []int64{1, 2}},
		{"a folder stays", sourceDigest, withFolder, withFolder, []int64{1}},
		{"a folder goes", sourceDigest, withFolder, withFolder[:1], []int64{1, 2}},
		{"a folder comes", sourceDigest, withFolder[:1], withFolder, []int64{1, 2}},
		{"a repair", sourceDigest, []sample.File{flawedSource}, []sample.File{flawedSource}, []int64{1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			Run(t, func(_ *testing.T, w *World) {
				w.Deploy("")
				publishUnnumbered(w, c.digest, sample.Zip(c.before...), sample.Zip(c.before...))
				w.Sweep()
				w.Upload(key, sample.Zip(c.before...))
				expect(w, Home, 1, 1)
				w.Upload(key, zipAgain(c.after...))
				expect(w, Home, len(c.versions), c.versions...)
			})
		})
	}
}

func TestAFolderThatAnEarlierRepairDroppedComesWithTheNextZip(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		publishUnnumbered(w, sourceDigest, sample.Zip(flawedSource), sample.Zip(flawedSource, emptyFolder))
		w.Sweep()
		expect(w, Home, 1, 1)
		w.Upload(key, zipAgain(flawedSource, emptyFolder))
		Contains(t, lastInHistory(w), "published version 2", `added "python/tmp/"`)
	})
}

func TestTurningRepairsOnAfterAnUpgradePublishesTheRepair(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		w.Deploy("layers: {defaults: {repair: false, checks: warn}}")
		publishUnnumbered(w, flawedDigest, sample.Zip(flawedSource), sample.Zip(flawedSource))
		w.Upload(key, sample.ZipAt(time.Unix(2e9, 0), flawedSource))
		expect(w, Home, 1, 1)
		w.Deploy("")
		w.Upload(key, zipAgain(flawedSource))
		expect(w, Home, 2, 1, 2)
	})
}

func TestAResumeAfterAnUpgradeTellsARolledBackZipFromItsCure(t *testing.T) {
	bad, badAgain := sample.Zip(moduleSource, cache("first")), zipAgain(moduleSource, cache("second"))
	cure := sample.Zip(moduleSource, hashChecked(cache("first")))
	for _, c := range []struct {
		name, digest                  string
		published, lastUpload, stored []byte
		deleted, refused              bool
	}{
		{name: "the same ETag", digest: cachedDigest, published: bad, lastUpload: bad, stored: bad, refused: true},
		{name: "built again", digest: cachedDigest, published: bad, lastUpload: bad, stored: badAgain, refused: true},
		{name: "deleted", digest: cachedDigest, published: bad, lastUpload: bad, stored: badAgain, deleted: true, refused: true},
		{name: "a cure", digest: cachedDigest, published: bad, lastUpload: bad, stored: cure},
		{name: "a cure that was called the same", digest: cachedDigest, published: bad, lastUpload: cure, stored: cure},
		{
			name: "a folder that a repair dropped", digest: sourceDigest, published: sample.Zip(flawedSource),
			lastUpload: sample.Zip(flawedSource, emptyFolder), stored: zipAgain(flawedSource, emptyFolder), refused: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				w.Deploy("")
				w.Upload(key, zipA)
				publishUnnumbered(w, c.digest, c.published, c.lastUpload)
				Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a"}))(t)
				if c.deleted {
					deleteVersion(w, Home, 2)
					deleteStaged(w)
				}
				w.Upload(key, c.stored)
				if c.refused {
					expectResumeRefused(w)
					return
				}
				Must(w.Deployment().Resume(t.Context(), "a"))(t)
				expect(w, Home, 3, 1, 2, 3)
			})
		})
	}
}

func TestAResumeAfterAnUpgradeTakesTheHeldFiles(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {compare: etag}}")
		publishUnnumbered(w, sourceDigest, sample.Zip(moduleSource), sample.Zip(moduleSource))
		w.Upload(key, zipAgain(moduleSource))
		Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a"}))(t)
		w.Upload(key, sample.ZipAt(time.Unix(2e9, 0), moduleSource))
		Must(w.Deployment().Resume(t.Context(), "a"))(t)
		Equal(t, "held", recordOfA(w).Held, false)
	})
}

func TestAForcedVersionWithTheSameUnnumberedDigestIsKnownAsRolledBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		for _, bytecode := range []sample.File{cache("first"), hashChecked(cache("first"))} {
			zip := sample.Zip(moduleSource, bytecode)
			publishUnnumbered(w, cachedDigest, zip, zip)
		}
		Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a"}))(t)
		expectResumeRefused(w)
	})
}
