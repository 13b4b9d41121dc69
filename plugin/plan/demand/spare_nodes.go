package demand

import (
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/words"
)

// keepSpareNodes adds nodes until spare_nodes of them would be empty if the work were packed. It also sets Slack.
func keepSpareNodes(p *planner, workNeedsNodes bool) {
	p.Slack = p.Tally.Total()
	// At a limit of the pool, a spare node must not keep out a node that work waits for.
	if p.Pool.Spec.Spare.Number == 0 || p.report.has(reason.PoolLimit) {
		return
	}

	serving := servingNodeIDs(p.Pool)
	filled := p.queue.FewestNodes(serving, p.loads, p.Pool.Spec.MinPriority)
	spare := p.Pool.Spec.Spare.Of(filled)
	have := len(serving) + len(p.loads)
	want := filled + spare
	// At the policy's max, too, a spare node must not keep out a node that work waits for. So a scale-in has to
	// leave the spare nodes only while the work needs no node.
	if !workNeedsNodes {
		p.Slack = max(have-want, 0)
	}

	why := reason.SpareRoom.Note("the work fills %s, and spare_nodes adds %d", words.Plural(filled, "node"), spare)
	for range want - have {
		addSpareNode(p, why)
	}
}

// servingNodeIDs returns one serving node for each slot that has any. While an instance and its successor both
// serve, the old instance has the work, and stands for both.
func servingNodeIDs(pool *roster.Roster) (ids []string) {
	for _, m := range pool.Members {
		if m.State == roster.Serving && (m.IsCurrent() || m.Slot.Current.State != roster.Serving) {
			ids = append(ids, m.Node.ID)
		}
	}
	return ids
}

// addSpareNode takes back a draining node if there is one, and otherwise adds a new node of any type.
func addSpareNode(p *planner, why reason.Note) {
	if len(p.Draining) > 0 {
		m := slices.MinFunc(p.Draining, emptiestZoneFirst(p.Tally))
		p.addNeed(m.Zone(), fit.Load{}, Need{Note: why, TakeBack: m})
		return
	}
	c, found := p.choose(anyOffer)
	if found && !c.atLimit() {
		c.Note = why
		settleTypes(p, c.Launch, p.menu.Sells)
		p.addNeed(c.zone, fit.Load{}, c.Need)
	}
}
