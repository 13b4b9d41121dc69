package oracle

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/rig"
)

// draft is a job in the making.
type draft struct {
	dice
	*api.Job
	group *api.TaskGroup
	task  *api.Task
}

// feature is one thing that decides where a job can run.
type feature struct {
	name string
	// since is the first version of Nomad that has it.
	since string
	add   func(draft)
}

func constraint(left, operator, right string) feature {
	return feature{name: "constraint " + operator, add: func(j draft) {
		c := api.NewConstraint(left, operator, right)
		constrain := oneOf(j.dice,
			func() { j.Constrain(c) },
			func() { j.group.Constrain(c) },
			func() { j.task.Constrain(c) },
		)
		constrain()
	}}
}

func ports(name string, network api.NetworkResource) feature {
	return feature{name: name, add: func(j draft) { j.group.Networks = []*api.NetworkResource{&network} }}
}

func volume(name string, most int, request api.VolumeRequest) feature {
	return feature{name: name, add: func(j draft) {
		j.atMost(most)
		j.group.Volumes = map[string]*api.VolumeRequest{"v": &request}
	}}
}

func (j draft) atMost(count int) { *j.group.Count = min(*j.group.Count, count) }

func (j draft) addSibling() {
	sibling := rig.Service("", j.between(1, 2), 200, 256).TaskGroups[0]
	sibling.Name = new("sibling")
	j.AddTaskGroup(sibling)
}

func (j draft) addLifecycleTasks() {
	for i, lifecycle := range []api.TaskLifecycle{
		{Hook: "prestart"},
		{Hook: "prestart", Sidecar: true},
		{Hook: "poststart"},
		{Hook: "poststop"},
	} {
		task := rig.Service("", 1, oneOf(j.dice, 50, 400), oneOf(j.dice, 64, 256, 900)).TaskGroups[0].Tasks[0]
		task.Name = fmt.Sprint("extra", i)
		task.Lifecycle = &lifecycle
		j.group.AddTask(task)
	}
}

func (j draft) addDevice(name string, constraints ...*api.Constraint) {
	j.atMost(3)
	j.task.Resources.Devices = []*api.RequestedDevice{
		{Name: name, Count: new(oneOf[uint64](j.dice, 1, 1, 2)), Constraints: constraints},
	}
}

var features = []feature{
	constraint("${attr."+rig.AttrZone+"}", "=", "us-east-1a"),
	{name: "cores", add: func(j draft) {
		j.atMost(3)
		j.task.Resources.CPU = nil
		j.task.Resources.Cores = new(j.between(1, 2))
	}},
	ports("static port", api.NetworkResource{ReservedPorts: []api.Port{{Label: "p", Value: 8080}}}),
	constraint("${meta.rack}", "!=", "r0"),
	volume("host volume", 4, api.VolumeRequest{Type: "host", Source: "shared"}),
	{name: "distinct_hosts", add: func(j draft) { j.group.Constrain(api.NewConstraint("", "distinct_hosts", "true")) }},
	constraint("${meta.generation}", ">=", "9"),
	{name: "device", add: func(j draft) { j.addDevice(oneOf(j.dice, "gpu", "nvidia/gpu", "nvidia/gpu/t4")) }},
	{name: "lifecycles", add: draft.addLifecycleTasks},
	constraint("${meta.tainted}", "is_not_set", ""),
	{
		name: "datacenters",
		add:  func(j draft) { j.Datacenters = oneOf(j.dice, []string{"dc*"}, []string{"dc1", "edge"}) },
	},
	ports("dynamic ports", api.NetworkResource{DynamicPorts: []api.Port{{Label: "a"}, {Label: "b"}, {Label: "c"}}}),
	{name: "spread", add: func(j draft) { j.AddSpread(api.NewSpread("${attr."+rig.AttrZone+"}", 100, nil)) }},

	constraint("${meta.rack}", "regexp", "[1-4]$"),
	volume("CSI volume", 3, api.VolumeRequest{
		Type:           "csi",
		Source:         "disk",
		PerAlloc:       true,
		AccessMode:     "single-node-writer",
		AttachmentMode: "file-system",
	}),
	{
		name: "disk",
		add:  func(j draft) { j.group.EphemeralDisk = &api.EphemeralDisk{SizeMB: new(oneOf(j.dice, 6000, 15_000))} },
	},
	constraint("${meta.release}", "version", ">= 1.3, < 2"),
	{name: "distinct_property", add: func(j draft) {
		j.atMost(4)
		j.group.Constrain(api.NewConstraint("${meta.rack}", "distinct_property", ""))
	}},
	ports("host network", api.NetworkResource{
		ReservedPorts: []api.Port{{Label: "p", Value: 443, HostNetwork: "public"}},
	}),
	constraint("${meta.tags}", "set_contains", "fast,ssd"),
	{name: "driver", add: func(j draft) { j.task.Driver = "docker" }},
	{name: "all node pools", add: func(j draft) { j.NodePool = new(api.NodePoolAll) }},
	constraint("${meta.generation}", "<", "11"),
	volume("read-only host volume", 4, api.VolumeRequest{Type: "host", Source: "shared", ReadOnly: true}),
	{name: "affinity", add: func(j draft) { j.AddAffinity(api.NewAffinity("${meta.rack}", "=", "r1", 80)) }},
	{name: "memory_max", add: func(j draft) { j.task.Resources.MemoryMaxMB = new(30_000) }},

	constraint("${meta.release}", "semver", ">= 1.10.0"),
	{
		name: "device constraint",
		add:  func(j draft) { j.addDevice("gpu", api.NewConstraint("${device.attr.memory}", ">=", "16 GiB")) },
	},
	ports("bridge", api.NetworkResource{Mode: "bridge", DynamicPorts: []api.Port{{Label: "p"}}}),
	constraint("${meta.tags}", "set_contains_any", "big,huge"),
	{name: "distinct_hosts of a job", add: func(j draft) {
		j.atMost(3)
		j.addSibling()
		j.Constrain(api.NewConstraint("", "distinct_hosts", "true"))
	}},
	volume("per_alloc host volume", 2, api.VolumeRequest{Type: "host", Source: "shard", PerAlloc: true}),
	constraint("${meta.tainted}", "is_set", ""),
	{name: "distinct_property of a job", add: func(j draft) {
		j.atMost(4)
		j.addSibling()
		j.Constrain(api.NewConstraint("${attr."+rig.AttrZone+"}", "distinct_property", "3"))
	}},
	ports("interpolated host network", api.NetworkResource{
		DynamicPorts: []api.Port{{Label: "p", HostNetwork: "${meta.net}"}},
	}),
	{name: "ignore_collision", since: "1.9", add: func(j draft) {
		j.group.Networks = []*api.NetworkResource{
			{ReservedPorts: []api.Port{{Label: "p", Value: 9000, IgnoreCollision: true}}},
		}
	}},
	{name: "secrets", since: "1.11", add: func(j draft) {
		j.task.Resources.SecretsMB = new(100)
		j.task.Secrets = []*api.Secret{{Name: "key", Provider: "safe", Path: "key"}}
	}},
	{name: "other namespace", add: func(j draft) { j.Namespace = new(otherNamespace) }},
	{
		name: "sticky disk",
		add:  func(j draft) { j.group.EphemeralDisk = &api.EphemeralDisk{Sticky: new(true), Migrate: new(true)} },
	},
}
