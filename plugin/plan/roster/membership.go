package roster

import (
	"cmp"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// findMembers sorts the live instances into members and foreign ones.
func (r builder) findMembers() {
	// joinHere are the template versions whose instances have a node in this cluster.
	joinHere := map[cloud.Source]bool{}
	for _, i := range r.Instances {
		if i.Group == r.Backend.Owner && r.nodeOf[i.ID] != nil {
			joinHere[i.Source] = true
		}
	}
	for _, i := range r.Instances {
		if i.State.Gone() {
			continue
		}
		m := &Member{Instance: i, Node: r.nodeOf[i.ID], Joined: r.joined(i)}
		joinedElsewhere := m.Joined && m.Node == nil && !r.HadNode[i.ID] && !joinHere[i.Source]
		if m.Condition = r.whyForeign(m, joinedElsewhere && len(joinHere) > 0); m.Condition.Set() {
			if m.State, r.Foreign = Foreign, append(r.Foreign, m); m.Condition.Reason == reason.Unjudged {
				r.Uncounted = reason.Unjudged.Note("the count is not known, as %s has no node, and %s", i.ID, r.Fault)
			}
			continue
		}
		r.classify(m)
		r.Members = append(r.Members, m)
		if !r.WrongCluster.Set() && (joinedElsewhere || m.Joined && len(joinHere) == 0) {
			r.WrongCluster = reason.WrongCluster.Note("%s joined a cluster as node %s, but no instance from its template version has a node in this one; check nomad_address and nomad_region",
				i.ID, i.Tags.Get(cloud.TagNode))
		}
	}
}

// whyForeign says why an instance with the pool's tag is not ours. sharedTag is true
// if it has joined another cluster, while others with the tag have joined this one.
func (r builder) whyForeign(m *Member, sharedTag bool) reason.Note {
	switch source := m.Instance.Source; {
	case m.Instance.Group != r.Backend.Owner:
		return reason.ScalingGroup.Note("it belongs to the Auto Scaling group %q", m.Instance.Group)
	case m.Node != nil:
	case r.nodeOf[m.Replaces()] != nil && !m.Joined:
		// It is the successor of one of ours, whichever template the policy names now.
	case r.TemplateUnread:
		return reason.Unjudged.Note("it has no node, and the template that would show it to be the pool's cannot be read")
	case source.Template == "" || source.Template != r.Template.Template:
		return reason.OtherCluster.Note("it has no node in this cluster, and came from %s", cmp.Or(source.Template, "no template"))
	case sharedTag && source != r.Template.Source:
		// Two clusters may each have their own version of one template.
		return reason.OtherCluster.Note("its node is not in this cluster, and nor is any other from version %d of the template", source.Version)
	}
	return reason.Note{}
}

func (r *Roster) joined(i cloud.Instance) bool {
	node := r.nodeOf[i.ID]
	return i.Tags.Get(cloud.TagNode) != "" || node != nil && node.Status != nomad.NodeInitializing && !node.NeverEligible
}

// findDeparted finds the nodes that we were removing, and whose instance was
// terminated or has been released by an operator.
func (r builder) findDeparted() {
	for _, node := range r.Nodes {
		marker, ours := node.Removal()
		if node.Drain.ByClient {
			// The client's own drain has replaced any marker of ours.
			marker, ours = nomad.Marker{Pool: r.Spec.Owner(), Instance: node.Attributes[nomad.AttrInstanceID]}, true
		}
		if !ours || marker.Pool != r.Spec.Owner() || node.Unread != "" {
			continue
		}
		i, listed := r.Instance(marker.Instance)
		if !listed {
			i = cloud.Instance{ID: marker.Instance, Zone: node.Attributes[nomad.AttrZone]}
		}
		// A pool of the same name in another region or account has another template.
		wasOurs := marker.Template == r.Template.Template || r.HadNode[i.ID]
		if released := listed && i.Group != r.Backend.Owner || !listed && wasOurs; i.State.Gone() || released && !node.Drain.ByClient {
			r.Departed = append(r.Departed, &Member{Instance: i, Node: node, State: Gone})
		}
	}
}
