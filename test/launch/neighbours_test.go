package launch_test

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAnotherClustersPoolOfTheSameNameIsReportedAndUntouched(t *testing.T) {
	s := newScene(t)
	s.EC2.AddTemplate("staging", fakeec2.DefaultTemplateData())
	s.HoldBack(func(i fakeec2.Instance) bool { return i.Template == "staging" })
	for _, tags := range []map[string]string{
		{cloud.TagPool: rig.PoolName, cloud.TagLaunch: "theirs"},
		{cloud.TagPool: rig.PoolName, cloud.TagLaunch: "theirs", cloud.TagNode: "their-node", cloud.TagOrdinal: "0"},
	} {
		s.Add(fakeec2.Instance{Zone: zoneA, Template: "staging", Tags: tags})
	}
	s.age(pastJoinTimeout)
	theirs := s.EC2.Live()

	assert.Equal(t, 0, s.plugin.WaitReady(s.policy))
	s.scale(3)
	assert.Equal(t, []int{3, 1, 1}, s.EC2.Tally())
	s.until("our instances to join", func() bool { return s.status().Ready })
	s.scale(0)
	s.until("our instances to end", func() bool { return len(s.EC2.Live()) <= len(theirs) })

	s.holdsAt(0, aWhile)
	assert.Equal(t, theirs, s.EC2.Live())
	s.logs("other-cluster", theirs[0].ID)
}

func TestPointedAtTheWrongClusterThePluginChangesNothing(t *testing.T) {
	s := newScene(t)
	s.scale(3)
	s.until("the instances to be marked as joined", func() bool {
		return !slices.ContainsFunc(s.EC2.Live(), func(i fakeec2.Instance) bool { return i.Tags[cloud.TagNode] == "" })
	})
	s.plugin.Kill()
	s.age(pastJoinTimeout)
	s.EC2.ResetCalls()
	wrong := rig.StartNomad(t, rig.NomadOptions{})
	wrong.Play(rig.NodeSpec{Class: rig.NodeClass, InstanceID: "i-0123456789abcdef0", Zone: zoneA})

	s.plugin = s.StartPlugin("nomad_address", wrong.Addr)
	s.set("min_count", "5", "node_join_timeout", "1s")

	s.watch(aWhile, func(status *sdk.TargetStatus) { require.False(t, status.Ready) })
	assert.ErrorContains(t, s.try(0), "nomad_address")
	assert.ErrorContains(t, s.try(9), "nomad_address")
	s.logs("wrong-cluster")
	assert.Empty(t, s.EC2.Writes())
	assert.Empty(t, wrong.Draining())
}

func TestPoolsInTwoRegionsShareAClusterAndScaleAlone(t *testing.T) {
	east := newScene(t, "datacenter", rig.Datacenter, "node_purge", "true")
	westEC2 := fakeec2.Start(fakeec2.Options{Region: "us-west-2"})
	t.Cleanup(westEC2.Close)
	west := rig.StartPlugin(t, rig.PluginOptions{Env: westEC2.Env(), Config: east.PluginConfig("aws_region", "us-west-2")})
	westPolicy := rig.With(east.policy, "datacenter", "west")

	east.scale(3)
	require.NoError(t, west.ScaleTo(2, westPolicy))
	for _, i := range westEC2.Live() {
		east.Play(rig.NodeSpec{Class: rig.NodeClass, Datacenter: "west", InstanceID: i.ID, Zone: i.Zone})
	}
	east.settleAt(1, 1, 1)
	require.Equal(t, 2, west.WaitReady(westPolicy))

	east.scale(0)
	east.until("the eastern nodes to be purged", func() bool { return len(east.Nodes()) <= 2 })
	for _, node := range east.Nodes() {
		assert.Equal(t, "west eligible", node.Datacenter+" "+node.SchedulingEligibility)
	}
	assert.Equal(t, 2, west.WaitReady(westPolicy))

	east.scale(1)
	require.NoError(t, west.ScaleTo(1, westPolicy))
	west.Until(westPolicy, "a western instance to end", func(*sdk.TargetStatus) bool { return len(westEC2.Live()) == 1 })
	east.settleAt(1, 0, 0)
}

func TestAnInstanceThatJoinedAnotherClusterFromItsOwnVersionOfTheTemplateIsNotDestroyed(t *testing.T) {
	s := newScene(t, "node_join_timeout", joinTimeout.String())
	s.Populate(1, 1, 1)
	theirVersion := s.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	s.HoldBack(func(i fakeec2.Instance) bool { return i.Version == theirVersion })
	s.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Version: theirVersion, Tags: map[string]string{
		cloud.TagPool: rig.PoolName, cloud.TagLaunch: "theirs", cloud.TagNode: "their-node",
	}})
	theirs := s.newest().ID

	s.watch(joinTimeout+aWhile, func(*sdk.TargetStatus) { require.True(t, s.isLive(theirs)) })
}
