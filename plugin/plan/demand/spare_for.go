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
// Those allocations get the room that the real work leaves, and are never reported as waiting.
func keepSpareFor(p *planner) {
	spares := SparesOf(p.Pool)
	warnOfSpareJobs(p)
	// At a limit of the pool, spare room must not keep out a node that real work waits for.
	if len(spares) == 0 || p.report.has(reason.PoolLimit) {
		return
	}
	// The same holds at the policy's max. The agent never tells the plugin that max, so a scale-in leaves the spare
	// room only while real work needs no node.
	if len(p.Needs) == 0 {
		p.Spares = spares
	}

	lines := p.queue.AddSpares(spares)
	p.queue.UseFreeRoom()
	for _, load := range p.loads {
		p.queue.FillUp(load)
	}
	for _, line := range lines {
		useNodesThatShouldSuit(p, line)
		takeBackForSpare(p, line)
		addNodesForSpare(p, line)
		line.Drop()
	}
}

// SparesOf returns the entries of spare_for that name a task group which room can be kept for.
func SparesOf(pool *roster.Roster) []fit.Spare {
	return lo.FilterMap(pool.Spec.SpareFor, func(entry spec.SpareFor, _ int) (fit.Spare, bool) {
		job := pool.SpareJobs[entry.Group.Job].Job
		spare := fit.Spare{Job: job, Group: entry.Group.Name, Count: entry.Count}
		return spare, whyNoSpare(job, entry) == ""
	})
}

// whyNoSpare says why no room is kept for an entry of spare_for, or returns "".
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
		jobID := entry.Group.Job
		read := p.Pool.SpareJobs[jobID]
		if !read.Known {
			p.Unknown = reason.Unjudged.Note("spare_for names job %s, which cannot be read: %s", jobID, read.Fault)
			continue
		}
		why := whyNoSpare(read.Job, entry)
		if why != "" {
			warnOfSpare(p, entry, why)
		}
	}
}

func warnOfSpare(p *planner, entry spec.SpareFor, why string) {
	warning := reason.SpareRoom.Note("no room is kept for %s of spare_for, since %s", entry, why)
	p.Warnings = append(p.Warnings, warning)
}

// entryOf returns the entry of spare_for that a line of spare allocations came from.
func entryOf(p *planner, line *fit.Line) spec.SpareFor {
	entry, _ := lo.Find(p.Pool.Spec.SpareFor, func(e spec.SpareFor) bool { return e.Group == line.Group })
	return entry
}

// useNodesThatShouldSuit gives the line the room on nodes whose shape suits it although the nodes do not, as when
// a driver has yet to start. Nomad never tries to place a spare allocation, so no attempt can fail and back off.
// Without this step, the pool would launch such nodes without end.
func useNodesThatShouldSuit(p *planner, line *fit.Line) {
	for _, m := range p.Pool.Members {
		if line.Len() == 0 {
			return
		}
		if !servesAndIsRead(m) || !p.queue.HasRoom(line, m.Node.ID) {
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
		load := p.queue.FillNode(m.Node.ID, nil)
		if len(load.Lines) > 0 {
			addSpareNeed(p, line, m.Zone(), load, Need{TakeBack: m})
		}
	}
}

// addNodesForSpare adds nodes until the line is placed, or no further node would help it.
func addNodesForSpare(p *planner, line *fit.Line) {
	for line.Len() > 0 {
		c, found := p.choose(p.fitting(line))
		if !found {
			probeForSpare(p, line)
			return
		}
		if c.atLimit() {
			return
		}
		c = cheapestIfAsked(p, c, line)
		room := p.queue.WouldTake(c.shape, line)
		load := p.queue.FillNew(c.shape, line)
		settleTypes(p, c.Launch, func(offer cloud.Offer) bool {
			s := p.shapeOf(offer)
			return p.queue.HoldsLoad(s, load) && p.queue.HoldsSize(s, room)
		})
		addSpareNeed(p, line, c.zone, load, c.Need)
	}
}

// probeForSpare is for a line that no new node is expected to take. If a node of the template version is known,
// the line only gets a warning. Otherwise an empty pool gets one node to learn from.
func probeForSpare(p *planner, line *fit.Line) {
	if p.Shapes.Seen(p.source) {
		why := p.queue.Explain(line, shapesOfOffers(p)).Detail
		warnOfSpare(p, entryOf(p, line), why)
		return
	}
	c, found := p.choose(p.promising(line))
	if found && !c.atLimit() && p.Tally.Total() == 0 {
		settleTypes(p, c.Launch, p.menu.Sells)
		load := p.queue.FillNew(c.shape, nil)
		addSpareNeed(p, line, c.zone, load, c.Need)
	}
}

// addSpareNeed adds a need for a line of spare allocations.
func addSpareNeed(p *planner, line *fit.Line, zone string, load fit.Load, need Need) {
	count := entryOf(p, line).Count
	need.Note = reason.SpareRoom.Note("spare_for keeps room for %d more of job %s", count, line.Group.Job)
	// Without lines the need has no priority, and so it ranks below the needs of all real work.
	load.Lines = nil
	p.addNeed(zone, load, need)
}
