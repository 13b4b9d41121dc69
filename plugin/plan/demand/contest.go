package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Nomad fills whichever node joins first. If that is a large node, small work can take it from the large
// work that it came for, which cannot use the small nodes in return. There are two ways to prevent that.
// Where it costs little, all new nodes are of the large type, so the order does not matter.
// Otherwise the small nodes are launched one evaluation ahead of the large ones.

// allowance is by how much nodes that are all alike may cost more than a mix.
type allowance struct {
	share float64
	// smallNode is true if the price of one small node comes on top.
	smallNode bool
}

func allowanceFor(s spec.Spec, mayYield bool) allowance {
	switch {
	case !mayYield:
		return allowance{share: 0.25, smallNode: true} // The large work has waited for the small once already.
	case s.ByPattern():
		return allowance{share: 0.05} // Patterns are there to give each kind of work its own kind of node.
	}
	return allowance{share: 0.1, smallNode: true}
}

// newNode is a launch for waiting work, with the work that it is expected to take.
type newNode struct {
	launch *cloud.Launch
	shape  *fit.Shape
	load   fit.Load
	// probes is the line that it is a probe for, or nil.
	probes   *fit.Line
	reported *reportedNode
}

// contest is large work whose nodes small work could take.
type contest struct {
	large map[nomad.GroupID]bool
	// types are those of the nodes that were to come for it.
	types []string
	// unit is the last of those nodes, whose work is the least picky. Prices are multiples of its price.
	unit cloud.Offer
	// smallFirst is true if the large work waits for the next evaluation.
	smallFirst bool
}

// findContest returns nil if the order in which the run's nodes join does not matter. It matters if a node
// cannot hold both its large work and the small work that could take it.
func (p *planner) findContest() *contest {
	byType := lo.GroupBy(p.added, func(n newNode) string { return n.shape.Type })
	// At a limit, there is no room for dearer nodes or for a second launch.
	if len(byType) < 2 || p.report.has(reason.PoolLimit) {
		return nil
	}
	c := &contest{large: map[nomad.GroupID]bool{}}
	crowded := false
	claims := map[*fit.Line]claim{}
	for _, n := range p.added {
		var large nomad.Resources
		for _, line := range n.load.Lines {
			if line == n.probes {
				continue
			}
			if !lo.HasKey(claims, line) {
				claims[line] = claimOf(p, line, n, byType)
			}
			claim := claims[line]
			if claim.rivals == (nomad.Resources{}) {
				continue
			}
			c.large[line.Group] = true
			c.types = lo.Union(c.types, n.launch.Types, []string{claim.own.Type})
			c.unit = claim.own
			large = large.Plus(line.Size())
			crowded = crowded || !p.queue.HoldsSize(n.shape, large.Plus(claim.rivals))
		}
	}
	if !crowded {
		return nil
	}
	return c
}

// claim is the node that a line would get by itself, and the size of the work that could take that node from it.
type claim struct {
	own    cloud.Offer
	rivals nomad.Resources
}

// claimOf is for a line on the node n, which may have come for other work, such as work that needs a GPU.
func claimOf(p *planner, line *fit.Line, n newNode, byType map[string][]newNode) claim {
	own, found := lo.Find(p.offersIn(n.launch.Zone), p.fitting(line))
	if !found {
		own = n.launch.Offer()
	}
	return claim{own, rivalWork(p, line, own, byType)}
}

// rivalWork returns the size of the work that could take the line's own node, and whose nodes are of no use to the line.
func rivalWork(p *planner, line *fit.Line, own cloud.Offer, byType map[string][]newNode) (size nomad.Resources) {
	ours := p.shapeOf(own)
	for instanceType, others := range byType {
		theirs := p.shapeOf(cloud.Offer{Zone: own.Zone, Type: instanceType, Market: own.Market})
		// Work whose distinct_property is used up fits no further node, and is none the larger for that.
		offersAsMuch := ours.Node.Allocatable.Within(theirs.Node.Allocatable) && len(ours.Node.Devices) <= len(theirs.Node.Devices)
		if offersAsMuch || p.queue.Fits(line, theirs) {
			continue
		}
		for _, other := range others {
			for _, rival := range other.load.Lines {
				// Nomad offers a new node to the higher priority first.
				if rival.Priority() >= line.Priority() && p.queue.Fits(rival, ours) {
					size = size.Plus(rival.Size())
				}
			}
		}
	}
	return size
}

// addNodes gives new nodes to the lines in the way that the contest has chosen.
func (c *contest) addNodes(p *planner, lines []*fit.Line) {
	large, small := lo.FilterReject(lines, func(line *fit.Line, _ int) bool { return c.large[line.Group] && line.Len() > 0 })
	if c.smallFirst {
		c.markYielding(p)
		addSmallFirst(p, large, small)
	} else {
		addAlike(p, large, small)
	}
}

// addAlike gives the small work the room that is left on one large node at most. Small work that had a share
// of several could all land on the first of them. That cannot happen to work that needs a node for each allocation.
func addAlike(p *planner, large, small []*fit.Line) {
	if first, found := lo.Find(large, func(line *fit.Line) bool { return !p.retrying(line) }); found {
		p.addNodeFor(first)
	}
	piling := lo.Reject(small, func(line *fit.Line, _ int) bool { return line.OnePerNode() })
	pause(piling, true)
	p.addNodesFor(large)
	pause(piling, false)
	p.addNodesFor(small)
}

func addSmallFirst(p *planner, large, small []*fit.Line) {
	pause(large, true)
	p.addNodesFor(small)
	pause(large, false)
	for _, line := range large {
		p.report.drop(line, reason.SmallFirst.Note("its node is launched at the next evaluation, so that smaller work does not take it"))
	}
}

// markYielding lets the Scale that follows the answer make the same choice. It marks all the large work,
// including any that has found room on a probe.
func (c *contest) markYielding(p *planner) {
	for group := range c.large {
		attempt := p.Attempts[group.Parent()]
		attempt.Yield = roster.Yielding
		p.Attempts[group.Parent()] = attempt
	}
}

// makesAlike reports whether all new nodes are to hold the large work.
func (c *contest) makesAlike() bool { return c != nil && !c.smallFirst }

// narrow limits a choice to the types that the large work gets, if all nodes are to be alike.
func (c *contest) narrow(test useful) useful {
	if !c.makesAlike() {
		return test
	}
	return func(offer cloud.Offer) bool { return slices.Contains(c.types, offer.Type) && test(offer) }
}

// bill is what the nodes of a run cost.
type bill struct {
	// priced holds the price of each node that can be compared with the contest's unit, as a multiple of that.
	priced []float64
	// unpriced counts the other nodes by type.
	unpriced map[string]int
}

func (c *contest) billOf(p *planner) bill {
	b := bill{unpriced: map[string]int{}}
	for _, n := range p.added {
		if ratio, known := p.menu.Ratio(n.launch.Offer(), c.unit); known {
			b.priced = append(b.priced, ratio)
		} else {
			b.unpriced[n.shape.Type]++
		}
	}
	return b
}

// affordable reports whether nodes that are all alike are known to cost little more than the mix.
func (c *contest) affordable(alike, mixed bill, a allowance) bool {
	// A node whose price is not known, such as one with a GPU, is affordable only if the mix has it too.
	for instanceType, count := range alike.unpriced {
		if count > mixed.unpriced[instanceType] {
			return false
		}
	}
	limit := (1 + a.share) * lo.Sum(mixed.priced)
	// The cheapest of the mix is a small node only if the small nodes have prices.
	if a.smallNode && lo.Every(c.types, lo.Keys(mixed.unpriced)) {
		limit += lo.Min(mixed.priced)
	}
	return lo.Sum(alike.priced) <= limit
}

// mayYield lets large work wait for small work in one answer of the metric, and in the Scale that
// follows it. A steady flow of small work would otherwise keep it waiting for ever.
// Work that has been passed over has waited for one boot already, so it does not yield either.
func (c *contest) mayYield(p *planner) bool {
	want := roster.NotYielded
	if p.Pool.Answer != nil {
		want = roster.Yielding
	}
	return lo.EveryBy(lo.Keys(c.large), func(group nomad.GroupID) bool {
		return p.Pool.Metric.Attempts[group.Parent()].Yield == want && !p.passedOver(group)
	})
}

func pause(lines []*fit.Line, paused bool) {
	for _, line := range lines {
		line.Paused = paused
	}
}
