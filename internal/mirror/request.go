package mirror

import (
	"context"
	"errors"
	"fmt"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/state"
)

// An Ask is a request for one image.
type Ask struct {
	Image string `json:"image,omitempty"`
	// Into, if set, picks one of the configured repositories of the image's source.
	Into string `json:"into,omitempty"`
	// Present says that the mirror has the image, so that only the time is noted.
	Present bool `json:"present,omitempty"`
	// Prepared says that the repository is there, and has its policies.
	Prepared bool `json:"prepared,omitempty"`
	// SkipWait takes the image without waiting for minAge. The function's alias for requests refuses it.
	SkipWait bool `json:"skipWait,omitempty"`
}

// ErrUnprepared means that the image may come, once it has a repository.
var ErrUnprepared = errors.New("the repository has not been created")

// Request records an image as requested, and copies it. It returns a result even with an error.
func (m *Mirror) Request(ctx context.Context, ask Ask, recheck bool) (*Result, error) {
	ref, err := config.ParseSource(ask.Image)
	if err != nil {
		return &Result{Tags: []plan.Result{}}, fmt.Errorf("%q %w", ask.Image, err)
	}
	repo, selected, err := m.config.ForRequestInto(ask.Into, ref)
	if err != nil {
		return &Result{Tags: []plan.Result{}}, err
	}
	version := config.RequestedVersion(ref)
	if !selected {
		if err := m.admitRequest(ctx, repo, version, ask); err != nil {
			return newResult(repo), err
		}
		// After a crash from here on, the next sweep copies it.
		if err := m.noteRequest(ctx, repo, version); err != nil {
			return newResult(repo), err
		}
	}
	if ask.Present {
		return newResult(repo), nil
	}
	return m.Run(ctx, repo, Options{Tag: config.RequestedTag(version), Recheck: recheck, Force: ask.SkipWait})
}

// admitRequest writes nothing, so that a typo leaves neither a record nor a repository.
func (m *Mirror) admitRequest(ctx context.Context, repo config.Repository, version string, ask Ask) error {
	handle, err := m.load(ctx, target.Home, repo.Name)
	if err != nil {
		return err
	}
	rec := handle.Record
	if err := m.checkSource(rec, repo); err != nil {
		return err
	}
	// What has been copied may be asked for again, even if ours is now the only copy.
	tag := rec.Tags[config.RequestedTag(version)]
	if tag == nil || tag.Digest == "" {
		if err := m.checkUpstreamHas(ctx, repo, version); err != nil {
			return err
		}
	}
	_, configured := m.config.Repository(repo.Name)
	if !configured && len(rec.Requested) == 0 && !ask.Prepared {
		return ErrUnprepared
	}
	return nil
}

// checkSource refuses a repository that holds another source's images.
func (m *Mirror) checkSource(rec *state.Repository, repo config.Repository) error {
	_, configured := m.config.Repository(repo.Name)
	if configured || rec.Source == "" || rec.Source == repo.Source {
		return nil
	}
	return config.NameTaken(repo.Name, rec.Source, repo.Source)
}

func (m *Mirror) checkUpstreamHas(ctx context.Context, repo config.Repository, version string) error {
	src, err := m.sources.Open(repo)
	if err != nil {
		return err
	}
	head, err := src.Resolve(ctx, version, "")
	if err == nil && head.Digest == "" {
		return retry.Failure(fmt.Sprintf("%s has no %s; check its spelling", repo.Source, version))
	}
	return err
}

func (m *Mirror) noteRequest(ctx context.Context, repo config.Repository, version string) error {
	handle, err := m.load(ctx, target.Home, repo.Name)
	if err != nil {
		return err
	}
	if err := m.checkSource(handle.Record, repo); err != nil {
		return err
	}
	setSource(handle.Record, repo)
	return state.WithLease(ctx, handle, func() error {
		handle.Record.NoteRequest(version)
		if t := handle.Record.Tags[config.RequestedTag(version)]; t != nil {
			t.SelectedBy = t.SelectedBy.With(state.Selection{Project: m.config.Project}, true) // another project may have it already
		}
		return nil
	})
}

// setSource names a record's source. What was requested of another source is not asked of this one.
func setSource(rec *state.Repository, repo config.Repository) {
	if rec.Source != repo.Source {
		rec.Requested, rec.Listed = nil, nil
		for _, t := range rec.Tags {
			t.OldSource = rec.Source != ""
		}
	}
	rec.Name, rec.Source = repo.Name, repo.Source
}

// settleRequests notes the time of a tag that was asked for by name, and forgets
// the requests that upstream cannot serve and the mirror never had.
func (o *observer) settleRequests(ctx context.Context, rec *state.Repository, named string, ran []plan.Want) {
	versions := map[string]string{}
	for version := range rec.Requested {
		versions[config.RequestedTag(version)] = version
	}
	for _, want := range ran {
		version, tag := versions[want.Tag], rec.Tags[want.Tag]
		if version == "" || tag == nil {
			continue
		}
		if want.Tag == named {
			rec.NoteRequest(version)
		}
		if tag.Digest != "" {
			continue
		}
		head, err := o.theirTag(ctx, version, *tag)
		if err == nil && head.Digest == "" {
			delete(rec.Requested, version)
			rec.History.AddFor(want.Tag, want.Tag+": no longer requested, since upstream does not have it")
		}
	}
}
