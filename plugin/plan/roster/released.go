package roster

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// cordonLife is how long after the cordon of a node outside the pool the plugin checks whether that cordon is its own.
const cordonLife = 24 * time.Hour

// Lookup is what EC2 said of one instance at a time. The instance is zero if EC2 does not know it.
type Lookup struct {
	cloud.Instance
	At time.Time
}

// findReleasedCordons finds the instances that lost the pool's tag while they were leaving their target groups.
// Their cordon has no drain to carry a marker, so only their removal tag says that it is ours.
func (r builder) findReleasedCordons() {
	if len(r.TargetGroups) == 0 || !r.Backend.Tags {
		return
	}
	for _, n := range r.Nodes {
		id := n.Attribute(nomad.AttrInstanceID)
		if id == "" || !latelyCordoned(r.Roster, n) {
			continue
		}
		if _, listed := r.Instance(id); listed {
			continue
		}
		found := r.LookedUp[id]
		if !r.Within(found.At, ListingLag) {
			r.NeedLookup = append(r.NeedLookup, id)
		}
		if found.State != cloud.Running || found.Tags.Get(cloud.TagPool) != "" {
			continue
		}
		m := &Member{Instance: found.Instance, Node: n, State: Gone}
		r.readRecord(m)
		if m.Deregistering && !m.Terms.Cordoned {
			r.Departed = append(r.Departed, m)
		}
	}
}

func latelyCordoned(r *Roster, n *nomad.Node) bool {
	if n.Status != nomad.NodeReady || n.Eligible || n.Draining() || len(n.Changes) == 0 {
		return false
	}
	last := n.Changes[len(n.Changes)-1]
	return last.Cordon && r.Within(last.At, cordonLife)
}
