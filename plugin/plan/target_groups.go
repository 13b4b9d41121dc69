package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
)

// unreadableWait is how long a target group may fail to answer before members are registered in it unseen.
const unreadableWait = time.Minute

// followTargetGroups gives each step the writes to target groups, and to the removal tag, that go with it.
func followTargetGroups(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		if l.plan.Goal.NoticesOnly && step.Action != removal.Drain && !m.TakenByAWS {
			continue
		}
		step.record = recordFor(l, step)
		terminating := step.Action.Ends()
		pastFirstPhase := step.Action == removal.Drain || step.Action != removal.Deregister && !m.Deregistering
		switch {
		case l.stays(m) && !m.TakenByAWS:
			for _, t := range unregistered(l, step) {
				ports := lo.CoalesceSliceOrEmpty(t.Former, []int{t.Group.Port})
				step.Ops = append(step.Ops, onPorts(t, m.ID(), ports))
			}
		case terminating || m.TakenByAWS || pastFirstPhase:
			step.Leave = lo.CoalesceSliceOrEmpty(step.Leave, l.propose(m, step.Reason).LeftBehind(terminating))
			noteLeaving(l, m, step.Leave, true)
		}
		step.Leave = slices.DeleteFunc(slices.Clone(step.Leave), func(t roster.Target) bool {
			return t.Paused && !t.Last.Register
		})
	}
	if !l.plan.Goal.NoticesOnly {
		deregisterGone(l)
	}
}

// recordFor returns the removal tag that a step has to write, or the zero Removal.
func recordFor(l *ledger, step *Step) cloud.Removal {
	record := step.Record
	now := l.pool.Now.Truncate(time.Second)
	switch {
	case step.Action == removal.Deregister:
		return step.WithHealth(cloud.Removal{
			Reason:   step.Marker.Reason,
			Started:  now,
			Index:    step.Node.ModifyIndex,
			Cordoned: step.Marker.Cordoned,
			Attempt:  step.Marker.Attempt,
			Retire:   step.Marker.Retire,
			Ports:    roster.PortsText(step.Targets),
		})
	case step.Action == removal.Restore && record.Open():
		record.Undone = step.Marker.Undone
		record.Ended = now
		return record
	case record.Undone != "" && step.Instance.Tags.Removal().Open() && l.stays(step.Member):
		return record
	}
	return cloud.Removal{}
}

// unregistered returns the target groups that a member which stays is missing from. An operator may be keeping a
// cordoned node out on purpose, so such a node is registered again only if one of the plugin's removals took it out.
func unregistered(l *ledger, step *Step) []roster.Target {
	m := step.Member
	last := step.Record
	undone := last.Undone != "" && reason.Reason(last.Undone) != reason.OperatorHeld
	takenOut := last.Cordoned && undone && l.pool.Within(last.Ended, roster.SettleTime)
	restored := step.Action == removal.Restore
	returns := restored && (!step.Marker.Cordoned || last.Open())
	serves := m.State == roster.Serving || m.State == roster.Held && takenOut || returns
	if m.Instance.State != cloud.Running || l.pool.Unlisted[m.ID()] {
		return nil
	}
	return lo.Filter(m.Targets, func(t roster.Target, _ int) bool {
		wanted := serves || restored && !t.Last.At.IsZero() && !t.Last.Register
		return wanted && mayBeMissing(l.pool, t) && (!t.Paused || !t.Last.Register)
	})
}

// mayBeMissing reports whether a target is worth registering. If a target group stays unreadable, each member is
// registered once. That does no harm to a member that is in the target group already.
func mayBeMissing(pool *roster.Roster, t roster.Target) bool {
	if t.State != cloud.TargetUnknown {
		return !t.Registered()
	}
	return t.Last.Failures > 0 || !t.Last.Register && !pool.Within(t.Group.FaultSince, unreadableWait)
}

// deregisterGone takes the pool's ended instances out of the target groups that still list them.
func deregisterGone(l *ledger) {
	for _, i := range l.pool.Own {
		// An ended instance with no mark may have been another cluster's.
		proven := i.Tags.Get(cloud.TagCluster) != "" || l.pool.NodeOf(i.ID) != nil
		if !i.State.Gone() || i.Group != "" || !proven {
			continue
		}
		left := slices.DeleteFunc(l.pool.TargetsOf(i.ID), func(t roster.Target) bool {
			return !t.Registered() || t.Group.Fault != "" || t.Paused
		})
		if len(left) > 0 {
			gone := &Step{Member: &roster.Member{Instance: i, State: roster.Gone}}
			gone.Action = removal.Keep
			gone.Note = reason.Deregistering.Note("the instance has ended")
			l.steps[i.ID] = cmp.Or(l.steps[i.ID], gone)
			l.steps[i.ID].Leave = left
		}
	}
}
