package demand

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// useFreeRoom gives the work the free room on the nodes that serve. It returns the lines that got some.
func (p *planner) useFreeRoom() []*fit.Line {
	// If Nomad has long left a task group's room unused, the room is of no use to that task group.
	unplaced := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return p.Attempts[line.Group.Parent()].Unused })
	resume := pause(unplaced)
	defer resume()

	placed := p.queue.UseFreeRoom().Lines
	held, free := lo.FilterReject(placed, func(line *fit.Line, _ int) bool { return heldByQuota(line) })
	p.report.add(fit.Load{Lines: free}, reason.HasRoom.Note("a node has room, and Nomad has yet to use it"))
	for _, line := range held {
		p.report.count(line.Group, 1, quotaNote(line))
	}
	// A quota keeps this work from room that exists already, so more room would not help.
	for _, line := range lo.Uniq(held) {
		p.report.drop(line, quotaNote(line))
	}
	return free
}

// useArrivals gives the work the nodes that will soon take work: fresh nodes that may still be starting a driver,
// the pool's booting instances, and the booting instances of other pools.
func (p *planner) useArrivals(suspects []*roster.Member) {
	for _, m := range suspects {
		s := p.Shapes.OfInstance(m.Instance)
		p.comingShapes = append(p.comingShapes, s)
		p.OnTrial = append(p.OnTrial, m.ID())
		load := p.queue.FillNode(m.Node.ID, s)
		p.report.add(load, reason.InstancesBooting.Note("a node has just joined, and has yet to take it"))
	}
	for _, arrival := range p.Arrivals {
		p.expect(arrival.Shape, reason.InstancesBooting.Note("an instance that is booting has room for it"))
	}
	for _, neighbour := range p.Pool.Neighbours {
		_, own := p.Pool.Instance(neighbour.Instance)
		node := p.Pool.NodeOf(neighbour.Instance)
		joined := node != nil && node.Status != nomad.NodeInitializing
		if own || joined {
			continue
		}
		p.comingShapes = append(p.comingShapes, neighbour.Shape)
		load := p.queue.FillNew(neighbour.Shape, nil)
		p.report.add(load, reason.InstancesBooting.Note("another pool has launched an instance with room for it"))
	}
}

// useUnlaunched gives the work the instances that an Auto Scaling group has yet to launch.
func (p *planner) useUnlaunched() {
	for _, s := range p.Unlaunched {
		p.expect(s, reason.InstancesBooting.Note("an instance that the group has yet to launch has room for it"))
	}
}

// expect fills a node that is in the count already, but takes no work yet.
func (p *planner) expect(s *fit.Shape, why reason.Note) {
	load := p.queue.FillNew(s, nil)
	p.comingShapes = append(p.comingShapes, s)
	p.loads = append(p.loads, load)
	p.report.add(load, why)
}

// takeBack gives the work the draining nodes, those of the emptiest zone first. It returns the lines that got room.
// Work that is being retried gets no such node, because only a fresh node can show whether a retry succeeds.
func (p *planner) takeBack() (served []*fit.Line) {
	retried := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return p.retrying(line) })
	resume := pause(retried)
	defer resume()

	why := reason.TakenBack.Note("a node that a scale-in is draining has room for it")
	untried := slices.Clone(p.Draining)
	for len(untried) > 0 {
		// Each node that is taken back changes the tally, and so the order.
		slices.SortStableFunc(untried, emptiestZoneFirst(p.Tally))
		m := untried[0]
		untried = untried[1:]

		load := p.queue.FillNode(m.Node.ID, nil)
		if len(load.Lines) == 0 {
			continue
		}
		p.report.add(load, why)
		p.addNeed(m.Zone(), load, Need{Note: waitingNote(load.Lines[0]), TakeBack: m})
		served = append(served, load.Lines...)
	}
	return served
}

func emptiestZoneFirst(tally zones.Tally) func(a, b *roster.Member) int {
	return func(a, b *roster.Member) int { return cmp.Compare(tally[a.Zone()], tally[b.Zone()]) }
}
