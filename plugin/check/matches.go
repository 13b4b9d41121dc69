package check

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
	"aws-ec2/words"
)

// menuOf returns what a policy may launch, as far as the evidence tells.
func menuOf(s spec.Spec, e *Evidence) placement.Menu {
	var prices cloud.Prices
	if e.Upkeep.OK() {
		prices = e.Upkeep.Value.Prices
	}
	return placement.NewMenu(s, e.Template.Value, cloud.ZonesOf(e.Subnets.Value), e.Catalog.Value, prices)
}

// judgeMatches says what the patterns stand for in each zone, and why they leave types out.
func judgeMatches(j *judge, e *Evidence) {
	if j.cloudFailed(topicTypes, e.Catalog.Err, "") || !e.Catalog.Asked || !e.Template.OK() || !e.Subnets.OK() {
		return
	}
	if e.Template.Value.ImageFault != "" {
		j.fault(topicTypes, "the image that the template looks up decides which types match, and cannot be read; allow ssm:GetParameters")
		return
	}
	menu := menuOf(j.Spec, e)
	for _, mistake := range menu.Terms.Mistakes(menu.Matches) {
		j.fault(topicTypes, "%s", mistake)
	}
	if len(menu.Matches) == 0 {
		return
	}

	matches := report.MatchesOf(menu)
	for _, zone := range matches.Zones {
		if len(zone.Types) == 0 {
			j.fault(topicTypes, "%s sells none of the matches; add a type that it sells to aws_instance_types, or drop its subnet", zone.Zone)
		}
	}
	types := lo.Map(menu.Matches, func(name string, _ int) cloud.InstanceType { return e.Catalog.Value.Types[name] })
	smallest := lo.MinBy(types, func(a, b cloud.InstanceType) bool { return a.Size() < b.Size() })
	largest := lo.MaxBy(types, func(a, b cloud.InstanceType) bool { return a.Size() > b.Size() })
	if !j.UsesMetric() && largest.Size() > sameSize*smallest.Size() {
		j.warn(topicTypes, "the matches differ in size, from %s to %s, and the policy's metric counts instances; "+
			"set aws_instance_vcpus and aws_instance_memory_gib to one number each, or scale on needed_nodes", smallest.Name, largest.Name)
	}
	for _, line := range matches.Lines(report.Style{}) {
		j.add(report.OK, topicTypes, line)
	}
}

// sameSize is how far types of one size differ, as 15.25 GiB does from 16.
const sameSize = 1.05

// judgeVCPULimit finds a pool in which max_vcpus stops every launch, for want of a type's size.
func judgeVCPULimit(j *judge, e *Evidence) {
	switch {
	case j.Spec.MaxVCPUs == 0 || j.Spec.ByPattern() || !e.Template.OK():
	case len(j.Spec.TypesFrom(e.Template.Value)) == 0:
		j.fault(topicTypes, "max_vcpus is set and EC2 picks the type, so nothing is launched; name types or patterns in aws_instance_types")
	case e.Sizes.Err != nil && !cloud.AsError(e.Sizes.Err).FailsEveryCall():
		j.fault(topicTypes, "max_vcpus is set and no type's size can be read, so the pool cannot grow; allow ec2:DescribeInstanceTypes")
	}
}

// judgeCostLimit finds the types that max_hourly_cost rules out for want of a price.
func judgeCostLimit(j *judge, e *Evidence) {
	if j.Spec.MaxHourlyCost == 0 || !e.Upkeep.OK() {
		return
	}
	menu, prices := menuOf(j.Spec, e), e.Upkeep.Value.Prices
	unpriced := lo.Reject(menu.Types(), func(instanceType string, _ int) bool {
		offers := lo.CrossJoinBy2(cloud.ZonesOf(e.Subnets.Value), j.Spec.Markets, func(zone string, market cloud.Market) cloud.Offer {
			return cloud.Offer{Zone: zone, Type: instanceType, Market: market}
		})
		return slices.ContainsFunc(offers, func(o cloud.Offer) bool { return lo.T2(prices.Of(o)).B })
	})
	switch len(unpriced) {
	case 0:
	case len(menu.Types()):
		j.fault(topicTypes, "max_hourly_cost is set and no type has a price, so nothing is launched; "+
			"allow pricing:GetProducts and ec2:DescribeSpotPriceHistory, or use max_vcpus")
	default:
		j.warn(topicTypes, "max_hourly_cost is set, so these types without a price are not launched: %s", words.List(unpriced, ", "))
	}
}
