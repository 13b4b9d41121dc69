package plan

import (
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
)

// cordonEnding keeps new work off the members that their group is terminating. Such a member may first
// wait out a deregistration delay, so its work is not drained until a hook holds it.
func cordonEnding(l *ledger) {
	for _, i := range l.pool.Instances {
		node := l.pool.NodeOf(i.ID)
		ending := i.Standing.Ending() && i.State.Gone()
		if !ending || node == nil || !node.TakesWork() || l.steps[i.ID] != nil {
			continue
		}
		why := reason.GroupTerminating.Note("its group is terminating it")
		l.steps[i.ID] = &Step{
			Member: &roster.Member{Instance: i, Node: node, State: roster.Gone},
			Step:   removal.Step{Action: removal.Cordon, Note: why},
		}
	}
}

// keepHooksAlive restarts the hook's timeout for each member whose drain is still worth waiting for.
func keepHooksAlive(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		if !m.AwaitsHook() || m.Node == nil || step.Action == removal.Terminate || !l.pool.HeartbeatDue(m) {
			continue
		}
		if !worthWaitingFor(l, m) {
			continue
		}
		step.Ops = append(step.Ops, op.Heartbeat{Group: l.pool.ASG.Name, Hook: m.Notice.Code, Instance: m.ID()})
	}
}

// worthWaitingFor reports whether m's hook should be extended. A drain that cannot begin gets node_drain_deadline,
// as a drain that makes no progress does.
func worthWaitingFor(l *ledger, m *roster.Member) bool {
	if m.State == roster.Leaving {
		return l.resume(m).WorthWaitingFor()
	}
	neverExtended := l.pool.Heartbeats[m.ID()].Sent.IsZero()
	return neverExtended || l.pool.Within(m.Instance.Standing.Since, l.pool.Spec.DrainDeadline)
}
