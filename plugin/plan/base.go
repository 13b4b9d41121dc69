package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/zones"
)

// maxBaseRatio is the most that a member may cost on demand, as a share of another's price, to take that one's place in the base.
// The trade takes two moves. It is a little over a half, since list prices are rounded.
const maxBaseRatio = 0.51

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
	blocked := map[string]bool{}
	for _, m := range cheapestOnDemandFirst(l, newQueue(l, l.pool.Where(l.undisturbed)).all()) {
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

// onDemandRatio returns what a's type costs on demand for each unit that b's does, or 1 if that is not known.
func onDemandRatio(l *ledger, a, b *roster.Member) float64 {
	onDemand := func(m *roster.Member) cloud.Offer { return cloud.Offer{Type: m.Instance.Type, Market: cloud.OnDemand} }
	ratio, known := l.pool.Prices.Ratio(onDemand(a), onDemand(b))
	return lo.Ternary(known, ratio, 1)
}

func cheapestOnDemandFirst(l *ledger, members []*roster.Member) []*roster.Member {
	return slices.SortedStableFunc(slices.Values(members), func(a, b *roster.Member) int {
		return cmp.Compare(onDemandRatio(l, a, b), 1)
	})
}

// mayLeaveBase returns the on-demand members that could become spot for all that is known to last, the dearest first.
func mayLeaveBase(l *ledger) []*roster.Member {
	members := lo.Filter(settled(l), func(m *roster.Member, _ int) bool {
		kept := m.Instance.Reserved || m.Node.Protected || len(m.ProtectedBy) > 0
		return m.Instance.Market == cloud.OnDemand && !kept
	})
	members = cheapestOnDemandFirst(l, members)
	slices.Reverse(members)
	return members
}

// baseKeepers returns the members that the base needs once all dearer ones have left it.
func baseKeepers(l *ledger) map[*roster.Member]bool {
	base := l.pool.Spec.OnDemandBase
	if base == 0 {
		return nil
	}
	lacking := baseLacks(l).Total()
	canSpare := func(onDemand zones.Tally, m *roster.Member) bool {
		return l.tally.Shortfall(base, onDemand.With(m.Zone(), -1)).Total() <= lacking
	}

	keepers := map[*roster.Member]bool{}
	// Members of one price do not count against each other, so that any of them can go first.
	left, leftByDearer := l.onDemand, l.onDemand
	members := mayLeaveBase(l)
	for i, m := range members {
		if i > 0 && onDemandRatio(l, m, members[i-1]) < 1 {
			leftByDearer = left
		}
		keepers[m] = !canSpare(leftByDearer, m)
		if canSpare(left, m) {
			left = left.With(m.Zone(), -1)
		}
	}
	return keepers
}

// moveBaseToCheaper makes a small spot member on-demand, where that frees a member of twice its price from the base.
// Consolidation then takes the dearer member to spot. It waits for any other swap, which may change the choice.
func (r *rollout) moveBaseToCheaper(finder offerFinder) {
	l, base := r.ledger, r.ledger.pool.Spec.OnDemandBase
	if base == 0 || r.underWay > 0 || l.onDemand.Total() != base || lo.FirstOrEmpty(r.placer.Menu().Markets()) != cloud.Spot {
		return
	}
	onSpot := lo.Filter(settled(l), func(m *roster.Member, _ int) bool { return m.Instance.Market == cloud.Spot })
	onSpot = cheapestOnDemandFirst(l, onSpot)
	for _, dear := range mayLeaveBase(l) {
		for _, cheap := range onSpot {
			if onDemandRatio(l, cheap, dear) > maxBaseRatio {
				break
			}
			if couldTradePlaces(finder, dear, cheap) {
				r.takeOverBase(cheap, dear)
				return
			}
		}
	}
}

// couldTradePlaces reports whether dear could go to spot, if cheap were on-demand.
func couldTradePlaces(finder offerFinder, dear, cheap *roster.Member) bool {
	finder.baseKeepers = nil
	offer, found := finder.find(dear, neverShrinks, finder.ledger.onDemand.With(cheap.Zone(), 1))
	return found && offer.launch.Market == cloud.Spot
}

func (r *rollout) takeOverBase(cheap, dear *roster.Member) {
	l := r.ledger
	since := cmp.Or(l.pool.Overpriced[cheap.ID()], l.pool.Now)
	l.plan.Overpriced[cheap.ID()] = since
	if !hasLasted(l.pool, since, l.pool.Spec.IdleTime) || r.stopped(cheap) {
		return
	}
	// The first move costs money, so it is made only if nothing is in the way of either.
	for _, m := range []*roster.Member{dear, cheap} {
		if blocker := removal.Propose(l.setting(m), m, reason.Consolidate).Blocker(); blocker.Set() {
			l.putOff(blocker)
			return
		}
	}
	request := successorIn(l, cheap, cheap.Zone()).Only(ofTypes([]string{cheap.Instance.Type}))
	request.Market = cloud.OnDemand
	step := l.step(cheap)
	step.Due = reason.OnDemandBase.Note("%s costs less than %s to keep on-demand, so it takes that place in aws_on_demand_base", cheap.Instance.Type, dear.Instance.Type)
	r.try(cheap, request)
	if step.PassedOver {
		step.Due, step.PassedOver, step.Note = reason.Note{}, false, cheap.Condition
	}
}
