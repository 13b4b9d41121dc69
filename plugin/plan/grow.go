package plan

import "aws-ec2/scaleutils/nomad"

// grow fills the zones' floors, then the count asked for, then the pool's floor.
func (d *decider) grow(goal Goal) {
	spare := d.takeable()
	for _, zone := range d.listed {
		why := Floor.note("%s is below min_per_zone, which is %d", zone, d.spec.MinPerZone)
		needed := func() bool { return d.tally[zone] < d.spec.MinPerZone }
		d.warnOfFloor(why, d.fill(needed, wish{zones: []string{zone}, bounded: true}, spare, why))
	}
	var short Note
	if goal.Scale {
		needed := func() bool { return d.tally.Total() < goal.Count }
		short = d.fill(needed, wish{zones: d.listed, urgent: true}, spare, ScaleOut.note("the count asked for is %d", goal.Count))
	}
	why := Floor.note("the pool is below min_count, which is %d", d.spec.MinCount)
	needed := func() bool { return d.tally.Total() < d.spec.MinCount }
	d.warnOfFloor(why, d.fill(needed, wish{zones: d.listed, bounded: true}, spare, why))
	if d.tally.Total() < goal.Count {
		d.plan.Shortfall = short
	}
}

// fill adds to the emptiest of the wish's zones while that is needed, and says
// what stopped it. Drains are taken back before anything is launched.
func (d *decider) fill(needed func() bool, w wish, spare map[string][]*Member, why Note) Note {
	for needed() {
		w.zones = d.tally.EmptiestFirst(w.zones)
		if d.takeBack(w.zones, spare, why) {
			continue
		}
		offer, obstacle := d.place(w)
		if offer == nil {
			return obstacle
		}
		d.launch(offer, why)
	}
	return Note{}
}

func (d *decider) takeBack(zones []string, spare map[string][]*Member, why Note) bool {
	for _, zone := range zones {
		if members := spare[zone]; len(members) > 0 {
			spare[zone] = members[1:]
			d.restore(members[0], TakenBack.note("%s", why.Detail))
			return true
		}
	}
	return false
}

// takeable returns, by zone, the members that a scale-in is still draining and
// that would be of use again. Of a pair, only the successor would be.
func (d *decider) takeable() map[string][]*Member {
	spare := map[string][]*Member{}
	for _, m := range d.members {
		unfinished := m.Action == Wait || m.Action == Redrain
		useful := m.nodeIs(nomad.NodeReady) && !m.Instance.State.Halted() && !m.removal.Cordoned && m.notice == nil
		if unfinished && useful && m.goingFor() == Surplus && m.Successor == nil && (m.Old == nil || m.Old.going() && m.Old.Successor == m) {
			spare[m.zone()] = append(spare[m.zone()], m)
		}
	}
	return spare
}

func (d *decider) warnOfFloor(floor, obstacle Note) {
	cause := obstacle.Text()
	if obstacle == d.launchFault() {
		cause = string(obstacle.Reason) // It is a warning of its own.
	}
	if obstacle.Set() {
		d.plan.Warnings = append(d.plan.Warnings, Floor.note("%s, and stays so (%s)", floor.Detail, cause))
	}
}
