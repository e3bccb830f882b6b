package rollout

import (
	"slices"

	"github.com/restock/restock/internal/problem"
)

// Action is what is to be done with a function or an alias, or what was.
type Action string

// A plan has Move, Current and Skip. Applying it turns Move into one of the others.
const (
	Move    Action = "move"
	Current Action = "current"
	Skip    Action = "skip"
	Moved   Action = "moved"
	Failed  Action = "failed"
)

// A Step is about a function's $LATEST, or about one of its aliases.
type Step struct {
	Region   string `json:"region"`
	Function string `json:"function"`
	Alias    string `json:"alias,omitempty"`
	Action   Action `json:"action"`
	// From and To are versions of the layer.
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"`
	// FromVersion and ToVersion are an alias's function versions. ToVersion is "" until that version is published.
	FromVersion string `json:"fromFunctionVersion,omitempty"`
	ToVersion   string `json:"toFunctionVersion,omitempty"`
	// Reason explains the action. Notes hold whatever the action is.
	Reason Reason   `json:"-"`
	Notes  []Reason `json:"-"`

	// config is what the step changes: $LATEST, or the alias's version.
	config *configuration
	// revision is the alias's.
	revision *string
}

func (s Step) with(action Action, reason Reason) Step {
	s.Action, s.Reason = action, reason
	return s
}

// Name is NAME or NAME:ALIAS.
func (s Step) Name() string {
	if s.Alias == "" {
		return s.Function
	}
	return s.Function + ":" + s.Alias
}

// Result is what a rollout did, or would do.
type Result struct {
	Layer     string `json:"layer"`
	Applied   bool   `json:"applied"`
	Functions []Step `json:"functions"`
	Aliases   []Step `json:"aliases,omitempty"`
	// Staying are the published versions that have another version of the layer, and the aliases that are left on them.
	Staying []User `json:"staying"`
	// NotPicked counts the functions on another version that the picks left out.
	NotPicked  int       `json:"notPicked,omitempty"`
	Behind     []Behind  `json:"behind,omitempty"`
	SharedWith []string  `json:"sharedWith,omitempty"`
	Problems   []Problem `json:"problems,omitempty"`
	// Options are what was asked for.
	Options Options `json:"-"`
}

// Behind is a region whose pointer does not name the current content.
type Behind struct {
	Region string `json:"region"`
	// Pointer is the version that it names, or 0 if there is no pointer.
	Pointer int64 `json:"-"`
	// Dropped is set if the region is no longer configured.
	Dropped bool `json:"-"`
}

// Count returns how many functions and aliases have this action.
func (r *Result) Count(action Action) int {
	return Count(r.Functions, action) + Count(r.Aliases, action)
}

// Count returns how many of the steps have this action.
func Count(steps []Step, action Action) int {
	n := 0
	for _, step := range steps {
		if step.Action == action {
			n++
		}
	}
	return n
}

// OtherAliases returns the names of the staying aliases that were not asked for:
// those that are on a version that was rolled back, and the rest.
func (r *Result) OtherAliases() (rolledBack, rest []string) {
	for _, user := range r.Staying {
		switch {
		case user.Kind != Alias || slices.Contains(r.Options.Aliases, user.Alias):
		case user.RolledBack:
			rolledBack = append(rolledBack, user.Alias)
		default:
			rest = append(rest, user.Alias)
		}
	}
	rest = slices.DeleteFunc(rest, func(name string) bool { return slices.Contains(rolledBack, name) })
	return distinct(rolledBack), distinct(rest)
}

// OK reports whether a preview saw everything, or whether everything that was asked for now has the target.
// Unless the caller chose among the aliases, none may stay on a version that was rolled back.
func (r *Result) OK() bool {
	if len(r.Problems) > 0 || r.Count(Failed) > 0 {
		return false
	}
	if !r.Applied {
		return true
	}
	for _, behind := range r.Behind {
		if slices.ContainsFunc(r.Functions, func(s Step) bool { return s.Region == behind.Region }) {
			return false
		}
	}
	if rolledBack, _ := r.OtherAliases(); len(rolledBack) > 0 && len(r.Options.Aliases) == 0 {
		return false
	}
	return r.Count(Skip) == 0
}

func (r *Result) addProblem(region string, err error) {
	if err != nil {
		r.Problems = append(r.Problems, Problem{region, problem.Explain(err)})
	}
}

func (r *Result) addStep(step Step) {
	if step.Alias == "" {
		r.Functions = append(r.Functions, step)
	} else {
		r.Aliases = append(r.Aliases, step)
	}
}

func (r *Result) merge(part Result) {
	r.Functions = append(r.Functions, part.Functions...)
	r.Aliases = append(r.Aliases, part.Aliases...)
	r.Staying = append(r.Staying, part.Staying...)
	r.Behind = append(r.Behind, part.Behind...)
	r.Problems = append(r.Problems, part.Problems...)
	r.NotPicked += part.NotPicked
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
