package placement

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/match"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// Menu is what a policy and its launch template allow to be launched.
type Menu struct {
	Spec     spec.Spec
	Template cloud.Template
	// Terms and Matches are zero unless the policy matches types by pattern.
	Terms   match.Terms
	Matches []string
	prices  cloud.Prices
}

// NewMenu returns the menu of a template version. The zones and the catalog are needed only for patterns.
func NewMenu(s spec.Spec, template cloud.Template, zones []string, catalog cloud.Catalog, prices cloud.Prices) Menu {
	m := Menu{Spec: s, Template: template, prices: prices}
	if s.ByPattern() {
		m.Terms = match.Terms{Spec: s, Image: template.Boots, Zones: zones, Catalog: catalog}
		m.Matches = m.Terms.Types(prices)
	}
	return m
}

// Markets returns those of the policy in which the template can work.
func (m Menu) Markets() []cloud.Market {
	if !roster.AbilitiesOf(m.Spec).ChoosesLaunches {
		return []cloud.Market{""} // The group chooses.
	}
	return m.workable(m.Spec.Markets...)
}

func (m Menu) workable(markets ...cloud.Market) []cloud.Market {
	return slices.DeleteFunc(lo.Uniq(markets), func(market cloud.Market) bool { return len(m.Template.FlawsIn(market)) > 0 })
}

// Types returns the instance types to ask for. One empty type leaves the choice to the template.
func (m Menu) Types() []string {
	return slices.Clone(lo.CoalesceSliceOrEmpty(m.Matches, m.Spec.TypesFrom(m.Template), []string{""}))
}

// Sells reports whether an offer may exist. For a type that is simply named, only a launch shows that.
func (m Menu) Sells(o cloud.Offer) bool { return m.Matches == nil || m.Terms.Sells(o) }

// Ratio returns what a costs for each unit that b does. Matches without a price are compared by their sizes.
func (m Menu) Ratio(a, b cloud.Offer) (ratio float64, known bool) {
	ratio, known = m.prices.Ratio(a, b)
	sizeOfA, sizeOfB := m.Terms.Catalog.Types[a.Type].Size, m.Terms.Catalog.Types[b.Type].Size
	if known || a.Market != b.Market || sizeOfA() == 0 || sizeOfB() == 0 {
		return ratio, known
	}
	return sizeOfA() / sizeOfB(), true
}

// A launch by pattern offers EC2 at most this many types, and none that costs over that many times the first.
const maxFleetTypes, maxFleetSpread = 40, 2

// Bound returns a launch with as many of its types as are worth offering, of those that pass a test. The first always stays.
func (m Menu) Bound(l cloud.Launch, passes func(cloud.Offer) bool) cloud.Launch {
	first, kept := l.Offer(), l.Types[:1:1]
	for _, instanceType := range l.Types[1:] {
		offer := cloud.Offer{Zone: l.Zone, Type: instanceType, Market: l.Market}
		if m.Matches != nil {
			ratio, _ := m.Ratio(offer, first)
			if len(kept) == maxFleetTypes || ratio > maxFleetSpread {
				continue
			}
		}
		if passes(offer) {
			kept = append(kept, instanceType)
		}
	}
	l.Types = kept
	return l
}

// LacksType reports whether neither the policy nor the template says what to launch.
func (m Menu) LacksType() bool {
	return !m.Spec.ByPattern() && m.Types()[0] == "" && !m.Template.ChoosesType
}

// UnfitTags says why the template cannot launch with the policy's tags, or returns "".
func (m Menu) UnfitTags() string {
	if keys := m.Spec.Tags.UnfitForMetadata(); len(keys) > 0 && m.Template.MetadataTags != nil && *m.Template.MetadataTags {
		return fmt.Sprintf("%s; rename %q in aws_tags, or turn InstanceMetadataTags off", cloud.MetadataKeyRule, keys[0])
	}
	policyKeys := lo.Map(m.Spec.Tags, func(t cloud.Tag, _ int) string { return t.Key })
	own := cloud.OwnTags
	if m.Spec.Stateful() {
		own = lo.Union(own, []string{cloud.TagVolume})
	}
	if n := len(lo.Union(own, m.Template.TagKeys, policyKeys)); n > cloud.MaxTags {
		return fmt.Sprintf("its tags, aws_tags and the plugin's %d come to %d, and EC2 allows %d; remove %d of them",
			len(own), n, cloud.MaxTags, n-cloud.MaxTags)
	}
	return ""
}

// Launch returns the request for one instance of the pool.
func (m Menu) Launch(subnet cloud.Subnet, market cloud.Market, types []string) cloud.Launch {
	return cloud.Launch{
		Source: m.Template.Source, Zone: subnet.Zone, Subnet: subnet.ID, Market: market, Types: types, ByAttributes: m.Template.ChoosesType, Count: 1,
		PinsImage:   m.Template.Image != "" && m.Template.ImageFault == "",
		LowestPrice: m.Spec.LowestPrice && market == cloud.OnDemand, Tags: m.Spec.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: m.Spec.Pool}),
	}
}
