package queue_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/sandbox/cloud"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
)

type errand struct {
	queue.Envelope
	Name string `json:"name"`
}

func (e errand) Repeatable() bool { return e.Name != "command" }

// errands is a job whose actions say how they end.
type errands struct {
	*World
	worker queue.Worker[errand, *errand]
	done   []string
}

func newErrands(w *World, letters ...string) *errands {
	OK(w.T, w.Stack.Stage(Config(w.T, "")))
	for _, body := range letters {
		w.Stack.MirrorQueue.SendDead(body)
		time.Sleep(time.Second)
	}
	env := w.Stack.Env(worker.ImageMirror)
	return &errands{World: w, worker: queue.Worker[errand, *errand]{Queue: env.OwnQueue(), Log: env.Log}}
}

func (*errands) Decode(event []byte) ([]errand, error) {
	var e errand
	if json.Unmarshal(event, &e) != nil || e.Action == "" || e.Action == "newer" {
		return nil, errors.New("not an errand")
	}
	return []errand{e}, nil
}

func (j *errands) Do(ctx context.Context, e errand) (any, error) {
	j.done = append(j.done, e.Action+e.Name)
	switch e.Action {
	case "fail":
		return nil, errors.New("it fails")
	case "slow":
		return nil, retry.Sleep(ctx, 4*time.Minute)
	case "leased":
		return nil, &retry.Later{Reason: "leased", Leased: true, Until: time.Now().Add(time.Hour)}
	case "limited":
		return nil, &retry.Later{Reason: "limited", Until: time.Now().Add(time.Hour)}
	}
	return nil, nil
}

func (j *errands) review() error {
	ctx, cancel := context.WithTimeout(j.T.Context(), 10*time.Minute)
	defer cancel()
	return j.worker.RetryDeadLetters(ctx, j, func(e errand) bool { return e.Name == "known" })
}

func isWait(err error) bool {
	_, ok := errors.AsType[*retry.Later](err)
	return ok
}

func TestWhatBecomesOfDeadLetters(t *testing.T) {
	const ok, fail, putOff = `{"action":"ok"}`, `{"action":"fail"}`, `{"action":"fail","hops":7}`
	for name, c := range map[string]struct {
		letters, done []string
		// kept are indexes of letters.
		kept  []int
		waits bool
	}{
		"copies of work that succeeds":   {letters: slices.Repeat([]string{ok}, 40), done: []string{"ok"}},
		"the newest of work that fails":  {letters: []string{fail, ok, putOff}, done: []string{"fail", "ok"}, kept: []int{2}},
		"work that is known to fail":     {letters: slices.Repeat([]string{`{"action":"ok","name":"known"}`}, 2), kept: []int{1}},
		"a command is not repeated":      {letters: []string{`{"action":"ok","name":"command"}`}, kept: []int{0}},
		"a review's own letter":          {letters: []string{`{"action":"review"}`}},
		"what no version can read":       {letters: []string{"not JSON", "{}"}},
		"what a newer version may read":  {letters: []string{`{"action":"newer"}`, `{"action":"newer","x":1}`}, kept: []int{0, 1}},
		"work that another run has":      {letters: []string{`{"action":"leased"}`}, done: []string{"leased"}, kept: []int{0}, waits: true},
		"work under upstream's own wait": {letters: []string{`{"action":"limited"}`}, done: []string{"limited"}, kept: []int{0}},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				j := newErrands(w, c.letters...)
				err := j.review()
				if !c.waits {
					OK(t, err)
				}
				Equal(t, "it asks to go on", isWait(err), c.waits)
				Equal(t, "done", slices.Sorted(slices.Values(j.done)), c.done)
				var kept []string
				for _, i := range c.kept {
					kept = append(kept, c.letters[i])
				}
				Equal(t, "kept", w.Dead(), kept)
				_, hidden, err := queue.Length(t.Context(), j.worker.Queue.Client, j.worker.Queue.DeadLetterURL)
				OK(t, err)
				Equal(t, "left hidden", hidden, 0)
			})
		})
	}
}

func TestADroppedLetterIsInTheLog(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		OK(t, newErrands(w, "some stray text").review())
		Contains(t, w.Output.String(), "some stray text")
	})
}

func TestNoDeadLettersCostOneCall(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		OK(t, newErrands(w).review())
		calls := w.Calls()
		Equal(t, "calls, and counts among them", []int{len(calls), Count(calls, "GetQueueAttributes")}, []int{1, 1})
	})
}

func TestDeadLettersOutlastADeadlineAndManyThatFail(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		var letters []string
		for i := range 30 {
			letters = append(letters, fmt.Sprintf(`{"action":"fail","name":"%d"}`, i))
		}
		j := newErrands(w, letters...)
		for i := range 5 {
			w.Stack.MirrorQueue.SendDead(fmt.Sprintf(`{"action":"slow","name":"%d"}`, i))
		}
		for _, left := range []int{33, 31} {
			wait, _ := errors.AsType[*retry.Later](j.review())
			Equal(t, "it goes on, having made progress", wait != nil && wait.Progress, true)
			Equal(t, "letters", len(w.Dead()), left)
		}
		OK(t, j.review())
		Equal(t, "letters", w.Dead(), letters)
	})
}

func TestLettersThatAKilledReviewHidAreWaitedFor(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		j := newErrands(w, `{"action":"ok"}`)
		w.Intercept(func(call cloud.Call) error {
			if call.Operation == "DeleteMessage" || call.Operation == "ChangeMessageVisibility" {
				return cloud.ErrDenied
			}
			return nil
		})
		Contains(t, j.review(), "deleting a dead letter")
		w.Intercept(nil)
		Equal(t, "the next review waits", isWait(j.review()), true)
		time.Sleep(11 * time.Minute)
		OK(t, j.review())
		Equal(t, "letters", w.Dead(), nil)
	})
}

func TestTheEnvironmentFromBeforeAnUpgradeIsWaitedOut(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		j := newErrands(w, `{"action":"ok"}`)
		j.worker.Queue.DeadLetterURL = ""
		Equal(t, "it waits", isWait(j.review()), true)
		Equal(t, "calls", w.Calls(), nil)
	})
}
