package check

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/words"
)

// connectionLag is how long a Network Load Balancer may go on opening connections to a deregistered target.
const connectionLag = 2 * time.Minute

func judgeTargetGroups(j *judge, e *Evidence) {
	for _, g := range e.TargetGroups {
		if !j.cloudFailed(topicTargets, g.Settings.Err, "correct aws_target_group_arns or aws_region") {
			judgeTargetGroup(j, g, e.Subnets.Value)
		}
	}
	if lo.SomeBy(e.TargetGroups, func(g TargetGroup) bool { return g.Rights.OK() }) {
		j.pass(topicTargets, "%s can take the pool's instances", words.Plural(len(e.TargetGroups), "target group"))
	}
}

func judgeTargetGroup(j *judge, evidence TargetGroup, subnets []cloud.Subnet) {
	g := evidence.Settings.Value
	name := cloud.TargetGroupName(evidence.ARN)
	if g.Unusable != "" {
		j.fault(topicTargets, "%s cannot be used, since %s", name, g.Unusable)
		return
	}
	j.cloudFailed(topicTargets, evidence.Rights.Err, "correct aws_target_group_arns")
	inOtherVPC := func(s cloud.Subnet) bool { return s.Network != g.Network }
	if subnet, ok := lo.Find(subnets, inOtherVPC); ok {
		j.fault(topicTargets, "%s is in %s, and %s is in %s; use a group of the subnets' VPC",
			name, g.Network, subnet.ID, subnet.Network)
	}
	unservedZones := lo.Without(cloud.ZonesOf(subnets), evidence.Zones.Value...)
	switch {
	case len(g.Balancers) == 0:
		j.warn(topicTargets, "no load balancer uses %s, so no target is ever healthy; add it to a listener", name)
	case evidence.Zones.Err != nil:
		// Only this command makes that call, so its failure harms no scaling.
		j.warn(topicTargets, "the zones of the load balancer of %s could not be read (%v); %s",
			name, evidence.Zones.Err, allowInIAM)
	case len(unservedZones) > 0:
		j.fault(topicTargets, "the load balancer of %s sends nothing to %s; "+
			"enable it there, or drop that from aws_subnet_ids", name, strings.Join(unservedZones, " or "))
	}
	if g.Connections && g.Delay < connectionLag {
		j.warn(topicTargets, "%s has a deregistration delay of %s, "+
			"but a Network Load Balancer takes minutes to stop sending; set it to 120 seconds or more", name, g.Delay)
	}
}
