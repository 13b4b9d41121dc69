// Package nomad holds the plugin's own picture of a Nomad cluster. The api
// package's types drop fields that placement depends on, and carry many that
// it does not. Values are shared between pools, so nothing changes one after
// it is built. The package does no I/O.
package nomad

import (
	"path"
	"slices"
	"strings"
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

// ProtectedMeta is the meta key that keeps a node, set on it or on its work.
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
	// StatusSince is when the node took its status. For one that is ready, a later registration moves it too.
	StatusSince time.Time
	// LastMissed is when it last missed its heartbeat, as far as its events tell, or is zero.
	LastMissed time.Time
	Eligible   bool
	// NeverEligible is true for a node whose client has it start cordoned.
	NeverEligible bool
	// Drain is the current drain, or else the last one.
	Drain Drain
	// Changes are the latest events of its eligibility and its drains, the oldest first.
	Changes []Change
	// Protected is true when the node's meta sets ProtectedMeta.
	Protected bool

	// Unread says why only the list of nodes has spoken of this one, or is "". Its meta,
	// capacity and events are then unknown, and its attributes may be.
	Unread string

	// Attributes and Meta are what constraints test. Use Attribute to look one up,
	// since those that many nodes have in common may be in SharedAttributes.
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
	if value, has = n.Attributes[name]; has {
		return value, true
	}
	value, has = n.SharedAttributes[name]
	return value, has
}

// Draining reports whether a drain is under way.
func (n *Node) Draining() bool { return n.Drain.Status == DrainRunning }

// TakesWork reports whether the scheduler may place allocations on the node.
func (n *Node) TakesWork() bool { return n.Status == NodeReady && n.Eligible && !n.Draining() }

// RunsAtLeast reports whether the client's Nomad is of that version or later. Its
// servers then are too.
func (n *Node) RunsAtLeast(least string) bool {
	v, err := version.NewVersion(n.Attribute("nomad.version"))
	return err == nil && v.Core().GreaterThanOrEqual(version.Must(version.NewVersion(least)))
}

// SameStanding reports whether two readings of a node agree on everything that
// entitles the plugin to drain, restore or terminate it.
func (n *Node) SameStanding(other *Node) bool {
	return n.Status == other.Status && n.Eligible == other.Eligible && n.Protected == other.Protected &&
		(n.Unread != "" || other.Unread != "" || slices.Equal(n.HostVolumes, other.HostVolumes)) &&
		n.Drain.Status == other.Drain.Status && n.Drain.Updated.Equal(other.Drain.Updated) &&
		n.Drain.Superseded == other.Drain.Superseded && n.Drain.Marker == other.Drain.Marker &&
		(n.Unread != "" || other.Unread != "" || lo.LastOrEmpty(n.Changes).Index == lo.LastOrEmpty(other.Changes).Index)
}

// Capacity is what a node offers to allocations.
type Capacity struct {
	// Allocatable is the node's resources less those that it reserves.
	Allocatable, Reserved Resources
	// Cores are the IDs of the cores that tasks may reserve.
	Cores []int
	// CoreMHz is the speed of the fastest of them.
	CoreMHz int
	// MaxAllocs caps the number of allocations; 0 is no cap.
	MaxAllocs int
	// Drivers are the task drivers that are detected and healthy.
	Drivers []string

	// NetworkModes are those that the node supports, such as "host".
	NetworkModes []string
	Addresses    []Address
	DynamicPorts PortRange

	Devices     []DeviceGroup
	HostVolumes []HostVolume
	CSIPlugins  []CSIPlugin
}

// Address is one IP address of a node under one host network name.
type Address struct {
	IP, Alias string
	// Reserved are the ports that no allocation may take on this address.
	Reserved []PortRange
}

// PortRange is a run of ports, both ends included.
type PortRange struct{ First, Last int }

// DefaultDynamicPorts are those of a client whose config names none.
var DefaultDynamicPorts = PortRange{First: 20000, Last: 32000}

// DeviceGroup is a set of identical devices.
type DeviceGroup struct {
	Vendor, Type, Name string
	// Healthy are the IDs of the instances that can be used.
	Healthy []string
	// Unhealthy are those of the rest.
	Unhealthy []string
	// Attributes are rendered as in a constraint, with any unit: "16 GiB".
	Attributes map[string]string
}

// HostVolume is a directory that a node offers.
type HostVolume struct {
	Name, Path string
	ReadOnly   bool
	// ID is set for a dynamic host volume.
	ID string
}

// Dynamic reports whether Nomad made the volume, and not the client's config.
func (v HostVolume) Dynamic() bool { return v.ID != "" }

// systemFolders hold what the kernel and running programs offer, and nothing that is stored.
var systemFolders = []string{"/dev", "/proc", "/run", "/sys", "/var/run"}

// CanHoldData reports whether anything that is written to the volume would stay there.
// Nomad shows only the path, so a socket elsewhere is known by its name.
func (v HostVolume) CanHoldData() bool {
	clean := path.Clean(v.Path)
	inSystemFolder := slices.ContainsFunc(systemFolders, func(folder string) bool {
		return clean == folder || strings.HasPrefix(clean, folder+"/")
	})
	isSocket := path.Ext(clean) == ".sock" || path.Ext(clean) == ".socket"
	return !inSystemFolder && !isSocket
}

// CSIPlugin is the node side of a storage plugin.
type CSIPlugin struct {
	ID      string
	Healthy bool
	// MaxVolumes caps the volumes that the node can mount through it.
	MaxVolumes int64
	Topology   Topology
}

// Topology is a CSI location, such as a zone, by segment name.
type Topology map[string]string
