package rollout

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/versions"
)

// An alias is one that was asked for.
type alias struct {
	name     string
	revision *string
	// routes are the versions that it leads to, its own first. There are none if it does not exist.
	routes []*configuration
}

// leftAlone says why an alias needs no step of its own, if that is so.
func (p planner) leftAlone(a alias) Reason {
	switch {
	case len(a.routes) == 0:
		return Reason{Code: AliasAbsent, Subject: a.name}
	case aws.ToString(a.routes[0].Version) == versions.Latest:
		return Reason{Code: AliasOfLatest, Subject: a.name}
	case !slices.ContainsFunc(a.routes, func(v *configuration) bool { return p.layer.versionIn(v.Layers) != 0 }):
		return Reason{Code: AliasLacksLayer, Subject: a.name}
	}
	return Reason{}
}

// outdated reports whether a function version has the layer, and not the version that is wanted.
func (t target) outdated(v *configuration) bool {
	has := t.layer.versionIn(v.Layers)
	return has != 0 && has != t.wanted()
}

// planAlias gives an alias the change of layer and nothing else: through a version that exists, or else a new one.
func (p planner) planAlias(f function, a alias) Step {
	outdated := slices.IndexFunc(a.routes, p.outdated)
	step := p.newStep(a.routes[max(outdated, 0)])
	step.Alias, step.revision, step.FromVersion = a.name, a.revision, aws.ToString(step.config.Version)
	if outdated < 0 {
		step.From, step.To = p.wanted(), p.wanted()
		return step.with(Current, Reason{})
	}
	if why := p.unusable(); why.given() {
		return step.with(Skip, why)
	}
	if len(a.routes) > 1 {
		return step.with(Skip, Reason{Code: Weighted})
	}
	if why := p.unsuited(platformOf(step.config)); why.given() {
		return step.with(Skip, why)
	}
	for _, v := range f.published {
		// An inactive version fails its first invocations, and only an invocation wakes it.
		usable := v.State != types.StateFailed && v.State != types.StateInactive
		if usable && len(p.shortfall(v, step.config)) == 0 {
			step.ToVersion = aws.ToString(v.Version)
			return step.with(Move, Reason{})
		}
	}
	if environmentUnread(step.config) || environmentUnread(f.latest) {
		return step.with(Skip, Reason{Code: EnvironmentUnread})
	}
	if fields := p.layer.differences(f.latest, step.config); len(fields) > 0 {
		return step.with(Skip, Reason{Code: LatestDiffers, Names: fields})
	}
	return step.with(Move, Reason{})
}

// shortfall names the fields in which v is not old with the target in this layer's place.
func (t target) shortfall(v, old *configuration) []string {
	fields := t.layer.differences(v, old)
	if t.layer.versionIn(v.Layers) != t.number {
		fields = distinct(append(fields, "Layers"))
	}
	return fields
}
