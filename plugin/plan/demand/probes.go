package demand

import (
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/words"
)

// promises reports whether a node of the shape could turn out to take the line. Of a shape
// that has been seen there is nothing to find out, but whether it fails again.
func (p *planner) promises(line *fit.Line, s *fit.Shape) bool {
	retry := p.retrying(line)
	return (s.Unknown != nil || retry) && p.queue.MightSuit(line, s, retry)
}

func (p *planner) promising(line *fit.Line) useful {
	return func(zone, instanceType string) bool {
		s := p.shapeOf(instanceType, zone)
		return p.promises(line, s) && p.queue.MightHold(line, s)
	}
}

// probeOrExplain is for work that no shape is expected to take. It gets one instance if that
// could prove the expectation wrong.
func (p *planner) probeOrExplain(line *fit.Line) reason.Note {
	// The client's config can give a node more than its type has, which only a first node shows.
	anySize := !p.Shapes.Seen(p.source)
	if slices.ContainsFunc(p.coming, func(s *fit.Shape) bool { return p.promises(line, s) && (anySize || p.queue.MightHold(line, s)) }) {
		return reason.Probe.Note("the next node to join shows whether the pool can run it")
	}
	c, found := p.choose(p.promising(line))
	if !found && anySize {
		c, found = p.choose(func(zone, instanceType string) bool { return p.promises(line, p.shapeOf(instanceType, zone)) })
	}
	if !found {
		return Misfit(p.queue.Explain(line, p.offers))
	}
	job := line.Group.Job.Parent()
	attempt := p.Attempts[line.Group.Parent()]
	if p.Pool.Now.Before(attempt.NextProbe) {
		return reason.BackingOff.Note("the last probe could not run it, so the next waits until %s", words.Clock(attempt.NextProbe))
	}
	if c.Launch != nil && !p.retrying(line) {
		attempt.Probed = c.Launch.Types
		p.Attempts[line.Group.Parent()] = attempt
	}
	p.add(c, nil, reason.Probe.Note("job %s waits, and only a new node can show whether the pool can run it", job))
	if c.Launch == nil {
		p.coming = append(p.coming, c.shape) // One probe stands for all, even if it cannot be had.
		return c.Obstacle.Note
	}
	return reason.Probe.Note("one new %s shows whether the pool can run it", c.shape.Type)
}

// misfits are the reasons that the fit check gives.
var misfits = map[fit.Kind]reason.Reason{fit.NoRoom: reason.NoRoom, fit.NoMatch: reason.NoMatch, fit.Unjudged: reason.Unjudged}

// Misfit returns an obstacle as a note, which is zero for none.
func Misfit(obstacle *fit.Obstacle) reason.Note {
	if obstacle == nil {
		return reason.Note{}
	}
	return reason.Note{Reason: misfits[obstacle.Kind], Detail: obstacle.Detail}
}
