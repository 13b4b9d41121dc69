package placement

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// Menu is what a policy and its launch template allow to be launched.
type Menu struct {
	Spec     spec.Spec
	Template cloud.Template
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
	if types := m.Spec.TypesFrom(m.Template); len(types) > 0 {
		return slices.Clone(types)
	}
	return []string{""}
}

// LacksType reports whether neither the policy nor the template says what to launch.
func (m Menu) LacksType() bool { return m.Types()[0] == "" && !m.Template.ChoosesType }

// UnfitTags says why the template cannot launch with the policy's tags, or returns "".
func (m Menu) UnfitTags() string {
	if keys := m.Spec.Tags.UnfitForMetadata(); len(keys) > 0 && m.Template.MetadataTags != nil && *m.Template.MetadataTags {
		return fmt.Sprintf("%s; rename %q in aws_tags, or turn InstanceMetadataTags off", cloud.MetadataKeyRule, keys[0])
	}
	policyKeys := lo.Map(m.Spec.Tags, func(t cloud.Tag, _ int) string { return t.Key })
	if n := len(lo.Union(cloud.OwnTags, m.Template.TagKeys, policyKeys)); n > cloud.MaxTags {
		return fmt.Sprintf("its tags, aws_tags and the plugin's %d come to %d, and EC2 allows %d; remove %d of them",
			len(cloud.OwnTags), n, cloud.MaxTags, n-cloud.MaxTags)
	}
	return ""
}

// Launch returns the request for one instance of the pool.
func (m Menu) Launch(subnet cloud.Subnet, market cloud.Market, types []string) cloud.Launch {
	return cloud.Launch{
		Source: m.Template.Source, Zone: subnet.Zone, Subnet: subnet.ID, Market: market, Types: types, ByAttributes: m.Template.ChoosesType, Count: 1,
		LowestPrice: m.Spec.LowestPrice && market == cloud.OnDemand, Tags: m.Spec.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: m.Spec.Pool}),
	}
}
