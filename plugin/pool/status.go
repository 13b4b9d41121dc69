package pool

import (
	"context"
	"strings"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// statusSharing is how old a reading of the nodes may be for Status, which lets
// pools that tick together share one. No action rests on such a reading.
const statusSharing = time.Second

// Status is how a pool stands.
type Status struct {
	Ready bool
	// Why says why the pool is not ready.
	Why string
	// Plan is what upkeep would do, or nil if the pool could not be read.
	Plan *plan.Plan
}

// Status reads the pool, and starts upkeep in the background. It returns by the
// end of ctx. An outage is not an error: the agent would stop its policies.
func (p *Pool) Status(ctx context.Context, s spec.Spec) Status {
	goal := plan.Goal{Upkeep: p.notePolicy(s)}
	seen, err := observe(ctx, p.shared.clients(), s, nodesWithin(statusSharing))
	if err != nil {
		p.log.outageBegan(err)
		return Status{Why: err.Error()}
	}
	p.log.outageEnded()
	snap := p.snapshot(seen, time.Now())
	decided := plan.Decide(s, snap, goal)
	p.memory.noteNodes(decided, snap.Now)
	p.lastCount.Store(int64(decided.Count))
	p.log.warnings(decided)
	p.startUpkeep(s, snap, decided)

	switch {
	case decided.NotReady.Set():
		return Status{Why: decided.NotReady.Text(), Plan: decided}
	case !p.warmedUp(ctx):
		return Status{Why: "reading the cluster for the first time", Plan: decided}
	}
	return Status{Ready: true, Plan: decided}
}

// notePolicy reports whether upkeep may follow s.
func (p *Pool) notePolicy(s spec.Spec) bool {
	verdict := p.policies.note(s, time.Now())
	if verdict.changed {
		p.memory.forgetConfigRefusals()
	}
	if len(verdict.clash) > 0 {
		keys := strings.Join(verdict.clash, ",")
		p.log.once(p.log.Warn, keys, "two policies alternate on this pool, so upkeep has stopped; remove one, or give it its own aws_pool_name", "differing_keys", keys)
	}
	return !verdict.changed && len(verdict.clash) == 0
}

// warmedUp has the cluster's work read once, so that the first scale-in finds it
// cached. On a large cluster that outlasts a Status, so it runs on by itself.
func (p *Pool) warmedUp(ctx context.Context) bool {
	p.warmUp.Do(func() {
		p.spawn(func() {
			defer close(p.warm)
			ctx, cancel := context.WithTimeout(p.life, actionTimeout)
			defer cancel()
			if _, _, err := p.shared.clients().Cluster.Work(ctx); err != nil {
				p.log.Warn("cannot read the cluster's work, which scale-in needs", "error", err)
			}
		})
	})
	select {
	case <-p.warm:
		return true
	default:
	}
	select {
	case <-p.warm:
		return true
	case <-ctx.Done():
		return false
	}
}

// startUpkeep acts on a fresh reading, if the one that Status made shows a need.
func (p *Pool) startUpkeep(s spec.Spec, snap *roster.Snapshot, preview *plan.Plan) {
	if preview.NotReady.Reason == reason.WrongCluster || !p.upkeeping.CompareAndSwap(false, true) {
		return
	}
	p.spawn(func() {
		defer p.upkeeping.Store(false)
		ctx, cancel := context.WithTimeout(p.life, actionTimeout)
		defer cancel()
		fresh := p.pollNotices(ctx, snap)
		if !fresh && !preview.Changes() && !preview.NeedsWork && !preview.Unfinished() && !p.memory.hasUnsettled() {
			p.log.kept(preview)
			return
		}
		done, err := p.act(ctx, s, preview.Goal)
		if err != nil {
			p.log.once(p.log.Warn, "", "upkeep failed, and is tried again", "error", err)
		} else if !s.DryRun {
			p.writeTags(ctx, done.last)
		}
	})
}
