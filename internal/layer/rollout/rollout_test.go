package rollout_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view"
)

func apply(w *World, functions ...string) *rollout.Result {
	return roll(w, rollout.Options{Functions: functions, Apply: true})
}

func roll(w *World, o rollout.Options) *rollout.Result {
	w.T.Helper()
	return Must(operator(w).Rollout(w.T.Context(), "a", o))(w.T)
}

// printed returns all that the user is told of a result.
func printed(result *rollout.Result) string {
	var out strings.Builder
	_ = (&view.Printer{Stdout: &out, Stderr: &out}).Rollout(result, false) // its verdict is the result's
	return out.String()
}

func expect(t *testing.T, result *rollout.Result, ok bool, steps ...string) {
	t.Helper()
	var got []string
	for _, step := range slices.Concat(result.Functions, result.Aliases) {
		got = append(got, fmt.Sprint(step.Action, " ", step.Name()))
	}
	Equal(t, "the steps of\n"+printed(result), got, steps)
	Equal(t, "success of\n"+printed(result), result.OK(), ok)
}

// declaring returns a zip that says it unzips to a size, which is all that the sandbox reads.
func declaring(t *testing.T, size uint64) []byte {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	Must(archive.CreateRaw(&zip.FileHeader{Name: "data", Method: zip.Deflate, UncompressedSize64: size}))(t)
	OK(t, archive.Close())
	return buf.Bytes()
}

func TestSkipsAndFailuresStopNoOtherFunction(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {runtimes: %s, architectures: x86_64}}", python)
		w.Upload("layers/a.zip", sample.Python("one"))
		w.Upload("layers/a.zip", sample.Python(strings.Repeat("#", 2000)))
		old := arn(Home, "a:1")
		w.PublishByHand(Home, "gone", sample.Python("gone"))
		w.PublishByHand(Home, "huge", declaring(t, 250<<20-1000))
		arm, big := FunctionInput("arm", python, old), FunctionInput("big", python, old)
		arm.Architectures, big.Code.ZipFile = []types.Architecture{types.ArchitectureArm64}, declaring(t, 250<<20-1000)
		Must(w.Lambda(Home).CreateFunction(t.Context(), arm))(t)
		Must(w.Lambda(Home).CreateFunction(t.Context(), big))(t)
		w.CreateFunction(Home, "crowded", python, old, arn(Home, "huge:1"))
		w.CreateFunction(Home, "done", python, arn(Home, "a:2"))
		w.CreateFunction(Home, "node", "nodejs22.x", old)
		w.CreateFunction(Home, "orphan", python, old, arn(Home, "gone:1"))
		w.CreateFunction(Home, "plain", python, old)
		Must(w.Lambda(Home).DeleteLayerVersion(t.Context(), &lambda.DeleteLayerVersionInput{LayerName: new("gone"), VersionNumber: new(int64(1))}))(t)

		preview := Must(operator(w).Rollout(t.Context(), "a", rollout.Options{}))(t)
		expect(t, preview, true, "skip arm", "move big", "move crowded", "current done", "skip node", "move orphan", "move plain")
		Equal(t, "updates in a preview", Count(w.Calls(), "UpdateFunctionConfiguration"), 0)

		result := apply(w)
		expect(t, result, false, "skip arm", "skip big", "skip crowded", "current done", "skip node", "failed orphan", "moved plain")
		Contains(t, printed(result), "the architecture arm64", "too large: Function code", "too large: Layers", "the runtime nodejs22.x", "gone:1 does not exist")
		expect(t, apply(w, "node", "plain"), false, "skip node", "current plain")
	})
}

func TestACanaryMovesAloneAndAnUnknownOneMovesNothing(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "regions: "+west)
		for _, region := range []string{Home, west} {
			w.CreateFunction(region, "canary", python, arn(region, "a:1"))
		}
		for _, unknown := range []string{"canry", "canary:1", "", "arn:aws:lambda:us-east-1:111122223333:function:canary"} {
			_, err := operator(w).Rollout(t.Context(), "a", rollout.Options{Functions: []string{"canary", unknown}, Apply: true})
			Contains(t, err, fmt.Sprintf("no function %q", unknown))
		}
		result := apply(w, cloud.ARN("lambda", west, "function:canary"))
		expect(t, result, true, "moved canary")
		Equal(t, "functions left out", result.NotPicked, 1)
		Equal(t, "the layers", append(w.LayersOf(Home, "canary"), w.LayersOf(west, "canary")...), []string{arn(Home, "a:1"), arn(west, "a:2")})
	})
}

func TestAFailedUpdateIsTriedAgainWhicheverLayerLambdaShows(t *testing.T) {
	for _, revert := range []bool{true, false} {
		Run(t, func(t *testing.T, w *World) {
			twoVersions(w, "")
			w.CreateFunction(Home, "f", python, arn(Home, "a:1"))
			w.SetUpdates(Home, "f", cloud.Updates{Failure: "no addresses are left", Revert: revert})
			for range 2 {
				result := apply(w)
				expect(t, result, false, "failed f")
				Contains(t, printed(result), "no addresses are left")
			}
			w.SetUpdates(Home, "f", cloud.Updates{})
			expect(t, apply(w), true, "moved f")
			Equal(t, "the status", w.Function(Home, "f").LastUpdateStatus, types.LastUpdateStatusSuccessful)
		})
	}
}

func TestAnUpdateThatOutlastsTheWaitIsLeftForTheNextRun(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		w.CreateFunction(Home, "f", python, arn(Home, "a:1"))
		w.SetUpdates(Home, "f", cloud.Updates{Take: 15 * time.Minute})
		expect(t, apply(w), false, "failed f")
		expect(t, apply(w), true, "current f")
		Equal(t, "the status", w.Function(Home, "f").LastUpdateStatus, types.LastUpdateStatusSuccessful)
	})
}

func TestSomeoneElsesChangeIsKept(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		w.PublishByHand(Home, "b", sample.Python("b"))
		w.CreateFunction(Home, "f", python, arn(Home, "a:1"))
		var raced atomic.Bool
		w.Intercept(func(c cloud.Call) error {
			if c.Operation == "UpdateFunctionConfiguration" && !raced.Swap(true) {
				setLayers(w, "f", arn(Home, "b:1"), arn(Home, "a:1"))
				time.Sleep(time.Second) // so only the revision tells
			}
			return nil
		})
		expect(t, apply(w), true, "moved f")
		Equal(t, "the layers", w.LayersOf(Home, "f"), []string{arn(Home, "b:1"), arn(Home, "a:2")})
	})
}

func TestNoFunctionIsMovedToAPointerThatIsBehind(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "regions: "+west)
		w.Deploy("")
		w.Upload("layers/a.zip", sample.Python("three"))
		w.CreateFunction(west, "f", python, arn(west, "a:1"))
		result := apply(w)
		expect(t, result, false, "skip f")
		Contains(t, printed(result), west+" is behind", "names version 2, which is not current")

		w.CreateFunction(west, "g", python, arn(west, "a:2"))
		Must(w.Deployment().Rollback(t.Context(), "a", 1, ""))(t)
		result = apply(w)
		expect(t, result, false, "current f", "skip g")
		Contains(t, printed(result), "version 2, which was rolled back")
	})
}

func TestARollbackStopsARollout(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		w.CreateFunction(Home, "f", python, arn(Home, "a:1"))
		var rolledBack atomic.Bool
		w.Intercept(func(c cloud.Call) error {
			if c.Operation == "GetFunctionConfiguration" && !rolledBack.Swap(true) {
				Must(w.Deployment().Rollback(t.Context(), "a", 1, ""))(t)
			}
			return nil
		})
		result := apply(w)
		expect(t, result, false, "failed f")
		Contains(t, result.Problems, "the pointer left version 2")
		Equal(t, "the layers", w.LayersOf(Home, "f"), []string{arn(Home, "a:1")})
	})
}
