package status

import (
	"context"
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// countUnwanted counts the stored tags that nothing selects or holds. In a
// repository that has left the configuration, nothing selects any.
func countUnwanted(rec *state.Repository, left bool) int {
	n := 0
	for _, t := range rec.Tags {
		stored := t.Digest != "" && t.Condition != state.Expired
		if stored && !t.Held && (t.Dropped || left) {
			n++
		}
	}
	return n
}

// readDropped counts the tags of the repositories that are not wanted any more.
// Reported are the unreadable records that have a finding already.
func (r *Report) readDropped(ctx context.Context, d *service.Deployment, wanted *config.MirrorConfig, reported []*state.Unreadable) error {
	var keys []string
	names := map[string]string{}
	for _, name := range d.Record.Repositories {
		key := state.RepositoryKey(name)
		_, isWanted := wanted.Repository(name)
		if !isWanted && !slices.ContainsFunc(reported, func(bad *state.Unreadable) bool { return bad.Key == key }) {
			keys, names[key] = append(keys, key), name
		}
	}
	records, unreadable, err := state.LoadAll[state.Repository](ctx, d.Work, keys)
	for _, rec := range records {
		r.addDropped(rec)
	}
	for _, bad := range unreadable {
		r.add(names[bad.Key], Finding{Code: DroppedUnreadable, State: stateAdvice, Unreadable: bad})
	}
	return err
}

func (r *Report) addDropped(rec *state.Repository) {
	r.add(rec.Name, lostRecord(RecordLost, state.RepositoryKey(rec.Name), rec.Header, problem.Command{})...)
	r.add(rec.Name, unfinishedBlocks(rec)...)
	r.Unwanted += countUnwanted(rec, true)
}
