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
// may be from a reading that another pool has just begun, so no write rests on them.
func (o *Observer) ForStatus(ctx context.Context, s spec.Spec, f roster.Freshness) (seen roster.Observation, err error) {
	warm := o.shared.warm.Load()
	var fill backend.Fill
	var backendErr, nomadErr error
	var reads conc.WaitGroup
	reads.Go(func() { fill, backendErr = o.readBackend(ctx, s, f) })
	reads.Go(func() {
		seen.TargetGroups = o.shared.readTargetGroups(ctx, s.TargetGroups, f.Listing.Add(-plan.Sharing))
	})
	reads.Go(func() { o.shared.readServers(ctx, s, f.Settings, &seen) })
	reads.Go(func() { seen.SpareJobs = o.shared.readSpareJobs(ctx, s, f.Settings) })
	seen.Nodes, nomadErr = o.readNodes(ctx, f.Listing, warm)
	reads.Wait()
	if backendErr != nil {
		return seen, backendErr
	}
	o.accept(ctx, &seen, fill, true)
	o.shared.readAttached(ctx, &seen, f.Listing.Add(-plan.Sharing))

	// Until the cluster has been read once, the list alone will do if each instance's tag names a node that takes work.
	if nomadErr == nil && !warm && !allServe(seen) {
		seen.Nodes, nomadErr = o.readNodes(ctx, f.Listing, true)
	}
	if nomadErr != nil {
		return seen, nomadErr
	}

	// The first count waits for nothing that it can do without.
	wait := briefWait
	if !o.shared.warm.Load() {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	o.followProtectors(ctx, s, seen, f.Listing)
	return seen, nil
}

// WarmUp has the whole cluster read once, in the background.
func (s *Shared) WarmUp() { s.warmUp() }

func (o *Observer) readNodes(ctx context.Context, notBefore time.Time, withDetails bool) ([]*nomad.Node, error) {
	nodes := &o.nodeList
	if withDetails {
		nodes = &o.nodes
	}
	read := nodes.get(ctx, o.shared.tasks, notBefore, func(ctx context.Context) ([]*nomad.Node, error) {
		if withDetails {
			return o.shared.clients().Cluster.Nodes(ctx, plan.Sharing)
		}
		return o.shared.clients().Cluster.NodeList(ctx, plan.Sharing)
	})
	if read.err != nil {
		return nil, fmt.Errorf("list the nodes: %w", read.err)
	}
	return read.value, nil
}

func allServe(seen roster.Observation) bool {
	nodeOf := scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	return !slices.ContainsFunc(seen.Instances, func(i cloud.Instance) bool {
		return !i.State.Gone() && (nodeOf[i.ID] == nil || !nodeOf[i.ID].TakesWork())
	})
}
