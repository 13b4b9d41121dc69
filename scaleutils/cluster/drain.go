package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// Drain starts a drain, or sends a running one again, and records marker with
// it. The drain is forced after timeout: at once if negative, never if 0.
func (w *writer) Drain(ctx context.Context, nodeID string, timeout time.Duration, marker nomad.Marker) error {
	spec := &api.DrainSpec{Deadline: timeout, IgnoreSystemJobs: marker.IgnoreSystemJobs}
	return w.updateDrain(ctx, "drain", nodeID, spec, marker)
}

// CancelDrain ends a running drain and records marker. The node stays ineligible.
func (w *writer) CancelDrain(ctx context.Context, nodeID string, marker nomad.Marker) error {
	return w.updateDrain(ctx, "cancel the drain of", nodeID, nil, marker)
}

func (w *writer) updateDrain(ctx context.Context, verb, nodeID string, spec *api.DrainSpec, marker nomad.Marker) error {
	return w.write(ctx, verb+" node "+nodeID, func(ctx context.Context) error {
		options := &api.DrainOptions{DrainSpec: spec, Meta: marker.Meta()}
		_, err := w.client.Nodes().UpdateDrainOpts(nodeID, options, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// MarkEligible returns a node to service. Cancelling a drain can do that too,
// but only this call leaves an event on the node and wakes all queued work.
func (w *writer) MarkEligible(ctx context.Context, nodeID string) error {
	return w.write(ctx, "restore node "+nodeID, func(ctx context.Context) error {
		_, err := w.client.Nodes().ToggleEligibility(nodeID, true, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// Cordon keeps new work off a node. It can carry no marker.
func (w *writer) Cordon(ctx context.Context, nodeID string) error {
	return w.write(ctx, "cordon node "+nodeID, func(ctx context.Context) error {
		_, err := w.client.Nodes().ToggleEligibility(nodeID, false, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// Purge makes Nomad forget a node. It succeeds if Nomad already has.
func (w *writer) Purge(ctx context.Context, nodeID string) error {
	return w.write(ctx, "purge node "+nodeID, func(ctx context.Context) error {
		_, _, err := w.client.Nodes().Purge(nodeID, new(api.QueryOptions).WithContext(ctx))
		return ignoreMissingNode(err)
	})
}

func (w *writer) write(ctx context.Context, what string, call func(context.Context) error) error {
	defer w.writes.Add(1)
	return w.request(ctx, what, call)
}
