package handler

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/causes"
)

// subjectOf returns the key of a repository's record, at home or in a further region.
func subjectOf(repository, region string) string {
	if region == target.Home {
		return state.RepositoryKey(repository)
	}
	return state.RegionKey(repository, region)
}

// ran reports how a repository's run has ended. Result is nil if it could not begin.
func (in *invocation) ran(ctx context.Context, req Request, result *mirror.Result, err error) {
	if result != nil {
		req.Repository = result.Repository
	}
	if req.Repository == "" || errors.Is(err, state.ErrStopped) {
		return
	}
	wait := retry.AsLater(ctx, err)
	run := causes.Run{Subject: subjectOf(req.Repository, req.Region), Succeeded: wait == nil && req.Tag == "" && req.Image == ""}
	if result != nil {
		run.Failing = result.Failure() != "" || slices.ContainsFunc(result.Tags, func(t plan.Result) bool { return t.Unsigned })
	}
	var unrecorded error
	switch {
	case wait != nil && wait.QuotaOf != "":
		unrecorded = &problem.Problem{Code: problem.QuotaSpent, Host: wait.QuotaOf, Text: wait.Reason}
	case wait != nil, err == nil:
	case !problem.Of(err).Has(problem.InResult):
		unrecorded = err
	case result != nil && result.Problem != nil && result.Problem.Service == "S3": // the record itself is out of reach
		unrecorded = result.Problem
	}
	run.Succeeded = run.Succeeded && unrecorded == nil
	// A caller sees its own failure, which may be no more than a wrong name.
	if !req.Reply {
		run.Unrecorded = unrecorded
	}
	in.watch.Ran(ctx, run)
}

// review is the mirror's causes.Job.
type review struct {
	*invocation
	deployment worker.Deployed
}

// RetryDeadLetters implements causes.Job.
func (r review) RetryDeadLetters(ctx context.Context, stillFails func(string) bool) error {
	return r.worker.RetryDeadLetters(ctx, r.invocation, func(req Request) bool {
		if req.Action == ActionSweep {
			return stillFails(causes.Sweep)
		}
		return stillFails(subjectOf(req.Repository, req.Region))
	})
}

// A place is a repository in one region.
type place struct {
	repo   config.Repository
	region string
}

// Survey implements causes.Job.
func (r review) Survey(ctx context.Context, unrecorded map[string]state.RunFailure, _ string) (causes.Survey, error) {
	cfg := &r.deployment.Config.Mirror
	wanted, unreadable, err := state.Wanted(ctx, r.store, cfg, r.deployment.Repositories)
	if err != nil {
		return causes.Survey{}, err
	}
	var survey causes.Survey
	for _, bad := range unreadable {
		survey.Failures = append(survey.Failures, causes.Unreadable(bad, strings.TrimPrefix(path.Dir(bad.Key), state.MirrorPrefix)))
	}
	var places []place
	for _, repo := range wanted.Repositories {
		for _, region := range append([]string{target.Home}, cfg.FurtherRegions(r.aws.Region)...) {
			places = append(places, place{repo, region})
		}
	}
	handles, errs := parallel.Map(parallelReads, places, func(p place) (*state.Handle[state.Repository], error) {
		return state.Load[state.Repository](ctx, r.store, p.subject())
	})
	for i, p := range places {
		if bad, ok := errors.AsType[*state.Unreadable](errs[i]); ok {
			survey.Failures = append(survey.Failures, causes.Unreadable(bad, p.repo.Name))
			continue
		}
		if errs[i] != nil {
			return causes.Survey{}, errs[i]
		}
		rec := handles[i].Record
		survey.Failures = append(survey.Failures, p.failures(rec)...)
		if run, failed := unrecorded[p.subject()]; failed {
			failure := causes.FromRun(p.subject(), p.repo.Name, p.region, run)
			failure.Served = p.served(rec, wantedTags(rec)...)
			survey.Failures = append(survey.Failures, failure)
		}
		if rec.Waiting != "" {
			survey.Unsettled = append(survey.Unsettled, p.subject())
		}
	}
	return survey, nil
}

func (p place) subject() string { return subjectOf(p.repo.Name, p.region) }

func wantedTags(rec *state.Repository) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rec.Tags)), func(tag string) bool { return rec.Tags[tag].Dropped })
}

// failures returns what the place's record holds.
func (p place) failures(rec *state.Repository) []causes.Failure {
	var failures []causes.Failure
	add := func(failure *problem.Problem, tags ...string) {
		failures = append(failures, causes.Failure{
			Cause: causes.Of(failure, p.repo.Name, p.region), Subject: p.subject(), Name: p.repo.Name,
			Text: failure.Text, Served: p.served(rec, tags...),
		})
	}
	tags := wantedTags(rec)
	if rec.Failure != "" {
		add(problem.Restore(rec.Failure, rec.Problem), tags...)
	}
	for _, tag := range tags {
		t := rec.Tags[tag]
		if t.Failure != "" {
			add(problem.Restore(t.Failure, t.Problem), tag)
		}
		// These outlast the failure that first told of them, which an outage may replace.
		if lasting := lastingProblem(*t, rec.Blocks); lasting != nil && p.region == target.Home {
			add(lasting, tag)
		}
	}
	return failures
}

// lastingProblem returns what a tag's standing has against it, or nil. What a hold keeps out is no problem.
func lastingProblem(t state.Tag, blocks state.Blocks) *problem.Problem {
	switch s := t.Standing(blocks); {
	case s.Flaw == state.FlawRefused:
		return &problem.Problem{Code: problem.ServesUnsigned}
	case s.Flaw == state.FlawUnsigned:
		return &problem.Problem{Code: problem.LostSignature}
	case s.Holds():
	case s.Condition == state.Refused:
		return &problem.Problem{Code: problem.Unsigned}
	case s.Condition == state.Unsigned:
		return &problem.Problem{Code: problem.LostSignature}
	case s.Condition == state.Unsupported:
		return problem.New(problem.Unsupported, "%s", words.Explain(state.Unsupported, "", ""))
	}
	return nil
}

// served says of each tag whether it has an image there.
func (p place) served(rec *state.Repository, tags ...string) map[string]bool {
	served := map[string]bool{}
	for _, tag := range tags {
		served[p.repo.Name+":"+tag] = rec.Tags[tag].Standing(rec.Blocks).Stored
	}
	return served
}
