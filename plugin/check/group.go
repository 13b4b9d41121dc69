package check

import (
	"aws-ec2/cloud"
)

const allowItInGroup = "allow it in the IAM policy, as examples/iam-policy-group.json does"

func (j *judge) group(e Group) {
	if j.cloudFailed(topicGroup, e.Settings.Err, "") {
		return
	}
	g := e.Settings.Value
	if j.Max > g.Max {
		j.warn(topicGroup, "max = %d, but the group's maximum size is %d, and it stops there; raise that, or lower max", j.Max, g.Max)
	}
	if j.Min < g.Min {
		j.warn(topicGroup, "min = %d, but the group's minimum size is %d, and it stops there; lower that, or raise min", j.Min, g.Min)
	}
	for _, process := range []cloud.Process{cloud.ProcessLaunch, cloud.ProcessTerminate} {
		if g.Suspends(process) {
			j.fault(topicGroup, "the group's process %s is suspended, so it cannot scale both ways; resume it", process)
		}
	}
	drained := judgeHook(j, e)
	if !drained && g.TrustsBalancers {
		j.warn(topicGroup, "the group has the health check type ELB, which a draining node fails, so the group may terminate it before the drain ends; give the group a termination hook and name that in aws_lifecycle_hook")
	}
	if !drained && len(g.Zones) > 1 && !g.Suspends(cloud.ProcessRebalance) {
		j.warn(topicGroup, "AZRebalance can terminate nodes without a drain; suspend it, or give the group a termination hook and name that in aws_lifecycle_hook")
	}
	j.pass(topicGroup, "%s desires %d, between %d and %d", g.Name, g.Desired, g.Min, g.Max)
	if !j.cloudFailed(topicIAM, e.Reads.Err, "") {
		j.pass(topicIAM, "may read the group; its rights to resize and to terminate have no dry run")
	}
}

// judgeHook reports whether the plugin drains what the group terminates.
func judgeHook(j *judge, e Group) bool {
	if j.Spec.Hook == "" || j.cloudFailed(topicGroup, e.Hooks.Err, "") {
		return false
	}
	hook, err := j.Spec.HookIn(e.Hooks.Value)
	if err != nil {
		j.fault(topicGroup, "%v", err)
		return false
	}
	if timeout := hook.Timeout; timeout < j.Spec.DrainDeadline {
		j.warn(topicGroup, "the hook %s waits for %s, and cuts a longer drain short; raise its heartbeat timeout to node_drain_deadline, which is %s", j.Spec.Hook, timeout, j.Spec.DrainDeadline)
	}
	return !j.cloudFailed(topicGroup, e.Complete.Err, "")
}
