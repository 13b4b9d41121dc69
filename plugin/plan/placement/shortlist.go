package placement

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Hundreds of matches come in a few dozen sizes. The waiting work is packed onto the cheapest
// type of each size, and only a launch is given the others again.

// sizeClass is types that offer about the same.
type sizeClass struct {
	vcpus, memoryMB int
	// family is set only for accelerated types, which differ by more than their size.
	family string
}

// CheapestOfEachSize returns the matches that come first in their size, in any zone and market, among those that are of use.
// One that EC2 has just refused, or is taking back, comes last.
func (p *Placer) CheapestOfEachSize(useful func(cloud.Offer) bool) (types []string) {
	for _, zone := range p.roster.Zones {
		for _, market := range p.menu.Markets() {
			toHand := p.offersIn(zone, []cloud.Market{market}, useful)
			all := p.firstOffer(zone, []cloud.Market{market}, useful, nil)
			inOrder := slices.Concat(lo.FromPtr(toHand.fresh).Types, lo.FromPtr(toHand.retry).Types, lo.FromPtr(all).Types)
			types = lo.Union(types, lo.UniqBy(inOrder, p.sizeClassOf))
		}
	}
	return types
}

func (p *Placer) sizeClassOf(instanceType string) sizeClass {
	t := p.menu.Terms.Catalog.Types[instanceType]
	return sizeClass{t.VCPUs, t.MemoryMB, lo.Ternary(t.Accelerated, cloud.FamilyOf(t.Name), "")}
}

// Among returns a placer that launches only some of the matches. With none it is the same placer.
func (p *Placer) Among(types []string) *Placer {
	if len(types) == 0 {
		return p
	}
	narrow := *p
	narrow.menu.Matches = lo.Filter(p.menu.Matches, func(t string, _ int) bool { return slices.Contains(types, t) })
	return &narrow
}

// Widen returns a launch with the same first type, and every other match that can be had beside it.
func (p *Placer) Widen(l cloud.Launch, budget Budget) cloud.Launch {
	others := p.offersIn(l.Zone, []cloud.Market{l.Market}, budget.Allows).fresh
	if others != nil && others.Subnet == l.Subnet {
		l.Types = lo.Union(l.Types[:1], others.Types)
	}
	return l
}
