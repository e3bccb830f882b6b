package view

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/layer/zipdiff"
	"github.com/restock/restock/internal/lifecycle"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/testbed"
)

func TestAPlanNamesAMovedReleaseHoweverManyTagsHaveARemark(t *testing.T) {
	var run service.Run
	for _, condition := range []state.Condition{state.Young, state.WentBack, state.Blocked, state.Unsupported, state.Withheld} {
		for _, action := range []plan.Action{plan.Skip, plan.Copy, plan.Restore, plan.Move} {
			tag := plan.Result{Tag: "stable", Action: action, Condition: condition, News: true}
			run.Results = append(run.Results, &mirror.Result{Repository: "app", Tags: []plan.Result{tag, tag}})
		}
	}
	moved := plan.Result{Tag: "v2.12.4", Action: plan.Move, Was: "sha256:old", Upstream: "sha256:new"}
	for _, name := range []string{"late", "later", "last"} {
		run.Results = append(run.Results, &mirror.Result{Repository: name, Tags: []plan.Result{moved}})
	}
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.Plan(service.Plan{Run: run}, false) }), "Not shown", "last:v2.12.4")
}

func TestARunWithAllNamesEveryFailure(t *testing.T) {
	var run service.Run
	var names []string
	for i := range 5 {
		tag := plan.Result{Tag: "v1", Action: plan.Fail, Error: "denied"}
		run.Results = append(run.Results, &mirror.Result{Repository: fmt.Sprint("app", i), Tags: []plan.Result{tag}})
		names = append(names, fmt.Sprint("app", i, ":v1"))
	}
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.Run(run, true) }), names...)
}

func TestAllNamesEveryChangedFileAndEveryImageNotCopied(t *testing.T) {
	folder := zipdiff.Folder{Path: "data/", Changed: 5}
	verified := service.Verified{Obstacles: map[string]*problem.Problem{}}
	var names []string
	for i := range 5 {
		name := fmt.Sprint("item", i)
		folder.Files = append(folder.Files, zipcheck.Change{Path: name, How: zipcheck.Changed})
		verified.Obstacles[name] = problem.Of(errors.New("denied"))
		names = append(names, name)
	}
	var diff zipdiff.Report
	diff.Folders = []zipdiff.Folder{folder}
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.ZipDiff(diff, false) }), "and 2 more, which --all lists")
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.ZipDiff(diff, true) }), names...)
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.Verified(verified, errors.New("stopped"), true) }), names...)
}

func TestALongDestroyStillSaysWhatWasNotChecked(t *testing.T) {
	const unchecked = "handed over; not checked for only copies"
	destroy := service.Destroy{}
	destroy.Items = append(destroy.Items, lifecycle.Item{Kind: "repository", Name: "theirs", Goes: true, Note: unchecked})
	for i := range 60 {
		item := lifecycle.Item{Kind: "repository", Name: fmt.Sprint("app", i), Goes: true, Note: fmt.Sprint(i+2, " manifests")}
		destroy.Items = append(destroy.Items, item)
	}
	testbed.Contains(t, onTerminal(func(p *Printer) error { return p.Destroy(destroy, false) }), unchecked, allHint)
}

func TestSixtyRowsFitOneScreenAndAllHasEach(t *testing.T) {
	const rows = 60
	var diff zipdiff.Report
	var pruned service.PrunedLayers
	var retired layer.Result
	var destroy service.Destroy
	var run service.Run
	var verified service.Verified
	diff.From.Name, diff.To.Name, verified.Hosts = "old.zip", "new.zip", []string{"mirror.test"}
	history, failed := &status.Report{Registry: "mirror.test"}, service.PrunedImages{Failures: map[string]error{}}
	for i := range rows {
		name, day := fmt.Sprintf("item%02d", i), time.Date(2026, 1, 1+i, 0, 0, 0, 0, time.UTC)

		change := zipdiff.PackageChange{Ecosystem: "python", Name: name, How: zipdiff.NewVersion}
		change.From, change.To = []string{"1.0"}, []string{"1.1"}
		if i == rows-1 {
			change.How = zipdiff.Removed
		}
		diff.Packages = append(diff.Packages, change)
		folder := fmt.Sprint("data/", i, "/")
		files := []zipcheck.Change{{Path: folder + "a.txt", How: zipcheck.Changed}}
		diff.Folders = append(diff.Folders, zipdiff.Folder{Path: folder, Changed: 1, Files: files})

		arn, inUse := fmt.Sprint(depsARN, ":", i+1), teardown.Reason{Code: teardown.InUse, User: name}
		pruned.Versions = append(pruned.Versions, layer.Verdict{ARN: arn, Reason: inUse, Spared: inUse.String()})
		retired.Parts = append(retired.Parts, teardown.Part{Kind: teardown.Version, Name: arn, Reason: inUse, Spared: inUse.String()})
		destroy.Items = append(destroy.Items, lifecycle.Item{Kind: "layer version", Name: arn, Note: inUse.String()},
			lifecycle.Item{Kind: "repository", Name: fmt.Sprint("app", i), Goes: true, Note: fmt.Sprint(i+2, " manifests")})
		failed.Failures[name] = errors.New("the registry is down")
		history.History = append(history.History, state.Entry{At: day, What: "published " + name})

		tag := plan.Result{Tag: "stable", Action: plan.Copy, Digest: "sha256:new", Upstream: "sha256:new"}
		switch {
		case i == 30:
			tag.Tag, tag.Action, tag.Was = "v2.12.4", plan.Move, "sha256:old"
		case i > 50:
			tag.Action, tag.Condition, tag.Until = plan.Skip, state.Young, day
		}
		run.Results = append(run.Results, &mirror.Result{Repository: name, Tags: []plan.Result{tag}})

		finding := verify.Finding{Image: name + ":1", Code: verify.NotConfigured, Problem: "absent", Fix: "add " + name + ":1"}
		if i == 30 {
			finding.Code, finding.Problem, finding.Fix = verify.Blocked, "it is blocked", "use another image"
		}
		verified.Findings = append(verified.Findings, finding)
		release := scan.Unchecked{File: "apps.yaml", Line: i + 1, What: "a release", Why: "it is from Git"}
		doubt := scan.Hit{File: "apps.yaml", Text: fmt.Sprint("text", i), Doubt: "it is in a ConfigMap"}
		verified.Unchecked, verified.Doubtful = append(verified.Unchecked, release), append(verified.Doubtful, doubt)
	}
	pruned.Versions = append(pruned.Versions, layer.Verdict{ARN: depsARN + ":61"}, layer.Verdict{ARN: depsARN + ":62", Spared: "previous"})

	for name, printTo := range map[string]func(p *Printer, all bool) error{
		"diff":         func(p *Printer, all bool) error { return p.ZipDiff(diff, all) },
		"prune":        func(p *Printer, all bool) error { return p.PrunedLayers(pruned, all) },
		"prune-failed": func(p *Printer, all bool) error { return p.PrunedImages(failed, all) },
		"retire": func(p *Printer, all bool) error {
			return p.Retired("deps", retired, service.RetireOptions{}, nil, all)
		},
		"destroy": func(p *Printer, all bool) error { return p.Destroy(destroy, all) },
		"history": func(p *Printer, all bool) error { return p.StatusOfOne(history, all) },
		"mirror":  func(p *Printer, all bool) error { return p.Run(run, all) },
		"plan":    func(p *Printer, all bool) error { return p.Plan(service.Plan{Run: run}, all) },
		"verify":  func(p *Printer, all bool) error { return p.Verified(verified, nil, all) },
	} {
		fitsAndIsGolden(t, "sixty-"+name, onTerminal(func(p *Printer) error { return printTo(p, false) }))
		all := onTerminal(func(p *Printer) error { return printTo(p, true) })
		for i := range rows {
			testbed.Equal(t, fmt.Sprint(name, " --all has row ", i), strings.Contains(all, fmt.Sprintf("item%02d", i)), true)
		}
	}
}
