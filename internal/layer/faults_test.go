package layer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"pgregory.net/rapid"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

func TestMain(m *testing.M) {
	SeedProperties(Size(1000, 30))
	m.Run()
}

// rig invokes the publisher by hand, on a bucket that sends no events.
type rig struct {
	*World
	running sync.WaitGroup
	fired   *fault.Fired
}

func newRig(w *World, defaults string) *rig {
	w.CreateBucket("theirs", cloud.BucketOptions{Region: Home})
	OK(w.T, w.Stack.Stage(Config(w.T, "layers: {bucket: theirs, defaults: {%s}}", defaults)))
	OK(w.T, w.Stack.Send(w.T.Context(), "Create"))
	return &rig{World: w, fired: &fault.Fired{}}
}

var uploaded = fmt.Sprintf(`{"source":"aws.s3","detail":{"bucket":{"name":"theirs"},"object":{"key":%q}}}`, key)

// invoke returns how many requests the invocation sent.
func (r *rig) invoke(event string, m fault.Fault) int {
	ctx, kill := context.WithTimeout(r.T.Context(), worker.LayerPublisher.Timeout)
	defer kill()
	env := r.Stack.Env(worker.LayerPublisher)
	network := &fault.Injector{
		Fault: m, Next: fault.Through(env.AWS.HTTPClient), Kill: kill, Fired: r.fired,
		Late: &r.running, Delay: layer.SettlingTime - 10*time.Second,
	}
	env.AWS.HTTPClient = network
	payload := sample.Must(json.Marshal(events.SQSEvent{Records: []events.SQSMessage{{EventSource: "aws:sqs", MessageId: "1", Body: event}}}))
	sample.Must(sample.Must(layer.New(ctx, env)).Invoke(ctx, payload))
	return network.Calls()
}

// finish lets everything land, and then runs what is queued and one sweep.
func (r *rig) finish() {
	r.running.Wait()
	time.Sleep(worker.LayerPublisher.Timeout)
	r.Stack.LayerQueue.Send(queue.Sweep, 0)
	ctx, cancel := context.WithCancel(r.T.Context())
	defer cancel()
	r.running.Go(func() {
		for batch := r.Stack.LayerQueue.Receive(ctx, 1); batch != nil; batch = r.Stack.LayerQueue.Receive(ctx, 1) {
			r.invoke(batch[0].Body, fault.Fault{})
			r.Stack.LayerQueue.Finish(batch[0].MessageId, true)
		}
	})
	OK(r.T, r.Stack.LayerQueue.Drain(ctx))
}

func TestEveryCallCanFailInEveryWay(t *testing.T) {
	attempt := func(t *testing.T, m fault.Fault) (requests int) {
		Run(t, func(t *testing.T, w *World) {
			r := newRig(w, "regions: "+west+", shareWith: '111122223333'")
			w.Put(key, zipA)
			r.invoke(uploaded, fault.Fault{})
			w.Put(key, zipB)
			requests = r.invoke(uploaded, m)
			if m.At != 0 {
				Equal(t, "how often the fault fired", r.fired.Faults[m.Kind].Load(), 1)
				Equal(t, "whether it died", r.fired.Deaths.Load() > 0, m.Dies && requests > m.At)
			}

			// At any moment, a pointer names a version that its consumers may use.
			for _, region := range []string{Home, west} {
				if w.Pointer(region, "a") == cloud.ARN("lambda", region, "layer:a:2") && len(statements(w, region, 2)) == 0 {
					t.Errorf("the pointer in %s moved before the grant", region)
				}
			}
			r.invoke(uploaded, fault.Fault{}) // a retry that comes at once
			r.finish()
			for _, region := range []string{Home, west} {
				expect(w, region, 2, 1, 2)
				Equal(t, "content", w.Content(region, "a", 2), zipB)
				Equal(t, "grants", statements(w, region, 2), []string{"restock-111122223333"})
			}
		})
		return requests
	}
	requests := attempt(t, fault.Fault{})
	if requests < 20 {
		t.Fatalf("a publish makes %d requests, so the test is not seeing them", requests)
	}
	for at := 1; at <= requests; at += Size(1, 4) {
		for _, kind := range []fault.Kind{fault.Lost, fault.ReplyLost, fault.LandsLate} {
			for _, dies := range []bool{true, false} {
				m := fault.Fault{At: at, Kind: kind, Dies: dies}
				t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) { attempt(t, m) })
			}
		}
	}
}

// A step of a schedule may upload, may start an invocation, and then lets time pass.
// An upload with no invocation is a lost event, and the reverse is a late or repeated one.
type step struct {
	Upload string
	Invoke bool
	Fault  fault.Fault
	Then   time.Duration
}

func TestSchedulesNeverDuplicateAndEndWithTheLastUpload(t *testing.T) {
	waits := rapid.SampledFrom([]time.Duration{0, 100 * time.Millisecond, 2 * time.Second, 20 * time.Second, 6 * time.Minute, 11 * time.Minute})
	steps := rapid.Custom(func(t *rapid.T) step {
		return step{
			Upload: rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "upload"), Invoke: rapid.IntRange(0, 3).Draw(t, "invoke") < 3,
			Fault: fault.Fault{
				At: rapid.SampledFrom([]int{9, 10, 8, 11, 7, 12, 6, 13, 5, 14, 4, 3, 2, 1, 15}).Draw(t, "at"), Kind: fault.Kind(rapid.IntRange(0, 3).Draw(t, "fault")),
				Dies: rapid.Bool().Draw(t, "dies"), Pause: rapid.SampledFrom([]time.Duration{0, time.Second, 30 * time.Second}).Draw(t, "pause"),
			},
			Then: waits.Draw(t, "then"),
		}
	})
	var fired fault.Fired // an invocation may end before its mishap, so the schedules are counted together
	rapid.Check(t, func(t *rapid.T) {
		schedule, compare := rapid.SliceOfN(steps, 2, 6).Draw(t, "schedule"), rapid.SampledFrom([]string{"content", "etag"}).Draw(t, "compare")
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(InBubble(t, Home), "compare: "+compare)
			r.fired = &fired
			uploads := []string{"a"}
			OK(t, r.PutObject("theirs", key, sample.Python("a")))
			for _, s := range schedule {
				if s.Upload != "" {
					uploads = append(uploads, s.Upload)
					OK(t, r.PutObject("theirs", key, sample.Python(s.Upload)))
				}
				if s.Invoke {
					r.running.Go(func() { r.invoke(uploaded, s.Fault) })
				}
				time.Sleep(s.Then)
			}
			r.finish()

			// The versions are the changes in order, less some that merged.
			numbers, changes := r.Versions(Home, "a"), slices.Compact(slices.Clone(uploads))
			var previous []byte
			for _, number := range numbers {
				content := r.Content(Home, "a", number)
				i := slices.IndexFunc(changes, func(source string) bool { return bytes.Equal(sample.Python(source), content) })
				if i < 0 || bytes.Equal(content, previous) {
					t.Fatalf("version %d of %v is a duplicate; the uploads were %v\n%s", number, numbers, uploads, r.Output.Tail())
				}
				changes, previous = changes[i+1:], content
			}
			Equal(t, "the newest version", previous, sample.Python(uploads[len(uploads)-1]))
			expect(r.World, Home, len(numbers), numbers...)
		})
	})
	counts := []int64{fired.Faults[fault.Lost].Load(), fired.Faults[fault.ReplyLost].Load(), fired.Faults[fault.LandsLate].Load(), fired.Deaths.Load()}
	if slices.Contains(counts, 0) {
		t.Errorf("lost requests, lost replies, late landings and deaths: %v; want some of each", counts)
	}
}
