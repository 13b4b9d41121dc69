package demand

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/fit"
)

// smallerPremium is how much more a match may cost for its work, and still be chosen for being smaller.
// Small nodes keep the zones even, and can be given up sooner.
const smallerPremium = 0.05

// candidate is a type that could be a choice's first.
type candidate struct {
	instanceType string
	// perWork is its price for each unit of the work that it would take. It is of use only beside another's.
	perWork float64
}

// cheapestIfAsked leaves the choice as it is, unless the policy chooses types by their price.
func cheapestIfAsked(p *planner, c choice, lead *fit.Line) choice {
	if p.Pool.Spec.ByPattern() || c.Launch != nil && p.Pool.Spec.LowestPrice {
		return cheapest(p, c, lead)
	}
	return c
}

// cheapest puts first the type that costs least for the work that it would take. A type whose
// price cannot be compared with that of the first stays behind it.
func cheapest(p *planner, c choice, lead *fit.Line) choice {
	all := candidates(p, c, lead)
	if len(all) == 0 {
		return c
	}
	best := lo.MinBy(all, func(a, b candidate) bool { return a.perWork < b.perWork*(1-1e-9) })
	if p.Pool.Spec.ByPattern() {
		nearly := lo.Filter(all, func(other candidate, _ int) bool { return other.perWork <= best.perWork*(1+smallerPremium) })
		size := func(other candidate) float64 { return p.menu.Terms.Catalog.Types[other.instanceType].Size() }
		// Where large and small work have to share nodes, larger ones leave fewer gaps.
		sign := lo.Ternary(p.contest.makesAlike(), -1, 1)
		best = slices.MinFunc(nearly, func(a, b candidate) int {
			return cmp.Or(sign*cmp.Compare(size(a), size(b)), cmp.Compare(a.perWork, b.perWork))
		})
	}
	c.shape = p.shapeOf(c.of(best.instanceType))
	if c.Launch != nil {
		c.Launch.Types = lo.Uniq(append([]string{best.instanceType}, c.Launch.Types...))
	}
	return c
}

func candidates(p *planner, c choice, lead *fit.Line) (all []candidate) {
	types := typesOf(p, c, lead)
	unit := c.shape.Node.Allocatable
	for _, instanceType := range types {
		price, known := p.menu.Ratio(c.of(instanceType), c.of(types[0]))
		if !known {
			continue
		}
		taken := p.queue.WouldTake(p.shapeOf(c.of(instanceType)), lead)
		work := float64(taken.CPU)/float64(max(unit.CPU, 1)) + float64(taken.MemoryMB)/float64(max(unit.MemoryMB, 1))
		all = append(all, candidate{instanceType, price / math.Max(work, math.SmallestNonzeroFloat32)})
	}
	return all
}

// typesOf returns those that the choice's launch offers. If EC2 refuses it, they are those that it would have.
func typesOf(p *planner, c choice, lead *fit.Line) []string {
	if c.Launch != nil {
		return c.Launch.Types
	}
	fits := p.fitting(lead)
	return lo.FilterMap(p.offersIn(c.zone), func(o cloud.Offer, _ int) (string, bool) { return o.Type, o.Market == c.market && fits(o) })
}
