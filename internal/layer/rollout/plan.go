package rollout

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipcheck"
)

// This file and planalias.go are the whole policy. They make no request and read no clock.

// configuration is that of $LATEST, or of a published version.
type configuration = lambda.GetFunctionConfigurationOutput

// A function is all that a plan needs to know of one.
type function struct {
	latest *configuration
	// aliases are those that were asked for, whether or not they exist.
	aliases []alias
	// published are versions that an alias might be moved to, newest first.
	published []*configuration
}

// A platform is what a layer has to suit.
type platform struct {
	runtime types.Runtime
	cpu     types.Architecture
}

func platformOf(f *configuration) platform {
	if len(f.Architectures) == 0 {
		return platform{f.Runtime, types.ArchitectureX8664}
	}
	return platform{f.Runtime, f.Architectures[0]}
}

// A planner decides for one region.
type planner struct {
	target
	// refusals say why the target's zip does not suit a platform, for those that were checked.
	refusals map[platform]string
}

// plan returns the steps for a function as it is now. If an alias has to be skipped, nothing moves.
func (p planner) plan(f function) []Step {
	latest := p.planLatest(f.latest)
	var steps []Step
	for _, a := range f.aliases {
		if note := p.leftAlone(a); note.given() {
			latest.Notes = append(latest.Notes, note)
		} else {
			steps = append(steps, p.planAlias(f, a))
		}
	}
	blocker := slices.IndexFunc(steps, func(s Step) bool { return s.Action == Skip })
	if latest.From != 0 || len(steps) == 0 { // an alias may have a layer that $LATEST has dropped
		steps = append(steps, latest)
	}
	for i, step := range steps {
		switch {
		case step.Action != Move:
		case blocker >= 0:
			steps[i] = step.with(Skip, Reason{Code: AliasSkipped, Subject: steps[blocker].Alias})
		case step.From > step.To && !slices.Contains(p.region.Own, step.From):
			steps[i].Notes = append(steps[i].Notes, Reason{Code: FromForeign, Version: step.From})
		}
	}
	return steps
}

func (p planner) newStep(f *configuration) Step {
	return Step{Region: p.region.Name, Function: aws.ToString(f.FunctionName), From: p.layer.versionIn(f.Layers), To: p.number, config: f}
}

func (p planner) planLatest(f *configuration) Step {
	step := p.newStep(f)
	if step.From == 0 {
		return step.with(Skip, Reason{Code: LayerRemoved})
	}
	// After a failed update, the settings that Lambda shows may not be those that run.
	arrived := step.From == p.wanted() && f.LastUpdateStatus != types.LastUpdateStatusFailed
	if arrived && step.From != p.number {
		step.To = step.From
		return step.with(Current, Reason{Code: AheadOfPointer})
	}
	if why := p.unusable(); why.given() {
		return step.with(Skip, why)
	}
	if arrived && busy(f) {
		return step.with(Current, Reason{Code: UpdateUnderWay})
	}
	if arrived {
		return step.with(Current, Reason{})
	}
	if why := p.unsuited(platformOf(f)); why.given() {
		return step.with(Skip, why)
	}
	return step.with(Move, p.warning(f))
}

func busy(f *configuration) bool {
	return f.LastUpdateStatus == types.LastUpdateStatusInProgress || f.State == types.StatePending
}

// unsuited says why the target is not for a platform, if that is so. A version that declares nothing leaves out nothing.
func (p planner) unsuited(on platform) Reason {
	declared, runtime, cpu := versions.Settings(p.version), string(on.runtime), string(on.cpu)
	if len(declared.Runtimes) > 0 && !slices.Contains(declared.Runtimes, runtime) {
		return Reason{Code: UndeclaredRuntime, Version: p.number, Subject: runtime, Names: declared.Runtimes}
	}
	if len(declared.Architectures) > 0 && !slices.Contains(declared.Architectures, cpu) {
		return Reason{Code: UndeclaredCPU, Version: p.number, Subject: cpu, Names: declared.Architectures}
	}
	if refusal := p.refusals[on]; refusal != "" {
		return Reason{Code: ZipRefused, Version: p.number, Names: []string{runtime, cpu}, Detail: refusal}
	}
	return Reason{}
}

// warning says what may go wrong in replacing the layer. Lambda gives only
// zipped sizes, and a zip can be larger than its files, so size is left to Lambda.
func (p planner) warning(f *configuration) Reason {
	zipped := f.CodeSize - f.Layers[p.layer.position(f.Layers)].CodeSize
	for _, layer := range f.Layers {
		zipped += layer.CodeSize
	}
	if p.version.Content != nil {
		zipped += p.version.Content.CodeSize
	}
	switch {
	case zipped > zipcheck.MaxUnzipped:
		return Reason{Code: ProbablyTooLarge, Size: zipped}
	case busy(f):
		return Reason{Code: AfterUpdate}
	case f.LastUpdateStatus == types.LastUpdateStatusFailed:
		return Reason{Code: LastUpdateFailed, Detail: aws.ToString(f.LastUpdateStatusReason)}
	}
	return Reason{}
}
