package demand

import (
	"cmp"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/words"
)

// keepSpare adds nodes until spare_nodes of them would be empty if the work were packed.
func (p *planner) keepSpare(workNeedsNodes bool) {
	p.Slack = p.Tally.Total()
	// At a limit, a spare node must not keep out one that work waits for.
	if p.Pool.Spec.Spare.Number == 0 || p.report.has(reason.PoolLimit) {
		return
	}
	var serving []string
	for _, m := range p.Pool.Members {
		// Of a pair, the node that has the work stands for both.
		if m.State == roster.Serving && (m.IsCurrent() || m.Slot.Current.State != roster.Serving) {
			serving = append(serving, m.Node.ID)
		}
	}
	filled := p.queue.Fewest(serving, p.loads, p.Pool.Spec.MinPriority)
	spare := p.Pool.Spec.Spare.Of(filled)
	why := reason.SpareRoom.Note("the work fills %s, and spare_nodes adds %d", words.Plural(filled, "node"), spare)
	slack := len(serving) + len(p.loads) - filled - spare
	// At the policy's max, a spare node must not keep out one that work waits for.
	if !workNeedsNodes {
		p.Slack = max(slack, 0)
	}
	for ; slack < 0; slack++ {
		if len(p.Draining) > 0 {
			m := slices.MinFunc(p.Draining, func(a, b *roster.Member) int { return cmp.Compare(p.Tally[a.Zone()], p.Tally[b.Zone()]) })
			p.need(m.Zone(), fit.Load{}, Need{Note: why, TakeBack: m})
		} else if c, found := p.choose(func(cloud.Offer) bool { return true }); found && !c.atLimit() {
			c.Note = why
			settleTypes(p, c.Launch, p.menu.Sells)
			p.need(c.zone, fit.Load{}, c.Need)
		}
	}
}
