package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/source"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/helm"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/view/words"
)

// An observer gathers the facts about one repository's tags. It never writes.
type observer struct {
	repo       config.Repository
	op         plan.Operation
	rules      plan.Rules
	lifecycle  config.LifecyclePolicy
	recorded   map[string]state.Tag // as they were when the run began
	aliases    map[string]string    // likewise
	src        source.Source
	target     *copyTarget
	dst        target.Destination
	manifests  *manifests
	signatures *signatureChecker
	listing    plan.Listing

	// Each tag is resolved once a run. All that follows goes by digest.
	theirs memo.Map[string, registry.Head]
	ours   memo.Map[string, string]
}

// observe opens both sides of a repository, selects its tags, and hands them to
// work. If upstream's tag list cannot be had, work still gets the tags that need
// none, and the list's error is returned afterwards.
func (m *Mirror) observe(ctx context.Context, repo config.Repository, rec *state.Repository, op plan.Operation,
	access target.Access, work func(*observer, plan.Selection) error) error {
	src, err := m.sources.Open(repo)
	if err != nil {
		return err
	}
	o := &observer{repo: repo, op: op, rules: plan.RulesFor(m.config, repo, rec), lifecycle: m.config.Lifecycle, recorded: rec.CopyTags(), src: src}

	listed := parallel.Start(func() (err error) {
		o.listing, err = o.list(ctx)
		return err
	})
	theirsAhead := o.lookAhead(func(tag string, t state.Tag) error {
		_, err := o.theirTag(ctx, tag, t)
		return err
	})
	defer theirsAhead()
	if err := m.openDestination(ctx, o, target.Home, rec, access); err != nil {
		_ = listed() // this error matters more
		return err
	}
	o.signatures = &signatureChecker{
		verifier: m.verifier, signers: m.config.SignersFor(repo.Source), fingerprint: o.rules.Signers,
		upstream: src, ours: o.dst.AsSource(), manifests: o.manifests,
	}
	oursAhead := o.lookAhead(func(tag string, t state.Tag) error {
		_, err := o.ourTag(ctx, tag, t)
		return err
	})
	defer oursAhead()

	listErr := listed()
	o.listing.Failed = listErr != nil && !o.listing.Missing
	selection := o.selectServed(ctx)
	if err := o.firstLook(ctx, rec, &selection); err != nil {
		return err
	}
	workErr := work(o, selection)
	mistake := words.Mistake(selection.Mistake, repo, o.listing.Tags, m.Deployed)
	return cmp.Or(mistake, listErr, workErr, words.UnfinishedBlock(rec, plan.UnfinishedBlock(op, rec.Blocks)))
}

// openDestination gives an observer its repository in a region's target.
func (m *Mirror) openDestination(ctx context.Context, o *observer, region string, rec *state.Repository, access target.Access) (err error) {
	if o.target, err = m.in(ctx, region); err != nil {
		return err
	}
	access.First = knowsNothing(rec)
	if o.dst, err = o.target.Open(ctx, o.repo.Name, access); err != nil {
		return err
	}
	o.dst = guardedDestination{o.dst, o.rules.Blocks}
	o.manifests, o.aliases = newManifests(o.src, o.dst, o.recorded), state.Aliases(o.recorded)
	return nil
}

// knowsNothing reports whether a record has neither an image nor a part of one.
func knowsNothing(rec *state.Repository) bool {
	for _, t := range rec.Tags {
		if t.Digest != "" {
			return false
		}
	}
	return len(rec.Uploads) == 0
}

func (o *observer) selectTags(recorded map[string]state.Tag) plan.Selection {
	return o.op.Select(o.repo, o.listing, recorded, o.rules)
}

// maxNoManifest bounds the search for tags that have a manifest.
const maxNoManifest = 100

// selectServed selects again until each of `newest`'s places has a tag that
// upstream really serves. The facts need those HEADs anyway, and meet any error again.
func (o *observer) selectServed(ctx context.Context) plan.Selection {
	for {
		selection := o.selectTags(o.recorded)
		heads, errs := parallel.Map(parallelTags, selection.Placed, func(tag string) (registry.Head, error) {
			return o.theirTag(ctx, tag, o.recorded[tag])
		})
		var noManifest []string
		for i, tag := range selection.Placed {
			if errs[i] == nil && heads[i].Digest == "" && !slices.Contains(noManifest, tag) {
				noManifest = append(noManifest, tag)
			}
		}
		if len(noManifest) == 0 || len(o.listing.NoManifest) >= maxNoManifest {
			return selection
		}
		o.listing.NoManifest = append(o.listing.NoManifest, noManifest...)
		o.listing.Tags = slices.DeleteFunc(slices.Clone(o.listing.Tags), func(tag string) bool { return slices.Contains(noManifest, tag) })
	}
}

func (o *observer) list(ctx context.Context) (plan.Listing, error) {
	if !plan.NeedsListing(o.repo, o.op) {
		return plan.Listing{}, nil
	}
	list, err := o.src.Tags(ctx)
	if errors.Is(err, registry.ErrDenied) && !plan.HasSelector(o.repo) {
		return plan.Listing{}, nil // some registries deny only the listing, and the versions are then taken as they are spelled
	}
	missing := errors.Is(err, registry.ErrNotFound)
	return plan.Listing{Tags: list.Tags, Invalid: list.Invalid, InvalidCount: list.InvalidCount, Missing: missing}, err
}

// lookAhead resolves the tags on record while upstream's tag list is on its
// way: nearly all of them will be wanted again. It stops at the first error,
// which facts then meets again and returns.
func (o *observer) lookAhead(resolve func(tag string, t state.Tag) error) (wait func()) {
	if o.op.Scope().Tag != "" || !plan.NeedsListing(o.repo, o.op) {
		return func() {}
	}
	var likely []string
	for tag, t := range o.recorded {
		ordinary := !t.Dropped && t.Standing(o.rules.Blocks).Follows() && t.Intent == nil
		if ordinary && t.Digest != "" && !tags.IsPin(tag) && !o.rules.Project.Owner(t.SelectedBy).IsForeign() {
			likely = append(likely, tag)
		}
	}
	var failed atomic.Bool
	done := parallel.Start(func() error {
		parallel.Each(parallelTags, likely, func(tag string) error {
			if !failed.Load() && resolve(tag, o.recorded[tag]) != nil {
				failed.Store(true)
			}
			return nil
		})
		return nil
	})
	return func() { _ = done() }
}

func (o *observer) theirTag(ctx context.Context, version string, t state.Tag) (registry.Head, error) {
	return o.theirs.Do(version, func() (registry.Head, error) { return o.src.Resolve(ctx, version, t.Upstream) })
}

func (o *observer) ourTag(ctx context.Context, tag string, t state.Tag) (string, error) {
	return o.ours.Do(tag, func() (string, error) { return o.dst.Has(ctx, tag, t.Digest) })
}

// facts resolves a tag on both sides.
func (o *observer) facts(ctx context.Context, want plan.Want) (plan.Facts, error) {
	record := o.recorded[want.Tag]
	f := plan.Facts{
		Want: want, Rules: o.rules, Operation: o.op, Record: record,
		Now: state.Now(), Expires: o.lifecycle.Expires(want.Tag), Archives: o.lifecycle.Archives(want.Tag),
		Verdicts: map[string]state.Verdict{}, Signed: map[string]bool{},
	}
	var ours string
	var withheld bool
	oursKnown := parallel.Start(func() (err error) {
		ours, err = o.ourTag(ctx, want.Tag, record)
		if errors.Is(err, registry.ErrWithheld) {
			withheld = true
			return nil
		}
		return err
	})
	var theirs registry.Head
	var err error
	if f.NeedsUpstream() {
		theirs, err = o.theirTag(ctx, cmp.Or(want.Pinned, want.Tag), record)
	}
	err = cmp.Or(oursKnown(), err)
	if owner := o.recorded[o.aliases[want.Tag]]; owner.UpstreamOf(ours) != "" {
		ours = "" // the name is another tag's alias so far, and that image keeps its own tag
	}
	f.Ours, f.Withheld = ours, withheld
	f.Upstream, f.Schema1, f.Derived = theirs.Digest, theirs.Schema1, theirs.Derived
	return f, err
}

// decide plans a tag's step, and answers the plan's questions on the way. Unless
// it may pull, the step that it returns can still have one.
func (o *observer) decide(ctx context.Context, f *plan.Facts, mayPull bool) (plan.Step, error) {
	for {
		step := plan.Decide(*f)
		if step.Needs == plan.NoQuestion || step.Needs.NeedsPull() && !mayPull {
			step.Problem = words.Failure(step.Problem, o.repo.Name, *f)
			return step, nil
		}
		var err error
		switch step.Needs {
		case plan.FilteredDigest:
			err = o.learnFilteredDigest(ctx, f)
		case plan.WasTags:
			f.BothWere, err = o.bothWere(ctx, f.Tag, f.Ours, step.Image.Digest)
		case plan.Parts:
			err = o.learnParts(ctx, f)
		default:
			err = o.learnSignatures(ctx, f, step)
		}
		if err != nil {
			return step, err
		}
	}
}

func (o *observer) learnFilteredDigest(ctx context.Context, f *plan.Facts) (err error) {
	f.Filtered, err = o.manifests.digestOf(ctx, f.Offered())
	if errors.Is(err, registry.ErrUnsupported) {
		f.Schema1 = true
		return nil
	}
	return err
}

func (o *observer) learnParts(ctx context.Context, f *plan.Facts) error {
	m, err := o.manifests.image(ctx, f.Offered())
	if errors.Is(err, registry.ErrUnsupported) {
		f.Schema1 = true
		return nil
	}
	if err != nil {
		return err
	}
	parts, err := o.manifests.within(ctx, m.Digest)
	f.Contents = append([]string{m.Digest}, parts...)
	if chart, isChart := helm.Identify(m.Raw); isChart {
		f.Contents = append(f.Contents, chart.Archive, chart.Bare)
	}
	return err
}

// bothWere tells whether a tag has left both digests at some time. Where a rollback
// removes the was- tag of ours, the lack of it shows nothing, and the other one decides.
func (o *observer) bothWere(ctx context.Context, tag, ours, offered string) (plan.Answer, error) {
	digests := []string{ours, offered}
	if o.dst.Traits().Untags {
		digests = []string{offered}
	}
	for _, digest := range digests {
		kept, err := o.dst.Has(ctx, tags.Was(tag, digest), "")
		if err != nil {
			return plan.NotAsked, err
		}
		if kept != digest {
			return plan.No, nil
		}
	}
	return plan.Yes, nil
}
