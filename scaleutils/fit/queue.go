package fit

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// Queue is the work that has no place, and the room that is found for it. New nodes are
// filled one at a time with the largest work first, which is first-fit-decreasing.
type Queue struct {
	room *Room
	// Lines are the work that Nomad has queued, with the largest first.
	Lines []*Line
	// open holds those and the work of draining nodes, less some that are empty.
	open []opening
	// onePerNode are the lines that need a node for each allocation.
	onePerNode []*Line
}

// opening keeps a line's size at hand, as each new node is offered to every line.
type opening struct {
	size nomad.Resources
	*Line
}

// Line is the allocations of one group that ask for the same, and have no place yet.
type Line struct {
	Group nomad.GroupID
	Hold  Hold
	// Paused keeps the line from being offered room, unless it leads a new node.
	Paused bool
	// first stands for all, and outlasts them.
	first  *mover
	movers []*mover
}

// Len returns how many are left.
func (l *Line) Len() int { return len(l.movers) }

// Priority returns its job's.
func (l *Line) Priority() int { return l.first.job.Priority }

// WantsDevices reports whether its allocations ask for any.
func (l *Line) WantsDevices() bool { return len(l.first.devices) > 0 }

// OnePerNode reports whether its group has several allocations, of which no two can share a node.
func (l *Line) OnePerNode() bool {
	group := l.first.group
	staticPort := slices.ContainsFunc(group.Ports, func(p nomad.Port) bool { return p.Static > 0 && !p.IgnoreCollision })
	return group.Count > 1 && (l.first.distinctHosts || staticPort)
}

// Drop takes the allocations out of the queue.
func (l *Line) Drop() { l.movers = nil }

// NewQueue returns the queue before any of it has a place.
func NewQueue(nodes []*nomad.Node, work *nomad.Work) *Queue {
	room, movers := newRoom(nodes, work)
	slices.SortFunc(movers, largestFirst)
	type lineID struct {
		demand *demand
		hold   Hold
	}
	q, lines := &Queue{room: room}, map[lineID]*Line{}
	var moving []opening
	for _, m := range movers {
		m.discountOld(room)
		id := lineID{m.demand, m.hold}
		switch line := lines[id]; {
		case m.home != nil:
			moving = append(moving, opening{m.size, &Line{Group: m.alloc.Group, first: m, movers: []*mover{m}}})
		case line != nil:
			line.movers = append(line.movers, m)
		default:
			line = &Line{Group: m.alloc.Group, Hold: m.hold, first: m, movers: []*mover{m}}
			lines[id], q.Lines, q.open = line, append(q.Lines, line), append(q.open, opening{m.size, line})
		}
	}
	q.open = append(moving, q.open...)
	q.onePerNode = lo.Filter(q.Lines, func(line *Line, _ int) bool { return line.OnePerNode() })
	return q
}

// Order puts the lines of a higher priority first, as Nomad does, and then those of a lower rank. The work of draining nodes stays ahead of all.
func (q *Queue) Order(rank func(*Line) int) {
	ranks := lo.SliceToMap(q.Lines, func(line *Line) (*Line, int) { return line, rank(line) })
	order := func(a, b *Line) int {
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(ranks[a], ranks[b]))
	}
	slices.SortStableFunc(q.Lines, order)
	queued := q.open[lo.CountBy(q.open, func(line opening) bool { return line.first.home != nil }):]
	slices.SortStableFunc(queued, func(a, b opening) int { return order(a.Line, b.Line) })
}

// Load is the work that one node was given, by the line of each allocation. It leaves
// out the work of draining nodes.
type Load struct {
	Lines []*Line
	host  *host
}

// UseFreeRoom places what fits on the nodes that take work.
func (q *Queue) UseFreeRoom() (placed Load) {
	for _, line := range q.open {
		for !line.Paused && line.Len() > 0 && q.room.place(line.movers[0]) {
			placed.take(line.Line)
			q.room.trial.commit()
		}
		q.room.trial.commit()
	}
	return placed
}

func (l *Load) take(line *Line) {
	if line.movers = line.movers[1:]; line.first.home == nil {
		l.Lines = append(l.Lines, line)
	}
}

// DropMoving takes out the work of draining nodes, which is queued only if Nomad finds it no place.
func (q *Queue) DropMoving() {
	q.open = slices.DeleteFunc(q.open, func(line opening) bool { return line.first.home != nil })
}

// FillNew fills a new node, beginning with the lead if there is one.
func (q *Queue) FillNew(s *Shape, lead *Line) Load { return q.fill(q.room.newHost(s), lead) }

// FillNode fills a node that takes no work now, or does not have all that it will have. It
// gets the shape's properties if there is one, and keeps its own room.
func (q *Queue) FillNode(nodeID string, as *Shape) Load {
	h := q.room.hosts[nodeID]
	if as != nil {
		h.Node, h.shape, h.suits = as.Node, as, nil
	}
	return q.fill(h, nil)
}

func (q *Queue) fill(h *host, lead *Line) Load {
	load, emptied := Load{host: h}, 0
	offerOne := func(line *Line) (taken bool) {
		if line.Len() == 0 || !line.movers[0].takes(h) {
			return false
		}
		line.movers[0].occupy(h)
		load.take(line)
		return true
	}
	offer := func(line *Line) {
		for offerOne(line) {
		}
	}
	if lead != nil {
		offerOne(lead)
		// Were this work left to the end, each of its allocations would get an otherwise empty node.
		for _, line := range q.onePerNode {
			if !line.Paused && line.Size().Within(h.free) {
				offerOne(line)
			}
		}
		offer(lead)
	}
	for _, line := range q.open {
		if !line.Paused && line.size.Within(h.free) {
			offer(line.Line)
			if line.Len() == 0 {
				emptied++
			}
		}
	}
	if emptied > leafSize {
		q.open = slices.DeleteFunc(q.open, func(line opening) bool { return line.Len() == 0 })
	}
	return load
}

// WouldTake returns the size of the work that FillNew would give a node. It goes by sizes, and changes nothing.
func (q *Queue) WouldTake(s *Shape, lead *Line) (taken nomad.Resources) {
	h := q.room.empty(s)
	offer := func(line *Line) {
		size := line.first.size
		for n := 0; n < line.mostOnOneNode() && taken.Plus(size).Within(h.free) && (n > 0 || line.first.takes(h)); n++ {
			taken = taken.Plus(size)
		}
	}
	offer(lead)
	for _, line := range q.open {
		if line.Line != lead && !line.Paused && taken.Plus(line.size).Within(h.free) {
			offer(line.Line)
		}
	}
	return taken
}

// mostOnOneNode returns how many of the line's allocations a node of any size is worth having room for.
func (l *Line) mostOnOneNode() int {
	switch {
	case slices.ContainsFunc(l.first.rules, func(r rule) bool { return r.usesAllocs }):
		return min(1, l.Len())
	case l.first.spare:
		// Spare room is used up and made up a little at a time. Nodes that just fit each
		// little would be the smallest, which waste the most.
		return 2 * l.Len()
	}
	return l.Len()
}

// Fits reports whether a new node of the shape would take the line's next allocation.
func (q *Queue) Fits(line *Line, s *Shape) bool { return line.first.takes(q.room.empty(s)) }

// HoldsSize reports whether a new node of the shape has room for work of that size.
func (q *Queue) HoldsSize(s *Shape, size nomad.Resources) bool {
	return size.Within(q.room.empty(s).free)
}

// Size returns what one of the line's allocations asks for.
func (l *Line) Size() nomad.Resources { return l.first.size }

// Holds reports whether a new node of the shape would do as well as the one that has the load.
func (q *Queue) Holds(s *Shape, load Load) bool {
	h, size := q.room.empty(s), nomad.Resources{}
	for _, m := range load.host.incoming {
		if size = size.Plus(m.size).Plus(m.coreSpeed(h)); m.firstFailed(h) >= 0 {
			return false
		}
	}
	return size.Within(h.free)
}

// MightSuit reports whether a new node of the shape could turn out to suit the line, its
// size apart. With anyDrivers, the drivers that the shape lacks do not count against it.
func (q *Queue) MightSuit(line *Line, s *Shape, anyDrivers bool) bool {
	m, h := line.first, q.room.empty(s.atBest())
	return m.unmovable == nil && m.firstKnownFailure(h, lo.Ternary(anyDrivers, []string{Drivers}, nil)...) < 0 && m.excludedBy(h) == nil
}

// MightHold reports whether it could turn out to be large enough.
func (q *Queue) MightHold(line *Line, s *Shape) bool {
	s = s.atBest()
	h := q.room.empty(s)
	return line.first.size.Within(line.first.gap(h, s.Most.Minus(h.size.Minus(h.free))))
}

// HasRoom reports whether only what the node is, and not how full it is, keeps the line off it.
func (q *Queue) HasRoom(line *Line, nodeID string) bool {
	m, h := line.first, q.room.hosts[nodeID]
	full := func(r rule) bool { return (r.kind == NoRoom || r.usesAllocs) && !r.admits(h) }
	busy := slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool { return !a.JobType.PerNode() })
	return !busy || m.size.Within(m.gap(h, h.free)) && !slices.ContainsFunc(m.rules, full) && m.excludedBy(h) == nil
}

// Concerns reports whether the line could be for the shape's class, datacenter and node pool.
func (q *Queue) Concerns(line *Line, s *Shape) bool {
	h := q.room.empty(s)
	return !slices.ContainsFunc(line.first.rules, func(r rule) bool {
		chooses := slices.ContainsFunc(r.reads, func(p string) bool { return p == NodeClass || p == Datacenter || p == NodePool })
		return chooses && !slices.ContainsFunc(r.reads, h.unknown) && !r.admits(h)
	})
}

// Fewest returns how many of the nodes, and of those that were given the loads, their
// work would fill if only its size counted.
// Work of a job that is known to be below the least priority fills nothing.
func (q *Queue) Fewest(nodeIDs []string, loads []Load, leastPriority int) int {
	fills := func(a *nomad.Alloc) bool {
		job := q.room.work.Jobs[a.Group.Job]
		return !a.JobType.PerNode() && a.Wanted() && (job == nil || job.Priority >= leastPriority)
	}
	hosts := lo.Map(nodeIDs, func(id string, _ int) *host { return q.room.hosts[id] })
	hosts = lo.Uniq(append(hosts, lo.Map(loads, func(l Load, _ int) *host { return l.host })...))
	// An empty node is left out. Were it to take all for being larger, it would count as needed.
	hosts = lo.Filter(hosts, func(h *host, _ int) bool { return slices.ContainsFunc(h.allocs, fills) })
	var sizes, gaps []nomad.Resources
	for _, h := range hosts {
		gap := h.size
		for _, a := range h.allocs {
			if a.JobType.PerNode() {
				gap = gap.Minus(a.Uses)
			} else if fills(a) {
				sizes = append(sizes, a.Uses)
			}
		}
		gaps = append(gaps, gap)
	}
	slices.SortFunc(sizes, largerFirst)
	slices.SortFunc(gaps, largerFirst)
	used := map[int]bool{}
	for _, size := range sizes {
		i := slices.IndexFunc(gaps, size.Within)
		if i < 0 {
			return len(hosts) // The packing that the work has is the better one.
		}
		gaps[i], used[i] = gaps[i].Minus(size), true
	}
	return len(used)
}
