package sim

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// judgeSwap checks that the successor which a consolidation launches saves money.
func (p *process) judgeSwap(l cloud.Launch, old *instance) {
	p.seen["consolidation from "+string(old.Market)+" to "+string(l.Market)]++
	for _, t := range l.Types {
		shrinks := !old.size().Within(sizeOf(t))
		switch {
		case shrinks && !p.ownMetric, !shrinks && old.Market == cloud.Spot:
			p.breaks(savesMoney, old.ID, "%s offers %s %s for %s, which is %s %s",
				p, l.Market, t, old.ID, old.Market, old.Type)
		case l.Market == cloud.OnDemand && listPrices[t] > 0.9*listPrices[old.Type]:
			p.breaks(savesMoney, old.ID, "%s offers %s for %s, which saves less than a tenth", p, t, old.ID)
		}
	}
}

// judgeCostLeft checks the markets of a settled pool in which nothing prevents a replacement.
func (p *process) judgeCostLeft() {
	counted := p.counted()
	onDemand := count(counted, func(i *instance) bool { return i.Market == cloud.OnDemand })
	base := min(p.spec.OnDemandBase, len(counted))
	if onDemand < base {
		p.breaks(savesMoney, "", "%d of %d instances stay on-demand, below aws_on_demand_base", onDemand, len(counted))
	}
	listed := lo.EveryBy(counted, func(i *instance) bool { return p.lists(i.Zone) && i.Source.Template == templateID })
	if p.spec.Consolidate && p.spec.Markets[0] == cloud.Spot && listed {
		p.seen["ends on spot but for the base"]++
		if onDemand > base {
			p.breaks(savesMoney, "", "%d instances stay on-demand, where %d need to", onDemand, base)
		}
	}
}
