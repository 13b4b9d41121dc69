package plan

import (
	"time"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// tryRemove begins to remove all of the members or none, and then says why none.
// Every removal that the plugin chooses goes through here.
func (d *decider) tryRemove(why Note, members ...*Member) Note {
	var nodes []string
	for _, m := range members {
		if objection := d.objection(m, why.Reason); objection.Set() {
			return objection
		}
		if m.Node != nil {
			nodes = append(nodes, m.Node.ID)
		}
	}
	if d.spec.FitCheck && len(nodes) > 0 {
		if obstacle := d.room().RemoveAll(nodes, d.terms(why.Reason)); obstacle != nil {
			return obstacleNote(obstacle)
		}
	}
	for _, m := range members {
		timeout := d.spec.DrainDeadline
		if d.terms(why.Reason).LetBatchFinish && m.alloc(liveBatch) != nil {
			timeout = 0
		}
		d.remove(m, why, timeout)
	}
	return Note{}
}

// terms lets batch work finish on a node that is replaced. Scale-in has other
// nodes to choose from, so it passes over such a node instead.
func (d *decider) terms(why Reason) fit.Terms {
	return fit.Terms{LetBatchFinish: d.spec.ProtectBatch && why != Surplus}
}

// objection says why m may not be removed, wherever its work would go.
func (d *decider) objection(m *Member, why Reason) Note {
	return firstOf(
		func() Note { return d.unlisted(m) },
		func() Note { return d.rests.denied(m) },
		func() Note { return d.rests.paused(TerminateDenied) },
		func() Note { return d.blind(m) },
		func() Note { return d.unmatched(m) },
		func() Note { return d.protection(m) },
		func() Note { return d.batchWork(m, d.spec.ProtectBatch && why == Surplus) },
		func() Note { return d.resting(m) },
	)
}

// unlisted says that m is known only from memory, so its tag may be gone.
func (d *decider) unlisted(m *Member) Note {
	if d.snap.Unlisted[m.id()] {
		return NotListed.note("EC2 does not list it yet")
	}
	return Note{}
}

// protection says what on the node must not be disturbed.
func (d *decider) protection(m *Member) Note {
	if m.Node == nil {
		return Note{}
	}
	if m.Node.Protected {
		return Protected.note("the node's meta sets %s", nomad.ProtectedMeta)
	}
	for _, a := range m.allocs {
		if !a.Wanted() {
			continue
		}
		if a.ID == d.snap.AgentAlloc {
			return HostsAgent.note("it runs this autoscaler")
		}
		if group := d.snap.Work.Group(a.Group); group != nil && group.Protected {
			return Protected.note("it runs job %s, whose meta sets %s", a.Group.Job, nomad.ProtectedMeta)
		}
	}
	return Note{}
}

func (d *decider) batchWork(m *Member, protect bool) Note {
	if a := m.alloc(liveBatch); protect && a != nil {
		return BatchWork.note("it runs the %s job %s", a.JobType, a.Group.Job)
	}
	return Note{}
}

func obstacleNote(obstacle *fit.Obstacle) Note {
	reason := Unjudged
	switch obstacle.Kind {
	case fit.NoRoom:
		reason = NoRoom
	case fit.NoMatch:
		reason = NoMatch
	case fit.Unjudged:
	}
	return Note{Reason: reason, Detail: obstacle.Detail}
}

// remove begins a removal. Every node is drained, even one that is down or looks
// empty: the drainer sees work that the token cannot, and the drain's marker is
// what lets a restarted plugin finish.
func (d *decider) remove(m *Member, why Note, timeout time.Duration) {
	m.removal = nomad.Marker{
		Pool:             d.spec.Pool,
		Instance:         m.id(),
		Template:         d.snap.Template.Template,
		Reason:           string(why.Reason),
		Started:          d.snap.Now,
		IgnoreSystemJobs: d.spec.IgnoreSystemJobs,
		ProtectBatch:     d.spec.ProtectBatch && why.Reason != Interrupted,
		Purge:            d.spec.Purge,
		Cordoned:         m.State == Held,
		Attempt:          1,
		Strikes:          d.rests.strikes,
	}
	if m.Node == nil {
		d.decide(m, Terminate, why)
		return
	}
	if last := m.Node.Drain.Marker; last.Pool == d.spec.Pool && Reason(last.Undone) != TakenBack {
		m.removal.Attempt = last.Attempt + 1
	}
	d.send(m, Drain, why, timeout)
}

// send has the member's marker written with a drain that is forced after timeout.
func (d *decider) send(m *Member, action Action, why Note, timeout time.Duration) {
	m.removal.Deadline = time.Time{}
	if timeout != 0 {
		m.removal.Deadline = d.snap.Now.Add(max(timeout, 0))
	}
	m.Marker, m.Timeout = m.removal, timeout
	d.decide(m, action, why)
}

// restore gives up the removal of m.
func (d *decider) restore(m *Member, why Note) {
	m.Marker, m.Timeout = m.removal, 0
	if m.Marker.Undone == "" {
		m.Marker.Undone = string(why.Reason)
		if why.Reason.restsPool() {
			m.Marker.Strikes++
		}
	}
	// The marker may have to be written with a new drain, which must stop nothing.
	m.Marker.IgnoreSystemJobs = true
	d.strike(&d.rests, m, m.Marker, d.snap.Now)
	d.decide(m, Restore, why)
}

// recordMoves notes where the work of each new drain is expected to go. It runs
// after the last of them, as a later removal can move that work again.
func (d *decider) recordMoves() {
	if d.fitting == nil {
		return
	}
	for _, m := range d.members {
		if m.Action == Drain {
			m.Moves = d.fitting.Moves(m.Node.ID)
		}
	}
}
