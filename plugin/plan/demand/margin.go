package demand

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// The new nodes hold the work if Nomad packs them as the plugin did. The first launch counts on that, because the
// next evaluation makes up for any work that is left out. Work that has been left out once gets a margin, so that
// it is not left out twice.

// A margin enlarges or adds at most baseMargin nodes, and one more for every nodesPerMargin that the work needs.
const (
	baseMargin     = 2
	nodesPerMargin = 4
)

// passedOver reports whether a node has joined while the task group waited, and has not been judged yet.
func (p *planner) passedOver(taskGroup nomad.TaskGroupID) bool {
	return p.newestIndex > p.Attempts[taskGroup.Parent()].Fresh
}

// addMargin enlarges or adds nodes until the work that has been passed over has a place in each of the orders in
// which Nomad is likely to place the work.
func addMargin(p *planner) {
	deservesMargin := func(line *fit.Line) bool {
		return p.passedOver(line.Group) && !p.retrying(line) && fitsAnyOffer(p, line)
	}
	for range baseMargin + len(p.added)/nodesPerMargin {
		loads := lo.Map(p.added, func(node newNode, _ int) fit.Load { return node.load })
		line := p.queue.LeftOut(loads, deservesMargin)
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
		why := reason.WaitingWork.Note("job %s still waits, and other work may take its place on the new nodes",
			line.Group.Job.Parent())
		p.addChosen(c, line, why)
	}
}

// enlargeFor finds a new node that the line does not fit, and changes it to a type that the line fits. That costs
// less than one more node, and leaves no node empty. It reports whether it changed a node.
func enlargeFor(p *planner, line *fit.Line) bool {
	fitsLine := p.fitting(line)
	for i := range p.added {
		node := &p.added[i]
		if node.probeFor != nil || p.queue.Fits(line, node.shape) {
			continue
		}
		suitsLineAndLoad := func(offer cloud.Offer) bool {
			samePlace := offer.Zone == node.launch.Zone && offer.Market == node.launch.Market
			return samePlace && fitsLine(offer) && p.queue.HoldsLoad(p.shapeOf(offer), node.load)
		}
		larger, _ := p.choose(suitsLineAndLoad)
		if larger.Launch == nil {
			continue
		}
		settleTypes(p, larger.Launch, suitsLineAndLoad)
		// The budget still counts the small node too, so it errs on the safe side of the pool's limits.
		p.Budget = p.Budget.After(*larger.Launch)
		// The node's Need points to the same launch, and so changes with it.
		*node.launch = *larger.Launch
		node.shape = larger.shape
		node.load = p.queue.Reshaped(node.load, larger.shape)
		node.reported.instanceType = larger.shape.Type
		return true
	}
	return false
}
