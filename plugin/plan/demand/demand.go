// Package demand says how many nodes, of which kind, the waiting work needs. It gives the
// work the free room, then the nodes that are booting, then those that a scale-in is
// draining, and only then new ones.
package demand

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// Supply is what the pool has, and could get, with the plan so far.
type Supply struct {
	Pool   *roster.Roster
	Shapes *shape.Shapes
	Placer *placement.Placer
	// OnDemand is the part of Tally that on-demand instances hold.
	Tally, OnDemand zones.Tally
	Budget          placement.Budget
	// Arrivals are the pool's own instances that will soon take work.
	Arrivals []roster.Arrival
	// Draining are the members that could be taken back.
	Draining []*roster.Member
	// Unlaunched is the capacity that a backend has yet to launch, and may fail to.
	Unlaunched []*fit.Shape
	Asker      Asker
}

// Asker is who wants to know the demand. That decides what becomes of work which may have been tried before.
type Asker int8

// The askers.
const (
	// RunningPlugin gives such work one instance first.
	RunningPlugin Asker = iota
	// Onlooker is a command that cannot see the running plugin's back-offs. It shows no launch for such work.
	Onlooker
	// Adviser is a command for a pool that cannot have tried, being at its max or under another metric.
	// It says what would place the work.
	Adviser
)

// Need is one more unit of the count. It has one of TakeBack, Launch and Obstacle.
type Need struct {
	reason.Note
	TakeBack *roster.Member
	Launch   *cloud.Launch
	Obstacle placement.Obstacle
	// priority is the highest of the work that it is for.
	priority int
}

// Demand is what the work asks of the pool.
type Demand struct {
	Needs []Need
	// Waiting is the work that concerns the pool, and NewNodes are those that it needs in all.
	Waiting  []Waiting
	NewNodes []Nodes
	// OnTrial are the fresh instances that still have time to take the work. Were they given up
	// before that, it would only get others like them.
	OnTrial []string
	// Slack is how many nodes could go before spare_nodes is no longer kept.
	Slack int
	// Spares are the room of spare_for, which a scale-in has to leave.
	Spares   []fit.Spare
	Warnings []reason.Note
	// Unknown is set if more may be needed than can be told.
	Unknown  reason.Note
	Attempts map[nomad.GroupID]roster.Attempt
}

// planner is one run through the queue.
type planner struct {
	Supply
	Demand
	work   *nomad.Work
	queue  *fit.Queue
	source cloud.Source
	menu   placement.Menu
	// narrow places only the types that the run chooses among, and byZone lists their offers in order of preference.
	narrow *placement.Placer
	byZone map[string][]cloud.Offer
	// offers are the shapes of them all.
	offers []*fit.Shape
	// lines are those that concern the pool.
	lines []*fit.Line
	// coming are the shapes of the nodes that the work has yet to be tried on.
	coming []*fit.Shape
	// loads are those of the pool's nodes that take no work yet.
	loads  []fit.Load
	report report
	// newest is the index of the pool's newest node that serves.
	newest uint64

	// contest is nil unless the run keeps small work from the nodes of large work. added are the nodes that it launches.
	contest *contest
	added   []newNode
}

// Of returns the demand that the work makes. It changes none of its arguments.
func Of(work *nomad.Work, s Supply) Demand {
	work = fit.AfterPreemption(s.Pool.Nodes, work)
	mixed := run(work, s, nil)
	c := mixed.findContest()
	if c == nil {
		return mixed.Demand
	}
	mayYield := c.mayYield(mixed)
	alike := run(work, s, c)
	if c.affordable(c.billOf(alike), c.billOf(mixed), allowanceFor(s.Pool.Spec, mayYield)) {
		return alike.Demand
	}
	if mayYield {
		c.smallFirst = true
		return run(work, s, c).Demand
	}
	return mixed.Demand
}

func run(work *nomad.Work, s Supply, c *contest) *planner {
	menu := s.Placer.Menu()
	s.Tally, s.OnDemand, s.Draining = maps.Clone(s.Tally), maps.Clone(s.OnDemand), slices.Clone(s.Draining)
	p := &planner{Supply: s, work: work, queue: fit.NewQueue(s.Pool.Nodes, work), source: menu.Template.Source, menu: menu, contest: c}
	findOffers(p)
	p.findLines()
	dropHalted(p)
	unpaid := setAsideLowPriority(p)
	suspects := p.judgeAttempts()
	roomFound := p.useFreeRoom()
	p.useArrivals(suspects)
	dropLowPriority(p, unpaid)
	p.queue.DropMoving()
	watchRoom(p, append(roomFound, p.takeBack()...))
	for _, s := range p.Unlaunched {
		p.expect(s, reason.InstancesBooting.Note("an instance that the group has yet to launch has room for it"))
	}
	p.addNodes()
	workNeedsNodes := len(p.Needs) > 0
	keepSpareFor(p)
	p.keepSpare(workNeedsNodes)
	// With a max in the way, what can be had should not wait behind what cannot, nor behind a lower priority.
	slices.SortStableFunc(p.Needs, func(a, b Need) int {
		return cmp.Or(roster.TrueFirst(!a.Obstacle.Set(), !b.Obstacle.Set()), cmp.Compare(b.priority, a.priority))
	})
	p.Waiting, p.NewNodes = p.report.close()
	return p
}

func (p *planner) shapeOf(offer cloud.Offer) *fit.Shape { return p.Shapes.Of(p.source, offer) }

func (p *planner) offersIn(zone string) []cloud.Offer { return p.byZone[zone] }

// findLines leaves out the work that is for another class, datacenter or node pool.
func (p *planner) findLines() {
	if len(p.work.Queued) == 0 {
		return
	}
	// Work with the fewest zones and types to go to comes first. The rest can fill what it leaves.
	p.queue.Order(func(line *fit.Line) int {
		return lo.CountBy(p.offers, func(s *fit.Shape) bool { return p.queue.Fits(line, s) })
	})
	p.lines = lo.Filter(p.queue.Lines, func(line *fit.Line, _ int) bool {
		return slices.ContainsFunc(p.offers, func(s *fit.Shape) bool { return p.queue.Concerns(line, s) })
	})
	p.report.concerns, p.report.served = lo.Keyify(p.lines), map[nomad.GroupID]bool{}
	for _, q := range p.work.Queued {
		if cause := p.work.Unread[q.Group.Job]; p.work.Group(q.Group) == nil {
			p.Unknown = reason.Unjudged.Note("job %s waits, and what it needs is not known: %s", q.Group.Job, cause)
			p.report.count(q.Group, q.Count, reason.Unjudged.Note("what the job needs is not known: %s", cause))
		}
	}
}

// useFreeRoom returns the lines that got some.
func (p *planner) useFreeRoom() []*fit.Line {
	spurning := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return p.Attempts[line.Group.Parent()].Unused })
	pause(spurning, true)
	defer pause(spurning, false)

	placed := p.queue.UseFreeRoom().Lines
	held, free := lo.FilterReject(placed, func(line *fit.Line, _ int) bool { return line.Hold.Quota != "" })
	p.report.add(fit.Load{Lines: free}, reason.HasRoom.Note("a node has room, and Nomad has yet to use it"))
	for _, line := range held {
		p.report.count(line.Group, 1, quotaNote(line))
	}
	// Room that a quota keeps the work from shows that more would not help.
	for _, line := range lo.Uniq(held) {
		p.report.drop(line, quotaNote(line))
	}
	return free
}

// useArrivals counts on the nodes that are booting, and on fresh ones that may still be starting a driver.
func (p *planner) useArrivals(suspects []*roster.Member) {
	for _, m := range suspects {
		s := p.Shapes.OfInstance(m.Instance)
		p.coming, p.OnTrial = append(p.coming, s), append(p.OnTrial, m.ID())
		p.report.add(p.queue.FillNode(m.Node.ID, s), reason.InstancesBooting.Note("a node has just joined, and has yet to take it"))
	}
	for _, a := range p.Arrivals {
		p.expect(a.Shape, reason.InstancesBooting.Note("an instance that is booting has room for it"))
	}
	for _, a := range p.Pool.Neighbours {
		_, own := p.Pool.Instance(a.Instance)
		if n := p.Pool.NodeOf(a.Instance); !own && (n == nil || n.Status == nomad.NodeInitializing) {
			p.coming = append(p.coming, a.Shape)
			p.report.add(p.queue.FillNew(a.Shape, nil), reason.InstancesBooting.Note("another pool has launched an instance with room for it"))
		}
	}
}

// expect fills a node that is in the count, and takes no work yet.
func (p *planner) expect(s *fit.Shape, why reason.Note) {
	load := p.queue.FillNew(s, nil)
	p.coming, p.loads = append(p.coming, s), append(p.loads, load)
	p.report.add(load, why)
}

// takeBack tries the draining nodes, from the emptiest zone on, and returns the lines that got room.
// Work that is being tried gets none, since only a fresh node can show how a try went.
func (p *planner) takeBack() (served []*fit.Line) {
	onTrial := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return p.retrying(line) })
	pause(onTrial, true)
	defer pause(onTrial, false)

	why := reason.TakenBack.Note("a node that a scale-in is draining has room for it")
	for untried := slices.Clone(p.Draining); len(untried) > 0; untried = untried[1:] {
		slices.SortStableFunc(untried, func(a, b *roster.Member) int { return cmp.Compare(p.Tally[a.Zone()], p.Tally[b.Zone()]) })
		m := untried[0]
		if load := p.queue.FillNode(m.Node.ID, nil); len(load.Lines) > 0 {
			p.report.add(load, why)
			p.need(m.Zone(), load, Need{Note: waitingFor(load.Lines[0]), TakeBack: m})
			served = append(served, load.Lines...)
		}
	}
	return served
}

func (p *planner) need(zone string, load fit.Load, n Need) {
	p.Tally[zone]++
	if n.Launch != nil && n.Launch.Market == cloud.OnDemand || n.TakeBack != nil && n.TakeBack.Instance.Market == cloud.OnDemand {
		p.OnDemand[zone]++
	}
	if n.Launch != nil {
		p.Budget = p.Budget.After(*n.Launch)
	}
	n.priority = lo.Max(lo.Map(load.Lines, func(line *fit.Line, _ int) int { return line.Priority() }))
	p.Needs, p.loads = append(p.Needs, n), append(p.loads, load)
	if n.TakeBack != nil {
		p.Draining = lo.Without(p.Draining, n.TakeBack)
	}
}

func waitingFor(line *fit.Line) reason.Note {
	return reason.WaitingWork.Note("job %s waits for a place", line.Group.Job.Parent())
}
