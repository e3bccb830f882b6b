package service

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/restock/restock/internal/base/parallel"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/mirror/plan"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/state"
)

// surveyWidth is how many repositories are read at once.
const surveyWidth = 8

// A Survey is what status reports on.
type Survey struct {
	ConfigPath string
	// Deployment has records of its own to read. If it is nil, the other fields are set.
	Deployment *Deployment

	Name, Host string
	// Wanted has no schedule, since restock does not know when it is run.
	Wanted  *config.MirrorConfig
	Records []*state.Repository
	// Unreadable is by repository. Unrecorded names those that have images and no record.
	Unreadable map[string]*state.Unreadable
	Unrecorded []string
}

// Survey implements Mirror.
func (m *Deployed) Survey(ctx context.Context) (Survey, error) {
	d, err := m.service.find(ctx, m.file)
	return Survey{ConfigPath: m.service.ConfigPath(), Deployment: d}, err
}

// Survey implements Mirror.
func (l *Local) Survey(ctx context.Context) (Survey, error) {
	file, err := l.service.optionalConfig()
	if err != nil {
		return Survey{}, err
	}
	wanted, err := l.Wanted(ctx)
	if err != nil {
		return Survey{}, err
	}
	names, err := l.recorded(ctx)
	if err != nil {
		return Survey{}, err
	}
	for _, repo := range wanted.Repositories {
		names = append(names, repo.Name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))

	wanted.Schedule = ""
	s := Survey{Name: file.Name, Host: l.host, Wanted: wanted, Unreadable: map[string]*state.Unreadable{}}
	found, errs := parallel.Map(surveyWidth, names, func(name string) (surveyed, error) { return l.survey(ctx, name) })
	for i, name := range names {
		bad, unreadable := errors.AsType[*state.Unreadable](errs[i])
		repo, isWanted := wanted.Repository(name)
		switch {
		case unreadable:
			s.Unreadable[name] = bad
		case errs[i] != nil:
			return Survey{}, errs[i]
		case !isWanted: // it may be another project's
		case found[i].unrecorded:
			s.Unrecorded = append(s.Unrecorded, name)
		default:
			keepOwnTags(wanted, repo, found[i].record)
			s.Records = append(s.Records, found[i].record)
		}
	}
	return s, nil
}

// keepOwnTags takes other projects' tags out of a record that is only read.
func keepOwnTags(cfg *config.MirrorConfig, repo config.Repository, rec *state.Repository) {
	project, selected := state.ProjectOf(cfg, repo), selectedTags(cfg, repo, rec)
	for tag, t := range rec.Tags {
		if _, ours := slices.BinarySearch(selected, tag); ours {
			t.Dropped = false // another project's run may have dropped it
		} else if project.Owner(t.SelectedBy).IsForeign() {
			delete(rec.Tags, tag)
		}
	}
}

// surveyed is one repository's record, which is blank if it has none.
type surveyed struct {
	record *state.Repository
	// unrecorded is set if it has images and no record.
	unrecorded bool
}

func (l *Local) survey(ctx context.Context, name string) (surveyed, error) {
	rec, err := l.Record(ctx, name)
	if err != nil || isStored(rec) {
		return surveyed{record: rec}, err
	}
	registries, err := l.Registries(ctx, "")
	if err != nil {
		return surveyed{}, err
	}
	repo, err := registries[0].Client.Repository(l.host + "/" + name)
	if err != nil {
		return surveyed{}, err
	}
	tags, err := repo.Tags(ctx)
	if errors.Is(err, registry.ErrNotFound) {
		err = nil
	}
	return surveyed{record: rec, unrecorded: len(tags) > 0}, err
}

// isStored tells a record that was read from the blank one that stands for none.
func isStored(rec *state.Repository) bool { return rec.Revision != "" || rec.Source != "" }

// selectedTags returns those of the recorded tags that repo's entries select.
func selectedTags(cfg *config.MirrorConfig, repo config.Repository, rec *state.Repository) []string {
	recorded := map[string]state.Tag{}
	for tag, t := range rec.Tags {
		recorded[tag] = *t
	}
	listing := plan.Listing{Tags: slices.Sorted(maps.Keys(recorded))}
	selected := plan.Select(repo, listing, recorded, plan.RulesFor(cfg, repo, rec)).Wanted
	return slices.DeleteFunc(selected, func(tag string) bool { return rec.Tags[tag] == nil })
}
