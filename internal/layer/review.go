package layer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/causes"
)

// subject returns the name by which causes know a request's work.
func (r Request) subject(layers *config.LayerConfig) string {
	if r.Action == ActionSweep {
		return causes.Sweep
	}
	spec, _ := layers.ForKey(r.Key)
	return state.LayerKey(cmp.Or(r.Layer, spec.Name))
}

// ran reports how a request for one layer has ended. Rec is nil if its record could not be opened.
func (p *configured) ran(ctx context.Context, req Request, name string, rec *state.Layer, err error) {
	if errors.Is(err, state.ErrStopped) {
		return
	}
	_, unreadable := errors.AsType[*state.Unreadable](err)
	recorded := unreadable || rec != nil && rec.Failure != ""
	run := causes.Run{
		Subject: state.LayerKey(name), Key: cmp.Or(req.Key, p.layers.KeyFor(name, "")),
		Failing: recorded || rec != nil && holdsFailure(rec), Succeeded: err == nil && req.Action == ActionPublish,
	}
	// A caller sees its own failure, which may be no more than a wrong name.
	if retry.Failed(ctx, err) && !recorded && !req.Reply {
		run.Unrecorded = err
	}
	p.watch.Ran(ctx, run)
}

func holdsFailure(rec *state.Layer) bool {
	return rec.Failure != "" || rec.Refusal != nil || len(rec.ClashingKeys) > 0
}

// review is the layers' causes.Job.
type review struct {
	*configured
	job *invocation
}

// RetryDeadLetters implements causes.Job.
func (r review) RetryDeadLetters(ctx context.Context, stillFails func(string) bool) error {
	return r.worker.RetryDeadLetters(ctx, r.job, func(req Request) bool { return stillFails(req.subject(r.layers)) })
}

// Survey implements causes.Job. A sweep of healthy layers writes no record, so most often one listing is enough.
func (r review) Survey(ctx context.Context, unrecorded map[string]state.RunFailure, clean string) (causes.Survey, error) {
	objects, err := r.work(r.home).List(ctx, state.LayerPrefix)
	if err != nil {
		return causes.Survey{}, err
	}
	keys, hash := map[string]bool{}, sha256.New()
	for _, o := range objects {
		keys[state.RecordKey(o.Key)] = true
		fmt.Fprintln(hash, o.Key, o.ETag)
	}
	survey := causes.Survey{Clean: fmt.Sprintf("%x", hash.Sum(nil))}
	if survey.Clean == clean && len(unrecorded) == 0 {
		return survey, nil
	}
	records, unreadable, err := state.LoadAll[state.Layer](ctx, r.work(r.home), slices.Sorted(maps.Keys(keys)))
	if err != nil {
		return causes.Survey{}, err
	}
	if len(unreadable) > 0 || slices.ContainsFunc(records, holdsFailure) {
		survey.Clean = ""
	}
	for _, bad := range unreadable {
		survey.Failures = append(survey.Failures, causes.Unreadable(bad, state.LayerName(bad.Key)))
	}
	byName := map[string]*state.Layer{}
	for _, rec := range records {
		byName[rec.Name] = rec
		if holdsFailure(rec) {
			survey.Failures = append(survey.Failures, r.failuresOf(rec, r.storedETag(ctx, rec))...)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(unrecorded)) {
		name, run := state.LayerName(subject), unrecorded[subject]
		rec := cmp.Or(byName[name], &state.Layer{Name: name})
		// No sweep comes by a layer with neither a zip nor a record, so no run would ever end its failure.
		swept := byName[name] != nil && r.layers.Feeds(rec.Key, name) || r.storedETag(ctx, &state.Layer{Name: name, Key: run.Key}) != ""
		if swept && r.layers.Feeds(run.Key, name) {
			failure := causes.FromRun(subject, name, "", run)
			failure.Served = served(rec, r.home)
			survey.Failures = append(survey.Failures, failure)
		}
	}
	return survey, nil
}

// storedETag returns that of a layer's zip, or "" if there is none. If S3 does not say, the zip is taken to be as it was.
func (r review) storedETag(ctx context.Context, rec *state.Layer) string {
	out, err := r.s3(r.home).HeadObject(ctx, &s3.HeadObjectInput{Bucket: &r.bucket, Key: new(r.layers.KeyFor(rec.Name, rec.Key))})
	switch {
	case err == nil:
		return awsx.ETag(out.ETag)
	case awsx.Status(err) == http.StatusNotFound:
		return ""
	}
	return cmp.Or(rec.ETag, "unknown")
}

// failuresOf returns what a record holds, unless the layer has left the configuration.
func (r review) failuresOf(rec *state.Layer, storedETag string) []causes.Failure {
	var failures []causes.Failure
	add := func(cause state.CauseID, text string) {
		failures = append(failures, causes.Failure{
			Cause: cause, Subject: state.LayerKey(rec.Name), Name: rec.Name, Text: text, Served: served(rec, cmp.Or(cause.Region, r.home)),
		})
	}
	refused := state.CauseID{Code: state.CauseZipRefused, Name: rec.Name}
	// A zip that has replaced the refused one ends nothing until it has been checked.
	if rec.Refusal != nil && !rec.Held && storedETag != "" {
		add(refused, strings.Join(rec.Refusal.Reasons, "; "))
	}
	for _, clash := range rec.ClashingKeys {
		add(refused, ClashReason(clash, r.layers.KeyFor(rec.Name, rec.Key), rec.Name))
	}
	swept := storedETag != "" || r.layers.Feeds(rec.Key, rec.Name) || len(StillShared(rec, r.layers, r.home)) > 0
	if rec.Failure == "" || !swept {
		return failures
	}
	regions := Behind(rec, r.layers.ForName(rec.Name), r.home)
	if len(regions) == 0 || slices.Contains(regions, r.home) {
		regions = []string{""} // the cause does not lie in a further region
	}
	for _, region := range regions {
		add(causes.Of(problem.Restore(rec.Failure, rec.Problem), rec.Name, region), rec.Failure)
	}
	return failures
}

// served says whether a layer has a version in a region.
func served(rec *state.Layer, region string) map[string]bool {
	return map[string]bool{rec.Name: slices.ContainsFunc(rec.Releases, func(r *state.Release) bool { return r.Versions[region] != nil })}
}
