package fit

import (
	"fmt"
	"math"

	"aws-ec2/scaleutils/nomad"
)

// dimensions are the resources in the order in which an explanation tries them.
var dimensions = []struct {
	unit string
	of   func(nomad.Resources) int
}{
	{"MiB of memory", func(r nomad.Resources) int { return r.MemoryMB }},
	{"MHz of CPU", func(r nomad.Resources) int { return r.CPU }},
	{"MiB of disk", func(r nomad.Resources) int { return r.DiskMB }},
}

// explain says why a mover has just found no place on the other nodes.
func explain(r *Room, m *mover) *Obstacle {
	if m.unmovable != nil {
		return new(*m.unmovable)
	}
	// If any host has room, a rule of separation must have kept the mover off it.
	var separation *rule
	r.search(m.demand, 0, m.size.Within, func(h *host) bool {
		separation = m.excludedBy(h)
		return false
	})
	if separation != nil {
		return m.obstacle(separation.kind, separation.crowded("every other node with room"))
	}
	for _, dim := range dimensions {
		gap, found := largestGap(r, m.demand, dim.of)
		if !found {
			return m.unmatched()
		}
		need := dim.of(m.size)
		if gap < need {
			why := fmt.Sprintf("needs %d %s, and the largest gap is %d", need, dim.unit, max(gap, 0))
			return m.obstacle(NoRoom, why)
		}
	}
	why := fmt.Sprintf("needs %d MiB of memory, %d MHz of CPU and %d MiB of disk, and no node has all three free",
		m.size.MemoryMB, m.size.CPU, m.size.DiskMB)
	return m.obstacle(NoRoom, why)
}

// largestGap returns the most that any host which the demand admits has free, in one dimension.
func largestGap(r *Room, d *demand, of func(nomad.Resources) int) (largest int, found bool) {
	largest = math.MinInt
	r.search(d, 0, func(gap nomad.Resources) bool { return of(gap) > largest }, func(h *host) bool {
		largest = of(d.gap(h, h.free))
		found = true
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

// Explain says why no new node of any of the shapes would take the line.
// It describes the shape that comes closest.
func (q *Queue) Explain(line *Line, shapes []*Shape) *Obstacle {
	m := line.first
	if m.unmovable != nil {
		return new(*m.unmovable)
	}
	if len(shapes) == 0 {
		return m.obstacle(Unjudged, "needs a new node, and no instance type is on offer")
	}
	closest, passed := closestShape(q.room, m, shapes)
	if passed < len(m.rules) {
		failed := m.rules[passed]
		return m.obstacle(failed.kind, "needs "+failed.needs+", which no new node of the pool has")
	}
	if separation := m.excludedBy(closest); separation != nil {
		return m.obstacle(separation.kind, separation.crowded("every new node of the pool"))
	}
	for _, dim := range dimensions {
		need := dim.of(m.size)
		free := dim.of(m.gap(closest, closest.free))
		if free < need {
			why := fmt.Sprintf("needs %d %s, and a new %s has %d free",
				need, dim.unit, closest.shape.Type, max(free, 0))
			return m.obstacle(NoRoom, why)
		}
	}
	return m.obstacle(Unjudged, "needs something that is not known of a new "+closest.shape.Type)
}

// closestShape returns the new node that gets furthest through the mover's rules, and how many rules
// it passes. Of the nodes that get equally far, it returns the largest.
func closestShape(r *Room, m *mover, shapes []*Shape) (closest *host, mostPassed int) {
	mostPassed = -1
	for _, s := range shapes {
		h := r.prototype(s)
		passed := m.firstKnownFailure(h)
		if passed < 0 {
			passed = len(m.rules)
		}
		if passed > mostPassed || passed == mostPassed && largerFirst(h.free, closest.free) < 0 {
			closest, mostPassed = h, passed
		}
	}
	return closest, mostPassed
}
