// Package verify checks that a mirror has the images that some manifests use.
// It only reads, and only from the mirror.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/scan"
)

const imagesAtOnce = 32

// The fixes that images and charts, or several findings, share.
const (
	requestIt = "run this again with --copy, since mirror.onRequest allows it"
	addChart  = "add the chart, with this version, to mirror.charts, and deploy"
)

// Mirror is the registry to check.
type Mirror struct {
	// Region is "" unless the mirror has further regions, or one was asked for.
	Region string
	Host   string
	Client *registry.Client
	Config *config.MirrorConfig
	// Platforms are those that every image must have.
	Platforms []string
	// Copying is set if the caller requests what is missing, so that no finding suggests it.
	Copying bool
	// Target is for the commands that a finding suggests.
	Target problem.Target
	// RegionsUnknown is set if the mirror may have further regions that could not be learnt, and says why.
	RegionsUnknown error

	charts bool // what is checked is charts
}

// Finding is what the mirror has of one image.
type Finding struct {
	Image   string `json:"image"`
	Target  string `json:"target"`
	Digest  string `json:"digest,omitempty"`
	Problem string `json:"problem,omitempty"`
	Fix     string `json:"fix,omitempty"`
	// MissingIn has the regions that Problem is about.
	MissingIn []string `json:"missingIn,omitempty"`
	Code      Code     `json:"code,omitempty"`
	// Repository is set if the manifests name a copy of the image, which no other can stand in for.
	Repository string `json:"-"`
}

// Subject tells a finding from that of the image's other copies.
func (f Finding) Subject() string {
	if f.Repository == "" {
		return f.Image
	}
	return f.Image + " in " + f.Repository
}

// Argument returns what `restock mirror` takes for this copy of the image.
func (f Finding) Argument() string {
	ref, err := config.ParseSource(f.Image)
	if f.Repository == "" || err != nil {
		return f.Image
	}
	return f.Repository + ref.Version()
}

// A Code says what is wrong with an image, and so what the fix is.
type Code string

// The codes of findings.
const (
	NotConfigured     Code = "not-configured"     // the mirror lacks it, and nothing selects it
	NotCopied         Code = "not-copied"         // it is selected, and the mirror lacks it
	NotRequested      Code = "not-requested"      // mirror.onRequest allows it, and the mirror lacks it
	DeniedSelected    Code = "denied"             // it is selected, and the mirror would not tell
	DeniedUnknown     Code = "denied-unselected"  // it is not selected, and the mirror would not tell
	DeniedRequestable Code = "denied-requestable" // likewise, but mirror.onRequest allows it
	Blocked           Code = "blocked"            // the mirror lacks it, and its record has a block
	Waiting           Code = "waiting"            // likewise, but it is younger than minAge
	RegionBehind      Code = "region-behind"
	PartDeleted       Code = "part-deleted"
	PlatformMissing   Code = "platform-missing"
	NotAnImage        Code = "malformed"
)

// Shared reports whether findings with this code differ only in the image's name.
func (c Code) Shared() bool {
	return c != NotAnImage && c != PlatformMissing && c != Blocked && c != Waiting
}

// Lacking reports whether the mirror lacks the image, for no known cause.
func (c Code) Lacking() bool { return c == NotConfigured || c == NotCopied || c == NotRequested }

// OK reports whether the mirror has the image.
func (f Finding) OK() bool { return f.Problem == "" }

// Denied reports whether the mirror would not tell.
func (f Finding) Denied() bool {
	return f.Code == DeniedSelected || f.Code == DeniedUnknown || f.Code == DeniedRequestable
}

// Absent reports whether Problem says no more than that the mirror lacks the image.
func (f Finding) Absent() bool {
	return len(f.MissingIn) == 0 && f.Code.Lacking()
}

func (f Finding) with(code Code, problem, fix string) Finding {
	f.Code, f.Problem, f.Fix = code, problem, fix
	return f
}

// Check returns a finding for each image, in order. An error means that the
// mirror could not be asked, and ends the whole check.
func (m Mirror) Check(ctx context.Context, images []scan.Image) ([]Finding, error) {
	findings := make([]Finding, len(images))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(imagesAtOnce)
	for i, image := range images {
		group.Go(func() (err error) {
			findings[i], err = m.check(ctx, image)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return findings, nil
}

func (m Mirror) check(ctx context.Context, image scan.Image) (Finding, error) {
	ref := image.Ref
	target, selected := m.Config.Within(image.Repository).Target(ref)
	f := Finding{Image: ref.String(), Target: m.Host + "/" + target, Repository: image.Repository}
	repo, err := m.Client.Repository(f.Target)
	if err != nil {
		return f, err
	}
	version := cmp.Or(ref.Digest, ref.Tag) // given both, a cluster pulls the digest
	f.Digest, err = repo.Resolve(ctx, version)

	denied := errors.Is(err, registry.ErrDenied)
	requestable := !m.Copying && m.Config.Allows(ref.Repository()) && m.Config.MayRequestInto(f.Repository, ref)
	absent := fmt.Sprintf("%s has no %s", target, version)
	addIt := "add " + f.Image + " to mirror.images, or to a file under mirror.lists, and deploy"
	switch {
	case f.Repository != "":
		addIt = "add " + f.Image + " to the entry with `target: " + f.Repository + "`, and deploy"
	case m.charts:
		addIt = addChart
	}
	switch {
	case denied && requestable:
		return f.with(DeniedRequestable, err.Error(), requestIt), nil
	case denied && selected:
		return f.with(DeniedSelected, err.Error(), "deploy if it is new; otherwise grant yourself pull access"), nil
	case denied: // a role that may read only mirrored repositories is denied the others
		return f.with(DeniedUnknown, err.Error(), addIt), nil
	case err != nil:
		return f, err
	case f.Digest == "" && requestable:
		return f.with(NotRequested, absent, requestIt), nil
	case f.Digest == "" && selected:
		run := m.Target.Command("mirror", f.Argument())
		return f.with(NotCopied, absent, "it is in the configuration, so deploy if it is new, then run "+run), nil
	case f.Digest == "":
		return f.with(NotConfigured, absent, addIt), nil
	case len(m.Platforms) > 0:
		return m.checkPlatforms(ctx, repo, f)
	}
	return f, nil
}

func (m Mirror) checkPlatforms(ctx context.Context, repo *registry.Repository, f Finding) (Finding, error) {
	manifest, err := repo.Manifest(ctx, f.Digest)
	if err != nil {
		return f, err
	}
	parts := manifest.Children
	if _, _, isECR := imageref.ECR(m.Host); isECR {
		parts = nil // ECR keeps them, and asking would make the image look pulled to a prune
	}
	for _, child := range parts {
		part := child.Digest.String()
		found, err := repo.Resolve(ctx, part)
		if err != nil {
			return f, err
		}
		if found == "" {
			return f.with(PartDeleted, "its part "+part+" was deleted", "run "+m.Target.Command("mirror --recheck", f.Argument())), nil
		}
	}
	have, err := repo.Platforms(ctx, manifest)
	if err != nil {
		return f, err
	}
	if missing := registry.RequirePlatforms(have, m.Platforms); missing != nil {
		fix := "add it to the entry's `platforms` if upstream has it, and deploy"
		configured, _ := m.Config.Repository(strings.TrimPrefix(f.Target, m.Host+"/"))
		if len(manifest.Children) == 0 && configured.UsesPlatform() {
			fix = "change the entry's `platform`, or list both under `platforms` instead, and deploy"
		}
		return f.with(PlatformMissing, missing.Error(), fix), nil
	}
	return f, nil
}
