package nomad

import (
	"path"
	"slices"
	"strings"
)

// Capacity is what a node offers to allocations.
type Capacity struct {
	// Allocatable is the node's resources less those that it reserves.
	Allocatable, Reserved Resources
	// Cores are the IDs of the cores that tasks may reserve.
	Cores []int
	// CoreMHz is the speed of the fastest core.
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

// DefaultDynamicPorts are the dynamic ports of a client whose config sets no range.
var DefaultDynamicPorts = PortRange{First: 20000, Last: 32000}

// DeviceGroup is a set of identical devices.
type DeviceGroup struct {
	Vendor, Type, Name string
	// Healthy are the IDs of the devices that can be used.
	Healthy []string
	// Unhealthy are the IDs of the other devices.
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
// Nomad shows only the path, so a socket outside the system folders is recognised by its extension.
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
