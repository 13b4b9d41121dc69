package plan

import (
	"time"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// noticeMargin is left between a forced drain and the loss of the instance, for
// the tasks to stop in.
const noticeMargin = 30 * time.Second

// drainInterrupted drains the nodes that EC2 is about to take. Their work stops
// either way, so nothing protects it, and it need not fit.
func (d *decider) drainInterrupted() {
	for _, m := range d.members {
		if m.Due.Reason != Interrupted || m.State == Leaving || m.Node == nil || d.unlisted(m).Set() {
			continue
		}
		last := m.Node.Drain
		if rest := d.resting(m); rest.Set() && last.Status == nomad.DrainCanceled && Reason(last.Marker.Reason) == Interrupted {
			m.passOver(rest)
			continue
		}
		d.remove(m, m.Due, d.noticeTimeout(m))
		if d.spec.FitCheck && !d.workUnseen().Set() {
			d.room().Evict(m.Node.ID, fit.Terms{})
		}
	}
}

// hurry brings the deadline of a running drain inside a notice, and reports
// whether it had to.
func (d *decider) hurry(m *Member) bool {
	if !d.doomed(m) || !m.Node.Draining() {
		return false
	}
	deadline := m.removal.Deadline
	if !deadline.IsZero() && !deadline.After(later(d.snap.Now, m.notice.At.Add(-noticeMargin/2))) {
		return false
	}
	if m.goingFor().replacement() {
		m.removal.Reason = string(Interrupted)
	}
	m.removal.ProtectBatch = false
	d.send(m, Redrain, Interrupted.note("EC2 takes the instance at %s, so the drain must end sooner", clock(m.notice.At)), d.noticeTimeout(m))
	return true
}

// noticeTimeout returns the time that a drain has. A negative one forces it.
func (d *decider) noticeTimeout(m *Member) time.Duration {
	left := m.notice.At.Sub(d.snap.Now) - noticeMargin
	switch {
	case left <= 0:
		return -time.Second
	case d.spec.DrainDeadline != 0:
		return min(left, d.spec.DrainDeadline)
	}
	return left
}

// capacityMissing holds voluntary work back until interrupted nodes are made up for.
func (d *decider) capacityMissing() Note {
	m := d.first(func(m *Member) bool {
		if m.Due.Reason == Interrupted && m.Old == nil && m.goingFor() != Surplus {
			return !m.hasSuccessor() || m.succeeded || m.Successor.State != Serving
		}
		// A successor outlives its old instance unjoined only after an interruption.
		return m.bornSuccessor() && m.Old == nil && !d.joined(m.Instance)
	})
	if m == nil {
		return Note{}
	}
	return CapacityMissing.note("the pool has lost capacity to an interruption (see %s), and makes up for that first", m.id())
}
