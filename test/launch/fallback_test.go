package launch_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
)

func TestAZoneWithoutCapacityIsMadeUpForAndNotAskedAgain(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 2, 0)
	s.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)

	s.scale(10)
	assert.Equal(t, []int{5, 5, 0}, s.EC2.Tally())
	s.settleAt(5, 5, 0)
	s.scale(12)

	assert.Equal(t, []int{6, 6, 0}, s.EC2.Tally())
	assert.Len(t, s.fleets(fakeec2.SubnetC), 1)
}

func TestAZoneWhereEC2ItselfFailsDoesNotStopTheOthers(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 2, 0)
	s.EC2.Refuse(fakeec2.Where{Zone: zoneC}, "InternalError")

	s.scale(6)

	s.settleAt(3, 3, 0)
}

func TestAZoneWhoseLaunchesGetNoAnswerIsTriedLast(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 2, 0)
	lift := s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Code: "InternalError"})
	s.scale(5)
	lift()

	s.scale(7)

	// The launch in c is sent again and now works, but c gets none of the new ones.
	assert.Equal(t, []int{3, 3, 1}, s.EC2.Tally())
}

func TestAPartialLaunchIsKeptAndTheRestGoesElsewhere(t *testing.T) {
	s := newScene(t)
	s.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 1)

	s.scale(9)

	assert.Equal(t, []int{4, 4, 1}, s.EC2.Tally())
}

func TestOneScaleCallFallsBackUntilAnInstanceLaunches(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*scene)
		logged  string
		want    fakeec2.Where
	}{
		"to the next market before the next zone": {
			func(s *scene) {
				s.set("aws_capacity_types", "spot,on-demand")
				s.EC2.SetCapacity(fakeec2.Where{Zone: zoneC, Market: fakeec2.Spot}, 0)
			},
			"InsufficientInstanceCapacity", fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m5.large", Market: fakeec2.OnDemand},
		},
		"to on-demand when the account may not use spot": {
			func(s *scene) {
				s.set("aws_capacity_types", "spot,on-demand")
				s.EC2.Refuse(fakeec2.Where{Market: fakeec2.Spot}, "AuthFailure.ServiceLinkedRoleCreationNotPermitted")
			},
			"ServiceLinkedRoleCreationNotPermitted", fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m5.large", Market: fakeec2.OnDemand},
		},
		"to the next type when the zone does not sell the first": {
			func(s *scene) {
				s.set("aws_instance_types", "c7i.large,m6i.large")
				s.EC2.Withdraw(zoneC, "c7i.large")
			},
			"InvalidFleetConfiguration", fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to another family when one is at its quota": {
			func(s *scene) {
				s.set("aws_instance_types", "c7i.large,m6i.large")
				s.EC2.SetQuota(fakeec2.Where{Type: "c7i.large"}, 0)
			},
			"VcpuLimitExceeded", fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to a type that EC2 left untried": {
			func(s *scene) {
				s.set("aws_instance_types", "c5.large,m5.large,r5.large,t3.large,m6i.large")
				for _, full := range []string{"c5.large", "m5.large", "r5.large", "t3.large"} {
					s.EC2.SetCapacity(fakeec2.Where{Type: full}, 0)
				}
			},
			"t3.large", fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to the next subnet before the next market": {
			func(s *scene) {
				s.addSubnet(zoneC)
				s.set("aws_capacity_types", "spot,on-demand")
				s.EC2.SetAddresses(fakeec2.SubnetC, 0)
			},
			"InsufficientFreeAddressesInSubnet", fakeec2.Where{Subnet: secondSubnet, Type: "m5.large", Market: fakeec2.Spot},
		},
		"to the next zone when the only subnet is full": {
			func(s *scene) { s.EC2.SetAddresses(fakeec2.SubnetC, 0) },
			"InsufficientFreeAddressesInSubnet", fakeec2.Where{Subnet: fakeec2.SubnetA, Type: "m5.large", Market: fakeec2.OnDemand},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.Populate(1, 1, 0)
			c.arrange(s)

			s.scale(3)

			require.Len(t, s.EC2.Live(), 3)
			got := s.newest()
			assert.Equal(t, c.want, fakeec2.Where{Subnet: got.Subnet, Type: got.Type, Market: got.Market})
			s.logs(c.logged)
		})
	}
}

func TestAQuotaKeepsWhatLaunchedAndSaysHowManyOfHowMany(t *testing.T) {
	s := newScene(t)
	s.Populate(1, 1, 0)
	s.EC2.SetQuota(fakeec2.Where{}, 3)

	err := s.try(5)

	assert.ErrorContains(t, err, "1 of 3")
	assert.ErrorContains(t, err, "VcpuLimitExceeded")
	assert.Len(t, s.EC2.Live(), 3)
	assert.LessOrEqual(t, len(s.fleets()), 3, "another zone cannot help with a quota")
	assert.Equal(t, 3, s.plugin.WaitReady(s.policy))
}

func TestAShortfallGivesTheCodeOfEveryRefusal(t *testing.T) {
	s := newScene(t)
	s.EC2.SetCapacity(fakeec2.Where{Zone: zoneA}, 2)
	s.EC2.SetAddresses(fakeec2.SubnetB, 0)
	s.EC2.Withdraw(zoneC, "")

	err := s.try(6)

	for _, part := range []string{"2 of 6", "InsufficientInstanceCapacity", "InsufficientFreeAddressesInSubnet", "InvalidFleetConfiguration"} {
		assert.ErrorContains(t, err, part)
	}
	s.settleAt(2, 0, 0)
}

func TestAFaultThatNoFallbackCanMendStopsTheLaunch(t *testing.T) {
	t.Parallel()
	for code, arrange := range map[string]func(*fakeec2.Server){
		"UnauthorizedOperation": func(ec2 *fakeec2.Server) { ec2.Deny("CreateFleet") },
		"InvalidAMIID.NotFound": func(ec2 *fakeec2.Server) { ec2.Refuse(fakeec2.Where{}, "InvalidAMIID.NotFound") },
	} {
		t.Run(code, func(t *testing.T) {
			s := newScene(t, "aws_capacity_types", "spot,on-demand", "aws_instance_types", "c5.large,m5.large")
			arrange(s.EC2)

			err := s.try(1)

			assert.ErrorContains(t, err, code)
			assert.Len(t, s.fleets(), 1)
			assert.Equal(t, 0, s.plugin.WaitReady(s.policy))
		})
	}
}

func TestThrottlingIsWaitedOutAndShunsNothing(t *testing.T) {
	s := newScene(t, "aws_capacity_types", "spot,on-demand")
	lift := s.EC2.Refuse(fakeec2.Where{}, "RequestLimitExceeded")
	s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, After: func(fakeec2.Call) { lift() }})

	s.scale(3)

	calls := s.fleets()
	require.Len(t, calls, 4)
	assert.Greater(t, calls[1].At.Sub(calls[0].At), 400*time.Millisecond)
	assert.Equal(t, []int{1, 1, 1}, s.EC2.Tally())
	for _, instance := range s.EC2.Live() {
		assert.Equal(t, fakeec2.Spot, instance.Market)
	}
}

func TestCallsGrowWithZonesAndNotWithInstances(t *testing.T) {
	s := newScene(t)
	s.HoldBack(everyInstance)
	s.EC2.EnforceRateLimits()

	s.scale(900)

	assert.Equal(t, []int{300, 300, 300}, s.EC2.Tally())
	assert.Len(t, s.fleets(), 3)
	assert.LessOrEqual(t, len(s.EC2.Calls()), 15)

	// Each instance has its own ordinal, so naming does take a call for each.
	s.until("more instances to be named than one burst of calls allows", func() bool { return len(s.ordinals()) > 105 })
	for _, call := range s.EC2.Calls("CreateTags", "CreateFleet") {
		require.NotEqual(t, "RequestLimitExceeded", call.Code, call.Action)
	}
}
