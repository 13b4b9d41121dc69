package roster

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"

	"github.com/samber/lo"
)

// findStrayNodes finds nodes that are up and may run on a member's instance,
// although they are not its node. No drain of ours would reach their work.
func (r builder) findStrayNodes() {
	withoutID, superseded := map[string]*nomad.Node{}, map[string]*nomad.Node{}
	claimed := lo.SliceToMap(r.Members, func(m *Member) (*nomad.Node, bool) { return m.Node, true })
	// nameless is the node without an instance ID that registered last.
	var unread, nameless *nomad.Node
	for _, n := range r.Nodes {
		switch instance, address := n.Attribute(nomad.AttrInstanceID), n.Attribute(nomad.AttrAddress); {
		case n.Status == nomad.NodeDown:
		case instance == "" && n.Unread != "" && !claimed[n]:
			unread = n
		case instance == "":
			withoutID[address] = n
			if nameless == nil || n.StatusSince.After(nameless.StatusSince) {
				nameless = n
			}
		case instance != "" && r.nodeOf[instance] != n:
			superseded[n.ID] = n
		}
	}
	busy := map[string]*nomad.Node{}
	if len(superseded) > 0 && r.Work != nil {
		for _, a := range r.Work.Allocs {
			if n := superseded[a.Node]; n != nil && !a.Finished() && a.JobType != nomad.System {
				busy[n.Attribute(nomad.AttrInstanceID)] = n
			}
		}
	}
	for _, m := range r.Members {
		// An address may recur in another network, so it only ever keeps an instance.
		if n := withoutID[m.Instance.Address]; n != nil && m.Node == nil && m.Instance.Address != "" {
			m.Stray = reason.UnmatchedNode.Note("node %s has its address but no instance ID; %s", n.ID, letItReach)
		} else if mayBe(m, nameless) {
			m.Stray = reason.UnmatchedNode.Note("it may be node %s, which has no instance ID; %s", nameless.ID, letItReach)
		} else if unread != nil && m.Node == nil {
			m.Stray = reason.Unjudged.Note("it may be node %s, which cannot be read: %s", unread.ID, unread.Unread)
		} else if n := busy[m.ID()]; n != nil {
			m.Stray = reason.UnmatchedNode.Note("it is also node %s, which runs work; drain that node, or purge it", n.ID)
		}
	}
}

// findSharedNodes finds a node that has passed from one running instance to another,
// as happens when the image holds a client's data folder. Any of the instances may
// then run the node's work, and the others only look as if they had not joined.
func (r builder) findSharedNodes() {
	nodeless := r.Where(func(m *Member) bool { return m.Node == nil && m.Instance.State == cloud.Running })
	if len(nodeless) == 0 {
		return
	}
	byID := lo.KeyBy(r.Nodes, func(n *nomad.Node) string { return n.ID })
	for _, m := range nodeless {
		n := byID[m.Instance.Tags.Get(cloud.TagNode)]
		if n == nil {
			continue
		}
		r.SharedNodeID = reason.SharedNodeID.Note("%s joined as node %s, and %s has taken that node over; build the image without the client's data_dir, and terminate its instances",
			m.ID(), n.ID, n.Attribute(nomad.AttrInstanceID))
		r.TemplateSharesID = r.TemplateSharesID || m.Instance.Source == r.Template.Source
		for _, other := range r.Members {
			if other.Node == n || slices.Contains(nodeless, other) && other.Instance.Source == m.Instance.Source {
				other.Stray = r.SharedNodeID
			}
		}
	}
}

const letItReach = "let that Nomad client reach the metadata service, and restart it"

// mayBe is for a group's member, whose address the group does not tell. Any node that has registered since its launch could be it.
func mayBe(m *Member, n *nomad.Node) bool {
	return n != nil && m.Node == nil && m.Instance.Group != "" && !n.StatusSince.Before(m.Instance.Launched.Add(-time.Minute))
}
