package fit

import (
	"fmt"
	"math"

	"aws-ec2/scaleutils/nomad"
)

var dimensions = []struct {
	unit string
	of   func(nomad.Resources) int
}{
	{"MiB of memory", func(r nomad.Resources) int { return r.MemoryMB }},
	{"MHz of CPU", func(r nomad.Resources) int { return r.CPU }},
	{"MiB of disk", func(r nomad.Resources) int { return r.DiskMB }},
}

// explain says why a mover has just found no place.
func explain(r *Room, m *mover) *Obstacle {
	if m.unmovable != nil {
		return new(*m.unmovable)
	}
	var apart *rule
	r.search(m.demand, 0, m.size.Within, func(h *host) bool {
		apart = m.excludedBy(h)
		return false
	})
	if apart != nil {
		return m.obstacle(apart.kind, apart.crowded("every other node with room"))
	}
	for _, dim := range dimensions {
		gap, found := largestGap(r, m.demand, dim.of)
		if !found {
			return m.unmatched()
		}
		if need := dim.of(m.size); gap < need {
			return m.obstacle(NoRoom, fmt.Sprintf("needs %d %s, and the largest gap is %d", need, dim.unit, max(gap, 0)))
		}
	}
	return m.obstacle(NoRoom, fmt.Sprintf("needs %d MiB of memory, %d MHz of CPU and %d MiB of disk, and no node has all three free",
		m.size.MemoryMB, m.size.CPU, m.size.DiskMB))
}

// largestGap looks at one dimension of the hosts that the demand admits.
func largestGap(r *Room, d *demand, of func(nomad.Resources) int) (largest int, found bool) {
	largest = math.MinInt
	r.search(d, 0, func(gap nomad.Resources) bool { return of(gap) > largest }, func(h *host) bool {
		largest, found = of(d.gap(h, h.free)), true
		return true
	})
	return largest, found
}

// unmatched explains a demand that admits no host at all.
func (d *demand) unmatched() *Obstacle {
	if d.index.lastFailed < 0 {
		return d.obstacle(NoRoom, "needs a node, and no other takes work")
	}
	rule := d.rules[d.index.lastFailed]
	return d.obstacle(rule.kind, "needs "+rule.needs+", which no other suitable node has")
}

// Explain says why no new node of any of the shapes would take the line. It speaks of
// the shape that comes closest.
func (q *Queue) Explain(line *Line, shapes []*Shape) *Obstacle {
	m := line.first
	if m.unmovable != nil {
		return new(*m.unmovable)
	}
	var closest *host
	passed := -1
	for _, s := range shapes {
		h, rules := q.room.empty(s), len(m.rules)
		if failed := m.firstKnownFailure(h); failed >= 0 {
			rules = failed
		}
		if rules > passed || rules == passed && largerFirst(h.free, closest.free) < 0 {
			closest, passed = h, rules
		}
	}
	if passed < len(m.rules) {
		return m.obstacle(m.rules[passed].kind, "needs "+m.rules[passed].needs+", which no new node of the pool has")
	}
	if apart := m.excludedBy(closest); apart != nil {
		return m.obstacle(apart.kind, apart.crowded("every new node of the pool"))
	}
	for _, dim := range dimensions {
		if need, has := dim.of(m.size), dim.of(m.gap(closest, closest.free)); has < need {
			return m.obstacle(NoRoom, fmt.Sprintf("needs %d %s, and a new %s has %d free", need, dim.unit, closest.shape.Type, max(has, 0)))
		}
	}
	return m.obstacle(Unjudged, "needs something that is not known of a new "+closest.shape.Type)
}
