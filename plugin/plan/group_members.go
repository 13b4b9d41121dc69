package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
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
		if !m.Expelled() || m.Node == nil || step.Action == removal.Terminate || !l.pool.HeartbeatDue(m) {
			continue
		}
		if !worthWaitingFor(l, m) {
			continue
		}
		step.Ops = append(step.Ops, op.Heartbeat{Group: l.pool.Group.Name, Hook: m.Notice.Code, Instance: m.ID()})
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

// beyondCapacity returns how many members a group has beyond its desired capacity, and will not remove
// by itself because of their scale-in protection.
func beyondCapacity(pool *roster.Roster) int {
	unprotected := pool.Where(func(m *roster.Member) bool {
		return !m.Instance.Standing.Protected && m.State != roster.Leaving && !m.Expelled()
	})
	return max(-pool.Unlaunched()-len(unprotected), 0)
}

// removeBeyondCapacity drains the members that beyondCapacity counts. Their termination leaves the desired capacity
// as it is.
func removeBeyondCapacity(l *ledger) {
	left := beyondCapacity(l.pool)
	// A group that launches before it terminates is over its capacity for a while.
	launching := l.pool.First(func(m *roster.Member) bool { return m.State == roster.Booting }) != nil
	if left == 0 || launching || l.plan.Goal.Scale || l.tally.Total() < l.pool.Spec.MinCount {
		return
	}
	hold := cmp.Or(l.pool.Backend.Hold, l.pool.FailedZones.Hold(l.pool.Now), l.backoffs.Unplaced)
	why := reason.BeyondCapacity.Note("the group desires %d, and scale-in protection keeps it from removing the rest",
		l.pool.Group.Desired)
	protected := lo.Filter(candidates(l), func(m *roster.Member, _ int) bool { return m.Instance.Standing.Protected })
	queue := newQueue(l, protected)
	for m := queue.pop(); m != nil && left > 0; m = queue.pop() {
		if removeOrPassOver(l, m, why, hold) {
			left--
		}
	}
}

// removeOrPassOver begins m's removal and returns true, unless the hold is set or something keeps m.
func removeOrPassOver(l *ledger, m *roster.Member, why, hold reason.Note) bool {
	blocker := hold
	if !blocker.Set() {
		blocker = l.remove(why, m)
	}
	if blocker.Set() {
		l.passOver(m, blocker)
	}
	return !blocker.Set()
}

// retireMembers drains the members of a group that an operator has retired or released.
// They go one at a time, since the group launches a replacement only once a member has gone.
func retireMembers(l *ledger) {
	for _, m := range l.pool.Members {
		if m.Trigger.Reason != reason.RetiredMember || !l.untouched(m) {
			continue
		}
		removeOrPassOver(l, m, m.Trigger, holdOnRetirement(l, m))
	}
}

// holdOnRetirement says why a group's member may not be retired now, whatever runs on it.
func holdOnRetirement(l *ledger, m *roster.Member) reason.Note {
	pool := l.pool
	hold := cmp.Or(pool.Pause(), pool.Backend.Hold, pool.FailedZones.Hold(pool.Now), l.backoffs.RolloutRest(m))
	if hold.Set() {
		return hold
	}
	inFlux := pool.First(func(other *roster.Member) bool {
		return other != m && (!l.stays(other) || other.State == roster.Booting)
	})
	if inFlux != nil {
		return reason.SurgeLimit.Note("a group's members are retired one at a time, and %s is leaving or booting",
			inFlux.ID())
	}
	if pool.Absent() > 0 {
		return reason.CapacityMissing.Note("the group is below its desired capacity, and makes up for that first")
	}
	return reason.Note{}
}

func warnOfExcess(pool *roster.Roster) reason.Note {
	excess := beyondCapacity(pool)
	if excess == 0 {
		return reason.Note{}
	}
	return reason.BeyondCapacity.Note("the group has %s beyond its desired capacity of %d, with scale-in protection",
		words.Plural(excess, "member"), pool.Group.Desired)
}

// followStandby does for an Auto Scaling group what followTargetGroups does for the plugin's own instances.
// The group registers its members itself, so a member leaves its target groups by going on standby.
func followStandby(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		step.record = standbyRecordFor(l, step)
		standby := op.Standby{
			Group:     l.pool.Group.Name,
			Instance:  m.ID(),
			Decrement: !l.leavingFor(m).KeepsCapacity,
		}
		for _, t := range m.Targets {
			standby.TargetGroups = append(standby.TargetGroups, t.Group.TargetGroup.TargetGroup)
		}

		lifecycle := m.Instance.Standing.Lifecycle
		standby.Enter = len(step.Leave) > 0 && lifecycle == cloud.InService
		exit := l.stays(m) && lifecycle == cloud.Standby
		paused := slices.ContainsFunc(m.Targets, func(t roster.Target) bool {
			return t.Paused && t.Last.Register == exit
		})
		step.Leave = nil
		if (standby.Enter || exit) && !paused {
			step.standby = &standby
		}
	}
}

// standbyRecordFor is recordFor for a group's member. The record says that the member may be on standby.
// That flag is cleared once the member is in service, and its removal ended long enough ago for the group to show it.
func standbyRecordFor(l *ledger, step *Step) cloud.Removal {
	record := recordFor(l, step)
	last := step.Record
	switch {
	case !step.NodeIs(nomad.NodeReady):
		return cloud.Removal{} // Only a client that is up can take new meta.
	case record.Open():
		record.Standby = true
	case record.Reason == "" && last.Standby && !last.Open() && l.stays(step.Member):
		inService := step.Instance.Standing.Lifecycle == cloud.InService
		if inService && !l.pool.Within(last.Ended, 4*roster.BackendLag) {
			record = last
			record.Standby = false
		}
	}
	return record
}
