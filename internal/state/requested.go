package state

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/config"
)

// NoteRequest records that a tag or digest has just been asked for.
func (r *Repository) NoteRequest(version string) {
	if r.Requested == nil {
		r.Requested = map[string]time.Time{}
	}
	if _, known := r.Requested[version]; !known {
		tag := config.RequestedTag(version)
		r.History.AddFor(tag, tag+": requested")
	}
	r.Requested[version] = Now()
}

// WithRequests returns repo with entries for what the record says was requested of its source.
func (r *Repository) WithRequests(cfg *config.MirrorConfig, repo config.Repository) config.Repository {
	if r.Source != repo.Source {
		return cfg.WithRequested(repo, nil)
	}
	versions := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Requested)), func(version string) bool {
		t := r.Tags[config.RequestedTag(version)]
		return t != nil && t.leftToOthers(cfg, repo.Source, cfg.RequestedEntry(repo, version).MinAge)
	})
	return cfg.WithRequested(repo, versions)
}

// leftToOthers reports whether a requested tag is another project's to follow, so that its guards stay in force.
// An unnamed project may be this one. So the tag of an unnamed project is left only if cfg would guard it less.
func (t Tag) leftToOthers(cfg *config.MirrorConfig, source string, minAge time.Duration) bool {
	owner := Project{Name: cfg.Project}.Owner(t.SelectedBy) // a selector makes no request ours
	if owner != OtherPath && owner != OtherUnnamed {
		return owner == OtherNamed
	}
	verdict, judged := t.Verdicts[t.Upstream]
	otherSigners := judged && verdict.Signers != cfg.SignersFor(source).Fingerprint(cfg.TrustedRoot)
	shorterWait := minAge < t.FirstSeen.Until.Sub(t.FirstSeen.Since)
	return otherSigners || shorterWait
}

// Wanted returns a copy of cfg whose repositories are the configured and the
// requested ones, with an entry for each request. Names are the repositories
// that may have a record. If cfg takes no requests, nothing is read.
//
// The unreadable records are those of repositories that are not configured,
// which may therefore be missing from the result.
func Wanted(ctx context.Context, store Store, cfg *config.MirrorConfig, names []string) (*config.MirrorConfig, []*Unreadable, error) {
	wanted := *cfg
	if !cfg.TakesRequests() {
		return &wanted, nil, nil
	}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = RepositoryKey(name)
	}
	records, unreadable, err := LoadAll[Repository](ctx, store, keys)
	if err != nil {
		return nil, nil, err
	}
	byKey := map[string]config.Repository{}
	for _, repo := range cfg.Repositories {
		byKey[RepositoryKey(repo.Name)] = repo
	}
	unreadable = slices.DeleteFunc(unreadable, func(bad *Unreadable) bool { return byKey[bad.Key].Name != "" })
	for _, rec := range records {
		repo, configured := byKey[RepositoryKey(rec.Name)]
		if !configured {
			repo = config.Repository{Name: rec.Name, Source: rec.Source}
		}
		repo = rec.WithRequests(cfg, repo)
		if len(repo.Entries) > 0 {
			byKey[RepositoryKey(rec.Name)] = repo
		}
	}
	wanted.Repositories = slices.SortedFunc(maps.Values(byKey), func(a, b config.Repository) int {
		return strings.Compare(a.Name, b.Name)
	})
	return &wanted, unreadable, nil
}

// Repositories returns the names of those that have a record in the folder.
func (d Dir) Repositories() ([]string, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(string(d)), path.Clean(MirrorPrefix), func(key string, _ fs.DirEntry, err error) error {
		name, isRecord := RepositoryOf(key)
		if err == nil && isRecord && !slices.Contains(names, name) {
			names = append(names, name)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return names, nil
	}
	return names, err
}
