package plan

import (
	"cmp"
	"slices"
	"time"

	"aws-ec2/cloud"
)

// replaceFailing launches successors for the members that are lost or about to
// be. These are outside max_surge.
func (d *decider) replaceFailing() {
	doubt := d.doubtRepairs()
	for _, m := range d.awaitingSuccessor(func(why Reason) bool { return !why.voluntary() }) {
		var obstacle Note
		if m.Due.Reason == Repair {
			obstacle = doubt.about(m)
		}
		if !obstacle.Set() {
			_, obstacle = d.trySuccessor(m, d.zonesFor(m))
		}
		switch {
		case !obstacle.Set() && m.Due.Reason == Repair:
			doubt.trial = m
		case obstacle.Set() && m.Action == Keep:
			m.passOver(obstacle)
		case obstacle.Set():
			d.plan.Warnings = append(d.plan.Warnings, obstacle.Reason.note("%s has no successor: %s", m.id(), obstacle.Detail))
		}
	}
}

// awaitingSuccessor returns the members that are due and have no successor, in
// the order in which they get one. One whose successors fail goes to the back.
func (d *decider) awaitingSuccessor(wanted func(Reason) bool) []*Member {
	due := d.where(func(m *Member) bool {
		// One extra instance at a time: a failed successor has to be gone first.
		alone := m.Successor == nil || m.Due.Reason == Interrupted
		return m.Due.Set() && wanted(m.Due.Reason) && m.counted && m.Old == nil && alone && m.Action != Restore
	})
	busy := func(m *Member) bool { return m.alloc(liveService) != nil }
	batch := func(m *Member) bool { return m.alloc(liveBatch) != nil }
	slices.SortStableFunc(due, func(a, b *Member) int {
		return cmp.Or(
			trueFirst(a.Due.Reason == Interrupted, b.Due.Reason == Interrupted),
			cmp.Compare(len(d.history.spent[a.id()]), len(d.history.spent[b.id()])),
			trueFirst(a.Due.Reason == Retired, b.Due.Reason == Retired),
			// A canary proves the most, and soonest, if it has services and no batch work.
			trueFirst(!batch(a), !batch(b)),
			trueFirst(busy(a), busy(b)),
			a.Instance.Launched.Compare(b.Instance.Launched),
		)
	})
	return due
}

// doubt is the suspicion that the fault is not the instances' own.
type doubt struct {
	// widespread is true while more than half of the pool needs repair, and
	// failing while successors do not join.
	widespread, failing bool
	// proof is when the newest successor that now takes work was launched.
	proof time.Time
	// trial is a member whose successor has yet to join.
	trial *Member
}

func (d *decider) doubtRepairs() doubt {
	broken := d.countOf(func(m *Member) bool { return m.State == Broken && m.Old == nil })
	doubt := doubt{widespread: 2*broken > d.tally.Total(), failing: len(d.history.failures) > 0}
	for _, m := range d.members {
		switch {
		case m.bornSuccessor() && m.State == Serving:
			doubt.proof = later(doubt.proof, m.Instance.Launched)
		case m.Old != nil && m.Old.Due.Reason == Repair && m.State != Held && !d.rests.denied(m).Set():
			doubt.trial = m.Old
		}
	}
	return doubt
}

// about says that m has to wait until another's successor has joined.
func (doubt doubt) about(m *Member) Note {
	if doubt.trial == nil || !doubt.failing && (!doubt.widespread || doubt.proof.After(m.since)) {
		return Note{}
	}
	return BackingOff.note("the fault may not be the instances' own, so repairs wait until the successor of %s joins", doubt.trial.id())
}

// zonesFor returns where m's successor may go: the emptiest zone once m has left,
// with its own first among equals. A zone at its floor keeps its instance.
func (d *decider) zonesFor(m *Member) []string {
	own := m.zone()
	if d.isListed(own) && d.tally[own] <= d.spec.MinPerZone && m.Due.Reason != Interrupted {
		return []string{own}
	}
	d.tally[own]--
	zones := d.tally.EmptiestFirst(d.listed)
	slices.SortStableFunc(zones, func(a, b string) int {
		return cmp.Or(cmp.Compare(d.tally[a], d.tally[b]), trueFirst(a == own, b == own))
	})
	d.tally[own]++
	return zones
}

// trySuccessor launches a successor for m in one of the zones, if m could be
// removed once that has joined.
func (d *decider) trySuccessor(m *Member, zones []string) (*Launch, Note) {
	forced := m.Due.Reason == Interrupted || m.going()
	if m.Due.Reason != Interrupted {
		if pause := d.backingOff(m); pause.Set() {
			return nil, pause
		}
	}
	if !forced {
		if objection := cmp.Or(d.locked(m), d.objection(m, m.Due.Reason)); objection.Set() {
			return nil, objection
		}
	}
	w := wish{zones: zones, urgent: !m.Due.Reason.voluntary(), bounded: true, excused: m.id()}
	offer, obstacle := d.place(w)
	if offer != nil && !forced {
		offer, obstacle = d.fitSuccessor(m, offer, w)
	}
	if offer == nil {
		return nil, obstacle
	}
	return d.launchSuccessor(m, offer), Note{}
}

// fitSuccessor checks that m's work would fit once the successor is there. Work
// that is tied to m's zone gets a successor in that zone.
func (d *decider) fitSuccessor(m *Member, offer *cloud.Launch, w wish) (*cloud.Launch, Note) {
	if !d.spec.FitCheck || m.Node == nil {
		return offer, Note{}
	}
	d.promiseRoom()
	obstacle := d.room().Replace(m.Node.ID, offer.Zone, d.terms(m.Due.Reason))
	if obstacle == nil {
		return offer, Note{}
	}
	if offer.Zone != m.zone() && slices.Contains(w.zones, m.zone()) {
		w.zones = []string{m.zone()}
		if home, _ := d.place(w); home != nil {
			return d.fitSuccessor(m, home, w)
		}
	}
	return nil, obstacleNote(obstacle)
}

// promiseRoom sets aside the room that pairs will need once their successors have
// joined. That adds nodes which do not exist yet, so no drain may begin after it.
func (d *decider) promiseRoom() {
	if d.promised {
		return
	}
	d.promised = true
	for _, m := range d.members {
		if m.Node != nil && m.Action == Keep && m.Successor != nil && m.hasSuccessor() && m.Successor.State != Serving {
			d.room().Replace(m.Node.ID, m.Successor.zone(), d.terms(m.Due.Reason))
		}
	}
}
