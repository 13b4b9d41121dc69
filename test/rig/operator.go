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
	return node.Status == api.NodeStatusReady && node.SchedulingEligibility == api.NodeSchedulingEligible
}

// Untouched reports whether the node takes work, and has never been drained.
func (c *Client) Untouched() bool {
	c.nomad.t.Helper()
	return c.TakesWork() && c.Node().LastDrain == nil
}

// Host is [Nomad.Run] with all of the job on this node. Nothing ties it there.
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

// Alive reports whether the client's instance is neither terminated nor about to be.
func (w *World) Alive(c *Client) bool { return w.IsLive(c.InstanceID) }

// Harmed names the allocations that lost their node while they ran.
func (w *World) Harmed() []string {
	w.t.Helper()
	w.EC2.Settle()
	w.WaitIdle()
	var names []string
	for _, a := range w.Allocs(func(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusLost }) {
		names = append(names, a.Name)
	}
	return names
}
