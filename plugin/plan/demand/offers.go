package demand

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/scaleutils/fit"
)

// findOffers settles the types that the run chooses among. If the policy names its types, those are all of them.
// If it has patterns, they are the cheapest match of each size. Work that fits none of those adds the cheapest match
// of each size that it does fit.
func findOffers(p *planner) {
	if !p.Pool.Spec.ByPattern() {
		setShortlist(p, p.Placer)
		return
	}
	types := p.Placer.CheapestOfEachSize(anyOffer)
	setShortlist(p, p.Placer.Among(types))

	countBefore := len(types)
	for _, line := range p.queue.Lines {
		if concernsAnyOffer(p, line) && !fitsAnyOffer(p, line) {
			types = lo.Union(types, p.Placer.CheapestOfEachSize(p.fitting(line)))
		}
	}
	if len(types) > countBefore {
		setShortlist(p, p.Placer.Among(types))
	}
}

// setShortlist makes the run choose among a placer's offers. To save time, it works out their shapes only if any
// work is queued.
func setShortlist(p *planner, placer *placement.Placer) {
	p.shortlist = placer
	p.offersByZone = listOffers(placer.Menu(), p.Pool.Zones)
	p.offeredShapes = nil
	if len(p.work.Queued) > 0 {
		p.offeredShapes = shapesOfOffers(p)
	}
}

// listOffers returns the menu's offers by zone, in order of preference.
func listOffers(menu placement.Menu, poolZones []string) map[string][]cloud.Offer {
	markets := menu.Markets()
	if len(markets) == 0 {
		// The template works in no market. The work still gets offers, so that the placer says why it cannot launch.
		markets = menu.Spec.Markets
	}
	if len(poolZones) == 0 {
		// An empty pool has no zone while its subnets cannot be read.
		poolZones = []string{""}
	}
	return lo.SliceToMap(poolZones, func(zone string) (string, []cloud.Offer) {
		offers := lo.CrossJoinBy2(markets, menu.Types(), func(market cloud.Market, instanceType string) cloud.Offer {
			return cloud.Offer{Zone: zone, Type: instanceType, Market: market}
		})
		if len(menu.Matches) == 0 {
			// Even if a pattern matches nothing, the work gets offers, so that the placer says why it cannot launch.
			return zone, offers
		}
		return zone, lo.Filter(offers, func(offer cloud.Offer, _ int) bool { return menu.Sells(offer) })
	})
}

func (p *planner) shapeOf(offer cloud.Offer) *fit.Shape { return p.Shapes.Of(p.source, offer) }

func shapesOfOffers(p *planner) (shapes []*fit.Shape) {
	for _, zone := range slices.Sorted(maps.Keys(p.offersByZone)) {
		for _, offer := range p.offersByZone[zone] {
			shapes = append(shapes, p.shapeOf(offer))
		}
	}
	return shapes
}

// concernsAnyOffer reports whether the line could be for the class, datacenter and node pool of any new node.
func concernsAnyOffer(p *planner, line *fit.Line) bool {
	return slices.ContainsFunc(p.offeredShapes, func(s *fit.Shape) bool { return p.queue.CouldBeMeantFor(line, s) })
}

// fitsAnyOffer reports whether any new node would take the line's next allocation.
func fitsAnyOffer(p *planner, line *fit.Line) bool {
	return slices.ContainsFunc(p.offeredShapes, func(s *fit.Shape) bool { return p.queue.Fits(line, s) })
}

// settleTypes leaves a launch its first type, and those other types that are useful. The launch may be nil.
// The matches that the shortlist left out are added back only for a scale-out, because a query launches nothing.
func settleTypes(p *planner, launch *cloud.Launch, useful offerTest) {
	if launch == nil {
		return
	}
	if p.Pool.Spec.ByPattern() && p.Pool.Answer != nil {
		*launch = p.Placer.Widen(*launch, p.Budget)
	}
	*launch = p.menu.TrimTypes(*launch, useful)
}
