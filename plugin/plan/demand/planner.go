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
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// planner is one run through the queue. It uses up its copy of the Supply, and fills in the Demand.
type planner struct {
	Supply
	Demand
	work  *nomad.Work
	queue *fit.Queue
	// source is the launch template version of new nodes.
	source cloud.Source
	menu   placement.Menu

	// shortlist is a placer that launches only the types that the run chooses among.
	shortlist *placement.Placer
	// offersByZone lists the shortlist's offers in order of preference.
	offersByZone map[string][]cloud.Offer
	// offeredShapes are the shapes of all those offers. There are none while no work is queued.
	offeredShapes []*fit.Shape

	// lines are the lines of the queue that concern the pool. A line is the waiting allocations of one task group.
	lines []*fit.Line
	// comingShapes are the shapes of the nodes that Nomad has yet to try the work on.
	comingShapes []*fit.Shape
	// loads are the work that the run has given to those of the pool's nodes that take no work yet.
	loads  []fit.Load
	report report
	// newestIndex is the CreateIndex of the pool's newest serving node.
	newestIndex uint64

	// contest is nil unless the run keeps small work off the nodes of large work.
	contest *contest
	// added are the nodes that the run launches for waiting work.
	added []newNode
}

// run goes through the queue once. The contest may be nil.
func run(work *nomad.Work, supply Supply, c *contest) *planner {
	p := newPlanner(work, supply, c)
	findOffers(p)
	p.findLines()

	dropHeldByDeployment(p)
	lowPriority := setAsideLowPriority(p)
	suspects := p.judgeAttempts()

	onFreeRoom := p.useFreeRoom()
	p.useArrivals(suspects)
	dropLowPriority(p, lowPriority)
	p.queue.DropMoving()
	onTakenBack := p.takeBack()
	noteUnusedRoom(p, append(onFreeRoom, onTakenBack...))
	p.useUnlaunched()
	p.addNodes()

	workNeedsNodes := len(p.Needs) > 0
	keepSpareFor(p)
	keepSpareNodes(p, workNeedsNodes)

	slices.SortStableFunc(p.Needs, compareNeeds)
	p.Waiting, p.NewNodes = p.report.summary()
	return p
}

func newPlanner(work *nomad.Work, supply Supply, c *contest) *planner {
	supply.Tally = maps.Clone(supply.Tally)
	supply.OnDemand = maps.Clone(supply.OnDemand)
	supply.Draining = slices.Clone(supply.Draining)
	menu := supply.Placer.Menu()
	return &planner{
		Supply:  supply,
		work:    work,
		queue:   fit.NewQueue(supply.Pool.Nodes, work),
		source:  menu.Template.Source,
		menu:    menu,
		contest: c,
	}
}

// compareNeeds puts first the needs that can be met, and among those the higher job priority.
// The policy's max may cut the list short, and should then cut what matters least.
func compareNeeds(a, b Need) int {
	return cmp.Or(
		roster.TrueFirst(!a.Obstacle.Set(), !b.Obstacle.Set()),
		cmp.Compare(b.priority, a.priority),
	)
}

// findLines orders the queue, and leaves out the work that is for another class, datacenter or node pool.
func (p *planner) findLines() {
	if len(p.work.Queued) == 0 {
		return
	}
	// The work that fits the fewest zones and types comes first. Other work can fill the room that it leaves.
	p.queue.Order(func(line *fit.Line) int {
		return lo.CountBy(p.offeredShapes, func(s *fit.Shape) bool { return p.queue.Fits(line, s) })
	})
	p.lines = lo.Filter(p.queue.Lines, func(line *fit.Line, _ int) bool { return concernsAnyOffer(p, line) })
	p.report.concerns = lo.Keyify(p.lines)
	p.report.served = map[nomad.TaskGroupID]bool{}

	for _, queued := range p.work.Queued {
		if p.work.Group(queued.Group) != nil {
			continue
		}
		job := queued.Group.Job
		cause := p.work.Unread[job]
		p.Unknown = reason.Unjudged.Note("job %s waits, and what it needs is not known: %s", job, cause)
		p.report.count(queued.Group, queued.Count, reason.Unjudged.Note("what the job needs is not known: %s", cause))
	}
}

// addNeed raises the count by one node in the zone. The load is the work that the node would take.
func (p *planner) addNeed(zone string, load fit.Load, need Need) {
	p.Tally[zone]++
	if need.onDemand() {
		p.OnDemand[zone]++
	}
	if need.Launch != nil {
		p.Budget = p.Budget.After(*need.Launch)
	}
	if need.TakeBack != nil {
		p.Draining = lo.Without(p.Draining, need.TakeBack)
	}
	priorities := lo.Map(load.Lines, func(line *fit.Line, _ int) int { return line.Priority() })
	need.priority = lo.Max(priorities)
	p.Needs = append(p.Needs, need)
	p.loads = append(p.loads, load)
}

func waitingNote(line *fit.Line) reason.Note {
	return reason.WaitingWork.Note("job %s waits for a place", line.Group.Job.Parent())
}

// pause keeps the queue from giving the lines any room, until resume is called.
func pause(lines []*fit.Line) (resume func()) {
	for _, line := range lines {
		line.Paused = true
	}
	return func() {
		for _, line := range lines {
			line.Paused = false
		}
	}
}
