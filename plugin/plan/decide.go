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
	l, placer := newLedger(pool, shape.New(pool), goal), placement.New(pool)
	l.plan.Arrivals, l.plan.Menu = arrivals(l), placer.Menu()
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
		l.plan.Warnings = append(l.plan.Warnings, l.plan.Metric.Warnings...)
	}
	l.plan.Warnings = append(append(l.plan.Warnings, placer.Warnings()...), warnings(l)...)
	return l.close()
}

// takeSteps goes in order of priority. Each step sees what those before it did: the
// room that they spent, and the tally that they left.
func takeSteps(l *ledger, placer *placement.Placer, goal Goal) {
	if goal.NoticesOnly {
		for _, m := range l.pool.Where(func(m *roster.Member) bool { return m.Deregistering && m.Doomed }) {
			goOnToDrain(l, m, l.resume(m).Next())
		}
		drainForced(l)
		closeDrains(l)
		replaceFailing(l, placer)
		return
	}
	finishRemovals(l)
	if !goal.Upkeep && !goal.Scale {
		closeDrains(l)
		return
	}
	drainForced(l)
	if unknown := l.pool.Uncounted; unknown.Set() {
		if closeDrains(l); goal.Scale {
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
		tag(l)
	}
}

// finishRemovals takes each removal that has begun one step further. None waits for another.
func finishRemovals(l *ledger) {
	for _, m := range l.pool.Members {
		if m.State != roster.Leaving {
			continue
		}
		if step := l.resume(m).Next(); step.Action == removal.Drain {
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

// drainForced drains the nodes that EC2 is about to take. Their work stops either
// way, so nothing protects it, and it need not fit.
func drainForced(l *ledger) {
	for _, m := range l.pool.Members {
		if !m.Cause().Forced || m.State == roster.Leaving || m.Node == nil || l.pool.Unlisted[m.ID()] {
			continue
		}
		switch rest := l.backoffs.Resting(m); {
		case rest.Set() && removal.CancelledForced(m.Node):
			l.passOver(m, rest)
		case l.pool.AwaitsFirstHeartbeat(m):
			l.step(m).Note = m.Trigger.Reason.Note("%s; the hook is extended before the drain", m.Trigger.Detail)
			l.plan.Partial = true
		default:
			l.evict(m, m.Trigger)
		}
	}
}

// booting holds the agent back while the metric cannot see a scale-out yet.
func booting(pool *roster.Roster) reason.Note {
	n := len(pool.Where(func(m *roster.Member) bool {
		return m.State == roster.Booting && !m.CutOff && m.Replaces() == "" && (m.Node != nil || !pool.Spec.IgnoreActivities)
	}))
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
	if l.plan.NotReady = why; l.plan.Goal.Scale {
		l.fallShort(why, true)
	}
}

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
	case blocker.Reason.Has(reason.PostponesDrain):
		wait(blocker)
		l.putOff(blocker)
	case blocker.Set():
		l.record(m, r.Undo(blocker))
	default:
		l.record(m, drain)
	}
}
