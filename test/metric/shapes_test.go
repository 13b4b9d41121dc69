package metric_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// These tests are about what a new node is expected to offer.

func csiRequest(source string, perAlloc bool) *api.VolumeRequest {
	return &api.VolumeRequest{
		Type:           "csi",
		Source:         source,
		PerAlloc:       perAlloc,
		AccessMode:     "single-node-writer",
		AttachmentMode: "file-system",
	}
}

func addMember(p *rig.Pool, instanceType string, tags ...string) {
	p.Add(fakeec2.Instance{
		Zone: p.EC2.Zones()[0], Type: instanceType, Template: fakeec2.TemplateName,
		Tags: rig.With(map[string]string{cloud.TagPool: rig.PoolName}, tags...),
	})
}

func TestANodeThatJoinedWithoutItsGPUDoesNotStandForAll(t *testing.T) {
	p := newWorldWith(t, func(i fakeec2.Instance, node *rig.NodeSpec) {
		if i.Tags["faulty"] != "" {
			node.Edit = nil
		}
	}).Manage("aws_instance_types", "g4dn.xlarge", "node_idle_time", "0")
	addMember(p, "g4dn.xlarge", "faulty", "yes")
	require.Zero(t, p.Evaluate())
	waitLive(t, p.World, 0)
	p.Set("node_idle_time", "1h")
	job := rig.Batch("train", 3, 100, 100)
	job.TaskGroups[0].Tasks[0].Resources.Devices = []*api.RequestedDevice{{Name: "nvidia/gpu"}}
	p.Submit(job)

	assert.Equal(t, 1, p.Evaluate())
	p.WaitRunning("train", 1)
	assert.Equal(t, 3, p.Evaluate())
	p.WaitRunning("train", 3)
}

func TestAVolumeWhosePluginRunsNowhereGetsOneNodeInItsZone(t *testing.T) {
	for name, registerPlugin := range map[string]func(*rig.Pool, func()){
		"the plugin's job has never had a node": func(p *rig.Pool, registerVolume func()) {
			p.Submit(rig.VolumePlugin())
			registerVolume()
		},
		"the last node was drained, and the plugin's job cannot be seen": func(p *rig.Pool, registerVolume func()) {
			last := p.Populate(1)[0]
			registerVolume()
			last.Edit = nil // A drain stops the plugin, which then leaves the node's fingerprint.
			last.Register()
			p.EC2.Terminate(last.InstanceID)
			p.EC2.Settle()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newWorldWith(t, rig.ServeVolumes).Manage("node_idle_time", "1h")
			registerPlugin(p, func() { p.RegisterVolume("disk", p.EC2.Zones()[2]) })
			volume, _, err := p.API.CSIVolumes().Info("disk", nil)
			require.NoError(t, err)
			require.False(t, volume.Schedulable)
			job := rig.Service("db", 1, 100, 100)
			job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": csiRequest("disk", false)}
			p.Submit(job)

			assert.Equal(t, 1, p.Evaluate())

			p.WaitRunning("db", 1)
			assert.Equal(t, []int{0, 0, 1}, p.EC2.Tally())
		})
	}
}

func TestWorkGetsTheTypeWhoseInstanceStoreHoldsItsDisk(t *testing.T) {
	p := newWorld(t).Manage("aws_instance_types", "m5d.large,m5d.xlarge", "node_idle_time", "1h")
	addMember(p, "m5d.large")
	job := rig.Batch("sort", 2, 100, 100)
	job.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{SizeMB: new(100_000)}
	p.Submit(job)

	assert.Equal(t, 3, p.Evaluate())

	p.WaitRunning("sort", 2)
	assert.Equal(t, []string{"m5d.large", "m5d.xlarge", "m5d.xlarge"}, types(p.EC2.Instances()))
}

func TestWorkThatInsistsOnOnDemandGetsItInAPoolThatPrefersSpot(t *testing.T) {
	p := newWorld(t).Manage("aws_capacity_types", "spot,on-demand", "node_idle_time", "1h")
	p.Submit(rig.Batch("etl", 1, 100, 100))
	p.Evaluate()
	p.WaitRunning("etl", 1)
	onDemand := api.NewConstraint("${attr."+rig.AttrLifeCycle+"}", "=", "on-demand")
	p.Submit(rig.Service("db", 1, 100, 100).Constrain(onDemand))

	assert.Equal(t, 2, p.Evaluate())

	p.WaitRunning("db", 1)
	assert.Equal(t, []string{"spot", "on-demand"}, []string{p.EC2.Instances()[0].Market, p.Newest().Market})
}
