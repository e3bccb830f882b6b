package status

import (
	"context"
	"errors"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// readEncryption reports the repositories that the last deploy found with another encryption than is configured.
func (r *Report) readEncryption(ctx context.Context, d *service.Deployment, repos []config.Repository) error {
	r.addEncryption(repos, d.Record.Settings, "")
	if len(repos) == 0 {
		return nil
	}
	handle, err := state.LoadMirrorRegions(ctx, d.Work)
	if bad, unreadable := errors.AsType[*state.Unreadable](err); unreadable {
		r.add("mirror.regions", unreadableRecord(d.Work, bad))
		return nil
	}
	if err != nil {
		return err
	}
	r.add("mirror.regions", lostRecord(RecordLost, state.MirrorRegionsKey, handle.Record.Header, problem.Run("mirror"))...)
	for _, region := range d.FurtherRegions() {
		if rec := handle.Record.Regions[region]; rec != nil {
			r.addEncryption(repos, rec.Settings, region)
		}
	}
	return nil
}

func (r *Report) addEncryption(repos []config.Repository, settings state.SettingsByName, region string) {
	for _, repo := range repos {
		if differs := settings[repo.Name].Encryption; differs != "" {
			r.add(repo.Name, Finding{Code: EncryptionDiffers, State: stateEncryption, NeedsPerson: true, Region: region, Text: differs})
		}
	}
}
