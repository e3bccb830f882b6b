//go:build deploy

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
)

func TestDeployPoliciesBeforeASecondJudge(t *testing.T) {
	ours := verdictsOfTheOtherTests(t)
	for _, spec := range worker.All {
		called := slices.ContainsFunc(ours, func(v verdict) bool { return v.Function == spec.Name && v.Allowed })
		Equal(t, "a call of "+spec.Name+" was recorded", called, true)
	}
	Equal(t, "a denial was recorded", slices.ContainsFunc(ours, func(v verdict) bool { return !v.Allowed }), true)

	t.Run("both agree on every call", func(t *testing.T) {
		for i, theirs := range simulate(t, ours) {
			if theirs != ours[i].Allowed {
				t.Errorf("%v: allowed is %v by our evaluator, and %v by iam-simulate", ours[i], ours[i].Allowed, theirs)
			}
		}
		t.Log(len(ours), "distinct calls")
	})

	t.Run("removing any one grant makes them disagree", func(t *testing.T) {
		var revoked []verdict
		seen := map[string]bool{}
		for _, v := range ours {
			grant := v.Function + " " + v.Action
			if v.Allowed && !seen[grant] {
				seen[grant] = true
				v.Policy = without(v.Policy, v.Action)
				revoked = append(revoked, v)
			}
		}
		for i, allowed := range simulate(t, revoked) {
			if allowed {
				t.Errorf("%v: iam-simulate allows it without its grant", revoked[i])
			}
		}
		t.Log(len(revoked), "grants")
	})
}

// verdictsOfTheOtherTests runs every test here that needs no build tag, so a new one is judged unasked.
// In CI they have just run, and saved their verdicts.
func verdictsOfTheOtherTests(t *testing.T) []verdict {
	file := os.Getenv(verdictsVariable)
	if _, err := os.Stat(file); err != nil {
		file = filepath.Join(t.TempDir(), "verdicts.json")
		here := &shell{t, ".", isolated(verdictsVariable + "=" + file)}
		here.run(Must(os.Executable())(t), "-test.skip", "^Test(Deploy|TerraformModule|Cluster|Release|Real)", "-test.timeout", "15m")
	}
	var all []verdict
	OK(t, json.Unmarshal(Must(os.ReadFile(file))(t), &all))
	return all
}

// simulate returns whether iam-simulate allows each call. It is AGPL, so it stays in a process of its own.
// A KMS key is taken to have the default key policy.
func simulate(t *testing.T, calls []verdict) []bool {
	modules := os.Getenv("IAM_SIMULATE_MODULES")
	if modules == "" {
		t.Fatal("IAM_SIMULATE_MODULES is not set; `make test-deploy` installs iam-simulate and sets it")
	}
	sh := newShell(t, "NODE_PATH="+modules)
	sh.write("calls.json", string(Must(json.Marshal(calls))(t)))
	out := sh.run("node", Must(filepath.Abs("testdata/simulate.cjs"))(t), "calls.json")
	var answers []string
	OK(t, json.Unmarshal([]byte(out), &answers))
	Equal(t, "the number of answers", len(answers), len(calls))

	allowed := make([]bool, len(answers))
	for i, answer := range answers {
		if !slices.Contains([]string{"Allowed", "ImplicitlyDenied", "ExplicitlyDenied"}, answer) {
			t.Fatalf("%v: iam-simulate cannot judge it: %s", calls[i], answer)
		}
		allowed[i] = answer == "Allowed"
	}
	return allowed
}

// without returns a policy that does not name the action.
func without(policy []statement, action string) []statement {
	var rest []statement
	for _, s := range policy {
		others := slices.DeleteFunc(stringsOf(s.Action), func(a string) bool { return a == action })
		if len(others) > 0 {
			s.Action = others
			rest = append(rest, s)
		}
	}
	return rest
}
