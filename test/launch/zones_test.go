package launch_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const secondSubnet = "subnet-0dddddddddddddddd"

func addSubnet(p *rig.Pool, zone string) {
	p.EC2.PutSubnet(fakeec2.Subnet{ID: secondSubnet, Zone: zone})
	p.Set("aws_subnet_ids", strings.Join(p.EC2.SubnetIDs(), ","))
}

func TestAnEmptyPoolIsReadyAndGrowsIntoDifferentZones(t *testing.T) {
	p := newPool(t)
	assert.Equal(t, 0, p.Plugin.WaitReady(p.Target))
	p.HoldBack(everyInstance)

	p.ScaleNow(2)

	assert.Equal(t, []int{1, 1, 0}, p.EC2.Tally())
	booting := p.Status()
	assert.EqualValues(t, 2, booting.Count)
	assert.False(t, booting.Ready)
	p.Join(p.EC2.Live()...)
	p.SettleAt(1, 1, 0)
}

func TestIgnoringInitKeepsABootingPoolReady(t *testing.T) {
	p := newPool(t, "node_filter_ignore_init", "true")
	p.HoldBack(everyInstance)

	p.ScaleNow(2)

	assert.True(t, p.Status().Ready)
}

func TestNewInstancesGoToTheEmptiestZones(t *testing.T) {
	p := newPool(t)
	p.Populate(7, 2, 0)

	p.ScaleNow(22)

	assert.Equal(t, []int{8, 7, 7}, p.EC2.Tally())
	assert.Len(t, p.Fleets(), 3, "a large wave takes one request for each zone")
	p.SettleAt(8, 7, 7)
}

func TestScaleOutBalancesZonesAndNotSubnets(t *testing.T) {
	p := newPool(t)
	addSubnet(p, zoneA)
	p.Populate(3, 1, 0)

	p.ScaleNow(7)

	assert.Equal(t, []int{3, 2, 2}, p.EC2.Tally())
}

func TestScaleInBalancesZonesAndNotSubnets(t *testing.T) {
	p := newPool(t)
	addSubnet(p, zoneA)
	p.Populate(2, 2, 1)
	p.Add(fakeec2.Instance{
		Subnet:   secondSubnet,
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName},
	})

	p.ScaleNow(3)

	p.SettleAt(1, 1, 1)
}

func TestAZoneThatIsNotAvailableGetsNoLaunch(t *testing.T) {
	p := newPool(t)
	p.EC2.SetZoneState(zoneC, "impaired")

	p.ScaleNow(4)

	assert.Equal(t, []int{2, 2, 0}, p.EC2.Tally())
	assert.Empty(t, p.Fleets(fakeec2.SubnetC))
	p.UntilLogged(zoneC, "impaired")
}

func TestScaleOutAvoidsAZoneWhoseInstancesDoNotJoin(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 2, 0)
	p.HoldBack(inZoneC)
	p.ScaleNow(5)
	require.Equal(t, []int{2, 2, 1}, p.EC2.Tally())
	p.Age(pastBootWait)
	p.Plugin.WaitReady(p.Target)

	p.ScaleNow(7)

	assert.Equal(t, []int{3, 3, 1}, p.EC2.Tally())
	p.UntilLogged(zoneC, "not-joining")
}

func TestRebalancingDrainsNothingForAZoneWhoseInstancesDoNotJoin(t *testing.T) {
	p := newPool(t, "zone_rebalance", "true", "node_join_timeout", joinTimeout.String())
	p.Populate(2, 2, 0)
	p.HoldBack(inZoneC)
	p.TrackPeak()

	p.Plugin.Until(p.Target, "the successor in zone c to be given up", func(status *sdk.TargetStatus) bool {
		require.EqualValues(t, 4, status.Count)
		require.Equal(t, []int{2, 2, 0}, p.ReadyTally())
		return inZoneC(p.Newest()) && !p.Newest().Live()
	})

	p.HoldsAt(4, aWhile)
	assert.Equal(t, []int{2, 2, 0}, p.ReadyTally())
	assert.Equal(t, 5, p.Peak())
}
