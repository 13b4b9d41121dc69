package demand

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/scaleutils/fit"
)

// findOffers settles the types that the run chooses among. Of a pool's matches, those are the cheapest
// of each size, and for work that none of these can run, the cheapest of each size that can.
func findOffers(p *planner) {
	p.narrow = p.Placer
	if !p.Pool.Spec.ByPattern() {
		listOffers(p)
		return
	}
	types := p.Placer.CheapestOfEachSize(func(cloud.Offer) bool { return true })
	p.narrow = p.Placer.Among(types)
	listOffers(p)

	ordinary := len(types)
	for _, line := range p.queue.Lines {
		concerns := slices.ContainsFunc(p.offers, func(s *fit.Shape) bool { return p.queue.Concerns(line, s) })
		if concerns && !slices.ContainsFunc(p.offers, func(s *fit.Shape) bool { return p.queue.Fits(line, s) }) {
			types = lo.Union(types, p.Placer.CheapestOfEachSize(p.fitting(line)))
		}
	}
	if len(types) > ordinary {
		p.narrow = p.Placer.Among(types)
		listOffers(p)
	}
}

// listOffers works out their shapes only if any work waits.
func listOffers(p *planner) {
	p.byZone, p.offers = offersByZone(p.narrow.Menu(), p.Pool.Zones), nil
	if len(p.work.Queued) > 0 {
		p.offers = shapesOfOffers(p)
	}
}

func shapesOfOffers(p *planner) (shapes []*fit.Shape) {
	for _, zone := range slices.Sorted(maps.Keys(p.byZone)) {
		for _, offer := range p.byZone[zone] {
			shapes = append(shapes, p.shapeOf(offer))
		}
	}
	return shapes
}

func offersByZone(menu placement.Menu, zones []string) map[string][]cloud.Offer {
	// With no market that can work, the placer says why none can be launched.
	markets := lo.CoalesceSliceOrEmpty(menu.Markets(), menu.Spec.Markets)
	// While the subnets cannot be read, an empty pool has no zone.
	return lo.SliceToMap(lo.CoalesceSliceOrEmpty(zones, []string{""}), func(zone string) (string, []cloud.Offer) {
		offers := lo.CrossJoinBy2(markets, menu.Types(), func(market cloud.Market, instanceType string) cloud.Offer {
			return cloud.Offer{Zone: zone, Type: instanceType, Market: market}
		})
		return zone, lo.Filter(offers, func(o cloud.Offer, _ int) bool { return menu.Sells(o) })
	})
}

// settleTypes leaves a launch those types that pass a test. Only a scale-out needs all the matches that would do.
func settleTypes(p *planner, launch *cloud.Launch, passes useful) {
	if launch == nil {
		return
	}
	if p.Pool.Spec.ByPattern() && p.Pool.Answer != nil {
		*launch = p.Placer.Widen(*launch, p.Budget)
	}
	*launch = p.menu.Bound(*launch, passes)
}
