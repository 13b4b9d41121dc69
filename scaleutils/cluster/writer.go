package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// writer changes nodes.
type writer struct {
	*connection
	// writes counts the plugin's changes, so that a reading from before a change is never reused after it.
	writes atomic.Uint64
}

// Drain starts a drain, or sends a running one again, and records marker with it.
// Nomad forces the drain after timeout: at once if that is negative, and never if it is 0.
func (w *writer) Drain(ctx context.Context, nodeID string, timeout time.Duration, marker nomad.Marker) error {
	spec := &api.DrainSpec{Deadline: timeout, IgnoreSystemJobs: marker.IgnoreSystemJobs}
	return w.updateDrain(ctx, "drain", nodeID, spec, marker)
}

// CancelDrain ends a running drain and records marker. The node stays ineligible.
func (w *writer) CancelDrain(ctx context.Context, nodeID string, marker nomad.Marker) error {
	return w.updateDrain(ctx, "cancel the drain of", nodeID, nil, marker)
}

func (w *writer) updateDrain(
	ctx context.Context, verb, nodeID string, spec *api.DrainSpec, marker nomad.Marker,
) error {
	return w.write(ctx, verb+" node "+nodeID, func(ctx context.Context) error {
		options := &api.DrainOptions{DrainSpec: spec, Meta: marker.Meta()}
		_, err := w.client.Nodes().UpdateDrainOpts(nodeID, options, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// MarkEligible returns a node to service. Cancelling a drain can do that too,
// but only this call leaves an event on the node and wakes all queued work.
func (w *writer) MarkEligible(ctx context.Context, nodeID string) error {
	return w.setEligibility(ctx, "restore", nodeID, true)
}

// Cordon keeps new work off a node. Nomad stores no meta with this call, so it records no marker.
func (w *writer) Cordon(ctx context.Context, nodeID string) error {
	return w.setEligibility(ctx, "cordon", nodeID, false)
}

func (w *writer) setEligibility(ctx context.Context, verb, nodeID string, eligible bool) error {
	return w.write(ctx, verb+" node "+nodeID, func(ctx context.Context) error {
		_, err := w.client.Nodes().ToggleEligibility(nodeID, eligible, new(api.WriteOptions).WithContext(ctx))
		return err
	})
}

// SetMeta sets a key of a node's meta. An empty value removes the key. The node's client must be up.
func (w *writer) SetMeta(ctx context.Context, nodeID, key, value string) error {
	return w.write(ctx, "set the meta of node "+nodeID, func(ctx context.Context) error {
		request := &api.NodeMetaApplyRequest{NodeID: nodeID, Meta: map[string]*string{key: lo.EmptyableToPtr(value)}}
		_, err := w.client.Nodes().Meta().Apply(request, new(api.QueryOptions).WithContext(ctx))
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

// write makes a request, and counts it as a change even if it fails, because Nomad may have applied it.
func (w *writer) write(ctx context.Context, what string, call func(context.Context) error) error {
	defer w.writes.Add(1)
	return w.request(ctx, what, call)
}
