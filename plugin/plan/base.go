package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/zones"
)

// maxBaseRatio is the most that a member may cost on demand, as a share of another member's price, to take that
// member's place in aws_on_demand_base. The trade takes two replacements, so it has to halve the price. The ratio is a
// little over a half because list prices are rounded.
const maxBaseRatio = 0.51

// baseShortfall returns how many on-demand instances each zone lacks for its share of aws_on_demand_base.
// The base does not grow the pool: a pool that is smaller than its base is all on-demand.
func baseShortfall(l *ledger) zones.Tally {
	return l.tally.Shortfall(l.pool.Spec.OnDemandBase, l.onDemand)
}

// holdsBase reports whether the base would be short without m, or less even.
func holdsBase(l *ledger, m *roster.Member) bool {
	if l.pool.Spec.OnDemandBase == 0 || m.Instance.Market != cloud.OnDemand {
		return false
	}
	after := l.without(m)
	base := l.pool.Spec.OnDemandBase
	tooFew := after.OnDemand.Total() < min(base, after.Tally.Total())
	return tooFew || after.Tally.Shortfall(base, after.OnDemand).Total() > baseShortfall(l).Total()
}

// restoreBase replaces spot instances in the zones that lack their share of aws_on_demand_base.
// That happens, for example, after an operator has raised the base.
func (r *rollout) restoreBase() {
	l := r.ledger
	if baseShortfall(l).Total() == 0 {
		return
	}
	blocked := map[string]bool{}
	inRemovalOrder := newQueue(l, l.pool.Where(l.undisturbed)).all()
	for _, m := range cheapestOnDemandFirst(l, inRemovalOrder) {
		if m.Instance.Market != cloud.Spot || blocked[m.Zone()] || baseShortfall(l)[m.Zone()] == 0 {
			continue
		}
		request := successorIn(l, m, m.Zone())
		if !l.pool.HasZone(m.Zone()) {
			// Nothing is launched in a zone that the policy has dropped, so another zone takes its share.
			if l.onDemand.Total() >= l.pool.Spec.OnDemandBase {
				continue
			}
			request.Zones = successorZones(l, m)
		}
		request.Market = cloud.OnDemand
		l.step(m).Due = reason.OnDemandBase.Note("%s lacks its share of aws_on_demand_base, which is %d",
			m.Zone(), l.pool.Spec.OnDemandBase)
		r.try(m, request)
		blocked[m.Zone()] = r.stopped(m)
	}
}

// onDemandRatio returns the on-demand price of a's type divided by that of b's type, or 1 if that is not known.
func onDemandRatio(l *ledger, a, b *roster.Member) float64 {
	onDemand := func(m *roster.Member) cloud.Offer {
		return cloud.Offer{Type: m.Instance.Type, Market: cloud.OnDemand}
	}
	ratio, known := l.pool.Prices.Ratio(onDemand(a), onDemand(b))
	return lo.Ternary(known, ratio, 1)
}

func cheapestOnDemandFirst(l *ledger, members []*roster.Member) []*roster.Member {
	return slices.SortedStableFunc(slices.Values(members), func(a, b *roster.Member) int {
		return cmp.Compare(onDemandRatio(l, a, b), 1)
	})
}

// mayLeaveBase returns the on-demand members that no capacity reservation or protection keeps from going to spot.
// The most expensive member comes first.
func mayLeaveBase(l *ledger) []*roster.Member {
	members := lo.Filter(settled(l), func(m *roster.Member, _ int) bool {
		kept := m.Instance.Reserved || m.Node.Protected || len(m.ProtectedBy) > 0
		return m.Instance.Market == cloud.OnDemand && !kept
	})
	members = cheapestOnDemandFirst(l, members)
	slices.Reverse(members)
	return members
}

// baseKeepers returns the members that the base needs once all more expensive members have left it.
func baseKeepers(l *ledger) map[*roster.Member]bool {
	base := l.pool.Spec.OnDemandBase
	if base == 0 {
		return nil
	}
	lacking := baseShortfall(l).Total()
	canSpare := func(onDemand zones.Tally, m *roster.Member) bool {
		return l.tally.Shortfall(base, onDemand.With(m.Zone(), -1)).Total() <= lacking
	}

	keepers := map[*roster.Member]bool{}
	// Members of one price do not count against each other, so that any of them can go first.
	// left is the on-demand tally after all earlier members have gone, and leftByDearer after only the dearer ones.
	left := l.onDemand
	leftByDearer := l.onDemand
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

// moveBaseToCheaper makes a small spot member on-demand, if that frees a member of twice its price from the base.
// Consolidation then takes the dearer member to spot. The trade waits until no other replacement is under way,
// since that replacement may change which two members are best to trade.
func (r *rollout) moveBaseToCheaper(finder offerFinder) {
	l := r.ledger
	base := l.pool.Spec.OnDemandBase
	if base == 0 || r.underWay > 0 || l.onDemand.Total() != base {
		return
	}
	preferred := lo.FirstOrEmpty(r.placer.Menu().Markets())
	if preferred != cloud.Spot {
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

// takeOverBase replaces cheap with an on-demand instance of its type, once the trade has paid for node_idle_time.
func (r *rollout) takeOverBase(cheap, dear *roster.Member) {
	l := r.ledger
	since := cmp.Or(l.pool.Overpriced[cheap.ID()], l.pool.Now)
	l.plan.Overpriced[cheap.ID()] = since
	if !hasLasted(l.pool, since, l.pool.Spec.IdleTime) || r.stopped(cheap) {
		return
	}
	// The first replacement costs money, so it is made only if nothing blocks the replacement of either member.
	for _, m := range []*roster.Member{dear, cheap} {
		if blocker := l.propose(m, reason.Consolidate).Blocker(); blocker.Set() {
			l.putOff(blocker)
			return
		}
	}
	request := successorIn(l, cheap, cheap.Zone()).Only(ofTypes([]string{cheap.Instance.Type}))
	request.Market = cloud.OnDemand
	step := l.step(cheap)
	step.Due = reason.OnDemandBase.Note(
		"%s costs less than %s to keep on-demand, so it takes that place in aws_on_demand_base",
		cheap.Instance.Type, dear.Instance.Type)
	r.try(cheap, request)
	if step.PassedOver {
		// The trade only saves money, so a member that cannot make it is not shown as due.
		step.Due = reason.Note{}
		step.PassedOver = false
		step.Note = cheap.Condition
	}
}
