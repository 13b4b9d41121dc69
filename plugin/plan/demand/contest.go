package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Nomad fills whichever node joins first. If that is a large node, small work can take it from the large work that
// it was launched for, and the large work cannot use the small nodes in return. There are two remedies:
//
//   - Alike: all new nodes are of the large type, so the order in which they join does not matter.
//     This is chosen where it costs little.
//   - Small first: the large work yields, and its nodes are launched one evaluation after the small nodes.

// contest is large work whose new nodes small work could take.
type contest struct {
	// large holds the task groups of the large work.
	large map[nomad.TaskGroupID]bool
	// largeTypes are the instance types of the nodes that the first run chose for the large work.
	largeTypes []string
	// priceUnit is the offer that the last of the large work would get by itself. That work fits the most offers.
	// A bill gives prices as multiples of this offer's price.
	priceUnit cloud.Offer
	// smallFirst is true if the large work waits for the next evaluation, and false if all nodes are made alike.
	smallFirst bool
}

// findContest returns nil if the order in which the run's nodes join does not matter. The order matters if a node
// cannot hold both its large work and the small work that could take it.
func (p *planner) findContest() *contest {
	byType := lo.GroupBy(p.added, func(n newNode) string { return n.shape.Type })
	// At a limit of the pool, there is no room for dearer nodes or for a second launch.
	if len(byType) < 2 || p.report.has(reason.PoolLimit) {
		return nil
	}

	c := &contest{large: map[nomad.TaskGroupID]bool{}}
	crowded := false
	claims := map[*fit.Line]claim{}
	for _, node := range p.added {
		var largeWork nomad.Resources
		for _, line := range node.load.Lines {
			if line == node.probeFor {
				continue
			}
			if !lo.HasKey(claims, line) {
				claims[line] = claimOf(p, line, node, byType)
			}
			claim := claims[line]
			if claim.rivalWork == (nomad.Resources{}) {
				continue
			}
			c.large[line.Group] = true
			c.largeTypes = lo.Union(c.largeTypes, node.launch.Types, []string{claim.offer.Type})
			c.priceUnit = claim.offer
			largeWork = largeWork.Plus(line.Size())
			crowded = crowded || !p.queue.HoldsSize(node.shape, largeWork.Plus(claim.rivalWork))
		}
	}
	if !crowded {
		return nil
	}
	return c
}

// claim is the node that a line would get by itself, and the work that could take that node from the line.
type claim struct {
	offer     cloud.Offer
	rivalWork nomad.Resources
}

// claimOf returns the claim of a line that has room on a new node. The line's own offer may differ from that node,
// which may have been launched for other work, such as work that needs a GPU.
func claimOf(p *planner, line *fit.Line, node newNode, byType map[string][]newNode) claim {
	offer, found := lo.Find(p.offersByZone[node.launch.Zone], p.fitting(line))
	if !found {
		offer = node.launch.Offer()
	}
	return claim{offer: offer, rivalWork: rivalWork(p, line, offer, byType)}
}

// rivalWork returns the size of the work that could take a node of the line's own offer, and whose own nodes are
// of no use to the line.
func rivalWork(p *planner, line *fit.Line, own cloud.Offer, byType map[string][]newNode) (size nomad.Resources) {
	ours := p.shapeOf(own)
	for instanceType, nodes := range byType {
		theirs := p.shapeOf(cloud.Offer{Zone: own.Zone, Type: instanceType, Market: own.Market})
		// Fits alone would not do. A line whose distinct_property is used up fits no further node, however large.
		if offersAsMuch(theirs.Node, ours.Node) || p.queue.Fits(line, theirs) {
			continue
		}
		for _, node := range nodes {
			for _, rival := range node.load.Lines {
				// Nomad offers a new node to the higher priority first.
				if rival.Priority() >= line.Priority() && p.queue.Fits(rival, ours) {
					size = size.Plus(rival.Size())
				}
			}
		}
	}
	return size
}

// offersAsMuch reports whether a node has at least the resources and as many device groups as another.
func offersAsMuch(node, other *nomad.Node) bool {
	return other.Allocatable.Within(node.Allocatable) && len(other.Devices) <= len(node.Devices)
}

// addNodes gives new nodes to the lines, by the contest's remedy.
func (c *contest) addNodes(p *planner, lines []*fit.Line) {
	isLarge := func(line *fit.Line, _ int) bool { return c.large[line.Group] && line.Len() > 0 }
	large, small := lo.FilterReject(lines, isLarge)
	if c.smallFirst {
		c.markYielding(p)
		addSmallFirst(p, large, small)
	} else {
		addAlike(p, large, small)
	}
}

// addAlike lets the small work share only the first node of the large work. If the small work had a share of several
// such nodes, Nomad could place it all on the first to join. That cannot happen to work that needs a node for each
// allocation, so such work may share them all.
func addAlike(p *planner, large, small []*fit.Line) {
	first, found := lo.Find(large, func(line *fit.Line) bool { return !p.retrying(line) })
	if found {
		p.addNodeFor(first)
	}
	mayPileUp := lo.Reject(small, func(line *fit.Line, _ int) bool { return line.OnePerNode() })
	resume := pause(mayPileUp)
	p.addNodesFor(large)
	resume()
	p.addNodesFor(small)
}

func addSmallFirst(p *planner, large, small []*fit.Line) {
	resume := pause(large)
	p.addNodesFor(small)
	resume()
	why := reason.SmallFirst.Note("its node is launched at the next evaluation, so that smaller work does not take it")
	for _, line := range large {
		p.report.drop(line, why)
	}
}

// markYielding records that the large work yields, so that the Scale which follows the metric's answer makes the
// same choice. It marks all the large work, including any that has found room on a probe.
func (c *contest) markYielding(p *planner) {
	for taskGroup := range c.large {
		attempt := p.Attempts[taskGroup.Parent()]
		attempt.Yield = roster.Yielding
		p.Attempts[taskGroup.Parent()] = attempt
	}
}

// mayYield reports whether the large work may wait for the small work. It does so only in one answer of the metric,
// and in the Scale that follows that answer. A steady flow of small work would otherwise keep it waiting for ever.
// Work that has been passed over has waited for one boot already, so it does not yield either.
func (c *contest) mayYield(p *planner) bool {
	want := roster.NotYielded
	if p.Pool.Answer != nil {
		want = roster.Yielding
	}
	return lo.EveryBy(lo.Keys(c.large), func(taskGroup nomad.TaskGroupID) bool {
		return p.Pool.Metric.Attempts[taskGroup.Parent()].Yield == want && !p.passedOver(taskGroup)
	})
}

// makesAlike reports whether all new nodes are to be able to hold the large work. The contest may be nil.
func (c *contest) makesAlike() bool { return c != nil && !c.smallFirst }

// narrow limits a test to the types of the large work, if all nodes are to be alike. The contest may be nil.
func (c *contest) narrow(useful offerTest) offerTest {
	if !c.makesAlike() {
		return useful
	}
	return func(offer cloud.Offer) bool { return slices.Contains(c.largeTypes, offer.Type) && useful(offer) }
}
