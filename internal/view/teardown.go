package view

import (
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/layer/teardown"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
)

func partFate(part teardown.Part) fate {
	name := part.Name
	if part.Kind == teardown.Pointer || part.Kind == teardown.Share {
		name += " in " + part.Region
	}
	return newFate("the "+string(part.Kind)+" ", name, part.Spared, part.Reason, part.Deleted)
}

// logPruneFailures tells a cause once if it has hit many. Noun is what the failures are keyed by.
func (p *Printer) logPruneFailures(noun string, failures map[string]error, all bool) {
	kindOf := func(name string) problem.Kind { return problem.Of(failures[name]).Kind() }
	for _, names := range groupBy(slices.Sorted(maps.Keys(failures)), kindOf) {
		messages := each(names, func(name string) string { return p.explain(failures[name]) })
		if !all && len(names) > toldInFull {
			p.Notes(groupLines("pruning "+text.Count(len(names), noun)+" failed", names, common(messages)))
			continue
		}
		for i, name := range names {
			p.logf("pruning %s failed: %s", name, messages[i])
		}
	}
}

func (p *Printer) concludeRetirement(name string, result layer.Result, options service.RetireOptions) {
	if options.Apply {
		p.printf("%s is retired until another zip is uploaded. Your zip was not deleted.", name)
		return
	}
	going := slices.ContainsFunc(result.Parts, func(p teardown.Part) bool { return p.Spared == "" })
	if result.Retired && !going {
		p.printf("%s is retired already, and there is nothing to delete.", name)
		return
	}
	command := problem.Run("retire --apply", name)
	if options.IncludeShared {
		command = command.With("--include-shared")
	}
	p.logf("This was a preview. Deploys that read the pointer will fail after %s.", p.Target.Format(command))
}

// PrunedLayers prints what a prune of layers did, or would do.
func (p *Printer) PrunedLayers(pruned service.PrunedLayers, all bool) error {
	for _, record := range pruned.Unreadable {
		p.logf("not pruned: %s", record)
	}
	p.logPruneFailures("layer", pruned.Failures, all)
	unchecked := slices.ContainsFunc(pruned.Versions, func(v layer.Verdict) bool { return v.Reason.Code == teardown.UseUnknown })
	ok := len(pruned.Unreadable)+len(pruned.Failures) == 0 && !unchecked
	return p.verdict(ok, pruned, func() {
		var fates []fate
		for _, v := range pruned.Versions {
			fates = append(fates, newFate("", v.ARN, v.Spared, v.Reason, v.Deleted))
		}
		p.printFates(fates, all)
		going := slices.ContainsFunc(pruned.Versions, func(v layer.Verdict) bool { return v.Spared == "" })
		switch {
		case len(pruned.Versions) == 0 && ok:
			p.printf("Nothing to prune: no layer has more versions than its `keep`, which by default is all.")
		case !going && ok:
			p.printf("Nothing to prune: every version beyond `keep` is spared.")
		case going && !pruned.Applied:
			p.logf("This was a preview; --apply deletes them.")
		}
	})
}

// Retired prints what a retirement did, or would do. Failure is the error that cut it short, if any.
func (p *Printer) Retired(name string, result layer.Result, options service.RetireOptions, failure error, all bool) error {
	for _, note := range result.Notes {
		p.logf("%s: %s", name, note)
	}
	parts := append([]teardown.Part{}, result.Parts...)
	return p.result(map[string]any{"layer": name, "applied": options.Apply, "parts": parts}, func() {
		var fates []fate
		for _, part := range parts {
			fates = append(fates, partFate(part))
		}
		p.printFates(fates, all)
		if failure == nil {
			p.concludeRetirement(name, result, options)
		}
	})
}
