package plan

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// maxBootWait is the longest that booting instances hold the agent back.
const maxBootWait = 3 * time.Minute

// callRoll works out which instances are ours, and how each one stands.
func (d *decider) callRoll() {
	d.nodeOf = scaleutils.NodesByInstance(d.snap.Nodes)
	joinHere := map[cloud.Source]bool{}
	for _, instance := range d.snap.Instances {
		if instance.Group == "" && d.nodeOf[instance.ID] != nil {
			joinHere[instance.Source] = true
		}
	}
	d.seenHere = len(joinHere) > 0
	for _, instance := range d.snap.Instances {
		m := &Member{Instance: instance, Node: d.nodeOf[instance.ID], Action: Keep}
		switch foreign := d.foreign(m, joinHere); {
		case instance.State.Gone():
			continue
		case foreign.Set():
			m.State, m.Action, m.Note = Foreign, Ignore, foreign
		default:
			m.State, m.Note = d.standing(m)
			d.members = append(d.members, m)
		}
		d.plan.Members = append(d.plan.Members, m)
	}
}

// foreign says why an instance with the pool's tag is not ours. joinHere are the
// template versions whose instances have nodes in this cluster.
func (d *decider) foreign(m *Member, joinHere map[cloud.Source]bool) Note {
	source, from := m.Instance.Source, m.Instance.Source.Template
	switch {
	case m.Instance.Group != "":
		return ScalingGroup.note("it belongs to the Auto Scaling group %q", m.Instance.Group)
	case m.Node != nil:
	case d.nodeOf[m.Instance.Tags.Get(cloud.TagReplaces)] != nil && !d.joined(m.Instance):
		// It is the successor of one of ours, whichever template the policy names now.
	case from == "" || from != d.snap.Template.Template:
		return OtherCluster.note("it has no node in this cluster, and came from %s", cmp.Or(from, "no template"))
	case d.seenHere && d.joined(m.Instance) && !d.snap.Met[m.id()] && source != d.snap.Template.Source && !joinHere[source]:
		// Two clusters may each have their own version of one template.
		return OtherCluster.note("its node is not in this cluster, and nor is any other from version %d of the template", source.Version)
	}
	return Note{}
}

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
	node := d.nodeOf[instance.ID]
	return instance.Tags.Get(cloud.TagNode) != "" || node != nil && node.Status != nomad.NodeInitializing
}

// pairUp links successors to the members that they replace. Where two copies of
// the plugin both launched one, the best is the successor, and the rest are spare.
func (d *decider) pairUp() {
	byID := make(map[string]*Member, len(d.members))
	for _, m := range d.members {
		byID[m.id()] = m
	}
	oldOf := func(m *Member) *Member { return byID[m.Instance.Tags.Get(cloud.TagReplaces)] }
	for _, m := range d.members {
		old := oldOf(m)
		if old == nil || oldOf(old) != nil {
			continue
		}
		m.Old = old
		if old.Successor == nil || compareSuccessors(m, old.Successor) < 0 {
			old.Successor = m
		}
	}
}

func compareSuccessors(a, b *Member) int {
	return cmp.Or(
		trueFirst(!a.going(), !b.going()),
		trueFirst(a.State == Serving, b.State == Serving),
		trueFirst(a.State != Broken, b.State != Broken),
		a.Instance.Launched.Compare(b.Instance.Launched),
	)
}

// wrongCluster notices that the pool's instances have joined some other cluster.
func (d *decider) wrongCluster() Note {
	m := d.first(func(m *Member) bool { return d.joined(m.Instance) })
	if d.seenHere || m == nil {
		return Note{}
	}
	return WrongCluster.note("%s joined a cluster as node %s, but no instance of the pool has a node in this one; check nomad_address and nomad_region",
		m.id(), m.Instance.Tags.Get(cloud.TagNode))
}
