package mirror_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

// large is above the size from which blobs go up in chunks.
const large = 40_000_000

var (
	medium = sample.Image("amd64", sample.Layer("medium", 1_100_000)) // too large for one PUT
	huge   = sample.Image("amd64", sample.Layer("huge", large))
)

type intercept = func(kind string, w http.ResponseWriter, r *http.Request) bool

// when applies a fault to the requests that match.
func when(match func(kind string, r *http.Request) bool, fault http.HandlerFunc) intercept {
	return func(kind string, w http.ResponseWriter, r *http.Request) bool {
		hit := match(kind, r)
		if hit {
			fault(w, r)
		}
		return hit
	}
}

// first applies a fault to the first n requests of a kind.
func first(n int64, kind string, fault http.HandlerFunc) intercept {
	var seen atomic.Int64
	return when(func(k string, _ *http.Request) bool { return k == kind && seen.Add(1) <= n }, fault)
}

func reset(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func refuse(status int) func(http.ResponseWriter, *http.Request) {
	return func(w http.ResponseWriter, _ *http.Request) { wan.Refuse(w, status, "REFUSED") }
}

func stall(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		w.Header().Set("Content-Length", "100")
		_ = http.NewResponseController(w).Flush()
	}
	time.Sleep(50 * time.Minute)
}

var onlyPatches = when(func(kind string, r *http.Request) bool {
	return kind == "upload PUT" && r.ContentLength > 0
}, refuse(http.StatusUnsupportedMediaType))

func TestEachFaultIsSurvivedInOneRun(t *testing.T) {
	for name, shapes := range map[string]func() (from, to wan.Shape){
		"429 for 10 s":         func() (from, to wan.Shape) { return wan.Shape{ThrottleFor: 10 * time.Second, RetryAfter: 5}, to },
		"429 with no hint":     func() (from, to wan.Shape) { return from, wan.Shape{ThrottleFor: 10 * time.Second} },
		"source 503":           func() (from, to wan.Shape) { return wan.Shape{FailEvery: 3, Bearer: true}, to },
		"destination 503":      func() (from, to wan.Shape) { return from, wan.Shape{FailEvery: 7} },
		"every download cut":   func() (from, to wan.Shape) { return wan.Shape{CutDownloads: 300_000}, to },
		"one upload cut":       func() (from, to wan.Shape) { return from, wan.Shape{CutUpload: 500_000} },
		"source resets":        func() (from, to wan.Shape) { return wan.Shape{Intercept: first(3, "manifest GET", reset)}, to },
		"destination resets":   func() (from, to wan.Shape) { return from, wan.Shape{Intercept: first(3, "upload PUT", reset)} },
		"a stalled download":   func() (from, to wan.Shape) { return wan.Shape{Intercept: first(1, "blob GET", stall)}, to },
		"a stalled manifest":   func() (from, to wan.Shape) { return wan.Shape{Intercept: first(1, "manifest GET", stall)}, to },
		"a stalled upload":     func() (from, to wan.Shape) { return from, wan.Shape{Intercept: first(1, "upload PATCH", stall)} },
		"a stalled PUT":        func() (from, to wan.Shape) { return from, wan.Shape{Intercept: first(1, "upload PUT", stall)} },
		"no PUT with a body":   func() (from, to wan.Shape) { return from, wan.Shape{Intercept: onlyPatches} },
		"a forgotten upload":   func() (from, to wan.Shape) { return from, wan.Shape{Intercept: first(2, "upload PATCH", refuse(404))} },
		"a source has no HEAD": func() (from, to wan.Shape) { return wan.Shape{Intercept: first(99, "manifest HEAD", refuse(405))}, to },
		"no digest header": func() (from, to wan.Shape) {
			return wan.Shape{Intercept: first(99, "manifest HEAD", func(http.ResponseWriter, *http.Request) {})}, to
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, r *rig) {
				digests := []string{r.from.Push("app:v1", one), r.from.Push("app:v2", medium)}
				r.configure("{source: UP/app, target: app, match: '.*'}")
				from, to := shapes()
				if from.CutDownloads > 0 {
					defer func() { Equal(t, "downloads that were cut", r.from.Counts()[wan.Faults], 3) }()
				}
				r.from.Reset(from)
				r.to.Reset(to)
				defer func() {
					if r.from.Counts()[wan.Faults]+r.to.Counts()[wan.Faults] == 0 {
						t.Error("the fault never fired")
					}
				}()
				began := time.Now()
				Equal(t, "the run", outcomes(Must(r.run(mirror.Options{}))(t)[0].Tags), "v1 copy, v2 copy")
				Equal(t, "the images", []string{r.to.Pull("app:v1"), r.to.Pull("app:v2")}, digests)
				if took := time.Since(began); took > time.Minute { // on the fake clock
					t.Errorf("it sat through %v", took)
				}
			})
		})
	}
}

func TestRetryAfterIsHonouredForThatHostOnly(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r, other := local(w, t.TempDir()), w.Upstream(false)
		r.from.Push("app:v1", one)
		other.Push("app:v1", two)
		r.configure(app + ", {source: '" + other.Host + "/app:v1', target: other}")
		r.from.Inject(wan.Shape{ThrottleFor: 30 * time.Second, RetryAfter: 30})
		done := make(chan error)
		go func() {
			_, err := r.run(mirror.Options{})
			done <- err
		}()
		time.Sleep(29 * time.Second)
		Equal(t, "meanwhile: requests to the throttling host", r.from.Counts()[wan.Requests], 1)
		Equal(t, "meanwhile: the other image is copied", r.to.Digest("other:v1") != "", true)
		OK(t, <-done)
	})
}

func TestASpentQuotaDefersTheWorkAndStarvesNoTag(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r, workload := deployed(w), Tiny(3, 4)
		r.from.Seed(workload)
		var pulls, refusals atomic.Int64
		began := time.Now()
		r.from.Inject(wan.Shape{Intercept: func(kind string, w http.ResponseWriter, _ *http.Request) bool {
			// Five pulls in six hours.
			if allowed := 5 * (1 + int64(time.Since(began)/(6*time.Hour))); kind != "manifest GET" || pulls.Add(1) <= allowed {
				return false
			}
			pulls.Add(-1)
			refusals.Add(1)
			w.Header().Set("Ratelimit-Remaining", "0;w=21600")
			wan.Refuse(w, http.StatusTooManyRequests, "TOOMANYREQUESTS")
			return true
		}})
		w.Deploy("%s  schedule: rate(300 days)", workload.Images(r.from.Host))
		workload.Check(r.from, r.to)
		Equal(t, "pulls", pulls.Load(), 12)
		Equal(t, "dead letters", len(w.Dead()), 0)
		Equal(t, "failures", strings.Count(w.Output.String(), `"Failed":`), 0)
		// Seven waiting tags ask every quarter of an hour for six hours, then two do.
		if n := refusals.Load(); n == 0 || n > 25*(7+2)+12 {
			t.Errorf("upstream refused %d pulls", n)
		}
	})
}

func TestOneBadImageStopsNoOther(t *testing.T) {
	bothWays(t, func(t *testing.T, r *rig) {
		good := r.from.Push("app:v1", one)
		r.from.Push("app:corrupt", medium)
		r.from.Push("app:small", sample.Image("amd64", sample.Layer("small", 600_000)))
		r.configure("{source: UP/app, target: app, tags: [corrupt, missing, small, v1]}, {source: 'UP/absent:v1', target: absent}")
		r.from.Inject(wan.Shape{CorruptAt: 500_000})
		results, err := r.run(mirror.Options{})
		Contains(t, err, "/app: ", "corrupt: reading the blob", "its bytes do not match the digest", "missing: ", "small: reading the blob")
		Equal(t, "the outcomes", []string{outcomes(results[0].Tags), outcomes(results[1].Tags)}, []string{"v1 fail", "corrupt fail, missing fail, small fail, v1 copy"})
		Equal(t, "the tags", r.to.Tags("app"), []string{"v1"})
		Equal(t, "the image", r.to.Pull("app:v1"), good)
	})
}

func TestAStoppedCopyGoesOnFromWhereItWas(t *testing.T) {
	for name, c := range map[string]struct {
		second wan.Shape
		atMost float64
	}{
		"resumed":            {wan.Shape{}, 1.01},
		"the upload expired": {wan.Shape{Intercept: first(1, "upload PATCH", refuse(410))}, 1.8},
		"the resume refused": {wan.Shape{Intercept: first(1, "upload PATCH", refuse(416))}, 1.8},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				r := local(w, t.TempDir())
				digest := r.from.Push("app:v1", huge)
				r.configure(app)
				r.from.Reset(wan.Shape{StreamRate: 4e6})
				ctx, stop := context.WithCancel(t.Context())
				time.AfterFunc(5*time.Second, stop)
				began := time.Now()
				_, err := r.runUntil(ctx, mirror.Options{})
				if wait := retry.AsLater(t.Context(), err); wait == nil || !wait.Progress || time.Since(began) > 10*time.Second || r.to.Digest("app:v1") != "" {
					t.Fatalf("stopping gave %v after %v", err, time.Since(began))
				}
				r.to.Reset(c.second)
				Must(r.run(mirror.Options{}))(t)
				Equal(t, "the image", r.to.Pull("app:v1"), digest)
				Equal(t, "the mirror refused requests", r.to.Counts()[wan.Faults] > 0, c.second.Intercept != nil)
				if fetched := r.from.Counts()[wan.BytesDown]; float64(fetched) > c.atMost*large {
					t.Errorf("both runs fetched %d bytes", fetched)
				}
			})
		})
	}
}

func TestABlobThatOutlastsManyInvocations(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := deployed(w)
		digest := r.from.Push("app:v1", huge)
		r.from.Reset(wan.Shape{StreamRate: 15e3}) // 44 minutes
		r.to.Inject(wan.Shape{Intercept: first(1, "upload PATCH", refuse(503))})
		r.configure("{source: UP/app, target: app, tags: [v1, mistyped]}")
		OK(t, w.Stack.Plug())
		time.Sleep(20 * time.Minute)
		w.ExpireLogins()
		w.Settle()
		Equal(t, "the image", r.to.Pull("app:v1"), digest)
		Equal(t, "dead letters", len(w.Dead()), 1)
		Contains(t, w.Dead(), `"hops":1`) // only the last hop fails, for the mistyped tag
		if hops, fetched := strings.Count(w.Output.String(), `"put off"`), r.from.Counts()[wan.BytesDown]; hops < 2 || fetched > large*3/2 {
			t.Errorf("%d hops fetched %d bytes", hops, fetched)
		}
	})
}

func TestARunThatGetsNowhereGivesUpVisibly(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := deployed(w)
		r.from.Push("app:v1", medium)
		r.from.Inject(wan.Shape{Intercept: func(kind string, w http.ResponseWriter, req *http.Request) bool {
			for kind == "blob GET" && retry.Sleep(req.Context(), 15*time.Second) == nil {
				fmt.Fprint(w, strings.Repeat("x", 1024)) // too slow to finish, and too lively to count as stalled
				_ = http.NewResponseController(w).Flush()
			}
			return kind == "blob GET"
		}})
		r.configure(app)
		OK(t, w.Stack.Plug())
		w.Settle()
		Equal(t, "dead letters", len(w.Dead()), 1)
		Contains(t, w.Status().Attention, "ran out of time with no progress")
	})
}

func TestLogins(t *testing.T) {
	for _, bearer := range []bool{false, true} {
		Run(t, func(t *testing.T, w *World) {
			r := deployed(w)
			digest := r.from.Push("app:v1", one)
			var password atomic.Value
			var leaked Buffer
			password.Store("first:secret")
			valid := func() string { return base64.StdEncoding.EncodeToString([]byte("me:" + password.Load().(string))) }
			storage := w.Serve(&httputil.ReverseProxy{Transport: w.Transport, Rewrite: func(p *httputil.ProxyRequest) {
				fmt.Fprint(&leaked, p.In.Header.Get("Authorization"))
				p.SetURL(&url.URL{Scheme: "http", Host: r.from.Direct})
			}})
			r.from.Inject(wan.Shape{Intercept: func(kind string, rw http.ResponseWriter, req *http.Request) bool {
				scheme, given, _ := strings.Cut(req.Header.Get("Authorization"), " ")
				switch {
				case given != valid() || bearer && kind != "token" && scheme != "Bearer":
					rw.Header().Set("WWW-Authenticate", map[bool]string{false: "Basic", true: `Bearer realm="http://` + req.Host + `/token"`}[bearer])
					rw.WriteHeader(http.StatusUnauthorized)
					fmt.Fprintf(rw, `{"errors":[{"code":"UNAUTHORIZED","message":"%s is wrong"}]}`, given)
				case kind == "token":
					fmt.Fprintf(rw, `{"token": %q}`, valid())
				case kind == "blob GET":
					http.Redirect(rw, req, "http://"+storage+req.URL.Path, http.StatusTemporaryRedirect)
				case kind == "manifest GET" && password.CompareAndSwap("first:secret", "second:secret"):
					w.SetSecret(Home, "login", "me:second:secret") // rotated in mid-copy
					return false
				default:
					return false
				}
				return true
			}})
			r.configure("{source: UP/app, target: app, match: v1}", "credentials: {'UP': login}")
			for _, c := range [][2]string{{"me:wrong:secret", "denied"}, {"just-a-secret", `the secret "login" is not a user name and a password`}} {
				w.SetSecret(Home, "login", c[0])
				_, err := r.run(mirror.Options{})
				Contains(t, err, c[1])
				fmt.Fprint(&w.Output, err)
			}
			w.SetSecret(Home, "login", "me:first:secret\n")
			Must(r.run(mirror.Options{}))(t)
			Equal(t, "the image, and what the redirect's target was sent", []string{r.to.Pull("app:v1"), leaked.String()}, []string{digest, ""})
			record, _, _ := w.Work().Get(t.Context(), state.RepositoryKey("app"))
			for _, secret := range []string{":secret", "just-a-secret", base64.StdEncoding.EncodeToString([]byte("me:wrong:secret"))} {
				if strings.Contains(w.Output.String()+string(record), secret) {
					t.Errorf("%q is in a log, an error or a record", secret)
				}
			}
		})
	}
}

func TestARedirectToAnotherPrivateAddressIsRefused(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := local(w, t.TempDir())
		r.from.Push("app:v1", one)
		r.configure(app)
		r.from.Inject(wan.Shape{Intercept: first(99, "blob GET", func(w http.ResponseWriter, req *http.Request) {
			http.Redirect(w, req, "http://127.0.0.2:1000/", http.StatusFound)
		})})
		_, err := r.run(mirror.Options{})
		Contains(t, err, "refusing a redirect to the private address")
	})
}

func TestAnUploadToAnotherPrivateAddressIsRefused(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		r := local(w, t.TempDir())
		// Only the large layer is left to upload.
		r.to.Push("app:other", sample.Image("amd64", static.NewLayer(Must(huge.RawConfigFile())(t), types.OCIUncompressedLayer)))
		r.from.Push("app:v1", huge)
		r.configure(app)
		r.to.Inject(wan.Shape{Intercept: first(99, "upload POST", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "http://127.0.0.2:1000/upload")
			w.WriteHeader(http.StatusAccepted)
		})})
		_, err := r.run(mirror.Options{})
		Contains(t, err, "refusing a redirect to the private address")
	})
}
