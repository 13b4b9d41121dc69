package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// shrink removes members until the pool is at count, or no more can go.
func (d *decider) shrink(count int) {
	if d.tally.Total() <= count {
		return
	}
	if d.plan.Shortfall = firstOf(d.holdOnScaleIn, func() Note { return d.diluted(count) }); d.plan.Shortfall.Set() {
		return
	}
	queue, before := d.queue(d.candidates()), maps.Clone(d.tally)
	serving := d.countOf(func(m *Member) bool { return m.State == Serving && !m.going() })
	arriving := d.arriving()
	// lowest is the size of the emptiest zone that has given up a member.
	lowest := math.MaxInt
	for d.tally.Total() > max(count, d.spec.MinCount) {
		m := queue.pop()
		if m == nil {
			break
		}
		had, unit := d.tally[m.zone()], m.unit()
		takesWork := len(slices.DeleteFunc(slices.Clone(unit), func(m *Member) bool { return m.State != Serving }))
		if max(count, d.spec.MinCount) > 0 && takesWork > 0 && takesWork == serving {
			m.passOver(LastNode.note("it is the last node of the pool that takes work"))
		} else if objection := d.takeSurplus(m, unit, arriving); objection.Set() {
			m.passOver(objection)
		} else {
			serving, lowest = serving-takesWork, min(lowest, had)
		}
	}
	d.explainRest(queue, before, lowest, count)
}

// holdOnScaleIn says why no member may go, whichever it is.
func (d *decider) holdOnScaleIn() Note {
	if hold := firstOf(d.workUnseen, func() Note { return d.rests.paused(Unplaced, TerminateDenied) }); hold.Set() {
		return hold
	}
	if m := d.first(func(m *Member) bool { return m.goingFor() == Surplus && m.moving }); m != nil {
		// The metric misses that work, and would ratchet the pool down.
		return WorkMoving.note("the work of %s, which an earlier scale-in drains, has not landed yet", m.id())
	}
	if m := d.first(func(m *Member) bool { return m.State == Held && m.Node.Draining() && !m.nodeIs(nomad.NodeDown) }); m != nil && !d.spec.IgnoreDrain {
		return OperatorDrain.note("an operator is draining the node of %s; set node_filter_ignore_drain to scale in regardless", m.id())
	}
	return Note{}
}

// diluted holds back a scale-in that replacements alone could account for. While a
// pair hands over, the metric sees one node too many, or misses one node's work.
func (d *decider) diluted(count int) Note {
	handing := d.where(func(m *Member) bool {
		if m.going() && m.goingFor() != Surplus && m.alloc(liveService) != nil {
			return true
		}
		s := m.Successor
		return s != nil && m.nodeIs(nomad.NodeReady) && s.nodeIs(nomad.NodeReady) && d.within(s.Instance.Launched, settleTime)
	})
	if count == 0 || d.tally.Total()-count > len(handing) {
		return Note{}
	}
	return WorkMoving.note("the replacement of %s makes the pool look less busy than it is", ids(handing))
}

// arriving counts the new successors that a zone holds in place of another's instance.
func (d *decider) arriving() zones.Tally {
	arriving := zones.Tally{}
	for _, m := range d.members {
		if m.counted && m.Old != nil && !m.Old.going() && m.Old.zone() != m.zone() && d.within(m.Instance.Launched, settleTime) {
			arriving[m.zone()]++
		}
	}
	return arriving
}

// unit returns what goes if m does: both of a pair, or neither.
func (m *Member) unit() []*Member {
	if m.Old != nil {
		return []*Member{m, m.Old}
	}
	return []*Member{m}
}

func (d *decider) takeSurplus(m *Member, unit []*Member, arriving zones.Tally) Note {
	zone := m.zone()
	why := Surplus.note("%s goes from %d to %d", zone, d.tally[zone], d.tally[zone]-1)
	switch {
	case !d.isListed(zone):
		why = Surplus.note("the policy no longer lists %s", zone)
	case d.tally[zone] <= d.spec.MinPerZone:
		return Floor.note("%s is at min_per_zone, which is %d", zone, d.spec.MinPerZone)
	case m.Old == nil && d.tally[zone]-arriving[zone] <= d.spec.MinPerZone && d.spec.MinPerZone > 0:
		return Floor.note("%s would be below min_per_zone, which is %d, if a replacement into it were undone", zone, d.spec.MinPerZone)
	}
	for _, one := range unit {
		// Half of the pair would go, and Repair would launch it again.
		if lock := d.locked(one); lock.Set() && len(unit) > 1 {
			return lock
		}
		if a := d.spec.Selector.Objection(one.allocs); a != nil {
			return NotEmpty.note("it runs %s, and node_selector_strategy is %s", a.Name, d.spec.Selector)
		}
	}
	return d.tryRemove(why, unit...)
}

// candidates returns the members that scale-in may try, and passes over the rest.
func (d *decider) candidates() []*Member {
	seen := d.first(func(m *Member) bool { return m.nodeIs(nomad.NodeReady) }) != nil
	var candidates []*Member
	for _, m := range d.members {
		switch {
		case !m.counted || m.Action != Keep:
		case m.Old != nil && !d.removable(m.Old, seen):
			m.passOver(Replacing.note("it replaces %s, and scale-in takes both of a pair or neither", m.Old.id()))
		case d.removable(m, seen) || m.Old != nil && m.State != Held && !d.joined(m.Instance):
			candidates = append(candidates, m)
		default:
			m.passOver(m.Note)
		}
	}
	return candidates
}

// removable reports whether the member's state lets scale-in take it. A broken
// one may be fine and out of our sight, unless we can see others, or it is a
// launch of ours that never joined.
func (d *decider) removable(m *Member, othersSeen bool) bool {
	switch {
	case m.Action != Keep:
		return false
	case m.State == Held:
		return d.spec.IgnoreIneligible && m.nodeIs(nomad.NodeReady) && !m.Node.Draining()
	case m.State == Broken:
		return othersSeen || m.Instance.Tags.Get(cloud.TagLaunch) != "" && !d.joined(m.Instance)
	}
	return m.State == Serving
}

// explainRest gives a reason to the candidates that scale-in never came to, and
// to any shortfall.
func (d *decider) explainRest(rest *queue, before zones.Tally, lowest, count int) {
	for _, line := range rest.lines {
		if len(line) == 0 {
			continue
		}
		zone := line[0].zone()
		note := SelectorOrder.note("enough others went first, in the order of %s", d.spec.Selector)
		switch {
		case count < d.spec.MinCount:
			note = Floor.note("the pool is at min_count, which is %d", d.spec.MinCount)
		case d.tally[zone] == before[zone] && before[zone] < lowest:
			note = ZoneBalance.note("%s has %d, and fuller zones went first", zone, d.tally[zone])
		}
		for _, m := range line {
			m.Note = note
		}
	}
	switch left := d.tally.Total(); {
	case left <= count:
	case left <= d.spec.MinCount:
		d.plan.Shortfall = Floor.note("the pool is at min_count, which is %d", d.spec.MinCount)
	default:
		var reasons []string
		for _, m := range d.where(func(m *Member) bool { return m.PassedOver }) {
			reasons = append(reasons, m.id()+" "+m.Text())
		}
		d.plan.Shortfall = NodesKept.note("%s", cmp.Or(list(reasons, "; "), "the rest are being replaced"))
	}
}
