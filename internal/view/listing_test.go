package view

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/lifecycle"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/test/testbed"
)

const depsARN = "arn:aws:lambda:us-east-1:123456789012:layer:deps"

// onTerminal returns both streams as a terminal shows them. It ignores the verdict.
func onTerminal(printTo func(*Printer) error) string {
	var out strings.Builder
	_ = printTo(&Printer{Stdout: &out, Stderr: &out})
	return out.String()
}

func fitsAndIsGolden(t *testing.T, name, got string) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(got, "\n"), "\n")
	if len(lines) > screenLines {
		t.Errorf("%s has %d lines:\n%s", name, len(lines), got)
	}
	for _, line := range lines {
		if text.Columns(line) > text.Width {
			t.Errorf("%s has a line of %d columns: %s", name, text.Columns(line), line)
		}
	}
	file := filepath.Join("testdata", "screens", name+".golden")
	if *update {
		testbed.OK(t, os.WriteFile(file, []byte(got), 0o644))
	}
	testbed.Equal(t, name, got, string(testbed.Must(os.ReadFile(file))(t)))
}

// sixty returns 60 functions in two regions, each with a published version and an alias of it.
func sixty(version func(i int) int64, alias func(i int) string) (functions, published []rollout.User) {
	for i := range 60 {
		f := rollout.User{
			Region: []string{"us-east-1", "eu-west-1"}[i/30], Kind: rollout.Function, Function: fmt.Sprintf("orders-%02d", i),
			FunctionVersion: "$LATEST", LayerVersion: version(i), Current: new(false), RolledBack: version(i) == 2,
		}
		v := f
		v.Kind, v.FunctionVersion = rollout.Version, "1"
		a := v
		a.Kind, a.Alias = rollout.Alias, alias(i)
		functions, published = append(functions, f), append(published, v, a)
	}
	return functions, published
}

func TestSixtyFunctionsFitOneScreen(t *testing.T) {
	live := func(int) string { return "live" }
	for name, c := range map[string]struct {
		version func(i int) int64
		alias   func(i int) string
		applied bool
		change  func(i int, step *rollout.Step)
	}{
		"alike": {version: func(int) int64 { return 2 }, alias: live, change: func(int, *rollout.Step) {}},
		"mixed": {version: func(i int) int64 { return int64(1 + i%3) }, alias: live, applied: true, change: func(i int, s *rollout.Step) {
			switch {
			case i == 41:
				s.Action, s.Reason = rollout.Failed, rollout.Reason{Code: rollout.ChangedAfter}
			case i%20 == 7:
				denied := &problem.Problem{Code: problem.Denied, Op: "Update", Text: "updating function/" + s.Function + " was denied"}
				s.Action, s.Reason = rollout.Failed, rollout.Reason{Code: rollout.CallFailed, Problem: denied}
			case i%10 == 4:
				s.Action = rollout.Skip
				s.Reason = rollout.Reason{Code: rollout.UndeclaredRuntime, Version: 61, Subject: "nodejs22.x", Names: []string{"python3.13"}}
			case i%10 == 5:
				s.Action, s.From = rollout.Current, s.To
			}
		}},
		"versions": {version: func(i int) int64 { return int64(i + 1) }, alias: live, change: func(int, *rollout.Step) {}},
		"different": {
			version: func(i int) int64 { return int64(i + 1) }, alias: func(i int) string { return fmt.Sprint("stage", i) }, applied: true,
			change: func(i int, s *rollout.Step) {
				s.Action, s.Reason = rollout.Skip, rollout.Reason{Code: rollout.LatestDiffers, Names: []string{fmt.Sprint("field", i)}}
				if i == 59 {
					s.Action, s.Reason = rollout.Failed, rollout.Reason{Code: rollout.ChangedAfter}
				}
			},
		},
	} {
		functions, published := sixty(c.version, c.alias)
		result := &rollout.Result{Layer: "deps", Applied: c.applied, Staying: published, SharedWith: []string{"111122223333"}}
		for i, f := range functions {
			step := rollout.Step{Region: f.Region, Function: f.Function, Action: rollout.Move, From: f.LayerVersion, To: 61}
			if c.applied {
				step.Action = rollout.Moved
			}
			c.change(i, &step)
			result.Functions = append(result.Functions, step)
		}
		users := &rollout.Users{Layer: "deps", Users: append(functions, published...), SharedWith: result.SharedWith}
		back := service.RolledBack{Users: users}
		back.Layer, back.Hold, back.ARNs = "deps", &layer.Hold{Version: 61}, map[string]string{"us-east-1": depsARN + ":61"}

		for command, printTo := range map[string]func(p *Printer, all bool) error{
			"users":    func(p *Printer, all bool) error { return p.Users(users, all) },
			"rollback": func(p *Printer, all bool) error { return p.RolledBack(back, "us-east-1", all) },
			"rollout": func(p *Printer, all bool) error {
				for done := 15; c.applied && done < 60; done += 15 {
					p.Progress(fmt.Sprintf("deps: %d of 60 functions so far", done))
				}
				return p.Rollout(result, all)
			},
		} {
			fitsAndIsGolden(t, command+"-"+name, onTerminal(func(p *Printer) error { return printTo(p, false) }))
			all := onTerminal(func(p *Printer) error { return printTo(p, true) })
			testbed.Equal(t, "the rows of "+command+" --all", strings.Count(all, " orders-"), 180)
		}
	}
}

func TestTheWarningBeforeAMoveIsGivenOnceInARegion(t *testing.T) {
	out := onTerminal(func(p *Printer) error {
		functions, _ := sixty(func(int) int64 { return 9 }, func(int) string { return "live" })
		for _, f := range functions {
			p.BeforeMove(rollout.Step{Region: f.Region, Function: f.Function, Notes: []rollout.Reason{{Code: rollout.FromForeign, Version: 9}}})
		}
		return nil
	})
	testbed.Equal(t, "the warnings", strings.Count(out, "going back"), 2)
}

func TestALongPreviewOfADeletionIsShortAndNamesAllThatGoes(t *testing.T) {
	var pruned service.PrunedLayers
	var retired layer.Result
	var destroy service.Destroy
	images := &gc.Pruning{Repository: "app"}
	for i := 1; i <= 100; i++ {
		arn := fmt.Sprint(depsARN, ":", i)
		spared := map[int]string{7: "in use by api", 40: "not published by restock", 41: "not published by restock"}[i]
		pruned.Versions = append(pruned.Versions, layer.Verdict{ARN: arn, Spared: spared})
		retired.Parts = append(retired.Parts, teardown.Part{Kind: teardown.Version, Name: arn, Spared: spared})
		destroy.Items = append(destroy.Items, lifecycle.Item{Kind: "layer version", Name: arn, Goes: spared == "", Note: spared})
		if i <= 30 {
			destroy.Items = append(destroy.Items, lifecycle.Item{Kind: "repository", Name: fmt.Sprint("app", i), Goes: true, Note: "3 manifests"})
		}
		image := &gc.Candidate{Tag: fmt.Sprint("v", i), Spared: i%20 != 0}
		image.Reason = gc.Reason{Code: gc.Unwanted, Time: time.Date(2026, 1, i, 0, 0, 0, 0, time.UTC)}
		if image.Spared {
			image.Reason.Code = gc.Pulled
		}
		images.Candidates = append(images.Candidates, image)
	}
	retired.Parts = append(retired.Parts, teardown.Part{Kind: teardown.Pointer, Name: "/restock/layers/deps", Region: "us-east-1"})
	for name, printTo := range map[string]func(*Printer) error{
		"prune":   func(p *Printer) error { return p.PrunedLayers(pruned, false) },
		"retire":  func(p *Printer) error { return p.Retired("deps", retired, service.RetireOptions{}, nil, false) },
		"destroy": func(p *Printer) error { return p.Destroy(destroy, false) },
		"prune-images": func(p *Printer) error {
			return p.PrunedImages(service.PrunedImages{Repositories: []*gc.Pruning{images}}, false)
		},
	} {
		fitsAndIsGolden(t, name, onTerminal(printTo))
	}
}
