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

// keepSpareFor adds nodes until the allocations of spare_for would all have a place.
// They get what the real work leaves, and are never reported as waiting.
func keepSpareFor(p *planner) {
	spares := SparesOf(p.Pool)
	warnOfSpareJobs(p)
	// At a limit, spare room must not keep out a node that work waits for.
	if len(spares) == 0 || p.report.has(reason.PoolLimit) {
		return
	}
	// The same holds at the policy's max, which the plugin is never told.
	if len(p.Needs) == 0 {
		p.Spares = spares
	}

	lines := lo.FlatMap(spares, func(s fit.Spare, _ int) []*fit.Line { return p.queue.AddSpare(s) })
	p.queue.UseFreeRoom()
	for _, load := range p.loads {
		p.queue.FillUp(load)
	}
	for _, line := range lines {
		countOnOddNodes(p, line)
		takeBackForSpare(p, line)
		for more := true; more && line.Len() > 0; {
			more = addNodeForSpare(p, line)
		}
		line.Drop()
	}
}

// SparesOf returns the entries of spare_for that name something to keep room for.
func SparesOf(pool *roster.Roster) []fit.Spare {
	return lo.FilterMap(pool.Spec.SpareFor, func(entry spec.SpareFor, _ int) (fit.Spare, bool) {
		job := pool.SpareJobs[entry.Group.Job].Job
		return fit.Spare{Job: job, Group: entry.Group.Name, Count: entry.Count}, whyNoSpare(job, entry) == ""
	})
}

func whyNoSpare(job *nomad.Job, entry spec.SpareFor) string {
	switch {
	case job == nil:
		return "Nomad has no such job, or it is stopped"
	case job.Group(entry.Group.Name) == nil:
		return "the job has no such task group"
	case job.Type.PerNode():
		return "the job runs on every node, and each new node has room for it"
	}
	return ""
}

func warnOfSpareJobs(p *planner) {
	for _, entry := range p.Pool.Spec.SpareFor {
		read := p.Pool.SpareJobs[entry.Group.Job]
		if !read.Known {
			p.Unknown = reason.Unjudged.Note("spare_for names job %s, which cannot be read: %s", entry.Group.Job, read.Fault)
		} else if why := whyNoSpare(read.Job, entry); why != "" {
			warnOfSpare(p, entry, why)
		}
	}
}

func warnOfSpare(p *planner, entry spec.SpareFor, why string) {
	p.Warnings = append(p.Warnings, reason.SpareRoom.Note("no room is kept for %s of spare_for, since %s", entry, why))
}

func entryOf(p *planner, line *fit.Line) spec.SpareFor {
	entry, _ := lo.Find(p.Pool.Spec.SpareFor, func(e spec.SpareFor) bool { return e.Group == line.Group })
	return entry
}

func spareNote(p *planner, line *fit.Line) reason.Note {
	return reason.SpareRoom.Note("spare_for keeps room for %d more of job %s", entryOf(p, line).Count, line.Group.Job)
}

// countOnOddNodes gives the line the room on nodes that should suit it and do not, as when a driver has yet to start.
// Nomad never shows a spare allocation to have failed, so the pool would otherwise get such nodes without end.
func countOnOddNodes(p *planner, line *fit.Line) {
	for _, m := range p.Pool.Members {
		if line.Len() == 0 {
			return
		}
		if m.State != roster.Serving || m.Node.Unread != "" || !p.queue.HasRoom(line, m.Node.ID) {
			continue
		}
		load := p.queue.FillNode(m.Node.ID, p.Shapes.OfInstance(m.Instance))
		if len(load.Lines) > 0 {
			p.OnTrial = append(p.OnTrial, m.ID())
		}
	}
}

func takeBackForSpare(p *planner, line *fit.Line) {
	for _, m := range slices.Clone(p.Draining) {
		if line.Len() == 0 {
			return
		}
		if load := p.queue.FillNode(m.Node.ID, nil); len(load.Lines) > 0 {
			needForSpare(p, m.Zone(), load, Need{Note: spareNote(p, line), TakeBack: m})
		}
	}
}

// addNodeForSpare reports whether another node could be of use.
func addNodeForSpare(p *planner, line *fit.Line) bool {
	c, found := p.choose(p.fitting(line))
	switch {
	case !found:
		probeForSpare(p, line)
		return false
	case c.atLimit():
		return false
	}
	c = cheapestIfAsked(p, c, line)
	c.Note = spareNote(p, line)
	room := p.queue.WouldTake(c.shape, line)
	load := p.queue.FillNew(c.shape, line)
	settleTypes(p, c.Launch, func(offer cloud.Offer) bool {
		return p.queue.Holds(p.shapeOf(offer), load) && p.queue.HoldsSize(p.shapeOf(offer), room)
	})
	needForSpare(p, c.zone, load, c.Need)
	return true
}

// probeForSpare is for a line that no new node is expected to take. A pool that has never had a node gets one to learn from.
func probeForSpare(p *planner, line *fit.Line) {
	if p.Shapes.Seen(p.source) {
		why := p.queue.Explain(line, shapesOfOffers(p)).Detail
		warnOfSpare(p, entryOf(p, line), why)
		return
	}
	c, found := p.choose(p.promising(line))
	if found && !c.atLimit() && p.Tally.Total() == 0 {
		c.Note = spareNote(p, line)
		settleTypes(p, c.Launch, p.menu.Sells)
		needForSpare(p, c.zone, p.queue.FillNew(c.shape, nil), c.Need)
	}
}

// needForSpare leaves the lines out of the load, so that the need ranks below those of all real work.
func needForSpare(p *planner, zone string, load fit.Load, n Need) {
	load.Lines = nil
	p.need(zone, load, n)
}
