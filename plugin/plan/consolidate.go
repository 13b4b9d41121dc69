package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// leastSaving is the share of its price that a replacement has to save.
	leastSaving = 0.1
	// Types of one size differ this far, mostly by their clocks.
	sameCPU, sameMemory = 0.75, 0.9
	// maxSpareTrials bounds how often one plan works the metric out again for a smaller node.
	maxSpareTrials = 8
	// metricLife is how long after its last query a pool counts as scaled by the metric.
	metricLife = 10 * time.Minute
)

// cheaperOffer is a cheaper instance for one member.
type cheaperOffer struct {
	*roster.Member
	request placement.Request
	// ratio is the most that it costs of the member's price.
	ratio float64
	first cloud.Launch
}

func smaller(a, b nomad.Resources) bool {
	return float64(a.CPU) < sameCPU*float64(b.CPU) || float64(a.MemoryMB) < sameMemory*float64(b.MemoryMB)
}

// sizeAfter returns what m's successor of a type would offer, which is nothing if that is not known.
func sizeAfter(l *ledger, placer *placement.Placer, m *roster.Member, zone, instanceType string) nomad.Resources {
	if instanceType == m.Instance.Type {
		return m.Node.Allocatable
	}
	return l.shapes.Of(placer.Menu().Template.Source, cloud.Offer{Zone: zone, Type: instanceType}).Node.Allocatable
}

// fewerDevices reports whether m has GPUs or other devices that a successor of the type would lack.
// Nomad knows only of those that have a plugin, so EC2 is asked too.
func fewerDevices(l *ledger, placer *placement.Placer, m *roster.Member, instanceType string) bool {
	count := func(n *nomad.Node) int {
		return lo.SumBy(n.Devices, func(d nomad.DeviceGroup) int { return len(d.Healthy) })
	}
	if instanceType == m.Instance.Type {
		return false
	}
	return l.shapes.GPUs(instanceType) < l.shapes.GPUs(m.Instance.Type) ||
		count(m.Node) > 0 && count(l.shapes.Of(placer.Menu().Template.Source, cloud.Offer{Zone: m.Zone(), Type: instanceType}).Node) < count(m.Node)
}

func noLarger(l *ledger, placer *placement.Placer, m *roster.Member) func(cloud.Offer) bool {
	return func(offer cloud.Offer) bool {
		size := sizeAfter(l, placer, m, offer.Zone, offer.Type)
		return size.MemoryMB > 0 && !smaller(m.Node.Allocatable, size)
	}
}

// findCheaper looks in m's own zone, in the markets that the policy prefers to m's and then in that. Every type
// that it offers has room for all of m's work. Spot is given up only for a smaller size: the cheapest pool
// of one size is the one that EC2 takes back first. Leaving a capacity reservation saves nothing.
func findCheaper(l *ledger, placer *placement.Placer, m *roster.Member, mayShrink func(nomad.Resources) bool) (cheaperOffer, bool) {
	if m.Instance.Reserved {
		return cheaperOffer{}, false
	}
	request, used, markets := successorIn(l, m, m.Zone()), usedBy(m), placer.Menu().Markets()
	if own := slices.Index(markets, m.Instance.Market); placer.FillsBase(request, m.Zone()) {
		markets = []cloud.Market{cloud.OnDemand}
	} else if own >= 0 {
		markets = markets[:own+1]
	}
	for _, request.Market = range markets {
		ratio := func(instanceType string) float64 {
			ratio, known := l.pool.Prices.Ratio(cloud.Offer{Zone: m.Zone(), Type: instanceType, Market: request.Market}, m.Instance.Offer())
			return lo.Ternary(known, ratio, 1)
		}
		types := lo.Filter(placer.Menu().Types(), func(t string, _ int) bool {
			if ratio(t) > 1-leastSaving || fewerDevices(l, placer, m, t) {
				return false
			}
			size := sizeAfter(l, placer, m, m.Zone(), t)
			if smaller(size, m.Node.Allocatable) {
				return size.MemoryMB > 0 && used.Within(size) && mayShrink(size) && (m.Instance.Market != cloud.Spot || !smaller(m.Node.Allocatable, size))
			}
			return used.Within(size) && m.Instance.Market != cloud.Spot
		})
		request := request.Only(func(offer cloud.Offer) bool { return slices.Contains(types, offer.Type) })
		if launch, _ := placer.Place(request); launch != nil && (launch.Market != cloud.Spot || slices.Contains(placer.Healthy(), m.Zone())) {
			return cheaperOffer{m, request, lo.Max(lo.Map(launch.Types, func(t string, _ int) float64 { return ratio(t) })), *launch}, true
		}
	}
	return cheaperOffer{}, false
}

func never(nomad.Resources) bool { return false }

// consolidate replaces the members that have had a cheaper offer for node_idle_time, the best first.
func (r *rollout) consolidate() {
	l, pool := r.ledger, r.ledger.pool
	l.plan.Overpriced = map[string]time.Time{}
	ripe := func(since time.Time) bool { return !since.IsZero() && !pool.Within(since, pool.Spec.IdleTime) }
	shrinking := func(m *roster.Member) func(nomad.Resources) bool {
		// With spare_nodes, each swap is judged on the pool that the last has left.
		if !ripe(pool.Metric.Oversized[m.ID()]) || !pool.Within(pool.Metric.Asked, metricLife) || pool.Spec.Spare.Number > 0 && r.underWay > 0 {
			return never
		}
		return keepsAnswer(l, r.placer, m)
	}
	var due []cheaperOffer
	for _, m := range settled(l) {
		if _, found := findCheaper(l, r.placer, m, never); found {
			l.plan.Overpriced[m.ID()] = cmp.Or(pool.Overpriced[m.ID()], pool.Now)
		}
		if ripe(l.plan.Overpriced[m.ID()]) || ripe(pool.Metric.Oversized[m.ID()]) {
			if b, found := findCheaper(l, r.placer, m, shrinking(m)); found {
				due = append(due, b)
			}
		}
	}
	slices.SortStableFunc(due, func(a, b cheaperOffer) int { return cmp.Compare(a.ratio, b.ratio) })
	for _, b := range due {
		// An earlier swap may have left this member to hold the base.
		if b, found := findCheaper(l, r.placer, b.Member, shrinking(b.Member)); found {
			l.step(b.Member).Due = reason.Consolidate.Note("it is %s %s, and %s", b.Instance.Market, b.Instance.Type, b.text(pool.Prices))
			r.try(b.Member, b.request)
		}
	}
}

func (b cheaperOffer) text(prices cloud.Prices) string {
	offers := append(lo.Map(b.first.Types, func(t string, _ int) cloud.Offer { return cloud.Offer{Zone: b.Zone(), Type: t, Market: b.first.Market} }), b.Instance.Offer())
	if !lo.EveryBy(offers, func(o cloud.Offer) bool { return lo.T2(prices.Of(o)).B }) {
		return fmt.Sprintf("a cheaper instance (%s) would hold its work", b.first.Market)
	}
	return fmt.Sprintf("another instance (%s) would hold its work for at least %.0f%% less", b.first.Market, 100*(1-b.ratio))
}

type sizeTrial struct {
	member *roster.Member
	size   nomad.Resources
}

// keepsAnswer reports whether the metric would ask for no more nodes if m were of that size.
func keepsAnswer(l *ledger, placer *placement.Placer, m *roster.Member) func(nomad.Resources) bool {
	return func(size nomad.Resources) bool {
		switch {
		case l.pool.Spec.Spare.Number == 0 || l.pool.WorkUnseen().Set():
			return true
		case !m.Runs(func(a *nomad.Alloc) bool { return a.Wanted() && !a.JobType.PerNode() }):
			return false // It is the spare room.
		}
		trial := sizeTrial{m, size}
		if kept, tried := l.spareTrials[trial]; tried || len(l.spareTrials) >= maxSpareTrials {
			return kept
		}
		node, snap := *m.Node, *l.pool.Snapshot
		node.Allocatable, snap.Nodes = size, lo.Replace(snap.Nodes, m.Node, &node, 1)
		after := newLedger(roster.New(l.pool.Spec, &snap), l.shapes, Goal{})
		l.spareTrials[trial] = len(newGrowth(after, placer).demand(snap.Work).Needs) == 0
		return l.spareTrials[trial]
	}
}

// oversized returns the members for which a smaller instance would do. It is for a pool whose count the metric is content with.
func oversized(l *ledger, placer *placement.Placer) map[string]time.Time {
	found := map[string]time.Time{}
	members := lo.Filter(settled(l), func(m *roster.Member, _ int) bool {
		return l.pool.Spec.MaxSurge.Number > 0 && !removal.Propose(l.setting(m), m, reason.Consolidate).Blocker().Set()
	})
	// The trials for spare_nodes go to the likeliest.
	slices.SortStableFunc(members, func(a, b *roster.Member) int {
		return cmp.Or(roster.TrueFirst(lo.HasKey(l.pool.Metric.Oversized, a.ID()), lo.HasKey(l.pool.Metric.Oversized, b.ID())), a.Load.Compare(b.Load))
	})
	for _, m := range members {
		shrinks, keeps := false, keepsAnswer(l, placer, m)
		_, cheaper := findCheaper(l, placer, m, func(size nomad.Resources) bool {
			fits := keeps(size)
			shrinks = shrinks || fits
			return fits
		})
		if cheaper && shrinks {
			found[m.ID()] = cmp.Or(l.pool.Metric.Oversized[m.ID()], l.pool.Now)
		}
	}
	return found
}
