package plan

import (
	"cmp"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// clearUp deals with nodes that carry our marker, and whose instance is no longer
// a member: it was terminated, or an operator has released it.
func (d *decider) clearUp() {
	for _, node := range d.snap.Nodes {
		marker, ours := node.Removal()
		if !ours || marker.Pool != d.spec.Pool {
			continue
		}
		m := &Member{Instance: cloud.Instance{ID: marker.Instance, Zone: node.Attributes[nomad.AttrZone]}, Node: node, State: Gone}
		instance, listed := d.instance(marker.Instance)
		if listed {
			m.Instance = instance
		} else if marker.Template != d.snap.Template.Template && !d.snap.Met[marker.Instance] {
			continue // A pool of the same name in another region or account.
		}
		if d.clearUpAfter(m, marker, listed); m.Action != "" {
			d.plan.Members = append(slices.DeleteFunc(d.plan.Members, func(other *Member) bool { return other.id() == m.id() }), m)
		}
	}
	slices.SortStableFunc(d.plan.Members, func(a, b *Member) int { return cmp.Compare(a.id(), b.id()) })
}

func (d *decider) clearUpAfter(m *Member, marker nomad.Marker, listed bool) {
	down := m.nodeIs(nomad.NodeDown)
	switch {
	case m.nodeIs(nomad.NodeReady) && (!listed || m.Instance.Group != "" && !m.Instance.State.Gone()):
		m.Marker = marker
		m.Marker.Undone, m.Marker.IgnoreSystemJobs = cmp.Or(marker.Undone, string(Released)), true
		m.Action, m.Note = Restore, Released.note("the instance has lost the tag %s, or joined an Auto Scaling group", cloud.TagPool)
	case !marker.Purge, listed && !m.Instance.State.Gone(), !listed && !down:
	case m.Instance.State == cloud.ShuttingDown:
		// A client that still runs would register again.
		m.Action, m.Note = Wait, ShuttingDown.note("its node is purged once the instance is terminated")
	default:
		m.Action, m.Note = Purge, Reason(marker.Reason).note("the instance is gone")
	}
}
