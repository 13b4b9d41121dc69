package plan

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

const (
	// leastSaving is the share of an instance's price that any swap has to save.
	leastSaving = 0.1
	// leastSpotSaving is the share that a swap of a spot instance has to save. Less would vanish as prices move.
	leastSpotSaving = 1. / 3
	// leastSavingPerDisruption also applies to a swap of a spot instance. The share of the pool's bill that the swap
	// saves, divided by the share of the pool's work that it moves, must be at least this much.
	leastSavingPerDisruption = 0.5
)

// sizeTest reports whether a member's successor may be of a smaller size.
type sizeTest func(nomad.Resources) bool

func neverShrinks(nomad.Resources) bool { return false }

// cheaperOffer is a cheaper instance for one member.
type cheaperOffer struct {
	*roster.Member
	request placement.Request
	launch  cloud.Launch
	// ratio is the most that the launch costs, as a share of the member's price.
	ratio float64
}

// offerFinder looks for cheaper instances for the members of a pool.
type offerFinder struct {
	ledger *ledger
	placer *placement.Placer
	// baseKeepers stay on-demand, so that dearer members can leave aws_on_demand_base.
	baseKeepers map[*roster.Member]bool
	// bill is the pool's price by the hour, or 0 if any price is not known.
	bill float64
	// disruption is the sum of disruptionOf over the members.
	disruption int
}

func newOfferFinder(l *ledger, placer *placement.Placer) offerFinder {
	f := offerFinder{ledger: l, placer: placer, baseKeepers: baseKeepers(l)}
	allPriced := true
	for _, m := range l.pool.Members {
		price, known := l.pool.Prices.Of(m.Instance.Offer())
		allPriced = allPriced && known
		f.bill += price
		f.disruption += disruptionOf(m)
	}
	if !allPriced {
		f.bill = 0
	}
	return f
}

// disruptionOf counts one for the node, and one for each allocation that would have to move.
func disruptionOf(m *roster.Member) int { return 1 + lo.CountBy(m.Allocs, movable) }

// movable matches the allocations that a drain has to move to another node.
func movable(a *nomad.Alloc) bool { return a.Wanted() && !a.JobType.PerNode() }

// find looks for a cheaper offer in m's own zone.
// It tries the markets that the policy prefers to m's, and then m's own.
// onDemand is the part of the tally that on-demand instances will hold by the time of the swap.
func (f offerFinder) find(m *roster.Member, mayShrink sizeTest, onDemand zones.Tally) (cheaperOffer, bool) {
	if m.Instance.Reserved {
		return cheaperOffer{}, false // A capacity reservation is paid for either way.
	}
	request := successorIn(f.ledger, m, m.Zone())
	if m.Instance.Market == cloud.OnDemand {
		request.OnDemand = onDemand.With(m.Zone(), -1)
	}
	for _, market := range f.marketsFor(m, request) {
		request.Market = market
		if offer, found := f.findIn(m, request, mayShrink); found {
			return offer, true
		}
	}
	return cheaperOffer{}, false
}

func (f offerFinder) marketsFor(m *roster.Member, request placement.Request) []cloud.Market {
	if f.baseKeepers[m] || f.placer.FillsBase(request, m.Zone()) {
		return []cloud.Market{cloud.OnDemand}
	}
	markets := f.placer.Menu().Markets()
	own := slices.Index(markets, m.Instance.Market)
	if own >= 0 {
		return markets[:own+1]
	}
	return markets
}

// findIn looks for a cheaper offer in the request's market.
func (f offerFinder) findIn(m *roster.Member, request placement.Request, mayShrink sizeTest) (cheaperOffer, bool) {
	if request.Market == cloud.Spot && !slices.Contains(f.placer.HealthyZones(), m.Zone()) {
		return cheaperOffer{}, false
	}
	ratio := func(instanceType string) float64 {
		offer := cloud.Offer{Zone: m.Zone(), Type: instanceType, Market: request.Market}
		ratio, known := f.ledger.pool.Prices.Ratio(offer, m.Instance.Offer())
		return lo.Ternary(known, ratio, 1)
	}
	highestRatio := 1 - f.savingNeeded(m)
	types := lo.Filter(f.placer.Menu().Types(), func(instanceType string, _ int) bool {
		return ratio(instanceType) <= highestRatio && f.suits(m, instanceType, mayShrink)
	})
	launch, _ := f.placer.Place(request.Only(ofTypes(types)))
	if launch == nil {
		return cheaperOffer{}, false
	}

	// EC2 may choose any type of a launch. A type that a smaller one undercuts is left out, since an instance of
	// that type would only be swapped again.
	available := launch.Types
	launch.Types = lo.Reject(available, func(instanceType string, _ int) bool {
		return slices.ContainsFunc(available, func(other string) bool {
			undercuts := ratio(other) <= ratio(instanceType)*(1-leastSaving)
			return undercuts && smaller(f.sizeOf(m, other), f.sizeOf(m, instanceType))
		})
	})
	return cheaperOffer{
		Member:  m,
		request: request.Only(ofTypes(launch.Types)),
		launch:  *launch,
		ratio:   lo.Max(lo.Map(launch.Types, func(instanceType string, _ int) float64 { return ratio(instanceType) })),
	}, true
}

func ofTypes(types []string) func(cloud.Offer) bool {
	return func(offer cloud.Offer) bool { return slices.Contains(types, offer.Type) }
}

// savingNeeded returns the share of m's price that a swap has to save.
func (f offerFinder) savingNeeded(m *roster.Member) float64 {
	pool := f.ledger.pool
	switch {
	case m.Instance.Market != cloud.Spot:
		return leastSaving
	case pool.WorkUnseen().Set():
		return leastSpotSaving
	}
	shareOfBill := 1 / float64(len(pool.Members))
	if f.bill > 0 {
		price, _ := pool.Prices.Of(m.Instance.Offer())
		shareOfBill = price / f.bill
	}
	shareOfWork := float64(disruptionOf(m)) / float64(f.disruption)
	return max(leastSpotSaving, leastSavingPerDisruption*shareOfWork/shareOfBill)
}

// suits reports whether a type has room for all of m's work, and is of a size that m may be swapped for.
func (f offerFinder) suits(m *roster.Member, instanceType string, mayShrink sizeTest) bool {
	size, present := f.sizeOf(m, instanceType), m.Node.Allocatable
	if size.MemoryMB == 0 || !usedBy(m).Within(size) || fewerDevices(f.ledger, f.placer, m, instanceType) {
		return false
	}
	shrinks := smaller(size, present)
	grows := smaller(present, size)
	// A spot instance is swapped only for a smaller size. Among spot offers of one size, the cheapest is the first
	// that EC2 takes back.
	if m.Instance.Market == cloud.Spot && (!shrinks || grows) {
		return false
	}
	return !shrinks || mayShrink(size)
}

func (f offerFinder) sizeOf(m *roster.Member, instanceType string) nomad.Resources {
	return sizeAfter(f.ledger, f.placer, m, m.Zone(), instanceType)
}

// text says what would take the member's place.
func (o cheaperOffer) text(prices cloud.Prices) string {
	offer := prices.Likeliest(o.launch)
	now, nowKnown := prices.Of(o.Instance.Offer())
	after, afterKnown := prices.Of(offer)
	if !nowKnown || !afterKnown {
		return fmt.Sprintf("it is %s %s, and %s %s would hold its work for less",
			o.Instance.Market, o.Instance.Type, offer.Market, offer.Type)
	}
	return fmt.Sprintf("it is %s %s at %.3f an hour, and %s %s would hold its work for %.3f",
		o.Instance.Market, o.Instance.Type, now, offer.Market, offer.Type, after)
}
