package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"aws-ec2/scaleutils"
)

// queues are the members of each zone, in the order in which they would go.
type queues [][]*Member

func (d *decider) queue(members []*Member) queues {
	byZone := map[string][]*Member{}
	for _, m := range members {
		byZone[m.zone()] = append(byZone[m.zone()], m)
	}
	var all queues
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		all = append(all, slices.SortedFunc(slices.Values(byZone[zone]), d.compareForRemoval))
	}
	return all
}

// pop takes the first candidate of all zones off its queue, or returns nil.
func (q queues) pop(compare func(a, b *Member) int) *Member {
	best := -1
	for i, queue := range q {
		if len(queue) > 0 && (best < 0 || compare(queue[0], q[best][0]) < 0) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	m := q[best][0]
	q[best] = q[best][1:]
	return m
}

func (d *decider) compareForRemoval(a, b *Member) int {
	broken := func(m *Member) bool {
		return m.State == Broken || m.Old != nil && m.Old.State == Broken && m.State != Serving
	}
	due := func(m *Member) bool { return m.Due.Set() || m.Old != nil }
	return cmp.Or(
		trueFirst(broken(a), broken(b)),
		trueFirst(!d.isListed(a.zone()), !d.isListed(b.zone())),
		d.tally.CompareForRemoval(a.zone(), b.zone()),
		trueFirst(due(a), due(b)),
		d.spec.Selector.Compare(a.candidate(), b.candidate()),
		cmp.Compare(a.id(), b.id()),
	)
}

func (m *Member) candidate() scaleutils.Candidate {
	c := scaleutils.Candidate{Load: m.Load, Ordinal: math.MaxInt}
	if m.Node != nil {
		c.CreateIndex = m.Node.CreateIndex
	}
	if ordinal, ok := m.Instance.Tags.Ordinal(); ok {
		c.Ordinal = ordinal
	}
	return c
}
