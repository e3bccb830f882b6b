package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A runReport sums up one repository's run, in a result and an error.
type runReport struct {
	result  *Result
	log     *slog.Logger
	project state.Project

	fetched   atomic.Int64 // bytes, from the source
	progress  atomic.Bool  // whether anything got further than before
	firstWait atomic.Pointer[retry.Later]
}

func (m *Mirror) newRunReport(repo config.Repository, region string) *runReport {
	result := newResult(repo)
	result.Region = region
	return &runReport{result: result, log: m.Log, project: state.ProjectOf(m.config, repo)}
}

// judge tells a wait from a failure. It does so when the error happens, since a
// failure must not turn into a wait because the deadline passes afterwards.
func (t *runReport) judge(ctx context.Context, err error) plan.Trouble {
	if err == nil {
		return plan.Trouble{}
	}
	if wait := retry.AsLater(ctx, err); wait != nil {
		t.firstWait.CompareAndSwap(nil, wait)
		return plan.Trouble{Waiting: wait.Reason}
	}
	if bug, ok := errors.AsType[*parallel.Panic](err); ok {
		t.log.ErrorContext(ctx, "panic", "repository", t.result.Repository, "value", fmt.Sprint(bug.Value), "stack", bug.Stack)
	}
	return plan.Trouble{Failure: problem.Of(err)}
}

// ending takes the error that is about the repository as a whole, once its tags are done.
func (t *runReport) ending(ctx context.Context, err error) plan.Ending {
	e := plan.Ending{Now: state.Now(), Failure: t.judge(ctx, err).Failure, TagsFailed: len(t.result.failedTags()) > 0}
	e.Project = t.project
	if wait := t.firstWait.Load(); wait != nil {
		e.Waiting = wait.Reason
	}
	e.Stalled = errors.Is(ctx.Err(), context.DeadlineExceeded) && !t.progress.Load()
	return e
}

// close completes the result, and returns the run's error.
func (t *runReport) close(e plan.Ending) error {
	t.result.Fetched, t.result.Waiting = t.fetched.Load(), e.Waiting
	t.result.Error, t.result.Problem = e.Failure.Message(), e.Failure
	for _, tag := range t.result.Tags {
		for _, what := range tag.LeftOut {
			t.result.Notes = append(t.result.Notes, tag.Tag+": left out "+what)
		}
	}
	// A bad tag must not cost the others their next hop. It fails the last one.
	if e.Waiting != "" {
		wait := *t.firstWait.Load()
		wait.Progress = t.progress.Load()
		return &wait
	}
	if failure := t.result.Failure(); failure != "" {
		return problem.New(problem.InResult, "%s", failure)
	}
	return nil
}
