package scaleutils

import (
	"cmp"

	"aws-ec2/scaleutils/nomad"
)

// classless is the class by which the agent selects nodes that have none.
const classless = "autoscaler-default-pool"

// Filter is how the agent's metrics pick nodes. An empty field matches any.
type Filter struct{ Class, Datacenter, Pool string }

// Mismatch is a key of the policy, the value that the policy wants, and the value that a node has.
type Mismatch struct{ Key, Want, Have string }

// Mismatch returns the first key that the node does not match, or the zero Mismatch.
func (f Filter) Mismatch(n *nomad.Node) Mismatch {
	wantsNoClass := f.Class == classless && n.Class == ""
	switch {
	case f.Class != "" && f.Class != n.Class && !wantsNoClass:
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
	n.Class = cmp.Or(f.Class, n.Class)
	n.Datacenter = cmp.Or(f.Datacenter, n.Datacenter)
	n.Pool = cmp.Or(f.Pool, n.Pool)
	if f.Class == classless {
		n.Class = ""
	}
}
