package rig

import (
	"cmp"
	"maps"

	"github.com/google/uuid"
	"github.com/hashicorp/nomad/api"
)

// What a node has when its spec does not say.
const (
	Datacenter   = "dc1"
	NodeCPU      = 4000
	NodeMemoryMB = 8192
	nodeDiskMB   = 100_000
	nodeCores    = 4
)

// The attributes that Nomad's AWS fingerprinter sets.
const (
	AttrInstanceID   = "unique.platform.aws.instance-id"
	AttrZone         = "platform.aws.placement.availability-zone"
	AttrInstanceType = "platform.aws.instance-type"
	AttrLifeCycle    = "platform.aws.instance-life-cycle"
)

// NodeSpec describes a client. Every field is optional.
type NodeSpec struct {
	ID, Name                string
	Datacenter, Class, Pool string
	Meta                    map[string]string
	CPU, MemoryMB           int
	// HostVolumes are the paths of its static host volumes, by name.
	HostVolumes map[string]string

	// A node without an InstanceID is not on EC2.
	InstanceID, Zone, InstanceType string

	// The rest is for played clients only.

	// Market is "spot" or "on-demand".
	Market string
	// Status is "ready" if empty.
	Status        string
	DiskMB, Cores int
	Attributes    map[string]string
	// Drivers are the node's healthy drivers besides raw_exec.
	Drivers []string
	// Edit changes the node as it is sent, to give it devices, volumes, networks or anything else.
	Edit func(node Body)
}

func (s NodeSpec) withDefaults() NodeSpec {
	s.ID = cmp.Or(s.ID, uuid.NewString())
	s.Name = cmp.Or(s.Name, s.InstanceID, "node-"+s.ID[:8])
	s.Datacenter = cmp.Or(s.Datacenter, Datacenter)
	s.Pool = cmp.Or(s.Pool, api.NodePoolDefault)
	s.Status = cmp.Or(s.Status, api.NodeStatusReady)
	s.InstanceType = cmp.Or(s.InstanceType, "m5.large")
	s.CPU = cmp.Or(s.CPU, NodeCPU)
	s.MemoryMB = cmp.Or(s.MemoryMB, NodeMemoryMB)
	s.DiskMB = cmp.Or(s.DiskMB, nodeDiskMB)
	s.Cores = cmp.Or(s.Cores, nodeCores)
	return s
}

// body is the node that a client of this spec would register.
func (s NodeSpec) body(secret, nomadVersion string) Body {
	attributes := map[string]string{
		"kernel.name":             "linux",
		"cpu.arch":                "amd64",
		"unique.hostname":         s.Name,
		"nomad.version":           nomadVersion,
		"nomad.service_discovery": "true",
	}
	if s.InstanceID != "" {
		attributes[AttrInstanceID] = s.InstanceID
		attributes[AttrZone] = s.Zone
		attributes[AttrInstanceType] = s.InstanceType
		attributes[AttrLifeCycle] = cmp.Or(s.Market, "on-demand")
	}
	drivers := Body{}
	for _, driver := range append([]string{"raw_exec"}, s.Drivers...) {
		drivers[driver] = Body{"Detected": true, "Healthy": true}
		attributes["driver."+driver] = "1"
	}
	maps.Copy(attributes, s.Attributes)

	node := Body{
		"ID":                s.ID,
		"SecretID":          secret,
		"Name":              s.Name,
		"Status":            s.Status,
		"Datacenter":        s.Datacenter,
		"NodeClass":         s.Class,
		"NodePool":          s.Pool,
		"Attributes":        attributes,
		"Meta":              s.Meta,
		"Drivers":           drivers,
		"NodeResources":     s.resources(),
		"ReservedResources": Body{},
	}
	for name, path := range s.HostVolumes {
		node.At("HostVolumes")[name] = Body{"Name": name, "Path": path}
	}
	if s.Edit != nil {
		s.Edit(node)
	}
	return node
}

// resources gives the CPU as Nomad 1.6 does. Later servers derive a topology from that.
func (s NodeSpec) resources() Body {
	cores := make([]uint16, s.Cores)
	for i := range cores {
		cores[i] = uint16(i)
	}
	return Body{
		"Cpu":            Body{"CpuShares": s.CPU, "TotalCpuCores": s.Cores, "ReservableCpuCores": cores},
		"Memory":         Body{"MemoryMB": s.MemoryMB},
		"Disk":           Body{"DiskMB": s.DiskMB},
		"MinDynamicPort": 20000,
		"MaxDynamicPort": 32000,
		"Networks": []Body{
			{"Mode": "host", "Device": "lo", "CIDR": "127.0.0.1/32", "IP": "127.0.0.1", "MBits": 1000},
		},
		"NodeNetworks": []Body{{
			"Mode":      "host",
			"Device":    "lo",
			"Speed":     1000,
			"Addresses": []Body{{"Family": "ipv4", "Alias": "default", "Address": "127.0.0.1"}},
		}},
	}
}
