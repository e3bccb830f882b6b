package service_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestOnlyALongRolloutTellsHowFarItHasGot(t *testing.T) {
	for slowness, want := range map[time.Duration][]string{
		0:                nil,
		15 * time.Second: {"deps: 1 of 2 functions so far"},
	} {
		Run(t, func(t *testing.T, w *World) {
			w.Deploy("layers: {}")
			w.Upload("layers/deps.zip", sample.Python("one"))
			for _, name := range []string{"api", "billing"} {
				w.CreateFunction(Home, name, "python3.13", w.Status().Layers[0].ARNs[Home])
			}
			w.Upload("layers/deps.zip", sample.Python("two"))
			var updates atomic.Int32
			w.SetHooks(cloud.Hooks{Intercept: func(c cloud.Call) error { // w.Intercept passes over a user's calls
				if c.Operation == "UpdateFunctionConfiguration" && updates.Add(1) == 2 {
					time.Sleep(slowness)
				}
				return nil
			}})

			d := w.Deployment()
			var lines []string
			d.Progress = func(line string) { lines = append(lines, line) }
			d.Waiting = func(_, reason string) { t.Errorf("%q was told as a wait", reason) }
			result := Must(d.Rollout(t.Context(), "deps", rollout.Options{Apply: true}))(t)
			time.Sleep(time.Minute)
			Equal(t, "the moves", result.Count(rollout.Moved), 2)
			Equal(t, "the progress", lines, want)
		})
	}
}
