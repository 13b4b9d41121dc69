package roster

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// metadataAdvice is the fix for a node that has no instance ID.
const metadataAdvice = "let that Nomad client reach the metadata service, and restart it"

// strayNodes are the nodes that are up, and are not the node of any instance.
type strayNodes struct {
	// withoutID are the nodes that have no instance ID, by address. newestWithoutID is the one that registered last.
	withoutID       map[string]*nomad.Node
	newestWithoutID *nomad.Node
	// unread is a node whose instance ID is not known, because the node cannot be read.
	unread *nomad.Node
	// superseded are the nodes that name an instance whose node is another, by node ID.
	superseded map[string]*nomad.Node
}

// findStrayNodes finds nodes that are up and may run on a member's instance,
// although they are not its node. No drain of ours would reach their work.
func (r builder) findStrayNodes() {
	strays := r.sortStrayNodes()
	busy := strays.busyByInstance(r.Work)
	for _, m := range r.Members {
		// An address may recur in another network, so a match by address keeps an instance and never removes one.
		sameAddress := strays.withoutID[m.Instance.Address]
		switch {
		case sameAddress != nil && m.Node == nil && m.Instance.Address != "":
			m.Stray = reason.UnmatchedNode.Note("node %s has its address but no instance ID; %s",
				sameAddress.ID, metadataAdvice)
		case mayBeNodeOf(m, strays.newestWithoutID):
			m.Stray = reason.UnmatchedNode.Note("it may be node %s, which has no instance ID; %s",
				strays.newestWithoutID.ID, metadataAdvice)
		case strays.unread != nil && m.Node == nil:
			m.Stray = reason.Unjudged.Note("it may be node %s, which cannot be read: %s",
				strays.unread.ID, strays.unread.Unread)
		case busy[m.ID()] != nil:
			m.Stray = reason.UnmatchedNode.Note("it is also node %s, which runs work; drain that node, or purge it",
				busy[m.ID()].ID)
		}
	}
}

// sortStrayNodes sorts the stray nodes by why they match no instance.
func (r builder) sortStrayNodes() strayNodes {
	strays := strayNodes{withoutID: map[string]*nomad.Node{}, superseded: map[string]*nomad.Node{}}
	claimed := lo.SliceToMap(r.Members, func(m *Member) (*nomad.Node, bool) { return m.Node, true })
	for _, n := range r.Nodes {
		instance := n.Attribute(nomad.AttrInstanceID)
		switch {
		case n.Status == nomad.NodeDown:
		case instance == "" && n.Unread != "" && !claimed[n]:
			strays.unread = n
		case instance == "":
			strays.withoutID[n.Attribute(nomad.AttrAddress)] = n
			if strays.newestWithoutID == nil || n.StatusSince.After(strays.newestWithoutID.StatusSince) {
				strays.newestWithoutID = n
			}
		case r.nodeOf[instance] != n:
			strays.superseded[n.ID] = n
		}
	}
	return strays
}

// busyByInstance returns the superseded nodes that still run more than system jobs. The work may be nil.
func (s strayNodes) busyByInstance(work *nomad.Work) map[string]*nomad.Node {
	if len(s.superseded) == 0 || work == nil {
		return nil
	}
	busy := map[string]*nomad.Node{}
	for _, a := range work.Allocs {
		n := s.superseded[a.Node]
		if n != nil && !a.Finished() && a.JobType != nomad.System {
			busy[n.Attribute(nomad.AttrInstanceID)] = n
		}
	}
	return busy
}

// mayBeNodeOf reports whether n, which may be nil, could be the node of an Auto Scaling group's member. A group
// does not tell its members' addresses, so any node that has registered since the launch could be.
func mayBeNodeOf(m *Member, n *nomad.Node) bool {
	if n == nil || m.Node != nil || m.Instance.Group == "" {
		return false
	}
	return !n.StatusSince.Before(m.Instance.Launched.Add(-time.Minute))
}
