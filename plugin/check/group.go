package check

import (
	"time"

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
	judgeUndrained(j, g, judgeHook(j, e), e.Standby.OK())
	judgeFurtherRights(j, e)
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
	if e.Heartbeat.OK() && hook.Timeout < leastHookTimeout {
		j.warn(topicGroup, "the hook %s waits for %s, which is too short to be extended in time; raise its heartbeat timeout to %s", j.Spec.Hook, hook.Timeout, leastHookTimeout)
	}
	if timeout := hook.Timeout; timeout < j.Spec.DrainDeadline && !e.Heartbeat.OK() {
		j.warn(topicGroup, "the hook %s waits for %s, and cuts a longer drain short; raise its heartbeat timeout to node_drain_deadline, which is %s", j.Spec.Hook, timeout, j.Spec.DrainDeadline)
	}
	return !j.cloudFailed(topicGroup, e.Complete.Err, "")
}

// leastHookTimeout leaves time for a heartbeat before a drain's deadline.
const leastHookTimeout = 2 * time.Minute

// judgeUndrained names each thing that has the group end a node with its work still on it.
func judgeUndrained(j *judge, g cloud.Group, hooked, standsBy bool) {
	const addHook = "give the group a termination hook and name that in aws_lifecycle_hook"
	for _, hazard := range []struct {
		applies bool
		text    string
	}{
		{!hooked && g.TrustsBalancers && !standsBy, "the group has the health check type ELB, which a draining node fails, so the group may terminate it before the drain ends; " + addHook},
		{!hooked && len(g.Zones) > 1 && !g.Suspends(cloud.ProcessRebalance), "AZRebalance can terminate nodes without a drain; suspend it, or " + addHook},
		{!hooked && g.LimitsLifetime, "the group's maximum instance lifetime terminates nodes without a drain; " + addHook},
		{!hooked && g.RebalancesCapacity, "capacity rebalancing terminates spot nodes without a drain; " + addHook},
		{g.ReusesMembers, "what the group scales in by itself returns to its warm pool without a drain, whatever the hook; turn ReuseOnScaleIn off"},
		{g.Suspends(cloud.ProcessReplaceUnhealthy), "the group's process ReplaceUnhealthy is suspended, so a dead member stays until a scale-in takes it; resume it"},
	} {
		if hazard.applies {
			j.warn(topicGroup, "%s", hazard.text)
		}
	}
}

// judgeFurtherRights says what each right that the role lacks would buy.
func judgeFurtherRights(j *judge, e Group) {
	for _, right := range []struct {
		tested Answer[struct{}]
		text   string
	}{
		{e.Standby, "work stops on members that still get traffic; with LeaveTheLoadBalancers and ReadTargetGroups, each leaves its load balancers first"},
		{e.Heartbeat, "a drain must end within the hook's timeout; with autoscaling:RecordLifecycleActionHeartbeat, the hook waits for as long as the drain makes progress"},
	} {
		switch err := right.tested.Err; {
		case err == nil:
		case cloud.AsError(err).Denies():
			j.warn(topicIAM, "%s (see examples/iam-policy-group.json)", right.text)
		default:
			j.cloudFailed(topicIAM, err, "")
		}
	}
}
