// Package nomad holds the plugin's own types for a Nomad cluster, and the formats of what the plugin
// stores about a node: the drain marker, the protections and the mark of the servers. The api
// package's types drop fields that placement depends on, and carry many that it does not.
//
// Values are shared between pools, so nothing changes one after it is built.
// The package does no I/O, and imports no other package of this module.
package nomad

import (
	"slices"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/samber/lo"
)

// NodeStatus is Nomad's view of a client's liveness.
type NodeStatus string

// The statuses of a node.
const (
	NodeInitializing NodeStatus = "initializing"
	NodeReady        NodeStatus = "ready"
	NodeDown         NodeStatus = "down"
	NodeDisconnected NodeStatus = "disconnected"
)

// The attributes that Nomad's fingerprinters set.
const (
	AttrAddress      = "unique.network.ip-address"
	AttrInstanceID   = "unique.platform.aws.instance-id"
	AttrMAC          = "unique.platform.aws.mac"
	AttrInstanceType = "platform.aws.instance-type"
	AttrLifeCycle    = "platform.aws.instance-life-cycle"
	AttrZone         = "platform.aws.placement.availability-zone"
)

// ProtectedMeta is the meta key that keeps a node. It can be set on the node, on a job or on a task group.
const ProtectedMeta = "scale_in_protected"

// RemovalMeta is the meta key that holds a removal's record, for an instance that the plugin may not tag.
const RemovalMeta = "unique.nomad_autoscaler.removal"

// Node is one Nomad client.
type Node struct {
	ID, Name                string
	Datacenter, Class, Pool string
	// CreateIndex orders registrations.
	CreateIndex uint64
	ModifyIndex uint64

	Status NodeStatus
	// StatusSince is when the node took its status. If the node is ready, a later registration moves it too.
	StatusSince time.Time
	// LastMissed is when the node last missed its heartbeat, as far as its events tell, or is zero.
	LastMissed time.Time
	Eligible   bool
	// NeverEligible is true for a node that registered as ineligible, and has been so ever since.
	NeverEligible bool
	// Drain is the current drain, or else the last one.
	Drain Drain
	// Changes are the latest events about the node's eligibility and drains, the oldest first.
	Changes []Change
	// Protected is true when the node's meta sets ProtectedMeta.
	Protected bool

	// Unread is why the node could not be read in full, or is "". Only the list of nodes then describes it.
	// Its meta, capacity and events are unknown, and its attributes are outdated or missing.
	Unread string

	// Attributes and Meta are what constraints test. Use Attribute to look up an attribute,
	// because those that many nodes have in common may be in SharedAttributes.
	Attributes, SharedAttributes, Meta map[string]string
	Capacity
}

// Change is a change of a node's eligibility, or of its drain.
type Change struct {
	Index uint64
	// At is by Nomad's clock.
	At            time.Time
	Cordon, Drain bool
}

// Attribute returns the value of an attribute, or "".
func (n *Node) Attribute(name string) string {
	value, _ := n.LookUpAttribute(name)
	return value
}

// LookUpAttribute tells an empty attribute from one that the node lacks.
func (n *Node) LookUpAttribute(name string) (value string, has bool) {
	value, has = n.Attributes[name]
	if has {
		return value, true
	}
	value, has = n.SharedAttributes[name]
	return value, has
}

// Draining reports whether a drain is under way.
func (n *Node) Draining() bool { return n.Drain.Status == DrainRunning }

// TakesWork reports whether the scheduler may place allocations on the node.
func (n *Node) TakesWork() bool { return n.Status == NodeReady && n.Eligible && !n.Draining() }

// RunsAtLeast reports whether the client's Nomad is of that version or later.
// If it is, the servers are too, because they are upgraded first.
func (n *Node) RunsAtLeast(least string) bool {
	v, err := version.NewVersion(n.Attribute("nomad.version"))
	return err == nil && v.Core().GreaterThanOrEqual(version.Must(version.NewVersion(least)))
}

// SameState reports whether two readings of a node agree on everything that
// entitles the plugin to drain, restore or terminate it.
func (n *Node) SameState(other *Node) bool {
	sameState := n.Status == other.Status && n.Eligible == other.Eligible && n.Protected == other.Protected
	sameDrain := n.Drain.Status == other.Drain.Status &&
		n.Drain.Updated.Equal(other.Drain.Updated) &&
		n.Drain.Superseded == other.Drain.Superseded &&
		n.Drain.Marker == other.Drain.Marker
	if !sameState || !sameDrain {
		return false
	}
	if n.Unread != "" || other.Unread != "" {
		return true // An unread node has no volumes or events to compare.
	}
	return slices.Equal(n.HostVolumes, other.HostVolumes) &&
		lo.LastOrEmpty(n.Changes).Index == lo.LastOrEmpty(other.Changes).Index
}
