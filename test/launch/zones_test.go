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

func (s *scene) addSubnet(zone string) {
	s.EC2.PutSubnet(fakeec2.Subnet{ID: secondSubnet, Zone: zone})
	s.set("aws_subnet_ids", strings.Join(s.EC2.SubnetIDs(), ","))
}

func TestAnEmptyPoolIsReadyAndGrowsIntoDifferentZones(t *testing.T) {
	s := newScene(t)
	assert.Equal(t, 0, s.plugin.WaitReady(s.policy))
	s.HoldBack(everyInstance)

	s.scale(2)

	assert.Equal(t, []int{1, 1, 0}, s.EC2.Tally())
	booting := s.status()
	assert.EqualValues(t, 2, booting.Count)
	assert.False(t, booting.Ready)
	s.Join(s.EC2.Live()...)
	s.settleAt(1, 1, 0)
}

func TestIgnoringInitKeepsABootingPoolReady(t *testing.T) {
	s := newScene(t, "node_filter_ignore_init", "true")
	s.HoldBack(everyInstance)

	s.scale(2)

	assert.True(t, s.status().Ready)
}

func TestNewInstancesGoToTheEmptiestZones(t *testing.T) {
	s := newScene(t)
	s.Populate(7, 2, 0)

	s.scale(17)

	assert.Equal(t, []int{7, 5, 5}, s.EC2.Tally())
	assert.Len(t, s.fleets(), 2)
	s.settleAt(7, 5, 5)
}

func TestScaleOutBalancesZonesAndNotSubnets(t *testing.T) {
	s := newScene(t)
	s.addSubnet(zoneA)
	s.Populate(3, 1, 0)

	s.scale(7)

	assert.Equal(t, []int{3, 2, 2}, s.EC2.Tally())
}

func TestScaleInBalancesZonesAndNotSubnets(t *testing.T) {
	s := newScene(t)
	s.addSubnet(zoneA)
	s.Populate(2, 2, 1)
	s.Add(fakeec2.Instance{Subnet: secondSubnet, Template: fakeec2.TemplateName, Tags: map[string]string{cloud.TagPool: rig.PoolName}})

	s.scale(3)

	s.settleAt(1, 1, 1)
}

func TestAZoneThatIsNotAvailableGetsNoLaunch(t *testing.T) {
	s := newScene(t)
	s.EC2.SetZoneState(zoneC, "impaired")

	s.scale(4)

	assert.Equal(t, []int{2, 2, 0}, s.EC2.Tally())
	assert.Empty(t, s.fleets(fakeec2.SubnetC))
	s.logs(zoneC, "impaired")
}

func TestScaleOutAvoidsAZoneWhoseInstancesDoNotJoin(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 2, 0)
	s.HoldBack(inZoneC)
	s.scale(5)
	require.Equal(t, []int{2, 2, 1}, s.EC2.Tally())
	s.age(pastBootWait)
	s.plugin.WaitReady(s.policy)

	s.scale(7)

	assert.Equal(t, []int{3, 3, 1}, s.EC2.Tally())
	s.logs(zoneC, "not-joining")
}

func TestRebalancingDrainsNothingForAZoneWhoseInstancesDoNotJoin(t *testing.T) {
	s := newScene(t, "zone_rebalance", "true", "node_join_timeout", joinTimeout.String())
	s.Populate(2, 2, 0)
	s.HoldBack(inZoneC)
	peak := s.trackPeak()

	s.plugin.Until(s.policy, "the successor in zone c to be given up", func(status *sdk.TargetStatus) bool {
		require.EqualValues(t, 4, status.Count)
		require.Equal(t, []int{2, 2, 0}, s.ReadyTally())
		return inZoneC(s.newest()) && !s.newest().Live()
	})

	s.holdsAt(4, aWhile)
	assert.Equal(t, []int{2, 2, 0}, s.ReadyTally())
	assert.Equal(t, 5, peak())
}
