package layer_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"golang.org/x/time/rate"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

const (
	key  = "layers/a.zip"
	west = "us-west-2"
)

var (
	zipA, zipB, zipC = sample.Python("a"), sample.Python("b"), sample.Python("c")
	rezippedA        = sample.ZipAt(time.Unix(1e9, 0), sample.File{Name: "python/greeting.py", Body: "a"})
)

// expect checks the versions of the layer "a" in a region, and which one its pointer names.
func expect(w *World, region string, pointer int, numbers ...int64) {
	w.T.Helper()
	want := ""
	if pointer > 0 {
		want = cloud.ARN("lambda", region, fmt.Sprint("layer:a:", pointer))
	}
	Equal(w.T, "versions in "+region, w.Versions(region, "a"), numbers)
	Equal(w.T, "the pointer in "+region, w.Pointer(region, "a"), want)
}

func statements(w *World, region string, number int64) []string {
	return Must(versions.Statements(w.T.Context(), w.Lambda(region), "a", number))(w.T)
}

func deleteVersion(w *World, region string, number int64) {
	OK(w.T, versions.Delete(w.T.Context(), w.Lambda(region), "a", number))
}

func deleteObject(w *World, version *string) {
	Must(w.S3().DeleteObject(w.T.Context(), &s3.DeleteObjectInput{Bucket: &w.Stack.Properties.Bucket, Key: new(key), VersionId: version}))(w.T)
	w.Settle()
}

func uploadInParts(w *World, data []byte) {
	ctx, bucket := w.T.Context(), &w.Stack.Properties.Bucket
	id := Must(w.S3().CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: new(key)}))(w.T).UploadId
	part := Must(w.S3().UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: new(key), UploadId: id, PartNumber: new(int32(1)), Body: bytes.NewReader(data)}))(w.T)
	done := Must(w.S3().CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: bucket, Key: new(key), UploadId: id,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: []types.CompletedPart{{ETag: part.ETag, PartNumber: new(int32(1))}}},
	}))(w.T)
	Contains(w.T, *done.ETag, "-1")
	w.Settle()
}

func TestANewETagWithTheSameFiles(t *testing.T) {
	for compare, want := range map[string][]int64{"content": {1}, "etag": {1, 2, 3}} {
		Run(t, func(t *testing.T, w *World) {
			w.Deploy("layers: {defaults: {compare: %s}}", compare)
			w.Upload(key, zipA)
			w.Upload(key, zipA)
			uploadInParts(w, zipA)
			w.Upload(key, rezippedA)
			expect(w, Home, len(want), want...)
			Equal(t, "the bytes of a clean zip", w.Content(Home, "a", 1), zipA)
		})
	}
}

func TestAnUnchangedEventCostsFiveRequests(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {regions: %s, shareWith: '111122223333'}}", west)
		w.Calls()
		w.Upload(key, zipA)
		zip := "/" + w.Stack.Properties.Bucket + "/" + key
		Equal(t, "reads of a new zip, for two regions", Count(w.Calls(), "s3 GetObject "+zip), 1)
		w.Upload(key, zipA)
		// Either worker may take the event, and each reads the configuration at its first.
		requests := slices.DeleteFunc(w.Calls(), func(call string) bool { return strings.Contains(call, "/configs/") })
		read := "s3 GetObject /" + w.Work().Name
		Equal(t, "the requests", requests, []string{
			read + "/deployment.json", read + "/layers/a.json", "s3 HeadObject " + zip,
			read + "/causes/layers.json", read + "/causes/layers.unrecorded.json", // once for a whole batch
		})
		w.Sweep()
		calls := w.Calls()
		Equal(t, "zips read by a sweep", Count(calls, "s3 GetObject "+zip), 0)
		expectOnlyBookkeeping(w, calls)
	})
}

func TestChangedSettingsWaitForAnUploadOrForce(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Deploy("layers: {defaults: {description: new}}")
		expect(w, Home, 1, 1)
		Contains(t, w.Status().Attention, "pending its settings have changed")

		for range 2 { // a retry is not a second request
			Must(w.AskLayers(layer.ActionPublish, layer.Request{Layer: "a", Force: "id"}))(t)
		}
		expect(w, Home, 2, 1, 2)
		Equal(t, "notices", w.Status().Attention, nil)

		w.Deploy("layers: {defaults: {description: newer}}")
		w.Upload(key, rezippedA)
		Must(w.AskLayers(layer.ActionPublish, layer.Request{Layer: "a", Force: "with that upload", ForceAfter: new(2)}))(t)
		expect(w, Home, 3, 1, 2, 3)
	})
}

func TestTheSweepRepairs(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {shareWith: ['111122223333', o-a1b2c3d4e5]}}")
		w.Upload(key, zipA)
		shared := []string{"restock-111122223333", "restock-o-a1b2c3d4e5"}
		policy := Must(w.Lambda(Home).GetLayerVersionPolicy(t.Context(), &lambda.GetLayerVersionPolicyInput{LayerName: new("a"), VersionNumber: new(int64(1))}))(t).Policy
		Contains(t, *policy, `"aws:PrincipalOrgID":"o-a1b2c3d4e5"`)

		Must(ssm.NewFromConfig(w.User(Home)).DeleteParameter(t.Context(), &ssm.DeleteParameterInput{Name: new("/restock/layers/a")}))(t)
		Must(w.Lambda(Home).RemoveLayerVersionPermission(t.Context(), &lambda.RemoveLayerVersionPermissionInput{LayerName: new("a"), VersionNumber: new(int64(1)), StatementId: &shared[0]}))(t)
		time.Sleep(16 * time.Minute) // the schedule
		expect(w, Home, 1, 1)
		Equal(t, "grants", statements(w, Home, 1), shared)

		deleteObject(w, nil)
		expect(w, Home, 1, 1)
		deleteVersion(w, Home, 1)
		w.Sweep()
		expect(w, Home, 2, 2)
		Equal(t, "the repair's content", w.Content(Home, "a", 2), zipA)
		Equal(t, "the repair's grants", statements(w, Home, 2), shared)

		w.Upload(key, zipA)
		w.Deploy("layers: {defaults: {shareWith: o-a1b2c3d4e5}}")
		Equal(t, "grants after a change", statements(w, Home, 2), shared[1:])
	})
}

func TestTheSweepGoesOnPastAnUnreadableRecord(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		OK(t, w.PutObject(w.Work().Name, "layers/other.json", []byte(`{"version": 99}`)))
		deleteVersion(w, Home, 1)
		w.Sweep()
		expect(w, Home, 2, 2)
		Contains(t, w.Output.String(), "layers/other.json has format 99")
		Equal(t, "dead letters", w.Dead(), nil)
	})
}

func TestExistingBuckets(t *testing.T) {
	for _, options := range []cloud.BucketOptions{{}, {Versioned: true}, {KMS: true}, {Versioned: true, KMS: true}} {
		Run(t, func(t *testing.T, w *World) {
			options.Region = Home
			w.CreateBucket("theirs", options)
			w.Deploy("layers: {bucket: theirs}")
			for _, zip := range [][]byte{zipA, zipA, zipB} {
				w.Upload(key, zip)
				time.Sleep(16 * time.Minute)
			}
			expect(w, Home, 2, 1, 2)
			Contains(t, w.Status().Attention, "EventBridge delivery is off")
			Equal(t, "writes to the bucket", Count(w.Calls(), "PutObject /theirs"), 0)
		})
	}
}

func TestDeletingTheNewestObjectVersionBringsTheOlderBack(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		deleteObject(w, w.Upload(key, zipB).VersionId)
		expect(w, Home, 3, 1, 2, 3)
		Equal(t, "the content", w.Content(Home, "a", 3), zipA)
	})
}

func TestAwkwardKeys(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		for key, name := range map[string]string{"layers/team/a.zip": "team-a", "layers/é b+c.v1.ZIP": "--b-c-v1", "layers/100%.zip": "100-", "layers/x%20y.zip": "x-20y"} {
			w.Upload(key, zipA)
			Equal(t, key, w.Versions(Home, name), []int64{1})
		}
		w.Upload("layers/notes.txt", zipA)
		w.Upload("elsewhere/b.zip", zipA)
		w.Upload("layers/"+strings.Repeat("x", 65)+".zip", zipA)
		w.Sweep()
		Equal(t, "layers", len(w.Held("layer version")), 4)
		Contains(t, w.Status().Attention, "more than 64 characters")
	})
}

func TestASecondKeyForOneLayerIsRefusedUntilTheFirstIsGone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Upload("layers/a.ZIP", zipB)
		w.Sweep()
		expect(w, Home, 1, 1)
		Equal(t, "refusals", len(w.Emitted("Layer Refused")), 1)
		Contains(t, w.Status().Attention, `"layers/a.ZIP" and "layers/a.zip" both map`)

		deleteObject(w, nil)
		expect(w, Home, 2, 1, 2)
		Equal(t, "notices", w.Status().Attention, nil)
	})
}

func TestSomeoneElsesLayerIsTakenOverOnlyByName(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.PublishByHand(Home, "a", zipA)
		w.PublishByHand(Home, "a", zipC)
		w.Deploy("")
		w.Upload(key, zipA)
		expect(w, Home, 0, 1, 2)
		Contains(t, w.Status().Attention, "restock did not create it")

		w.Deploy("layers: {onDestroy: delete, named: {a: }}")
		expect(w, Home, 1, 1, 2)
		w.Upload(key, zipB)
		expect(w, Home, 3, 1, 2, 3)
		OK(t, w.Stack.Destroy(t.Context()))
		expect(w, Home, 0, 1, 2)
	})
}

func TestOurLayerStaysOursWhenAllOurVersionsAreDeleted(t *testing.T) {
	Run(t, func(_ *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.PublishByHand(Home, "a", zipC)
		deleteVersion(w, Home, 1)
		w.Sweep()
		expect(w, Home, 3, 2, 3)
	})
}

func TestARefusalIsRecordedOnceAndLeavesThePointer(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		misplaced := sample.Zip(sample.File{Name: "requests/__init__.py"})
		w.Deploy("layers: {defaults: {runtimes: python3.13}}")
		w.Upload(key, zipA)
		w.Upload(key, misplaced)
		w.Calls()
		w.Upload(key, misplaced)
		w.Sweep()
		expect(w, Home, 1, 1)
		Equal(t, "later reads, refusals, dead letters", []int{Count(w.Calls(), "GetObject /"+w.Stack.Properties.Bucket), len(w.Emitted("Layer Refused")), len(w.Dead())}, []int{0, 1, 0})
		Contains(t, w.Status().Attention, "refused", "requests/__init__.py")

		w.Upload(key, zipA)
		expect(w, Home, 1, 1)
		Equal(t, "notices", w.Status().Attention, nil)

		w.Deploy("layers: {defaults: {runtimes: python3.13, checks: warn}}")
		w.Upload(key, misplaced)
		expect(w, Home, 2, 1, 2)
	})
}

func TestLambdasOwnRefusalIsNotRetried(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Calls()
		w.Inject(OnOperation("PublishLayerVersion", &cloud.Error{Status: 400, Code: "ValidationException", Message: "no such runtime"}))
		w.Upload(key, zipB)
		w.Sweep()
		expect(w, Home, 1, 1)
		Equal(t, "attempts", Count(w.Calls(), "PublishLayerVersion"), 1)
		Contains(t, w.Status().Attention, "Lambda refused it: no such runtime")
	})
}

func TestARepairedCopyIsPublished(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, sample.Zip(sample.File{Name: `.\python\greeting.py`, Body: "a", Mode: 0o600}))
		published := w.Content(Home, "a", 1)
		Equal(t, "findings in what was published", zipcheck.Check(bytes.NewReader(published), int64(len(published)), zipcheck.Options{}).Findings, nil)
		Contains(t, Must(w.AskLayers(layer.ActionPublish, layer.Request{Layer: "a"}))(t).Notes, "repaired", "backslashes")
		w.Upload(key, zipA)
		expect(w, Home, 1, 1)
	})
}

func TestAFailedRegionCatchesUpAlone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload(key, zipA)
		w.Upload(key, zipB)
		w.Deploy("layers: {defaults: {regions: [%s, eu-west-1]}}", west)
		expect(w, west, 1, 1)

		w.Inject(InRegion("eu-west-1", cloud.ErrInternal))
		w.Upload(key, zipC)
		expect(w, Home, 3, 1, 2, 3)
		expect(w, west, 2, 1, 2)
		expect(w, "eu-west-1", 1, 1)
		Contains(t, w.Status().Attention, "failing a in eu-west-1")

		w.Intercept(nil)
		w.Sweep()
		expect(w, Home, 3, 1, 2, 3)
		expect(w, "eu-west-1", 2, 1, 2)
		Equal(t, "its content", w.Content("eu-west-1", "a", 2), zipC)
		Equal(t, "notices", w.Status().Attention, nil)
		// Two each of records, copies, marks, causes and configurations, and the zip.
		Contains(t, w.Held("bucket"), "eu-west-1 (0 objects)", "us-east-1 (11 objects)")
	})
}

func TestAThousandLayersAtOnceStayWithinAWSsRates(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {schedule: rate(1 day)}")
		limits := map[string]*rate.Limiter{"lambda": rate.NewLimiter(15, 15), "ssm": rate.NewLimiter(3, 3)}
		var mu sync.Mutex
		throttled := 0
		w.Intercept(func(c cloud.Call) error {
			mu.Lock()
			defer mu.Unlock()
			if limit := limits[c.Service]; limit != nil && !limit.Allow() {
				throttled++
				return cloud.ErrThrottled
			}
			return nil
		})
		upload := func(from, to int) {
			for i := from; i < to; i++ {
				OK(t, w.PutObject(w.Stack.Properties.Bucket, fmt.Sprintf("layers/l%d.zip", i), zipA))
			}
			w.Settle()
			Equal(t, "versions, pointers, dead letters", []int{len(w.Held("layer version")), len(w.Held("parameter")), len(w.Dead())}, []int{to, to, 0})
		}
		n := Size(1000, 100)
		upload(0, n)
		Equal(t, "throttled requests", throttled, 0)

		// Others in the account now use most of the quota.
		limits["lambda"].SetLimit(1)
		limits["ssm"].SetLimit(0.2)
		upload(n, n+50)
		if throttled == 0 {
			t.Error("nothing was throttled")
		}
	})
}

// expectOnlyBookkeeping checks that a sweep of both jobs wrote only its marks, and took and gave up each review's lease.
func expectOnlyBookkeeping(w *World, calls []string) {
	w.T.Helper()
	put := "PutObject /" + w.Work().Name
	writes := []int{Count(calls, " Put"), Count(calls, put+"/sweeps/"), Count(calls, put+"/causes/")}
	Equal(w.T, "a sweep's writes, and the marks and reviews among them", writes, []int{6, 2, 4})
}
