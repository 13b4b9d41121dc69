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
	// Waiting is the waiting work that concerns the pool. NewNodes are all the nodes that this work needs.
	Waiting  []demand.Waiting
	NewNodes []demand.Nodes
	// Warnings are about spare_for.
	Warnings []reason.Note
	// Quiet is true if nothing waits and nothing could go.
	Quiet  bool
	Memory roster.MetricMemory
}

// measure answers needed_nodes. It tries its steps on ledgers of its own, and so changes no plan.
func measure(pool *roster.Roster, shapes *shape.Shapes, placer *placement.Placer, command Command) *Metric {
	m := &Metric{Memory: pool.Metric}
	count := pool.Tally.Total()
	unseen := pool.WorkUnseen()
	m.Unknown = cmp.Or(pool.WrongCluster, pool.Uncounted)
	if !m.Unknown.Set() && unseen.Reason == reason.WorkUnread {
		m.Unknown = unseen
	}
	if m.Unknown.Set() {
		return m
	}
	l, d := demandOn(pool, shapes, placer, command)
	m.Count = max(l.tally.Total()+len(d.Needs), pool.Spec.MinCount)
	m.Work = pool.Work
	m.Waiting = d.Waiting
	m.NewNodes = d.NewNodes
	m.Warnings = lo.Uniq(d.Warnings)
	m.Memory.Attempts = d.Attempts

	trial := newIdleTrial(pool, shapes, d)
	if pool.RanFault == "" {
		m.Memory.Idle = trial.idle()
	} else {
		unread := reason.WorkUnread.Note("what ran on the idle nodes cannot be read: %s", pool.RanFault)
		d.Unknown = cmp.Or(d.Unknown, unread)
	}
	// Downsizing waits until the metric is content. A smaller node could otherwise take away the room that is meant
	// for waiting work, or for the work of an idle node.
	roomPromised := slices.ContainsFunc(m.Waiting, demand.Waiting.Served) || len(m.Memory.Idle) > 0
	content := m.Count == count && !roomPromised && !unseen.Set()
	m.Memory.Asked = pool.Now
	m.Memory.Oversized = nil
	if content && pool.Spec.Consolidate {
		m.Memory.Oversized = oversized(l, placer)
	}
	// A stateful pool is never quiet, since an outline of the work does not show which data volumes it asks for.
	m.Quiet = content && len(m.Waiting) == 0 && len(m.Memory.Oversized) == 0 && !pool.Spec.Stateful()
	// Giving up idle nodes helps only if the plugin chooses what to launch. A group would bring the same nodes again.
	stuck := m.watchGrowth(pool)
	stuck = stuck && pool.Backend.ChoosesLaunches
	if m.Count > count {
		m.Why = lo.FirstOr(d.Needs, demand.Need{Note: reason.Floor.Note("the pool is below a floor")}).Note
	} else {
		m.Unknown = cmp.Or(d.Unknown, unseen)
	}
	if m.Unknown.Set() {
		return m
	}
	if m.Count <= count || stuck && !d.Unknown.Set() {
		m.giveUp(pool, trial.unneeded(m.Memory.Idle), stuck)
	}
	return m
}

// demandOn returns what the work asks of the pool, and the ledger on which that was worked out.
func demandOn(
	pool *roster.Roster, shapes *shape.Shapes, placer *placement.Placer, command Command,
) (*ledger, demand.Demand) {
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

// watchGrowth updates the metric's clocks, and reports whether asking for more nodes has brought none for
// node_idle_time. The target is never told the policy's max, so idle nodes may be what keeps the needed node out.
// Asking for fewer nodes is then tried for node_idle_time too, since the policy's min may prevent a scale-in.
func (m *Metric) watchGrowth(pool *roster.Roster) (stuck bool) {
	memory := &m.Memory
	count := pool.Tally.Total()
	shrinkingFailed := hasLasted(pool, memory.DownSince, pool.Spec.IdleTime)
	switch {
	case m.Count <= count:
		memory.UpSince = time.Time{}
		memory.DownSince = time.Time{}
	case memory.UpSince.IsZero(), memory.Count != count, shrinkingFailed:
		memory.UpSince = pool.Now
		memory.DownSince = time.Time{}
	default:
		stuck = !pool.Within(memory.UpSince, pool.Spec.IdleTime)
	}
	memory.Count = count
	return stuck
}

// giveUp lowers the answer by the instances that the work does not need.
func (m *Metric) giveUp(pool *roster.Roster, unneeded []string, stuck bool) {
	if len(unneeded) == 0 {
		return
	}
	slices.Sort(unneeded)
	m.Count = pool.Tally.Total() - len(unneeded)
	m.Unneeded = lo.SliceToMap(unneeded, func(id string) (string, bool) { return id, true })
	m.Why = reason.Surplus.Note("the work has no need of %s", words.List(unneeded, ", "))
	if stuck {
		m.Why.Detail += ", and asking for more has brought no launch"
		m.Memory.DownSince = cmp.Or(m.Memory.DownSince, pool.Now)
	}
}
