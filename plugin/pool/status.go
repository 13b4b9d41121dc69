package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

const (
	// statusSharing is how old a reading of the nodes may be for Status, which lets
	// pools that tick together share one. No write rests on such a reading.
	statusSharing = time.Second
	// Status reads the template and the subnets anew after this many calls, or this long.
	settingsCalls, settingsLife = 6, time.Minute
	// A policy is taken to be gone when no Status has come for this many times the time
	// that one is given, which the agent derives from its evaluation interval.
	leaseFactor, minLease = 4, 10 * time.Second
)

// Status is how a pool stands.
type Status struct {
	Ready bool
	// Why says why the pool is not ready.
	Why string
	// Plan is what upkeep would do, or nil if the pool could not be read.
	Plan *plan.Plan
}

// Status reads the pool, and wakes its loop for upkeep. It returns by the end of
// ctx. An outage is not an error: the agent would stop its policies.
func (p *Pool) Status(ctx context.Context, s spec.Spec) Status {
	now := time.Now()
	verdict := p.memory.notePolicy(s, now)
	if keys := strings.Join(verdict.clash, ","); keys != "" {
		p.log.once(p.log.Warn, keys, "two policies alternate on this pool, so upkeep has stopped; remove one, or give it its own aws_pool_name", "differing_keys", keys)
	}
	deadline, _ := ctx.Deadline()
	// The watch goes on through an outage of the listing, with the instances that it last saw.
	defer p.shared.notices.start()
	lease := now.Add(max(leaseFactor*deadline.Sub(now), minLease))
	defer p.shared.notices.watch(p, verdict.sinceLast, lease)

	seen, err := p.observeForStatus(ctx, s, freshness{listing: now, settings: now.Add(-min(verdict.sinceLast*settingsCalls, settingsLife))})
	if p.latest.Store(&lastStatus{spec: s, seen: seen, err: err, at: now, lease: lease}); err != nil {
		p.log.outageBegan(err)
		p.vitals.preview.Store(nil)
		return Status{Why: err.Error()}
	}
	p.log.outageEnded()
	defer p.shared.warmUp()
	// The first count waits for nothing that it can do without.
	brief, cancel := context.WithTimeout(ctx, lo.Ternary(p.shared.warm.Load(), briefWait, 0))
	defer cancel()
	p.followProtectors(brief, seen, now)
	if s.LowestPrice || s.Consolidate {
		p.shared.followPrices(s, seen)
	}
	snap := p.snapshot(seen, now)
	preview := plan.Decide(s, snap, plan.Goal{Upkeep: !verdict.changed && len(verdict.clash) == 0})
	p.remember(s, snap, preview)
	p.vitals.preview.Store(preview)
	p.told.Store(&preview.Count)
	p.log.warnings(preview)
	if preview.NotReady.Reason != reason.WrongCluster {
		select {
		case p.ticks <- tick{s, preview}:
		case <-p.shared.life.Done():
		}
	}
	if preview.NotReady.Set() {
		return Status{Why: preview.NotReady.Text(), Plan: preview}
	}
	return Status{Ready: true, Plan: preview}
}

// observeForStatus reads what a count needs. Until the cluster has been read once, that is
// only the list of nodes, if each instance's tag names one that takes work.
func (p *Pool) observeForStatus(ctx context.Context, s spec.Spec, f freshness) (*roster.Snapshot, error) {
	seen, warm := &roster.Snapshot{}, p.shared.warm.Load()
	readNodes := func(r *reading[[]*nomad.Node], read func(Cluster, context.Context, time.Duration) ([]*nomad.Node, error)) (err error) {
		seen.Nodes, err = r.get(ctx, p.shared, f.listing, func(ctx context.Context) ([]*nomad.Node, error) {
			return read(p.shared.clients().Cluster, ctx, statusSharing)
		})
		if err != nil {
			return fmt.Errorf("list the nodes: %w", err)
		}
		return nil
	}
	var backendErr, nomadErr error
	var reads conc.WaitGroup
	reads.Go(func() { backendErr = p.backend(s).observe(ctx, f, seen) })
	reads.Go(func() { seen.TargetGroups = p.observeTargetGroups(ctx, s.TargetGroups, f.listing.Add(-statusSharing)) })
	if warm {
		nomadErr = readNodes(&p.nodes, Cluster.Nodes)
	} else {
		nomadErr = readNodes(&p.nodeList, Cluster.NodeList)
	}
	if reads.Wait(); backendErr == nil && nomadErr == nil && !warm && !allServe(seen) {
		nomadErr = readNodes(&p.nodes, Cluster.Nodes)
	}
	return seen, cmp.Or(backendErr, nomadErr)
}

func allServe(seen *roster.Snapshot) bool {
	nodeOf := scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	return !slices.ContainsFunc(seen.Instances, func(i cloud.Instance) bool {
		return !i.State.Gone() && (nodeOf[i.ID] == nil || !nodeOf[i.ID].TakesWork())
	})
}

// remember keeps what later snapshots need to know of this one.
func (p *Pool) remember(s spec.Spec, snap *roster.Snapshot, decided *plan.Plan) {
	if !s.DryRun {
		p.shared.arrivals.post(p, decided.Arrivals, snap.Now)
	}
	p.memory.noteNodes(decided, snap.Now)
	p.shared.notices.track(p, p.backend(s).watched(snap.Instances))
}
