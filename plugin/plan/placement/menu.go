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
func NewMenu(
	policy spec.Spec, template cloud.Template, zones []string, catalog cloud.Catalog, prices cloud.Prices,
) Menu {
	m := Menu{Spec: policy, Template: template, prices: prices}
	if policy.ByPattern() {
		m.Terms = match.NewTerms(policy, template, zones, catalog)
		m.Matches = m.Terms.Types(prices)
	}
	return m
}

// Markets returns the policy's markets in which the template can work.
// An Auto Scaling group chooses the market itself, and gets one empty market.
func (m Menu) Markets() []cloud.Market {
	if !roster.AbilitiesOf(m.Spec).ChoosesLaunches {
		return []cloud.Market{""}
	}
	return m.workable(m.Spec.Markets...)
}

// workable returns, once each, those of the markets in which the template can work.
func (m Menu) workable(markets ...cloud.Market) []cloud.Market {
	hasFlaws := func(market cloud.Market) bool { return len(m.Template.LaunchFaultsIn(market)) > 0 }
	return slices.DeleteFunc(lo.Uniq(markets), hasFlaws)
}

// Types returns a copy of the instance types to ask for. One empty type leaves the choice to the template.
func (m Menu) Types() []string {
	return slices.Clone(lo.CoalesceSliceOrEmpty(m.Matches, m.Spec.TypesFrom(m.Template), []string{""}))
}

// Sells reports whether EC2 may have an offer. Without patterns the catalog is not used, so only a launch can tell.
func (m Menu) Sells(offer cloud.Offer) bool { return m.Matches == nil || m.Terms.Sells(offer) }

// PriceRatio returns the price of a divided by the price of b. Where prices do not give that, two matches in the same
// market are compared by their sizes.
func (m Menu) PriceRatio(a, b cloud.Offer) (ratio float64, known bool) {
	ratio, known = m.prices.Ratio(a, b)
	if known || a.Market != b.Market {
		return ratio, known
	}
	sizeOfA := m.Terms.Catalog.Types[a.Type].Size()
	sizeOfB := m.Terms.Catalog.Types[b.Type].Size()
	if sizeOfA == 0 || sizeOfB == 0 {
		return ratio, false
	}
	return sizeOfA / sizeOfB, true
}

const (
	// maxFleetTypes is how many types a launch by pattern offers EC2 at most.
	maxFleetTypes = 40
	// maxFleetPriceRatio is how many times the price of the first type any other type of such a launch may cost.
	maxFleetPriceRatio = 2
)

// TrimTypes returns a launch with only the useful types, and with patterns only as many as are worth offering to EC2.
// The first type always stays.
func (m Menu) TrimTypes(launch cloud.Launch, useful func(cloud.Offer) bool) cloud.Launch {
	first := launch.Offer()
	kept := []string{launch.Types[0]}
	for _, instanceType := range launch.Types[1:] {
		offer := cloud.Offer{Zone: launch.Zone, Type: instanceType, Market: launch.Market}
		if m.Matches != nil {
			ratio, _ := m.PriceRatio(offer, first)
			if len(kept) == maxFleetTypes || ratio > maxFleetPriceRatio {
				continue
			}
		}
		if useful(offer) {
			kept = append(kept, instanceType)
		}
	}
	launch.Types = kept
	return launch
}

// LacksType reports whether neither the policy nor the template says which instance type to launch.
func (m Menu) LacksType() bool {
	return !m.Spec.ByPattern() && m.Types()[0] == "" && !m.Template.ChoosesType
}

// UnfitTags says why the template cannot launch with the policy's tags, or returns "".
func (m Menu) UnfitTags() string {
	unfitKeys := m.Spec.Tags.UnfitForMetadata()
	if len(unfitKeys) > 0 && lo.FromPtr(m.Template.MetadataTags) {
		return fmt.Sprintf("%s; rename %q in aws_tags, or turn InstanceMetadataTags off",
			cloud.MetadataKeyRule, unfitKeys[0])
	}

	policyKeys := lo.Map(m.Spec.Tags, func(t cloud.Tag, _ int) string { return t.Key })
	pluginKeys := cloud.OwnTags
	if m.Spec.Stateful() {
		pluginKeys = lo.Union(pluginKeys, []string{cloud.TagVolume})
	}
	total := len(lo.Union(pluginKeys, m.Template.TagKeys, policyKeys))
	if total > cloud.MaxTags {
		return fmt.Sprintf("its tags, aws_tags and the plugin's %d come to %d, and EC2 allows %d; remove %d of them",
			len(pluginKeys), total, cloud.MaxTags, total-cloud.MaxTags)
	}
	return ""
}

// Launch returns the request for one instance of the pool.
func (m Menu) Launch(subnet cloud.Subnet, market cloud.Market, types []string) cloud.Launch {
	return cloud.Launch{
		Source:       m.Template.Source,
		Zone:         subnet.Zone,
		Subnet:       subnet.ID,
		Market:       market,
		Types:        types,
		ByAttributes: m.Template.ChoosesType,
		Count:        1,
		PinsImage:    m.Template.Image != "" && m.Template.ImageFault == "",
		LowestPrice:  m.Spec.LowestPrice && market == cloud.OnDemand,
		Tags:         m.Spec.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: m.Spec.Pool}),
	}
}
