// Package match says which of a region's instance types a policy's patterns stand for, and why the others do not.
package match

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/spec"
)

// Terms are all that decides whether a type matches.
type Terms struct {
	Spec    spec.Spec
	Image   cloud.Image
	Zones   []string
	Catalog cloud.Catalog
}

// Types returns the names of the matches, the cheapest first. Those without a price follow, the smallest first.
func (t Terms) Types(prices cloud.Prices) []string {
	type ranked struct {
		cloud.InstanceType
		price float64
	}
	var priced, unpriced []ranked
	for _, it := range t.Catalog.Types {
		if !t.asksFor(it.Name) || t.objection(it) != nil {
			continue
		}
		if price, known := prices.Of(cloud.Offer{Type: it.Name, Market: cloud.OnDemand}); known {
			priced = append(priced, ranked{it, price})
		} else {
			unpriced = append(unpriced, ranked{it, it.Size()})
		}
	}
	// Of two that seem to cost the same, one with extras in its name tends to be dearer, and an older one slower.
	order := func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.price, b.price), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(b.Name, a.Name))
	}
	slices.SortFunc(priced, order)
	slices.SortFunc(unpriced, order)
	names := lo.Map(append(priced, unpriced...), func(r ranked, _ int) string { return r.Name })
	if listed := t.Spec.Patterns(); !strings.Contains(strings.Join(listed, ","), "*") {
		// A list of names that a range or an exclusion narrows keeps its order of preference.
		return lo.Filter(listed, func(name string, _ int) bool { return slices.Contains(names, name) })
	}
	return names
}

// Allows reports whether the policy has a place for an instance of a type that is running. What EC2 sells
// where does not come into that, and a type that is newer than the catalog is judged by its name.
func (t Terms) Allows(instanceType string) bool {
	it, listed := t.Catalog.Types[instanceType]
	if !listed {
		return t.asksFor(instanceType) && !covers(t.Spec.ExcludedTypes, instanceType)
	}
	return t.asksFor(instanceType) && !slices.ContainsFunc(rules, func(r rule) bool { return r.ofPolicy && r.objects(t, it) })
}

// Sells reports whether EC2 has such an offer at all.
func (t Terms) Sells(o cloud.Offer) bool {
	return t.Catalog.Sold[cloud.Offering{Zone: o.Zone, Type: o.Type}] && slices.Contains(t.Catalog.Types[o.Type].Markets, o.Market)
}

func (t Terms) asksFor(instanceType string) bool { return covers(t.Spec.Patterns(), instanceType) }

func covers(patterns []string, instanceType string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return fits(pattern, instanceType) })
}

func fits(pattern, instanceType string) bool {
	matched, _ := path.Match(pattern, instanceType) // The policy's parser lets no malformed pattern through.
	return matched
}

// spellsOut reports whether a pattern that fits the type has the text in it.
func (t Terms) spellsOut(it cloud.InstanceType, has func(pattern, text string) bool, text string) bool {
	return slices.ContainsFunc(t.Spec.Patterns(), func(pattern string) bool { return has(pattern, text) && fits(pattern, it.Name) })
}

func (t Terms) namesFamily(it cloud.InstanceType) bool {
	series := cloud.SeriesOf(it.Name)
	if !strings.ContainsAny(series, "0123456789") {
		series = cloud.FamilyOf(it.Name)
	}
	return t.spellsOut(it, strings.HasPrefix, series)
}
