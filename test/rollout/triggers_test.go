package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestWithNoKeySetNoHealthyNodeIsDisturbed(t *testing.T) {
	p := newPool(t, 4, 0, 0)
	p.AddOld(fakeec2.Instance{Subnet: fakeec2.SubnetA})
	p.NewVersion()
	p.EC2.Backdate(p.Old[0].InstanceID, 1000*time.Hour)
	p.EC2.SetEvents(p.Old[1].InstanceID, fakeec2.Event{Code: "system-reboot", NotBefore: time.Now().Add(time.Minute)})
	p.Set("aws_instance_types", "c7g.large", "aws_capacity_types", "spot", "aws_subnet_ids", fakeec2.SubnetB)

	p.Steadily("the events to be read", func() bool { return len(p.EC2.Calls("DescribeInstanceStatus")) > 1 })
	p.StopsAt(0)
	p.AssertUntouched(p.Old...)
}

func TestEachKindOfDriftIsReplacedAndAnAllowedFallbackIsNot(t *testing.T) {
	p := newPool(t)
	const droppedSubnet = "subnet-0dddddddddddddddd"
	p.EC2.PutSubnet(fakeec2.Subnet{ID: droppedSubnet, Zone: p.EC2.Zones()[0]})
	p.EC2.AddTemplate("other", fakeec2.DefaultTemplateData())
	p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	like := func(change func(*fakeec2.Instance)) *rig.Client {
		instance := fakeec2.Instance{
			Template: fakeec2.TemplateName,
			Version:  1,
			Type:     "m5.large",
			Market:   fakeec2.Spot,
			Subnet:   fakeec2.SubnetA,
		}
		change(&instance)
		return p.AddOld(instance)
	}
	otherTemplate := like(func(i *fakeec2.Instance) { i.Template = "other" })
	noTemplate := like(func(i *fakeec2.Instance) {
		i.Template = ""
		i.Version = 0
	})
	otherVersion := like(func(i *fakeec2.Instance) { i.Version = 2 })
	otherType := like(func(i *fakeec2.Instance) { i.Type = "t3.small" })
	otherSubnet := like(func(i *fakeec2.Instance) { i.Subnet = droppedSubnet })
	drifted := map[*rig.Client]string{
		otherTemplate: "it has lt-",
		noTemplate:    "it has none",
		otherVersion:  "it runs template version 2, and $Default is now 1",
		otherType:     "it has t3.small, and aws_instance_types is m5.large",
		otherSubnet:   "it has " + droppedSubnet,
	}
	secondType := like(func(i *fakeec2.Instance) { i.Type = "m6i.large" })
	secondMarket := like(func(i *fakeec2.Instance) { i.Market = fakeec2.OnDemand })
	p.Set(
		"replace_drifted", "true",
		"max_surge", "100%",
		"aws_instance_types", "m5.large,m6i.large",
		"aws_capacity_types", "spot,on-demand",
	)

	p.Replaces(p.Old[:len(drifted)]...)
	for node, why := range drifted {
		p.SteadilyLogs("draining node", node.InstanceID, "reason=drifted", why)
	}
	p.StopsAt(len(drifted))
	p.AssertUntouched(secondType, secondMarket)

	p.Set("aws_capacity_types", "spot")
	p.Replaces(secondMarket)
	p.SteadilyLogs("draining node", secondMarket.InstanceID, "it has on-demand, and aws_capacity_types is spot")
	p.AssertNoHarm(len(drifted))
}

func TestAMovedLatestCountsAndAPinnedVersionDoesNot(t *testing.T) {
	p := newPool(t, 1)
	p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	for _, version := range []string{"$Default", "1"} {
		p.Set("replace_drifted", "true", "aws_launch_template_version", version)
		p.StopsAt(0)
	}

	p.Set("aws_launch_template_version", "$Latest")
	p.Replaces(p.Old...)
	second := p.EC2.Live()[0]
	require.EqualValues(t, 2, second.Version)
	p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	p.Replaces(p.Client(second.ID))
	assert.EqualValues(t, 3, p.EC2.Live()[0].Version)
	p.AssertNoHarm(1)
}

func TestChangedTagsAreUpdatedInPlace(t *testing.T) {
	p := newPool(t)
	p.Set("replace_drifted", "true", "aws_tags", "team=search")
	p.Scale(2)

	p.Set("aws_tags", "team=ads,tier=gold")
	p.Until("the new tags", func() bool {
		return !slices.ContainsFunc(p.EC2.Live(), func(i fakeec2.Instance) bool {
			return i.Tags["team"] != "ads" || i.Tags["tier"] != "gold"
		})
	})
	for _, instance := range p.EC2.Live() {
		assert.Equal(t, "ads", p.EC2.VolumeTags(instance.Volumes[0])["team"])
	}
	p.StopsAt(0)
}

func TestOnlyInstancesPastTheMaxAgeAreReplaced(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.Fill()
	p.EC2.Backdate(p.Old[0].InstanceID, 25*time.Hour)
	p.EC2.Backdate(p.Old[1].InstanceID, 23*time.Hour)
	p.Set("node_max_age", "24h")

	p.Replaces(p.Old[0])
	p.SteadilyLogs("draining node", "reason=max-age")
	p.StopsAt(1)
	p.AssertUntouched(p.Old[1:]...)
	p.AssertNoHarm(1)
}

func TestTheRetireTagReplacesANodeEvenOneThatAnOperatorHolds(t *testing.T) {
	p := newPool(t, 2, 2, 1)
	serving, cordoned, emptied, draining, bystander := p.Old[0], p.Old[1], p.Old[2], p.Old[3], p.Old[4]
	cordoned.Host(rig.Service("web", 1, 100, 500))
	draining.Host(rig.Batch("report", 1, 100, 500))
	cordoned.SetEligible(false)
	emptied.Drain()
	draining.Drain()
	p.Set("max_surge", "4")
	p.StopsAt(0)

	for _, node := range p.Old[:4] {
		p.Retire(node)
	}
	p.Steadily("the retired nodes to go", func() bool {
		return !slices.ContainsFunc([]*rig.Client{serving, cordoned, emptied}, p.Alive)
	})
	p.Launches(4)
	p.Look()
	require.True(t, p.Alive(draining), "its batch work still runs")
	p.Finish(rig.OfJob("report"))
	p.Replaces(draining)
	p.WaitTally(2, 2, 1)
	p.AssertUntouched(bystander)
	assert.Empty(t, p.Harmed())
}

func TestRebalancingEvensTheZonesAndThenStops(t *testing.T) {
	p := newPool(t, 5, 1, 0)
	p.Fill()
	p.Set("zone_rebalance", "true", "max_surge", "2")

	p.Steadily("even zones", func() bool { return slices.Equal(p.EC2.Tally(), []int{2, 2, 2}) })
	p.StopsAt(3)
	p.AssertNoHarm(2)

	// Zones that differ by one are as even as they can be.
	p.Scale(7)
	p.StopsAt(3)
}

func TestRebalancingAvoidsAZoneThatRefusesLaunches(t *testing.T) {
	p := newPool(t, 5, 1, 0)
	p.EC2.Refuse(fakeec2.Where{Zone: p.EC2.Zones()[2]}, "InsufficientInstanceCapacity")
	p.Set("zone_rebalance", "true")

	p.Steadily("the other zones to be even", func() bool { return slices.Equal(p.EC2.Tally(), []int{3, 3, 0}) })
	p.StopsAt(2)
	assert.Len(t, p.Plugin.Log.Lines("EC2 refused a launch"), 1)
	p.AssertNoHarm(1)
}

func TestAZoneWhoseInstancesNeverJoinIsAvoidedAndCostsNoNode(t *testing.T) {
	p := newPool(t, 2, 2, 0)
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Zone == p.EC2.Zones()[2] })
	p.Set("zone_rebalance", "true", "node_join_timeout", "2s")

	p.SteadilyLogs("terminated instance", "reason=successor-failed")
	p.SteadilyLogs("reason=not-joining", p.EC2.Zones()[2])
	p.StopsAt(1)
	p.AssertUntouched(p.Old...)

	p.Scale(6)
	p.WaitTally(3, 3, 0)
	p.StopsAt(1)
}
