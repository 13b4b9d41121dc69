package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/words"
)

// promises reports whether a node of the shape could turn out to take the line. Of a shape
// that has been seen there is nothing to find out, but whether it fails again.
func (p *planner) promises(line *fit.Line, s *fit.Shape) bool {
	retry := p.retrying(line)
	return (!s.Sure() || retry) && p.queue.MightSuit(line, s, retry)
}

func (p *planner) promising(line *fit.Line) useful {
	return func(offer cloud.Offer) bool {
		s := p.shapeOf(offer)
		return p.promises(line, s) && p.queue.MightHold(line, s)
	}
}

// tryWhatTypesHave launches the probes for work that needs what a type has, and its nodes have lacked.
// They come before all other nodes, so that other work can count on the rest of their room.
func tryWhatTypesHave(p *planner, lines []*fit.Line) {
	for _, line := range lines {
		fitsAtBest := func(s *fit.Shape) bool { return s.Best != nil && p.queue.Fits(line, s.Best) }
		fits := func(s *fit.Shape) bool { return p.queue.Fits(line, s) }
		if line.Len() == 0 || !slices.ContainsFunc(p.offers, fitsAtBest) || slices.ContainsFunc(p.offers, fits) {
			continue
		}
		c, _ := p.choose(func(offer cloud.Offer) bool { return fitsAtBest(p.shapeOf(offer)) })
		if slices.ContainsFunc(p.coming, fitsAtBest) {
			p.report.drop(line, awaitProbe)
		} else if c.shape != nil {
			p.report.drop(line, probe(p, line, c))
		}
	}
}

var awaitProbe = reason.Probe.Note("the next node to join shows whether the pool can run it")

// probeOrExplain is for work that no shape is expected to take, or that is being tried again. It gets one
// instance if that could prove the expectation wrong.
func (p *planner) probeOrExplain(line *fit.Line) reason.Note {
	switch c, found, awaited := chooseProbe(p, line); {
	case awaited:
		return awaitProbe
	case found:
		return probe(p, line, c)
	}
	return Misfit(p.queue.Explain(line, p.offers))
}

// probe adds the node, unless the work has to wait for its turn.
func probe(p *planner, line *fit.Line, c choice) reason.Note {
	family := line.Group.Parent()
	attempt := p.Attempts[family]
	switch {
	case attempt.Unseen && c.Launch != nil:
		return reason.BackingOff.Note("it has waited long, and no node has taken it; " +
			"the running plugin tries one instance whenever its back-off ends, and its log says when")
	case p.Pool.Now.Before(attempt.NextProbe):
		return reason.BackingOff.Note("the last probe could not run it, so the next waits until %s", words.Clock(attempt.NextProbe))
	}

	if c.atLimit() {
		return c.Obstacle.Note
	}
	if c.Launch != nil && !p.retrying(line) {
		attempt.Probed, attempt.ProbedAfter = c.Launch.Types, newestOf(p, c.Launch.Types)
		attempt.Yield = roster.Yielded // It waits for one boot more as it is.
		p.Attempts[family] = attempt
	}
	p.add(c, line, reason.Probe.Note("job %s waits, and only a new node can show whether the pool can run it", family.Job))
	if c.Launch == nil {
		p.coming = append(p.coming, c.shape) // One probe stands for all, even if it cannot be had.
		return c.Obstacle.Note
	}
	return reason.Probe.Note("one new %s shows whether the pool can run it", c.shape.Type)
}

// chooseProbe finds no node if one that will do is on its way.
func chooseProbe(p *planner, line *fit.Line) (c choice, found, awaited bool) {
	// Work that seems to fit needs room of its own on the node that tries it.
	if c, found = p.choose(p.fitting(line)); found && p.retrying(line) {
		return c, true, p.report.served[line.Group.Parent()]
	}
	// The client's config can give a node more than its type has, which only a first node shows.
	anySize := !p.Shapes.Seen(p.source)
	if slices.ContainsFunc(p.coming, func(s *fit.Shape) bool { return p.promises(line, s) && (anySize || p.queue.MightHold(line, s)) }) {
		return c, false, true
	}
	c, found = p.choose(p.promising(line))
	if !found && anySize {
		c, found = p.choose(func(offer cloud.Offer) bool { return p.promises(line, p.shapeOf(offer)) })
	}
	return c, found, false
}

// newestOf returns the index of the newest node that is known of any of the types.
func newestOf(p *planner, types []string) uint64 {
	return lo.Max(lo.Map(types, func(t string, _ int) uint64 { return p.Shapes.Newest(p.source, t) }))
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
