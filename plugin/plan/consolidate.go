package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

const (
	// maxSpareTrials bounds how often one plan works the metric out again for a smaller node.
	maxSpareTrials = 8
	// metricLife is how long after the last query of needed_nodes a pool counts as scaled by that metric.
	metricLife = 10 * time.Minute
)

// consolidate replaces the members that have had a cheaper offer for node_idle_time, the largest saving first.
func (r *rollout) consolidate() {
	l := r.ledger
	l.plan.Overpriced = map[string]time.Time{}
	finder := newOfferFinder(l, r.placer)
	// queued is how the swaps that wait for their turn will change the on-demand instances.
	queued := zones.Tally{}
	for _, due := range r.dueSwaps(finder) {
		onDemand := maps.Clone(l.onDemand)
		for zone, change := range queued {
			onDemand[zone] += change
		}
		// An earlier swap may have left this member to hold the base.
		offer, found := finder.find(due.Member, r.shrinkTest(due.Member), onDemand)
		if !found {
			continue
		}
		step := l.step(offer.Member)
		step.Due = reason.Consolidate.Note("%s", offer.text(l.pool.Prices))
		r.try(offer.Member, offer.request)
		if step.PassedOver && step.Reason.Has(reason.AwaitsTurn) {
			step.QueuedSwap = &offer.launch
			if offer.Instance.Market == cloud.OnDemand && offer.launch.Market == cloud.Spot {
				queued[offer.Zone()]--
			}
		}
	}
	r.moveBaseToCheaper(finder)
}

// dueSwaps returns the swaps that have waited long enough, the largest saving first.
// It also records in the plan since when each member has had a cheaper offer of its own size.
func (r *rollout) dueSwaps(finder offerFinder) (due []cheaperOffer) {
	l := r.ledger
	pool := l.pool
	for _, m := range settled(l) {
		if _, found := finder.find(m, neverShrinks, l.onDemand); found {
			l.plan.Overpriced[m.ID()] = cmp.Or(pool.Overpriced[m.ID()], pool.Now)
		}
		if !swapIsDue(l, m) {
			continue
		}
		if offer, found := finder.find(m, r.shrinkTest(m), l.onDemand); found {
			due = append(due, offer)
		}
	}
	saving := func(o cheaperOffer) float64 {
		price, known := pool.Prices.Of(o.Instance.Offer())
		return lo.Ternary(known, price, 1) * (1 - o.ratio)
	}
	slices.SortStableFunc(due, func(a, b cheaperOffer) int { return cmp.Compare(saving(b), saving(a)) })
	return due
}

// swapIsDue reports whether m has been oversized or overpriced for node_idle_time. An overpriced member waits twice as
// long while the metric may yet remove it or find it a smaller size, so that its work moves only once.
func swapIsDue(l *ledger, m *roster.Member) bool {
	pool := l.pool
	overpriced := l.plan.Overpriced[m.ID()]
	oversized := pool.Metric.Oversized[m.ID()]
	if hasLasted(pool, oversized, pool.Spec.IdleTime) {
		return true
	}
	if followsMetric(pool) && (len(pool.Metric.Idle) > 0 || !oversized.IsZero()) {
		return hasLasted(pool, overpriced, 2*pool.Spec.IdleTime)
	}
	return hasLasted(pool, overpriced, pool.Spec.IdleTime)
}

func hasLasted(pool *roster.Roster, since time.Time, span time.Duration) bool {
	return !since.IsZero() && !pool.Within(since, span)
}

func followsMetric(pool *roster.Roster) bool { return pool.Within(pool.Metric.Asked, metricLife) }

// shrinkTest allows a smaller size as soon as the metric has found m oversized. A swap that is due for its price
// does not wait until m has been oversized for node_idle_time, since a second swap would then follow the first.
func (r *rollout) shrinkTest(m *roster.Member) sizeTest {
	pool := r.ledger.pool
	// With spare room to keep, swaps go one at a time, so that each is judged on the pool that the last has left.
	awaitsOtherSwap := pool.Spec.KeepsSpareRoom() && r.underWay > 0
	if !lo.HasKey(pool.Metric.Oversized, m.ID()) || !followsMetric(pool) || awaitsOtherSwap {
		return neverShrinks
	}
	return keepsAnswer(r.ledger, r.placer, m)
}

// sizeTrial is the question whether the pool would keep its spare room if a member had another size.
type sizeTrial struct {
	member *roster.Member
	size   nomad.Resources
}

// keepsAnswer returns a test that passes the sizes which m could have without the metric asking for more nodes.
func keepsAnswer(l *ledger, placer *placement.Placer, m *roster.Member) sizeTest {
	return func(size nomad.Resources) bool {
		switch {
		case !l.pool.Spec.KeepsSpareRoom() || l.pool.WorkUnseen().Set():
			return true
		case l.pool.Spec.Spare.Number > 0 && !m.Runs(movable):
			return false // An empty member is one of spare_nodes.
		}
		trial := sizeTrial{m, size}
		kept, tried := l.spareTrials[trial]
		if tried || len(l.spareTrials) >= maxSpareTrials {
			return kept
		}
		node := *m.Node
		node.Allocatable = size
		snap := *l.pool.Snapshot
		snap.Nodes = lo.Replace(snap.Nodes, m.Node, &node, 1)
		after := newLedger(roster.New(l.pool.Spec, &snap), l.shapes, Goal{})
		l.spareTrials[trial] = len(newGrowth(after, placer).demand(snap.Work).Needs) == 0
		return l.spareTrials[trial]
	}
}

// oversized returns the members for which a smaller instance would do, each with the time since when that is so.
// It is called only while the metric asks for the count that the pool has.
func oversized(l *ledger, placer *placement.Placer) map[string]time.Time {
	before := l.pool.Metric.Oversized
	members := lo.Filter(settled(l), func(m *roster.Member, _ int) bool {
		if l.pool.Spec.MaxSurge.Number <= 0 {
			return false
		}
		return !l.propose(m, reason.Consolidate).Blocker().Set()
	})
	// Only maxSpareTrials trials are made, so the members that are likeliest to be oversized come first.
	slices.SortStableFunc(members, func(a, b *roster.Member) int {
		return cmp.Or(
			roster.TrueFirst(lo.HasKey(before, a.ID()), lo.HasKey(before, b.ID())),
			a.Load.Compare(b.Load),
		)
	})

	found := map[string]time.Time{}
	finder := newOfferFinder(l, placer)
	for _, m := range members {
		offer, cheaper := finder.find(m, keepsAnswer(l, placer, m), l.onDemand)
		shrinks := func(instanceType string) bool { return smaller(finder.sizeOf(m, instanceType), m.Node.Allocatable) }
		if cheaper && slices.ContainsFunc(offer.launch.Types, shrinks) {
			found[m.ID()] = cmp.Or(before[m.ID()], l.pool.Now)
		}
	}
	return found
}
