package demand

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
)

// A probe is one instance that is launched to find out whether the pool can run some work, where the shapes of new
// nodes are partly a guess, or where an earlier attempt has failed.

var awaitingProbeNote = reason.Probe.Note("the next node to join shows whether the pool can run it")

// worthProbing reports whether a node of the shape could turn out to suit the line, apart from its size.
// A node of a shape that is sure can show nothing new, except whether a retry fails again.
func (p *planner) worthProbing(line *fit.Line, s *fit.Shape) bool {
	retry := p.retrying(line)
	return (!s.FullyKnown() || retry) && p.queue.MightSuit(line, s, retry)
}

// promising returns the test of whether an offer is worth a probe for the line, and might be large enough.
func (p *planner) promising(line *fit.Line) offerTest {
	return func(offer cloud.Offer) bool {
		s := p.shapeOf(offer)
		return p.worthProbing(line, s) && p.queue.MightHold(line, s)
	}
}

// probeForMissingHardware adds probes for the work that needs something, such as a GPU, which an instance type has
// and its nodes so far have lacked. These probes come before all other new nodes, so that other work can count on
// the rest of their room.
func probeForMissingHardware(p *planner, lines []*fit.Line) {
	for _, line := range lines {
		fitsAtBest := func(s *fit.Shape) bool { return s.Best != nil && p.queue.Fits(line, s.Best) }
		if line.Len() == 0 || !slices.ContainsFunc(p.offeredShapes, fitsAtBest) || fitsAnyOffer(p, line) {
			continue
		}
		c, found := p.choose(func(offer cloud.Offer) bool { return fitsAtBest(p.shapeOf(offer)) })
		if slices.ContainsFunc(p.comingShapes, fitsAtBest) {
			p.report.drop(line, awaitingProbeNote)
		} else if found {
			why := addProbe(p, line, c)
			p.report.drop(line, why)
		}
	}
}

// probeOrExplain is for work that no new node is expected to take, and for work that is being retried. It adds one
// instance if that could prove the expectation wrong. It returns the reason why the rest of the line waits.
func probeOrExplain(p *planner, line *fit.Line) reason.Note {
	c, found, awaited := chooseProbe(p, line)
	switch {
	case awaited:
		return awaitingProbeNote
	case found:
		return addProbe(p, line, c)
	}
	return NoteOfObstacle(p.queue.Explain(line, p.offeredShapes))
}

// chooseProbe chooses the node to probe with. If a node that will do is on its way already, awaited is true.
func chooseProbe(p *planner, line *fit.Line) (c choice, found, awaited bool) {
	// Retried work that seems to fit can await only a node on which it has been given room.
	c, found = p.choose(p.fitting(line))
	if found && p.retrying(line) {
		return c, true, p.report.served[line.Group.Parent()]
	}

	// The client's config can give a node more resources than its type has. Only a first node shows that.
	anySize := !p.Shapes.Seen(p.source)
	servesAsProbe := func(s *fit.Shape) bool {
		return p.worthProbing(line, s) && (anySize || p.queue.MightHold(line, s))
	}
	if slices.ContainsFunc(p.comingShapes, servesAsProbe) {
		return c, false, true
	}

	c, found = p.choose(p.promising(line))
	if !found && anySize {
		c, found = p.choose(func(offer cloud.Offer) bool { return p.worthProbing(line, p.shapeOf(offer)) })
	}
	return c, found, false
}

// addProbe adds the chosen node as a probe, unless a back-off or a limit of the pool forbids that.
// It returns the reason why the rest of the line waits.
func addProbe(p *planner, line *fit.Line, c choice) reason.Note {
	familyID := line.Group.Parent()
	attempt := p.Attempts[familyID]
	switch {
	case attempt.Unseen && c.Launch != nil:
		return reason.BackingOff.Note("it has waited long, and no node has taken it; " +
			"the running plugin tries one instance whenever its back-off ends, and its log says when")
	case p.Pool.Now.Before(attempt.NextProbe):
		return reason.BackingOff.Note("the last probe could not run it").
			Ending(", so the next waits until", attempt.NextProbe)
	case c.atLimit():
		return c.Obstacle.Note
	}

	if c.Launch != nil && !p.retrying(line) {
		attempt.Probed = c.Launch.Types
		attempt.ProbedAfter = newestIndexOfTypes(p, c.Launch.Types)
		// The work waits for the probe to boot, so it should not wait for small work too.
		attempt.Yield = roster.Yielded
		p.Attempts[familyID] = attempt
	}
	why := reason.Probe.Note("job %s waits, and only a new node can show whether the pool can run it", familyID.Job)
	p.addChosen(c, line, why)
	if c.Launch == nil {
		// Other lines await this probe and ask for none of their own, even though it cannot be launched.
		p.comingShapes = append(p.comingShapes, c.shape)
		return c.Obstacle.Note
	}
	return reason.Probe.Note("one new %s shows whether the pool can run it", c.shape.Type)
}

// newestIndexOfTypes returns the CreateIndex of the newest known node of any of the instance types, or 0.
func newestIndexOfTypes(p *planner, types []string) (newest uint64) {
	for _, instanceType := range types {
		newest = max(newest, p.Shapes.NewestIndex(p.source, instanceType))
	}
	return newest
}
