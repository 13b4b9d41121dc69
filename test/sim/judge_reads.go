package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool"
)

// judgeCounting checks that Status has a count as long as it can list instances and nodes, whatever else fails.
func (p *process) judgeCounting(s pool.Status) {
	if s.Plan != nil {
		p.lastCount = p.now
	} else if p.seesThePool(2*p.interval+2*slowListing) && p.since(p.lastCount) > p.interval*5/2 {
		p.breaks(failsAlone, "", "%s has no count: %s", p, s.Why)
	}
	for _, t := range []trouble{templateUnread, subnetsHang, listingSlow, allocsHang} {
		if s.Ready && p.hasSuffered(t, time.Minute) {
			p.seen["ready while "+string(t)]++
		}
	}
}

// judgeGrowth checks that a scale-out does not wait for a read of the cluster's work, which it does not need. It does
// need the subnets, and a read of those that has begun to hang outlasts its trouble.
func (p *process) judgeGrowth(began time.Time) {
	took := p.since(began)
	slowed := p.slow != 0 || p.troubledWithin(took, throttled, listingSlow) || p.troubledWithin(took+hang, subnetsHang)
	if took > hang*2/3 && !slowed && p.seesThePool(took+time.Minute) {
		p.breaks(failsAlone, "", "%s takes %s over a scale-out", p, took)
	}
}

// judgeReclaim checks that a spot instance has been drained by the end of its notice.
func (w *world) judgeReclaim(i *instance) {
	const span = 5 * time.Minute
	n := i.node
	if !w.watchedFor(span) || i.notice == nil || n == nil || !i.ours() || i.State != cloud.Running {
		return
	}
	if w.since(i.Launched) < span || w.since(i.changedByOperator) < span || w.suffers(nodeUnread(n)) {
		return
	}
	deploying := slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job.deployment != nil })
	changed := slices.ContainsFunc(n.changes, func(c change) bool { return w.since(c.at) < span })
	w.seen["reclaim judged"]++
	if n.takesWork() && !deploying && !changed {
		w.breaks(failsAlone, i.ID, "EC2 takes %s, and its notice led to no drain", i.ID)
	}
}

// judgeUnread checks that the plugin does not choose to drain a node with a job that it cannot read.
func (p *process) judgeUnread(n *node) {
	for _, a := range n.allocs {
		if a.Wanted() && p.hasSuffered(jobUnread(a.job), longestAction) && p.since(a.Created) > longestAction {
			p.breaks(waitsIfBlind, n.instance.ID, "%s drains %s, although job %s cannot be read",
				p, n.instance.ID, a.job.id)
		}
	}
}
