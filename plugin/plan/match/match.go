// Package match says which of a region's instance types a policy's patterns stand for, and why the others do not.
// A match is a type whose name a pattern fits, and to which none of the rules in rules.go objects.
//
// The package does no I/O, and knows nothing of a pool's instances or work. It may import spec, cloud and words.
package match

import (
	"cmp"
	"path"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/spec"
)

// Terms are all that decides whether an instance type matches.
type Terms struct {
	Spec    spec.Spec
	Image   cloud.Image
	Zones   []string
	Catalog cloud.Catalog
}

// NewTerms returns the terms on which a policy's patterns are matched for a template version.
func NewTerms(policy spec.Spec, template cloud.Template, zones []string, catalog cloud.Catalog) Terms {
	return Terms{Spec: policy, Image: template.BootImage, Zones: zones, Catalog: catalog}
}

// Types returns the names of the matches, the cheapest first. The matches without a price follow, the smallest first.
// If the policy only lists names, which a range or an exclusion narrows, they keep the policy's order.
func (t Terms) Types(prices cloud.Prices) []string {
	var priced, unpriced []rankedType
	for _, it := range t.Catalog.Types {
		if !t.asksFor(it.Name) || t.firstObjection(it) != nil {
			continue
		}
		if price, known := prices.Of(cloud.Offer{Type: it.Name, Market: cloud.OnDemand}); known {
			priced = append(priced, rankedType{name: it.Name, cost: price})
		} else {
			unpriced = append(unpriced, rankedType{name: it.Name, cost: it.Size()})
		}
	}
	slices.SortFunc(priced, cheaperFirst)
	slices.SortFunc(unpriced, cheaperFirst)
	names := lo.Map(append(priced, unpriced...), func(r rankedType, _ int) string { return r.name })

	listed := t.Spec.Patterns()
	if !slices.ContainsFunc(listed, spec.IsPattern) {
		return lo.Filter(listed, func(name string, _ int) bool { return slices.Contains(names, name) })
	}
	return names
}

// rankedType is an instance type with its on-demand price, or with its size if it has no price.
type rankedType struct {
	name string
	cost float64
}

// cheaperFirst orders types by cost. Of two that seem to cost the same, the one with more letters in its name has
// extras and tends to be dearer, and the one of an older generation tends to be slower.
func cheaperFirst(a, b rankedType) int {
	return cmp.Or(
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(len(a.name), len(b.name)),
		cmp.Compare(b.name, a.name),
	)
}

// Allows reports whether a running instance of a type still suits the policy. Only the rules that mean drift count,
// so it does not matter where EC2 sells the type. A type that is newer than the catalog is judged by its name alone.
func (t Terms) Allows(instanceType string) bool {
	if !t.asksFor(instanceType) {
		return false
	}
	it, listed := t.Catalog.Types[instanceType]
	if !listed {
		return !anyFits(t.Spec.ExcludedTypes, instanceType)
	}
	return !slices.ContainsFunc(rules, func(r rule) bool { return r.meansDrift && r.objects(t, it) })
}

// Sells reports whether EC2 sells the offer's type in its zone and market at all.
func (t Terms) Sells(offer cloud.Offer) bool {
	inZone := t.Catalog.Sold[cloud.Offering{Zone: offer.Zone, Type: offer.Type}]
	return inZone && slices.Contains(t.Catalog.Types[offer.Type].Markets, offer.Market)
}

// SoldIn returns those of the matches that EC2 sells in a zone.
func (t Terms) SoldIn(zone string, matches []string) []string {
	return lo.Filter(matches, func(name string, _ int) bool { return t.sellsInZone(name, zone) })
}

// sellsInZone reports whether EC2 sells a type in a zone, in any of the policy's markets.
func (t Terms) sellsInZone(instanceType, zone string) bool {
	return slices.ContainsFunc(t.Spec.Markets, func(market cloud.Market) bool {
		return t.Sells(cloud.Offer{Zone: zone, Type: instanceType, Market: market})
	})
}

// asksFor reports whether any of the policy's patterns fits the name of a type.
func (t Terms) asksFor(instanceType string) bool { return anyFits(t.Spec.Patterns(), instanceType) }

func anyFits(patterns []string, instanceType string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return fits(pattern, instanceType) })
}

func fits(pattern, instanceType string) bool {
	matched, _ := path.Match(pattern, instanceType) // The policy's parser lets no malformed pattern through.
	return matched
}
