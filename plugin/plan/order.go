package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"aws-ec2/scaleutils"
	"aws-ec2/zones"
)

// queue gives members in the order in which they should be removed. That depends
// on the tally, which changes as they go, so each zone has a line of its own.
type queue struct {
	lines    [][]rank
	tally    zones.Tally
	selector scaleutils.Selector
}

// rank is what a member's place in the queue depends on.
type rank struct {
	*Member
	broken, dropped, due bool
	candidate            scaleutils.Candidate
	// order is its place by instance ID, which breaks ties.
	order int
}

func (d *decider) queue(members []*Member) *queue {
	byZone := map[string][]rank{}
	for order, m := range members {
		r := rank{
			Member:    m,
			broken:    m.State == Broken || m.Old != nil && m.Old.State == Broken && m.State != Serving,
			dropped:   !d.isListed(m.zone()),
			due:       m.Due.Set() || m.Old != nil,
			candidate: scaleutils.Candidate{Load: m.Load, Ordinal: math.MaxInt},
			order:     order,
		}
		if m.Node != nil {
			r.candidate.CreateIndex = m.Node.CreateIndex
		}
		if ordinal, ok := m.Instance.Tags.Ordinal(); ok {
			r.candidate.Ordinal = ordinal
		}
		byZone[m.zone()] = append(byZone[m.zone()], r)
	}
	q := &queue{tally: d.tally, selector: d.spec.Selector}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		slices.SortFunc(byZone[zone], func(a, b rank) int { return q.compare(a, b, 0) })
		q.lines = append(q.lines, byZone[zone])
	}
	return q
}

// compare is negative when a goes first. byZone compares their zones.
func (q *queue) compare(a, b rank, byZone int) int {
	return cmp.Or(
		trueFirst(a.broken, b.broken),
		trueFirst(a.dropped, b.dropped),
		byZone,
		trueFirst(a.due, b.due),
		q.selector.Compare(a.candidate, b.candidate),
		cmp.Compare(a.order, b.order),
	)
}

// pop takes the next member off the queue, or returns nil.
func (q *queue) pop() *Member {
	q.lines = slices.DeleteFunc(q.lines, func(line []rank) bool { return len(line) == 0 })
	if len(q.lines) == 0 {
		return nil
	}
	best := 0
	for i, line := range q.lines {
		a, b := line[0], q.lines[best][0]
		if q.compare(a, b, q.tally.CompareForRemoval(a.zone(), b.zone())) < 0 {
			best = i
		}
	}
	m := q.lines[best][0].Member
	q.lines[best] = q.lines[best][1:]
	return m
}
