package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/restock/restock/internal/state"
)

// A place is a repository in one region.
type place struct{ region, name string }

func placesOf(regions, names []string) []place {
	var places []place
	for _, region := range regions {
		for _, name := range names {
			places = append(places, place{region, name})
		}
	}
	return places
}

// label is how messages name a repository.
func (h *Handler) label(p place) string {
	if p.region == h.home {
		return p.name
	}
	return p.name + " in " + p.region
}

// inRegion adds a further region's name to an error.
func (h *Handler) inRegion(region string, err error) error {
	if err == nil || region == h.home {
		return err
	}
	return fmt.Errorf("in %s: %w", region, err)
}

// A ledger is what has been created in every region. Home's part is in the
// deployment's record, and the rest in a record of its own.
type ledger struct {
	home       string
	deployment *state.Handle[state.Deployment]
	further    *state.Handle[state.MirrorRegions]
	// changed is set while there are policies or settings to save.
	changed bool
}

func (h *Handler) loadLedger(ctx context.Context, deployment *state.Handle[state.Deployment]) (*ledger, error) {
	further, err := state.LoadMirrorRegions(ctx, h.work(h.home))
	if err != nil {
		return nil, err
	}
	return &ledger{home: h.home, deployment: deployment, further: further}, nil
}

// save writes the deployment's record first, so that a writer who has lost a race changes nothing.
func (l *ledger) save(ctx context.Context) error {
	if err := l.deployment.Save(ctx); err != nil {
		return err
	}
	if l.further.Exists() || len(l.further.Record.Regions) > 0 {
		if err := l.further.Save(ctx); err != nil {
			return err
		}
	}
	l.changed = false
	return nil
}

func (l *ledger) saveIfChanged(ctx context.Context) error {
	if !l.changed {
		return nil
	}
	return l.save(ctx)
}

// expect notes repositories and what they are given before they exist, so that a
// destroy finds whatever a crash leaves.
func (l *ledger) expect(names []string, want spec) {
	for _, region := range want.regions {
		if region == l.home {
			rec := l.deployment.Record
			rec.Repositories = sortedSet(append(rec.Repositories, names...))
		} else {
			l.further.Record.Add(region, names)
		}
	}
	for _, p := range placesOf(want.regions, names) {
		l.setPolicies(p, want.policies.pending(l.policies(p)))
	}
}

// places returns every repository that is on record.
func (l *ledger) places() []place {
	return append(placesOf([]string{l.home}, l.deployment.Record.Repositories), furtherPlaces(l.further.Record)...)
}

func furtherPlaces(rec *state.MirrorRegions) []place {
	var places []place
	for _, region := range slices.Sorted(maps.Keys(rec.Regions)) {
		places = append(places, placesOf([]string{region}, rec.Regions[region].Repositories)...)
	}
	return places
}

func (l *ledger) policies(p place) state.Policies {
	if p.region == l.home {
		return l.deployment.Record.Policies[p.name]
	}
	return l.further.Record.Regions[p.region].Policies[p.name]
}

func (l *ledger) setPolicies(p place, policies state.Policies) {
	l.changed = l.changed || policies != l.policies(p)
	if p.region == l.home {
		l.deployment.Record.SetPolicies(p.name, policies)
	} else {
		l.further.Record.Regions[p.region].SetPolicies(p.name, policies)
	}
}

func (l *ledger) settingsIn(region string) *state.SettingsByName {
	if region == l.home {
		return &l.deployment.Record.Settings
	}
	return &l.further.Record.Regions[region].Settings
}

func (l *ledger) settings(p place) state.Settings { return (*l.settingsIn(p.region))[p.name] }

func (l *ledger) setSettings(p place, s state.Settings) {
	l.changed = l.changed || !s.Equal(l.settings(p))
	l.settingsIn(p.region).Set(p.name, s)
}
