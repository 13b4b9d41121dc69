package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/plugin/spec"
)

const allowIt = "allow it in the IAM policy, as examples/iam-policy.json does"

// inconclusive reports whether a failure says nothing about the policy: EC2 did
// not answer, or did not accept the credentials at all.
func inconclusive(err error) bool { return awsec2.FailsEveryCall(cloud.AsError(err)) }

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
	case inconclusive(err):
		j.unanswered = append(j.unanswered, err)
	case cloud.AsError(err).Class == cloud.Access:
		j.fault(topicIAM, "%s; %s", strings.TrimRight(err.Error(), ". "), allowIt)
	default:
		j.fault(topic, "%s; %s", strings.TrimRight(err.Error(), ". "), fix)
	}
	return true
}

func (j *judge) ec2(e ec2Evidence) {
	if e.template.asked && !j.cloudFailed(topicTemplate, e.template.err, "correct aws_launch_template, its version, or aws_region") {
		j.template(e.template.value)
	}
	if e.subnets.asked && !j.cloudFailed(topicSubnets, e.subnets.err, "correct aws_subnet_ids or aws_region") {
		j.subnets(e.subnets.value)
	}
	switch {
	case e.offerings.err != nil && !inconclusive(e.offerings.err):
		// Only this command makes that call, so its failure harms no scaling.
		j.warn(topicTypes, "the types on offer could not be read (%v); %s", e.offerings.err, allowIt)
	case e.offerings.err != nil:
		j.unanswered = append(j.unanswered, e.offerings.err)
	case e.offerings.asked && e.subnets.ok():
		j.types(e)
	case !e.offerings.asked && e.template.value.ChoosesType:
		j.pass(topicTypes, "EC2 picks them by the template's attributes")
	}
	j.permissions(e)
}

// templateFaults returns what makes launches from a template fail.
func templateFaults(s spec.Spec, t cloud.Template) []string {
	faults := t.FlawsIn(s.Markets...)
	if len(typesOf(s, t)) == 0 && !t.ChoosesType {
		faults = append(faults, "no instance type is set; set one, or list some in aws_instance_types")
	}
	return faults
}

func (j *judge) template(t cloud.Template) {
	name := fmt.Sprintf("version %d of %s", t.Version, t.Name)
	for _, fault := range templateFaults(j.spec, t) {
		j.fault(topicTemplate, "in %s, %s", name, fault)
	}
	if j.spec.Version == "$Default" && t.DefaultVersion < t.LatestVersion {
		j.warn(topicTemplate, `$Default is %s, but the latest is %d; move the default, or set aws_launch_template_version = "$Latest"`, name, t.LatestVersion)
	}
	if t.FloatingImage {
		j.warn(topicTemplate, "%s resolves its image through SSM, so a new image never shows as drift; name an image, or set node_max_age", name)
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

func (j *judge) types(e ec2Evidence) {
	types, zones, offerings := typesOf(j.spec, e.template.value), cloud.ZonesOf(e.subnets.value), e.offerings.value
	if !slices.ContainsFunc(types, func(t string) bool { return sold(t, offerings) }) {
		// To name each zone as well would only repeat this.
		zones = nil
	}
	for _, t := range types {
		if !sold(t, offerings) {
			j.fault(topicTypes, "%s sells no %s; correct aws_instance_types, or the template's type", e.region, t)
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

func (j *judge) permissions(e ec2Evidence) {
	j.cloudFailed(topicPool, e.instances.err, "correct aws_pool_name")
	j.cloudFailed(topicTemplate, e.launch.err, "correct the template, or aws_tags")
	j.cloudFailed(topicIAM, e.tag.err, allowIt)
	if e.terminate.err != nil {
		j.cloudFailed(topicIAM, fmt.Errorf("ec2:TerminateInstances: %w", e.terminate.err), allowIt)
	}
	j.cloudFailed(topicIAM, e.notices.err, allowIt)
	if len(j.unanswered) > 0 {
		return
	}
	if !e.launch.asked {
		j.warn(topicIAM, "launching could not be tested; mend what is found here, and check again")
	}
	if e.instances.ok() && !e.terminate.asked {
		j.warn(topicIAM, "tagging and terminating can be tested only on an instance of the pool; check again once it has one")
	}
	j.pass(topicIAM, "may launch, tag and terminate, and read interruption notices")
}
