package rig_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestPlayedClientsFollowTheRealScheduler(t *testing.T) {
	t.Parallel()
	n := rig.StartNomad(t, rig.NomadOptions{ACL: true, TLS: true, Algorithm: api.SchedulerAlgorithmSpread})
	first := n.Play(rig.NodeSpec{InstanceID: "i-1", Zone: "us-east-1a", Edit: func(node rig.Body) {
		node.At("ReservedResources", "Memory")["MemoryMB"] = 192
	}})
	require.Equal(t, "us-east-1a", first.Node().Attributes[rig.AttrZone])

	n.Submit(rig.Service("web", 3, 100, 4001))
	n.WaitRunning("web", 1)
	require.Equal(t, 2, n.Queued(), "the reserved memory leaves room for one")
	n.Run(rig.Service("web", 1, 100, 4001))

	second := n.Play(rig.NodeSpec{})
	stop := n.Misbehave(rig.SlowToStop, rig.OnNode(first.ID))
	start := n.Misbehave(rig.StaysPending, rig.OfJob("web"))
	_, err := n.API.Nodes().UpdateDrain(first.ID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	require.NoError(t, err)
	rig.Wait(t, "a replacement", func() bool { return len(n.Allocs(rig.OnNode(second.ID))) == 1 })
	require.Empty(t, n.Allocs(rig.OnNode(second.ID), rig.Running))
	start()
	rig.Wait(t, "the replacement to start", func() bool {
		return len(n.Allocs(rig.OnNode(second.ID), rig.Running)) == 1
	})
	require.Len(t, n.Allocs(rig.OnNode(first.ID), rig.Running), 1)
	stop()
	n.WaitRunning("web", 1)

	n.Run(rig.Batch("report", 2, 100, 100))
	n.Finish(rig.OfJob("report"))
	require.Empty(t, n.Allocs(rig.OfJob("report"), rig.Running))

	second.Down()
	n.WaitRunning("web", 0)
	second.Up()
	n.WaitRunning("web", 1)
}

func TestADisconnectedClientComesBackWithItsWork(t *testing.T) {
	t.Parallel()
	n := rig.StartNomad(t, rig.NomadOptions{})
	client := n.Play(rig.NodeSpec{})
	job := rig.Service("web", 1, 100, 100)
	job.TaskGroups[0].Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Hour)}
	if !n.AtLeast("1.8") {
		job.TaskGroups[0].MaxClientDisconnect = new(time.Hour) //nolint:staticcheck // Older servers know no other.
	}
	n.Run(job)
	before := n.Allocs()[0].ID

	client.Disconnect()
	n.WaitRunning("web", 0)
	client.Up()
	n.WaitRunning("web", 1)
	require.Equal(t, before, n.Allocs(rig.Running)[0].ID)
}
