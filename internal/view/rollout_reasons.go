package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/rollout"
)

// rolloutReasons word each code. What is in braces stands for a field of the reason.
var rolloutReasons = map[rollout.Code]string{
	rollout.NoPointer:         "the layer has no pointer in this region",
	rollout.PointerRolledBack: "the pointer still names version {version}, which was rolled back",
	rollout.PointerDeleted:    "the pointer names version {version}, which was deleted",
	rollout.PointerNotCurrent: "the pointer names version {version}, which is not current",
	rollout.NotInRegion:       "no version in this region has the content of the home region's version {version}",

	rollout.LayerRemoved:      "it no longer has the layer",
	rollout.UndeclaredRuntime: "the target version does not declare the runtime {subject}, only {names}",
	rollout.UndeclaredCPU:     "the target version does not declare the architecture {subject}, only {names}",
	rollout.ZipRefused:        "the zip does not suit {names}: {detail}",
	rollout.TooLarge:          "it would be too large: {detail}",
	rollout.Weighted:          "it has weighted routing; finish or undo that shift first",
	rollout.LatestDiffers:     "$LATEST differs from its version in {names}; release or undo that change first",
	rollout.EnvironmentUnread: "its environment cannot be read, and so not compared; that takes kms:Decrypt on the function's key",
	rollout.AliasSkipped:      "the alias {subject} cannot move, so the whole function stays",

	rollout.UpdateFailed:     "the update failed: {detail} ({subject})",
	rollout.VersionNotActive: "function version {subject} is not active ({detail})",
	rollout.PublishedDiffers: "function version {subject} is not what was planned: it differs in {names}",
	rollout.ChangedAfter:     "something else changed its layers right after the update",
	rollout.KeptChanging: fmt.Sprintf("something else changed it first, %d times; run this again once that has stopped",
		rollout.MaxConflicts),

	rollout.AheadOfPointer:   "it is ahead of the pointer",
	rollout.UpdateUnderWay:   "an update is under way",
	rollout.AfterUpdate:      "once the update that is under way has ended",
	rollout.ProbablyTooLarge: "probably too large: {size} even when zipped",
	rollout.LastUpdateFailed: "its last update failed: {detail}",

	rollout.FromForeign:     "going back from the newer version {version}, which restock did not publish",
	rollout.AliasAbsent:     "it has no alias {subject}",
	rollout.AliasLacksLayer: "its alias {subject} does not have the layer, and stays",
	rollout.AliasOfLatest:   "its alias {subject} points to $LATEST",
}

func (p *Printer) describeReason(r rollout.Reason) string {
	if r.Problem != nil {
		return p.Target.Explain(r.Problem)
	}
	return strings.NewReplacer(
		"{version}", strconv.FormatInt(r.Version, 10), "{subject}", r.Subject, "{names}", strings.Join(r.Names, ", "),
		"{detail}", r.Detail, "{size}", text.Size(r.Size),
	).Replace(cmp.Or(rolloutReasons[r.Code], string(r.Code)))
}

// explainStep says all that there is to say of a step, in one line.
func (p *Printer) explainStep(step rollout.Step) string {
	var parts []string
	if step.Alias != "" && (step.Action == rollout.Move || step.Action == rollout.Moved) {
		parts = append(parts, fmt.Sprintf("function version %s -> %s", step.FromVersion, cmp.Or(step.ToVersion, "a new one")))
	}
	if reasons := p.stepReasons(step); reasons != "" {
		parts = append(parts, reasons)
	}
	return strings.Join(parts, "; ")
}

// stepReasons words a step's reason and its notes, or is "".
func (p *Printer) stepReasons(step rollout.Step) string {
	var parts []string
	if step.Reason.Code != "" {
		parts = append(parts, p.describeReason(step.Reason))
	}
	for _, note := range step.Notes {
		parts = append(parts, p.describeReason(note))
	}
	return strings.Join(parts, "; ")
}

func describeBehind(behind rollout.Behind) string {
	names := fmt.Sprintf("its pointer names version %d, which is not current", behind.Pointer)
	if behind.Pointer == 0 {
		names = "it has no pointer"
	}
	if behind.Dropped {
		return names + "; add the region to the layer's `regions` again to keep it up"
	}
	return names
}
