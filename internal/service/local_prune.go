package service

import (
	"context"
	"maps"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/gc"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// OpenPruner implements Mirror. Other projects may share the registry, so it has
// only the repositories that the configuration covers, and those that are named.
func (l *Local) OpenPruner(ctx context.Context, names []string, o ImagePruneOptions) (*Pruner, error) {
	m, err := l.reader()
	if err != nil {
		return nil, err
	}
	repositories, err := l.prunable(ctx, names)
	if err != nil {
		return nil, err
	}
	l.service.Listener.Note(Note{Code: PullsUnseen})
	o.NoConfig = !l.service.hasConfig()
	collector := m.Collector()
	collector.Lock = m.records.Lock
	return &Pruner{Repositories: repositories, Prune: func(ctx context.Context, name string) (*gc.Pruning, error) {
		if o.Unshared {
			return collector.Prune(ctx, name, o.PruneOptions)
		}
		return l.pruneOwn(ctx, collector, name, o.PruneOptions)
	}}, nil
}

// prunable returns the repositories that have a record, of those that are named or else of those that are covered.
func (l *Local) prunable(ctx context.Context, names []string) ([]string, error) {
	candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !config.ValidRepository(name) })
	if len(names) == 0 {
		wanted, err := l.Wanted(ctx)
		if err != nil {
			return nil, err
		}
		for _, repo := range wanted.Repositories {
			if covers(l.naming, repo) {
				candidates = append(candidates, repo.Name)
			}
		}
	}
	var found []string
	for _, name := range candidates {
		// A record that cannot be read fails its own repository's prune, and no other.
		if rec, err := l.Record(ctx, name); err != nil || isStored(rec) {
			found = append(found, name)
		}
	}
	if len(names) == 0 && len(found) == 0 {
		return nil, problem.Usagef("%s has no records of a repository that %s covers; "+
			"name the repositories to prune, and give --state if the mirror's runs did", l.host, l.service.ConfigPath())
	}
	return found, nil
}

// covers reports whether a configuration has a repository, or its onRequest would make it.
func covers(cfg *config.MirrorConfig, repo config.Repository) bool {
	if _, configured := cfg.Repository(repo.Name); configured {
		return true
	}
	source, err := imageref.Parse(repo.Source)
	if err != nil || !cfg.Allows(repo.Source) {
		return false
	}
	name, _ := cfg.Target(source)
	return name == repo.Name
}

// byOtherProject stands for where an image is used, if that may be in another project.
const byOtherProject = string(gc.OtherProject)

// pruneOwn prunes a repository as if other projects used every image that is not shown to be only this one's.
func (l *Local) pruneOwn(ctx context.Context, collector *gc.Collector, name string, o gc.PruneOptions) (*gc.Pruning, error) {
	rec, err := l.Record(ctx, name)
	if err != nil {
		return nil, err
	}
	inUse := map[imageref.Ref]string{}
	for _, tag := range othersTags(l.config, rec) {
		inUse[imageref.Ref{Host: l.host, Path: name, Tag: tag}] = byOtherProject
		for _, image := range rec.Tags[tag].Images() {
			if image.Digest != "" {
				inUse[imageref.Ref{Digest: image.Digest}] = byOtherProject
			}
		}
	}
	maps.Copy(inUse, o.InUse)
	o.InUse = inUse
	pruning, err := collector.Prune(ctx, name, o)
	if pruning == nil {
		return nil, err
	}
	for _, c := range pruning.Candidates {
		if c.Reason.Code == gc.InUse && c.Reason.Detail == byOtherProject {
			c.Reason = gc.Reason{Code: gc.OtherProject}
		}
	}
	return pruning, err
}

// othersTags returns the recorded tags that cfg does not select, and that another project may.
// Two unnamed projects that list one tag are told apart only once one has dropped it and the other
// has run again. --older-than leaves time for that.
func othersTags(cfg *config.MirrorConfig, rec *state.Repository) []string {
	repo, _ := cfg.Repository(rec.Name)
	project, selected := state.ProjectOf(cfg, repo), selectedTags(cfg, repo, rec)
	var others []string
	for tag, t := range rec.Tags {
		// A held tag counts as selected whoever holds it, and is spared for its hold.
		if _, ours := slices.BinarySearch(selected, tag); !ours && project.Owner(t.SelectedBy) != state.OnlyOurs {
			others = append(others, tag)
		}
	}
	return others
}

// recorded returns the repositories that are known to have a record.
func (l *Local) recorded(ctx context.Context) ([]string, error) {
	m, err := l.reader()
	if err != nil {
		return nil, err
	}
	return m.records.Repositories(ctx)
}
