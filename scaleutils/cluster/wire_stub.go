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

// node returns what is known of a node that could not be read. An outdated reading, if
// there is one, still says which instance it is.
func (w wireStub) node(outdated *nomad.Node, cause error) *nomad.Node {
	n := &nomad.Node{
		ID: w.ID, Name: w.Name, Datacenter: w.Datacenter, Class: w.NodeClass, Pool: w.NodePool, CreateIndex: w.CreateIndex,
		Status: w.Status, StatusSince: time.Now(), Eligible: w.SchedulingEligibility == api.NodeSchedulingEligible, Unread: cause.Error(),
	}
	if outdated != nil {
		n.Attributes, n.SharedAttributes = outdated.Attributes, outdated.SharedAttributes
	}
	if w.LastDrain != nil {
		n.Drain = w.LastDrain.drain()
	}
	return n
}
