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
	// open are the lines that room is offered to: the work of draining nodes, then Lines, then spare
	// allocations. Lines that have emptied are taken out from time to time.
	open []sizedLine
	// onePerNode are the lines that need a node for each allocation.
	onePerNode []*Line
}

// sizedLine keeps a copy of a line's size, because each new node is offered to every line.
type sizedLine struct {
	size nomad.Resources
	*Line
}

// NewQueue returns the queue before any of its work has a place.
func NewQueue(nodes []*nomad.Node, work *nomad.Work) *Queue {
	room, movers := newRoom(nodes, work)
	slices.SortFunc(movers, largestFirst)
	type lineID struct {
		demand *demand
		hold   Hold
	}
	q := &Queue{room: room}
	lines := map[lineID]*Line{}
	var moving []sizedLine
	for _, m := range movers {
		m.discountOld(room)
		if m.home != nil {
			// Each allocation of a draining node has its own size, and so its own line.
			line := &Line{Group: m.alloc.Group, first: m, movers: []*mover{m}}
			moving = append(moving, sizedLine{m.size, line})
			continue
		}
		id := lineID{m.demand, m.hold}
		line := lines[id]
		if line == nil {
			line = &Line{Group: m.alloc.Group, Hold: m.hold, first: m}
			lines[id] = line
			q.Lines = append(q.Lines, line)
			q.open = append(q.open, sizedLine{m.size, line})
		}
		line.movers = append(line.movers, m)
	}
	q.open = append(moving, q.open...)
	q.onePerNode = lo.Filter(q.Lines, func(line *Line, _ int) bool { return line.OnePerNode() })
	return q
}

// Order sorts the lines by priority, the highest first, as Nomad does. Among lines of one priority,
// a lower rank comes first. The work of draining nodes stays ahead of all lines.
func (q *Queue) Order(rank func(*Line) int) {
	ranks := lo.SliceToMap(q.Lines, func(line *Line) (*Line, int) { return line, rank(line) })
	order := func(a, b *Line) int {
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(ranks[a], ranks[b]))
	}
	slices.SortStableFunc(q.Lines, order)
	moving := lo.CountBy(q.open, func(line sizedLine) bool { return line.isMoving() })
	slices.SortStableFunc(q.open[moving:], func(a, b sizedLine) int { return order(a.Line, b.Line) })
}

// Load is the work that one node was given. Lines has one entry for each allocation,
// and leaves out the work of draining nodes.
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

// take moves a line's next allocation into the load.
func (l *Load) take(line *Line) {
	line.movers = line.movers[1:]
	if !line.isMoving() {
		l.Lines = append(l.Lines, line)
	}
}

// DropMoving takes out the work of draining nodes, which is queued only if Nomad finds it no place.
func (q *Queue) DropMoving() {
	q.open = slices.DeleteFunc(q.open, func(line sizedLine) bool { return line.isMoving() })
}

// FillNew fills a new node of the shape. If lead is not nil, that line is offered room first.
func (q *Queue) FillNew(s *Shape, lead *Line) Load { return q.fill(q.room.newHost(s), lead) }

// FillNode fills an existing node that takes no work now, or still lacks something that it will have.
// If a shape is given, the node takes the shape's properties and keeps its own room.
func (q *Queue) FillNode(nodeID string, as *Shape) Load {
	h := q.room.hosts[nodeID]
	if as != nil {
		h.Node = as.Node
		h.shape = as
		h.passedFixed = nil
	}
	return q.fill(h, nil)
}

// FillUp gives more work to a node that has a load already, until the node is full.
func (q *Queue) FillUp(load Load) { q.fill(load.host, nil) }

// fill offers a host's room to the lead, if there is one, and then to each open line.
func (q *Queue) fill(h *host, lead *Line) Load {
	load := Load{host: h}
	offerOne := func(line *Line) (taken bool) {
		if line.Len() == 0 || !line.movers[0].canGoTo(h) {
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
		// If this work were left to the end, each of its allocations would get an otherwise empty node.
		for _, line := range q.onePerNode {
			if !line.Paused && line.Size().Within(h.free) {
				offerOne(line)
			}
		}
		offer(lead)
	}
	emptied := 0
	for _, line := range q.open {
		if !line.Paused && line.size.Within(h.free) {
			offer(line.Line)
			if line.Len() == 0 {
				emptied++
			}
		}
	}
	// Taking lines out costs a pass over all of them, so it is done only when many have emptied.
	if emptied > leafSize {
		q.open = slices.DeleteFunc(q.open, func(line sizedLine) bool { return line.Len() == 0 })
	}
	return load
}

// WouldTake returns the total size of the work that FillNew would give a node. It is an estimate
// that tests the rules only against the empty node, and it changes nothing.
func (q *Queue) WouldTake(s *Shape, lead *Line) (taken nomad.Resources) {
	h := q.room.prototype(s)
	offer := func(line *Line) {
		size := line.Size()
		for n := range line.mostOnOneNode() {
			if !taken.Plus(size).Within(h.free) {
				return
			}
			if n == 0 && !line.first.canGoTo(h) {
				return
			}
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

// Fits reports whether a new node of the shape would take the line's next allocation.
func (q *Queue) Fits(line *Line, s *Shape) bool { return line.first.canGoTo(q.room.prototype(s)) }

// HoldsSize reports whether a new node of the shape has room for work of that size.
func (q *Queue) HoldsSize(s *Shape, size nomad.Resources) bool {
	return size.Within(q.room.prototype(s).free)
}

// HoldsLoad reports whether a new node of the shape could take all the work that a load's node was given.
func (q *Queue) HoldsLoad(s *Shape, load Load) bool {
	h := q.room.prototype(s)
	var size nomad.Resources
	for _, m := range load.host.incoming {
		if m.firstFailed(h) >= 0 {
			return false
		}
		size = size.Plus(m.size).Plus(m.coreSpeed(h))
	}
	return size.Within(h.free)
}

// MightSuit reports whether a new node of the shape could turn out to suit the line, its
// size apart. With anyDrivers, the drivers that the shape lacks do not count against it.
func (q *Queue) MightSuit(line *Line, s *Shape, anyDrivers bool) bool {
	m := line.first
	h := q.room.prototype(s.atBest())
	var doubted []string
	if anyDrivers {
		doubted = []string{Drivers}
	}
	return m.unmovable == nil && m.firstKnownFailure(h, doubted...) < 0 && m.excludedBy(h) == nil
}

// MightHold reports whether a new node of the shape could turn out to be large enough for the line.
func (q *Queue) MightHold(line *Line, s *Shape) bool {
	best := s.atBest()
	h := q.room.prototype(best)
	usedBySystemJobs := h.size.Minus(h.free)
	mostFree := best.Most.Minus(usedBySystemJobs)
	return line.Size().Within(line.first.gap(h, mostFree))
}

// HasRoom reports whether the node's other work leaves room for the line. If it does, only the node's own
// properties can keep the line off it. A node that runs nothing but system work always counts as having room.
func (q *Queue) HasRoom(line *Line, nodeID string) bool {
	m := line.first
	h := q.room.hosts[nodeID]
	busy := slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool { return !a.JobType.PerNode() })
	if !busy {
		return true
	}
	tooFull := func(r rule) bool { return (r.kind == NoRoom || r.usesAllocs) && !r.admits(h) }
	return m.size.Within(m.gap(h, h.free)) && !slices.ContainsFunc(m.rules, tooFull) && m.excludedBy(h) == nil
}

// CouldBeMeantFor reports whether the line could be meant for the shape's node class, datacenter and node pool.
func (q *Queue) CouldBeMeantFor(line *Line, s *Shape) bool {
	h := q.room.prototype(s)
	selectsPool := func(property string) bool {
		return property == NodeClass || property == Datacenter || property == NodePool
	}
	rulesOut := func(r rule) bool {
		return slices.ContainsFunc(r.reads, selectsPool) && !slices.ContainsFunc(r.reads, h.unknown) && !r.admits(h)
	}
	return !slices.ContainsFunc(line.first.rules, rulesOut)
}

// FewestNodes returns how many nodes the work would fill if it were packed again by size alone. It considers
// the given nodes, and the nodes that have the loads. It ignores a job whose priority is known to be
// below leastPriority.
func (q *Queue) FewestNodes(nodeIDs []string, loads []Load, leastPriority int) int {
	fills := func(a *nomad.Alloc) bool {
		job := q.room.work.Jobs[a.Group.Job]
		return !a.JobType.PerNode() && a.Wanted() && (job == nil || job.Priority >= leastPriority)
	}
	hosts := lo.Map(nodeIDs, func(id string, _ int) *host { return q.room.hosts[id] })
	loaded := lo.Map(loads, func(l Load, _ int) *host { return l.host })
	hosts = lo.Uniq(append(hosts, loaded...))
	// Empty nodes are left out. Otherwise a large empty node could take all the work, and would count as needed.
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
	return gapsNeeded(sizes, gaps)
}

// gapsNeeded packs the sizes first-fit-decreasing, and returns how many of the gaps that uses.
// It changes both slices.
func gapsNeeded(sizes, gaps []nomad.Resources) int {
	slices.SortFunc(sizes, largerFirst)
	slices.SortFunc(gaps, largerFirst)
	used := map[int]bool{}
	for _, size := range sizes {
		i := slices.IndexFunc(gaps, size.Within)
		if i < 0 {
			return len(gaps) // The work's present packing, on all of the nodes, is better than this one.
		}
		gaps[i] = gaps[i].Minus(size)
		used[i] = true
	}
	return len(used)
}
