package launch_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
)

var keyDenied = fakeec2.Reason{Code: "Client.InvalidKMSKey.InvalidState", Message: "The KMS key provided is in an incorrect state"}

func TestInstancesThatDieAreNotCountedAndRetriesBackOff(t *testing.T) {
	s := newScene(t, "min_count", "3")
	s.EC2.SetTransitionTimes(200*time.Millisecond, 0)
	lift := s.EC2.KillLaunches(fakeec2.Where{}, keyDenied)

	s.logs(keyDenied.Code, keyDenied.Message)
	s.plugin.Until(s.policy, "the dead to leave the count", func(status *sdk.TargetStatus) bool { return status.Count == 0 })
	assert.ErrorContains(t, s.try(6), keyDenied.Code)
	s.plugin.Restart()
	s.holdsAt(0, aWhile)
	require.Len(t, s.EC2.Instances(), 3, "the pause did not hold, or did not outlast a restart")

	const pastFirstPause = 35 * time.Second
	s.age(pastFirstPause)
	s.until("a second wave to die", func() bool { return len(s.EC2.Instances()) > 3 && len(s.EC2.Live()) == 0 })
	waves := len(s.EC2.Instances())
	s.age(pastFirstPause)
	s.watch(aWhile, func(*sdk.TargetStatus) {
		require.Len(t, s.EC2.Instances(), waves, "the second pause is no longer than the first")
	})

	lift()
	s.age(time.Minute)
	s.settleAt(1, 1, 1)
}

func TestAZoneWhereInstancesDieForWantOfCapacityIsAvoided(t *testing.T) {
	s := newScene(t, "min_count", "3")
	s.EC2.KillLaunches(fakeec2.Where{Zone: zoneC}, fakeec2.Reason{Code: "Server.InsufficientInstanceCapacity", Message: "No capacity"})

	s.settleAt(2, 1, 0)

	assert.Len(t, s.fleets(fakeec2.SubnetC), 1)
}

func TestABrokenImageDoesNotDriveThePoolToItsMaximum(t *testing.T) {
	s := newScene(t)
	s.Populate(1, 1, 1)
	s.HoldBack(func(i fakeec2.Instance) bool { return i.Version == 1 })
	s.scale(6)
	peak := s.trackPeak()

	// The metric never improves, so the strategy asks for more at every turn.
	for range 8 {
		s.age(pastBootWait)
		err := s.try(2 * s.plugin.WaitReady(s.policy))
		require.ErrorContains(t, err, "do not join")
	}
	assert.LessOrEqual(t, peak(), 9, "each broken instance may have one successor, and no more")

	s.EC2.SetDefaultVersion(fakeec2.TemplateName, s.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData()))
	s.until("the mended version to lift the hold", func() bool { return s.try(9) == nil })
	s.EC2.Settle()
	s.age(pastJoinTimeout) // A successor from the broken version may still be on trial.
	s.settleAt(3, 3, 3)
}

func TestABrokenImageDoesNotRunAwayWhileBootingPoolsReportReady(t *testing.T) {
	s := newScene(t, "node_filter_ignore_init", "true")
	s.HoldBack(everyInstance)
	s.scale(3)
	s.age(pastBootWait)

	for range 3 {
		assert.ErrorContains(t, s.try(2*s.plugin.WaitReady(s.policy)), "do not join")
	}
	assert.Len(t, s.EC2.Instances(), 3)
}

func TestAFloorInAZoneWithoutCapacityLaunchesNowhereElse(t *testing.T) {
	s := newScene(t, "min_per_zone", "2")
	s.EC2.SetCapacity(fakeec2.Where{Zone: zoneC}, 0)

	s.settleAt(2, 2, 0)
	s.holdsAt(4, aWhile)

	assert.Len(t, s.EC2.Instances(), 4)
	assert.Len(t, s.fleets(fakeec2.SubnetC), 1)
	s.logs("min_per_zone", zoneC, "InsufficientInstanceCapacity")
}
