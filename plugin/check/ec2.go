package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/spec"
)

const allowIt = "allow it in the IAM policy, as examples/iam-policy.json does, or iam-policy-optional.json beside it"

// cloudFailed reports whether a call failed, and records each cause. A missing
// permission is a matter of IAM; any other refusal is topic's, and gets fix.
func (j *judge) cloudFailed(topic string, err error, fix string) bool {
	if joined, ok := errors.AsType[interface {
		error
		Unwrap() []error
	}](err); ok {
		for _, part := range joined.Unwrap() {
			j.cloudFailed(topic, part, fix)
		}
		return true
	}
	switch {
	case err == nil:
		return false
	case cloud.AsError(err).FailsEveryCall():
		j.unanswered = append(j.unanswered, err)
	case cloud.AsError(err).Class == cloud.Access:
		j.fault(topicIAM, "%s; %s", strings.TrimRight(err.Error(), ". "), lo.Ternary(j.Spec.Group == "", allowIt, allowItInGroup))
	default:
		j.fault(topic, "%s", strings.TrimSuffix(strings.TrimRight(err.Error(), ". ")+"; "+fix, "; "))
	}
	return true
}

func (j *judge) ec2(e *Evidence) {
	if e.Template.Asked && !j.cloudFailed(topicTemplate, e.Template.Err, "correct aws_launch_template, its version, or aws_region") {
		j.template(e.Template.Value, e.Instances.Value)
	}
	if e.Subnets.Asked && !j.cloudFailed(topicSubnets, e.Subnets.Err, "correct aws_subnet_ids or aws_region") {
		j.subnets(e.Subnets.Value)
	}
	switch {
	case j.Spec.ByPattern():
		judgeMatches(j, e)
	case e.Offerings.Err != nil && !cloud.AsError(e.Offerings.Err).FailsEveryCall():
		// Only this command makes that call, so its failure harms no scaling.
		j.warn(topicTypes, "the types on offer could not be read (%v); %s", e.Offerings.Err, allowIt)
	case e.Offerings.Err != nil:
		j.unanswered = append(j.unanswered, e.Offerings.Err)
	case e.Offerings.Asked && e.Subnets.OK():
		j.types(e)
	case !e.Offerings.Asked && e.Template.Value.ChoosesType:
		j.pass(topicTypes, "EC2 picks them by the template's attributes")
	}
	if err := e.Sizes.Err; err != nil && cloud.AsError(err).FailsEveryCall() {
		j.unanswered = append(j.unanswered, err)
	} else if err != nil {
		j.warn(topicIAM, "a type's size is known only once one of its nodes has joined, since the sizes could not be read (%v); %s", err, allowIt)
	}
	j.permissions(e)
	judgeVCPULimit(j, e)
	judgeCostLimit(j, e)
}

// templateFaults returns what makes launches from a template fail.
func templateFaults(menu placement.Menu) []string {
	faults := menu.Template.FlawsIn(menu.Spec.Markets...)
	if unfit := menu.UnfitTags(); unfit != "" {
		faults = append(faults, unfit)
	}
	if menu.LacksType() {
		faults = append(faults, "no instance type is set; set one, or list some in aws_instance_types")
	}
	return faults
}

// TrialLaunches returns launches that between them use each subnet and market,
// leaving out those that are already known to fail.
func TrialLaunches(s spec.Spec, e *Evidence) (launches []cloud.Launch) {
	menu, subnets := menuOf(s, e), e.Subnets.Value
	if !e.Template.OK() || !e.Subnets.OK() || len(templateFaults(menu)) > 0 || s.ByPattern() && len(menu.Matches) == 0 {
		return nil
	}
	markets := s.Markets
	if s.OnDemandBase > 0 {
		markets = lo.Union(markets, []cloud.Market{cloud.OnDemand})
	}
	for i := range max(len(subnets), len(markets)) {
		subnet, types := subnets[i%len(subnets)], menu.Types()
		if e.Offerings.OK() {
			types = soldIn(subnet.Zone, types, e.Offerings.Value)
		}
		market := markets[i%len(markets)]
		types = slices.DeleteFunc(types, func(t string) bool { return !menu.Sells(cloud.Offer{Zone: subnet.Zone, Type: t, Market: market}) })
		if len(types) > 0 && subnet.Unusable == "" {
			launches = append(launches, menu.Bound(menu.Launch(subnet, market, types), menu.Sells))
		}
	}
	return launches
}

func (j *judge) template(t cloud.Template, instances []cloud.Instance) {
	name := fmt.Sprintf("version %d of %s", t.Version, t.Name)
	for _, fault := range append(templateFaults(placement.Menu{Spec: j.Spec, Template: t}), t.Traps...) {
		j.fault(topicTemplate, "in %s, %s", name, fault)
	}
	for _, caution := range t.Cautions {
		j.warn(topicTemplate, "in %s, %s", name, caution)
	}
	if keys := j.Spec.Tags.UnfitForMetadata(); len(keys) > 0 && t.MetadataTags == nil {
		j.warn(topicTemplate, "%s, and %s leaves that to the account's default; rename %q in aws_tags, or turn InstanceMetadataTags off in the template",
			cloud.MetadataKeyRule, name, keys[0])
	}
	// A default that is behind a version which the pool has tried was rolled back.
	tried := slices.ContainsFunc(instances, func(i cloud.Instance) bool {
		return i.Source == cloud.Source{Template: t.Template, Version: t.LatestVersion}
	})
	if j.Spec.Version == "$Default" && t.DefaultVersion < t.LatestVersion && !tried {
		j.warn(topicTemplate, `$Default is %s, but the latest is %d; if that was not rolled back, it is launched once it is the default`, name, t.LatestVersion)
	}
	switch {
	case t.ImageFault != "":
		j.warn(topicTemplate, "the image that %s looks up cannot be read (%s), so a new one never shows as drift; allow ssm:GetParameters", name, t.ImageFault)
	case t.FloatingImage && !j.Spec.ReplaceDrifted && j.Spec.MaxAge == 0:
		j.warn(topicTemplate, `%s looks its image up, and only new instances get a new one; write replace_drifted = "true" to roll each out`, name)
	}
	j.pass(topicTemplate, "%s (%s)", name, t.Template)
}

func (j *judge) subnets(subnets []cloud.Subnet) {
	if !slices.ContainsFunc(subnets, func(s cloud.Subnet) bool { return s.Unusable == "" }) {
		j.fault(topicSubnets, "no subnet takes launches; add one in a zone that is available to aws_subnet_ids")
	}
	for _, s := range subnets {
		if s.Unusable != "" {
			j.warn(topicSubnets, "%s, so nothing is launched there; if that lasts, take %s out of aws_subnet_ids", s.Unusable, s.ID)
		}
		if first := subnets[0]; s.Network != first.Network {
			j.warn(topicSubnets, "%s is in %s and %s is in %s, but a security group works in one VPC only; list subnets of one VPC",
				first.ID, first.Network, s.ID, s.Network)
		}
	}
	j.pass(topicSubnets, "in %s", strings.Join(cloud.ZonesOf(subnets), ", "))
}

// soldIn returns those of types that a zone sells.
func soldIn(zone string, types []string, offerings []cloud.Offering) []string {
	return slices.DeleteFunc(slices.Clone(types), func(t string) bool {
		return !slices.Contains(offerings, cloud.Offering{Zone: zone, Type: t})
	})
}

func (j *judge) types(e *Evidence) {
	types, zones, offerings := j.Spec.TypesFrom(e.Template.Value), cloud.ZonesOf(e.Subnets.Value), e.Offerings.Value
	if !slices.ContainsFunc(types, func(t string) bool { return sold(t, offerings) }) {
		// To name each zone as well would only repeat this.
		zones = nil
	}
	for _, t := range types {
		if !sold(t, offerings) {
			j.fault(topicTypes, "%s sells no %s; correct aws_instance_types, or the template's type", e.Region, t)
		}
	}
	for _, zone := range zones {
		here := soldIn(zone, types, offerings)
		lacking := slices.DeleteFunc(slices.Clone(types), func(t string) bool { return slices.Contains(here, t) || !sold(t, offerings) })
		if len(here) == 0 {
			j.fault(topicTypes, "%s sells no %s; add a type that it sells to aws_instance_types, or drop its subnet", zone, strings.Join(lacking, " or "))
		} else if len(lacking) > 0 {
			j.warn(topicTypes, "%s sells no %s, and so gets only %s; add a type if that is too few", zone, strings.Join(lacking, " or "), strings.Join(here, " or "))
		}
	}
	j.pass(topicTypes, "every zone sells %s", strings.Join(types, ", "))
}

func sold(instanceType string, offerings []cloud.Offering) bool {
	return slices.ContainsFunc(offerings, func(o cloud.Offering) bool { return o.Type == instanceType })
}

func (j *judge) permissions(e *Evidence) {
	j.cloudFailed(topicPool, e.Instances.Err, "correct aws_pool_name")
	j.cloudFailed(topicTemplate, e.Launch.Err, "correct the template, or aws_tags")
	j.cloudFailed(topicIAM, e.Tag.Err, allowIt)
	if e.Terminate.Err != nil {
		j.cloudFailed(topicIAM, fmt.Errorf("ec2:TerminateInstances: %w", e.Terminate.Err), allowIt)
	}
	j.cloudFailed(topicIAM, e.Notices.Err, allowIt)
	if len(j.unanswered) > 0 {
		return
	}
	if !e.Launch.Asked {
		j.warn(topicIAM, "launching could not be tested; mend what is found here, and check again")
	}
	if e.Instances.OK() && !e.Terminate.Asked {
		j.warn(topicIAM, "tagging and terminating can be tested only on an instance of the pool; check again once it has one")
	}
	j.pass(topicIAM, "may launch, tag and terminate, and read interruption notices")
	if e.Protection.Err != nil && cloud.AsError(e.Protection.Err).Code == cloud.CodeUnauthorized {
		j.warn(topicIAM, "termination protection cannot be read, so an instance that has it is drained once in vain; allow ec2:DescribeInstanceAttribute")
	}
}
