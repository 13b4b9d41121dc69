package launch_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
)

var keyDenied = fakeec2.Reason{
	Code:    "Client.InvalidKMSKey.InvalidState",
	Message: "The KMS key provided is in an incorrect state",
}

func TestInstancesThatDieAreNotCountedAndRetriesBackOff(t *testing.T) {
	p := newPool(t, "min_count", "3")
	p.EC2.SetTransitionTimes(200*time.Millisecond, 0)
	lift := p.EC2.KillLaunches(fakeec2.Where{}, keyDenied)

	p.UntilLogged(keyDenied.Code, keyDenied.Message)
	p.Plugin.Until(p.Target, "the dead to leave the count", func(status *sdk.TargetStatus) bool {
		return status.Count == 0
	})
	assert.ErrorContains(t, p.TryScaleNow(6), keyDenied.Code)
	p.Plugin.Restart()
	p.HoldsAt(0, aWhile)
	require.Len(t, p.EC2.Instances(), 3, "the pause did not hold, or did not outlast a restart")

	const pastFirstPause = 35 * time.Second
	p.Age(pastFirstPause)
	p.Until("a second wave to die", func() bool { return len(p.EC2.Instances()) > 3 && len(p.EC2.Live()) == 0 })
	waves := len(p.EC2.Instances())
	p.Age(pastFirstPause)
	p.Watch(aWhile, func(*sdk.TargetStatus) {
		require.Len(t, p.EC2.Instances(), waves, "the second pause is no longer than the first")
	})

	lift()
	p.Age(time.Minute)
	p.SettleAt(1, 1, 1)
}

func TestAZoneWhereInstancesDieForWantOfCapacityIsAvoided(t *testing.T) {
	p := newPool(t, "min_count", "3")
	p.EC2.KillLaunches(fakeec2.Where{Zone: zoneC}, fakeec2.Reason{
		Code:    "Server.InsufficientInstanceCapacity",
		Message: "No capacity",
	})

	p.SettleAt(2, 1, 0)

	assert.Len(t, p.Fleets(fakeec2.SubnetC), 1)
}

func TestABrokenImageDoesNotDriveThePoolToItsMaximum(t *testing.T) {
	p := newPool(t)
	p.Populate(1, 1, 1)
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Version == 1 })
	p.ScaleNow(6)
	p.TrackPeak()

	// The metric never improves, so the strategy asks for more at every turn.
	for range 8 {
		p.Age(pastBootWait)
		err := p.TryScaleNow(2 * p.Plugin.WaitReady(p.Target))
		require.ErrorContains(t, err, "do not join")
	}
	assert.LessOrEqual(t, p.Peak(), 9, "each broken instance may have one successor, and no more")

	p.EC2.SetDefaultVersion(fakeec2.TemplateName, p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData()))
	p.Until("the mended version to lift the hold", func() bool { return p.TryScaleNow(9) == nil })
	p.EC2.Settle()
	p.Age(pastJoinTimeout) // A successor from the broken version may still be on trial.
	p.SettleAt(3, 3, 3)
}

func TestABrokenImageDoesNotRunAwayWhileBootingPoolsReportReady(t *testing.T) {
	p := newPool(t, "node_filter_ignore_init", "true")
	p.HoldBack(everyInstance)
	p.ScaleNow(3)
	p.Age(pastBootWait)

	for range 3 {
		assert.ErrorContains(t, p.TryScaleNow(2*p.Plugin.WaitReady(p.Target)), "do not join")
	}
	assert.Len(t, p.EC2.Instances(), 3)
}

func TestAFloorInAZoneWithoutCapacityLaunchesNowhereElse(t *testing.T) {
	p := newPool(t, "min_per_zone", "2")
	p.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)

	p.SettleAt(2, 2, 0)
	p.HoldsAt(4, aWhile)

	assert.Len(t, p.EC2.Instances(), 4)
	assert.Len(t, p.Fleets(fakeec2.SubnetC), 1)
	p.UntilLogged("min_per_zone", zoneC, "InsufficientInstanceCapacity")
}

func TestAnOpenReservationIsUsedBeforeTheFirstListedType(t *testing.T) {
	p := newPool(t, "aws_instance_types", "m5.large,m6i.large")
	p.EC2.Reserve(zoneA, "m6i.large", 1)

	p.ScaleNow(4)

	byType := lo.CountValuesBy(p.EC2.Live(), func(i fakeec2.Instance) string { return i.Type })
	assert.Equal(t, map[string]int{"m6i.large": 1, "m5.large": 3}, byType)
}

func TestACostLimitLaunchesNothingWithoutPricesAndThenStopsAtTheLimit(t *testing.T) {
	p := newPool(t, "max_hourly_cost", "0.35")
	lift := p.EC2.Deny("GetProducts")
	assert.Contains(t, p.HeldBack(5), "its price is not known")
	assert.Empty(t, p.EC2.Instances())

	lift()
	p.Plugin.Restart()
	p.Until("the first launch", func() bool {
		_ = p.TryScaleNow(5)
		return len(p.EC2.Instances()) > 0
	})

	// An m5.large costs 0.10.
	p.SettleAt(1, 1, 1)
	assert.Contains(t, p.HeldBack(5), "max_hourly_cost is 0.35, the pool takes 0.3 an hour")
}
