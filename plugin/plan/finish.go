package plan

import (
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

const (
	// placeGrace is how long stopped work may wait for a place before its drain
	// is undone. Room that another allocation is just giving up arrives within it.
	placeGrace = 10 * time.Second
	// clockSlack allows for the difference between Nomad's clock and ours.
	clockSlack = time.Minute
	// minRecheck is the least time between two sendings of one drain.
	minRecheck = 2 * time.Second
	// farDeadline stands in for none, as only a deadline makes Nomad recheck.
	farDeadline = 10 * 365 * 24 * time.Hour
)

// finishRemovals takes each removal that has begun one step further. Each is
// on the terms in its marker, and none waits for another.
func (d *decider) finishRemovals() {
	for _, m := range d.members {
		if m.State == Leaving {
			d.finish(m)
		}
	}
	d.clearUp()
}

func (d *decider) finish(m *Member) {
	if undone := Reason(m.removal.Undone); undone != "" {
		d.restore(m, undone.note("its removal was given up, and the node is not back in service yet"))
		return
	}
	if d.hurry(m) {
		return
	}
	if blind := d.blind(m); blind.Set() {
		d.decide(m, Wait, blind)
		return
	}
	m.moving = d.stranded(m) != nil || m.alloc(func(a *nomad.Alloc) bool { return a.Wanted() && !a.JobType.PerNode() }) != nil
	if regret := d.regret(m); regret.Set() {
		d.restore(m, regret)
		return
	}
	m.handedOver = m.alloc(liveService) == nil && d.stranded(m) == nil && !slices.ContainsFunc(d.healthPending(m), d.pending)
	batch := d.batchWork(m, m.removal.ProtectBatch && !d.doomed(m) && !m.removal.Deadline.IsZero())
	switch pending, overdue := d.waitFor(m); {
	case batch.Set() && m.Node.Draining():
		d.send(m, Redrain, BatchWork.note("%s, which may finish first", batch.Detail), 0)
	case pending.Set():
		d.decide(m, Wait, pending)
	case d.drainOpen(m):
		d.recheck(m)
	case d.rests.denied(m).Set():
		d.decide(m, Wait, d.rests.denied(m))
	case overdue.Set():
		d.decide(m, Terminate, m.goingFor().note("the wait is over, although %s", overdue.Detail))
	default:
		d.decide(m, Terminate, m.goingFor().note("its work has stopped"))
	}
}

// regret says why a removal should be given up.
func (d *decider) regret(m *Member) Note {
	why := m.goingFor()
	if why == Interrupted || d.doomed(m) {
		return Note{}
	}
	if denied := d.rests.denied(m); denied.Set() || !m.nodeIs(nomad.NodeReady) {
		return denied
	}
	if a := d.stranded(m); a != nil && !d.within(d.strandedSince(m, a), placeGrace) {
		return Unplaced.note("Nomad stopped %s, and has found no place for it", a.Name)
	}
	return firstOf(
		func() Note { return d.protection(m) },
		func() Note { return d.batchWork(m, m.removal.ProtectBatch && why == Surplus) },
		func() Note { return d.regretReplacement(m) },
	)
}

// regretReplacement adds what ends a replacement that nothing forces on us.
func (d *decider) regretReplacement(m *Member) Note {
	if !m.goingFor().voluntary() {
		return Note{}
	}
	for _, a := range m.allocs {
		next := d.work.next[a.Next]
		if d.drained(m, a) && next != nil && a.JobType == nomad.Service && (next.Health == nomad.Unhealthy || next.Status == nomad.AllocFailed) {
			return Unhealthy.note("%s moved, and is not healthy in its new place", a.Name)
		}
	}
	switch {
	case !m.hasSuccessor() || m.Successor.Node == nil || m.Successor.nodeIs(nomad.NodeDown):
		return SuccessorLost.note("its successor is no longer up")
	case d.plan.Goal.Upkeep && d.snap.Fault == "" && !m.Due.Set():
		return TakenBack.note("it no longer needs replacing")
	}
	return Note{}
}

// drained reports whether this removal, and not an earlier one, stopped a.
func (d *decider) drained(m *Member, a *nomad.Alloc) bool {
	return a.Migrating && a.Stopping && a.Modified.After(m.removal.Started.Add(-clockSlack))
}

// stranded returns an allocation that the drain stopped, and that Nomad still
// wants to run and has no place for.
func (d *decider) stranded(m *Member) *nomad.Alloc {
	return m.alloc(func(a *nomad.Alloc) bool { return d.drained(m, a) && a.Next == "" && d.work.queued[a.Group] })
}

func (d *decider) strandedSince(m *Member, a *nomad.Alloc) time.Time {
	return later(a.Modified, m.removal.Started)
}

// drainOpen reports whether Nomad may know of work on the node that we do not.
func (d *decider) drainOpen(m *Member) bool {
	up := m.nodeIs(nomad.NodeReady) || m.nodeIs(nomad.NodeDisconnected)
	deadline := m.deadline()
	return up && m.Node.Draining() && (deadline.IsZero() || d.within(deadline, stopGrace))
}

// recheck has Nomad look again at a drain that seems done. Its drainer can miss
// the last allocation's end, and then leaves system jobs running to the deadline.
func (d *decider) recheck(m *Member) {
	sent := m.Node.Drain.Updated
	left := farDeadline
	if deadline := m.deadline(); !deadline.IsZero() {
		left = deadline.Sub(d.snap.Now)
	}
	note := Draining.note("its work has moved, and Nomad has yet to close the drain")
	if left < minRecheck || d.within(sent, max(minRecheck, sent.Sub(m.removal.Started)/2)) {
		d.decide(m, Wait, note)
		return
	}
	m.Marker, m.Timeout = m.removal, left
	d.decide(m, Redrain, note)
}

// deadline returns when the member's drain is forced; zero means never. An
// operator may have sent the drain again with more time, which is honoured.
func (m *Member) deadline() time.Time {
	ours, nomads := m.removal.Deadline, m.Node.Drain.Deadline
	switch {
	case !m.Node.Draining() && !ours.IsZero():
		// Nomad forgets the deadline of a drain that has ended.
		return later(ours, m.Node.Drain.Updated)
	case ours.IsZero() || nomads.IsZero():
		return time.Time{}
	}
	return later(ours, nomads)
}
