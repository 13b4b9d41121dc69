package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// Drain starts a drain, or sends a running one again, and records marker with
// it. The drain is forced after timeout: at once if negative, never if 0.
func (v *View) Drain(ctx context.Context, nodeID string, timeout time.Duration, marker nomad.Marker) error {
	spec := &api.DrainSpec{Deadline: timeout, IgnoreSystemJobs: marker.IgnoreSystemJobs}
	return v.updateDrain(ctx, "drain", nodeID, spec, marker)
}

// CancelDrain ends a running drain and records marker. The node stays ineligible.
func (v *View) CancelDrain(ctx context.Context, nodeID string, marker nomad.Marker) error {
	return v.updateDrain(ctx, "cancel the drain of", nodeID, nil, marker)
}

func (v *View) updateDrain(ctx context.Context, verb, nodeID string, spec *api.DrainSpec, marker nomad.Marker) error {
	return v.write(ctx, verb+" node "+nodeID, func(ctx context.Context) error {
		options := &api.DrainOptions{DrainSpec: spec, Meta: marker.Meta()}
		_, err := v.client.Nodes().UpdateDrainOpts(nodeID, options, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// MarkEligible returns a node to service. Cancelling a drain can do that too,
// but only this call leaves an event on the node and wakes all queued work.
func (v *View) MarkEligible(ctx context.Context, nodeID string) error {
	return v.write(ctx, "restore node "+nodeID, func(ctx context.Context) error {
		_, err := v.client.Nodes().ToggleEligibility(nodeID, true, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// Cordon keeps new work off a node. It can carry no marker.
func (v *View) Cordon(ctx context.Context, nodeID string) error {
	return v.write(ctx, "cordon node "+nodeID, func(ctx context.Context) error {
		_, err := v.client.Nodes().ToggleEligibility(nodeID, false, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// Purge makes Nomad forget a node. It succeeds if Nomad already has.
func (v *View) Purge(ctx context.Context, nodeID string) error {
	return v.write(ctx, "purge node "+nodeID, func(ctx context.Context) error {
		_, _, err := v.client.Nodes().Purge(nodeID, new(api.QueryOptions).WithContext(ctx))
		return ignoreMissingNode(err)
	})
}

func (v *View) write(ctx context.Context, what string, call func(context.Context) error) error {
	defer v.writes.Add(1)
	return v.request(ctx, what, call)
}
