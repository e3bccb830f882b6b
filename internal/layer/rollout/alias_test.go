package rollout_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
)

type change = lambda.UpdateFunctionConfigurationInput

var snapStart = change{SnapStart: &types.SnapStart{ApplyOn: types.SnapStartApplyOnPublishedVersions}}

func withSecret(value string) change {
	return change{Environment: &types.Environment{Variables: map[string]string{"SECRET": value}}}
}

// edit changes f's $LATEST, and waits for the update.
func edit(w *World, c change) {
	c.FunctionName = new("f")
	Must(w.Lambda(Home).UpdateFunctionConfiguration(w.T.Context(), &c))(w.T)
	time.Sleep(time.Second)
}

// release publishes f with an alias.
func release(w *World, alias string) {
	w.CreateAlias(Home, "f", alias, w.PublishFunction(Home, "f"), nil)
}

func repoint(w *World, version string, weights map[string]float64) {
	Must(w.Lambda(Home).UpdateAlias(w.T.Context(), &lambda.UpdateAliasInput{
		FunctionName: new("f"), Name: new("live"), FunctionVersion: &version,
		RoutingConfig: &types.AliasRoutingConfiguration{AdditionalVersionWeights: weights},
	}))(w.T)
}

// standing describes f: the layer version of $LATEST and of each published version, and then where each alias points.
func standing(w *World) string {
	var parts []string
	client, name := w.Lambda(Home), new("f")
	for _, v := range Must(client.ListVersionsByFunction(w.T.Context(), &lambda.ListVersionsByFunctionInput{FunctionName: name}))(w.T).Versions {
		has := "none"
		for _, layer := range v.Layers {
			has = strings.TrimPrefix(*layer.Arn, arn(Home, ""))
		}
		parts = append(parts, *v.Version+"="+has)
	}
	for _, a := range Must(client.ListAliases(w.T.Context(), &lambda.ListAliasesInput{FunctionName: name}))(w.T).Aliases {
		parts = append(parts, *a.Name+">"+*a.FunctionVersion)
	}
	return strings.Join(parts, " ")
}

// oldFunction makes f, on a:1, while a:2 is current.
func oldFunction(w *World) {
	twoVersions(w, "")
	w.CreateFunction(Home, "f", python, arn(Home, "a:1"))
}

func applyLive(w *World) *rollout.Result {
	return roll(w, rollout.Options{Aliases: []string{"live"}, Apply: true})
}

// onFirst runs f before the first call of an operation.
func onFirst(w *World, operation string, f func()) {
	var done atomic.Bool
	w.Intercept(func(c cloud.Call) error {
		if c.Operation == operation && !done.Swap(true) {
			f()
		}
		return nil
	})
}

func TestAnAliasGetsTheLayerChangeAlone(t *testing.T) {
	onTwo, onOne := change{Layers: []string{arn(Home, "a:2")}}, change{Layers: []string{arn(Home, "a:1")}}
	for name, c := range map[string]struct {
		setUp   func(w *World)
		more    []string // aliases besides live
		ok      bool
		steps   []string
		says    string
		becomes string
	}{
		"only the description differs": {
			setUp: func(w *World) { release(w, "live"); edit(w, change{Description: new("other")}) },
			ok:    true, steps: []string{"moved f", "moved f:live"}, says: "function version 1 -> 2", becomes: "$LATEST=a:2 1=a:1 2=a:2 live>2",
		},
		"$LATEST has the target already": {
			setUp: func(w *World) { release(w, "live"); edit(w, onTwo) },
			ok:    true, steps: []string{"current f", "moved f:live"}, becomes: "$LATEST=a:2 1=a:1 2=a:2 live>2",
		},
		"the alias has the target already": {
			setUp: func(w *World) { edit(w, onTwo); release(w, "live"); edit(w, onOne); edit(w, withSecret("hunter2")) },
			ok:    true, steps: []string{"moved f", "current f:live"}, becomes: "$LATEST=a:2 1=a:2 live>1",
		},
		"$LATEST has moved on": {
			setUp: func(w *World) {
				release(w, "live")
				edit(w, withSecret("hunter2"))
				edit(w, change{Timeout: new(int32(9))})
			},
			steps: []string{"skip f", "skip f:live"}, says: "differs from its version in Environment, Timeout;",
			becomes: "$LATEST=a:1 1=a:1 live>1",
		},
		"a version with the target has another change too": {
			setUp: func(w *World) {
				release(w, "live")
				edit(w, onTwo)
				edit(w, withSecret("hunter2"))
				w.PublishFunction(Home, "f")
			},
			steps: []string{"current f", "skip f:live"}, says: "in Environment;", becomes: "$LATEST=a:2 1=a:1 2=a:2 live>1",
		},
		"weighted routing": {
			setUp: func(w *World) {
				release(w, "live")
				edit(w, onTwo)
				repoint(w, w.PublishFunction(Home, "f"), map[string]float64{"1": 0.1})
				edit(w, onOne)
			},
			steps: []string{"skip f", "skip f:live"}, says: "weighted routing", becomes: "$LATEST=a:1 1=a:1 2=a:2 live>2",
		},
		"an alias of $LATEST": {
			setUp: func(w *World) { w.CreateAlias(Home, "f", "live", "$LATEST", nil) },
			ok:    true, steps: []string{"moved f"}, says: "live points to $LATEST", becomes: "$LATEST=a:2 live>$LATEST",
		},
		"two aliases of one version": {
			setUp: func(w *World) { release(w, "live"); release(w, "beta") }, more: []string{"beta", "live"},
			ok: true, steps: []string{"moved f", "moved f:beta", "moved f:live"}, becomes: "$LATEST=a:2 1=a:1 2=a:2 beta>2 live>2",
		},
		"one of two aliases cannot move": {
			setUp: func(w *World) { release(w, "live"); edit(w, withSecret("hunter2")); release(w, "beta") }, more: []string{"beta"},
			steps: []string{"skip f", "skip f:beta", "skip f:live"}, says: "the alias live cannot move",
			becomes: "$LATEST=a:1 1=a:1 2=a:1 beta>2 live>1",
		},
		"an alias that was not named stays": {
			setUp: func(w *World) { release(w, "live"); release(w, "beta") },
			ok:    true, steps: []string{"moved f", "moved f:live"}, says: "--alias live --alias beta",
			becomes: "$LATEST=a:2 1=a:1 2=a:2 beta>1 live>2",
		},
		"the alias's version lacks the layer": {
			setUp: func(w *World) { edit(w, change{Layers: []string{}}); release(w, "live"); edit(w, onOne) },
			ok:    true, steps: []string{"moved f"}, says: "live does not have the layer", becomes: "$LATEST=a:2 1=none live>1",
		},
		"$LATEST dropped the layer": {
			setUp: func(w *World) { release(w, "live"); edit(w, change{Layers: []string{}}) },
			steps: []string{"skip f:live"}, says: "in Layers;", becomes: "$LATEST=none 1=a:1 live>1",
		},
		"$LATEST dropped the layer, and a version has the target": {
			setUp: func(w *World) {
				release(w, "live")
				edit(w, onTwo)
				w.PublishFunction(Home, "f")
				edit(w, change{Layers: []string{}})
			},
			ok: true, steps: []string{"moved f:live"}, becomes: "$LATEST=none 1=a:1 2=a:2 live>2",
		},
		"only another function has the alias": {
			setUp: func(w *World) {
				w.CreateFunction(Home, "g", python, arn(Home, "a:2"))
				w.CreateAlias(Home, "g", "live", w.PublishFunction(Home, "g"), nil)
			},
			ok: true, steps: []string{"moved f", "current g", "current g:live"}, says: "it has no alias live", becomes: "$LATEST=a:2",
		},
		"the environment cannot be read": {
			setUp: func(w *World) {
				edit(w, change{KMSKeyArn: new(cloud.ARN("kms", Home, "key/k"))})
				release(w, "live")
				edit(w, withSecret("hunter2"))
				w.Authorize(func(c cloud.Call) bool { return c.Service != "kms" })
			},
			steps: []string{"skip f", "skip f:live"}, says: "kms:Decrypt", becomes: "$LATEST=a:1 1=a:1 live>1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				oldFunction(w)
				c.setUp(w)
				before, options := standing(w), rollout.Options{Aliases: append(c.more, "live")}
				planned := strings.Split(strings.ReplaceAll(strings.Join(c.steps, ","), "moved", "move"), ",")
				expect(t, roll(w, options), true, planned...)
				Equal(t, "f after a preview", standing(w), before)

				options.Apply = true
				result := roll(w, options)
				expect(t, result, c.ok, c.steps...)
				Contains(t, printed(result), c.says)
				Equal(t, "whether a value of the environment is shown", strings.Contains(printed(result), "hunter2"), false)
				Equal(t, "f", standing(w), c.becomes)
				Equal(t, "moves in a repeat", roll(w, options).Count(rollout.Moved), 0)
				Equal(t, "f after a repeat", standing(w), c.becomes)
			})
		})
	}
}

func TestAnAliasGoesBackAlthoughLatestHasMovedOn(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		release(w, "live")
		noted := apply(w)
		expect(t, noted, true, "moved f")
		Contains(t, printed(noted), "on another version", "`restock rollout --alias live --apply a`")
		expect(t, applyLive(w), true, "current f", "moved f:live")
		edit(w, withSecret("unreleased"))

		Must(w.Deployment().Rollback(t.Context(), "a", 1, ""))(t)
		stranded := apply(w, "f")
		expect(t, stranded, false, "moved f")
		Contains(t, printed(stranded), "was rolled back", "`restock rollout --function f --alias live --apply a`")
		expect(t, applyLive(w), true, "current f", "moved f:live")
		Equal(t, "f", standing(w), "$LATEST=a:1 1=a:1 2=a:2 live>1")
		expect(t, apply(w), true, "current f")
	})
}

func TestAnAliasGoesBackEvenIfLatestCannotBeUpdated(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		release(w, "live")
		applyLive(w)
		Must(w.Deployment().Rollback(t.Context(), "a", 1, ""))(t)
		w.Inject(OnOperation("UpdateFunctionConfiguration", cloud.ErrDenied))
		expect(t, applyLive(w), false, "failed f", "moved f:live")
		Equal(t, "f", standing(w), "$LATEST=a:2 1=a:1 2=a:2 live>1")
	})
}

func TestAnAliasWaitsForItsVersionToStart(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		edit(w, snapStart)
		release(w, "live")
		w.SetUpdates(Home, "f", cloud.Updates{Take: time.Minute})
		var state types.State
		onFirst(w, "UpdateAlias", func() { state = w.Function(Home, "f:2").State })
		expect(t, applyLive(w), true, "moved f", "moved f:live")
		Equal(t, "the state when the alias moved", state, types.StateActive)
	})
}

func TestAVersionThatFailedToStartGetsNoAlias(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		edit(w, snapStart)
		release(w, "live")
		time.Sleep(time.Second)
		w.SetUpdates(Home, "f", cloud.Updates{StartFailure: "no module named greeting"})
		expect(t, applyLive(w), false, "moved f", "failed f:live")
		again := applyLive(w) // nothing has changed, so Lambda answers with the failed version
		expect(t, again, false, "current f", "failed f:live")
		Contains(t, printed(again), "function version 2 is not active (Failed: no module named greeting)")
		Equal(t, "f", standing(w), "$LATEST=a:2 1=a:1 2=a:2 live>1")
	})
}

func TestAChangeDuringTheRolloutNeverReachesTheAlias(t *testing.T) {
	for name, race := range map[string]func(w *World){
		"before the publish": func(w *World) { onFirst(w, "PublishVersion", func() { edit(w, withSecret("new")) }) },
		"while the update is waited for": func(w *World) {
			onFirst(w, "UpdateFunctionConfiguration", func() {
				onFirst(w, "GetFunctionConfiguration", func() { time.Sleep(time.Second); edit(w, withSecret("new")) })
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(t *testing.T, w *World) {
				oldFunction(w)
				release(w, "live")
				race(w)
				expect(t, applyLive(w), false, "moved f", "skip f:live")
				Equal(t, "f", standing(w), "$LATEST=a:2 1=a:1 live>1")
			})
		})
	}
}

func TestAPersonsMoveOfTheAliasIsKept(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		earlier := w.PublishFunction(Home, "f")
		edit(w, withSecret("new"))
		release(w, "live")
		onFirst(w, "UpdateAlias", func() { repoint(w, earlier, nil) })
		expect(t, applyLive(w), false, "moved f", "skip f:live")
		Equal(t, "f", standing(w), "$LATEST=a:2 1=a:1 2=a:1 3=a:2 live>1")
	})
}

func TestAnAliasThatStillSendsTrafficToItsOldVersionIsNoSuccess(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		release(w, "live")
		onFirst(w, "UpdateAlias", func() { onFirst(w, "ListAliases", func() { repoint(w, "2", map[string]float64{"1": 1}) }) })
		result := applyLive(w)
		expect(t, result, false, "moved f", "failed f:live")
		Contains(t, printed(result), "the shift of traffic is still under way")
	})
}

func TestAnAliasRolloutSurvivesAFaultAtEveryCall(t *testing.T) {
	attempt := func(t *testing.T, m fault.Fault) (requests int) {
		Run(t, func(t *testing.T, w *World) {
			oldFunction(w)
			edit(w, snapStart)
			release(w, "live")
			release(w, "beta")
			tag(w, "f", "env", "dev")
			options := rollout.Options{Tags: []string{"env=dev"}, Aliases: []string{"live", "beta"}, Version: 2, Apply: true}
			const finished = "$LATEST=a:2 1=a:1 2=a:2 beta>2 live>2"

			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			d := w.Deployment()
			network := &fault.Injector{Fault: m, Next: fault.Through(d.AWS.HTTPClient), Kill: kill}
			d.AWS.HTTPClient = network
			result, err := d.Rollout(ctx, "a", options)
			requests = network.Calls()
			if !m.Dies && !m.Lasts {
				OK(t, err)
				expect(t, result, true, "moved f", "moved f:beta", "moved f:live")
			}
			if err == nil && result.OK() {
				Equal(t, "f after a success", standing(w), finished)
			}
			again := roll(w, options)
			Equal(t, "success of\n"+printed(again), again.OK(), true)
			Equal(t, "f", standing(w), finished)
		})
		return requests
	}
	requests := attempt(t, fault.Fault{})
	if requests < 20 {
		t.Fatalf("a rollout takes %d requests, so the test is not seeing them", requests)
	}
	for at := 1; at <= requests; at += Size(1, 3) {
		for _, m := range []fault.Fault{
			{At: at, Dies: true}, {At: at, Lasts: true}, {At: at, Kind: fault.ReplyLost, Dies: true}, {At: at, Kind: fault.ReplyLost},
		} {
			t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) { attempt(t, m) })
		}
	}
}
