package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/pool/backend"
)

// writers is how many nodes are changed at once. Drains should begin close
// together, or work moves onto a node that is about to be drained.
const writers = 8

// single makes the operations that take one call for each step, in order. No step's failure stops another step.
func (r *run) single(ctx context.Context, steps []op.Step) {
	iter.Iterator[op.Step]{MaxGoroutines: writers}.ForEach(steps, func(step *op.Step) {
		ops := op.In(op.Single, step.Ops)
		var err error
		for _, o := range ops {
			err = r.do(ctx, *step, o)
			if err != nil {
				break
			}
		}
		// A step that goes on to a termination ends with that.
		goesOn := err == nil && len(op.All[op.Terminate](step.Ops)) > 0
		if len(ops) > 0 && step.Action != "" && !goesOn {
			r.end(*step, err)
		}
	})
}

// do makes one operation. An error ends the operation's step.
func (r *run) do(ctx context.Context, step op.Step, operation op.Op) error {
	c := r.applier.clients()
	switch o := operation.(type) {
	case op.ConfirmNode:
		now, err := c.Cluster.Node(ctx, o.Node.ID)
		if err == nil && (now == nil || !now.SameState(o.Node)) {
			return op.ErrChanged
		}
		return err
	case op.ConfirmUndone:
		now, err := c.Cluster.Node(ctx, o.Node)
		if err == nil && (now == nil || now.Drain.Marker.Undone == "" || now.Drain.Superseded) {
			return op.ErrChanged
		}
		return err
	case op.Cordon:
		return c.Cluster.Cordon(ctx, o.Node)
	case op.Drain:
		return c.Cluster.Drain(ctx, o.Node, o.Timeout, o.Marker)
	case op.CancelDrain:
		return c.Cluster.CancelDrain(ctx, o.Node, o.Marker)
	case op.MarkEligible:
		return c.Cluster.MarkEligible(ctx, o.Node)
	case op.Purge:
		return c.Cluster.Purge(ctx, o.Node)
	case op.Standby:
		err := backend.StandBy(ctx, c, o)
		r.applier.record(memory.StoodBy{Step: step, Standby: o, Err: err})
		return nil
	case op.Heartbeat:
		sent := time.Now()
		err := c.Groups.Heartbeat(ctx, o.Group, o.Hook, o.Instance)
		r.applier.record(memory.HeartbeatSent{Step: step, Heartbeat: o, At: sent, Err: err})
		return nil
	case op.RecordRemoval:
		err := r.backend.RecordRemoval(ctx, c, o)
		r.applier.record(memory.RemovalRecorded{RecordRemoval: o, Err: err})
		if o.Optional {
			return nil
		}
		return err
	case op.Separate:
		answer := r.applier.tag(ctx, tagCall{Tag: op.Tag{Tags: o.Tags()}, instances: []op.Subject{step.Subject}})
		r.applier.record(answer)
		return nil // The next plan tries again.
	case op.CreateVolume:
		return r.volumeWritten(step, o, c.Volumes.Create(ctx, o.NewVolume))
	case op.TagNow:
		return r.volumeWritten(step, o, c.Cloud.Tag(ctx, []string{o.Resource}, o.Tags))
	case op.Attach:
		return r.volumeWritten(step, o, c.Volumes.Attach(ctx, o.Volume, o.Instance, o.Device))
	case op.GrowVolume:
		return r.volumeWritten(step, o, c.Volumes.Grow(ctx, o.Volume, o.SizeGiB))
	}
	return fmt.Errorf("internal error: nothing can %s", operation)
}

// volumeWritten reports the answer to a write for a data volume, and returns its error.
func (r *run) volumeWritten(step op.Step, o op.Op, err error) error {
	r.applier.record(memory.VolumeWritten{Step: step, Op: o, Err: err})
	r.note(0, err)
	return err
}
