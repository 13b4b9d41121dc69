package plan

import (
	"cmp"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
)

// callRoll works out which instances are ours, and how each one stands.
func (d *decider) callRoll() {
	d.nodeOf = scaleutils.NodesByInstance(d.snap.Nodes, d.snap.Instances)
	d.joinHere = map[cloud.Source]bool{}
	for _, instance := range d.snap.Instances {
		if instance.Group == "" && d.nodeOf[instance.ID] != nil {
			d.joinHere[instance.Source] = true
		}
	}
	for _, instance := range d.snap.Instances {
		m := &Member{Instance: instance, Node: d.nodeOf[instance.ID], Action: Keep}
		switch foreign := d.foreign(m); {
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

// foreign says why an instance with the pool's tag is not ours.
func (d *decider) foreign(m *Member) Note {
	source, from := m.Instance.Source, m.Instance.Source.Template
	switch {
	case m.Instance.Group != "":
		return ScalingGroup.note("it belongs to the Auto Scaling group %q", m.Instance.Group)
	case m.Node != nil:
	case d.nodeOf[m.Instance.Tags.Get(cloud.TagReplaces)] != nil && !d.joined(m.Instance):
		// It is the successor of one of ours, whichever template the policy names now.
	case from == "" || from != d.snap.Template.Template:
		return OtherCluster.note("it has no node in this cluster, and came from %s", cmp.Or(from, "no template"))
	case len(d.joinHere) > 0 && d.stranger(m) && source != d.snap.Template.Source:
		// Two clusters may each have their own version of one template.
		return OtherCluster.note("its node is not in this cluster, and nor is any other from version %d of the template", source.Version)
	}
	return Note{}
}

// stranger reports whether m has joined a cluster, and nothing says that it was
// this one: neither it, nor any instance of its template version, has a node here.
func (d *decider) stranger(m *Member) bool {
	return m.Node == nil && d.joined(m.Instance) && !d.snap.Met[m.id()] && !d.joinHere[m.Instance.Source]
}

// wrongCluster notices that the pool's instances have joined some other cluster.
// This one may have a pool of the same name, whose nodes prove nothing.
func (d *decider) wrongCluster() Note {
	m := d.first(func(m *Member) bool { return d.stranger(m) || len(d.joinHere) == 0 && d.joined(m.Instance) })
	if m == nil {
		return Note{}
	}
	return WrongCluster.note("%s joined a cluster as node %s, but no instance from its template version has a node in this one; check nomad_address and nomad_region",
		m.id(), m.Instance.Tags.Get(cloud.TagNode))
}
