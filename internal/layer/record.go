package layer

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer/pointer"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/telemetry"
)

// A record is one layer's record, opened for one request, with what is deployed for that layer.
type record struct {
	*configured
	spec   config.LayerSpec
	handle *state.Handle[state.Layer]
	rec    *state.Layer
	log    *slog.Logger
}

// open reads a layer's record, which is empty if the layer is new.
func (p *configured) open(ctx context.Context, spec config.LayerSpec) (*record, error) {
	handle, err := state.Load[state.Layer](ctx, p.work(p.home), state.LayerKey(spec.Name))
	if err != nil {
		return nil, err
	}
	handle.Record.Name = spec.Name
	handle.Record.FillFirst(p.home)
	return &record{configured: p, spec: spec, handle: handle, rec: handle.Record, log: p.log.With("layer", spec.Name)}, nil
}

// withLease does work under the lease of a layer that is already on record.
func (r *record) withLease(ctx context.Context, work func(context.Context) error) error {
	if !r.handle.Exists() {
		return r.errNoSuchLayer()
	}
	return state.WithLease(ctx, r.handle, func() error { return work(ctx) })
}

func (r *record) errNoSuchLayer() error {
	return problem.WithAdvice(fmt.Errorf("there is no layer %q", r.spec.Name), "%s lists them", problem.Run("status --all"))
}

func (r *record) current() *state.Release { return r.rec.Release(r.rec.Current) }

func (r *record) regions() []string { return r.spec.RegionsFrom(r.home) }

func (r *record) pointer(region string) pointer.Parameter {
	return pointer.Parameter{SSM: r.ssm(region), Name: state.Parameter(r.name, r.spec.Name), Limiter: r.ssmPace(region)}
}

// writePointer puts an ARN in a region's pointer.
func (r *record) writePointer(ctx context.Context, region, arn string) error {
	created, err := r.pointer(region).Write(ctx, arn, len(r.spec.PointerReaders()) > 0)
	if created {
		r.rec.Region(region).NoteNewParameter()
	}
	return err
}

func (r *record) refuse(ctx context.Context, refusal state.Refusal) {
	r.rec.Refuse(refusal)
	r.announceRefusal(ctx, upload{key: r.rec.Key, etag: r.rec.ETag}, refusal.Reasons)
}

func (r *record) announceRefusal(ctx context.Context, zip upload, reasons []string) {
	r.rec.History.Add("refused %s: %s", zip.key, strings.Join(reasons, "; "))
	r.log.WarnContext(ctx, "refused", "key", zip.key, "etag", zip.etag, "reasons", reasons)
	r.report.Count(telemetry.Failed, 1)
	r.report.Emit(ctx, Refused{Layer: r.spec.Name, Key: zip.key, ETag: zip.etag, Reasons: reasons})
}

// changes is what the current release brought. After a rollback that is not what just changed.
func (r *record) changes() string {
	if r.rec.Held || r.current() == nil {
		return ""
	}
	return r.current().Changes
}

// result describes the layer as the record now has it.
func (r *record) result() *Result {
	result := &Result{Layer: r.spec.Name, Held: r.rec.Held, Retired: r.rec.Retired != nil}
	current := r.current()
	if current == nil {
		return result
	}
	result.Release, result.Notes, result.ARNs = current.ID, slices.Clone(current.Notes), map[string]string{}
	for _, region := range r.regions() {
		if v := current.Versions[region]; v != nil && r.rec.Region(region).Pointer == v.ARN {
			result.ARNs[region] = v.ARN
		}
	}
	return result
}
