package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/problem"
)

// MaxConflicts is how often someone else may change a function first.
const MaxConflicts = 5

// errChanged is a conflict that restock saw before Lambda had to refuse anything.
var errChanged = errors.New("the function changed after it was planned for")

// A halt ends the work on a function, and says what becomes of the steps that are left.
type halt struct {
	action Action
	reason Reason
}

func (h halt) Error() string { return string(h.reason.Code) }

// updater works on one function.
type updater struct {
	run
	api      *lambda.Client
	target   target
	function string
	// steps are the last that is known of $LATEST and the aliases.
	steps []Step
	// sent are the steps whose change was sent, by alias. It may have landed although the call failed.
	sent map[string]Step
}

func newUpdater(r run, t target, function string) *updater {
	return &updater{run: r, api: r.lambda(t.region.Name), target: t, function: function, sent: map[string]Step{}}
}

// record adds a step, or replaces the one for the same alias.
func (u *updater) record(step Step) {
	if i := slices.IndexFunc(u.steps, func(s Step) bool { return s.Alias == step.Alias }); i >= 0 {
		u.steps[i] = step
	} else {
		u.steps = append(u.steps, step)
	}
}

// work plans for the function and, with Apply, moves it. It returns how each step ended.
func (u *updater) work(ctx context.Context) []Step {
	do := u.preview
	if u.options.Apply {
		do = u.apply
	}
	err := do(ctx)
	end, halted := errors.AsType[halt](err)
	if !halted {
		end = halt{Failed, Reason{Code: CallFailed, Problem: problem.Of(err)}}
	}
	for i, step := range u.steps {
		if step.Action == Move && err != nil {
			u.steps[i] = step.with(end.action, end.reason)
		}
	}
	return u.steps
}

func (u *updater) preview(ctx context.Context) error {
	latest, err := u.readVersion(ctx, versions.Latest)
	if err != nil {
		return err
	}
	return u.plan(ctx, latest)
}

// plan replaces the steps. It has the zip checked only for what would otherwise move.
func (u *updater) plan(ctx context.Context, latest *configuration) error {
	f, err := u.readFunction(ctx, latest)
	if err != nil {
		return err
	}
	p := planner{target: u.target, refusals: map[platform]string{}}
	for _, step := range p.plan(f) {
		if on := platformOf(step.config); step.Action == Move && err == nil {
			p.refusals[on], err = u.zips.refusal(ctx, u.target, on)
		}
	}
	u.steps = p.plan(f)
	for i, step := range u.steps {
		// The conflict may have been with our own call, whose reply was lost.
		if sent, ok := u.sent[step.Alias]; ok && step.Action == Current && step.FromVersion == sent.ToVersion {
			u.steps[i] = sent.with(Moved, Reason{})
		}
	}
	return err
}

// apply plans from the revisions that it then changes, so it undoes nobody's change.
// After a kill, the next run finds what was done: it waits for an update, and reuses a published version.
func (u *updater) apply(ctx context.Context) error {
	for conflicts := range MaxConflicts {
		latest, err := u.waitForRest(ctx, versions.Latest, "")
		if err != nil {
			return err
		}
		if err := u.plan(ctx, latest); err != nil {
			return err
		}
		if err := u.carryOut(ctx, latest); !isConflict(err) {
			return err
		}
		if err := pollBackoff.Wait(ctx, conflicts+1); err != nil {
			return err
		}
	}
	return halt{Failed, Reason{Code: KeptChanging}}
}

func isConflict(err error) bool {
	status := awsx.Status(err)
	return status == http.StatusConflict || status == http.StatusPreconditionFailed || errors.Is(err, errChanged)
}

// carryOut first moves the aliases whose versions exist, so that they go back even if $LATEST cannot be updated.
func (u *updater) carryOut(ctx context.Context, latest *configuration) (err error) {
	var unpublished []Step
	var update *Step
	for _, step := range slices.Clone(u.steps) {
		switch {
		case step.Action != Move:
		case step.Alias == "":
			update = &step
		case step.ToVersion == "":
			unpublished = append(unpublished, step)
		default:
			if err := u.moveAlias(ctx, step); err != nil {
				return err
			}
		}
	}
	if update != nil {
		if latest, err = u.moveLatest(ctx, *update); err != nil {
			return err
		}
	}
	return u.publishFor(ctx, latest, unpublished)
}

// begin comes right before a step's change is sent.
func (u *updater) begin(ctx context.Context, step Step) error {
	// A rollback must stop a long rollout of the bad version.
	if err := u.checkTarget(ctx, u.target); err != nil {
		return err
	}
	if _, again := u.sent[step.Alias]; !again && u.options.BeforeMove != nil {
		u.options.BeforeMove(step)
	}
	u.sent[step.Alias] = step
	return nil
}

// moveLatest updates $LATEST, and returns it once the update has ended.
func (u *updater) moveLatest(ctx context.Context, step Step) (*configuration, error) {
	if err := u.begin(ctx, step); err != nil {
		return nil, err
	}
	_, err := u.api.UpdateFunctionConfiguration(ctx, &lambda.UpdateFunctionConfigurationInput{
		FunctionName: &u.function, Layers: u.target.layersFor(step.config), RevisionId: step.config.RevisionId,
	})
	if refusal := tooLarge(err); refusal != "" {
		return nil, halt{Skip, Reason{Code: TooLarge, Detail: refusal}}
	}
	if err != nil {
		return nil, err
	}
	if err := pollBackoff.Wait(ctx, 1); err != nil {
		return nil, err
	}
	f, err := u.waitForRest(ctx, versions.Latest, aws.ToString(step.config.RevisionId))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the update was sent, and its end was not seen: %w", err)
	case f.LastUpdateStatus == types.LastUpdateStatusFailed:
		why := Reason{Code: UpdateFailed, Detail: aws.ToString(f.LastUpdateStatusReason), Subject: string(f.LastUpdateStatusReasonCode)}
		return nil, halt{Failed, why}
	case u.target.layer.versionIn(f.Layers) != u.target.number:
		return nil, halt{Failed, Reason{Code: ChangedAfter}}
	}
	u.record(step.with(Moved, Reason{}))
	return f, nil
}

// tooLarge returns Lambda's words if it refused for size, which has no code of its own.
func tooLarge(err error) string {
	refusal, ok := errors.AsType[*types.InvalidParameterValueException](err)
	if !ok {
		return ""
	}
	message := refusal.ErrorMessage()
	if strings.Contains(message, "exceeds the maximum allowed size") || strings.Contains(message, "more than the available size") {
		return message
	}
	return ""
}
