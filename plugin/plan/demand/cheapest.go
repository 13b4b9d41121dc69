package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/fit"
)

const (
	// sizePremium is how much more than the cheapest match another may cost for its work, and still be chosen
	// for its size.
	sizePremium = 0.05
	// roundingError is the share by which two prices may differ and count as equal.
	roundingError = 1e-9
)

// candidate is an instance type that could come first in a launch.
type candidate struct {
	instanceType string
	// pricePerWork is the type's price for each unit of the work that it would take. It is a relative figure,
	// which has a meaning only beside that of another candidate.
	pricePerWork float64
}

// cheapestIfAsked leaves the choice as it is, unless the policy chooses types by their price.
func cheapestIfAsked(p *planner, c choice, lead *fit.Line) choice {
	launchesAtLowestPrice := c.Launch != nil && p.Pool.Spec.LowestPrice
	if p.Pool.Spec.ByPattern() || launchesAtLowestPrice {
		return cheapest(p, c, lead)
	}
	return c
}

// cheapest puts first the type that costs least for the work that it would take. A type whose price cannot be
// compared with that of the first type stays behind the first.
func cheapest(p *planner, c choice, lead *fit.Line) choice {
	all := candidates(p, c, lead)
	if len(all) == 0 {
		return c
	}
	best := lo.MinBy(all, func(a, b candidate) bool { return a.pricePerWork < b.pricePerWork*(1-roundingError) })
	if p.Pool.Spec.ByPattern() {
		nearlyAsCheap := lo.Filter(all, func(other candidate, _ int) bool {
			return other.pricePerWork <= best.pricePerWork*(1+sizePremium)
		})
		best = bestSized(p, nearlyAsCheap)
	}

	c.shape = p.shapeOf(c.offerOf(best.instanceType))
	if c.Launch != nil {
		c.Launch.Types = lo.Uniq(append([]string{best.instanceType}, c.Launch.Types...))
	}
	return c
}

// bestSized chooses among matches that cost about the same. Small nodes keep the zones even, and can be given up
// sooner. But where large and small work have to share nodes, large nodes leave fewer gaps.
func bestSized(p *planner, all []candidate) candidate {
	size := func(c candidate) float64 { return p.menu.Terms.Catalog.Types[c.instanceType].Size() }
	smallerFirst := func(a, b candidate) int { return cmp.Compare(size(a), size(b)) }
	largerFirst := func(a, b candidate) int { return cmp.Compare(size(b), size(a)) }

	bySize := smallerFirst
	if p.contest.makesAlike() {
		bySize = largerFirst
	}
	return slices.MinFunc(all, func(a, b candidate) int {
		return cmp.Or(bySize(a, b), cmp.Compare(a.pricePerWork, b.pricePerWork))
	})
}

// candidates returns the choice's types whose price can be compared with that of its first type.
func candidates(p *planner, c choice, lead *fit.Line) (all []candidate) {
	types := typesOf(p, c, lead)
	// CPU and memory are added up as shares of the chosen node.
	unit := c.shape.Node.Allocatable
	for _, instanceType := range types {
		offer := c.offerOf(instanceType)
		price, known := p.menu.PriceRatio(offer, c.offerOf(types[0]))
		if !known {
			continue
		}
		taken := p.queue.WouldTake(p.shapeOf(offer), lead)
		cpuShare := float64(taken.CPU) / float64(max(unit.CPU, 1))
		memoryShare := float64(taken.MemoryMB) / float64(max(unit.MemoryMB, 1))
		work := math.Max(cpuShare+memoryShare, math.SmallestNonzeroFloat32)
		all = append(all, candidate{instanceType: instanceType, pricePerWork: price / work})
	}
	return all
}

// typesOf returns the types of the choice's launch. If nothing can be launched, it returns the types that the
// launch would have had.
func typesOf(p *planner, c choice, lead *fit.Line) []string {
	if c.Launch != nil {
		return c.Launch.Types
	}
	fits := p.fitting(lead)
	return lo.FilterMap(p.offersByZone[c.zone], func(offer cloud.Offer, _ int) (string, bool) {
		return offer.Type, offer.Market == c.market && fits(offer)
	})
}
