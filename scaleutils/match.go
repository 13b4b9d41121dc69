package scaleutils

import (
	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// NodesByInstance maps instance IDs to nodes. An instance that has registered more than once maps to
// its newest node. A client can restart and miss the metadata service, and its node then names no instance.
// Such a node is left out, unless an instance's tag names the node.
func NodesByInstance(nodes []*nomad.Node, instances []cloud.Instance) map[string]*nomad.Node {
	byInstance := make(map[string]*nomad.Node, len(nodes))
	nameless := map[string]*nomad.Node{}
	for _, n := range nodes {
		id := n.Attribute(nomad.AttrInstanceID)
		if id == "" {
			nameless[n.ID] = n
			continue
		}
		known := byInstance[id]
		if known == nil || known.CreateIndex < n.CreateIndex {
			byInstance[id] = n
		}
	}
	for _, instance := range instances {
		n := nameless[instance.Tags.Get(cloud.TagNode)]
		if n != nil && byInstance[instance.ID] == nil {
			byInstance[instance.ID] = n
		}
	}
	return byInstance
}
