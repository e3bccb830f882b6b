package layer_test

import (
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

// installed is a module and its bytecode, sorted by path, as one run of pip leaves them.
func installed(source, run string) []sample.File {
	bytecode := cache("first")
	bytecode.Body = strings.Replace(bytecode.Body, "first", run[:5], 1)
	return []sample.File{bytecode, {Name: "python/a.py", Body: source}}
}

func recordOfA(w *World) *state.Layer {
	return Must(state.Load[state.Layer](w.T.Context(), w.Work(), state.LayerKey("a")))(w.T).Record
}

func lastInHistory(w *World) string {
	history := recordOfA(w).History
	return history[len(history)-1].What
}

func deleteStaged(w *World) {
	for _, sum := range recordOfA(w).Staged {
		staged := &s3.DeleteObjectInput{Bucket: new(w.Work().Name), Key: new("staged/a/" + sum + ".zip")}
		Must(w.Work().Client.DeleteObject(w.T.Context(), staged))(w.T)
	}
}

// publishAsFirstRelease leaves what the first release of restock did: its digest took every file in full.
func publishAsFirstRelease(w *World, files ...sample.File) {
	zip, digest := sample.Zip(files...), sha256.New()
	w.Upload(key, zip)
	for _, f := range files {
		fmt.Fprintf(digest, "f %x %d:%s\n", sha256.Sum256([]byte(f.Body)), len(f.Name), f.Name)
	}
	record := fmt.Sprintf(`{"version": 1, "revision": "K7Q2M4XZ5B3A.4", "name": "a", "key": "layers/a.zip", "etag": "%[1]x",
		"releases": [{"id": 1, "at": "2000-01-01T00:00:00Z", "etag": "%[1]x", "sha256": "%[2]x", "digest": "sha256:%[3]x",
			"published": true, "versions": {"us-east-1": {"number": 1, "arn": %[4]q}}}],
		"current": 1, "lastId": 1, "staged": ["%[2]x"], "regions": {"us-east-1": {"pointer": %[4]q, "highest": 1}}}`,
		md5.Sum(zip), sha256.Sum256(zip), digest.Sum(nil), w.Pointer(Home, "a"))
	OK(w.T, w.PutObject(w.Work().Name, state.LayerKey("a"), []byte(record)))
}

func TestADigestByTheOldRuleMakesNoNewVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		publishAsFirstRelease(w, installed("a", "first")...)
		w.Upload(key, sample.Zip(installed("a", "second")...))
		expect(w, Home, 1, 1)
		deleteStaged(w) // Lambda has the bytes too
		w.Upload(key, sample.Zip(installed("a", "third")...))
		expect(w, Home, 1, 1)

		w.Upload(key, sample.Zip(installed("b", "fourth")...))
		expect(w, Home, 2, 1, 2)
		Equal(t, "the record's format", recordOfA(w).Version, 1)
	})
}

func TestLitterThatIsNowDroppedMakesNoNewVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		files := []sample.File{{Name: "extensions/.gitkeep"}, {Name: "python/a.py"}}
		w.Deploy("layers: {defaults: {repair: false, checks: warn}}") // so that the litter is published, as it once was
		publishAsFirstRelease(w, files...)
		w.Deploy("")
		w.Upload(key, sample.ZipAt(time.Unix(1e9, 0), files...))
		expect(w, Home, 1, 1)

		w.Upload(key, sample.Zip(files[1]))
		Contains(t, lastInHistory(w), "published version 2", "no longer has the flaw extension-litter")
	})
}

func TestAVersionSaysWhatDiffered(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Upload(key, zipB)
		Contains(t, lastInHistory(w), "published version 2", `: changed "python/greeting.py"`)
		Contains(t, w.Output.String(), `changed \"python/greeting.py\"`)

		Must(w.AskLayers(layer.ActionPublish, layer.Request{Layer: "a", Force: "id"}))(t)
		Contains(t, lastInHistory(w), "published version 3", "the same files; forced")

		deleteStaged(w)
		w.Inject(OnOperation("GetLayerVersion", cloud.ErrDenied))
		w.Upload(key, zipC)
		Contains(t, lastInHistory(w), "published version 4", "could not be compared")
	})
}

func TestTurningRepairsOnPublishesTheRepair(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		flawed := sample.File{Name: "python/a.py", Mode: 0o600}
		w.Deploy("layers: {defaults: {repair: false, checks: warn}}")
		w.Upload(key, sample.Zip(flawed))
		w.Deploy("")
		w.Upload(key, sample.ZipAt(time.Unix(1e9, 0), flawed))
		Contains(t, lastInHistory(w), "published version 2", "no longer has the flaw owner-only")
	})
}

func TestStricterChecksLeaveWhatIsPublishedAlone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		misplaced := sample.File{Name: "requests/__init__.py", Mode: 0o600} // and repaired
		current := func(region string, pointer int, numbers ...int64) {
			t.Helper()
			expect(w, region, pointer, numbers...)
			Equal(t, "refusals", len(w.Emitted("Layer Refused")), 0)
		}
		w.Deploy("layers: {defaults: {runtimes: python3.13, checks: warn}}")
		w.Upload(key, zipA)
		w.Upload(key, sample.Zip(misplaced))
		w.Deploy("layers: {defaults: {runtimes: python3.13}}")
		w.Sweep()
		current(Home, 2, 1, 2)

		deleteVersion(w, Home, 2)
		deleteStaged(w) // only the upload is left
		w.Sweep()
		current(Home, 3, 1, 3)

		w.Deploy("layers: {defaults: {runtimes: python3.13, regions: %s}}", west)
		current(west, 1, 1)
		w.Upload(key, sample.ZipAt(time.Unix(1e9, 0), misplaced))
		current(Home, 3, 1, 3)

		for _, version := range []int64{1, 3, 1} {
			Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a", Version: version}))(t)
			current(Home, int(version), 1, 3)
		}
		w.Upload(key, sample.ZipAt(time.Unix(2e9, 0), misplaced))
		Must(w.Deployment().ForceResume(t.Context(), "a"))(t)
		current(Home, 3, 1, 3)

		misplaced.Body = "a change"
		w.Upload(key, sample.Zip(misplaced))
		Equal(t, "refusals of a change", len(w.Emitted("Layer Refused")), 1)
		expect(w, Home, 3, 1, 3)
	})
}

func TestTheHistoryAndTheEventNamePackages(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		requests := func(version string) []byte {
			name := "python/requests-" + version + ".dist-info/METADATA"
			return sample.Zip(sample.File{Name: name, Body: "Name: requests\nVersion: " + version, Mode: 0o600}) // to be repaired
		}
		lastEvent := func() string { return w.Events()[len(w.Events())-1].Detail }
		w.Deploy("")
		w.Upload(key, requests("2.31.0"))
		w.Upload(key, requests("2.32.3"))
		_, summary, _ := strings.Cut(lastInHistory(w), ": ")
		Equal(t, "the summary", summary, "requests 2.31.0 -> 2.32.3")
		Contains(t, lastEvent(), `"changes":"requests 2.31.0 -`)

		w.Upload(key, requests("3"))
		Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a", Version: 2}))(t)
		Contains(t, lastEvent(), `"held":true`, `"changes":""`)
	})
}
