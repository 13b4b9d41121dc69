package placement

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Hundreds of matches come in a few dozen sizes. To save time, the waiting work is packed only onto the cheapest
// type of each size. Widen gives a launch the other types back.

// sizeClass is the instance types that offer about the same.
type sizeClass struct {
	vcpus    int
	memoryMB int
	// family is set only for accelerated types, which differ by more than their size.
	family string
}

// CheapestOfEachSize returns the cheapest useful match of each size, for each zone and market. A match that EC2 has
// refused lately, or is reclaiming, is chosen only if its size has no other.
func (p *Placer) CheapestOfEachSize(useful func(cloud.Offer) bool) (types []string) {
	for _, zone := range p.pool.Zones {
		for _, market := range p.menu.Markets() {
			markets := []cloud.Market{market}
			available := p.launchesIn(zone, markets, useful)
			evenIfRefused := p.firstLaunch(zone, markets, useful, nil)
			inOrder := slices.Concat(typesOf(available.fresh), typesOf(available.retry), typesOf(evenIfRefused))
			types = lo.Union(types, lo.UniqBy(inOrder, p.sizeClassOf))
		}
	}
	return types
}

func typesOf(launch *cloud.Launch) []string { return lo.FromPtr(launch).Types }

func (p *Placer) sizeClassOf(instanceType string) sizeClass {
	t := p.menu.Terms.Catalog.Types[instanceType]
	class := sizeClass{vcpus: t.VCPUs, memoryMB: t.MemoryMB}
	if t.Accelerated {
		class.family = cloud.FamilyOf(t.Name)
	}
	return class
}

// Among returns a placer that launches only some of the matches. Given no types, it returns the same placer.
func (p *Placer) Among(types []string) *Placer {
	if len(types) == 0 {
		return p
	}
	narrow := *p
	narrow.menu.Matches = lo.Filter(p.menu.Matches, func(t string, _ int) bool { return slices.Contains(types, t) })
	return &narrow
}

// Widen returns a launch with the same first type, and every other match that can be had in the same subnet and
// market within the budget.
func (p *Placer) Widen(launch cloud.Launch, budget Budget) cloud.Launch {
	others := p.launchesIn(launch.Zone, []cloud.Market{launch.Market}, budget.Allows).fresh
	if others != nil && others.Subnet == launch.Subnet {
		launch.Types = lo.Union(launch.Types[:1], others.Types)
	}
	return launch
}
