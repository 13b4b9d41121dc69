package launch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAZoneWithoutCapacityIsMadeUpForAndNotAskedAgain(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 2, 0)
	p.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)

	p.ScaleNow(10)
	assert.Equal(t, []int{5, 5, 0}, p.EC2.Tally())
	p.SettleAt(5, 5, 0)
	p.ScaleNow(12)

	assert.Equal(t, []int{6, 6, 0}, p.EC2.Tally())
	assert.Len(t, p.Fleets(fakeec2.SubnetC), 1)
}

func TestAZoneWhereEC2ItselfFailsDoesNotStopTheOthers(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 2, 0)
	p.EC2.Refuse(fakeec2.Where{Zone: zoneC}, "InternalError")

	p.ScaleNow(6)

	p.SettleAt(3, 3, 0)
}

func TestAZoneWhoseLaunchesGetNoAnswerIsTriedLast(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 2, 0)
	lift := p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Code: "InternalError"})
	p.ScaleNow(5)
	lift()

	p.ScaleNow(7)

	// The launch in zone c is sent again and now works, but zone c gets none of the new instances.
	assert.Equal(t, []int{3, 3, 1}, p.EC2.Tally())
}

func TestAPartialLaunchIsKeptAndTheRestGoesElsewhere(t *testing.T) {
	p := newPool(t)
	p.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 1)

	p.ScaleNow(9)

	assert.Equal(t, []int{4, 4, 1}, p.EC2.Tally())
}

func TestOneScaleCallFallsBackUntilAnInstanceLaunches(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*rig.Pool)
		logged  string
		want    fakeec2.Where
	}{
		"to the next market before the next zone": {
			func(p *rig.Pool) {
				p.Set("aws_capacity_types", "spot,on-demand")
				p.EC2.SetCapacity(fakeec2.Where{Zone: zoneC, Market: fakeec2.Spot}, 0)
			},
			"InsufficientInstanceCapacity",
			fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m5.large", Market: fakeec2.OnDemand},
		},
		"to on-demand when the account may not use spot": {
			func(p *rig.Pool) {
				p.Set("aws_capacity_types", "spot,on-demand")
				p.EC2.Refuse(fakeec2.Where{Market: fakeec2.Spot}, "AuthFailure.ServiceLinkedRoleCreationNotPermitted")
			},
			"ServiceLinkedRoleCreationNotPermitted",
			fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m5.large", Market: fakeec2.OnDemand},
		},
		"to the next type when the zone does not sell the first": {
			func(p *rig.Pool) {
				p.Set("aws_instance_types", "c7i.large,m6i.large")
				p.EC2.Withdraw(zoneC, "c7i.large")
			},
			"InvalidFleetConfiguration",
			fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to another family when one is at its quota": {
			func(p *rig.Pool) {
				p.Set("aws_instance_types", "c7i.large,m6i.large")
				p.EC2.SetQuota(fakeec2.Where{Type: "c7i.large"}, 0)
			},
			"VcpuLimitExceeded",
			fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to a type that EC2 left untried": {
			func(p *rig.Pool) {
				p.Set("aws_instance_types", "c5.large,m5.large,r5.large,t3.large,m6i.large")
				for _, full := range []string{"c5.large", "m5.large", "r5.large", "t3.large"} {
					p.EC2.SetCapacity(fakeec2.Where{Type: full}, 0)
				}
			},
			"t3.large",
			fakeec2.Where{Subnet: fakeec2.SubnetC, Type: "m6i.large", Market: fakeec2.OnDemand},
		},
		"to the next subnet before the next market": {
			func(p *rig.Pool) {
				addSubnet(p, zoneC)
				p.Set("aws_capacity_types", "spot,on-demand")
				p.EC2.SetAddresses(fakeec2.SubnetC, 0)
			},
			"InsufficientFreeAddressesInSubnet",
			fakeec2.Where{Subnet: secondSubnet, Type: "m5.large", Market: fakeec2.Spot},
		},
		"to the next zone when the only subnet is full": {
			func(p *rig.Pool) { p.EC2.SetAddresses(fakeec2.SubnetC, 0) },
			"InsufficientFreeAddressesInSubnet",
			fakeec2.Where{Subnet: fakeec2.SubnetA, Type: "m5.large", Market: fakeec2.OnDemand},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			p.Populate(1, 1, 0)
			c.arrange(p)

			p.ScaleNow(3)

			require.Len(t, p.EC2.Live(), 3)
			got := p.Newest()
			assert.Equal(t, c.want, fakeec2.Where{Subnet: got.Subnet, Type: got.Type, Market: got.Market})
			p.UntilLogged(c.logged)
		})
	}
}

func TestAQuotaKeepsWhatLaunchedAndSaysHowManyOfHowMany(t *testing.T) {
	p := newPool(t)
	p.Populate(1, 1, 0)
	p.EC2.SetQuota(fakeec2.Where{}, 3)

	err := p.TryScaleNow(5)

	assert.ErrorContains(t, err, "1 of 3")
	assert.ErrorContains(t, err, "VcpuLimitExceeded")
	assert.Len(t, p.EC2.Live(), 3)
	assert.LessOrEqual(t, len(p.Fleets()), 3, "another zone cannot help with a quota")
	assert.Equal(t, 3, p.Plugin.WaitReady(p.Target))
}

func TestAShortfallGivesTheCodeOfEveryRefusal(t *testing.T) {
	p := newPool(t)
	p.EC2.SetCapacity(fakeec2.Where{Zone: zoneA}, 2)
	p.EC2.SetAddresses(fakeec2.SubnetB, 0)
	p.EC2.Withdraw(zoneC, "")

	err := p.TryScaleNow(6)

	for _, part := range []string{
		"2 of 6",
		"InsufficientInstanceCapacity",
		"InsufficientFreeAddressesInSubnet",
		"InvalidFleetConfiguration",
	} {
		assert.ErrorContains(t, err, part)
	}
	p.SettleAt(2, 0, 0)
}

func TestAFaultThatNoFallbackCanMendStopsTheLaunch(t *testing.T) {
	t.Parallel()
	for code, arrange := range map[string]func(*fakeec2.Server){
		"UnauthorizedOperation": func(ec2 *fakeec2.Server) { ec2.Deny("CreateFleet") },
		"InvalidAMIID.NotFound": func(ec2 *fakeec2.Server) { ec2.Refuse(fakeec2.Where{}, "InvalidAMIID.NotFound") },
	} {
		t.Run(code, func(t *testing.T) {
			p := newPool(t, "aws_capacity_types", "spot,on-demand", "aws_instance_types", "c5.large,m5.large")
			arrange(p.EC2)

			err := p.TryScaleNow(1)

			require.ErrorContains(t, err, code)
			assert.Equal(t, 1, strings.Count(err.Error(), code), "the choices that failed alike are named together")
			assert.Len(t, p.Fleets(), 6, "each subnet is tried once in each market")
			assert.Equal(t, 0, p.Plugin.WaitReady(p.Target))
		})
	}
}

func TestThrottlingIsWaitedOutAndShunsNothing(t *testing.T) {
	p := newPool(t, "aws_capacity_types", "spot,on-demand")
	lift := p.EC2.Refuse(fakeec2.Where{}, "RequestLimitExceeded")
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, After: func(fakeec2.Call) { lift() }})

	p.ScaleNow(3)

	calls := p.Fleets()
	require.Len(t, calls, 4)
	assert.Greater(t, calls[1].At.Sub(calls[0].At), 400*time.Millisecond)
	assert.Equal(t, []int{1, 1, 1}, p.EC2.Tally())
	for _, instance := range p.EC2.Live() {
		assert.Equal(t, fakeec2.Spot, instance.Market)
	}
}

func TestCallsGrowWithZonesAndNotWithInstances(t *testing.T) {
	p := newPool(t)
	p.HoldBack(everyInstance)
	p.EC2.EnforceRateLimits()

	p.ScaleNow(900)

	assert.Equal(t, []int{300, 300, 300}, p.EC2.Tally())
	assert.Len(t, p.Fleets(), 3)
	assert.LessOrEqual(t, len(p.EC2.Calls()), 15)

	// Each instance has its own ordinal, so naming does take a call for each.
	p.Until("more instances to be named than one burst of calls allows", func() bool { return len(ordinals(p)) > 105 })
	for _, call := range p.EC2.Calls("CreateTags", "CreateFleet") {
		require.NotEqual(t, "RequestLimitExceeded", call.Code, call.Action)
	}
}
