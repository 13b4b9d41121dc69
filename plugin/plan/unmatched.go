package plan

import "aws-ec2/scaleutils/nomad"

// strayNodes are the nodes that are up, and that may run on a member's instance
// although they are not its node. No drain of ours would reach their work.
type strayNodes struct {
	// nameless name no instance, and are filed by address.
	nameless map[string]*nomad.Node
	// earlier are older registrations that still run work, by instance ID.
	earlier map[string]*nomad.Node
}

func (d *decider) findStrayNodes() strayNodes {
	stray := strayNodes{nameless: map[string]*nomad.Node{}, earlier: map[string]*nomad.Node{}}
	older := map[string]*nomad.Node{}
	for _, n := range d.snap.Nodes {
		switch instance, address := n.Attributes[nomad.AttrInstanceID], n.Attributes[nomad.AttrAddress]; {
		case n.Status == nomad.NodeDown:
		case instance == "" && address != "":
			stray.nameless[address] = n
		case instance != "" && d.nodeOf[instance] != n:
			older[n.ID] = n
		}
	}
	if len(older) == 0 || d.snap.Work == nil {
		return stray
	}
	for _, a := range d.snap.Work.Allocs {
		if n := older[a.Node]; n != nil && !a.Finished() && a.JobType != nomad.System {
			stray.earlier[n.Attributes[nomad.AttrInstanceID]] = n
		}
	}
	return stray
}

// unmatched says that terminating m could end work on a node that is not m's. An
// address may recur in another network, so it only ever keeps an instance.
func (d *decider) unmatched(m *Member) Note {
	if n := d.stray.nameless[m.Instance.Address]; n != nil && m.Node == nil {
		return UnmatchedNode.note("node %s has its address but no instance ID; let that Nomad client reach the metadata service, and restart it", n.ID)
	}
	if n := d.stray.earlier[m.id()]; n != nil {
		return UnmatchedNode.note("it is also node %s, which runs work; drain that node, or purge it", n.ID)
	}
	return Note{}
}
