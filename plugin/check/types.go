package check

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
	"aws-ec2/words"
)

const addTypeOrDropSubnet = "add a type that it sells to aws_instance_types, or drop its subnet"

// menuOf returns what a policy may launch, as far as the evidence tells.
func menuOf(s spec.Spec, e *Evidence) placement.Menu {
	var prices cloud.Prices
	if e.Upkeep.OK() {
		prices = e.Upkeep.Value.Prices
	}
	return placement.NewMenu(s, e.Template.Value, cloud.ZonesOf(e.Subnets.Value), e.Catalog.Value, prices)
}

// judgeTypes judges whether the pool's zones sell its instance types.
func judgeTypes(j *judge, e *Evidence) {
	switch {
	case j.Spec.ByPattern():
		judgeMatches(j, e)
	case failsEveryCall(e.Offerings.Err):
		j.unanswered = append(j.unanswered, e.Offerings.Err)
	case e.Offerings.Err != nil:
		// Only this command makes that call, so its failure harms no scaling.
		j.warn(topicTypes, "the types on offer could not be read (%v); %s", e.Offerings.Err, allowInIAM)
	case e.Offerings.Asked && e.Subnets.OK():
		judgeNamedTypes(j, e)
	case !e.Offerings.Asked && e.Template.Value.ChoosesType:
		j.pass(topicTypes, "EC2 picks them by the template's attributes")
	}
}

// judgeNamedTypes judges the types that the policy or the template names in full.
func judgeNamedTypes(j *judge, e *Evidence) {
	types := j.Spec.TypesFrom(e.Template.Value)
	offerings := e.Offerings.Value
	sold, unsold := lo.FilterReject(types, func(name string, _ int) bool {
		return slices.ContainsFunc(offerings, func(o cloud.Offering) bool { return o.Type == name })
	})
	for _, name := range unsold {
		j.fault(topicTypes, "%s sells no %s; correct aws_instance_types, or the template's type", e.Region, name)
	}
	for _, zone := range cloud.ZonesOf(e.Subnets.Value) {
		here := soldIn(zone, sold, offerings)
		lacking := strings.Join(lo.Without(sold, here...), " or ")
		switch {
		case lacking == "":
			// The zone sells all that the region does.
		case len(here) == 0:
			j.fault(topicTypes, "%s sells no %s; %s", zone, lacking, addTypeOrDropSubnet)
		default:
			j.warn(topicTypes, "%s sells no %s, and so gets only %s; add a type if that is too few",
				zone, lacking, strings.Join(here, " or "))
		}
	}
	j.pass(topicTypes, "every zone sells %s", strings.Join(types, ", "))
}

// soldIn returns those of types that a zone sells.
func soldIn(zone string, types []string, offerings []cloud.Offering) []string {
	return lo.Filter(types, func(name string, _ int) bool {
		return slices.Contains(offerings, cloud.Offering{Zone: zone, Type: name})
	})
}

// judgeMatches says what the patterns stand for in each zone, and why they leave types out.
func judgeMatches(j *judge, e *Evidence) {
	if j.cloudFailed(topicTypes, e.Catalog.Err, "") || !e.Catalog.Asked || !e.Template.OK() || !e.Subnets.OK() {
		return
	}
	if e.Template.Value.ImageFault != "" {
		j.fault(topicTypes, "the image that the template looks up decides which types match, and cannot be read; "+
			"allow ssm:GetParameters")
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
			j.fault(topicTypes, "%s sells none of the matches; %s", zone.Zone, addTypeOrDropSubnet)
		}
	}
	types := lo.Map(menu.Matches, func(name string, _ int) cloud.InstanceType { return e.Catalog.Value.Types[name] })
	smallest := lo.MinBy(types, func(a, b cloud.InstanceType) bool { return a.Size() < b.Size() })
	largest := lo.MaxBy(types, func(a, b cloud.InstanceType) bool { return a.Size() > b.Size() })
	if !j.UsesMetric() && largest.Size() > sameSizeRatio*smallest.Size() {
		j.warn(topicTypes, "the matches differ in size, from %s to %s, and the policy's metric counts instances; "+
			"set aws_instance_vcpus and aws_instance_memory_gib to one number each, or scale on needed_nodes",
			smallest.Name, largest.Name)
	}
	for _, line := range matches.Lines(report.Style{}) {
		j.add(report.OK, topicTypes, line)
	}
}

// sameSizeRatio is how far two types of the same size may differ, as 15.25 GiB does from 16.
const sameSizeRatio = 1.05

// judgeVCPULimit finds a pool in which max_vcpus stops every launch, for want of a type's size.
func judgeVCPULimit(j *judge, e *Evidence) {
	switch {
	case j.Spec.MaxVCPUs == 0 || j.Spec.ByPattern() || !e.Template.OK():
	case len(j.Spec.TypesFrom(e.Template.Value)) == 0:
		j.fault(topicTypes, "max_vcpus is set and EC2 picks the type, so nothing is launched; "+
			"name types or patterns in aws_instance_types")
	case e.Sizes.Err != nil && !failsEveryCall(e.Sizes.Err):
		j.fault(topicTypes, "max_vcpus is set and no type's size can be read, so the pool cannot grow; "+
			"allow ec2:DescribeInstanceTypes")
	}
}

// judgeCostLimit finds the types that max_hourly_cost rules out for want of a price.
func judgeCostLimit(j *judge, e *Evidence) {
	if j.Spec.MaxHourlyCost == 0 || !e.Upkeep.OK() {
		return
	}
	menu := menuOf(j.Spec, e)
	zones := cloud.ZonesOf(e.Subnets.Value)
	unpriced := lo.Reject(menu.Types(), func(instanceType string, _ int) bool {
		return hasPrice(e.Upkeep.Value.Prices, instanceType, zones, j.Spec.Markets)
	})
	switch len(unpriced) {
	case 0:
	case len(menu.Types()):
		j.fault(topicTypes, "max_hourly_cost is set and no type has a price, so nothing is launched; "+
			"allow pricing:GetProducts and ec2:DescribeSpotPriceHistory, or use max_vcpus")
	default:
		j.warn(topicTypes, "max_hourly_cost is set, so these types without a price are not launched: %s",
			words.List(unpriced, ", "))
	}
}

// hasPrice reports whether a type has a price in any of the zones and markets.
func hasPrice(prices cloud.Prices, instanceType string, zones []string, markets []cloud.Market) bool {
	for _, zone := range zones {
		for _, market := range markets {
			if _, ok := prices.Of(cloud.Offer{Zone: zone, Type: instanceType, Market: market}); ok {
				return true
			}
		}
	}
	return false
}
