package scaleutils

import (
	"cmp"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// NodesByInstance maps instance IDs to nodes. An instance that has registered more
// than once is its newest node. A node that names no instance is left out, unless
// an instance's tag names it: a client can restart and miss the metadata service.
func NodesByInstance(nodes []*nomad.Node, instances []cloud.Instance) map[string]*nomad.Node {
	byInstance := make(map[string]*nomad.Node, len(nodes))
	nameless := map[string]*nomad.Node{}
	for _, n := range nodes {
		id := n.Attribute(nomad.AttrInstanceID)
		if known := byInstance[id]; id == "" {
			nameless[n.ID] = n
		} else if known == nil || known.CreateIndex < n.CreateIndex {
			byInstance[id] = n
		}
	}
	for _, instance := range instances {
		if n := nameless[instance.Tags.Get(cloud.TagNode)]; n != nil && byInstance[instance.ID] == nil {
			byInstance[instance.ID] = n
		}
	}
	return byInstance
}

// classless is the class by which the agent selects nodes that have none.
const classless = "autoscaler-default-pool"

// Filter is how the agent's metrics pick nodes. An empty field matches any.
type Filter struct{ Class, Datacenter, Pool string }

// Mismatch is a key of the policy, the value that it wants, and the one that a node has.
type Mismatch struct{ Key, Want, Have string }

// Mismatch returns the first key that the node does not match, or the zero Mismatch.
func (f Filter) Mismatch(n *nomad.Node) Mismatch {
	switch {
	case f.Class != "" && f.Class != n.Class && (f.Class != classless || n.Class != ""):
		return Mismatch{"node_class", f.Class, n.Class}
	case f.Datacenter != "" && f.Datacenter != n.Datacenter:
		return Mismatch{"datacenter", f.Datacenter, n.Datacenter}
	case f.Pool != "" && f.Pool != n.Pool:
		return Mismatch{"node_pool", f.Pool, n.Pool}
	}
	return Mismatch{}
}

// Apply changes a node to match the filter.
func (f Filter) Apply(n *nomad.Node) {
	n.Class, n.Datacenter, n.Pool = cmp.Or(f.Class, n.Class), cmp.Or(f.Datacenter, n.Datacenter), cmp.Or(f.Pool, n.Pool)
	if f.Class == classless {
		n.Class = ""
	}
}
