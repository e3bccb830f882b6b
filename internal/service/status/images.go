package status

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// mirrorRecords is what is recorded of a mirror's repositories.
type mirrorRecords struct {
	home []*state.Repository
	// unreadable is by the record's key, and replicas by the repository's name.
	unreadable map[string]Finding
	replicas   map[string][]replica
}

// OfMirror reports on a mirror from its records alone or, with its history, on
// one repository or REPOSITORY:TAG. Runs are overdue by cfg.Schedule, if that has a period.
func OfMirror(cfg *config.MirrorConfig, records []*state.Repository, only string) *Report {
	r := newReport()
	r.addMirror(cfg, mirrorRecords{home: records}, only)
	for _, rec := range records {
		if _, wanted := cfg.Repository(rec.Name); !wanted && only == "" {
			r.addDropped(rec)
		}
	}
	r.sortFindings()
	return r
}

func (r *Report) readImages(ctx context.Context, d *service.Deployment, only string) error {
	if only != "" && len(r.Layers) > 0 {
		return nil
	}
	wanted, unknown, err := d.Wanted(ctx, &d.Deployed.Mirror)
	if err != nil {
		return err
	}
	repos, _ := selected(wanted, only)
	if err := r.readEncryption(ctx, d, repos); err != nil {
		return err
	}
	for _, bad := range unknown {
		name := strings.TrimPrefix(path.Dir(bad.Key), state.MirrorPrefix)
		if only == "" || only == name {
			r.add(name, unreadableRecord(d.Work, bad))
		}
	}
	if only == "" {
		if err := r.readDropped(ctx, d, wanted, unknown); err != nil {
			return err
		}
	}
	records, err := loadMirrorRecords(ctx, d, repos)
	if err != nil {
		return err
	}
	r.addMirror(wanted, records, only)
	return nil
}

// selected returns the repositories that only names, or all for "", and its tag if it has one.
func selected(cfg *config.MirrorConfig, only string) (repos []config.Repository, tag string) {
	if only == "" {
		return cfg.Repositories, ""
	}
	return cfg.Find(only)
}

func loadMirrorRecords(ctx context.Context, d *service.Deployment, repos []config.Repository) (mirrorRecords, error) {
	replicas, err := loadReplicas(ctx, d, repos)
	if err != nil {
		return mirrorRecords{}, err
	}
	keys := make([]string, len(repos))
	for i, repo := range repos {
		keys[i] = state.RepositoryKey(repo.Name)
	}
	home, unreadable, err := state.LoadAll[state.Repository](ctx, d.Work, keys)
	records := mirrorRecords{home: home, unreadable: map[string]Finding{}, replicas: replicas}
	for _, bad := range unreadable {
		records.unreadable[bad.Key] = unreadableRecord(d.Work, bad)
	}
	return records, err
}

func (r *Report) addMirror(cfg *config.MirrorConfig, records mirrorRecords, only string) {
	byName := map[string]*state.Repository{}
	for _, rec := range records.home {
		byName[rec.Name] = rec
	}
	repos, onlyTag := selected(cfg, only)
	period, periodic := config.Period(cfg.Schedule)
	for _, repo := range repos {
		r.sources[repo.Name] = repo.Source
		key := state.RepositoryKey(repo.Name)
		if unreadable, found := records.unreadable[key]; found {
			r.add(repo.Name, unreadable)
			continue
		}
		rec := byName[repo.Name]
		if rec == nil {
			rec = &state.Repository{Name: repo.Name}
		}
		onlyTag := cmp.Or(rec.Aliases()[onlyTag], onlyTag)
		r.add(repo.Name, repositoryFindings(rec, periodic && time.Since(rec.Checked) > 2*period+time.Hour)...)
		r.add(repo.Name, lostRecord(RecordLost, key, rec.Header, problem.Run("mirror"))...)
		r.add(repo.Name, blockFindings(rec)...)
		behindIn := r.addRegions(rec, records.replicas[repo.Name], onlyTag)
		for _, note := range rec.Notes {
			r.add(repo.Name, Finding{Code: Note, State: stateAdvice, Text: note})
		}
		for _, name := range slices.Sorted(maps.Keys(rec.Tags)) {
			if onlyTag == name || onlyTag == "" && !rec.Tags[name].Dropped {
				r.addTag(rec, name, behindIn[name])
			}
		}
		if onlyTag != "" {
			r.History = append(r.History, rec.History.Of(onlyTag)...)
			continue
		}
		r.Unwanted += countUnwanted(rec, false)
		if only != "" {
			r.History = append(r.History, rec.History...)
		}
	}
}

func (r *Report) addTag(rec *state.Repository, name string, behindIn []string) {
	t := tag{Tag: rec.Tags[name], name: rec.Name + ":" + name, repository: rec.Name, blocks: rec.Blocks}
	row := Image{Name: t.name, Source: r.sources[rec.Name], Digest: t.Digest, Upstream: t.Upstream, Checked: rec.Checked, Behind: behindIn}
	row.State = r.add(t.name, t.findings()...)
	if row.State == stateOK && t.Digest == "" {
		row.State = statePending
	}
	if row.State == stateOK && len(behindIn) > 0 {
		row.State = stateBehind
	}
	r.Images = append(r.Images, row)
}

func repositoryFindings(rec *state.Repository, overdue bool) []Finding {
	run := problem.Run("mirror", rec.Name)
	switch {
	case rec.Failure != "" && !rec.Problem.Has(problem.ServesBlocked): // the block's own record says whether that is still so
		return []Finding{failed(rec.Name, rec.Failure, rec.Problem)}
	case rec.Waiting != "":
		return []Finding{{Code: Waiting, State: statePending, Text: rec.Waiting, Command: run}}
	case rec.Checked.IsZero() && len(rec.Requested) > 0: // a request looks only at its own tags
		return []Finding{{Code: OnlyRequested, State: statePending}}
	case rec.Checked.IsZero():
		return []Finding{{Code: FirstRun, State: statePending, Command: run}}
	case overdue:
		return []Finding{{Code: Overdue, State: stateFailing, NeedsPerson: true, Command: run}}
	}
	return nil
}
