package rollout_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/test/fault"
	. "github.com/restock/restock/internal/test/testbed"
)

// respond is what the operator does about a bad version. It returns how many requests that took.
func respond(w *World, m fault.Fault) (users *rollout.Users, result *rollout.Result, requests int) {
	ctx, kill := context.WithCancel(w.T.Context())
	defer kill()
	cfg := w.User(Home)
	network := &fault.Injector{Fault: m, Next: fault.Through(cfg.HTTPClient), Kill: kill}
	cfg.HTTPClient = network
	d, err := service.Find(ctx, cfg, "restock")
	var diff service.LayerDiff
	if err == nil {
		diff, err = d.Diff(ctx, "a", 0, 0)
		if err != nil && !m.Dies { // a broken download is reported, and the operator tries again
			Contains(w.T, err, "downloading")
			diff, err = d.Diff(ctx, "a", 0, 0)
		}
	}
	if err == nil {
		Contains(w.T, diff.Packages, "requests 2.31.0 -> 2.32.3")
		users, err = d.Users(ctx, "a", 2)
	}
	if err == nil {
		_, err = d.Rollback(ctx, "a", 1, "")
	}
	if err == nil {
		result, err = d.Rollout(ctx, "a", rollout.Options{Apply: true})
	}
	if !m.Dies {
		OK(w.T, err)
	}
	return users, result, network.Calls()
}

// otherSettings are all but the layers, and what any update changes.
func otherSettings(w *World, region string) string {
	f := w.Function(region, "billing")
	f.Layers, f.RevisionId, f.LastModified = nil, nil, nil
	return string(Must(json.Marshal(f))(w.T))
}

func TestAnIncidentSurvivesAKillAtEveryCall(t *testing.T) {
	attempt := func(t *testing.T, m fault.Fault) (requests int) {
		Run(t, func(t *testing.T, w *World) {
			w.Deploy("layers: {defaults: {regions: %s}}", west)
			for _, version := range []string{"2.31.0", "2.32.3"} {
				metadata := sample.File{Name: "python/requests-" + version + ".dist-info/METADATA", Body: "Name: requests\nVersion: " + version + "\n"}
				w.Upload("layers/a.zip", sample.Zip(metadata))
			}
			before := map[string]string{}
			for _, region := range []string{Home, west} {
				w.PublishByHand(region, "first", sample.Python("first"))
				w.PublishByHand(region, "last", sample.Python("last"))
				w.CreateFunction(region, "billing", python, arn(region, "first:1"), arn(region, "a:2"), arn(region, "last:1"))
				before[region] = otherSettings(w, region)
			}
			w.CreateAlias(Home, "billing", "live", w.PublishFunction(Home, "billing"), nil)
			w.SetUpdates(Home, "billing", cloud.Updates{Take: 5 * time.Second})

			users, result, sent := respond(w, m)
			requests = sent
			if m.Dies {
				_, result, _ = respond(w, fault.Fault{})
			} else {
				Equal(t, "who has the bad version", lines(users.Users), []string{
					"us-east-1 billing 2 current", "us-east-1 billing:1 2 current", "us-east-1 billing:live 2 current", "us-west-2 billing 2 current",
				})
				expect(t, result, false, "moved billing", "moved billing")
			}
			Equal(t, "what went wrong in\n"+printed(result), len(result.Problems)+result.Count(rollout.Failed)+result.Count(rollout.Skip), 0)
			Equal(t, "success, with an alias on the bad version", result.OK(), false)
			Equal(t, "who stays", lines(result.Staying), []string{"us-east-1 billing:1 2", "us-east-1 billing:live 2"})
			for region, settings := range before {
				Equal(t, "the layers", w.LayersOf(region, "billing"), []string{arn(region, "first:1"), arn(region, "a:1"), arn(region, "last:1")})
				Equal(t, "the status", w.Function(region, "billing").LastUpdateStatus, types.LastUpdateStatusSuccessful)
				Equal(t, "the other settings", otherSettings(w, region), settings)
			}
		})
		return requests
	}
	requests := attempt(t, fault.Fault{})
	if requests < 20 {
		t.Fatalf("an incident takes %d requests, so the test is not seeing them", requests)
	}
	for at := 1; at <= requests; at += Size(1, 4) {
		for _, m := range []fault.Fault{{At: at, Dies: true}, {At: at, Kind: fault.ReplyLost, Dies: true}, {At: at, Kind: fault.ReplyLost}} {
			t.Run(fmt.Sprintf("%+v", m), func(t *testing.T) { attempt(t, m) })
		}
	}
}
