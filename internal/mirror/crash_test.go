package mirror_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"pgregory.net/rapid"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/handler"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

func TestMain(m *testing.M) {
	SeedProperties(Size(150, 10))
	m.Run()
}

// attempt is one run of app with a fault. It returns how many calls the run
// made, and whether it said that it had succeeded.
func (r *rig) attempt(o plan.Operation, m fault.Fault) (calls int, succeeded bool) {
	ctx, kill := context.WithCancel(r.T.Context())
	defer kill()
	u := &fault.Injector{Fault: m, Next: r.Transport, Store: r.state, Kill: kill}
	if r.state != "" {
		setup := mirror.Setup{Config: &r.config.Mirror, Store: u, Transport: u}
		_, err := mirror.IntoRegistry(setup, r.to.Host, nil).RunAll(ctx, r.config.Mirror.Repositories, o)
		return u.Calls(), err == nil
	}

	ctx, cancel := context.WithTimeout(ctx, worker.ImageMirror.Timeout)
	defer cancel()
	env := r.Stack.Env(worker.ImageMirror)
	env.AWS.HTTPClient = &http.Client{Transport: u}
	f, err := handler.New(ctx, env)
	if err != nil {
		return u.Calls(), false
	}
	f.Transport = u
	request := handler.Request{Envelope: queue.Envelope{Action: handler.ActionCopy, Reply: true}, Repository: "app", Operation: handler.Encode(o)}
	payload, err := f.Invoke(ctx, sample.Must(json.Marshal(request)))
	var reply queue.Reply[mirror.Result]
	succeeded = err == nil && json.Unmarshal(payload, &reply) == nil && reply.Error == "" && reply.Wait == nil
	time.Sleep(worker.ImageMirror.Timeout) // for the lease of a run that died
	return u.Calls(), succeeded
}

// checkAgreement fails unless the record, `status` and the registry tell one
// story, in which every digest that was served can still be pulled by a tag.
func (r *rig) checkAgreement(served ...string) *state.Tag {
	r.T.Helper()
	record, ours := r.record(), r.to.Pull("app:v1")
	tag := record.Tags["v1"]
	Equal(r.T, "the recorded digest", tag.Digest, ours)
	Equal(r.T, "the intent is cleared", tag.Intent == nil, true)
	Equal(r.T, "recorded failures", tag.Failure+record.Failure, "")
	Equal(r.T, "the format", record.Version, 1)
	if r.state == "" {
		row := r.Status().Images[0]
		Equal(r.T, "status: the digest", row.Digest, ours)
		Equal(r.T, "status: held", row.State == "held", tag.Held)
	}
	for _, digest := range served {
		if digest != ours {
			Equal(r.T, "an image that was served", r.to.Pull("app:"+tags.Was("v1", digest)), digest)
		}
	}
	return tag
}

func earlierDigests(tag *state.Tag) (digests []string) {
	for _, image := range tag.Previous {
		digests = append(digests, image.Digest)
	}
	return digests
}

// small is an index of one image, which keeps the number of calls down.
func small(name string) v1.ImageIndex {
	return sample.Index(func(string) v1.Image { return sample.Image("amd64", sample.Layer(name, 100)) })
}

var smallA, smallB, smallC = small("a"), small("b"), small("c")

// Each operation sets the scene, and returns its request and a check for after the next clean run.
var operations = map[string]func(r *rig) (plan.Operation, func(succeeded bool, served string)){
	"copy": func(r *rig) (plan.Operation, func(bool, string)) {
		r.configure(app)
		a := r.from.Push("app:v1", smallA)
		signature := "app:" + tags.Cosign(a)[0]
		signed := r.from.Push(signature, Artifact("a signature"))
		return mirror.Options{}, func(succeeded bool, served string) {
			tag := r.checkAgreement()
			Equal(r.T, "the image", tag.Digest, a)
			Equal(r.T, "its signature", r.to.Pull(signature), signed)
			Equal(r.T, "previous images", len(tag.Previous), 0)
			Equal(r.T, "success without the image", succeeded && served != a, false)
		}
	},
	"move": func(r *rig) (plan.Operation, func(bool, string)) {
		a, b := r.follow(smallA)[0], r.from.Push("app:v1", smallB)
		return mirror.Options{}, func(succeeded bool, served string) {
			tag := r.checkAgreement(a)
			Equal(r.T, "the image and the history", append(earlierDigests(tag), tag.Digest), []string{a, b})
			Equal(r.T, "success without the image", succeeded && served != b, false)
		}
	},
	"rollback": func(r *rig) (plan.Operation, func(bool, string)) {
		digests := r.follow(smallA, smallB, smallC)
		return plan.RollBack{Tag: "v1"}, func(succeeded bool, served string) {
			tag := r.checkAgreement(digests...)
			if (succeeded || served == digests[1]) && !tag.Held {
				r.T.Fatalf("the rollback was undone")
			}
			OK(r.T, r.rollBack())
			tag = r.checkAgreement(digests...)
			Equal(r.T, "the image and the history", append(earlierDigests(tag), tag.Digest), digests[:2])
		}
	},
	"resume": func(r *rig) (plan.Operation, func(bool, string)) {
		digests := r.follow(smallA, smallB)
		OK(r.T, r.rollBack())
		c := r.from.Push("app:v1", smallC)
		return plan.Resume{Tag: "v1"}, func(succeeded bool, served string) {
			tag := r.checkAgreement(digests...)
			resumed := served == c
			Equal(r.T, "the image", tag.Digest, served)
			Equal(r.T, "held", tag.Held, !resumed)
			Equal(r.T, "success without the image", succeeded && !resumed, false)
		}
	},
}

func TestEveryCallCanFailInEveryWay(t *testing.T) {
	rigs := map[string]func(*testing.T, *World) *rig{
		"function": func(_ *testing.T, w *World) *rig { return deployed(w) },
		"local":    func(t *testing.T, w *World) *rig { return local(w, t.TempDir()) },
	}
	for way, newRig := range rigs {
		for name, prepare := range operations {
			t.Run(way+"/"+name, func(t *testing.T) {
				t.Parallel()
				try := func(t *testing.T, m fault.Fault) (calls int) {
					Run(t, func(t *testing.T, w *World) {
						r := newRig(t, w)
						request, check := prepare(r)
						var succeeded bool
						calls, succeeded = r.attempt(request, m)
						served := r.to.Digest("app:v1")
						r.sync()
						check(succeeded, served)
					})
					return calls
				}
				calls := try(t, fault.Fault{})
				if calls < 10 {
					t.Fatalf("it makes %d calls, so the test is not seeing them", calls)
				}
				for at := 1; at <= calls; at += Size(1, 9) {
					for _, m := range []fault.Fault{
						{At: at, Lasts: true}, {At: at, Lasts: true, Kind: fault.ReplyLost}, {At: at, Dies: true}, {At: at, Dies: true, Kind: fault.ReplyLost},
					} {
						t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) {
							// Goroutines that meet share a call, so a run may make fewer. Its last one is then failed.
							for made := try(t, m); made < m.At; made = try(t, m) {
								if made < calls-2 {
									t.Fatalf("the fault did not fire: there were %d calls", made)
								}
								m.At = made
							}
						})
					}
				}
			})
		}
	}
}

// An event of a schedule may move upstream's tag, and then makes a run that may go wrong.
type event struct {
	Upstream int // which image; -1 leaves the tag alone
	Run      string
	Fault    fault.Fault
}

func TestSchedulesEndInAgreementAndMoveNoHeldTag(t *testing.T) {
	images := []v1.ImageIndex{smallA, smallB, smallC}
	events := rapid.Custom(func(t *rapid.T) event {
		return event{
			Upstream: rapid.IntRange(-1, len(images)-1).Draw(t, "upstream"),
			Run:      rapid.SampledFrom([]string{"sync", "rollback", "sync", "resume"}).Draw(t, "run"),
			Fault: fault.Fault{
				At:   rapid.SampledFrom([]int{0, 14, 16, 12, 18, 20, 22, 15, 13, 17, 19, 21, 24, 26, 28, 30, 10, 11, 8, 6, 4}).Draw(t, "at"),
				Kind: rapid.SampledFrom([]fault.Kind{fault.Lost, fault.ReplyLost}).Draw(t, "kind"), Dies: rapid.Bool().Draw(t, "dies"), Lasts: rapid.Bool().Draw(t, "lasts"),
			},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		schedule := rapid.SliceOfN(events, 3, 8).Draw(t, "schedule")
		rapid.SyncTest(t, func(t *rapid.T) {
			r := deployed(InBubble(t, Home))
			served := r.follow(smallA, smallB)
			heldAt := "" // the digest of a rollback that succeeded, until a resume
			for _, e := range schedule {
				if e.Upstream >= 0 {
					r.from.Push("app:v1", images[e.Upstream])
				}
				var request plan.Operation = plan.Sync{}
				switch e.Run {
				case "resume":
					request, heldAt = plan.Resume{Tag: "v1"}, ""
				case "rollback":
					request = plan.RollBack{Tag: "v1"}
				}
				_, succeeded := r.attempt(request, e.Fault)
				if e.Run == "rollback" && succeeded && heldAt == "" {
					heldAt = r.to.Digest("app:v1")
				}
				served = append(served, r.to.Digest("app:v1"))
				if heldAt != "" && served[len(served)-1] != heldAt {
					t.Fatalf("the held tag moved, at %+v", e)
				}
			}
			r.sync()
			tag := r.checkAgreement(slices.Compact(slices.Sorted(slices.Values(served)))...)
			if heldAt != "" {
				Equal(t, "the held image", tag.Digest, heldAt)
				Equal(t, "held", tag.Held, true)
			}
			if !tag.Held {
				Equal(t, "a tag that nobody holds", tag.Digest, r.from.Digest("app:v1"))
			}
		})
	})
}
