package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A check covers what the jobs rely on without looking: that they can follow
// every pointer in the record, and come to an end.

func (l *Layer) check() error {
	if l.Name == "" {
		return errors.New("it has no name")
	}
	if slices.Contains(l.Releases, nil) {
		return errors.New("a release is null")
	}
	for i, release := range l.Releases {
		previous := l.position(release.Previous)
		if previous >= i || previous < 0 && release.Previous >= release.ID {
			return fmt.Errorf("release %d does not come after its previous one", release.ID)
		}
		if err := noNulls("the version in", release.Versions); err != nil {
			return err
		}
	}
	if err := noNulls("the region", l.Regions); err != nil {
		return err
	}
	for name, region := range l.Regions {
		if region.Intent != nil && l.Release(region.Intent.Release) == nil {
			return fmt.Errorf("release %d is missing, and was being published in %q", region.Intent.Release, name)
		}
	}
	return nil
}

func (r *Repository) check() error { return noNulls("the tag", r.Tags) }

func noNulls[T any](what string, entries map[string]*T) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entries[name] == nil {
			return fmt.Errorf("%s %q is null", what, name)
		}
	}
	return nil
}
