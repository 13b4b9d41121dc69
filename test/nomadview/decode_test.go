package nomadview

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

// equipped returns a node that offers one of everything.
func equipped() rig.NodeSpec {
	attributes := map[string]string{"plugins.secrets.vault9.version": "1.0.0"}
	for _, plugin := range []string{"bridge", "firewall", "host-local", "loopback", "portmap"} {
		attributes["plugins.cni.version."+plugin] = "1.5.0"
	}
	return rig.NodeSpec{
		Name: "equipped", Datacenter: "east", Class: "big", Pool: "gpu", InstanceID: "i-1", Zone: "us-east-1a",
		Meta:       map[string]string{nomad.ProtectedMeta: "true"},
		Attributes: attributes,
		Edit: func(node rig.Body) {
			node["NodeMaxAllocs"] = 50
			node.At("Drivers")["docker"] = rig.Body{"Detected": true, "Healthy": false}
			node["HostVolumes"] = rig.Body{"certs": rig.Body{"Name": "certs", "Path": "/certs", "ReadOnly": true}}
			node["CSINodePlugins"] = rig.Body{"ebs": rig.Body{"PluginID": "ebs", "Healthy": true, "NodeInfo": rig.Body{
				"ID": "i-1", "MaxVolumes": 25, "AccessibleTopology": rig.Body{"Segments": rig.Body{"zone": "a"}},
			}}}
			node["ReservedResources"] = rig.Body{
				"Cpu":    rig.Body{"CpuShares": 1000, "ReservedCpuCores": []uint16{3}},
				"Memory": rig.Body{"MemoryMB": 192}, "Disk": rig.Body{"DiskMB": 1000},
				"Networks": rig.Body{"ReservedHostPorts": "22,8000-8080"},
			}
			has := node.At("NodeResources")
			has["MinDynamicPort"] = 25000
			has["MaxDynamicPort"] = 25000
			has["Networks"] = []rig.Body{
				{"Mode": "host", "Device": "eth0", "IP": "10.0.0.1", "CIDR": "10.0.0.1/32", "MBits": 1000},
				{"Mode": "bridge"},
			}
			has["NodeNetworks"] = []rig.Body{{"Mode": "host", "Device": "eth0", "Addresses": []rig.Body{
				{"Family": "ipv4", "Alias": "default", "Address": "10.0.0.1"},
				{"Family": "ipv4", "Alias": "public", "Address": "10.0.0.2", "ReservedPorts": "443"},
			}}}
			has["Devices"] = []rig.Body{{
				"Vendor": "nvidia", "Type": "gpu", "Name": "t4",
				"Instances": []rig.Body{{"ID": "g0", "Healthy": true}, {"ID": "g1"}},
				"Attributes": rig.Body{
					"memory": rig.Body{"Int": 16, "Unit": "GiB"},
					"driver": rig.Body{"String": "535.1"},
					"ecc":    rig.Body{"Bool": true},
				},
			}}
		},
	}
}

func TestNodeIsDecoded(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	client := w.Play(equipped())
	n := w.node(client.ID)

	assert.Equal(t, []string{"equipped", "east", "big", "gpu"}, []string{n.Name, n.Datacenter, n.Class, n.Pool})
	attributes := []string{n.Attribute(nomad.AttrInstanceID), n.Attribute(nomad.AttrZone)}
	assert.Equal(t, []string{"i-1", "us-east-1a"}, attributes)
	assert.Equal(t, client.Node().CreateIndex, n.CreateIndex)
	assert.True(t, n.TakesWork())
	assert.True(t, n.Protected)
	assert.Zero(t, n.Drain)

	reserved := []nomad.PortRange{{First: 22, Last: 22}, {First: 8000, Last: 8080}}
	want := nomad.Capacity{
		Allocatable: nomad.Resources{CPU: 3000, MemoryMB: 8000, DiskMB: 99_000},
		Reserved:    nomad.Resources{CPU: 1000, MemoryMB: 192, DiskMB: 1000},
		Cores:       []int{0, 1, 2}, CoreMHz: 1000,
		Drivers: []string{"raw_exec"}, NetworkModes: []string{"host", "bridge"},
		Addresses: []nomad.Address{
			{IP: "10.0.0.1", Alias: "default", Reserved: reserved},
			{
				IP:       "10.0.0.2",
				Alias:    "public",
				Reserved: append([]nomad.PortRange{{First: 443, Last: 443}}, reserved...),
			},
		},
		DynamicPorts: nomad.PortRange{First: 25000, Last: 25000},
		Devices: []nomad.DeviceGroup{{
			Vendor: "nvidia", Type: "gpu", Name: "t4", Healthy: []string{"g0"}, Unhealthy: []string{"g1"},
			Attributes: map[string]string{"memory": "16 GiB", "driver": "535.1", "ecc": "true"},
		}},
		HostVolumes: []nomad.HostVolume{{Name: "certs", Path: "/certs", ReadOnly: true}},
		CSIPlugins: []nomad.CSIPlugin{
			{ID: "ebs", Healthy: true, MaxVolumes: 25, Topology: nomad.Topology{"zone": "a"}},
		},
	}
	if w.AtLeast("1.10.2") {
		want.MaxAllocs = 50
	}
	assert.Equal(t, want, n.Capacity)

	client.Down()
	n = w.node(client.ID)
	assert.Equal(t, nomad.NodeDown, n.Status)
	assert.WithinDuration(t, time.Now(), n.StatusSince, rig.Patience)
}

// demanding returns a job that asks for one of everything that the equipped node has.
func demanding() *api.Job {
	job := rig.Service("db", 1, 0, 1000)
	job.NodePool = new("gpu")
	job.Datacenters = []string{"ea*"}
	job.Meta = map[string]string{nomad.ProtectedMeta: "true"}
	job.Constrain(api.NewConstraint("${node.class}", "=", "big"))
	job.AddAffinity(api.NewAffinity("${node.class}", "=", "big", 50))

	group := job.TaskGroups[0]
	group.Constrain(api.NewConstraint("", "distinct_hosts", "true"))
	group.EphemeralDisk = &api.EphemeralDisk{SizeMB: new(500), Sticky: new(true), Migrate: new(true)}
	group.Networks = []*api.NetworkResource{{
		Mode:          "bridge",
		ReservedPorts: []api.Port{{Label: "sql", Value: 5432, HostNetwork: "public"}},
		DynamicPorts:  []api.Port{{Label: "admin"}},
	}}
	group.Volumes = map[string]*api.VolumeRequest{
		"a": {Type: "host", Source: "certs", ReadOnly: true},
		"b": {
			Type:           "csi",
			Source:         "data",
			PerAlloc:       true,
			AccessMode:     "single-node-writer",
			AttachmentMode: "file-system",
		},
	}
	task := group.Tasks[0]
	task.Constrain(api.NewConstraint("${attr.cpu.arch}", "!=", "arm64"))
	task.Resources.CPU = nil
	task.Resources.Cores = new(2)
	task.Resources.Devices = []*api.RequestedDevice{{
		Name:        "nvidia/gpu",
		Count:       new(uint64(1)),
		Constraints: []*api.Constraint{api.NewConstraint("${device.attr.memory}", ">", "8 GiB")},
	}}
	for name, lifecycle := range map[string]*api.TaskLifecycle{
		"init":  {Hook: "prestart"},
		"proxy": {Hook: "prestart", Sidecar: true},
		"warm":  {Hook: "poststart"},
		"tidy":  {Hook: "poststop"},
	} {
		extra := rig.Service("", 1, 100, 200).TaskGroups[0].Tasks[0]
		extra.Name = name
		extra.Lifecycle = lifecycle
		group.AddTask(extra)
	}
	return job
}

// registerVolume adds the CSI volume that the demanding job needs.
func (w *watched) registerVolume() {
	// The api package's own call expects a reply, which Nomad 1.6 does not send.
	_, err := w.API.Raw().Write("/v1/volume/csi/data", api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{{
		ID: "data[0]", Name: "data", ExternalID: "vol-1", PluginID: "ebs",
		RequestedCapabilities: []*api.CSIVolumeCapability{
			{AccessMode: "single-node-writer", AttachmentMode: "file-system"},
		},
		RequestedTopologies: &api.CSITopologyRequest{
			Required: []*api.CSITopology{{Segments: map[string]string{"zone": "a"}}},
		},
	}}}, nil, nil)
	require.NoError(w.t, err)
}

func TestWorkIsDecoded(t *testing.T) {
	w := watch(t, rig.NomadOptions{Algorithm: api.SchedulerAlgorithmSpread})
	client := w.Play(equipped())
	w.registerVolume()
	w.Submit(demanding())
	require.Zero(t, w.Queued())
	w.WaitRunning("db", 1)
	id := w.Allocs()[0].ID
	require.NoError(t, w.RPC("CSIVolume.Claim", "", rig.Body{
		"Namespace": "default", "VolumeID": "data[0]", "AllocationID": id, "NodeID": client.ID,
		"Claim": 1, "AccessMode": "single-node-writer", "AttachmentMode": "file-system",
	}))
	work := w.work()

	assert.True(t, work.Spread)
	assert.Empty(t, work.Hidden)
	assert.Empty(t, work.Queued)
	assert.Equal(t, []*nomad.CSIVolume{{
		Namespace: "default", ID: "data[0]", Plugin: "ebs", Schedulable: true, AccessMode: "single-node-writer",
		Topologies: []nomad.Topology{{"zone": "a"}}, Writers: []string{id},
	}}, work.CSIVolumes)

	require.Len(t, work.Allocs, 1)
	alloc := work.Allocs[0]
	assert.WithinDuration(t, time.Now(), alloc.Modified, rig.Patience)
	assert.Len(t, alloc.Cores, 2)
	assert.Equal(t, &nomad.Alloc{
		ID: id, Name: "db.main[0]", Node: client.ID, Group: mainGroup("db"), JobType: nomad.Service,
		Status: nomad.AllocRunning, Health: nomad.Healthy, Created: alloc.Created, Modified: alloc.Modified,
		Uses:  nomad.Resources{CPU: 2200, MemoryMB: 1400, DiskMB: 500},
		Cores: alloc.Cores, Devices: []string{"g0"},
		Ports: []nomad.BoundPort{{IP: "10.0.0.2", Port: 5432}, {IP: "10.0.0.1", Port: 25000}},
	}, alloc)

	stored, _, err := w.API.Jobs().Info("db", nil)
	require.NoError(t, err)
	job := work.Jobs[alloc.Group.Job]
	assert.Equal(t, &nomad.Job{
		ID: alloc.Group.Job, Type: nomad.Service, Datacenters: []string{"ea*"}, NodePool: "gpu", Groups: job.Groups,
		Constraints: []nomad.Constraint{{Left: "${node.class}", Operator: "=", Right: "big"}},
		CreateIndex: *stored.CreateIndex, Priority: 50,
	}, job)
	assertDemandingGroup(t, work.Group(alloc.Group))
}

func assertDemandingGroup(t *testing.T, group *nomad.TaskGroup) {
	t.Helper()
	// Nomad adds constraints of its own, which differ between versions.
	assert.Subset(t, group.Constraints, []nomad.Constraint{
		{Operator: "distinct_hosts", Right: "true"}, {Left: "${attr.cpu.arch}", Operator: "!=", Right: "arm64"},
	})
	extra := func(phase nomad.Phase) nomad.Task {
		return nomad.Task{Driver: "raw_exec", Phase: phase, CPU: 100, MemoryMB: 200}
	}
	assert.ElementsMatch(t, []nomad.Task{
		{Driver: "raw_exec", Cores: 2, MemoryMB: 1000, Devices: []nomad.DeviceRequest{{
			Name:        "nvidia/gpu",
			Count:       1,
			Constraints: []nomad.Constraint{{Left: "${device.attr.memory}", Operator: ">", Right: "8 GiB"}},
		}}},
		extra(nomad.Prestart), extra(nomad.PrestartSidecar), extra(nomad.Main), extra(nomad.Poststop),
	}, group.Tasks)
	assert.Equal(t, &nomad.TaskGroup{
		Name:        "main",
		Count:       1,
		Constraints: group.Constraints,
		Tasks:       group.Tasks,
		DiskMB:      500,
		NetworkMode: "bridge",
		Ports:       []nomad.Port{{Static: 5432, HostNetwork: "public"}, {HostNetwork: "default"}},
		Volumes: []nomad.VolumeRequest{
			{Source: "certs", ReadOnly: true},
			{
				CSI:      true,
				Source:   "data",
				PerAlloc: true,
				Mode:     nomad.VolumeMode{Access: "single-node-writer", Attachment: "file-system"},
			},
		},
		HasAffinityOrSpread: true,
		MigrateMaxParallel:  1,
		MinHealthyTime:      time.Second,
		HealthyDeadline:     5 * time.Minute,
		MigratesDisk:        true,
	}, group)
}

func TestNewerJobFieldsAreDecoded(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	if !w.AtLeast("1.11") {
		t.Skip("this Nomad has no secret blocks")
	}
	w.Play(equipped())
	job := rig.Service("new", 1, 100, 100)
	job.NodePool = new("gpu")
	job.TaskGroups[0].Networks = []*api.NetworkResource{
		{ReservedPorts: []api.Port{{Label: "p", Value: 80, IgnoreCollision: true}}},
	}
	task := job.TaskGroups[0].Tasks[0]
	task.Resources.SecretsMB = new(20)
	task.Secrets = []*api.Secret{{Name: "key", Provider: "vault9", Path: "a/b"}}
	task.CSIPluginConfig = &api.TaskCSIPluginConfig{ID: "efs", Type: api.CSIPluginTypeController}
	w.Run(job)

	work := w.work()
	group := work.Group(mainGroup("new"))
	wantTask := nomad.Task{Driver: "raw_exec", CPU: 100, MemoryMB: 120, SecretProviders: []string{"vault9"}}
	assert.Equal(t, []nomad.Task{wantTask}, group.Tasks)
	assert.Equal(t, []nomad.Port{{Static: 80, HostNetwork: "default", IgnoreCollision: true}}, group.Ports)
	assert.True(t, group.StoragePlugin)
	assert.Equal(t, 120, work.Allocs[0].Uses.MemoryMB)
}

func TestRealClientIsDecoded(t *testing.T) {
	w := watch(t, rig.NomadOptions{Dev: true, ACL: true})
	rig.Wait(t, "the agent's own client", func() bool {
		return len(w.Nodes()) == 1 && w.Nodes()[0].Status == api.NodeStatusReady
	})
	id := w.Nodes()[0].ID
	n := w.node(id)
	assert.Positive(t, n.CoreMHz)
	assert.Positive(t, min(n.Allocatable.CPU, n.Allocatable.MemoryMB, n.Allocatable.DiskMB))
	assert.Contains(t, n.NetworkModes, "host")
	assert.Contains(t, n.Addresses, nomad.Address{IP: "127.0.0.1", Alias: "default"})
	if !w.AtLeast("1.10") {
		return
	}

	mode := nomad.VolumeMode{Access: "single-node-single-writer", Attachment: "file-system"}
	made, _, err := w.API.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{
		Name: "scratch", PluginID: "mkdir", NodeID: id,
		RequestedCapabilities: []*api.HostVolumeCapability{
			{AccessMode: "single-node-single-writer", AttachmentMode: "file-system"},
		},
	}}, nil)
	require.NoError(t, err)
	rig.Wait(t, "the volume", func() bool {
		volumes := w.work().DynamicVolumes
		return len(volumes) == 1 && volumes[0].Ready
	})
	wantVolume := &nomad.DynamicVolume{
		Namespace: "default",
		ID:        made.Volume.ID,
		Ready:     true,
		Modes:     []nomad.VolumeMode{mode},
	}
	assert.Equal(t, wantVolume, w.work().DynamicVolumes[0])
	wantOffered := []nomad.HostVolume{{Name: "scratch", Path: made.Volume.HostPath, ID: made.Volume.ID}}
	assert.Equal(t, wantOffered, w.node(id).HostVolumes)
	assert.Empty(t, w.as(t, w.NewToken("without", nodeWrite+readAll)).work().DynamicVolumes)
	with := w.NewToken("with", nodeWrite+`namespace "*" { capabilities = ["read-job", "host-volume-read"] }`)
	assert.Equal(t, w.work().DynamicVolumes, w.as(t, with).work().DynamicVolumes)

	job := rig.Service("sticky", 1, 10, 16)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{
		"v": {Type: "host", Source: "scratch", Sticky: true, AccessMode: mode.Access, AttachmentMode: mode.Attachment},
	}
	job.Constrain(api.NewConstraint("${node.class}", "=", "none"))
	w.Submit(job)
	wantRequests := []nomad.VolumeRequest{{Source: "scratch", Sticky: true, Mode: mode}}
	assert.Equal(t, wantRequests, w.work().Group(mainGroup("sticky")).Volumes)
}
