package plan

import (
	"cmp"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/plugin/spec"
	"aws-ec2/words"
)

// Decide returns what to do next to bring a pool toward the goal. It changes
// none of its arguments.
func Decide(s spec.Spec, snap *roster.Snapshot, goal Goal) *Plan {
	pool := roster.New(s, snap)
	l := newLedger(pool, shape.New(pool), goal)
	placer := placement.New(pool)
	l.plan.Arrivals = arrivals(l)
	l.plan.Menu = placer.Menu()
	l.plan.Window.Opens, l.plan.Window.Closes = s.WindowAt(snap.Now)

	if pool.WrongCluster.Set() {
		standStill(l, pool.WrongCluster)
	} else {
		l.plan.NotReady = cmp.Or(pool.Uncounted, booting(pool), pool.Backend.Busy)
		takeSteps(l, placer, goal)
		followVolumes(l)
		if pool.Backend.RegistersTargets {
			followTargetGroups(l)
		} else {
			followStandby(l)
		}
		keepHooksAlive(l)
		cordonEnding(l)
	}
	if goal.Metric {
		l.plan.Metric = measure(pool, l.shapes, placer, goal.Command)
		l.plan.warn(l.plan.Metric.Warnings...)
	}
	l.plan.warn(placer.Warnings()...)
	l.plan.warn(warnings(l)...)
	return l.close()
}

// takeSteps takes the goal's steps in order of priority. Each step sees the room that the earlier steps spent,
// and the tally that they left.
func takeSteps(l *ledger, placer *placement.Placer, goal Goal) {
	if goal.NoticesOnly {
		answerNotices(l, placer)
		return
	}
	finishRemovals(l)
	if !goal.Upkeep && !goal.Scale {
		closeDrains(l)
		return
	}
	drainForced(l)
	if unknown := l.pool.Uncounted; unknown.Set() {
		closeDrains(l)
		if goal.Scale {
			l.fallShort(unknown, false)
		}
		return
	}
	if goal.Scale && !goal.GrowOnly {
		scaleIn(l, goal.Count)
	}
	if goal.Upkeep {
		handOver(l)
		removeBeyondCapacity(l)
		retireMembers(l)
	}
	closeDrains(l)
	scaleOut(l, placer, goal)
	if goal.Upkeep {
		replaceFailing(l, placer)
		rollOut(l, placer)
		updateTags(l)
	}
}

// answerNotices drains and replaces the instances that EC2 is taking, and does nothing else.
func answerNotices(l *ledger, placer *placement.Placer) {
	for _, m := range l.pool.Members {
		if m.Deregistering && m.TakenByAWS {
			goOnToDrain(l, m, l.resume(m).Next())
		}
	}
	drainForced(l)
	closeDrains(l)
	replaceFailing(l, placer)
}

// finishRemovals takes each removal that has begun one step further. No removal waits for another.
func finishRemovals(l *ledger) {
	for _, m := range l.pool.Members {
		if m.State != roster.Leaving {
			continue
		}
		step := l.resume(m).Next()
		if step.Action == removal.Drain {
			goOnToDrain(l, m, step)
		} else {
			l.record(m, step)
		}
	}
	for _, m := range l.pool.Departed {
		if step := l.resume(m).Next(); step.Action != "" {
			l.steps[m.ID()] = &Step{Member: m, Step: step}
		}
	}
}

// drainForced drains the nodes that EC2 is about to take. Their work stops either way, so no protection applies,
// and the work need not fit elsewhere.
func drainForced(l *ledger) {
	for _, m := range l.pool.Members {
		if !m.Cause().Forced || m.State == roster.Leaving || m.Node == nil || l.pool.Unlisted[m.ID()] {
			continue
		}
		backoff := l.backoffs.Resting(m)
		switch {
		case backoff.Set() && removal.CancelledForced(m.Node):
			l.passOver(m, backoff)
		case l.pool.AwaitsFirstHeartbeat(m):
			l.step(m).Note = m.Trigger.Reason.Note("%s; the hook is extended before the drain", m.Trigger.Detail)
			l.plan.Partial = true
		default:
			l.evict(m, m.Trigger)
		}
	}
}

// booting says that instances have yet to join. The agent must not scale meanwhile, since its metrics do not show them.
func booting(pool *roster.Roster) reason.Note {
	n := lo.CountBy(pool.Members, func(m *roster.Member) bool {
		addsCapacity := m.State == roster.Booting && !m.CutOff && m.Replaces() == ""
		return addsCapacity && (m.Node != nil || !pool.Spec.IgnoreActivities)
	})
	if n == 0 || pool.Spec.IgnoreInit || pool.Backend.Refreshing {
		return reason.Note{}
	}
	return reason.InstancesBooting.Note("waiting for %s to join", words.Plural(n, "instance"))
}

// standStill leaves every member as it is, for one reason.
func standStill(l *ledger, why reason.Note) {
	for _, m := range l.pool.Members {
		l.step(m).Note = why
	}
	l.plan.NotReady = why
	if l.plan.Goal.Scale {
		l.fallShort(why, true)
	}
}

// goOnToDrain checks again that a member may go, now that it is out of its target groups.
// The check needs the whole cluster's work, as it does for any new drain.
func goOnToDrain(l *ledger, m *roster.Member, drain removal.Step) {
	r := l.resume(m)
	wait := func(why reason.Note) {
		l.record(m, removal.Step{Action: removal.Wait, Note: why, Marker: drain.Marker})
	}
	if m.TakenByAWS {
		wait(m.Trigger)
		why := m.Trigger
		if !drain.Cause().NeedsSuccessor {
			why = reason.Note{Reason: drain.Reason, Detail: m.Trigger.Detail}
		}
		l.evict(m, why)
		return
	}
	blocker := l.pool.WorkUnseen()
	if !blocker.Set() {
		blocker = r.Blocker()
	}
	if !blocker.Set() && l.pool.Spec.FitCheck {
		l.freeRoom() // The first call fills l.misfits.
		blocker = l.misfits[m]
	}
	switch {
	case blocker.Reason.Has(reason.PostponesDrain):
		wait(blocker)
		l.putOff(blocker)
	case blocker.Set():
		l.record(m, r.Undo(blocker))
	default:
		l.record(m, drain)
	}
}
