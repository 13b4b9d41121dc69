package plan

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// maxBootWait is the longest that booting instances hold the agent back.
const maxBootWait = 3 * time.Minute

// standing returns the state of a member, and what to say if nothing else happens.
func (d *decider) standing(m *Member) (State, Note) {
	if m.Node == nil {
		return d.unready(m)
	}
	if marker, ok := m.Node.Removal(); ok && marker.Pool == d.spec.Pool && marker.Instance == m.id() {
		m.removal = marker
		return Leaving, Note{}
	}
	switch {
	case m.Node.Draining():
		return Held, OperatorHeld.note("an operator is draining its node")
	case !m.Node.Eligible:
		return Held, OperatorHeld.note("an operator made its node ineligible")
	case m.Node.Status == nomad.NodeDisconnected:
		return Disconnected, NodeNotReady.note("its node is disconnected, and Nomad expects it back")
	case m.Node.Status == nomad.NodeReady && !m.Instance.State.Halted():
		return Serving, InService.note("its node takes work")
	}
	return d.unready(m)
}

// unready tells the members without a ready node apart, by how long it has been.
func (d *decider) unready(m *Member) (State, Note) {
	joined := d.joined(m.Instance)
	m.since = m.Instance.Launched
	note := NodeNotReady.note("it has not joined")
	switch {
	case m.nodeIs(nomad.NodeReady):
		// The instance has stopped, and Nomad has yet to miss it.
		m.since = d.snap.Now
	case joined && m.Node != nil:
		m.since = later(m.since, m.Node.StatusSince)
		note = NodeNotReady.note("its node is %s", m.Node.Status)
	case joined:
		m.since = later(m.since, cmp.Or(d.snap.Nodeless[m.id()], d.snap.Now))
		note = NodeNotReady.note("Nomad no longer has its node")
	}
	switch {
	case m.Instance.State == cloud.Requested:
		note = NodeNotReady.note("EC2 has not confirmed its launch")
	case m.Instance.State.Halted():
		note = NodeNotReady.note("the instance is %s", m.Instance.State)
	}
	m.trouble = note.Detail
	switch {
	case !joined && !m.Instance.State.Halted() && d.within(m.since, d.soonerThanJoin(maxBootWait)):
		return Booting, note
	case d.spec.JoinTimeout == 0 || d.within(m.since, d.spec.JoinTimeout) || m.Instance.State == cloud.Requested:
		return Unready, note
	}
	return Broken, note
}

// joined reports whether an instance has ever been a ready node.
func (d *decider) joined(instance cloud.Instance) bool {
	if instance.Tags.Get(cloud.TagNode) != "" {
		return true
	}
	node := d.nodeOf[instance.ID]
	return node != nil && node.Status != nomad.NodeInitializing
}
