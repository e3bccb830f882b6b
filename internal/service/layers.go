package service

import (
	"context"

	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/state"
)

// Layer returns a layer's record, which is empty if there is no such layer yet.
func (d *Deployment) Layer(ctx context.Context, name string) (*state.Layer, error) {
	handle, err := state.Load[state.Layer](ctx, d.Work, state.LayerKey(name))
	if err != nil {
		return nil, err
	}
	handle.Record.Name = name
	return handle.Record, nil
}

// Rollback holds a layer at a version, as the home region numbers it.
// For 0, a held layer stays where it is, and any other goes to its previous version.
func (d *Deployment) Rollback(ctx context.Context, name string, version int64, reason string) (layer.Result, error) {
	if _, err := d.knownLayer(ctx, name); err != nil {
		return layer.Result{}, err
	}
	rollback := d.publisher(layer.ActionRollback, layer.Request{Layer: name, Version: version, Reason: reason})
	rollback.merge = mergeRollbacks
	return rollback.do(ctx, d)
}

// mergeRollbacks keeps what an earlier attempt moved, and does not take its hold for an earlier command's.
func mergeRollbacks(earlier, later layer.Result) layer.Result {
	switch {
	case earlier.Hold == nil:
	case later.Hold == nil:
		return earlier
	default:
		later.Hold.Repeated, later.Hold.PassedOver = earlier.Hold.Repeated, earlier.Hold.PassedOver
	}
	return later
}

// Resume ends a layer's hold, and makes the stored zip current. It fails, and keeps the hold, if that zip was rolled back.
func (d *Deployment) Resume(ctx context.Context, name string) (layer.Result, error) {
	return d.resume(ctx, layer.Request{Layer: name})
}

// ForceResume is Resume, even onto what was rolled back.
func (d *Deployment) ForceResume(ctx context.Context, name string) (layer.Result, error) {
	return d.resume(ctx, layer.Request{Layer: name, TakeRolledBack: true})
}

func (d *Deployment) resume(ctx context.Context, req layer.Request) (layer.Result, error) {
	if _, err := d.knownLayer(ctx, req.Layer); err != nil {
		return layer.Result{}, err
	}
	return d.publisher(layer.ActionResume, req).do(ctx, d)
}

func (d *Deployment) publisher(action string, req layer.Request) call[layer.Result] {
	req.Envelope = withReply(action)
	return call[layer.Result]{
		function: d.Properties.LayerFunction, subject: req.Layer, request: req,
		merge: replace[layer.Result],
	}
}
