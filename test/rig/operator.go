package rig

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// SetEligible cordons the node, or returns it to service, as an operator does.
func (c *Client) SetEligible(eligible bool) {
	c.nomad.t.Helper()
	c.nomad.setEligible(c.ID, eligible)
}

func (n *Nomad) setEligible(nodeID string, eligible bool) {
	n.t.Helper()
	_, err := n.API.Nodes().ToggleEligibility(nodeID, eligible, nil)
	must(n.t, err, "set a node's eligibility")
}

// Drain starts an operator's drain, which has an hour.
func (c *Client) Drain() {
	c.nomad.t.Helper()
	_, err := c.nomad.API.Nodes().UpdateDrain(c.ID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	must(c.nomad.t, err, "drain "+c.Name)
}

// CancelDrain is `nomad node drain -disable`, with -keep-ineligible unless eligible is set.
func (c *Client) CancelDrain(eligible bool) {
	c.nomad.t.Helper()
	_, err := c.nomad.API.Nodes().UpdateDrain(c.ID, nil, eligible, nil)
	must(c.nomad.t, err, "cancel the drain of "+c.Name)
}

// TakesWork reports whether the node is ready and eligible.
func (c *Client) TakesWork() bool {
	c.nomad.t.Helper()
	node := c.Node()
	return takesWork(node.Status, node.SchedulingEligibility)
}

func takesWork(status, eligibility string) bool {
	return status == api.NodeStatusReady && eligibility == api.NodeSchedulingEligible
}

// Untouched reports whether the node takes work, and has never been drained.
func (c *Client) Untouched() bool {
	c.nomad.t.Helper()
	return c.TakesWork() && c.Node().LastDrain == nil
}

// Host is [Nomad.Run] with all of the job on this node. No constraint keeps the job there afterwards.
func (c *Client) Host(job *api.Job) {
	n := c.nomad
	n.t.Helper()
	others := slices.DeleteFunc(n.Nodes(), func(node *api.NodeListStub) bool {
		return node.ID == c.ID || node.SchedulingEligibility != api.NodeSchedulingEligible
	})
	for _, node := range others {
		n.setEligible(node.ID, false)
	}
	n.Run(job)
	for _, node := range others {
		n.setEligible(node.ID, true)
	}
}
