package check

import (
	"time"

	"aws-ec2/cloud"
)

// minHookTimeout leaves time for a heartbeat before a drain's deadline.
const minHookTimeout = 2 * time.Minute

// judgeASG judges a pool whose instances an Auto Scaling group holds.
func judgeASG(j *judge, e Group) {
	if j.cloudFailed(topicGroup, e.Settings.Err, "") {
		return
	}
	asg := e.Settings.Value
	if j.Max > asg.Max {
		j.warn(topicGroup, "max = %d, but the group's maximum size is %d, so the pool stops there; "+
			"raise the group's maximum, or lower max", j.Max, asg.Max)
	}
	if j.Min < asg.Min {
		j.warn(topicGroup, "min = %d, but the group's minimum size is %d, so the pool stops there; "+
			"lower the group's minimum, or raise min", j.Min, asg.Min)
	}
	for _, process := range []cloud.Process{cloud.ProcessLaunch, cloud.ProcessTerminate} {
		if asg.Suspends(process) {
			j.fault(topicGroup, "the group's process %s is suspended, so it cannot scale both ways; resume it", process)
		}
	}
	hookWorks := judgeHook(j, e)
	if !hookWorks {
		judgeWithoutHook(j, asg, e.Standby.OK())
	}
	if asg.ReusesMembers {
		j.warn(topicGroup, "an instance that the group scales in returns to its warm pool without a drain, "+
			"even with a hook; turn ReuseOnScaleIn off")
	}
	if asg.Suspends(cloud.ProcessReplaceUnhealthy) {
		j.warn(topicGroup, "the group's process ReplaceUnhealthy is suspended, "+
			"so a dead member stays until a scale-in takes it; resume it")
	}
	judgeOptionalPermission(j, e.Standby.Err, "work stops on members that still get traffic; "+
		"with LeaveTheLoadBalancers and ReadTargetGroups, each leaves its load balancers first")
	judgeOptionalPermission(j, e.Heartbeat.Err, "a drain must end within the hook's timeout; "+
		"with autoscaling:RecordLifecycleActionHeartbeat, the hook waits for as long as the drain makes progress")

	j.pass(topicGroup, "%s desires %d, between %d and %d", asg.Name, asg.Desired, asg.Min, asg.Max)
	if !j.cloudFailed(topicIAM, e.Reads.Err, "") {
		j.pass(topicIAM, "may read the group; its rights to resize and to terminate have no dry run")
	}
}

// judgeHook judges the lifecycle hook, and reports whether it lets the plugin drain what the group terminates.
func judgeHook(j *judge, e Group) bool {
	if j.Spec.Hook == "" || j.cloudFailed(topicGroup, e.Hooks.Err, "") {
		return false
	}
	hook, err := j.Spec.HookIn(e.Hooks.Value)
	if err != nil {
		j.fault(topicGroup, "%v", err)
		return false
	}
	if e.Heartbeat.OK() && hook.Timeout < minHookTimeout {
		j.warn(topicGroup, "the hook %s waits for %s, which is too short to be extended in time; "+
			"raise its heartbeat timeout to %s", j.Spec.Hook, hook.Timeout, minHookTimeout)
	}
	if !e.Heartbeat.OK() && hook.Timeout < j.Spec.DrainDeadline {
		j.warn(topicGroup, "the hook %s waits for %s, and cuts a longer drain short; "+
			"raise its heartbeat timeout to node_drain_deadline, which is %s",
			j.Spec.Hook, hook.Timeout, j.Spec.DrainDeadline)
	}
	return !j.cloudFailed(topicGroup, e.Complete.Err, "")
}

// judgeWithoutHook names each setting by which a group without a hook terminates a node that still has work.
func judgeWithoutHook(j *judge, asg cloud.ASG, mayUseStandby bool) {
	const addHook = "give the group a termination hook and name that in aws_lifecycle_hook"
	if asg.UsesELBHealthCheck && !mayUseStandby {
		j.warn(topicGroup, "the group has the health check type ELB, which a draining node fails, "+
			"so the group may terminate it before the drain ends; %s", addHook)
	}
	if len(asg.Zones) > 1 && !asg.Suspends(cloud.ProcessRebalance) {
		j.warn(topicGroup, "AZRebalance can terminate nodes without a drain; suspend it, or %s", addHook)
	}
	if asg.LimitsLifetime {
		j.warn(topicGroup, "the group's maximum instance lifetime terminates nodes without a drain; %s", addHook)
	}
	if asg.RebalancesCapacity {
		j.warn(topicGroup, "capacity rebalancing terminates spot nodes without a drain; %s", addHook)
	}
}

// judgeOptionalPermission judges the test of a permission that the plugin can do without.
// benefit says what the permission would bring.
func judgeOptionalPermission(j *judge, err error, benefit string) {
	if err != nil && cloud.AsError(err).Denies() {
		j.warn(topicIAM, "%s (see examples/iam-policy-group.json)", benefit)
	} else {
		j.cloudFailed(topicIAM, err, "")
	}
}
