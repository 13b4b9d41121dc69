package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// wireNode is what a node offers, as Nomad sends it.
type wireNode struct {
	wireStanding
	ID, Name                        string
	Datacenter, NodeClass, NodePool string
	CreateIndex, ModifyIndex        uint64
	Attributes, Meta                map[string]string

	NodeMaxAllocs int
	Drivers       map[string]struct{ Detected, Healthy bool }
	HostVolumes   map[string]struct {
		ID, Path string
		ReadOnly bool
	}
	CSINodePlugins map[string]struct {
		Healthy  bool
		NodeInfo struct {
			MaxVolumes         int64
			AccessibleTopology wireTopology
		}
	}
	NodeResources struct {
		wireAmounts
		Processors struct {
			Topology struct {
				Cores []struct{ MaxSpeed, BaseSpeed, GuessSpeed int }
			}
		}
		Networks     []wireNetwork
		NodeNetworks []struct {
			Addresses []struct{ Address, Alias, ReservedPorts string }
		}
		MinDynamicPort, MaxDynamicPort int
		Devices                        []wireDevices
	}
	ReservedResources struct {
		wireAmounts
		Networks struct{ ReservedHostPorts string }
	}
}

// wireAmounts are the resources that a node has, or those that it reserves.
type wireAmounts struct {
	CPU struct {
		Shares     int   `json:"CpuShares"`
		TotalCores int   `json:"TotalCpuCores"`
		Reservable []int `json:"ReservableCpuCores"`
		Reserved   []int `json:"ReservedCpuCores"`
	} `json:"Cpu"`
	Memory struct{ MemoryMB int }
	Disk   struct{ DiskMB int }
}

func (w wireAmounts) resources() nomad.Resources {
	return nomad.Resources{CPU: w.CPU.Shares, MemoryMB: w.Memory.MemoryMB, DiskMB: w.Disk.DiskMB}
}

type wireDevices struct {
	Vendor, Type, Name string
	Attributes         map[string]api.Attribute
	Instances          []struct {
		ID      string
		Healthy bool
	}
}

func (w *wireNode) node() *nomad.Node {
	own, shared := splitAttributes(w.Attributes)
	return &nomad.Node{
		ID:               w.ID,
		Name:             w.Name,
		Datacenter:       w.Datacenter,
		Class:            w.NodeClass,
		Pool:             cmp.Or(w.NodePool, api.NodePoolDefault),
		CreateIndex:      w.CreateIndex,
		ModifyIndex:      w.ModifyIndex,
		Changes:          w.changes(),
		Status:           w.Status,
		StatusSince:      time.Unix(w.StatusUpdatedAt, 0),
		LastMissed:       w.lastMissed(),
		Eligible:         w.SchedulingEligibility == api.NodeSchedulingEligible,
		Drain:            w.drain(),
		Protected:        protects(w.Meta),
		NeverEligible:    w.neverEligible(),
		Attributes:       own,
		SharedAttributes: shared,
		Meta:             interned(w.Meta),
		Capacity:         w.capacity(),
	}
}

func (w *wireNode) capacity() nomad.Capacity {
	has, reserved := &w.NodeResources, &w.ReservedResources
	isReserved := func(core int) bool { return slices.Contains(reserved.CPU.Reserved, core) }
	c := nomad.Capacity{
		Allocatable: has.resources().Minus(reserved.resources()),
		Reserved:    reserved.resources(),
		Cores:       slices.DeleteFunc(has.CPU.Reservable, isReserved),
		CoreMHz:     has.CPU.Shares / max(has.CPU.TotalCores, 1),
		MaxAllocs:   w.NodeMaxAllocs,
		DynamicPorts: nomad.PortRange{
			First: cmp.Or(has.MinDynamicPort, nomad.DefaultDynamicPorts.First),
			Last:  cmp.Or(has.MaxDynamicPort, nomad.DefaultDynamicPorts.Last),
		},
	}
	for _, core := range has.Processors.Topology.Cores {
		c.CoreMHz = max(c.CoreMHz, cmp.Or(core.BaseSpeed, core.MaxSpeed, core.GuessSpeed))
	}
	for _, name := range sortedKeys(w.Drivers) {
		driver := w.Drivers[name]
		if driver.Detected && driver.Healthy {
			c.Drivers = append(c.Drivers, name)
		}
	}
	for _, network := range has.Networks {
		c.NetworkModes = append(c.NetworkModes, cmp.Or(network.Mode, "host"))
	}
	for _, network := range has.NodeNetworks {
		for _, a := range network.Addresses {
			taken := portRanges(a.ReservedPorts + "," + reserved.Networks.ReservedHostPorts)
			c.Addresses = append(c.Addresses, nomad.Address{IP: a.Address, Alias: a.Alias, Reserved: taken})
		}
	}
	for _, devices := range has.Devices {
		c.Devices = append(c.Devices, devices.group())
	}
	for _, name := range sortedKeys(w.HostVolumes) {
		v := w.HostVolumes[name]
		c.HostVolumes = append(c.HostVolumes, nomad.HostVolume{
			Name:     name,
			Path:     v.Path,
			ReadOnly: v.ReadOnly,
			ID:       v.ID,
		})
	}
	for _, id := range sortedKeys(w.CSINodePlugins) {
		p := w.CSINodePlugins[id]
		c.CSIPlugins = append(c.CSIPlugins, nomad.CSIPlugin{
			ID:         id,
			Healthy:    p.Healthy,
			MaxVolumes: p.NodeInfo.MaxVolumes,
			Topology:   p.NodeInfo.AccessibleTopology.Segments,
		})
	}
	return c
}

func (w wireDevices) group() nomad.DeviceGroup {
	group := nomad.DeviceGroup{Vendor: w.Vendor, Type: w.Type, Name: w.Name, Attributes: map[string]string{}}
	for name, attribute := range w.Attributes {
		group.Attributes[name] = attribute.String()
	}
	for _, instance := range w.Instances {
		if instance.Healthy {
			group.Healthy = append(group.Healthy, instance.ID)
		} else {
			group.Unhealthy = append(group.Unhealthy, instance.ID)
		}
	}
	return group
}

// portRanges reads a list such as "22,8000-8080", which the client has checked.
func portRanges(list string) []nomad.PortRange {
	var ranges []nomad.PortRange
	for item := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(item, "-")
		first, err := strconv.Atoi(strings.TrimSpace(from))
		if err != nil {
			continue
		}
		last, _ := strconv.Atoi(strings.TrimSpace(to)) // A single port has no end, which gives 0.
		ranges = append(ranges, nomad.PortRange{First: first, Last: max(first, last)})
	}
	return ranges
}
