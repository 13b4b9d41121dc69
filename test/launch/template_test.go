package launch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAnInstanceKeepsItsTemplatesGroupsAndTagsInTheChosenSubnet(t *testing.T) {
	s := newScene(t, "aws_launch_template", "custom", "aws_tags", "team=platform,note=a <b> & c")
	s.EC2.AddTemplate("custom", fakeec2.TemplateData{
		Image: "ami-1", Type: "m5.large",
		Interfaces: []fakeec2.Interface{{SecurityGroups: []string{"sg-1", "sg-2"}}},
		Tags:       map[string]map[string]string{"instance": {"team": "data", "cost": "42"}},
	})

	s.scale(3)

	var subnets []string
	for _, instance := range s.EC2.Live() {
		subnets = append(subnets, instance.Subnet)
		ours := map[string]string{cloud.TagPool: rig.PoolName, "team": "platform", "note": "a <b> & c"}
		assert.Equal(t, []string{"sg-1", "sg-2"}, instance.SecurityGroups)
		assert.Equal(t, "42", instance.Tags["cost"])
		assert.Subset(t, instance.Tags, ours)
		assert.Subset(t, s.EC2.VolumeTags(instance.Volumes[0]), ours)
	}
	assert.ElementsMatch(t, s.EC2.SubnetIDs(), subnets)
}

func TestOneActionLaunchesOneVersionThoughTheDefaultMoves(t *testing.T) {
	s := newScene(t)
	next := s.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	s.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)
	s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, Before: func(fakeec2.Call) {
		s.EC2.SetDefaultVersion(fakeec2.TemplateName, next)
	}})

	s.scale(6)

	require.Len(t, s.EC2.Live(), 6)
	for _, instance := range s.EC2.Live() {
		assert.EqualValues(t, 1, instance.Version)
	}
	s.settleAt(3, 3, 0)
	s.scale(7)
	assert.Equal(t, next, s.newest().Version)
}

func TestWhatCannotWorkIsRefusedWithItsCauseBeforeAnyLaunch(t *testing.T) {
	s := newScene(t)
	for name, data := range map[string]fakeec2.TemplateData{
		"pinned":    {Image: "ami-1", Type: "m5.large", Interfaces: []fakeec2.Interface{{Subnet: fakeec2.SubnetA}}},
		"placed":    {Image: "ami-1", Type: "m5.large", Zone: zoneA},
		"market":    {Image: "ami-1", Type: "m5.large", Spot: true},
		"protected": {Image: "ami-1", Type: "m5.large", DisableAPITermination: true},
		"sleepy":    {Image: "ami-1", Type: "m5.large", Hibernation: true},
		"typeless":  {Image: "ami-1"},
	} {
		s.EC2.AddTemplate(name, data)
	}

	for cause, pairs := range map[string][]string{
		"SubnetId":              {"aws_launch_template", "pinned"},
		"Placement":             {"aws_launch_template", "placed"},
		"InstanceMarketOptions": {"aws_launch_template", "market"},
		"DisableApiTermination": {"aws_launch_template", "protected"},
		"Hibernation":           {"aws_launch_template", "sleepy", "aws_capacity_types", "spot"},
		"aws_instance_types":    {"aws_launch_template", "typeless"},
		"absent":                {"aws_launch_template", "absent"},
		"version 9":             {"aws_launch_template_version", "9"},
		secondSubnet:            {"aws_subnet_ids", fakeec2.SubnetA + "," + secondSubnet},
	} {
		s.policy = s.Policy(pairs...)
		assert.ErrorContains(t, s.try(3), cause)
	}
	assert.Empty(t, s.EC2.Writes())
}

func TestAPoolWhoseTemplateIsDeletedCannotGrowButCanShrink(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 1, 1)
	s.settleAt(2, 1, 1)

	s.EC2.DeleteTemplate(fakeec2.TemplateName)

	assert.Equal(t, 4, s.plugin.WaitReady(s.policy))
	assert.ErrorContains(t, s.try(5), "aws_launch_template")
	s.scale(3)
	s.settleAt(1, 1, 1)
}

func TestAFlawOfOneMarketLeavesTheOther(t *testing.T) {
	s := newScene(t, "aws_launch_template", "sleepy", "aws_capacity_types", "spot,on-demand")
	s.EC2.AddTemplate("sleepy", fakeec2.TemplateData{Image: "ami-1", Type: "m5.large", Hibernation: true})

	s.scale(1)

	assert.Equal(t, fakeec2.OnDemand, s.newest().Market)
	assert.Len(t, s.fleets(), 1)
	s.logs("Hibernation")
}
