package oracle

import (
	"fmt"
	"math/rand/v2"

	"aws-ec2/test/rig"
)

// dice makes a seed's random choices.
type dice struct{ *rand.Rand }

func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }
func (d dice) chance(percent int) bool     { return d.IntN(100) < percent }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// equip gives a node a size, and some of each thing that a job can ask for.
func (d dice) equip(spec *rig.NodeSpec) {
	size := oneOf(d, 1, 1, 2)
	spec.ID = fmt.Sprintf("%08x-0000-4000-8000-%012x", d.Uint32(), d.Uint32())
	spec.Cores = 4 * size
	spec.CPU = 4 * size * oneOf(d, 1000, 1200)
	spec.MemoryMB = 8192 * size
	spec.DiskMB = oneOf(d, 20_000, 50_000)
	spec.Datacenter = oneOf(d, "dc1", "dc1", "dc2", "edge")
	spec.Meta = map[string]string{
		"rack":       fmt.Sprint("r", d.IntN(6)),
		"generation": oneOf(d, "8", "9", "10", "11"),
		"tags":       oneOf(d, "ssd,fast", "ssd, fast, big", "ssd", "big"),
		"release":    oneOf(d, "1.2.0", "1.10.1", "1.10.1", "1.11.0-beta1"),
		"net":        oneOf(d, "default", "public"),
	}
	if d.chance(30) {
		spec.Meta["tainted"] = "yes"
	}
	spec.Attributes = map[string]string{}
	for _, plugin := range []string{"bridge", "firewall", "host-local", "loopback", "portmap"} {
		spec.Attributes["plugins.cni.version."+plugin] = "1.5.0"
	}
	if d.chance(60) {
		spec.Attributes["plugins.secrets.safe.version"] = "1.0.0"
	}
	spec.Edit = func(node rig.Body) {
		node.At("Drivers")["docker"] = rig.Body{"Detected": true, "Healthy": d.chance(70)}
		node["NodeMaxAllocs"] = oneOf(d, 0, 0, 0, 8)
		node["ReservedResources"] = rig.Body{
			"Cpu":      rig.Body{"CpuShares": oneOf(d, 0, 500)},
			"Memory":   rig.Body{"MemoryMB": oneOf(d, 0, 256, 1024)},
			"Disk":     rig.Body{"DiskMB": oneOf(d, 0, 2000)},
			"Networks": rig.Body{"ReservedHostPorts": oneOf(d, "22", "22", "22,8000-8080")},
		}
		d.addNetworks(node.At("NodeResources"))
		d.addGPUs(node.At("NodeResources"))
		d.addVolumes(node, spec)
	}
}

func (d dice) addNetworks(has rig.Body) {
	modes := []rig.Body{{"Mode": "host", "Device": "eth0", "IP": "10.0.0.1", "CIDR": "10.0.0.1/32", "MBits": 1000}}
	if d.chance(70) {
		modes = append(modes, rig.Body{"Mode": "bridge"})
	}
	addresses := []rig.Body{{"Family": "ipv4", "Alias": "default", "Address": "10.0.0.1"}}
	if d.chance(60) {
		addresses = append(addresses, rig.Body{"Family": "ipv4", "Alias": "public", "Address": "10.0.0.2"})
	}
	has["Networks"] = modes
	has["NodeNetworks"] = []rig.Body{{"Mode": "host", "Device": "eth0", "Addresses": addresses}}
	has["MaxDynamicPort"] = oneOf(d, 32000, 32000, 20007)
}

func (d dice) addGPUs(has rig.Body) {
	if !d.chance(50) {
		return
	}
	var instances []rig.Body
	for i := range d.between(2, 4) {
		instances = append(instances, rig.Body{"ID": fmt.Sprint("gpu", i), "Healthy": d.chance(90)})
	}
	has["Devices"] = []rig.Body{{
		"Vendor": "nvidia", "Type": "gpu", "Name": oneOf(d, "t4", "t4", "a10"), "Instances": instances,
		"Attributes": rig.Body{"memory": rig.Body{"Int": oneOf(d, 8192, 16384, 24576), "Unit": "MiB"}},
	}}
}

func (d dice) addVolumes(node rig.Body, spec *rig.NodeSpec) {
	for _, name := range []string{"shared", "shard[0]", "shard[1]"} {
		if d.chance(55) {
			node.At("HostVolumes")[name] = rig.Body{"Name": name, "Path": "/srv", "ReadOnly": d.chance(20)}
		}
	}
	node["CSINodePlugins"] = rig.Body{"ebs": rig.Body{"PluginID": "ebs", "Healthy": d.chance(85), "NodeInfo": rig.Body{
		"ID":                 spec.ID,
		"MaxVolumes":         oneOf(d, 1, 25),
		"AccessibleTopology": rig.Body{"Segments": rig.Body{"zone": spec.Zone}},
	}}}
}
