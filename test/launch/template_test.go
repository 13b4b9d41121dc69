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
	p := newPool(t, "aws_launch_template", "custom", "aws_tags", "team=platform,note=a <b> & c")
	p.EC2.AddTemplate("custom", fakeec2.TemplateData{
		Image: "ami-1", Type: "m5.large",
		Interfaces: []fakeec2.Interface{{SecurityGroups: []string{"sg-1", "sg-2"}}},
		Tags:       map[string]map[string]string{"instance": {"team": "data", "cost": "42"}},
	})

	p.ScaleNow(3)

	var subnets []string
	for _, instance := range p.EC2.Live() {
		subnets = append(subnets, instance.Subnet)
		ours := map[string]string{cloud.TagPool: rig.PoolName, "team": "platform", "note": "a <b> & c"}
		assert.Equal(t, []string{"sg-1", "sg-2"}, instance.SecurityGroups)
		assert.Equal(t, "42", instance.Tags["cost"])
		assert.Subset(t, instance.Tags, ours)
		assert.Subset(t, p.EC2.VolumeTags(instance.Volumes[0]), ours)
	}
	assert.ElementsMatch(t, p.EC2.SubnetIDs(), subnets)
}

func TestOneActionLaunchesOneVersionThoughTheDefaultMoves(t *testing.T) {
	p := newPool(t)
	next := p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	p.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, Before: func(fakeec2.Call) {
		p.EC2.SetDefaultVersion(fakeec2.TemplateName, next)
	}})

	p.ScaleNow(6)

	require.Len(t, p.EC2.Live(), 6)
	for _, instance := range p.EC2.Live() {
		assert.EqualValues(t, 1, instance.Version)
	}
	p.SettleAt(3, 3, 0)
	p.ScaleNow(7)
	assert.Equal(t, next, p.Newest().Version)
}

func TestWhatCannotWorkIsRefusedWithItsCauseBeforeAnyLaunch(t *testing.T) {
	p := newPool(t)
	for name, data := range map[string]fakeec2.TemplateData{
		"pinned":    {Image: "ami-1", Type: "m5.large", Interfaces: []fakeec2.Interface{{Subnet: fakeec2.SubnetA}}},
		"placed":    {Image: "ami-1", Type: "m5.large", Zone: zoneA},
		"market":    {Image: "ami-1", Type: "m5.large", Spot: true},
		"protected": {Image: "ami-1", Type: "m5.large", DisableAPITermination: true},
		"sleepy":    {Image: "ami-1", Type: "m5.large", Hibernation: true},
		"typeless":  {Image: "ami-1"},
	} {
		p.EC2.AddTemplate(name, data)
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
		p.Target = p.Policy(pairs...)
		assert.ErrorContains(t, p.TryScaleNow(3), cause)
	}
	assert.Empty(t, p.EC2.Writes())
}

func TestAPoolWhoseTemplateIsDeletedCannotGrowButCanShrink(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 1, 1)
	p.SettleAt(2, 1, 1)

	p.EC2.DeleteTemplate(fakeec2.TemplateName)

	assert.Equal(t, 4, p.Plugin.WaitReady(p.Target))
	assert.ErrorContains(t, p.TryScaleNow(5), "aws_launch_template")
	p.ScaleNow(3)
	p.SettleAt(1, 1, 1)
}

func TestAFlawOfOneMarketLeavesTheOther(t *testing.T) {
	p := newPool(t, "aws_launch_template", "sleepy", "aws_capacity_types", "spot,on-demand")
	p.EC2.AddTemplate("sleepy", fakeec2.TemplateData{Image: "ami-1", Type: "m5.large", Hibernation: true})

	p.ScaleNow(1)

	assert.Equal(t, fakeec2.OnDemand, p.Newest().Market)
	assert.Len(t, p.Fleets(), 1)
	p.UntilLogged("Hibernation")
}
