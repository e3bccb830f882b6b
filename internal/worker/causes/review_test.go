package causes_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

const (
	noLayerSweeps = "layers: {schedule: rate(300 days)}\n"
	noSweeps      = noLayerSweeps + "mirror:\n  schedule: rate(300 days)\n"
	west          = "us-west-2"
)

var denied = &cloud.Error{Status: http.StatusForbidden, Code: "AccessDenied", Message: "no"}

// told checks the codes of the causes that have started and ended so far, and the metric.
func told(w *World, job, started, ended string) {
	w.T.Helper()
	codes := func(detailType string) []string {
		var all []string
		for _, detail := range w.Emitted(detailType) {
			all = append(all, fmt.Sprint(detail["code"]))
		}
		slices.Sort(all)
		return all
	}
	Equal(w.T, "started", codes(telemetry.ProblemStarted), strings.Fields(started))
	Equal(w.T, "ended", codes(telemetry.ProblemEnded), strings.Fields(ended))
	counts := reviews(w, job)
	Equal(w.T, "the metric", counts[len(counts)-1], fmt.Sprint(len(strings.Fields(started))-len(strings.Fields(ended))))
}

// reviews returns the metric of each full review.
func reviews(w *World, job string) []string {
	var counts []string
	for _, match := range regexp.MustCompile(`"Causes":(\d+),.*"Job":"`+job).FindAllStringSubmatch(w.Output.String(), -1) {
		counts = append(counts, match[1])
	}
	return counts
}

func message(w *World, detailType string) any {
	all := w.Emitted(detailType)
	if len(all) == 0 {
		w.T.Fatalf("no %s\n%s", detailType, w.Output.Tail())
	}
	return all[len(all)-1]["message"]
}

func answering(reply func(http.ResponseWriter, *http.Request)) wan.Shape {
	return wan.Shape{Intercept: func(_ string, rw http.ResponseWriter, r *http.Request) bool {
		reply(rw, r)
		return true
	}}
}

func status(code int) wan.Shape {
	return answering(func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(code) })
}

func oneImage(w *World, more string) *Registry {
	from := w.Upstream(false)
	from.Push("app:v1", sample.Release("one"))
	w.Deploy(noSweeps+"  images: [{source: '%s/app:v1', target: app}]\n%s", from.Host, more)
	return from
}

func TestOneOutageIsOneNoticeAndLeavesNoDeadLetters(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from, images := w.Upstream(false), Tiny(40, 1)
		from.Seed(images)
		w.Deploy("%s%s  schedule: rate(300 days)", noLayerSweeps, images.Images(from.Host))
		for _, shape := range []wan.Shape{
			status(http.StatusServiceUnavailable),
			answering(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
			status(http.StatusBadGateway),
		} {
			before := len(reviews(w, telemetry.MirrorJob))
			from.Reset(shape)
			w.Sweep()
			told(w, telemetry.MirrorJob, "outage", "")
			n := len(reviews(w, telemetry.MirrorJob)) - before
			t.Logf("%d full reviews for 200 failed runs", n)
			Equal(t, "few full reviews", n < 30, true)
		}
		Contains(t, message(w, telemetry.ProblemStarted),
			from.Host+" is failing", "40 repositories", "Still served, with no updates: 40 tags")
		Equal(t, "further causes", furtherCauses(w), 0)
		Equal(t, "there are dead letters", len(w.Dead()) >= 40, true)

		from.Reset(wan.Shape{})
		w.Sweep()
		told(w, telemetry.MirrorJob, "outage", "outage")
		Equal(t, "dead letters", w.Dead(), nil)
		Equal(t, "what reached the topic", len(w.Notices()), 2)
	})
}

func TestASecondFailureStaysUntilItLeavesTheConfiguration(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from, other := w.Upstream(false), w.Upstream(false)
		from.Push("app:v1", sample.Release("one"))
		from.Reset(answering(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		other.Reset(status(http.StatusUnauthorized))
		app := noSweeps + "  images:\n  - {source: '" + from.Host + "/app:v1', target: app}\n"
		w.Deploy(app+"  - {source: '%s/private:v1', target: private}", other.Host)
		told(w, telemetry.MirrorJob, "login-refused outage", "")
		Contains(t, w.Emitted(telemetry.ProblemStarted), "Missing, with no image in the mirror: 1 tag")

		from.Reset(wan.Shape{})
		Must(w.AskMirror("app", plan.Sync{}))(t) // `restock mirror`, and no sweep
		w.Settle()
		told(w, telemetry.MirrorJob, "login-refused outage", "outage")
		Equal(t, "dead letters", len(w.Dead()), 1)
		Contains(t, w.Dead(), "private")

		w.Deploy("%s", app)
		told(w, telemetry.MirrorJob, "login-refused outage", "login-refused outage")
		Equal(t, "dead letters", w.Dead(), nil)
	})
}

func TestABlipIsSilent(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from := oneImage(w, "")
		from.Reset(wan.Shape{Intercept: func(_ string, rw http.ResponseWriter, _ *http.Request) bool {
			failing := !strings.Contains(w.Output.String(), `"Failed":1`)
			if failing {
				rw.WriteHeader(http.StatusServiceUnavailable)
			}
			return failing
		}})
		w.Sweep()
		Contains(t, w.Output.String(), `"Failed":1`)
		told(w, telemetry.MirrorJob, "", "")
	})
}

func TestTheMirrorsOtherCauses(t *testing.T) {
	for _, c := range []struct {
		code, config string
		start        func(*World, *Registry)
	}{
		{code: "denied", start: func(w *World, _ *Registry) {
			w.Inject(func(call cloud.Call) error {
				if call.Service == "ecr" {
					return denied
				}
				return nil
			})
		}},
		{code: "region-failing", config: "  regions: [" + west + "]", start: func(w *World, _ *Registry) {
			w.Inject(InRegion(west, denied))
		}},
		{code: "quota-spent", start: func(_ *World, from *Registry) {
			from.Reset(wan.Shape{Intercept: func(kind string, rw http.ResponseWriter, _ *http.Request) bool {
				isPull := strings.HasPrefix(kind, "manifest")
				if isPull {
					rw.Header().Set("Ratelimit-Remaining", "0")
					rw.WriteHeader(http.StatusTooManyRequests)
				}
				return isPull
			}})
		}},
	} {
		t.Run(c.code, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				from := oneImage(w, c.config)
				c.start(w, from)
				w.Stack.MirrorQueue.Send(queue.Sweep, 0)
				time.Sleep(time.Hour)
				told(w, telemetry.MirrorJob, c.code, "")
				w.Intercept(nil)
				from.Reset(wan.Shape{})
				w.Sweep()
				told(w, telemetry.MirrorJob, c.code, c.code)
				Equal(t, "dead letters", w.Dead(), nil)
			})
		})
	}
}

func TestARefusedImageIsACauseAndAHoldIsNone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from := oneImage(w, "")
		from.Push("app:v1", sample.Release("two"))
		w.Sweep()
		Must(w.AskMirror("app", plan.RollBack{Tag: "v1"}))(t)
		_, err := w.AskMirror("app", plan.RollBack{Tag: "typo"})
		Contains(t, err, "typo")
		w.Sweep()
		told(w, telemetry.MirrorJob, "", "")

		key := filepath.Join(t.TempDir(), "key.pub")
		OK(t, os.WriteFile(key, []byte(NewKey(t).PEM()), 0o644))
		from.Push("other:v1", sample.Release("one"))
		w.Deploy(noSweeps+"  images: [{source: '%s/other:v1', target: other}]\n  signers: {'%[1]s': {key: %q}}", from.Host, key)
		told(w, telemetry.MirrorJob, "image-refused", "")
		Contains(t, message(w, telemetry.ProblemStarted), "`restock status other`", "Missing")
	})
}

func TestTheLayersCauses(t *testing.T) {
	var record []byte
	swap := func(w *World, change func([]byte) []byte) {
		data, token, err := w.Work().Get(w.T.Context(), state.LayerKey("fonts"))
		OK(w.T, err)
		Must(w.Work().Put(w.T.Context(), state.LayerKey("fonts"), change(data), token))(w.T)
	}
	for _, c := range []struct {
		name, code, says string
		start, end       func(*World)
	}{
		{
			name: "a refused zip", code: "zip-refused", says: "The pointer keeps its version for 1 layer",
			start: func(w *World) { w.Put("layers/fonts.zip", []byte("not a zip")) },
			end:   func(w *World) { w.Put("layers/fonts.zip", sample.Python("two")) },
		},
		{name: "a denied listing", code: "denied", says: "It stops the sweep", start: func(w *World) {
			w.Inject(func(call cloud.Call) error {
				if strings.HasPrefix(call.Operation, "List") && strings.Contains(call.Resource, w.Stack.Properties.Bucket) {
					return denied
				}
				return nil
			})
		}},
		{name: "a denied zip", code: "denied", says: "1 layer: fonts", start: func(w *World) {
			w.Inject(OnOperation("HeadObject", denied))
		}},
		{name: "a further region", code: "region-failing", says: west, start: func(w *World) {
			w.Inject(InRegion(west, denied))
			w.Put("layers/fonts.zip", sample.Python("two"))
		}},
		{
			name: "a newer record", code: "record-unreadable", says: "upgrade restock",
			start: func(w *World) {
				swap(w, func(data []byte) []byte { record = data; return []byte(`{"version":99}`) })
			},
			end: func(w *World) { swap(w, func([]byte) []byte { return record }) },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				w.Deploy("layers: {schedule: rate(300 days), defaults: {regions: %s}}", west)
				w.Upload("layers/fonts.zip", sample.Python("one"))
				c.start(w)
				w.Sweep()
				w.Sweep()
				told(w, telemetry.LayersJob, c.code, "")
				Contains(t, message(w, telemetry.ProblemStarted), c.says)
				w.Intercept(nil)
				if c.end != nil {
					c.end(w)
				}
				w.Sweep()
				told(w, telemetry.LayersJob, c.code, c.code)
				Equal(t, "dead letters", w.Dead(), nil)
			})
		})
	}
}

func TestNoticesOutlastABusThatFails(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		w.Inject(OnOperation("PutEvents", denied))
		w.Upload("layers/fonts.zip", []byte("not a zip"))
		w.Upload("layers/fonts.zip", sample.Python("one"))
		Equal(t, "events", len(w.Events()), 0)
		w.Intercept(nil)
		w.Sweep()
		w.Sweep()
		told(w, telemetry.LayersJob, "events-lost zip-refused", "events-lost zip-refused")
		Equal(t, "dead letters", w.Dead(), nil)
	})
}

func TestAReviewThatIsKilledAtAnyCallLosesNoNotice(t *testing.T) {
	attempt := func(f fault.Fault) (calls int) {
		Run(t, func(t *testing.T, w *World) {
			w.Deploy(noLayerSweeps)
			w.Put("layers/fonts.zip", []byte("not a zip"))
			time.Sleep(10 * time.Second) // it is refused, and its own review has yet to come
			ctx, kill := context.WithTimeout(t.Context(), time.Minute)
			defer kill()
			env := w.Stack.Env(worker.LayerPublisher)
			network := &fault.Injector{Fault: f, Next: fault.Through(env.AWS.HTTPClient), Kill: kill}
			env.AWS.HTTPClient = network
			_, _ = Must(layer.New(ctx, env))(t).Invoke(ctx, []byte(`{"action":"review"}`)) // it is meant to fail
			calls = network.Calls()
			w.Settle()
			w.Upload("layers/fonts.zip", sample.Python("one"))
			starts := len(w.Emitted(telemetry.ProblemStarted))
			Equal(t, fmt.Sprintf("one start or two, with %+v", f), starts == 1 || starts == 2, true)
			Equal(t, "ends", len(w.Emitted(telemetry.ProblemEnded)), 1)
		})
		return calls
	}
	for at := range attempt(fault.Fault{}) {
		attempt(fault.Fault{At: at + 1, Kind: fault.Lost, Dies: true})
		attempt(fault.Fault{At: at + 1, Kind: fault.ReplyLost, Dies: true})
	}
}

func TestOverlappingReviewsTellOnce(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		var slowed atomic.Bool
		w.Intercept(func(call cloud.Call) error {
			if call.Operation == "PutEvents" {
				slowed.Store(true)
				time.Sleep(2 * time.Second)
			}
			return nil
		})
		w.Put("layers/fonts.zip", []byte("not a zip"))
		for range 30 {
			w.Stack.LayerQueue.Send(`{"action":"review"}`, 10*time.Second)
		}
		w.Settle()
		Equal(t, "the bus was slow", slowed.Load(), true)
		told(w, telemetry.LayersJob, "zip-refused", "")
	})
}

func TestAReviewOfHealthyLayersReadsNoneOfThem(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		w.Upload("layers/fonts.zip", sample.Python("one"))
		w.Sweep()
		w.Calls()
		w.Stack.LayerQueue.Send(`{"action":"review","review":{"deadLetters":true}}`, 0)
		w.Settle()
		calls := w.Calls()
		t.Log(strings.Join(calls, "\n"))
		Equal(t, "reads of the layer's record", Count(calls, state.LayerKey("fonts")), 0)
		Equal(t, "at most ten requests", len(calls) <= 10, true)
	})
}

func TestANewerRecordOfCausesIsLeftAlone(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		key, newer := state.CausesKey(telemetry.LayersJob), []byte(`{"version":2}`)
		_, token, err := w.Work().Get(t.Context(), key)
		OK(t, err)
		Must(w.Work().Put(t.Context(), key, newer, token))(t)
		w.Sweep()
		stored, _, err := w.Work().Get(t.Context(), key)
		OK(t, err)
		Equal(t, "the record", stored, newer)
		Contains(t, w.Dead(), "review")
	})
}

func TestADestroyRemovesWhatWasAnnounced(t *testing.T) {
	for _, onDestroy := range []string{"delete", "retain"} {
		Run(t, func(t *testing.T, w *World) {
			w.Deploy("layers: {onDestroy: %s}", onDestroy)
			w.Upload("layers/good.zip", sample.Python("one"))
			w.Upload("layers/fonts.zip", []byte("not a zip"))
			told(w, telemetry.LayersJob, "zip-refused", "")
			OK(t, w.Stack.Destroy(t.Context()))
			Equal(t, "records of causes", Must(w.Work().List(t.Context(), state.CausesPrefix))(t), nil)
			Equal(t, "a bucket is left", len(w.Held("bucket")) > 0, onDestroy == "retain")
		})
	}
}

func TestAReviewWritesNothingOnceADestroyHasBegun(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy(noLayerSweeps)
		deployment := Must(state.Load[state.Deployment](t.Context(), w.Work(), state.DeploymentKey))(t)
		deployment.Record.Destroying = true
		OK(t, deployment.Save(t.Context()))
		w.Calls()
		w.Stack.LayerQueue.Send(`{"action":"review"}`, 0)
		w.Settle()
		Equal(t, "writes", Count(w.Calls(), "PutObject"), 0)
		Equal(t, "dead letters", w.Dead(), nil)
	})
}

func TestAMistypedTagIsACauseOnlyInTheConfiguration(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		from := w.Upstream(false)
		from.Push("app:v1", sample.Release("one"))
		config := noSweeps + "  onRequest: ['%s']\n  images: ['%[1]s/app:%s']"
		w.Deploy(config, from.Host, "v1")
		reply := Must(w.Lambda(Home).Invoke(t.Context(), &lambda.InvokeInput{
			FunctionName: new(w.Stack.FunctionName(worker.ImageMirror)),
			Payload:      fmt.Appendf(nil, `{"action":"request","reply":true,"prepared":true,"image":"%s/app:typo"}`, from.Host),
		}))(t)
		Contains(t, string(reply.Payload), "has no typo")
		w.Settle()
		told(w, telemetry.MirrorJob, "", "")

		w.Deploy(config, from.Host, "typo")
		told(w, telemetry.MirrorJob, "failed", "")
	})
}
