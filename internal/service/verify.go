package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
	"github.com/restock/restock/internal/scan/verify"
	"github.com/restock/restock/internal/view/words"
)

// requestsAtOnce fits beside the queues in a new account's quota of invocations.
const requestsAtOnce = 2

// VerifyOptions are the choices of a verify.
type VerifyOptions struct {
	Platforms []string // that every image must have
	Region    string   // "" for all
	Copy      bool     // first request what is missing
	Force     bool     // and do not wait for minAge
	// AllowUnchecked passes input of which some could not be checked.
	AllowUnchecked bool
}

// Verified is what the mirror has of some manifests' images.
type Verified struct {
	Findings []verify.Finding
	Hosts    []string
	Doubtful []scan.Hit
	Unseen   []scan.Release
	// Charts has a finding for each chart that a GitOps file names.
	Charts []verify.Finding
	// Unchecked is what may name further images. It fails the verify, unless AllowUnchecked is set.
	Unchecked      []scan.Unchecked
	AllowUnchecked bool

	// Copied is set if the images were requested. Obstacles then says, by a finding's Subject, why one may not have come.
	Copied    bool
	Obstacles map[string]*problem.Problem
	// Unnoted says the same of those that were there, and could not be noted as requested.
	Unnoted map[string]*problem.Problem
}

// A Verifier does one verify. It checks charts while the input is read, since their images are not known before.
type Verifier struct {
	Verified

	im      *Images
	options VerifyOptions
	opened  memo.Value[verify.Regions]
	charts  map[scan.Chart]checkedChart
}

// Verifier makes no request.
func (im *Images) Verifier(o VerifyOptions) *Verifier {
	return &Verifier{im: im, options: o, charts: map[scan.Chart]checkedChart{}, Verified: Verified{
		Charts: []verify.Finding{}, Copied: o.Copy, AllowUnchecked: o.AllowUnchecked,
		Obstacles: map[string]*problem.Problem{}, Unnoted: map[string]*problem.Problem{},
	}}
}

func (vr *Verifier) registries(ctx context.Context) (verify.Regions, error) {
	return vr.opened.Do(func() (verify.Regions, error) {
		o := vr.options
		registries, err := vr.im.Registries(ctx, o.Region)
		if err == nil && o.Region == "" {
			err = registries[0].RegionsUnknown // or a region that lacks an image would pass
		}
		for i := range registries {
			registries[i].Platforms, registries[i].Target, registries[i].Copying = o.Platforms, vr.im.target, o.Copy
			vr.Hosts = append(vr.Hosts, registries[i].Host)
		}
		return registries, err
	})
}

// Verify checks that the mirror has every chart and image that was found. With an error, it returns what it has learnt.
func (vr *Verifier) Verify(ctx context.Context, found scan.Result) (Verified, error) {
	registries, err := vr.registries(ctx)
	if err != nil {
		return Verified{}, err
	}
	listing := found.Collate(vr.im.Upstream(ctx, registries[0].Config))
	vr.Doubtful, vr.Unseen, vr.Unchecked = listing.Doubtful, found.Unseen(), append([]scan.Unchecked{}, found.Unchecked...)
	for c := range found.Charts() {
		if err := vr.chart(ctx, c).err; err != nil {
			return vr.Verified, err
		}
	}
	slices.SortFunc(vr.Charts, func(a, b verify.Finding) int { return cmp.Compare(a.Subject(), b.Subject()) })
	vr.Findings, err = vr.check(ctx, registries, registries[0].ByCopy(listing.Images))
	vr.Findings = append(vr.Findings, verify.Malformed(found)...)
	return vr.Verified, err
}

// check returns a finding for each image, after it has requested them if it is to copy.
func (vr *Verifier) check(ctx context.Context, registries verify.Regions, images []scan.Image) ([]verify.Finding, error) {
	v := vr.Verified // it shares the maps
	var err error
	v.Findings, err = registries.Check(ctx, images)
	if err == nil && v.Copied {
		if err := vr.im.requestAll(ctx, &v, vr.options.Force); err != nil {
			return v.Findings, err
		}
		v.Findings, err = registries.Check(ctx, images)
	}
	vr.im.explainMissing(ctx, registries[0].Config, &v)
	return v.Findings, err
}

// requestAll asks for each image that has a finding, and notes what stood in the way.
func (im *Images) requestAll(ctx context.Context, v *Verified, force bool) error {
	cfg, err := im.Config(ctx)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	return errors.Join(parallel.Each(requestsAtOnce, v.queues(cfg), func(queue []verify.Finding) error {
		for _, f := range queue {
			ask := mirror.Ask{Image: f.Image, Into: f.Repository, Present: f.Digest != ""}
			ask.SkipWait = force && !ask.Present
			obstacle := im.obstacleTo(ctx, ask)
			mu.Lock()
			if obstacle != nil {
				v.Obstacles[f.Subject()] = obstacle
			}
			if obstacle != nil && ask.Present {
				v.Unnoted[f.Subject()] = obstacle
			}
			mu.Unlock()
		}
		return nil
	})...)
}

// queues lines up the images of each repository, which go in turn since they share its record.
// It leaves out those that need no request, and notes those that the configuration refuses.
func (v *Verified) queues(cfg *config.MirrorConfig) [][]verify.Finding {
	var queues [][]verify.Finding
	places := map[string]int{}
	for _, f := range v.Findings {
		ref, err := config.ParseSource(f.Image)
		if err != nil {
			continue // its finding says what is wrong with it
		}
		repo, selected, refusal := cfg.ForRequestInto(f.Repository, ref)
		if refusal != nil {
			v.Obstacles[f.Subject()] = problem.New(problem.NotSelected, "%s", refusal)
			continue
		}
		if selected && f.Digest != "" {
			continue
		}
		if _, known := places[repo.Name]; !known {
			places[repo.Name], queues = len(queues), append(queues, nil)
		}
		queues[places[repo.Name]] = append(queues[places[repo.Name]], f)
	}
	return queues
}

// obstacleTo requests an image, and returns what stood in the way, or nil.
func (im *Images) obstacleTo(ctx context.Context, ask mirror.Ask) *problem.Problem {
	result, err := im.Request(ctx, ask, false)
	var obstacle *problem.Problem
	for _, t := range result.Tags {
		im.listener.Copied(result.Repository, t)
		switch {
		case t.Wrote:
		case t.Error != "":
			obstacle = problem.Restore(t.Error, t.Problem)
		default:
			said := words.Describe(t, "a resume") // a finding is shared by the tags of one cause
			obstacle = &problem.Problem{Code: problem.KeptOut, Cause: string(t.Condition), Text: said}
		}
	}
	switch {
	case err == nil && ask.Present:
		return nil
	case err != nil && (len(result.Tags) == 0 || len(result.Regions) > 0): // home had no trouble, if regions were asked
		return problem.Of(err)
	}
	return obstacle
}
