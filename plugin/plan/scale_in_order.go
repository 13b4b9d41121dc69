package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils"
)

// queue gives members in the order in which they should be removed. That depends
// on the tally, which changes as they go, so each zone has a line of its own.
type queue struct {
	ledger *ledger
	lines  [][]rank
}

// rank is what a member's place in the queue depends on.
type rank struct {
	*roster.Member
	// dropped is true in a zone that the policy no longer lists, and base for a member of aws_on_demand_base.
	broken, dropped, base, due bool
	candidate                  scaleutils.Candidate
	// order is its place by instance ID, which breaks ties.
	order int
}

func newQueue(l *ledger, members []*roster.Member) *queue {
	byZone := map[string][]rank{}
	for order, m := range members {
		replacesBroken := m.Slot.Current.State == roster.Broken && m.State != roster.Serving
		r := rank{
			Member:    m,
			broken:    m.State == roster.Broken || l.pool.NeverJoins(m) || replacesBroken,
			dropped:   !l.pool.HasZone(m.Zone()),
			base:      holdsBase(l, m),
			due:       m.Trigger.Set() || !m.IsCurrent(),
			candidate: scaleutils.Candidate{Load: m.Load, Ordinal: math.MaxInt},
			order:     order,
		}
		if m.Node != nil {
			r.candidate.CreateIndex = m.Node.CreateIndex
		}
		if ordinal, ok := m.Instance.Tags.Ordinal(); ok {
			r.candidate.Ordinal = ordinal
		}
		byZone[m.Zone()] = append(byZone[m.Zone()], r)
	}
	q := &queue{ledger: l}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		slices.SortFunc(byZone[zone], func(a, b rank) int { return q.compare(a, b, 0) })
		q.lines = append(q.lines, byZone[zone])
	}
	return q
}

// compare is negative when a goes first. byZone compares their zones.
func (q *queue) compare(a, b rank, byZone int) int {
	if q.ledger.pool.Spec.Stateful() {
		return cmp.Or(cmp.Compare(b.candidate.Ordinal, a.candidate.Ordinal), cmp.Compare(a.order, b.order))
	}
	return cmp.Or(
		roster.TrueFirst(a.broken, b.broken),
		roster.TrueFirst(a.dropped, b.dropped),
		byZone,
		roster.TrueFirst(!a.base, !b.base),
		roster.TrueFirst(a.due, b.due),
		q.ledger.pool.Spec.Selector.Compare(a.candidate, b.candidate),
		cmp.Compare(a.order, b.order),
	)
}

// pop takes the next member off the queue, or returns nil.
func (q *queue) pop() *roster.Member {
	q.lines = slices.DeleteFunc(q.lines, func(line []rank) bool { return len(line) == 0 })
	if len(q.lines) == 0 {
		return nil
	}
	best := 0
	for i, line := range q.lines {
		a, b := line[0], q.lines[best][0]
		byZone := q.ledger.tally.CompareForRemoval(a.Zone(), b.Zone())
		if q.compare(a, b, byZone) < 0 {
			best = i
		}
	}
	m := q.lines[best][0].Member
	q.lines[best] = q.lines[best][1:]
	return m
}

// all takes every member off the queue.
func (q *queue) all() (members []*roster.Member) {
	for m := q.pop(); m != nil; m = q.pop() {
		members = append(members, m)
	}
	return members
}
