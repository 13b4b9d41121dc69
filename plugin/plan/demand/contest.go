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

// Nomad fills whichever node joins first. If that is a large node, small work can take it from the large
// work that it came for, which cannot use the small nodes in return. There are two ways to prevent that.
// Where it costs little, all new nodes are of the large type, so the order does not matter.
// Otherwise the small nodes are launched one evaluation ahead of the large ones.

// surcharge is the share by which nodes of one type may cost more than a mix, on top of one small node.
// More is allowed for large work that has waited for the small once already.
const surcharge, surchargeAfterWait = 0.1, 0.25

// newNode is a launch for waiting work, with the work that it is expected to take.
type newNode struct {
	launch *cloud.Launch
	shape  *fit.Shape
	// lead is the line that it was chosen for. It is nil for a probe.
	lead *fit.Line
	load fit.Load
}

// contest is large work whose nodes small work could take.
type contest struct {
	large map[nomad.GroupID]bool
	// types are those of the nodes that were to come for it, and unit is the last of those nodes, whose work is the least picky.
	types []string
	unit  cloud.Offer
	// smallFirst is true if the large work waits for the next evaluation.
	smallFirst bool
}

// findContest returns nil if the order in which the run's nodes join does not matter.
func (p *planner) findContest() *contest {
	c := &contest{large: map[nomad.GroupID]bool{}}
	led := lo.Filter(p.added, func(n newNode, _ int) bool { return n.lead != nil })
	byType := lo.GroupBy(led, func(n newNode) string { return n.shape.Type })
	if len(byType) < 2 {
		return nil
	}
	judged := map[*fit.Line]bool{}
	for _, n := range led {
		// Large work may only share a node that came for other work, such as one with a GPU.
		for _, line := range n.load.Lines {
			if judged[line] {
				continue
			}
			judged[line] = true
			own, found := lo.Find(p.offersIn(n.launch.Zone), p.fitting(line))
			if !found {
				own = n.launch.Offer()
			}
			if p.queue.Crowds(rivalWork(p, line, own, byType), line, p.shapeOf(own)) {
				c.large[line.Group] = true
				c.types, c.unit = lo.Union(c.types, n.launch.Types, []string{own.Type}), own
			}
		}
	}
	if len(c.large) == 0 {
		return nil
	}
	return c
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
				if p.queue.Fits(rival, ours) {
					size = size.Plus(rival.Size())
				}
			}
		}
	}
	return size
}

// addNodes gives the small work the room that is left on one large node at most. Small work
// that had a share of several could all land on the first of them.
func (c *contest) addNodes(p *planner, lines []*fit.Line) {
	large, small := lo.FilterReject(lines, func(line *fit.Line, _ int) bool { return c.large[line.Group] && line.Len() > 0 })
	if !c.smallFirst && len(large) > 0 {
		p.addNodeFor(large[0])
	}

	pause(large, true)
	p.addNodesFor(small)
	pause(large, false)
	if !c.smallFirst {
		p.addNodesFor(large)
		return
	}
	for _, line := range large {
		attempt := p.Attempts[line.Group.Parent()]
		attempt.Yield = roster.Yielding
		p.Attempts[line.Group.Parent()] = attempt
		p.report.drop(line, reason.SmallFirst.Note("its node is launched at the next evaluation, so that smaller work does not take it"))
	}
}

// narrow limits a choice to the types that the large work gets, if all nodes are to be alike.
func (c *contest) narrow(test useful) useful {
	if c == nil || c.smallFirst {
		return test
	}
	return func(offer cloud.Offer) bool { return slices.Contains(c.types, offer.Type) && test(offer) }
}

// affordable reports whether nodes that are all alike are known to cost little more than the mix.
func (c *contest) affordable(alike, mixed *planner, share float64) bool {
	prices := func(p *planner) (known []float64, unknown int) {
		for _, n := range p.added {
			if ratio, isKnown := p.Pool.Prices.Ratio(n.launch.Offer(), c.unit); isKnown {
				known = append(known, ratio)
			} else if slices.Contains(c.types, n.launch.Types[0]) {
				unknown++
			} else {
				return nil, -1
			}
		}
		return known, unknown
	}
	// Nodes for large work whose price is not known, such as those with GPUs, must be the same both ways.
	ofAlike, alikeUnknown := prices(alike)
	ofMixed, mixedUnknown := prices(mixed)
	return alikeUnknown >= 0 && alikeUnknown <= mixedUnknown && lo.Sum(ofAlike) <= (1+share)*lo.Sum(ofMixed)+lo.Min(ofMixed)
}

// mayYield lets large work wait for small work in one answer of the metric, and in the Scale that
// follows it. A steady flow of small work would otherwise keep it waiting for ever.
func (c *contest) mayYield(pool *roster.Roster) bool {
	want := roster.NotYielded
	if pool.Answer != nil {
		want = roster.Yielding
	}
	return lo.EveryBy(lo.Keys(c.large), func(group nomad.GroupID) bool { return pool.Metric.Attempts[group.Parent()].Yield == want })
}

func pause(lines []*fit.Line, paused bool) {
	for _, line := range lines {
		line.Paused = paused
	}
}
