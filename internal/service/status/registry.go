package status

import (
	"context"
	"maps"
	"slices"

	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// ImagesUnrecorded is the code of a repository that has images and no record.
const ImagesUnrecorded Code = "images-unrecorded"

// Of reports on a mirror, and on the deployment that it is part of, if any. Only is as for Read.
func Of(ctx context.Context, m service.Mirror, only string) (*Report, error) {
	survey, err := m.Survey(ctx)
	if err != nil {
		return nil, err
	}
	d := survey.Deployment
	if d == nil {
		return ofRegistry(survey, only)
	}
	r, err := Read(ctx, d, only)
	if err != nil || only != "" {
		return r, err
	}
	if d.Drifted() {
		r.add(survey.ConfigPath, Finding{Code: Drifted, State: statePending})
	}
	return r, r.ReadJobs(ctx, d)
}

// ofRegistry reports on a mirror that has no deployment.
func ofRegistry(s service.Survey, only string) (*Report, error) {
	records := mirrorRecords{home: s.Records, unreadable: map[string]Finding{}}
	for _, name := range s.Unrecorded {
		records.unreadable[state.RepositoryKey(name)] = Finding{
			Code: ImagesUnrecorded, State: stateRecord, NeedsPerson: true, Command: problem.Run("mirror", name),
		}
	}
	r := newReport()
	r.Name, r.Registry = s.Name, s.Host
	for _, name := range slices.Sorted(maps.Keys(s.Unreadable)) {
		bad := s.Unreadable[name]
		finding := Finding{Code: RecordUnreadable, State: stateFailing, NeedsPerson: true, Location: bad.Key, Unreadable: bad}
		if _, wanted := s.Wanted.Repository(name); wanted {
			records.unreadable[state.RepositoryKey(name)] = finding
		} else if only == "" || only == name {
			r.add(name, finding)
		}
	}
	r.addMirror(s.Wanted, records, only)
	if only != "" && r.empty() {
		all, _ := ofRegistry(s, "") // only a name can fail
		return nil, unknownName(all, only)
	}
	r.sortFindings()
	return r, nil
}
