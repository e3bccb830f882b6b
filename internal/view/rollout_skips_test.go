package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/test/testbed"
)

func TestACauseOfSkipsIsGivenOnceForAFunctionAndItsAlias(t *testing.T) {
	unsuited := func(names ...string) rollout.Reason {
		return rollout.Reason{Code: rollout.ZipRefused, Names: names, Detail: strings.Repeat("a long finding ", 10)}
	}
	blocked := rollout.Reason{Code: rollout.AliasSkipped, Subject: "live"}
	skips := []struct{ function, alias rollout.Reason }{
		{function: unsuited("python3.11", "x86_64"), alias: unsuited("python3.11", "x86_64")},
		{function: unsuited("python3.12", "arm64"), alias: unsuited("python3.12", "arm64")},
		{function: blocked, alias: rollout.Reason{Code: rollout.Weighted}},
		{function: blocked, alias: rollout.Reason{Code: rollout.LatestDiffers, Names: []string{"Environment"}}},
	}
	result := &rollout.Result{Layer: "deps"}
	for i := range 20 {
		skip := skips[i%len(skips)]
		step := rollout.Step{Region: "us-east-1", Function: fmt.Sprint("f", i), Action: rollout.Skip, From: 1, To: 2, Reason: skip.function}
		result.Functions = append(result.Functions, step)
		step.Alias, step.Reason = "live", skip.alias
		result.Aliases = append(result.Aliases, step)
	}
	got := onTerminal(func(p *Printer) error { return p.Rollout(result, false) })
	for _, cause := range []string{"python3.11", "arm64", "weighted routing", "Environment"} {
		testbed.Equal(t, "mentions of "+cause, strings.Count(got, cause), 1)
	}
}

func TestAWeightedAliasIsCountedOnce(t *testing.T) {
	alias := rollout.User{Region: "us-east-1", Kind: rollout.Alias, Function: "f", Alias: "live", LayerVersion: 1, Weight: new(0.5)}
	groups := userGroups("", []rollout.User{alias, alias}, true)
	testbed.Equal(t, "the lines", groups[0].lines, []string{"f:live in us-east-1 (version 1, weighted)"})
}
