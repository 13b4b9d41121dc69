package observe

import (
	"context"
	"fmt"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// WithOutline adds a cheap approximation of the cluster's work to what a Status read at statusAt.
func (o *Observer) WithOutline(
	ctx context.Context, seen roster.Observation, statusAt time.Time,
) (roster.Observation, error) {
	shared := o.shared
	notBefore := statusAt.Add(-plan.SharedReadLife / 2)
	read := shared.outline.get(ctx, shared.tasks, notBefore, func(ctx context.Context) (clusterWork, error) {
		work, err := shared.clients().Cluster.Outline(ctx)
		return clusterWork{work: work}, err
	})
	seen.Work = read.value.work
	return seen, read.err
}

// WithWork adds the cluster's work to an observation. One reading serves the metric and the gauges of all pools.
func (o *Observer) WithWork(
	ctx context.Context, seen roster.Observation, notBefore time.Time,
) (roster.Observation, error) {
	shared := o.shared
	read := shared.work.get(ctx, shared.tasks, notBefore, func(ctx context.Context) (clusterWork, error) {
		nodes, work, err := shared.clients().Cluster.Work(ctx)
		return clusterWork{nodes: nodes, work: work}, err
	})
	if read.err != nil {
		seen.WorkFault = read.err.Error()
		return seen, read.err
	}
	seen.Nodes = read.value.nodes
	seen.Work = read.value.work
	return seen, nil
}

// ForMetric adds two things to what a Status read at statusAt: the cluster's work, and what has since run on
// the nodes that were idle. The map idle is by instance ID.
func (o *Observer) ForMetric(
	ctx context.Context, s spec.Spec, status roster.Observation, statusAt time.Time, idle map[string]roster.Idle,
) (roster.Observation, error) {
	seen, err := o.WithWork(ctx, status, statusAt)
	if err != nil {
		return seen, fmt.Errorf("read the cluster's work: %w", err)
	}
	o.followProtectors(ctx, s, status, statusAt)

	nodeOf := scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	since := map[string]uint64{}
	for id, was := range idle {
		if n := nodeOf[id]; n != nil {
			since[n.ID] = was.Index
		}
	}
	if len(since) == 0 {
		return seen, nil
	}
	ran := o.ran.get(ctx, o.shared.tasks, statusAt, func(ctx context.Context) (*nomad.Work, error) {
		return o.shared.clients().Cluster.RanOn(ctx, since)
	})
	if ran.err != nil {
		// No node can then be said to have stayed idle, and the pool can still grow.
		seen.RanFault = ran.err.Error()
	} else {
		seen.Ran = ran.value
	}
	return seen, nil
}
