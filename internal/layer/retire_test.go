package layer_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
)

var forReal = service.RetireOptions{Apply: true}

// retire returns why each part was spared.
func retire(w *World, o service.RetireOptions) (spared []string) {
	for _, part := range Must(w.Deployment().Retire(w.T.Context(), "a", o))(w.T).Parts {
		if part.Spared != "" {
			spared = append(spared, part.Spared)
		}
	}
	return spared
}

func staged(w *World) int { return len(Must(w.Work().List(w.T.Context(), state.StagedPrefix))(w.T)) }

func TestALayerStaysRetiredUntilAnotherZip(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.PublishByHand(Home, "a", zipA)
		w.Deploy("layers: {named: {a: {regions: %s}}}", west)
		for _, zip := range [][]byte{zipA, zipB, zipC} {
			w.Upload(key, zip)
		}
		w.SetConsumer(west, "billing:1", cloud.ARN("lambda", west, "layer:a:2"))
		Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "a", Version: 2}))(t)
		want := []string{"not published by restock", "in use by billing:1"}

		w.Calls()
		Equal(t, "what the preview spares", retire(w, service.RetireOptions{}), want)
		calls := w.Calls()
		Equal(t, "its writes", Count(calls, " Put")+Count(calls, " Delete"), 0)

		Equal(t, "what is spared", retire(w, forReal), want)
		w.Upload(key, zipC)
		w.Deploy("layers: {named: {a: {regions: %s, description: new}}}", west)
		time.Sleep(16 * time.Minute) // the sweep
		expect(w, Home, 0, 1)
		expect(w, west, 0, 2)
		Equal(t, "staged zips", staged(w), 0)
		Equal(t, "the state", w.Status().Layers[0].State, "retired")
		Equal(t, "notices", len(w.Status().Attention), 0)
		Must(w.S3().HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &w.Stack.Properties.Bucket, Key: new(key)}))(t)

		w.Upload(key, zipB)
		expect(w, Home, 4, 1, 4)
		expect(w, west, 4, 2, 4)
		Equal(t, "the state", w.Status().Layers[0].State, "ok")
	})
}

func TestALateRepeatOfRetireSparesANewerZip(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		r := newRig(w, "")
		for _, zip := range [][]byte{zipA, zipB} {
			w.Put(key, zip)
			r.invoke(uploaded, fault.Fault{})
			r.invoke(`{"action":"retire","layer":"a","apply":true,"upTo":1}`, fault.Fault{})
		}
		expect(w, Home, 2, 2)
	})
}

func TestRetireDeletesNoVersionWhoseUseIsUnknown(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Inject(OnOperation("ListFunctions", cloud.ErrDenied))
		result, err := w.Deployment().Retire(t.Context(), "a", forReal)
		Contains(t, err, "listing the functions")
		reasons := map[teardown.Kind]teardown.Code{}
		for _, part := range result.Parts {
			reasons[part.Kind] = part.Reason.Code
		}
		Equal(t, "why each part is spared", reasons,
			map[teardown.Kind]teardown.Code{teardown.Pointer: "", teardown.Version: teardown.UseUnknown, teardown.StagedZip: ""})
		w.Sweep()
		expect(w, Home, 0, 1)
		Contains(t, w.Status().Attention, "restock retire --apply a")

		w.Intercept(nil)
		retire(w, forReal)
		expect(w, Home, 0)
		Equal(t, "notices", w.Status().Attention, nil)
	})
}

func TestRetireNamesWhatIsInADroppedRegion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {regions: %s}}", west)
		w.Upload(key, zipA)
		w.Deploy("")
		Equal(t, "parts that are out of reach", Count(retire(w, forReal), "has no rights there"), 2)
		expect(w, Home, 0)
		expect(w, west, 1, 1)
	})
}

func TestARetiredLayerStaysSoAcrossADestroy(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.CreateBucket("theirs", cloud.BucketOptions{Region: Home})
		w.Deploy("layers: {bucket: theirs, onDestroy: retain}")
		w.Put(key, zipA)
		w.Sweep()
		expect(w, Home, 1, 1)
		retire(w, forReal)
		OK(t, w.Stack.Destroy(t.Context()))
		w.Deploy("layers: {bucket: theirs, onDestroy: retain}")
		w.Sweep()
		expect(w, Home, 0)
	})
}

func TestRetireCanDieAtEveryCall(t *testing.T) {
	const request = `{"action":"retire","layer":"a","apply":true,"upTo":2}`
	attempt := func(t *testing.T, m fault.Fault) (requests int) {
		Run(t, func(t *testing.T, w *World) {
			r := newRig(w, "regions: "+west)
			for _, zip := range [][]byte{zipA, zipB} {
				w.Put(key, zip)
				r.invoke(uploaded, fault.Fault{})
			}
			requests = r.invoke(request, m)
			r.finish()
			for _, region := range []string{Home, west} {
				if w.Pointer(region, "a") != "" { // it names a version that is there, and none was added
					expect(w, region, 2, 1, 2)
				}
			}
			r.invoke(request, fault.Fault{})
			r.finish()
			expect(w, Home, 0)
			expect(w, west, 0)
			Equal(t, "staged zips", staged(w), 0)
		})
		return requests
	}
	killAtEveryCall(t, 15, Size(1, 4), attempt)
}

func TestRetireDeletesAVersionThatLandsLate(t *testing.T) {
	late := 0
	for at := 1; at < 20; at++ {
		Run(t, func(t *testing.T, w *World) {
			r := newRig(w, "")
			w.Put(key, zipA)
			r.invoke(uploaded, fault.Fault{At: at, Kind: fault.LandsLate, Dies: true})
			rec := Must(w.Deployment().Layer(t.Context(), "a"))(t)
			if rec.Regions[Home] == nil || rec.Regions[Home].Intent == nil {
				r.running.Wait()
				return
			}
			r.Stack.LayerQueue.Send(`{"action":"retire","layer":"a","apply":true,"upTo":1}`, 0)
			r.running.Wait()
			late += len(w.Versions(Home, "a"))
			r.finish()
			expect(w, Home, 0)
		})
	}
	if late == 0 {
		t.Fatal("no version landed late, so nothing was tested")
	}
}

func TestARepeatedRetireTellsOfAZipThatWillBringItBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.CreateBucket("theirs", cloud.BucketOptions{Region: Home})
		w.Deploy("layers: {bucket: theirs}")
		w.Put(key, zipA)
		w.Sweep()
		retire(w, forReal)
		w.Put(key, zipB)
		_, err := w.Deployment().Retire(t.Context(), "a", forReal)
		Contains(t, err, "will bring it back")
	})
}
