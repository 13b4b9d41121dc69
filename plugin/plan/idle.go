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
	floor   int
	onTrial []string
	spares  []fit.Spare
}

// newIdleTrial is stricter than the policy may be: all work must fit on the nodes that stay,
// and batch work that ran since the last look counts as running.
func newIdleTrial(pool *roster.Roster, shapes *shape.Shapes, d demand.Demand) idleTrial {
	policy, snap := pool.Spec, *pool.Snapshot
	policy.FitCheck, policy.ProtectBatch, snap.Metric.Attempts = true, true, d.Attempts
	if ran := snap.Ran; ran != nil && len(ran.Allocs) > 0 {
		work := *snap.Work
		work.Allocs = lo.UniqBy(slices.Concat(work.Allocs, ran.Allocs), func(a *nomad.Alloc) string { return a.ID })
		work.Jobs, work.Unread = lo.Assign(ran.Jobs, work.Jobs), lo.Assign(ran.Unread, work.Unread)
		snap.Work = &work
	}
	floor, _ := pool.Floor()
	return idleTrial{roster.New(policy, &snap), shapes, max(floor, pool.Tally.Total()-d.Slack), d.OnTrial, d.Spares}
}

func (t idleTrial) newLedger() *ledger {
	l := newLedger(t.pool, t.shapes, Goal{})
	finishRemovals(l)
	l.batchNeedsRoom = true
	// A successor's room is for the work of its old node, so a rollout frees none.
	for _, m := range t.pool.Members {
		if m.IsCurrent() && m.Trigger.Set() && m.State == roster.Serving && m.Slot.Paired() && m.Slot.Successor.State == roster.Serving {
			l.freeRoom().Evict(m.Node.ID, fit.Terms{LetBatchFinish: true})
		}
	}
	if len(t.spares) > 0 {
		l.freeRoom().KeepSpare(t.spares)
	}
	return l
}

// idle returns the slots that could go now, by their current instance. Those that have been
// idle the longest are tried first, so that two which could stand in for each other do not take turns.
func (t idleTrial) idle() map[string]roster.Idle {
	idle, was := map[string]roster.Idle{}, t.pool.Metric.Idle
	if t.pool.Tally.Total() <= t.floor {
		return idle
	}
	l := t.newLedger()
	s := newShrink(l, t.floor)
	holders := slices.DeleteFunc(candidates(l), func(m *roster.Member) bool { return slices.Contains(t.onTrial, m.ID()) })
	tiers := lo.GroupBy(holders, func(m *roster.Member) int {
		before, known := was[m.Slot.Current.ID()]
		return lo.If(!known, 2).ElseIf(t.ripe(before), 0).Else(1)
	})
	for tier := range 3 {
		s.takeFrom(tiers[tier])
	}
	for _, id := range removed(l, holders) {
		idle[id] = roster.Idle{Since: lo.ValueOr(was, id, roster.Idle{Since: t.pool.Now}).Since, Index: t.pool.Work.Index}
	}
	return idle
}

func (t idleTrial) ripe(i roster.Idle) bool { return !t.pool.Within(i.Since, t.pool.Spec.IdleTime) }

// unneeded returns those that have been idle for node_idle_time, and that a scale-in of them alone would remove.
func (t idleTrial) unneeded(idle map[string]roster.Idle) []string {
	ripe := lo.PickBy(idle, func(_ string, i roster.Idle) bool { return t.ripe(i) })
	if len(ripe) == 0 {
		return nil
	}
	l, count := t.newLedger(), t.pool.Tally.Total()-len(ripe)
	if holdOnScaleIn(l, count).Set() {
		return nil
	}
	holders := lo.Filter(candidates(l), func(m *roster.Member, _ int) bool { return lo.HasKey(ripe, m.Slot.Current.ID()) })
	newShrink(l, count).takeFrom(holders)
	return removed(l, holders)
}

func removed(l *ledger, holders []*roster.Member) []string {
	return lo.FilterMap(holders, func(m *roster.Member, _ int) (string, bool) { return m.Slot.Current.ID(), l.holder(m.Slot) == nil })
}
