package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/words"
)

// Metric is the answer to needed_nodes: the count at which the work fits.
type Metric struct {
	// Answer is of no use if Unknown is set.
	roster.Answer
	Unknown reason.Note
	// Why explains a count that is not the pool's.
	Why reason.Note
	// Waiting is the work that concerns the pool, and NewNodes are those that it needs in all.
	Waiting  []demand.Waiting
	NewNodes []demand.Nodes
	// Warnings are about spare_for.
	Warnings []reason.Note
	// Quiet is true if nothing waits and nothing could go.
	Quiet  bool
	Memory roster.MetricMemory
}

// measure tries its steps on ledgers of its own, and so changes no plan.
func measure(pool *roster.Roster, shapes *shape.Shapes, placer *placement.Placer, command Command) *Metric {
	m, count := &Metric{Memory: pool.Metric}, pool.Tally.Total()
	unseen := pool.WorkUnseen()
	if m.Unknown = cmp.Or(pool.WrongCluster, pool.Uncounted, lo.Ternary(unseen.Reason == reason.WorkUnread, unseen, reason.Note{})); m.Unknown.Set() {
		return m
	}
	l, d := demandOn(pool, shapes, placer, command)
	m.Count, m.Work, m.Waiting, m.NewNodes = max(l.tally.Total()+len(d.Needs), pool.Spec.MinCount), pool.Work, d.Waiting, d.NewNodes
	m.Memory.Attempts, m.Warnings = d.Attempts, lo.Uniq(d.Warnings)

	trial := newIdleTrial(pool, shapes, d)
	if pool.RanFault == "" {
		m.Memory.Idle = trial.idle()
	} else {
		d.Unknown = cmp.Or(d.Unknown, reason.WorkUnread.Note("what ran on the idle nodes cannot be read: %s", pool.RanFault))
	}
	// A smaller node could take away the room that waiting work, or an idle node's, is to have.
	content := m.Count == count && !slices.ContainsFunc(m.Waiting, demand.Waiting.Served) && len(m.Memory.Idle) == 0 && !unseen.Set()
	if m.Memory.Oversized, m.Memory.Asked = nil, pool.Now; content && pool.Spec.Consolidate {
		m.Memory.Oversized = oversized(l, placer)
	}
	// An outline of the work does not show which data volumes it asks for.
	m.Quiet = content && len(m.Waiting) == 0 && len(m.Memory.Oversized) == 0 && !pool.Spec.Stateful()
	// A backend that chooses what to launch may only bring the same idle nodes again.
	stuck := m.watchGrowth(pool) && pool.Backend.ChoosesLaunches
	if m.Count > count {
		m.Why = lo.FirstOr(d.Needs, demand.Need{Note: reason.Floor.Note("the pool is below a floor")}).Note
	} else if m.Unknown = cmp.Or(d.Unknown, unseen); m.Unknown.Set() {
		return m
	}
	if m.Count <= count || stuck && !d.Unknown.Set() {
		m.giveUp(pool, trial.unneeded(m.Memory.Idle), stuck)
	}
	return m
}

// demandOn returns what the work asks of the pool, and the ledger on which that was worked out.
func demandOn(pool *roster.Roster, shapes *shape.Shapes, placer *placement.Placer, command Command) (*ledger, demand.Demand) {
	l := newLedger(pool, shapes, Goal{Command: command})
	finishRemovals(l)
	g := newGrowth(l, placer)
	g.fillZones()
	d := g.demand(pool.Work)
	if pool.Spec.Stateful() {
		d = ordinalDemand(l, d)
	}
	return l, d
}

// watchGrowth reports whether asking for more has brought nothing for node_idle_time. The target
// is never told the policy's max, so idle nodes may be what keeps the right one out. Asking for fewer
// gets as long, since the policy's min may be in the way of that.
func (m *Metric) watchGrowth(pool *roster.Roster) (stuck bool) {
	was, count := &m.Memory, pool.Tally.Total()
	defer func() { was.Count = count }()
	switch {
	case m.Count <= count:
		was.UpSince, was.DownSince = time.Time{}, time.Time{}
	case was.UpSince.IsZero(), was.Count != count, !was.DownSince.IsZero() && !pool.Within(was.DownSince, pool.Spec.IdleTime):
		was.UpSince, was.DownSince = pool.Now, time.Time{}
	default:
		return !pool.Within(was.UpSince, pool.Spec.IdleTime)
	}
	return false
}

func (m *Metric) giveUp(pool *roster.Roster, unneeded []string, stuck bool) {
	if len(unneeded) == 0 {
		return
	}
	slices.Sort(unneeded)
	m.Count, m.Unneeded = pool.Tally.Total()-len(unneeded), lo.SliceToMap(unneeded, func(id string) (string, bool) { return id, true })
	if m.Why = reason.Surplus.Note("the work has no need of %s", words.List(unneeded, ", ")); stuck {
		m.Why.Detail += ", and asking for more has brought no launch"
		m.Memory.DownSince = cmp.Or(m.Memory.DownSince, pool.Now)
	}
}
