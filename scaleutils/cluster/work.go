package cluster

import (
	"context"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// Work reads the nodes and then what runs on them, both afresh. The order
// matters: a node that was seen draining can gain no allocation that the later
// reading misses.
func (v *View) Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error) {
	if err := v.workTurn.Acquire(ctx, 1); err != nil {
		return nil, nil, fmt.Errorf("nomad: wait for another read of the allocations: %w", err)
	}
	defer v.workTurn.Release(1)

	nodes, err := v.Nodes(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	work := &nomad.Work{}
	reads := together(ctx)
	var refused bool
	reads.Go(func(ctx context.Context) error {
		// A token that may read no namespace at all is refused the list.
		err := v.listAllocs(ctx, nodes)
		if refused = forbidden(err); refused {
			return nil
		} else if err != nil {
			return err
		}
		return v.readWork(ctx, nodes, work)
	})
	reads.Go(func(ctx context.Context) (err error) {
		work.Hidden, err = v.hidden(ctx)
		return err
	})
	reads.Go(func(ctx context.Context) (err error) {
		work.Spread, err = v.spreads(ctx)
		return err
	})
	err = reads.Wait()
	if refused {
		work.Hidden = noWildcard
	}
	if err != nil || work.Hidden != "" {
		// A token can gain rights without any allocation changing.
		v.allocs = allocList{}
	}
	if err != nil {
		return nil, nil, err
	}
	return nodes, work, nil
}

// readWork fills in the work from the list of allocations that was just read.
func (v *View) readWork(ctx context.Context, nodes []*nomad.Node, work *nomad.Work) error {
	// Nomad records that work is blocked before it stops the allocation that has
	// no place, so a stranded allocation above has its evaluation below.
	blocked, index, err := v.blockedEvals(ctx)
	if err != nil {
		return err
	}
	work.Jobs, err = v.jobs.current(ctx, v, gatherEvidence(nodes, v.allocs.rows, blocked), max(index, v.allocs.index))
	if err != nil {
		return err
	}
	if work.Deployments, err = v.deployments(ctx, work.Jobs); err != nil {
		return err
	}
	leaving, err := v.jobs.ofLeaving(ctx, v, v.allocs.rows)
	if err != nil {
		return err
	}
	work.Allocs = make([]*nomad.Alloc, len(v.allocs.rows))
	for i, row := range v.allocs.rows {
		work.Allocs[i] = row.Alloc
		if group := leaving[row.ID]; group != nil {
			alloc := *row.Alloc
			alloc.StopTime = group.stopTime
			work.Allocs[i] = &alloc
		}
	}
	work.Queued = queued(blocked, work)
	return v.readVolumes(ctx, nodes, work, leaving)
}

// spreads reports whether the scheduler spreads work. A token that may not ask
// gets Nomad's default, which is to pack.
func (v *View) spreads(ctx context.Context) (bool, error) {
	reply, _, err := get[api.SchedulerConfigurationResponse](ctx, v, "/v1/operator/scheduler/configuration", api.QueryOptions{})
	if forbidden(err) {
		return false, nil
	}
	return reply.SchedulerConfig != nil && reply.SchedulerConfig.SchedulerAlgorithm == api.SchedulerAlgorithmSpread, err
}
