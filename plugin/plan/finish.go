package plan

import (
	"cmp"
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
	missed := d.missed(m)
	switch pending, overdue := d.waitFor(m); {
	case batch.Set() && (m.Node.Draining() || missed != nil):
		d.send(m, Redrain, BatchWork.note("%s, which may finish first", batch.Detail), 0)
	case missed != nil && d.mayResend(m):
		// Past its deadline, the drain is forced.
		d.resend(m, Draining.note("Nomad closed the drain without stopping %s", missed.Name), cmp.Or(max(d.timeLeft(m), 0), -time.Second))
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
