// Package testbed is what restock's tests share: a sandbox with a user's
// clients, and upstream registries.
package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/sandbox"
	"github.com/restock/restock/internal/sandbox/cloud"
)

// Home is the stack's region, unless a test gives another.
const Home = "us-east-1"

// TB is the part of testing.TB that property tests have too.
type TB interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// World is an account, and the network around it.
type World struct {
	*sandbox.Sandbox
	T TB
	// Stack is the one that Deploy works on.
	Stack *sandbox.Stack
	// Output is all that the functions logged, metrics included.
	Output Buffer

	network   *network // nil on real sockets
	mu        sync.Mutex
	calls     []cloud.Call
	intercept func(cloud.Call) error
}

// Run runs a test on a fake clock, with AWS's real delays, leases and rate limits.
func Run(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, InBubble(t, Home)) })
}

// padHeap makes collections rare. Thousands of SDK calls over a tiny heap would start one every few milliseconds.
// The padding is never written, so it takes no real memory.
var padHeap = sync.OnceValue(func() []byte { return make([]byte, 64<<20) })

// InBubble returns a World for a test that is already on synctest's clock.
func InBubble(t TB, region string) *World {
	padHeap()
	t.Cleanup(func() { time.Sleep(time.Hour) }) // lets the last timers run out
	n := &network{listeners: map[string]*listener{}}
	transport := &http.Transport{DialContext: n.dial, DialTLSContext: refuseTLS, MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return start(&World{T: t, network: n}, sandbox.Options{Region: region, Faithful: true, Transport: transport})
}

// New returns a World on real sockets and the real clock, for other processes to reach.
func New(t TB) *World { return start(&World{T: t}, sandbox.Options{}) }

func start(w *World, o sandbox.Options) *World {
	o.Listener, o.Metrics, o.Log = w.listen(), &w.Output, slog.New(slog.NewJSONHandler(&w.Output, nil))
	if w.network != nil {
		o.Listen = func() (net.Listener, error) { return w.network.listen(), nil }
	}
	w.Sandbox = Must(sandbox.Start(o))(w.T)
	w.T.Cleanup(func() { OK(w.T, w.Close()) })
	w.Stack = w.NewStack("restock", nil)
	w.Authorize(nil)
	return w
}

func (w *World) listen() net.Listener {
	if w.network != nil {
		return w.network.listen()
	}
	return Must(sandbox.Listen(w.T.Context(), "127.0.0.1:0"))(w.T)
}

// Serve returns the HOST:PORT of a new server.
func (w *World) Serve(handler http.Handler) string {
	listener := w.listen()
	server := &http.Server{Handler: handler, ErrorLog: discardLog}
	go server.Serve(listener) //nolint:errcheck // it returns when the test ends
	w.T.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// Authorize has every permission checked.
func (w *World) Authorize(allow func(cloud.Call) bool) {
	w.SetHooks(cloud.Hooks{Authorize: allow, Intercept: func(call cloud.Call) error {
		if call.Principal == sandbox.User {
			return nil
		}
		w.mu.Lock()
		w.calls = append(w.calls, call)
		intercept := w.intercept
		w.mu.Unlock()
		if intercept == nil {
			return nil
		}
		return intercept(call)
	}})
}

// Intercept sees, and may fail, every call but the test's own.
func (w *World) Intercept(f func(cloud.Call) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = f
}

// Calls returns the calls since it was last asked, as "service Operation path".
func (w *World) Calls() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	for _, c := range w.calls {
		lines = append(lines, c.Service+" "+c.Operation+" "+c.Resource)
	}
	w.calls = nil
	return lines
}

// Config parses a configuration, formatted with args.
func Config(t TB, yaml string, args ...any) *config.Config {
	t.Helper()
	return Must(config.Parse("restock.yaml", fmt.Appendf(nil, yaml, args...)))(t)
}

// Deploy deploys a configuration and waits for the first runs.
func (w *World) Deploy(yaml string, args ...any) *config.Config {
	w.T.Helper()
	cfg := Config(w.T, yaml, args...)
	OK(w.T, w.Stack.Deploy(w.T.Context(), cfg))
	w.Settle()
	return cfg
}

// Settle waits until the queues are empty.
func (w *World) Settle() {
	w.T.Helper()
	limit := time.Minute
	if w.Faithful {
		limit = 72 * time.Hour
	}
	ctx, cancel := context.WithTimeout(w.T.Context(), limit)
	defer cancel()
	if err := w.Stack.Idle(ctx); err != nil {
		w.T.Fatalf("the queues never drained: %v\n%s", err, w.Output.Tail())
	}
}

// Dead returns the messages in both dead-letter queues.
func (w *World) Dead() []string {
	return append(w.Stack.LayerQueue.Dead(), w.Stack.MirrorQueue.Dead()...)
}

// Held returns what the account stores, of some kinds or of all.
func (w *World) Held(kinds ...string) []string {
	var lines []string
	for _, h := range w.Holdings() {
		if len(kinds) == 0 || slices.Contains(kinds, h.Kind) {
			lines = append(lines, h.String())
		}
	}
	return lines
}

// Emitted returns the details of the events of one type.
func (w *World) Emitted(detailType string) []map[string]any {
	var details []map[string]any
	for _, e := range w.Events() {
		if e.DetailType == detailType {
			var detail map[string]any
			OK(w.T, json.Unmarshal([]byte(e.Detail), &detail))
			details = append(details, detail)
		}
	}
	return details
}

// Buffer is a bytes.Buffer for several goroutines.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// Tail returns the end of it, for a failure's message.
func (b *Buffer) Tail() string {
	s := b.String()
	return s[max(len(s)-4000, 0):]
}

// OK ends the test on an error.
func OK(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Must is OK for a call with a result: Must(f())(t).
func Must[T any](v T, err error) func(TB) T {
	return func(t TB) T {
		t.Helper()
		OK(t, err)
		return v
	}
}

// Equal fails the test unless got is want. Empty and nil are alike.
func Equal[T any](t TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains fails the test unless v, as text, has every part.
func Contains(t TB, v any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if s := fmt.Sprint(v); !strings.Contains(s, part) {
			t.Errorf("want %q in:\n%s", part, s)
		}
	}
}

// Count returns how many lines have this part.
func Count(lines []string, part string) int {
	return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, part) }))
}
