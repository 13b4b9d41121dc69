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

// passingDoubts put a drain off, and are no reason to give its removal up.
var passingDoubts = []reason.Reason{reason.WorkUnread, reason.HiddenWork, reason.NotListed, reason.TerminateUnconfirmed}

// goOnToDrain checks again that a member may go, now that it is out of its target groups. That
// takes the whole cluster's work, as any new drain does.
func goOnToDrain(l *ledger, m *roster.Member, drain removal.Step) {
	r := l.resume(m)
	wait := func(why reason.Note) {
		l.record(m, removal.Step{Action: removal.Wait, Note: why, Marker: drain.Marker})
	}
	if m.Doomed {
		wait(m.Trigger)
		l.evict(m, lo.Ternary(drain.Cause().NeedsSuccessor, m.Trigger, reason.Note{Reason: drain.Reason, Detail: m.Trigger.Detail}))
		return
	}
	blocker := l.pool.WorkUnseen()
	if !blocker.Set() {
		if blocker = r.Blocker(); !blocker.Set() && l.pool.Spec.FitCheck {
			l.freeRoom()
			blocker = l.misfits[m]
		}
	}
	switch {
	case slices.Contains(passingDoubts, blocker.Reason):
		wait(blocker)
		l.putOff(blocker)
	case blocker.Set():
		l.record(m, r.Undo(blocker))
	default:
		l.record(m, drain)
	}
}

// followTargetGroups gives each step the writes to target groups, and to the removal tag, that go with it.
func followTargetGroups(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		if l.plan.Goal.NoticesOnly && step.Action != removal.Drain && !m.Doomed {
			continue
		}
		step.NewRecord = recordFor(l, step)
		switch terminating := step.Action == removal.Terminate; {
		case l.stays(m) && !m.Doomed:
			step.Join = unregistered(l, step)
		case terminating || m.Doomed || step.Action != removal.Deregister && (!m.Deregistering || step.Action == removal.Drain):
			step.Leave = removal.Propose(l.setting(m), m, step.Reason).LeftBehind(terminating)
			l.noteLeaving(m, step.Leave, true)
		}
		step.Leave = slices.DeleteFunc(slices.Clone(step.Leave), func(t roster.Target) bool { return t.Paused && !t.Last.Register })
	}
	if !l.plan.Goal.NoticesOnly {
		deregisterGone(l)
	}
}

func recordFor(l *ledger, step *Step) cloud.Removal {
	record, now := step.Record, l.pool.Now.Truncate(time.Second)
	switch marker := step.Marker; {
	case step.Action == removal.Deregister:
		return cloud.Removal{Reason: marker.Reason, Started: now, Index: step.Node.ModifyIndex, Cordoned: marker.Cordoned, Attempt: marker.Attempt}
	case step.Action == removal.Restore && record.Open():
		record.Undone, record.Ended = marker.Undone, now
		return record
	case record.Undone != "" && step.Instance.Tags.Removal().Open() && l.stays(step.Member):
		return record
	}
	return cloud.Removal{}
}

// unregistered returns the groups that a member which stays is missing from. An operator may have
// their reasons to keep a cordoned node out, so that is put back only if a removal took it out.
func unregistered(l *ledger, step *Step) []roster.Target {
	m, last := step.Member, step.Record
	takenOut := last.Cordoned && last.Undone != "" && reason.Reason(last.Undone) != reason.OperatorHeld && l.pool.Within(last.Ended, roster.SettleTime)
	restored := step.Action == removal.Restore
	serves := m.State == roster.Serving || m.State == roster.Held && takenOut || restored && (!step.Marker.Cordoned || last.Open())
	if m.Instance.State != cloud.Running || l.pool.Unlisted[m.ID()] {
		return nil
	}
	return lo.Filter(m.Targets, func(t roster.Target, _ int) bool {
		wanted := serves || restored && !t.Last.At.IsZero() && !t.Last.Register
		return wanted && !t.Registered() && t.Group.Fault == "" && (!t.Paused || !t.Last.Register)
	})
}

// deregisterGone tidies up after the pool's instances that ended in some other way.
func deregisterGone(l *ledger) {
	for _, i := range l.pool.Instances {
		if !i.State.Gone() || i.Group != "" || i.Source.Template != l.pool.Template.Template && l.pool.NodeOf(i.ID) == nil {
			continue
		}
		left := slices.DeleteFunc(l.pool.TargetsOf(i.ID), func(t roster.Target) bool { return !t.Registered() || t.Group.Fault != "" || t.Paused })
		if len(left) > 0 {
			gone := &Step{Member: &roster.Member{Instance: i, State: roster.Gone}}
			gone.Action, gone.Note = removal.Keep, reason.Deregistering.Note("the instance has ended")
			l.steps[i.ID] = cmp.Or(l.steps[i.ID], gone)
			l.steps[i.ID].Leave = left
		}
	}
}

// warnOfTargetGroups names those that cannot be used or read, and the writes that fail.
func warnOfTargetGroups(pool *roster.Roster) (notes []reason.Note) {
	for _, g := range pool.TargetGroups {
		if g.Unusable != "" {
			notes = append(notes, reason.TargetGroup.Note("aws_target_group_arns: %s is left out, since %s", g.Name(), g.Unusable))
		} else if g.Fault != "" {
			notes = append(notes, reason.TargetGroup.Note("%s cannot be read, so nothing is registered in it: %s", g.Name(), g.Fault))
		}
	}
	for i, g := range pool.Groups {
		failing := pool.Where(func(m *roster.Member) bool {
			return m.Targets[i].Last.Failures > 0 && m.Targets[i].Last.Register != m.Targets[i].Registered()
		})
		if len(failing) > 0 {
			notes = append(notes, reason.TargetGroup.Note("%s refuses changes for %s: %s", g.Name(), roster.IDs(failing), failing[0].Targets[i].Last.Cause))
		}
	}
	return notes
}
