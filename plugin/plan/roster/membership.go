package roster

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// findMembers sorts the live instances into members and foreign ones.
func (r builder) findMembers() {
	r.Members = make([]*Member, 0, len(r.Instances))
	// The members share one allocation, which is quicker to walk through than thousands of small ones.
	block := make([]Member, len(r.Instances))
	notOwned := map[string]bool{}
	for at, i := range r.Instances {
		m := &block[at]
		m.Instance = i
		m.Node = r.nodeOf[i.ID]
		m.Joined = r.joined(i)
		// A released instance would keep its data volume, which the plugin may not detach.
		m.ToRelease = i.Tags.Get(cloud.TagRelease) != "" && !r.Spec.Stateful()
		m.Claim, m.Condition = r.claimTo(m)
		if m.Claim != Owned {
			notOwned[i.ID] = true
		}
		switch {
		case i.State.Gone():
		case m.Claim == Owned || m.Claim == Unproven:
			r.linkOrdinal(m)
			r.classify(m)
			r.Members = append(r.Members, m)
		default:
			m.State = Foreign
			r.Foreign = append(r.Foreign, m)
		}
	}
	r.Own = r.Instances
	if len(notOwned) > 0 {
		r.Own = lo.Reject(r.Instances, func(i cloud.Instance, _ int) bool { return notOwned[i.ID] })
	}
	r.Uncounted = uncounted(r.Roster)
	r.WrongCluster = wrongCluster(r.Roster)
}

// joined reports whether an instance has ever been a ready node. Its tag still says so once Nomad has lost the node.
func (r *Roster) joined(i cloud.Instance) bool {
	if i.Tags.Get(cloud.TagNode) != "" {
		return true
	}
	node := r.nodeOf[i.ID]
	return node != nil && node.Status != nomad.NodeInitializing && !node.NeverEligible
}

// findDeparted finds the nodes that we were removing, and whose instance was
// terminated or has been released by an operator.
func (r builder) findDeparted() {
	for _, node := range r.Nodes {
		marker, ours := node.Removal()
		if node.Drain.ByClient {
			// The client's own drain has replaced any marker of ours.
			marker = nomad.Marker{Pool: r.Spec.Owner(), Instance: node.Attribute(nomad.AttrInstanceID)}
			ours = true
		}
		if !ours || marker.Pool != r.Spec.Owner() || node.Unread != "" {
			continue
		}
		i, listed := r.Instance(marker.Instance)
		if !listed {
			i = cloud.Instance{ID: marker.Instance, Zone: node.Attribute(nomad.AttrZone)}
		}
		// The node of an instance that was released on an operator's order stays drained.
		// Its drain may still be open, if the node was down or had not yet become ready.
		if marker.Retire == ReleaseMark && marker.Undone == "" && !i.State.Gone() {
			continue
		}
		// A pool of the same name in another region or account has another template.
		wasOurs := marker.Template == r.Template.Template || r.HadNode[i.ID]
		released := listed && i.Group != r.Backend.Owner || !listed && wasOurs
		if i.State.Gone() || released && !node.Drain.ByClient {
			r.Departed = append(r.Departed, &Member{Instance: i, Node: node, State: Gone})
		}
	}
}
