package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// demand returns what the work needs beyond the plan so far.
func (g growth) demand(work *nomad.Work) demand.Demand {
	l := g.ledger
	supply := demand.Supply{
		Pool:     l.pool,
		Shapes:   l.shapes,
		Placer:   g.placer,
		Tally:    l.tally,
		OnDemand: l.onDemand,
		Arrivals: arrivals(l),
		Budget:   l.budget,
		Draining: l.pool.Where(func(m *roster.Member) bool { return slices.Contains(g.draining[m.Zone()], m) }),
	}
	supply.Asker = l.plan.Goal.Command.asker(l.pool)
	for _, launch := range l.plan.Launches {
		arrival := roster.Arrival{Shape: l.shapes.Of(launch.Source, launch.Offer())}
		supply.Arrivals = append(supply.Arrivals, slices.Repeat([]roster.Arrival{arrival}, launch.Count)...)
	}
	// What a backend has yet to launch goes to its emptiest zones.
	tally := maps.Clone(l.tally)
	menu := g.placer.Menu()
	for n := l.pool.Unlaunched(); n > 0 && len(l.pool.Zones) > 0; n-- {
		zone := tally.EmptiestFirst(l.pool.Zones)[0]
		tally[zone]++
		offer := cloud.Offer{Zone: zone, Type: menu.Types()[0]}
		supply.Unlaunched = append(supply.Unlaunched, l.shapes.Of(menu.Template.Source, offer))
	}
	// An instance that EC2 is taking, or whose zone has failed, is about to get a successor like it.
	for _, m := range l.pool.Members {
		cutOff := m.CutOff && m.State != roster.Held && l.pool.Backend.LaunchesSuccessors && l.pool.Spec.JoinTimeout > 0
		if (m.Cause().Forced || cutOff) && m.State != roster.Serving && l.holder(m.Slot) == m {
			supply.Arrivals = append(supply.Arrivals, roster.Arrival{Shape: l.shapes.OfInstance(m.Instance)})
		}
	}
	return demand.Of(work, supply)
}

// arrivals returns the members that have yet to join, and that will add room. It leaves out the successor of a node
// that still serves, since that room is meant for the old node's work.
func arrivals(l *ledger) []roster.Arrival {
	return lo.FilterMap(l.pool.Members, func(m *roster.Member, _ int) (roster.Arrival, bool) {
		yetToJoin := (m.State == roster.Booting || m.State == roster.Unready) && (!m.Joined || m.Node == nil)
		starting := yetToJoin && !m.Instance.State.Halted() && !m.CutOff
		promised := !m.IsCurrent() && m.Slot.Current.State == roster.Serving
		if !starting || promised || l.holder(m.Slot) != m || !l.pool.Within(m.Instance.Launched, l.pool.JoinWait()) {
			return roster.Arrival{}, false
		}
		return roster.Arrival{Instance: m.ID(), Shape: l.shapes.OfInstance(m.Instance)}, true
	})
}

// followAnswer gets the nodes that the waiting work needs, up to count. It returns the count that the caller should
// fill with nodes of any kind. That is 0, unless the agent asks for more nodes than the metric did,
// or the pool is a group.
func (g growth) followAnswer(answer *roster.Answer, count int) (rest int, obstacle placement.Obstacle) {
	rest = count
	for _, need := range g.demand(answer.Work).Needs {
		switch {
		case g.ledger.tally.Total() >= rest:
		case need.TakeBack != nil:
			g.restore(need.TakeBack, need.Note)
		case need.Launch != nil:
			refused := g.launch(*need.Launch, need.Note)
			obstacle = cmp.Or(obstacle, refused)
		default:
			rest--
			obstacle = cmp.Or(obstacle, need.Obstacle)
		}
	}
	served := placement.Obstacle{
		Note:       reason.HasRoom.Note("the work that waited has room on the nodes that are up or booting"),
		Deliberate: true,
	}
	// Two live copies have to write the same capacity to a group, or the later write could lower it.
	fills := count > answer.Count || g.ledger.pool.Backend.Capacity != nil
	return lo.Ternary(fills, rest, 0), cmp.Or(obstacle, served)
}

// followAnswer removes the nodes that the metric found unneeded. If the agent asks for fewer nodes than the metric did,
// it returns the other holders, for the scale-in to choose from.
func (s *shrink) followAnswer(answer *roster.Answer, holders []*roster.Member, count int) (rest []*roster.Member) {
	l := s.ledger
	unneeded, rest := lo.FilterReject(holders, func(m *roster.Member, _ int) bool {
		return answer.Unneeded[m.Slot.Current.ID()] && (l.pool.Spec.FinishBatch || !m.Slot.Runs(removal.LiveBatch))
	})
	s.takeFrom(unneeded)
	if count < answer.Count {
		return rest
	}
	for _, m := range rest {
		l.step(m).Note = reason.NotIdle.Note("the metric has not found it unneeded for node_idle_time")
		l.step(m).PassedOver = answer.Unneeded[m.Slot.Current.ID()]
	}
	return nil
}

// Command is what one of the commands knows of the policy. The zero Command is for the running plugin.
type Command struct {
	// IsCommand is true if a command asks, and not the running plugin.
	IsCommand bool
	// FollowsMetric is true if the policy scales on needed_nodes, and Max is its upper bound.
	FollowsMetric bool
	Max           int
}

func (c Command) asker(pool *roster.Roster) demand.Asker {
	switch {
	case !c.IsCommand:
		return demand.RunningPlugin
	case c.FollowsMetric && pool.Tally.Total() < c.Max:
		return demand.Onlooker
	}
	return demand.Adviser
}
