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
		if !i.Standing.Ending() || !i.State.Gone() || node == nil || !node.TakesWork() || l.steps[i.ID] != nil {
			continue
		}
		l.steps[i.ID] = &Step{
			Member: &roster.Member{Instance: i, Node: node, State: roster.Gone},
			Step:   removal.Step{Action: removal.Cordon, Note: reason.GroupTerminating.Note("its group is terminating it")},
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

// worthWaitingFor gives a drain that cannot begin as long as one that makes no progress.
func worthWaitingFor(l *ledger, m *roster.Member) bool {
	if m.State == roster.Leaving {
		return l.resume(m).WorthWaitingFor()
	}
	return l.pool.Heartbeats[m.ID()].Sent.IsZero() || l.pool.Within(m.Instance.Standing.Since, l.pool.Spec.DrainDeadline)
}

// beyondCapacity returns how many members a group has beyond its desired capacity, and will not remove
// by itself because of their scale-in protection.
func beyondCapacity(pool *roster.Roster) int {
	unprotected := pool.Where(func(m *roster.Member) bool {
		return !m.Instance.Standing.Protected && m.State != roster.Leaving && !m.Expelled()
	})
	return max(-pool.Unlaunched()-len(unprotected), 0)
}

// removeBeyondCapacity drains such members, and terminates them with no decrement.
func removeBeyondCapacity(l *ledger) {
	left := beyondCapacity(l.pool)
	// A group that launches before it terminates is over its capacity for a while.
	launching := l.pool.First(func(m *roster.Member) bool { return m.State == roster.Booting }) != nil
	if left == 0 || launching || l.plan.Goal.Scale || l.tally.Total() < l.pool.Spec.MinCount {
		return
	}
	hold := cmp.Or(l.pool.Backend.Hold, l.pool.FailedZones.Hold(l.pool.Now), l.backoffs.Unplaced)
	why := reason.BeyondCapacity.Note("the group desires %d, and scale-in protection keeps it from removing the rest", l.pool.Group.Desired)
	queue := newQueue(l, lo.Filter(candidates(l), func(m *roster.Member, _ int) bool { return m.Instance.Standing.Protected }))
	for m := queue.pop(); m != nil && left > 0; m = queue.pop() {
		blocker := hold
		if !hold.Set() {
			blocker = l.remove(why, m)
		}
		if blocker.Set() {
			l.passOver(m, blocker)
		} else {
			left--
		}
	}
}

// retireMembers drains the members of a group that an operator has retired or released.
// They go one at a time, since the group launches a replacement only once a member has gone.
func retireMembers(l *ledger) {
	for _, m := range l.pool.Members {
		if m.Trigger.Reason != reason.RetiredMember || !l.untouched(m) {
			continue
		}
		blocker := holdOnRetirement(l, m)
		if !blocker.Set() {
			blocker = l.remove(m.Trigger, m)
		}
		if blocker.Set() {
			l.passOver(m, blocker)
		}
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
		return reason.SurgeLimit.Note("a group's members are retired one at a time, and %s is leaving or booting", inFlux.ID())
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

// followStandby is followTargetGroups for a group, which registers its members itself.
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
		paused := slices.ContainsFunc(m.Targets, func(t roster.Target) bool { return t.Paused && t.Last.Register == exit })
		if step.Leave = nil; (standby.Enter || exit) && !paused {
			step.standby = &standby
		}
	}
}

// standbyRecordFor has a record say that the member may be on standby, until its group has long shown it in service again.
func standbyRecordFor(l *ledger, step *Step) cloud.Removal {
	record := recordFor(l, step)
	switch last := step.Record; {
	case !step.NodeIs(nomad.NodeReady):
		return cloud.Removal{} // Only a client that is up can take new meta.
	case record.Open():
		record.Standby = true
	case record.Reason == "" && last.Standby && !last.Open() && l.stays(step.Member):
		if step.Instance.Standing.Lifecycle == cloud.InService && !l.pool.Within(last.Ended, 4*roster.BackendLag) {
			record, record.Standby = last, false
		}
	}
	return record
}
