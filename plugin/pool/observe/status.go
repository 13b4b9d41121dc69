package observe

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// ForStatus reads what a count needs, and returns by the end of ctx. The nodes and the targets
// may be from a reading that another pool has just begun, so no write may rest on them.
func (o *Observer) ForStatus(ctx context.Context, s spec.Spec, f roster.Freshness) (roster.Observation, error) {
	var seen roster.Observation
	warm := o.shared.warm.Load()
	var fill backend.Fill
	var backendErr, nomadErr error
	var reads conc.WaitGroup
	reads.Go(func() { fill, backendErr = o.readBackend(ctx, s, f) })
	reads.Go(func() {
		seen.TargetGroups = o.shared.readTargetGroups(ctx, s.TargetGroups, f.Listing.Add(-plan.SharedReadLife))
	})
	reads.Go(func() { o.shared.readServers(ctx, s, f.Settings, &seen) })
	reads.Go(func() { seen.SpareJobs = o.shared.readSpareJobs(ctx, s, f.Settings) })
	seen.Nodes, nomadErr = o.readNodes(ctx, f.Listing, warm)
	reads.Wait()
	if backendErr != nil {
		return seen, backendErr
	}
	o.accept(ctx, &seen, fill, true)
	o.shared.readAttached(ctx, &seen, f.Listing.Add(-plan.SharedReadLife))

	// Until the cluster has been read once, the nodes are read without their details.
	// That is enough only if each instance's tag names a node that takes work.
	if nomadErr == nil && !warm && !allServe(seen) {
		seen.Nodes, nomadErr = o.readNodes(ctx, f.Listing, true)
	}
	if nomadErr != nil {
		return seen, nomadErr
	}

	// Until the cluster has been read once, the count does not wait for the protectors.
	wait := briefWait
	if !o.shared.warm.Load() {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	o.followProtectors(ctx, s, seen, f.Listing)
	return seen, nil
}

// readNodes reads Nomad's list of nodes, and with withDetails each node's own record too.
func (o *Observer) readNodes(ctx context.Context, notBefore time.Time, withDetails bool) ([]*nomad.Node, error) {
	nodes := &o.nodeList
	if withDetails {
		nodes = &o.nodes
	}
	read := nodes.get(ctx, o.shared.tasks, notBefore, func(ctx context.Context) ([]*nomad.Node, error) {
		if withDetails {
			return o.shared.clients().Cluster.Nodes(ctx, plan.SharedReadLife)
		}
		return o.shared.clients().Cluster.NodeList(ctx, plan.SharedReadLife)
	})
	if read.err != nil {
		return nil, fmt.Errorf("list the nodes: %w", read.err)
	}
	return read.value, nil
}

// allServe reports whether every live instance has a node that takes work.
func allServe(seen roster.Observation) bool {
	nodeOf := scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	return !slices.ContainsFunc(seen.Instances, func(i cloud.Instance) bool {
		return !i.State.Gone() && (nodeOf[i.ID] == nil || !nodeOf[i.ID].TakesWork())
	})
}
