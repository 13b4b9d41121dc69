package plan

import (
	"time"

	"aws-ec2/scaleutils/nomad"
)

const (
	// minRecheck is the least time between two sendings of one drain.
	minRecheck = 2 * time.Second
	// farDeadline stands in for none, as only a deadline makes Nomad recheck.
	farDeadline = 10 * 365 * 24 * time.Hour
)

// drainOpen reports whether Nomad may know of work on the node that we do not.
func (d *decider) drainOpen(m *Member) bool {
	up := m.nodeIs(nomad.NodeReady) || m.nodeIs(nomad.NodeDisconnected)
	deadline := m.deadline()
	return up && m.Node.Draining() && (deadline.IsZero() || d.within(deadline, stopGrace))
}

// recheck has Nomad look again at a drain that seems done. Its drainer can miss
// the last allocation's end, and then leaves system jobs running to the deadline.
func (d *decider) recheck(m *Member) {
	note := Draining.note("its work has moved, and Nomad has yet to close the drain")
	if left := d.timeLeft(m); left >= minRecheck && d.mayResend(m) {
		d.resend(m, note, left)
	} else {
		d.decide(m, Wait, note)
	}
}

// missed returns an allocation that a closed drain never picked. Nomad can place
// one on an empty node in the instant in which its drain opens and closes.
func (d *decider) missed(m *Member) *nomad.Alloc {
	if m.Node.Draining() || !m.nodeIs(nomad.NodeReady) {
		return nil
	}
	return m.alloc(func(a *nomad.Alloc) bool { return a.Wanted() && !a.Migrating && d.holdsNode(m, a) })
}

// mayResend spaces the sendings of one drain, ever more widely.
func (d *decider) mayResend(m *Member) bool {
	sent := m.Node.Drain.Updated
	return !d.within(sent, max(minRecheck, sent.Sub(m.removal.Started)/2))
}

// resend leaves the marker as it is.
func (d *decider) resend(m *Member, why Note, timeout time.Duration) {
	m.Marker, m.Timeout = m.removal, timeout
	d.decide(m, Redrain, why)
}

func (d *decider) timeLeft(m *Member) time.Duration {
	if deadline := m.deadline(); !deadline.IsZero() {
		return deadline.Sub(d.snap.Now)
	}
	return farDeadline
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
