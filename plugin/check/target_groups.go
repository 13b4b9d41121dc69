package check

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/words"
)

// connectionLag is how long a Network Load Balancer may go on opening connections to a deregistered target.
const connectionLag = 2 * time.Minute

func (j *judge) targetGroups(e *Evidence) {
	for _, g := range e.TargetGroups {
		if !j.cloudFailed(topicTargets, g.Settings.Err, "correct aws_target_group_arns or aws_region") {
			j.targetGroup(g, e.Subnets.Value)
		}
	}
	if lo.SomeBy(e.TargetGroups, func(g TargetGroup) bool { return g.Rights.OK() }) {
		j.pass(topicTargets, "%s can take the pool's instances", words.Plural(len(e.TargetGroups), "target group"))
	}
}

func (j *judge) targetGroup(evidence TargetGroup, subnets []cloud.Subnet) {
	g, name := evidence.Settings.Value, cloud.TargetGroupName(evidence.ARN)
	if g.Unusable != "" {
		j.fault(topicTargets, "%s cannot be used, since %s", name, g.Unusable)
		return
	}
	j.cloudFailed(topicTargets, evidence.Rights.Err, "correct aws_target_group_arns")
	if i := slices.IndexFunc(subnets, func(s cloud.Subnet) bool { return s.Network != g.Network }); i >= 0 {
		j.fault(topicTargets, "%s is in %s, and %s is in %s; use a group of the subnets' VPC", name, g.Network, subnets[i].ID, subnets[i].Network)
	}
	switch lacking := lo.Without(cloud.ZonesOf(subnets), evidence.Zones.Value...); {
	case len(g.Balancers) == 0:
		j.warn(topicTargets, "no load balancer uses %s, so no target is ever healthy; add it to a listener", name)
	case evidence.Zones.Err != nil:
		// Only this command makes that call.
		j.warn(topicTargets, "the zones of the load balancer of %s could not be read (%v); %s", name, evidence.Zones.Err, allowIt)
	case len(lacking) > 0:
		j.fault(topicTargets, "the load balancer of %s sends nothing to %s; enable it there, or drop that from aws_subnet_ids", name, strings.Join(lacking, " or "))
	}
	if g.Connections && g.Delay < connectionLag {
		j.warn(topicTargets, "%s has a deregistration delay of %s, but a Network Load Balancer takes minutes to stop sending; set it to 120 seconds or more", name, g.Delay)
	}
}
