package scalein_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestTerminationWaitsForATaskThatOutlivesItsDrain(t *testing.T) {
	p, nodes := newPool(t, 1)
	p.Play(rig.NodeSpec{})
	job := service("web", 500)
	job.TaskGroups[0].Tasks[0].KillTimeout = new(10 * time.Minute)
	job.TaskGroups[0].ShutdownDelay = new(time.Minute)
	nodes[0].Host(job)
	release := slowDrains(p)
	p.Set("node_drain_deadline", "1s")

	p.Scale(0)
	waitDrainComplete(t, nodes[0])
	p.UntilLogged("removal is waiting", "reason=tasks-stopping", "web.main[0]")
	p.Look()
	require.True(t, p.Alive(nodes[0]))

	release()
	p.UntilGone(nodes[0])
	p.AssertWhole()
}

func TestTasksGetTheirStopTimeAfterADrainThatAnOperatorProlonged(t *testing.T) {
	p, nodes := newPool(t, 2)
	node := nodes[0]
	node.Host(service("web", 500))
	release := slowDrains(p)
	// The plugin's deadline passed an hour ago, and the operator's passes now.
	began := time.Now().Add(-75 * time.Minute)
	marker := nomad.Marker{
		Pool:     lo.Ternary(rig.InGroups(), "asg*", "") + rig.PoolName,
		Instance: node.InstanceID,
		Reason:   "surplus",
		Started:  began,
		Deadline: began.Add(15 * time.Minute),
	}
	drain := &api.DrainOptions{DrainSpec: &api.DrainSpec{Deadline: time.Second}, Meta: marker.Meta()}
	_, err := p.API.Nodes().UpdateDrainOpts(node.ID, drain, nil)
	require.NoError(t, err)
	waitDrainComplete(t, node)

	p.Look()
	require.True(t, p.Alive(node))
	release()
	p.UntilGone(node)
	p.AssertWhole()
}

func TestTerminationWaitsForSystemJobsUnlessTheyAreIgnored(t *testing.T) {
	p, nodes := newPool(t, 2)
	p.Run(rig.System("logs", 100, 64))
	release := slowDrains(p)

	p.Scale(1)
	first := drained(nodes)[0]
	p.UntilLogged("removal is waiting", "reason=tasks-stopping", "logs")
	p.Look()
	require.True(t, p.Alive(first))

	p.Set("node_drain_ignore_system_jobs", "true")
	p.Scale(0)
	p.Until("the second node to go", func() bool { return len(p.EC2.Live()) == 1 })
	assert.True(t, p.Alive(first), "a removal keeps the terms that it began with")
	release()
	p.UntilGone(first)
}

func TestTerminationWaitsForACSIVolumeToBeReleased(t *testing.T) {
	p, nodes := newPoolIn(t, rig.WorldOptions{Node: func(instance fakeec2.Instance, node *rig.NodeSpec) {
		node.Edit = func(body rig.Body) {
			info := rig.Body{"ID": instance.ID, "MaxVolumes": 25}
			body["CSINodePlugins"] = rig.Body{"efs": rig.Body{"PluginID": "efs", "Healthy": true, "NodeInfo": info}}
		}
	}}, 2)
	const access, attachment = "multi-node-multi-writer", "file-system"
	_, err := p.API.Raw().Write("/v1/volume/csi/data", api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{{
		ID: "data", Name: "data", ExternalID: "fs-1", PluginID: "efs",
		RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: access, AttachmentMode: attachment}},
	}}}, nil, nil)
	require.NoError(t, err)
	job := service("db", 500)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{
		"data": {Type: "csi", Source: "data", AccessMode: access, AttachmentMode: attachment},
	}
	node := nodes[0]
	node.Host(job)
	alloc := p.Allocs()[0].ID
	claim := func(mode, state int) {
		require.NoError(t, p.RPC("CSIVolume.Claim", "", rig.Body{
			"Namespace": "default", "VolumeID": "data", "AllocationID": alloc, "NodeID": node.ID,
			"Claim": mode, "State": state, "AccessMode": access, "AttachmentMode": attachment,
		}))
	}
	// These are Nomad's numbers for the mode and the state of a claim.
	const (
		write   = 1
		collect = 2

		taken       = 0
		readyToFree = 3
	)
	claim(write, taken)
	p.Set("node_selector_strategy", "oldest_create_index")

	p.Scale(1)
	p.UntilLogged("removal is waiting", "reason=volume-claimed", "data")
	waitDrainComplete(t, node)
	p.Look()
	require.True(t, p.Alive(node))

	claim(collect, readyToFree)
	p.UntilGone(node)
}

func TestTerminationWaitsForAMigratingDisk(t *testing.T) {
	p, nodes := newPool(t, 1)
	p.Play(rig.NodeSpec{})
	job := service("db", 500)
	job.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Migrate: new(true), Sticky: new(true)}
	nodes[0].Host(job)
	release := p.Misbehave(rig.StaysPending)

	p.Scale(0)
	p.UntilLogged("removal is waiting", "reason=disk-migrating")
	waitDrainComplete(t, nodes[0])
	p.Look()
	require.True(t, p.Alive(nodes[0]))

	release()
	p.UntilGone(nodes[0])
}

func TestScaleOutTakesDrainsBackBeforeItLaunches(t *testing.T) {
	p, nodes := newPool(t, 2, 2, 1)
	loadEach(nodes, 500)
	slowDrains(p)

	p.Scale(3)
	require.Len(t, p.Draining(), 2)
	require.Equal(t, 3, p.Count())
	p.Scale(3)
	require.Len(t, drained(nodes), 2)

	p.Scale(6)
	assert.Empty(t, p.Draining())
	p.WaitTally(2, 2, 2)
	assert.Len(t, p.EC2.Instances(), 6)
	assert.Equal(t, 6, p.Count())
}

func TestANodeThatWasTakenBackCanGoAgainAtOnce(t *testing.T) {
	p, nodes := newPool(t, 2)
	loadEach(nodes, 500)
	release := slowDrains(p)
	p.Set("node_selector_strategy", "oldest_create_index", "node_drain_deadline", "1s")
	p.Scale(1)
	// The meta of a drain that has ended is frozen, which is the harder case.
	waitDrainComplete(t, nodes[0])

	p.Scale(2)
	require.True(t, nodes[0].TakesWork())
	release()
	p.Scale(1)
	p.UntilGone(nodes[0])
	assert.Len(t, p.EC2.Instances(), 2)
	p.AssertWhole()
}

func TestAFurtherScaleInWaitsUntilMovingWorkHasLanded(t *testing.T) {
	p, nodes := newPool(t, 3)
	nodes[0].Host(rig.Service("web", 2, 100, 500))
	// The second allocation moves only once the first one's replacement is healthy.
	release := p.Misbehave(rig.StaysPending)
	p.Set("node_selector_strategy", "oldest_create_index")

	p.Scale(2)
	assert.Contains(t, p.HeldBack(1), "work-moving")
	requireDrained(t, nodes, nodes[0])

	release()
	p.UntilGone(nodes[0])
	p.Scale(1)
	p.UntilGone(nodes[1])
	p.AssertWhole()
}

func TestRemovalsOutlastALostNodeAndAnOutageEachOnItsOwn(t *testing.T) {
	p, nodes := newPool(t, 3)
	p.Play(rig.NodeSpec{})
	loadEach(nodes, 500)
	lost, quick, slow := nodes[0], nodes[1], nodes[2]
	p.Misbehave(rig.SlowToStop, rig.OnNode(lost.ID))
	releaseQuick := p.Misbehave(rig.SlowToStop, rig.OnNode(quick.ID))
	releaseSlow := p.Misbehave(rig.SlowToStop, rig.OnNode(slow.ID))
	p.Scale(0)
	// If a node is lost before Nomad's drainer has acted, the drainer can overlook the jobs of the other nodes.
	rig.Wait(t, "the work to move", func() bool { return len(p.Allocs()) == 6 })

	lift := p.Proxy.Fail("")
	lost.Down()
	releaseQuick()
	p.UntilLogged("upkeep failed, and is tried again")
	p.UntilLogged("cannot read the pool", "504")
	status, err := p.Plugin.Status(p.Target)
	require.NoError(t, err)
	assert.False(t, status.Ready)
	assert.Zero(t, terminations(p))

	lift()
	p.UntilGone(lost, quick)
	assert.True(t, p.Alive(slow))
	releaseSlow()
	p.UntilGone(slow)
}

func TestRemovalsFinishWithNoFurtherCall(t *testing.T) {
	p, nodes := newPool(t, 2)
	loadEach(nodes, 500)
	release := slowDrains(p)
	p.Set("node_purge", "true")
	p.Scale(1)
	release()
	rig.Wait(t, "the node to be purged", func() bool { return len(p.Nodes()) == 1 })
	assert.Len(t, p.EC2.Live(), 1)
}

func TestANodeIsPurgedOnlyIfAskedAndOnceItsInstanceIsGone(t *testing.T) {
	p, nodes := newPool(t, 3)
	listed := func(c *rig.Client) bool {
		return slices.ContainsFunc(p.Nodes(), func(node *api.NodeListStub) bool { return node.ID == c.ID })
	}
	p.Set("node_selector_strategy", "oldest_create_index")
	p.Scale(2)
	p.UntilGone(nodes[0])

	p.EC2.SetTransitionTimes(0, 2*time.Second)
	p.Set("node_purge", "true")
	p.Scale(1)
	p.Until("the second node to be purged", func() bool { return !listed(nodes[1]) })
	assert.Equal(t, fakeec2.Terminated, p.EC2.Instance(nodes[1].InstanceID).State)
	assert.True(t, listed(nodes[0]))
}
