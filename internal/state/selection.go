package state

import (
	"slices"
	"strings"

	"github.com/restock/restock/internal/config"
)

// UnnamedProject starts a project that is known only by the path of its configuration.
// That path may differ from one machine to the next.
const UnnamedProject = "path:"

func isUnnamed(project string) bool { return strings.HasPrefix(project, UnnamedProject) }

// A Selection says that one project's configuration has selected a tag.
// Only a mirror with --to records them, since several projects may share its repositories.
type Selection struct {
	Project string `json:"project"`
	// Selector is set if the project wants the tag for that selector alone.
	// Any project with an equal selector can then tell when it has stopped.
	Selector string `json:"selector,omitempty"`
}

// Selections are those of one tag.
type Selections []Selection

// With returns the selections after a run has selected the tag. Dropped is set if an earlier run had not.
//
// An unchanged run must write nothing, whatever its path. So a second unnamed project
// with the same selector is noted only if it brings a dropped tag back, and a third never.
func (all Selections) With(s Selection, dropped bool) Selections {
	alike := 0
	for _, other := range all {
		if other.Selector == s.Selector && isUnnamed(other.Project) {
			alike++
		}
	}
	mayBeNoted := isUnnamed(s.Project) && (alike > 1 || alike == 1 && !dropped)
	if s.Project == "" || slices.Contains(all, s) || mayBeNoted {
		return all
	}
	return append(slices.Clone(all), s)
}

// HasSeveralProjects reports whether the tags were selected under more than one name. All paths count as one.
func (r *Repository) HasSeveralProjects() bool {
	names := map[string]bool{}
	for _, t := range r.Tags {
		for _, s := range t.SelectedBy {
			if isUnnamed(s.Project) {
				s.Project = UnnamedProject
			}
			names[s.Project] = true
		}
	}
	return len(names) > 1
}

// A Project is one configuration's part in a repository. A deployment's has no name.
type Project struct {
	Name string
	// Selectors count as its own whoever used them, since equal selectors choose the same tags.
	Selectors []string
}

// ProjectOf returns cfg's project in one of its repositories.
func ProjectOf(cfg *config.MirrorConfig, repo config.Repository) Project {
	p := Project{Name: cfg.Project}
	for _, e := range repo.Entries {
		if !e.Selector.IsZero() {
			p.Selectors = append(p.Selectors, e.Selector.String())
		}
	}
	return p
}

// An Owner says whose a tag is, as one project sees it.
type Owner int

// The owners.
const (
	Unclaimed    Owner = iota // no selection is on record
	OnlyOurs                  // no other project has selected it
	Shared                    // this project and another have
	OtherPath                 // only other paths have, and this project is unnamed too, so they may be its own
	OtherUnnamed              // only unnamed projects have, which this one may have been before it got its name
	OtherNamed                // a project with another name has, and this one has not
)

// HasOthers reports whether another project may want the tag.
func (o Owner) HasOthers() bool { return o != Unclaimed && o != OnlyOurs }

// IsForeign reports whether the tag is left to other projects: this one neither drops it nor reports on it.
func (o Owner) IsForeign() bool { return o == OtherUnnamed || o == OtherNamed }

// Owner returns whose a tag with these selections is.
func (p Project) Owner(all Selections) Owner {
	others := p.others(all)
	switch {
	case len(all) == 0, p.Name == "":
		return Unclaimed
	case len(others) == 0:
		return OnlyOurs
	case len(others) < len(all):
		return Shared
	case slices.ContainsFunc(others, func(s Selection) bool { return !isUnnamed(s.Project) }):
		return OtherNamed
	case isUnnamed(p.Name):
		return OtherPath
	}
	return OtherUnnamed
}

// Withdraw returns the selections of a tag that the project has stopped selecting.
// The last project's stay, to show who may prune it.
func (p Project) Withdraw(all Selections) Selections {
	if p.Owner(all) != Shared {
		return all
	}
	return p.others(all)
}

func (p Project) others(all Selections) Selections {
	ours := func(s Selection) bool { return s.Project == p.Name || slices.Contains(p.Selectors, s.Selector) }
	return slices.DeleteFunc(slices.Clone(all), ours)
}
