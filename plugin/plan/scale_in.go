package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
	"aws-ec2/zones"
)

// scaleIn removes slots until the pool is at count, or no more can go.
func scaleIn(l *ledger, count int) {
	if l.tally.Total() <= count {
		return
	}
	if hold := holdOnScaleIn(l, count); hold.Set() {
		l.fallShort(hold, hold.Reason != reason.WorkUnread)
		return
	}
	floor, _ := floorFor(l.pool, count)
	s := newShrink(l, floor)
	holders := candidates(l)
	s.keepsLive = l.pool.Answer == nil
	if answer := l.pool.Answer; answer != nil {
		holders = s.followAnswer(answer, holders, count)
	}
	s.takeFrom(holders)
	s.explain(count)
}

// floorFor returns the count at which a scale-in to count stops, and the reason if that is above count.
// Capacity that a group has yet to launch must not stand in for live members.
func floorFor(pool *roster.Roster, count int) (int, reason.Note) {
	floor, why := pool.Floor()
	live := max(count, pool.Spec.MinCount)
	absent := pool.Absent()
	if absent > 0 && live+absent > floor {
		return live + absent, reason.Unlaunched.Note("the group has yet to launch or replace %s of its desired "+
			"capacity, and no more can go if %d are to stay live", words.Plural(absent, "instance"), live)
	}
	return max(count, floor), why
}

// holdOnScaleIn says why no slot may go, whichever it is.
func holdOnScaleIn(l *ledger, count int) reason.Note {
	pool := l.pool
	hold := cmp.Or(
		pool.Pause(),
		pool.Backend.Hold,
		pool.FailedZones.Hold(pool.Now),
		l.backoffs.Unplaced,
		l.backoffs.Denied,
	)
	if hold.Set() {
		return hold
	}
	// The metric misses work that is moving, and would ratchet the pool down.
	movesSurplusWork := func(m *roster.Member) bool {
		return l.leavingFor(m).Reason == reason.Surplus && l.resume(m).Moving()
	}
	if m := pool.First(movesSurplusWork); m != nil {
		return reason.WorkMoving.Note("the work of %s, which an earlier scale-in drains, has not landed yet", m.ID())
	}
	operatorDrains := func(m *roster.Member) bool {
		return m.State == roster.Held && m.Node.Draining() && !m.NodeIs(nomad.NodeDown)
	}
	drained := pool.First(operatorDrains)
	if drained != nil && !pool.Spec.IgnoreDrain {
		return reason.OperatorDrain.Note(
			"an operator is draining the node of %s; set node_filter_ignore_drain to scale in regardless", drained.ID())
	}
	// During a replacement the metric sees one node too many, or misses one node's work.
	handingOver := l.pool.Where(func(m *roster.Member) bool {
		movesWork := !l.stays(m) && l.leavingFor(m).Reason != reason.Surplus && m.Runs(removal.LiveService)
		return movesWork || m.IsCurrent() && m.Slot.Overlaps(l.pool.Snapshot)
	})
	if count > 0 && l.tally.Total()-count <= len(handingOver) {
		return reason.WorkMoving.Note("the replacement of %s makes the pool look less busy than it is",
			roster.IDs(handingOver))
	}
	// This comes last, so that a scale-in which is held anyway costs no read of the cluster.
	return l.pool.WorkUnseen()
}

// candidates returns the holders of the slots that scale-in may try, and passes over the rest.
func candidates(l *ledger) (holders []*roster.Member) {
	anyReady := l.pool.First(func(m *roster.Member) bool { return m.NodeIs(nomad.NodeReady) }) != nil
	removable := func(m *roster.Member) bool {
		switch {
		case !l.untouched(m):
			return false
		case m.State == roster.Held:
			onlyCordoned := m.NodeIs(nomad.NodeReady) && !m.Node.Draining()
			return l.pool.Spec.IgnoreIneligible && onlyCordoned && !l.pool.CordonMayBeOurs(m)
		case m.State == roster.Broken, l.pool.NeverJoins(m):
			// The instance may be fine, and only cut off from Nomad. It may go if other nodes are ready,
			// or if it has no node that could come back.
			return anyReady || l.pool.Backend.Tags && m.Node == nil
		}
		return m.State == roster.Serving
	}
	for _, m := range l.pool.Members {
		bootingSuccessor := !m.IsCurrent() && !m.Joined && m.State != roster.Held
		switch {
		case l.holder(m.Slot) != m || !l.untouched(m):
		case !m.IsCurrent() && !removable(m.Slot.Current):
			l.passOver(m, reason.Replacing.Note("it replaces %s, and scale-in takes both of a pair or neither",
				m.Slot.Current.ID()))
		case removable(m) || bootingSuccessor:
			holders = append(holders, m)
		default:
			l.passOver(m, l.step(m).Note)
		}
	}
	return holders
}

// shrink is one scale-in that nothing holds back as a whole. It chooses the slots to remove.
type shrink struct {
	ledger *ledger
	target int
	// keepsLive is true if target counts only live members.
	// It is false under needed_nodes, which names the nodes to go.
	keepsLive bool
	before    zones.Tally
	// provisional counts the slots that a zone would lose if their replacement were undone.
	provisional zones.Tally
	// serving counts the members that take work, and stay.
	serving int
	// lowest is the size of the emptiest zone that has given up a slot.
	lowest int
	// untried are the candidates that were not needed, by zone.
	untried [][]rank
}

func newShrink(l *ledger, target int) *shrink {
	s := &shrink{
		ledger:      l,
		target:      target,
		before:      maps.Clone(l.tally),
		provisional: zones.Tally{},
		lowest:      math.MaxInt,
	}
	for _, m := range l.pool.Members {
		if m.State == roster.Serving && l.stays(m) {
			s.serving++
		}
		movesIn := m.Slot.ChangesZone(l.pool.Snapshot) && m == m.Slot.Successor
		if movesIn && l.stays(m) && l.stays(m.Slot.Current) {
			s.provisional[m.Zone()]++
		}
	}
	return s
}

// takeFrom removes the slots of these holders in order. Under node_finish_batch, nodes
// with batch work go only if too few others can.
func (s *shrink) takeFrom(holders []*roster.Member) {
	busy, idle := lo.FilterReject(holders, func(m *roster.Member, _ int) bool {
		return s.ledger.pool.Spec.FinishBatch && m.Slot.Runs(removal.LiveBatch)
	})
	for _, queue := range []*queue{newQueue(s.ledger, idle), newQueue(s.ledger, busy)} {
		for s.ledger.tally.Total() > s.target {
			m := queue.pop()
			if m == nil {
				break
			}
			blocker := s.take(m)
			if blocker.Set() {
				s.ledger.passOver(m, blocker)
			}
		}
		s.untried = append(s.untried, queue.lines...)
	}
}

// take removes the slot that m holds, or says why it stays.
func (s *shrink) take(m *roster.Member) reason.Note {
	l := s.ledger
	zone := m.Zone()
	had := l.tally[zone]
	floor := l.pool.Spec.MinPerZone
	members := slices.Compact([]*roster.Member{m, m.Slot.Current})
	serving := lo.CountBy(members, func(one *roster.Member) bool { return one.State == roster.Serving })

	why := reason.Surplus.Note("%s goes from %d to %d", zone, had, had-1)
	switch {
	case s.target > 0 && serving > 0 && serving == s.serving:
		return reason.LastNode.Note("it is the last node of the pool that takes work")
	case s.keepsLive && serving > 0 && l.tally.Total()-unreplacedDead(l) <= s.target:
		return reason.Floor.Note("the count holds dead instances that nothing replaces, and %d live ones are to stay",
			s.target)
	case !l.pool.HasZone(zone):
		why = reason.Surplus.Note("the policy no longer lists %s", zone)
	case had <= floor:
		return atZoneFloor(zone, floor)
	case m.State != roster.Broken && holdsBase(l, m):
		return reason.OnDemandBase.Note("it is part of aws_on_demand_base, which is %d", l.pool.Spec.OnDemandBase)
	case floor > 0 && m.IsCurrent() && had-s.provisional[zone] <= floor:
		return reason.Floor.Note("%s would be below min_per_zone, which is %d, if a replacement into it were undone",
			zone, floor)
	}
	for _, one := range members {
		// Only half of the pair would go, and the other half would get a successor again.
		protection := l.backoffs.RefusedBefore(one)
		if protection.Set() && len(members) > 1 {
			return protection
		}
		if a := l.pool.Spec.Selector.Blocker(one.Allocs); a != nil {
			return reason.NotEmpty.Note("it runs %s, and node_selector_strategy is %s", a.Name, l.pool.Spec.Selector)
		}
	}
	blocker := l.remove(why, members...)
	if !blocker.Set() {
		s.serving -= serving
		s.lowest = min(s.lowest, had)
	}
	return blocker
}

// unreplacedDead counts the members that stay, have long been without a ready node, and that nothing will replace.
func unreplacedDead(l *ledger) int {
	if l.pool.Backend.LaunchesSuccessors && l.pool.Spec.JoinTimeout > 0 {
		return 0
	}
	return lo.CountBy(l.pool.Members, func(m *roster.Member) bool {
		longUnready := m.State == roster.Unready && !l.pool.Within(m.UnreadySince, l.pool.JoinWait())
		dead := m.State == roster.Broken || longUnready
		absent := m.Instance.Standing.Unhealthy && l.pool.Backend.ReplacesUnhealthy
		return dead && !absent && l.holder(m.Slot) == m
	})
}

func atZoneFloor(zone string, floor int) reason.Note {
	return reason.Floor.Note("%s is at min_per_zone, which is %d", zone, floor)
}

// explain gives a reason to the candidates that were never tried, and to any shortfall.
func (s *shrink) explain(count int) {
	l := s.ledger
	_, atFloor := floorFor(l.pool, count)
	for _, line := range slices.DeleteFunc(s.untried, func(line []rank) bool { return len(line) == 0 }) {
		note := reason.SelectorOrder.Note("enough others went first, in the order of %s", l.pool.Spec.Selector)
		zone := line[0].Zone()
		if count < s.target {
			note = atFloor
		} else if l.tally[zone] == s.before[zone] && s.before[zone] < s.lowest {
			note = reason.ZoneBalance.Note("%s has %d, and fuller zones went first", zone, l.tally[zone])
		}
		for _, m := range line {
			l.step(m.Member).Note = note
		}
	}
	left := l.tally.Total()
	if left > s.target {
		var kept []string
		deliberate := true
		for _, m := range l.pool.Members {
			step := l.step(m)
			if step.PassedOver {
				kept = append(kept, m.ID()+" "+step.Text())
				deliberate = deliberate && step.Reason != reason.TerminateUnconfirmed
			}
		}
		detail := cmp.Or(words.List(kept, "; "), "the rest are being replaced")
		l.fallShort(reason.NodesKept.Note("%s", detail), deliberate)
	} else if left > count {
		l.fallShort(atFloor, true)
	}
}
