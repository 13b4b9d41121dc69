package sim

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// The seeds above limitedSeeds have a pool with max_vcpus or max_hourly_cost.
const limitedSeeds = 2_000_000

// A spot price moves between these shares of the list price.
const leastSpotShare, mostSpotShare = 0.3, 0.5

// setLimit gives the pool a limit that its work is likely to reach. The pool may begin above the limit.
func (s *scenario) setLimit(d *dice) {
	s.olderRole = false
	if d.chance(0.5) {
		s.policy["max_vcpus"] = oneOf(d, "7", "10", "16")
	} else {
		s.policy["max_hourly_cost"] = oneOf(d, "0.3", "0.45", "0.8")
	}
}

// limit returns the pool's limit, or 0.
func (w *world) limit() float64 { return float64(w.spec.MaxVCPUs) + w.spec.MaxHourlyCost }

// takes returns how much of the limit an instance uses, if spot costs the given share of the list price.
func (w *world) takes(instanceType string, market cloud.Market, spotShare float64) float64 {
	if w.spec.MaxVCPUs > 0 {
		return float64(vCPUsOf(instanceType))
	}
	return listPrices[instanceType] * lo.Ternary(market == cloud.Spot, spotShare, 1)
}

func (w *world) takenBy(instances []*instance, spotShare float64) float64 {
	return lo.SumBy(instances, func(i *instance) float64 { return w.takes(i.Type, i.Market, spotShare) })
}

// judgeLimit checks that a scale-out's launch keeps within the limit. It prices spot at the lowest share, because the
// plugin cannot have read a lower price.
func (p *process) judgeLimit(i *instance, known []*instance) {
	if p.limit() == 0 {
		return
	}
	p.seen["launch under a limit"]++
	taken := p.takenBy(known, leastSpotShare)
	if taken > p.limit()+1e-9 {
		p.breaks(keepsLimit, i.ID, "%s launches %s, which takes the pool to %g of %g", p, i.ID, taken, p.limit())
	}
}

// atLimit reports whether the limit may forbid every suitable type of the policy, in the given markets.
func (w *world) atLimit(markets []cloud.Market, wouldDo func(instanceType string) bool) bool {
	if w.limit() == 0 {
		return false
	}
	left := w.limit() - w.takenBy(w.members(), mostSpotShare)
	return !slices.ContainsFunc(w.spec.TypesFrom(cloud.Template{Type: "m5.large"}), func(t string) bool {
		return wouldDo(t) &&
			slices.ContainsFunc(markets, func(m cloud.Market) bool { return w.takes(t, m, mostSpotShare) <= left })
	})
}

// cannotGrow reports whether the limit may forbid the pool's next instance, of any type that would do.
func (w *world) cannotGrow(wouldDo func(instanceType string) bool) bool {
	if count(w.counted(), func(i *instance) bool { return i.Market == cloud.OnDemand }) < w.spec.OnDemandBase {
		return w.atLimit([]cloud.Market{cloud.OnDemand}, wouldDo)
	}
	return w.atLimit(w.spec.Markets, wouldDo)
}

func anyType(string) bool { return true }
