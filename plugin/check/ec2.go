package check

import (
	"fmt"
	"slices"
	"strings"

	"aws-ec2/cloud"
)

// judgeEC2 judges a pool whose instances the plugin launches itself.
func judgeEC2(j *judge, e *Evidence) {
	const (
		templateFix = "correct aws_launch_template, its version, or aws_region"
		subnetsFix  = "correct aws_subnet_ids or aws_region"
	)
	if e.Template.Asked && !j.cloudFailed(topicTemplate, e.Template.Err, templateFix) {
		judgeTemplate(j, e.Template.Value, e.Instances.Value)
	}
	if e.Subnets.Asked && !j.cloudFailed(topicSubnets, e.Subnets.Err, subnetsFix) {
		judgeSubnets(j, e.Subnets.Value)
	}
	judgeTypes(j, e)
	judgeSizes(j, e.Sizes.Err)
	judgePermissions(j, e)
	judgeVCPULimit(j, e)
	judgeCostLimit(j, e)
}

func judgeSubnets(j *judge, subnets []cloud.Subnet) {
	if !slices.ContainsFunc(subnets, func(s cloud.Subnet) bool { return s.Unusable == "" }) {
		j.fault(topicSubnets, "no subnet takes launches; add a subnet of an available zone to aws_subnet_ids")
	}
	for _, s := range subnets {
		if s.Unusable != "" {
			j.warn(topicSubnets, "%s, so nothing is launched there; if that lasts, take %s out of aws_subnet_ids",
				s.Unusable, s.ID)
		}
		first := subnets[0]
		if s.Network != first.Network {
			j.warn(topicSubnets, "%s is in %s and %s is in %s, but a security group works in one VPC only; "+
				"list subnets of one VPC", first.ID, first.Network, s.ID, s.Network)
		}
	}
	j.pass(topicSubnets, "in %s", strings.Join(cloud.ZonesOf(subnets), ", "))
}

// judgeSizes judges the read of the instance types' sizes.
func judgeSizes(j *judge, err error) {
	if failsEveryCall(err) {
		j.unanswered = append(j.unanswered, err)
	} else if err != nil {
		j.warn(topicIAM, "a type's size is known only once one of its nodes has joined, "+
			"since the sizes could not be read (%v); %s", err, allowInIAM)
	}
}

func judgePermissions(j *judge, e *Evidence) {
	j.cloudFailed(topicPool, e.Instances.Err, "correct aws_pool_name")
	j.cloudFailed(topicTemplate, e.Launch.Err, "correct the template, or aws_tags")
	j.cloudFailed(topicIAM, e.Tag.Err, allowInIAM)
	if e.Terminate.Err != nil {
		j.cloudFailed(topicIAM, fmt.Errorf("ec2:TerminateInstances: %w", e.Terminate.Err), allowInIAM)
	}
	j.cloudFailed(topicIAM, e.Notices.Err, allowInIAM)
	if len(j.unanswered) > 0 {
		return
	}
	if !e.Launch.Asked {
		j.warn(topicIAM, "launching could not be tested; mend what is found here, and check again")
	}
	if e.Instances.OK() && !e.Terminate.Asked {
		j.warn(topicIAM, "tagging and terminating can be tested only on an instance of the pool; "+
			"check again once it has one")
	}
	j.pass(topicIAM, "may launch, tag and terminate, and read interruption notices")
	if e.Protection.Err != nil && cloud.AsError(e.Protection.Err).Code == cloud.CodeUnauthorized {
		j.warn(topicIAM, "termination protection cannot be read, so an instance that has it is drained once in vain; "+
			"allow ec2:DescribeInstanceAttribute")
	}
}
