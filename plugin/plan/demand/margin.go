package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// The new nodes hold the work if Nomad packs them as the plugin did. The first launch counts on that, since
// the next evaluation makes up for what is left. Work that was left gets a margin, so that it is not left twice.

// A margin enlarges or adds at most minMargin nodes, and one more for every nodesPerMargin that the work needs.
const minMargin, nodesPerMargin = 2, 4

// passedOver reports whether a node has joined since the group began to wait.
func (p *planner) passedOver(group nomad.GroupID) bool {
	return p.newest > p.Attempts[group.Parent()].Fresh
}

// addMargin enlarges or adds nodes until no likely order of Nomad's leaves out work that has been passed over.
func addMargin(p *planner) {
	deserves := func(line *fit.Line) bool {
		fits := func(s *fit.Shape) bool { return p.queue.Fits(line, s) }
		return p.passedOver(line.Group) && !p.retrying(line) && slices.ContainsFunc(p.offers, fits)
	}
	for range minMargin + len(p.added)/nodesPerMargin {
		loads := lo.Map(p.added, func(n newNode, _ int) fit.Load { return n.load })
		line := p.queue.LeftOut(loads, deserves)
		if line == nil {
			return
		}
		if enlargeFor(p, line) {
			continue
		}
		c, _ := p.chooseFor(line)
		if c.Launch == nil {
			return
		}
		p.add(c, line, reason.WaitingWork.Note("job %s still waits, and other work may take its place on the new nodes", line.Group.Job.Parent()))
	}
}

// enlargeFor gives a new node that is of no use to the line a type that is. That costs less than one more
// node, and leaves none empty. It reports whether it found such a node.
func enlargeFor(p *planner, line *fit.Line) bool {
	fits := p.fitting(line)
	for i := range p.added {
		n := &p.added[i]
		if n.probes != nil || p.queue.Fits(line, n.shape) {
			continue
		}
		takesBoth := func(offer cloud.Offer) bool {
			samePlace := offer.Zone == n.launch.Zone && offer.Market == n.launch.Market
			return samePlace && fits(offer) && p.queue.Holds(p.shapeOf(offer), n.load)
		}
		c, _ := p.choose(takesBoth)
		if c.Launch != nil {
			settleTypes(p, c.Launch, takesBoth)
			// The small node stays in the budget, which errs below the pool's limits.
			p.Budget = p.Budget.After(*c.Launch)
			*n.launch = *c.Launch // The node's Need points to the same launch.
			n.shape = c.shape
			n.load = p.queue.Reshaped(n.load, c.shape)
			n.reported.instanceType = c.shape.Type
			return true
		}
	}
	return false
}
