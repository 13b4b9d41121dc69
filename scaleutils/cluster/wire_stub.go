package cluster

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// wireStub is a row of Nomad's list of nodes.
type wireStub struct {
	revision
	Name, Datacenter, NodeClass, NodePool string
	CreateIndex                           uint64
	Status                                nomad.NodeStatus
	SchedulingEligibility                 string
	LastDrain                             *wireLastDrain
}

// node returns what the list says of a node that could not be read in full. If there is an outdated
// reading, its attributes are kept, because they still say which instance the node is.
func (w wireStub) node(outdated *nomad.Node, cause error) *nomad.Node {
	n := &nomad.Node{
		ID:          w.ID,
		Name:        w.Name,
		Datacenter:  w.Datacenter,
		Class:       w.NodeClass,
		Pool:        w.NodePool,
		CreateIndex: w.CreateIndex,
		Status:      w.Status,
		StatusSince: time.Now(),
		Eligible:    w.SchedulingEligibility == api.NodeSchedulingEligible,
		Unread:      cause.Error(),
	}
	if outdated != nil {
		n.Attributes = outdated.Attributes
		n.SharedAttributes = outdated.SharedAttributes
	}
	if w.LastDrain != nil {
		n.Drain = w.LastDrain.drain()
	}
	return n
}
