package layer_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
)

const europe = "eu-west-1"

// takeOver has someone else publish zipA and zipB at home, and then restock zipC as version 3.
func takeOver(w *World, settings string) *service.Deployment {
	w.PublishByHand(Home, "a", zipA)
	w.PublishByHand(Home, "a", zipB)
	w.Deploy("layers: {named: {a: {%s}}}", settings)
	w.Upload(key, zipC)
	return w.Deployment()
}

func rollBackTo(w *World, number int64) *layer.Hold {
	w.T.Helper()
	return Must(w.Deployment().Rollback(w.T.Context(), "a", number, ""))(w.T).Hold
}

func arnOfA(region string, number int64) string {
	return cloud.ARN("lambda", region, fmt.Sprint("layer:a:", number))
}

func TestEveryRegionFollowsARollbackToSomeoneElsesVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		ctx := t.Context()
		misplaced := sample.Zip(sample.File{Name: "greeting.py", Body: "a"})
		w.PublishByHand(Home, "a", zipA)
		Must(w.Lambda(Home).PublishLayerVersion(ctx, &lambda.PublishLayerVersionInput{
			LayerName: new("a"), Content: &types.LayerVersionContentInput{ZipFile: misplaced},
			Description: new("theirs"), CompatibleRuntimes: []types.Runtime{"python3.11"},
		}))(t)
		Must(w.Lambda(Home).AddLayerVersionPermission(ctx, &lambda.AddLayerVersionPermissionInput{
			LayerName: new("a"), VersionNumber: new(int64(2)), StatementId: new("by-hand"),
			Action: new("lambda:GetLayerVersion"), Principal: new("444455556666"),
		}))(t)
		w.PublishByHand(west, "a", misplaced)
		for range 55 {
			w.PublishByHand(west, "a", zipA)
			time.Sleep(time.Second)
		}
		w.Deploy("layers: {named: {a: {runtimes: python3.12, regions: [%s, %s], shareWith: '111122223333'}}}", west, europe)
		w.Upload(key, zipC)
		w.PublishByHand(Home, "a", zipB)
		d := w.Deployment()
		Equal(t, "where a diff starts", Must(d.Diff(ctx, "a", 0, 0))(t).From.Version, 2)
		Equal(t, "the format", recordOfA(w).Version, 1)

		hold := rollBackTo(w, 0)
		Equal(t, "the hold", *hold, layer.Hold{Version: 2, Adopted: true, Moved: []string{Home, europe, west}})
		w.Sweep()
		expect(w, Home, 2, 1, 2, 3, 4)
		Equal(t, "the pointer in the west", w.Pointer(west, "a"), arnOfA(west, 1))
		expect(w, europe, 2, 1, 2)
		Equal(t, "the copy", w.Content(europe, "a", 2), misplaced)
		copied := Must(w.Lambda(europe).GetLayerVersion(ctx, &lambda.GetLayerVersionInput{LayerName: new("a"), VersionNumber: new(int64(2))}))(t)
		Equal(t, "its settings", fmt.Sprint(*copied.Description, copied.CompatibleRuntimes), "theirs[python3.11]")
		Equal(t, "grants", statements(w, Home, 2), []string{"by-hand", "restock-111122223333"})
		Equal(t, "the format", recordOfA(w).Version, 3)
		Equal(t, "what a diff shows", Must(d.Diff(ctx, "a", 0, 0))(t).To.Version, 3)

		expectResumeRefused(w)
		Must(d.ForceResume(ctx, "a"))(t)
		expect(w, Home, 3, 1, 2, 3, 4)
		Equal(t, "where a second rollback goes", rollBackTo(w, 0).Version, 2)
		expect(w, europe, 2, 1, 2)
	})
}

func TestRollbacksGoOnThroughSomeoneElsesVersions(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		d := takeOver(w, "")
		rollBackTo(w, 0)
		w.Upload(key, zipB)
		Must(d.Resume(t.Context(), "a"))(t)
		expect(w, Home, 2, 1, 2, 3)
		Equal(t, "the version before theirs", rollBackTo(w, 0).Version, 1)
		w.Upload(key, sample.Python("fix"))
		Must(d.Resume(t.Context(), "a"))(t)
		Equal(t, "the version before the fix", rollBackTo(w, 0).Version, 1)
	})
}

func TestARollbackToSomeoneElsesLaterVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		d := takeOver(w, "")
		w.Upload(key, sample.Python("d"))
		w.PublishByHand(Home, "a", sample.Python("hotfix"))
		rollBackTo(w, 5)
		left := recordOfA(w).RolledBack()
		Equal(t, "how many releases were left", len(left), 1)
		Equal(t, "which", left[0].NumberIn(Home), 4)
		Must(d.ForceResume(t.Context(), "a"))(t)
		expect(w, Home, 4, 1, 2, 3, 4, 5)
	})
}

func TestAPlainRollbackNeverGoesToWhatSomeonePublishedLater(t *testing.T) {
	for _, released := range []bool{false, true} {
		Run(t, func(t *testing.T, w *World) {
			takeOver(w, "")
			if released { // as 1d3931a wrote it
				handle := Must(state.Load[state.Layer](t.Context(), w.Work(), state.LayerKey("a")))(t)
				handle.Record.First = 0
				OK(t, handle.Save(t.Context()))
			}
			w.PublishByHand(Home, "a", sample.Python("later"))
			w.Upload(key, sample.Python("d"))
			deleteVersion(w, Home, 3)
			Must(pruneTo(w, 1))(t)
			hold := rollBackTo(w, 0)
			Equal(t, "where it goes", hold.Version, 2)
			Equal(t, "what it passes over", hold.PassedOver, []int64{3})
		})
	}
}

func TestALayerThatWasNotTakenOverIsNotRolledBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.PublishByHand(Home, "a", zipA)
		w.Deploy("")
		w.Upload(key, zipB)
		for number, want := range map[int64]string{0: "no earlier version", 1: "restock has not published"} {
			_, err := w.Deployment().Rollback(t.Context(), "a", number, "")
			Contains(t, err, want)
		}
		expect(w, Home, 0, 1)
	})
}

func TestARollbackToADeletedVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		sixLessFourAndFive(w)
		deleteVersion(w, west, 4)
		d := w.Deployment()
		Equal(t, "what is passed over", rollBackTo(w, 0).PassedOver, []int64{5, 4})
		_, err := d.Rollback(t.Context(), "a", 4, "")
		Contains(t, err, "version 4: it was deleted, and no copy")
		_, err = d.Rollback(t.Context(), "a", 99, "")
		Contains(t, err, "no version 99", "deleted, or never published")
		for range 2 {
			Equal(t, "what the other region's copy becomes", rollBackTo(w, 5).Version, 7)
		}
		Equal(t, "its content", w.Content(Home, "a", 7), sample.Python("4"))

		deleteVersion(w, Home, 6)
		deleteVersion(w, west, 6)
		Equal(t, "what the stored zip becomes", rollBackTo(w, 6).Version, 8)
	})
}

func TestPruneAndRetireListOthersVersionsAndLeaveThem(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		d := takeOver(w, "regions: "+west)
		theirs := func(verdicts []layer.Verdict) (arns []string) {
			for _, v := range verdicts {
				if v.Reason.Code == teardown.Adopted && !v.Deleted {
					arns = append(arns, v.ARN)
				}
			}
			return arns
		}
		want := []string{arnOfA(Home, 1), arnOfA(Home, 2)}
		Equal(t, "on no record", theirs(Must(pruneTo(w, 5))(t)), want)
		rollBackTo(w, 2)
		Must(d.ForceResume(t.Context(), "a"))(t)
		w.Upload(key, sample.Python("d"))
		Equal(t, "one of them on record", theirs(Must(pruneTo(w, 2))(t)), want)
		expect(w, Home, 4, 1, 2, 3, 4)
		expect(w, west, 3, 1, 3) // its copy of their version is the oldest, whatever its number

		var spared []string
		for _, part := range Must(d.Retire(t.Context(), "a", forReal))(t).Parts {
			if part.Reason.Code == teardown.Adopted {
				spared = append(spared, part.Name)
			}
		}
		Equal(t, "what a retirement lists", spared, want)
		expect(w, Home, 0, 1, 2)
		expect(w, west, 0)
	})
}

func TestARollbackToSomeoneElsesVersionSurvivesAKillAtEveryCall(t *testing.T) {
	const request = `{"action":"rollback","layer":"a"}`
	attempt := func(t *testing.T, m fault.Fault) (requests int) {
		Run(t, func(t *testing.T, w *World) {
			w.PublishByHand(Home, "a", zipA)
			w.PublishByHand(Home, "a", zipB)
			w.PublishByHand(west, "a", zipB)
			w.CreateBucket("theirs", cloud.BucketOptions{Region: Home})
			OK(t, w.Stack.Stage(Config(t, "layers: {bucket: theirs, named: {a: {regions: [%s, %s]}}}", west, europe)))
			OK(t, w.Stack.Send(t.Context(), "Create"))
			r := &rig{World: w, fired: &fault.Fired{}}
			w.Put(key, zipC)
			r.invoke(uploaded, fault.Fault{})
			requests = r.invoke(request, m)
			r.running.Wait()
			time.Sleep(worker.LayerPublisher.Timeout + time.Minute)
			r.invoke(request, fault.Fault{})
			r.finish()
			expect(w, Home, 2, 1, 2, 3)
			expect(w, west, 1, 1, 2)
			expect(w, europe, 2, 1, 2)
			Equal(t, "releases", len(recordOfA(w).Releases), 2)
		})
		return requests
	}
	killAtEveryCall(t, 20, Size(1, 5), attempt)
}

func TestTheSameETagWithNewSettingsSaysThatTheyArePending(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {runtimes: python3.12}}")
		w.Upload(key, zipA)
		w.Deploy("layers: {defaults: {runtimes: [python3.12, python3.13], license: MIT}}")
		published := Must(w.Deployment().Publish(t.Context(), "a", false))(t)
		Contains(t, string(Must(json.Marshal(published))(t)), `"settings":["license","runtimes"]`, "--force", `"published":false`)
		Contains(t, w.Output.String(), "settings are pending", "restock publish --force a")
		expect(w, Home, 1, 1)
		Equal(t, "pending after --force", Must(w.Deployment().Publish(t.Context(), "a", true))(t).Pending, nil)
	})
}
