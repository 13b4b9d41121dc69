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

// awaitReplacement drives upkeep until the instance has ended, and checks that
// the count never moved and that a successor took its place.
func (s *scene) awaitReplacement(id string, count int) {
	s.t.Helper()
	s.plugin.Until(s.policy, id+" to be replaced", func(status *sdk.TargetStatus) bool {
		require.EqualValues(s.t, count, status.Count)
		return !s.isLive(id)
	})
	assert.True(s.t, slices.ContainsFunc(s.EC2.Live(), func(i fakeec2.Instance) bool {
		return i.Tags[cloud.TagReplaces] == id && s.Client(i.ID) != nil
	}), "%s ended without a successor that had joined", id)
}

func TestAnInstanceThatNeverJoinsIsReplacedAfterTheTimeout(t *testing.T) {
	s := newScene(t, "min_count", "3")
	s.HoldBack(inZoneC)
	s.scale(3)
	s.HoldBack(nil)
	live := s.EC2.Live()
	stuck := live[slices.IndexFunc(live, inZoneC)].ID

	s.age(pastBootWait)
	s.holdsAt(3, aWhile)
	require.Len(t, s.EC2.Instances(), 3, "it was replaced before the timeout")

	s.age(pastJoinTimeout)
	s.awaitReplacement(stuck, 3)
	s.settleAt(1, 1, 1)
	assert.Len(t, s.EC2.Instances(), 4)
	s.logs(stuck, "repair")
}

func TestATimeoutOfZeroNeverRepairs(t *testing.T) {
	s := newScene(t, "node_join_timeout", "0")
	s.HoldBack(inZoneC)
	s.scale(3)
	s.age(pastJoinTimeout)

	s.plugin.WaitReady(s.policy)
	s.holdsAt(3, aWhile)

	assert.Len(t, s.EC2.Instances(), 3)
}

func TestNodesOfAnotherClassAreKeptWithAWarning(t *testing.T) {
	t.Parallel()
	otherClass := func(_ fakeec2.Instance, node *rig.NodeSpec) { node.Class = "builders" }
	s := sceneIn(t, rig.NewWorld(t, rig.WorldOptions{Node: otherClass}))
	s.scale(3)
	s.settleAt(1, 1, 1)

	s.age(pastJoinTimeout)
	s.holdsAt(3, aWhile)

	s.logs("node_class", "builders", rig.NodeClass)
	assert.Len(t, s.EC2.Instances(), 3)
	assert.Len(t, s.EC2.Live(), 3)
}

func TestAnInstanceThatLosesItsNodeIsReplaced(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*scene, *rig.Client){
		"the node goes down": func(_ *scene, c *rig.Client) { c.Down() },
		"the instance stops": func(s *scene, c *rig.Client) { s.EC2.Stop(c.InstanceID) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "node_join_timeout", joinTimeout.String())
			lost := s.Populate(2, 1, 1)[2]
			s.settleAt(2, 1, 1)

			lose(s, lost)

			s.awaitReplacement(lost.InstanceID, 4)
			s.settleAt(2, 1, 1)
			assert.Len(t, s.EC2.Instances(), 5)
		})
	}
}

func TestAnOldInstanceThatIsRestartedGetsTimeToJoinAgain(t *testing.T) {
	s := newScene(t)
	id := s.Populate(1, 1, 1)[0].InstanceID
	s.settleAt(1, 1, 1)
	s.age(pastJoinTimeout)
	s.HoldBack(everyInstance)

	s.EC2.Stop(id)
	s.holdsAt(3, aWhile)
	s.EC2.Restart(id)
	s.holdsAt(3, aWhile)

	s.Join(s.EC2.Instance(id))
	s.Client(id).Up()
	s.settleAt(1, 1, 1)
	assert.Empty(t, s.fleets())
}

func TestAPoolThatIsAllDownLosesNothingUntilASuccessorJoins(t *testing.T) {
	s := newScene(t, "node_join_timeout", joinTimeout.String())
	clients := s.Populate(2, 1, 1)
	s.settleAt(2, 1, 1)
	s.HoldBack(everyInstance)
	peak := s.trackPeak()
	for _, c := range clients {
		c.Down()
	}

	s.plugin.Until(s.policy, "a second successor to be tried", func(status *sdk.TargetStatus) bool {
		require.EqualValues(t, 4, status.Count)
		return len(s.EC2.Instances()) >= 6
	})
	assert.Equal(t, 5, peak())
	for _, c := range clients {
		require.True(t, s.isLive(c.InstanceID))
	}

	s.HoldBack(nil)
	s.Join(s.newest())
	s.until("all four to be replaced", func() bool {
		return !slices.ContainsFunc(clients, func(c *rig.Client) bool { return s.isLive(c.InstanceID) })
	})
	assert.Len(t, s.EC2.Live(), 4)
}

// beginRepair makes a pool of three, and returns the one that has not joined
// once it has a successor, which has not joined either.
func (s *scene) beginRepair() fakeec2.Instance {
	s.t.Helper()
	s.Populate(1, 1, 0)
	s.HoldBack(everyInstance)
	s.scale(3)
	stuck := s.newest()
	s.age(pastJoinTimeout)
	s.until("a successor to be launched", func() bool { return s.newest().Tags[cloud.TagReplaces] == stuck.ID })
	return stuck
}

func TestASuccessorIsGivenUpWhenTheOldInstanceComesBack(t *testing.T) {
	s := newScene(t)
	late := s.beginRepair()

	s.Join(late)

	s.settleAt(1, 1, 1)
	assert.True(t, s.isLive(late.ID))
}

func TestARestartMidRepairLaunchesNoSecondSuccessor(t *testing.T) {
	s := newScene(t)
	stuck := s.beginRepair().ID

	s.plugin.Restart()

	s.holdsAt(3, aWhile)
	s.Join(s.newest())
	s.awaitReplacement(stuck, 3)
	assert.Len(t, s.EC2.Instances(), 4)
}

func TestScaleInTakesAnInstanceThatNeverJoinedFirst(t *testing.T) {
	s := newScene(t)
	s.Populate(2, 1, 0)
	s.HoldBack(everyInstance)
	s.scale(4)
	s.age(pastJoinTimeout)

	s.scale(3)

	s.settleAt(2, 1, 0)
}

func TestADownNodeThatAnOperatorCordonedIsNotRepaired(t *testing.T) {
	s := newScene(t, "node_join_timeout", joinTimeout.String())
	clients := s.Populate(2, 1, 1)
	cordoned, plain := clients[0], clients[2]
	_, err := s.API.Nodes().ToggleEligibility(cordoned.ID, false, nil)
	require.NoError(t, err)

	cordoned.Down()
	plain.Down()

	s.awaitReplacement(plain.InstanceID, 4)
	assert.True(t, s.isLive(cordoned.InstanceID))
	assert.Len(t, s.EC2.Instances(), 5)
}

func TestFloorsStartAnEmptyPoolAndRefillIt(t *testing.T) {
	s := newScene(t, "min_count", "4", "min_per_zone", "1")
	s.settleAt(2, 1, 1)
	live := s.EC2.Live()

	s.EC2.Terminate(live[slices.IndexFunc(live, inZoneC)].ID)

	s.settleAt(2, 1, 1)
	assert.Len(t, s.EC2.Instances(), 5)
}

func TestFloorsOutrankTheCountAskedFor(t *testing.T) {
	s := newScene(t, "min_per_zone", "1")
	s.Populate(3, 1, 1)

	_ = s.try(0) // Taking fewer than were asked for may be reported.

	s.settleAt(1, 1, 1)
	assert.ErrorContains(t, s.try(0), "min_per_zone")
	assert.Empty(t, s.fleets())
}

func TestAnInstanceWhoseNodeLacksItsIDIsNotTerminatedUnseen(t *testing.T) {
	s := newScene(t)
	s.Populate(1, 0, 0)
	s.HoldBack(everyInstance)
	s.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName, Address: "10.0.0.7",
		Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagLaunch: "earlier"},
	})
	s.age(pastJoinTimeout)
	node := s.Play(rig.NodeSpec{Attributes: map[string]string{"unique.network.ip-address": "10.0.0.7"}})

	require.ErrorContains(t, s.try(1), "unmatched-node: node "+node.ID)

	assert.Empty(t, s.fleets())
	assert.Len(t, s.EC2.Live(), 2)
}
