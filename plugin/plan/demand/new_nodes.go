package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
)

// newNode is a launch for waiting work, with the work that it is expected to take.
type newNode struct {
	launch *cloud.Launch
	shape  *fit.Shape
	load   fit.Load
	// probeFor is the line that the node is a probe for, or nil.
	probeFor *fit.Line
	reported *reportedNode
}

// addNodes gives new nodes to the work that is expected to fit one. The remaining work gets a probe, or the reason
// why no node would help.
func (p *planner) addNodes() {
	waiting := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return line.Len() > 0 })
	if len(waiting) > 0 && p.Pool.Fault != "" {
		p.Unknown = reason.CannotLaunch.Note("work waits, and what a new node would be is not known: %s", p.Pool.Fault)
		for _, line := range waiting {
			p.report.drop(line, reason.CannotLaunch.Note("%s", p.Pool.Fault))
		}
		return
	}

	probeForMissingHardware(p, waiting)
	if p.contest != nil {
		p.contest.addNodes(p, waiting)
	} else {
		p.addNodesFor(waiting)
	}
	for _, line := range waiting {
		if line.Len() > 0 {
			why := probeOrExplain(p, line)
			p.report.drop(line, why)
		}
	}
	addMargin(p)
}

// addNodesFor adds nodes until each line is placed, or no further node would help it.
// It leaves the lines that are being retried to probeOrExplain.
func (p *planner) addNodesFor(lines []*fit.Line) {
	for _, line := range lines {
		if p.retrying(line) {
			continue
		}
		for line.Len() > 0 {
			if !p.addNodeFor(line) {
				break
			}
		}
	}
}

// addNodeFor adds one node that the line fits, and reports whether it did.
func (p *planner) addNodeFor(line *fit.Line) bool {
	c, found := p.chooseFor(line)
	if !found {
		return false
	}
	if c.atLimit() {
		p.report.drop(line, c.Obstacle.Note)
		return false
	}
	// If no type that is known to fit can be launched, a type that might fit is worth a probe.
	// The line is then left to probeOrExplain.
	if c.Launch == nil {
		probe, _ := p.choose(p.promising(line))
		if probe.Launch != nil {
			return false
		}
	}
	p.addChosen(cheapestIfAsked(p, c, line), line, waitingNote(line))
	return true
}

// addChosen fills the chosen node, beginning with the lead, and adds it to the needs. EC2 may then pick any of the
// launch's types that holds the same work.
func (p *planner) addChosen(c choice, lead *fit.Line, why reason.Note) {
	shapeToFill := c.shape
	if lead != nil && c.shape.Best != nil && !p.queue.Fits(lead, c.shape) {
		shapeToFill = c.shape.Best
	}
	load := p.queue.FillNew(shapeToFill, lead)
	reported := p.report.addNode(load, c.shape.Type, c.Obstacle.Note)
	c.Note = why

	if c.Launch != nil {
		chosenTypes := c.Launch.Types
		settleTypes(p, c.Launch, func(offer cloud.Offer) bool {
			if !p.queue.HoldsLoad(p.shapeOf(offer), load) {
				return false
			}
			// A probe may get none of its line's work. Then only the types that were chosen for it are of use.
			return slices.Contains(load.Lines, lead) || slices.Contains(chosenTypes, offer.Type)
		})
		node := newNode{launch: c.Launch, shape: c.shape, load: load, reported: reported}
		if why.Reason == reason.Probe {
			node.probeFor = lead
		}
		p.comingShapes = append(p.comingShapes, c.shape)
		p.added = append(p.added, node)
	}
	p.addNeed(c.zone, load, c.Need)
}
