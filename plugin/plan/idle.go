package plan

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// idleTrial finds the nodes that the work does not need, by trying a scale-in.
type idleTrial struct {
	pool   *roster.Roster
	shapes *shape.Shapes
	// floor is the least that the count may fall to.
	floor int
	// onTrial are the instances that have just joined, and that waiting work may yet take.
	onTrial []string
	spares  []fit.Spare
}

// newIdleTrial returns a trial that may be stricter than the policy. All work must fit on the nodes that stay,
// and batch work that ran since the last query counts as running.
func newIdleTrial(pool *roster.Roster, shapes *shape.Shapes, d demand.Demand) idleTrial {
	policy := pool.Spec
	policy.FitCheck = true
	policy.ProtectBatch = true
	snap := *pool.Snapshot
	snap.Metric.Attempts = d.Attempts
	ran := snap.Ran
	if ran != nil && len(ran.Allocs) > 0 {
		work := *snap.Work
		work.Allocs = lo.UniqBy(slices.Concat(work.Allocs, ran.Allocs), func(a *nomad.Alloc) string { return a.ID })
		work.Jobs = lo.Assign(ran.Jobs, work.Jobs)
		work.Unread = lo.Assign(ran.Unread, work.Unread)
		snap.Work = &work
	}
	floor, _ := pool.Floor()
	return idleTrial{
		pool:    roster.New(policy, &snap),
		shapes:  shapes,
		floor:   max(floor, pool.Tally.Total()-d.Slack),
		onTrial: d.OnTrial,
		spares:  d.Spares,
	}
}

func (t idleTrial) newLedger() *ledger {
	l := newLedger(t.pool, t.shapes, Goal{})
	finishRemovals(l)
	l.batchNeedsRoom = true
	// A successor's room is for the work of its old node, so a rollout frees no room.
	for _, m := range t.pool.Members {
		dueAndServing := m.IsCurrent() && m.Trigger.Set() && m.State == roster.Serving
		if dueAndServing && m.Slot.Paired() && m.Slot.Successor.State == roster.Serving {
			l.freeRoom().ForceRemove(m.Node.ID, fit.Terms{LetBatchFinish: true})
		}
	}
	if len(t.spares) > 0 {
		l.freeRoom().KeepSpare(t.spares)
	}
	return l
}

// idle returns the slots that could go now, by the ID of their current instance. Slots that have been idle for
// node_idle_time are tried first, and then those that were idle at the last query. Otherwise two nodes that could
// stand in for each other would take turns at being idle, and neither would ever go.
func (t idleTrial) idle() map[string]roster.Idle {
	idle := map[string]roster.Idle{}
	was := t.pool.Metric.Idle
	if t.pool.Tally.Total() <= t.floor {
		return idle
	}
	l := t.newLedger()
	s := newShrink(l, t.floor)
	holders := slices.DeleteFunc(candidates(l), func(m *roster.Member) bool {
		return slices.Contains(t.onTrial, m.ID())
	})
	var longIdle, brieflyIdle, others []*roster.Member
	for _, m := range holders {
		before, wasIdle := was[m.Slot.Current.ID()]
		switch {
		case !wasIdle:
			others = append(others, m)
		case t.idleLongEnough(before):
			longIdle = append(longIdle, m)
		default:
			brieflyIdle = append(brieflyIdle, m)
		}
	}
	s.takeFrom(longIdle)
	s.takeFrom(brieflyIdle)
	s.takeFrom(others)

	for _, id := range removed(l, holders) {
		since := t.pool.Now
		if before, wasIdle := was[id]; wasIdle {
			since = before.Since
		}
		idle[id] = roster.Idle{Since: since, Index: t.pool.Work.Index}
	}
	return idle
}

func (t idleTrial) idleLongEnough(i roster.Idle) bool {
	return !t.pool.Within(i.Since, t.pool.Spec.IdleTime)
}

// unneeded returns the instances that have been idle for node_idle_time, and that a scale-in of them alone
// would remove.
func (t idleTrial) unneeded(idle map[string]roster.Idle) []string {
	longIdle := lo.PickBy(idle, func(_ string, i roster.Idle) bool { return t.idleLongEnough(i) })
	if len(longIdle) == 0 {
		return nil
	}
	l := t.newLedger()
	count := t.pool.Tally.Total() - len(longIdle)
	if holdOnScaleIn(l, count).Set() {
		return nil
	}
	holders := lo.Filter(candidates(l), func(m *roster.Member, _ int) bool {
		return lo.HasKey(longIdle, m.Slot.Current.ID())
	})
	newShrink(l, count).takeFrom(holders)
	return removed(l, holders)
}

// removed returns the current instance of each holder's slot that the ledger has given up.
func removed(l *ledger, holders []*roster.Member) []string {
	return lo.FilterMap(holders, func(m *roster.Member, _ int) (string, bool) {
		return m.Slot.Current.ID(), l.holder(m.Slot) == nil
	})
}
