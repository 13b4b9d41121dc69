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

// WithOutline adds a cheap guess at the cluster's work to what a Status read at a time.
func (o *Observer) WithOutline(ctx context.Context, seen roster.Observation, at time.Time) (roster.Observation, error) {
	shared := o.shared
	read := shared.outline.get(ctx, shared.tasks, at.Add(-plan.Sharing/2), func(ctx context.Context) (c clusterWork, err error) {
		c.work, err = shared.clients().Cluster.Outline(ctx)
		return c, err
	})
	seen.Work = read.value.work
	return seen, read.err
}

// WithWork adds the cluster's work to an observation. One reading serves the metric and the gauges of all pools.
func (o *Observer) WithWork(ctx context.Context, seen roster.Observation, notBefore time.Time) (roster.Observation, error) {
	shared := o.shared
	read := shared.work.get(ctx, shared.tasks, notBefore, func(ctx context.Context) (c clusterWork, err error) {
		c.nodes, c.work, err = shared.clients().Cluster.Work(ctx)
		return c, err
	})
	if read.err != nil {
		seen.WorkFault = read.err.Error()
		return seen, read.err
	}
	seen.Nodes, seen.Work = read.value.nodes, read.value.work
	return seen, nil
}

// ForMetric adds to what a Status read at a time the cluster's work, and what has run on the nodes that were idle.
func (o *Observer) ForMetric(ctx context.Context, s spec.Spec, status roster.Observation, at time.Time, idle map[string]roster.Idle) (roster.Observation, error) {
	seen, err := o.WithWork(ctx, status, at)
	if err != nil {
		return seen, fmt.Errorf("read the cluster's work: %w", err)
	}
	o.followProtectors(ctx, s, status, at)

	since, nodeOf := map[string]uint64{}, scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	for id, was := range idle {
		if n := nodeOf[id]; n != nil {
			since[n.ID] = was.Index
		}
	}
	if len(since) == 0 {
		return seen, nil
	}
	ran := o.ran.get(ctx, o.shared.tasks, at, func(ctx context.Context) (*nomad.Work, error) {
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
