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
	p := newPool(t)
	p.EC2.AddTemplate("staging", fakeec2.DefaultTemplateData())
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Template == "staging" })
	for _, tags := range []map[string]string{
		{cloud.TagPool: rig.PoolName, cloud.TagLaunch: "theirs", cloud.TagCluster: "0badc0de"},
		{
			cloud.TagPool:    rig.PoolName,
			cloud.TagLaunch:  "theirs",
			cloud.TagNode:    "their-node",
			cloud.TagOrdinal: "0",
			cloud.TagCluster: "0badc0de",
		},
	} {
		p.Add(fakeec2.Instance{Zone: zoneA, Template: "staging", Tags: tags})
	}
	p.Age(pastJoinTimeout)
	theirs := p.EC2.Live()

	assert.Equal(t, 0, p.Plugin.WaitReady(p.Target))
	p.ScaleNow(3)
	assert.Equal(t, []int{3, 1, 1}, p.EC2.Tally())
	p.Until("our instances to join", func() bool { return p.Status().Ready })
	p.ScaleNow(0)
	p.Until("our instances to end", func() bool { return len(p.EC2.Live()) <= len(theirs) })

	p.HoldsAt(0, aWhile)
	assert.Equal(t, theirs, p.EC2.Live())
	p.UntilLogged("other-cluster", theirs[0].ID)
}

func TestPointedAtTheWrongClusterThePluginChangesNothing(t *testing.T) {
	p := newPool(t)
	p.ScaleNow(3)
	p.Until("the instances to be marked as joined", func() bool {
		return !slices.ContainsFunc(p.EC2.Live(), func(i fakeec2.Instance) bool { return i.Tags[cloud.TagNode] == "" })
	})
	p.Plugin.Kill()
	p.Age(pastJoinTimeout)
	p.EC2.ResetCalls()
	wrong := rig.StartNomad(t, rig.NomadOptions{})
	wrong.Play(rig.NodeSpec{Class: rig.NodeClass, InstanceID: "i-0123456789abcdef0", Zone: zoneA})

	p.Plugin = p.StartPlugin("nomad_address", wrong.Addr)
	p.Set("min_count", "5", "node_join_timeout", "1s")

	p.Watch(aWhile, func(status *sdk.TargetStatus) { require.False(t, status.Ready) })
	assert.ErrorContains(t, p.TryScaleNow(1), "nomad_address")
	assert.ErrorContains(t, p.TryScaleNow(9), "nomad_address")
	p.UntilLogged("wrong-cluster")
	assert.Empty(t, p.EC2.Writes())
	assert.Empty(t, wrong.Draining())
}

func TestPoolsInTwoRegionsShareAClusterAndScaleAlone(t *testing.T) {
	east := newPool(t, "datacenter", rig.Datacenter, "node_purge", "true")
	westEC2 := fakeec2.Start(fakeec2.Options{Region: "us-west-2"})
	t.Cleanup(westEC2.Close)
	west := rig.StartPlugin(t, rig.PluginOptions{
		Env:    westEC2.Env(),
		Config: east.PluginConfig("aws_region", "us-west-2"),
	})
	westPolicy := rig.With(east.Target, "datacenter", "west")

	east.ScaleNow(3)
	require.NoError(t, west.ScaleTo(2, westPolicy))
	for _, i := range westEC2.Live() {
		east.Play(rig.NodeSpec{Class: rig.NodeClass, Datacenter: "west", InstanceID: i.ID, Zone: i.Zone})
	}
	east.SettleAt(1, 1, 1)
	require.Equal(t, 2, west.WaitReady(westPolicy))

	east.ScaleNow(0)
	east.Until("the eastern nodes to be purged", func() bool { return len(east.Nodes()) <= 2 })
	for _, node := range east.Nodes() {
		assert.Equal(t, "west eligible", node.Datacenter+" "+node.SchedulingEligibility)
	}
	assert.Equal(t, 2, west.WaitReady(westPolicy))

	east.ScaleNow(1)
	require.NoError(t, west.ScaleTo(1, westPolicy))
	west.Until(westPolicy, "a western instance to end", func(*sdk.TargetStatus) bool {
		return len(westEC2.Live()) == 1
	})
	east.SettleAt(1, 0, 0)
}

func TestAnInstanceThatJoinedAnotherClusterFromItsOwnVersionOfTheTemplateIsNotDestroyed(t *testing.T) {
	p := newPool(t, "node_join_timeout", joinTimeout.String())
	p.Populate(1, 1, 1)
	theirVersion := p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Version == theirVersion })
	p.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Version: theirVersion, Tags: map[string]string{
		cloud.TagPool: rig.PoolName, cloud.TagLaunch: "theirs", cloud.TagNode: "their-node",
	}})
	theirs := p.Newest().ID

	p.Watch(joinTimeout+aWhile, func(*sdk.TargetStatus) { require.True(t, p.IsLive(theirs)) })
}
