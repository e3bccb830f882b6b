package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/restock/restock/internal/base/deadline"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/state"
)

// placesPerInquiry is how many repositories are listed before upstream is asked about
// them. Under a heavy throttle, listing them all could take the whole invocation.
const placesPerInquiry = 256

// repositories covers those that were dropped from the configuration too, in
// every region that was ever used. It reports whether the mirror's records must stay.
func (d *destroy) repositories(ctx context.Context, rec *state.Deployment) (remains bool, err error) {
	if err := d.loadMirrorRecords(ctx); err != nil {
		return true, err
	}
	places := placesOf([]string{d.home}, rec.Repositories)
	further, furtherErr := state.LoadMirrorRegions(ctx, d.work(d.home))
	if furtherErr == nil {
		places = append(places, furtherPlaces(further.Record)...)
	}
	gone, err := d.removeRepositories(ctx, places)

	furtherChanged := false
	for _, p := range places {
		switch {
		case !gone[p]:
			d.staying = append(d.staying, p)
		case p.region == d.home:
			rec.Repositories = slices.DeleteFunc(slices.Clone(rec.Repositories), func(name string) bool { return name == p.name })
			delete(rec.Policies, p.name)
			delete(rec.Settings, p.name)
		default:
			further.Record.Forget(p.region, p.name)
			furtherChanged = true
		}
	}
	if furtherChanged && !d.dryRun {
		// Saved after a failure too, so that the next attempt skips what is done.
		saving, cancel := deadline.Grace(ctx, 5*time.Second)
		defer cancel()
		err = retry.Join(ctx, err, further.Save(saving))
	}
	remains = len(d.staying) > 0 || furtherErr != nil || d.anyUnreadable(state.MirrorPrefix)
	return remains, retry.Join(ctx, err, d.setAside(furtherErr))
}

// forgetDeleted takes the repositories that are gone out of the mirror's records, when others stay.
// The next deploy would take their tags for ones that a lifecycle policy has removed, and not copy them.
func (d *destroy) forgetDeleted(ctx context.Context) error {
	if d.props.MirrorOnDestroy == config.Retain || d.isUnreadable(state.MirrorRegionsKey) {
		return nil
	}
	describesOne, namesASource := map[string]bool{}, map[string]bool{}
	for _, p := range d.staying {
		if p.region == d.home {
			describesOne[state.RepositoryKey(p.name)] = true
		} else {
			describesOne[state.RegionKey(p.name, p.region)] = true
			namesASource[state.RepositoryKey(p.name)] = true
		}
	}
	return each(ctx, slices.Collect(maps.Keys(d.records)), func(key string) error {
		if describesOne[key] {
			return nil
		}
		if !namesASource[key] {
			return purge(ctx, d.work(d.home), state.ObjectsPrefix(key), "")
		}
		// Home's record has the source and the blocks of a further region that stays.
		handle, err := state.Load[state.Repository](ctx, d.work(d.home), key)
		if err != nil {
			return err
		}
		handle.Record.Tags = nil
		return handle.Save(ctx)
	})
}

// An outcome is how far a destroy has got with one repository.
type outcome struct {
	// gone is set if it is deleted, or is no longer this deployment's.
	gone bool
	// open has what upstream must be asked before it can be settled.
	open []plan.CopyQuestion
}

// removeRepositories settles every repository, in rounds. One that waits for
// upstream holds up no other. It returns those that are gone.
func (d *destroy) removeRepositories(ctx context.Context, places []place) (map[place]bool, error) {
	gone := map[place]bool{}
	var errs []error
	// settle returns the places that have open questions, and each of those questions once.
	settle := func(places []place) (waiting []place, questions []plan.CopyQuestion) {
		outcomes, err := mapEach(ctx, places, func(p place) (outcome, error) {
			o, err := d.repository(ctx, p)
			return o, d.inRegion(p.region, err)
		})
		errs = append(errs, err)
		seen := map[plan.CopiedTag]bool{}
		for i, o := range outcomes {
			gone[places[i]] = o.gone
			if len(o.open) > 0 {
				waiting = append(waiting, places[i])
			}
			for _, q := range o.open {
				if !seen[q.Copy] {
					seen[q.Copy], questions = true, append(questions, q)
				}
			}
		}
		return waiting, questions
	}

	for len(places) > 0 {
		var unsettled []place
		for batch := range slices.Chunk(places, placesPerInquiry) {
			waiting, questions := settle(batch)
			if err := d.upstream.ask(ctx, questions); err != nil {
				return gone, retry.Join(ctx, append(errs, err)...)
			}
			waiting, _ = settle(waiting)
			unsettled = append(unsettled, waiting...)
		}
		places = unsettled
		if len(places) == 0 {
			break
		}
		if err := d.upstream.nextRound(ctx); err != nil {
			return gone, retry.Join(ctx, append(errs, err)...)
		}
	}
	return gone, retry.Join(ctx, errs...)
}

// repository deletes or keeps one, unless that takes an answer from upstream.
func (d *destroy) repository(ctx context.Context, p place) (outcome, error) {
	repo, standing, err := d.lookUp(ctx, p)
	if standing != ecr.Owned {
		return outcome{gone: err == nil}, err
	}
	item := Item{Kind: "repository", Name: d.label(p), Goes: config.DeletesRepositories(d.props.MirrorOnDestroy)}
	// A further region copies from home's record, so it stays with that too.
	if d.isUnreadable(state.RepositoryKey(p.name)) || d.isUnreadable(state.RegionKey(p.name, p.region)) {
		item.Goes, item.Note = false, "its record cannot be read"
		d.note(item)
		return outcome{}, nil
	}

	// A preview shows what cannot be replaced, whatever onDestroy says.
	var kept []plan.KeptTag
	if d.onlyReplaceable() || d.dryRun {
		images, err := d.repos(p.region).Images(ctx, p.name)
		if err != nil {
			return d.goneAnyway(ctx, p, err)
		}
		kept, item.Note = d.keptTags(p, images), text.Count(len(images), "manifest")
	}
	if open := d.openQuestions(p, kept); len(open) > 0 {
		return outcome{open: open}, nil
	}

	if d.onlyReplaceable() && len(kept) > 0 {
		reason := summarize(kept)
		item.Goes, item.Note = false, item.Note+"; "+reason
		if err := d.tagAsKept(ctx, p, repo, reason); err != nil {
			return d.goneAnyway(ctx, p, err)
		}
	}
	if err := d.remove(item, func() error { return d.deleteRepository(ctx, p) }); err != nil {
		return d.goneAnyway(ctx, p, err)
	}
	for _, k := range kept {
		d.note(d.imageItem(p, k, item.Goes))
	}
	return outcome{gone: item.Goes}, nil
}

func (d *destroy) onlyReplaceable() bool { return d.props.MirrorOnDestroy == config.DeleteReplaceable }

// goneAnyway takes the error of a call on a repository. A repeated Delete may have
// deleted it meanwhile, which shows as a denial too, since the grants need its tag.
func (d *destroy) goneAnyway(ctx context.Context, p place, err error) (outcome, error) {
	if isDenied(err) {
		if _, lookup := d.repos(p.region).Owner(ctx, p.name); errors.Is(lookup, ecr.ErrNotFound) {
			err = lookup
		}
	}
	if errors.Is(err, ecr.ErrNotFound) {
		return outcome{gone: true}, nil
	}
	return outcome{}, err
}

// deleteRepository judges every listing again, so that a tag which is pushed meanwhile still keeps the repository.
func (d *destroy) deleteRepository(ctx context.Context, p place) error {
	if !d.onlyReplaceable() {
		return d.repos(p.region).Delete(ctx, p.name)
	}
	return d.repos(p.region).DeleteApproved(ctx, p.name, func(images []types.ImageDetail) bool {
		return len(d.keptTags(p, images)) == 0
	})
}

func (d *destroy) keptTags(p place, images []types.ImageDetail) []plan.KeptTag {
	facts := destroyFacts(p.name, images)
	facts.Home, facts.Answers = d.records[state.RepositoryKey(p.name)], d.upstream.answers
	if p.region != d.home {
		facts.Region = d.records[state.RegionKey(p.name, p.region)]
	}
	return plan.KeptTags(facts)
}

// destroyFacts returns those facts that a listing has.
func destroyFacts(name string, images []types.ImageDetail) plan.DestroyFacts {
	facts := plan.DestroyFacts{Repository: name, Tags: map[string]string{}, Archived: map[string]bool{}}
	for _, image := range images {
		digest := aws.ToString(image.ImageDigest)
		for _, tag := range image.ImageTags {
			facts.Tags[tag] = digest
		}
		facts.Archived[digest] = image.ImageStatus == types.ImageStatusArchived || image.ImageStatus == types.ImageStatusActivating
	}
	return facts
}

// openQuestions asks about every copy once, so that all the reasons are known.
// It repeats a question only while the answer could let the repository go.
func (d *destroy) openQuestions(p place, kept []plan.KeptTag) []plan.CopyQuestion {
	region := p.region
	if region == d.home {
		region = ""
	}
	staysAnyway := !d.dryRun && slices.ContainsFunc(kept, func(k plan.KeptTag) bool {
		return k.Reason != plan.KeepUnconfirmed || !d.upstream.isOpen(k.Copy)
	})
	var open []plan.CopyQuestion
	for _, k := range kept {
		_, asked := d.upstream.answers[k.Copy]
		if k.Reason == plan.KeepUnconfirmed && d.upstream.isOpen(k.Copy) && (!asked || !staysAnyway) {
			open = append(open, plan.CopyQuestion{Copy: k.Copy, Region: region})
		}
	}
	return open
}

func (d *destroy) imageItem(p place, k plan.KeptTag, goes bool) Item {
	item := Item{
		Kind: "image", Name: d.label(place{p.region, p.name + ":" + k.Tag}), Goes: goes,
		Note: keepWords[k.Reason], Reason: k.Reason, Problem: d.upstream.answers[k.Copy].Problem,
	}
	if detail := d.upstream.answers[k.Copy].Detail; detail != "" {
		item.Note += ": " + detail
	}
	return item
}
