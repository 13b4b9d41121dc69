package plan

import (
	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/zones"
)

// baseLacks returns what each zone lacks of aws_on_demand_base. The base is no floor: a smaller pool is all on-demand.
func baseLacks(l *ledger) zones.Tally {
	return l.tally.Shortfall(l.pool.Spec.OnDemandBase, l.onDemand)
}

// holdsBase reports whether the base would be short without m, or less even.
func holdsBase(l *ledger, m *roster.Member) bool {
	if l.pool.Spec.OnDemandBase == 0 || m.Instance.Market != cloud.OnDemand {
		return false
	}
	after := l.without(m)
	base := l.pool.Spec.OnDemandBase
	return after.OnDemand.Total() < min(base, after.Tally.Total()) || after.Tally.Shortfall(base, after.OnDemand).Total() > baseLacks(l).Total()
}

// restoreBase replaces spot instances in the zones that lack some of the base, as when that has been raised.
func (r *rollout) restoreBase() {
	l := r.ledger
	if baseLacks(l).Total() == 0 {
		return
	}
	queue, blocked := newQueue(l, l.pool.Where(l.undisturbed)), map[string]bool{}
	for m := queue.pop(); m != nil; m = queue.pop() {
		if m.Instance.Market != cloud.Spot || blocked[m.Zone()] || baseLacks(l)[m.Zone()] == 0 {
			continue
		}
		request := successorIn(l, m, m.Zone())
		if !l.pool.Lists(m.Zone()) {
			// Nothing is launched in a zone that the policy has dropped, so another takes its share.
			if l.onDemand.Total() >= l.pool.Spec.OnDemandBase {
				continue
			}
			request.Zones = successorZones(l, m)
		}
		request.Market = cloud.OnDemand
		l.step(m).Due = reason.OnDemandBase.Note("%s lacks its share of aws_on_demand_base, which is %d", m.Zone(), l.pool.Spec.OnDemandBase)
		r.try(m, request)
		blocked[m.Zone()] = r.stopped(m)
	}
}
