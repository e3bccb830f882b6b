package status

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

func (r *Report) readLayers(ctx context.Context, d *service.Deployment, only string) error {
	if only != "" && !config.ValidLayerName(only) {
		return nil
	}
	cfg := &d.Deployed.Layers
	records, unreadable, err := state.LoadPrefix[state.Layer](ctx, d.Work, state.LayerPrefix+only)
	if err != nil {
		return err
	}
	stored, err := storedZips(ctx, d)
	if err != nil {
		return err
	}
	byName := map[string]*state.Layer{}
	for name := range cfg.Named {
		byName[name] = &state.Layer{Name: name}
	}
	for key := range stored {
		if spec, ok := cfg.ForKey(key); ok {
			byName[spec.Name] = &state.Layer{Name: spec.Name, Key: key}
		}
	}
	for _, rec := range records {
		byName[rec.Name] = rec
	}
	unread := map[string]*state.Unreadable{}
	for _, bad := range unreadable {
		name := state.LayerName(bad.Key)
		unread[name] = bad
		byName[name] = &state.Layer{Name: name}
	}
	maps.DeleteFunc(byName, func(name string, _ *state.Layer) bool { return only != "" && only != name })
	rolledBack := readRolledBackUse(ctx, d, slices.Collect(maps.Values(byName)))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		rec := byName[name]
		r.add(name, lostRecord(LayerRecordLost, state.LayerKey(name), rec.Header, problem.Run("publish", name))...)
		row := layerRow(rec)
		storedETag := stored[cfg.KeyFor(name, rec.Key)]
		switch {
		case unread[name] != nil:
			row.State = r.add(name, unreadableRecord(d.Work, unread[name]))
		case rec.Key != "" && storedETag == "" && !cfg.Feeds(rec.Key, name):
			row.State = stateDropped
			if shared := layer.StillShared(rec, cfg, r.Region); len(shared) > 0 {
				row.State = r.add(name, Finding{Code: StillShared, State: statePending, Items: shared})
			}
		default:
			row.State = r.add(name, r.layerFindings(rec, cfg, storedETag)...)
		}
		for _, f := range rolledBack.findings(rec) {
			r.add(name, f)
			if row.State == stateOK && f.NeedsPerson {
				row.State = f.State
			}
		}
		if row.State == stateOK && rec.Retired != nil {
			row.State = stateRetired
		}
		r.Layers = append(r.Layers, row)
		if only != "" {
			r.History = rec.History
		}
	}
	return nil
}

// storedZips returns the ETag at each key that may be a layer's.
func storedZips(ctx context.Context, d *service.Deployment) (map[string]string, error) {
	etags := map[string]string{}
	for _, prefix := range append(d.Deployed.Layers.Keys(), d.Deployed.Layers.Prefix) {
		pages := s3.NewListObjectsV2Paginator(d.Work.Client, &s3.ListObjectsV2Input{
			Bucket: &d.Properties.Bucket, Prefix: &prefix,
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("listing s3://%s/%s: %w", d.Properties.Bucket, prefix, err)
			}
			for _, o := range page.Contents {
				etags[aws.ToString(o.Key)] = awsx.ETag(o.ETag)
			}
		}
	}
	return etags, nil
}

func layerRow(rec *state.Layer) Layer {
	row := Layer{Name: rec.Name, Key: rec.Key, ETag: rec.ETag, Versions: map[string]int64{}, ARNs: map[string]string{}}
	if current := rec.Release(rec.Current); current != nil {
		row.ETag, row.Published = current.ETag, current.At
	}
	// What consumers get is what the pointers name.
	for _, release := range rec.Releases {
		for region, v := range release.Versions {
			if rec.Region(region).Pointer == v.ARN {
				row.Versions[region], row.ARNs[region] = v.Number, v.ARN
			}
		}
	}
	return row
}

func (r *Report) layerFindings(rec *state.Layer, cfg *config.LayerConfig, storedETag string) []Finding {
	var findings []Finding
	add := func(f Finding) { findings = append(findings, f) }
	spec, key, current := cfg.ForName(rec.Name), cfg.KeyFor(rec.Name, rec.Key), rec.Release(rec.Current)
	publish, force := problem.Run("publish", rec.Name), problem.Run("publish --force", rec.Name)
	if rec.Refusal != nil && !rec.Held && storedETag == rec.ETag {
		refused := Finding{Code: ZipRefused, State: stateRefused, NeedsPerson: true, Items: rec.Refusal.Reasons}
		if !rec.Refusal.Foreign { // no publish helps then, and the reason says what does
			refused.Command = force
		}
		add(refused)
	}
	for _, clash := range rec.ClashingKeys {
		add(Finding{Code: KeysClash, State: stateRefused, NeedsPerson: true, Text: clash, Location: key})
	}
	if rec.Failure != "" {
		add(Finding{
			Code: LayerFailed, State: stateFailing, NeedsPerson: true, Failure: rec.Failure, Problem: rec.Problem, Command: publish,
		})
	}
	if rec.Retired != nil && !rec.Retired.Done {
		add(Finding{Code: Retiring, State: stateRetiring, NeedsPerson: true, Command: problem.Run("retire --apply", rec.Name)})
	}
	switch behind := layer.Behind(rec, spec, r.Region); {
	case rec.Held:
		resume := problem.Run("resume", rec.Name)
		add(Finding{Code: LayerHeld, State: stateHeld, NeedsPerson: rec.Reason == "", Text: rec.Reason, Command: resume})
	case storedETag != "" && storedETag != rec.ETag:
		add(Finding{Code: Unpublished, State: statePending, Digest: storedETag, Command: publish})
	case len(behind) > 0 && rec.Failure == "":
		add(Finding{Code: LayerBehind, State: statePending, Items: behind, Command: publish})
	case current != nil && !current.Settings.Equal(spec.Settings):
		add(Finding{Code: SettingsChanged, State: statePending, NeedsPerson: true, Command: force})
	case current == nil && rec.Retired == nil && storedETag == "" && len(findings) == 0:
		add(Finding{Code: NoZip, State: statePending, Location: "s3://" + r.Bucket + "/" + key})
	}
	if behind := layer.SharesBehind(rec, spec, r.Region); len(behind) > 0 && rec.Failure == "" {
		add(Finding{Code: SharesBehind, State: statePending, Items: behind, Command: publish})
	}
	if behind := layer.GrantsBehind(rec, cfg, r.Region); len(behind) > 0 && rec.Failure == "" {
		add(Finding{Code: GrantsBehind, State: statePending, Items: behind, Command: publish})
	}
	return findings
}
