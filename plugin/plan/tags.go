package plan

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// updateTags gives each step the tags that its member lacks.
func updateTags(l *ledger) {
	recordProtections(l)
	if !l.pool.Backend.Tags {
		return
	}
	listed := l.pool.Where(func(m *roster.Member) bool { return !l.pool.Unlisted[m.ID()] && m.Claim == roster.Owned })
	for _, m := range listed {
		step := l.step(m)
		if m.Node != nil && m.Joined && !step.Action.Ends() {
			step.want(cloud.Tag{Key: cloud.TagNode, Value: m.Node.ID})
		}
		servers := l.pool.Servers
		if servers.MarkIsStale(m.Instance.Tags.Get(cloud.TagCluster)) && !step.Action.Ends() {
			step.want(cloud.Tag{Key: cloud.TagCluster, Value: servers.Mark()})
		}
		if l.stays(m) {
			step.want(ordersFor(l.pool, m)...)
			step.want(l.pool.Spec.Tags...)
		}
	}
	// Ordinals are dealt to a whole wave at once, so that the zones take turns.
	launching := slices.ContainsFunc(l.plan.Launches, func(l *Launch) bool { return l.Replaces == nil })
	switch {
	case len(listed) < len(l.pool.Members) || launching:
	case l.pool.Spec.Stateful():
		numberAdopted(l)
	default:
		numberMembers(l)
	}
}

// ordersFor copies the pool's orders to a member, so that they outlast the instances that the operator tagged.
// Only a pause needs a copy on every member.
// An older copy is brought up to date, so that it can never come back into force.
func ordersFor(pool *roster.Roster, m *roster.Member) cloud.Tags {
	held := m.Instance.Tags.Orders()
	needsCopy := pool.Orders.PausedAt(pool.Now) || !held.Given.IsZero()
	if needsCopy && pool.Orders.Supersedes(held) {
		return cloud.Tags{pool.Orders.Tag()}
	}
	return nil
}

// recordProtections stores what keeps each member: in its tag, or for a group in its node's meta.
// Only a client that is up can take new meta.
func recordProtections(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		text := m.ProtectedBy.Text()
		switch {
		case text == roster.StoredProtections(m.Instance, m.Node):
		case step.Action.Ends() || l.pool.Unlisted[m.ID()] || m.Claim != roster.Owned:
		case l.pool.Backend.Tags:
			step.want(cloud.Tag{Key: cloud.TagProtectedBy, Value: text})
		case m.NodeIs(nomad.NodeReady) && m.Node.Unread == "":
			step.Ops = append(step.Ops, op.RecordInMeta{Node: m.Node.ID, Text: text})
		}
	}
}

// want has the step set those of the tags that its instance lacks.
func (s *Step) want(tags ...cloud.Tag) { s.tags = append(s.tags, s.Instance.Tags.Missing(tags)...) }
