package demand

import (
	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
)

// allowance is how much more nodes that are all alike may cost than a mix of types.
type allowance struct {
	// share is a share of the mix's price.
	share float64
	// plusSmallNode is true if the price of one small node is allowed on top of the share.
	plusSmallNode bool
}

func allowanceFor(policy spec.Spec, mayYield bool) allowance {
	switch {
	case !mayYield:
		// The large work has waited once already, so the other remedy is not to be had.
		return allowance{share: 0.25, plusSmallNode: true}
	case policy.ByPattern():
		// The purpose of patterns is to give each kind of work its own kind of node.
		return allowance{share: 0.05}
	}
	return allowance{share: 0.1, plusSmallNode: true}
}

// bill is what the new nodes of a run cost.
type bill struct {
	// priced holds the price of each node that can be compared with the contest's priceUnit, as a multiple of that.
	priced []float64
	// unpriced counts the other nodes by instance type.
	unpriced map[string]int
}

func (c *contest) billOf(p *planner) bill {
	b := bill{unpriced: map[string]int{}}
	for _, node := range p.added {
		ratio, known := p.menu.PriceRatio(node.launch.Offer(), c.priceUnit)
		if known {
			b.priced = append(b.priced, ratio)
		} else {
			b.unpriced[node.shape.Type]++
		}
	}
	return b
}

// affordable reports whether nodes that are all alike are known to cost no more than the mix and the allowance.
func (c *contest) affordable(alike, mixed bill, allowed allowance) bool {
	// A node whose price is not known, such as one with a GPU, is affordable only if the mix has that node too.
	for instanceType, count := range alike.unpriced {
		if count > mixed.unpriced[instanceType] {
			return false
		}
	}
	limit := (1 + allowed.share) * lo.Sum(mixed.priced)
	// The cheapest priced node of the mix is a small node only if the small nodes have prices.
	smallNodesPriced := lo.Every(c.largeTypes, lo.Keys(mixed.unpriced))
	if allowed.plusSmallNode && smallNodesPriced {
		limit += lo.Min(mixed.priced)
	}
	return lo.Sum(alike.priced) <= limit
}
