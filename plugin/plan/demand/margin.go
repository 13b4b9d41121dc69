package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// The new nodes hold the work if Nomad packs them as the plugin did. The first launch counts on that, since
// the next evaluation makes up for what is left. Work that was left gets a margin, so that it is not left twice.

// A margin is at most minMargin nodes, and one more for every nodesPerMargin that the work needs.
const minMargin, nodesPerMargin = 2, 4

// passedOver reports whether a node has joined since the group began to wait.
func (p *planner) passedOver(group nomad.GroupID) bool {
	return p.newest > p.Attempts[group.Parent()].Fresh
}

// addMargin adds nodes until no likely order of Nomad's leaves out work that has been passed over.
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
		c, _ := p.chooseFor(line)
		if c.Launch == nil {
			return
		}
		p.add(c, line, reason.WaitingWork.Note("job %s still waits, and other work may take its place on the new nodes", line.Group.Job.Parent()))
	}
}
