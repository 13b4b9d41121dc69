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
func awaitReplacement(p *rig.Pool, id string, count int) {
	p.T.Helper()
	p.Plugin.Until(p.Target, id+" to be replaced", func(status *sdk.TargetStatus) bool {
		require.EqualValues(p.T, count, status.Count)
		return !p.IsLive(id)
	})
	assert.True(p.T, slices.ContainsFunc(p.EC2.Live(), func(i fakeec2.Instance) bool {
		return i.Tags[cloud.TagReplaces] == id && p.Client(i.ID) != nil
	}), "%s ended without a successor that had joined", id)
}

func TestAnInstanceThatNeverJoinsIsReplacedAfterTheTimeout(t *testing.T) {
	p := newPool(t, "min_count", "3")
	p.HoldBack(inZoneC)
	p.ScaleNow(3)
	p.HoldBack(nil)
	live := p.EC2.Live()
	stuck := live[slices.IndexFunc(live, inZoneC)].ID

	p.Age(pastBootWait)
	p.HoldsAt(3, aWhile)
	require.Len(t, p.EC2.Instances(), 3, "it was replaced before the timeout")

	p.Age(pastJoinTimeout)
	awaitReplacement(p, stuck, 3)
	p.SettleAt(1, 1, 1)
	assert.Len(t, p.EC2.Instances(), 4)
	p.UntilLogged(stuck, "repair")
}

func TestATimeoutOfZeroNeverRepairs(t *testing.T) {
	p := newPool(t, "node_join_timeout", "0")
	p.HoldBack(inZoneC)
	p.ScaleNow(3)
	p.Age(pastJoinTimeout)

	p.Plugin.WaitReady(p.Target)
	p.HoldsAt(3, aWhile)

	assert.Len(t, p.EC2.Instances(), 3)
}

func TestNodesOfAnotherClassAreKeptWithAWarning(t *testing.T) {
	t.Parallel()
	otherClass := func(_ fakeec2.Instance, node *rig.NodeSpec) { node.Class = "builders" }
	p := rig.NewWorld(t, rig.WorldOptions{Node: otherClass}).Manage()
	p.ScaleNow(3)
	p.SettleAt(1, 1, 1)

	p.Age(pastJoinTimeout)
	p.HoldsAt(3, aWhile)

	p.UntilLogged("node_class", "builders", rig.NodeClass)
	assert.Len(t, p.EC2.Instances(), 3)
	assert.Len(t, p.EC2.Live(), 3)
}

func TestAnInstanceThatLosesItsNodeIsReplaced(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig.Pool, *rig.Client){
		"the node goes down": func(_ *rig.Pool, c *rig.Client) { c.Down() },
		"the instance stops": func(p *rig.Pool, c *rig.Client) { p.EC2.Stop(c.InstanceID) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, "node_join_timeout", joinTimeout.String())
			lost := p.Populate(2, 1, 1)[2]
			p.SettleAt(2, 1, 1)

			lose(p, lost)

			awaitReplacement(p, lost.InstanceID, 4)
			p.SettleAt(2, 1, 1)
			assert.Len(t, p.EC2.Instances(), 5)
		})
	}
}

func TestAnOldInstanceThatIsRestartedGetsTimeToJoinAgain(t *testing.T) {
	p := newPool(t)
	id := p.Populate(1, 1, 1)[0].InstanceID
	p.SettleAt(1, 1, 1)
	p.Age(pastJoinTimeout)
	p.HoldBack(everyInstance)

	p.EC2.Stop(id)
	p.HoldsAt(3, aWhile)
	p.EC2.Restart(id)
	p.HoldsAt(3, aWhile)

	p.Join(p.EC2.Instance(id))
	p.Client(id).Up()
	p.SettleAt(1, 1, 1)
	assert.Empty(t, p.Fleets())
}

func TestAPoolThatIsAllDownLosesNothingUntilASuccessorJoins(t *testing.T) {
	p := newPool(t, "node_join_timeout", joinTimeout.String())
	clients := p.Populate(2, 1, 1)
	p.SettleAt(2, 1, 1)
	p.HoldBack(everyInstance)
	p.TrackPeak()
	for _, c := range clients {
		c.Down()
	}

	p.Plugin.Until(p.Target, "a second successor to be tried", func(status *sdk.TargetStatus) bool {
		require.EqualValues(t, 4, status.Count)
		return len(p.EC2.Instances()) >= 6
	})
	assert.Equal(t, 5, p.Peak())
	for _, c := range clients {
		require.True(t, p.IsLive(c.InstanceID))
	}

	p.HoldBack(nil)
	p.Join(p.Newest())
	p.Until("all four to be replaced", func() bool {
		return !slices.ContainsFunc(clients, func(c *rig.Client) bool { return p.IsLive(c.InstanceID) })
	})
	assert.Len(t, p.EC2.Live(), 4)
}

// beginRepair makes a pool of three, in which one instance never joins. It returns that instance once it has a
// successor, which has not joined either.
func beginRepair(p *rig.Pool) fakeec2.Instance {
	p.T.Helper()
	p.Populate(1, 1, 0)
	p.HoldBack(everyInstance)
	p.ScaleNow(3)
	stuck := p.Newest()
	p.Age(pastJoinTimeout)
	p.Until("a successor to be launched", func() bool { return p.Newest().Tags[cloud.TagReplaces] == stuck.ID })
	return stuck
}

func TestASuccessorIsGivenUpWhenTheOldInstanceComesBack(t *testing.T) {
	p := newPool(t)
	late := beginRepair(p)

	p.Join(late)

	p.SettleAt(1, 1, 1)
	assert.True(t, p.IsLive(late.ID))
}

func TestARestartMidRepairLaunchesNoSecondSuccessor(t *testing.T) {
	p := newPool(t)
	stuck := beginRepair(p).ID

	p.Plugin.Restart()

	p.HoldsAt(3, aWhile)
	p.Join(p.Newest())
	awaitReplacement(p, stuck, 3)
	assert.Len(t, p.EC2.Instances(), 4)
}

func TestScaleInTakesAnInstanceThatNeverJoinedFirst(t *testing.T) {
	p := newPool(t)
	p.Populate(2, 1, 0)
	p.HoldBack(everyInstance)
	p.ScaleNow(4)
	p.Age(pastJoinTimeout)

	p.ScaleNow(3)

	p.SettleAt(2, 1, 0)
}

func TestADownNodeThatAnOperatorCordonedIsNotRepaired(t *testing.T) {
	p := newPool(t, "node_join_timeout", joinTimeout.String())
	clients := p.Populate(2, 1, 1)
	cordoned, plain := clients[0], clients[2]
	_, err := p.API.Nodes().ToggleEligibility(cordoned.ID, false, nil)
	require.NoError(t, err)

	cordoned.Down()
	plain.Down()

	awaitReplacement(p, plain.InstanceID, 4)
	assert.True(t, p.IsLive(cordoned.InstanceID))
	assert.Len(t, p.EC2.Instances(), 5)
}

func TestFloorsStartAnEmptyPoolAndRefillIt(t *testing.T) {
	p := newPool(t, "min_count", "4", "min_per_zone", "1")
	p.SettleAt(2, 1, 1)
	live := p.EC2.Live()

	p.EC2.Terminate(live[slices.IndexFunc(live, inZoneC)].ID)

	p.SettleAt(2, 1, 1)
	assert.Len(t, p.EC2.Instances(), 5)
}

func TestFloorsOutrankTheCountAskedFor(t *testing.T) {
	p := newPool(t, "min_per_zone", "1")
	p.Populate(3, 1, 1)

	_ = p.TryScaleNow(0) // Scale may report that it removed fewer than were asked for.

	p.SettleAt(1, 1, 1)
	assert.ErrorContains(t, p.TryScaleNow(0), "min_per_zone")
	assert.Empty(t, p.Fleets())
}

func TestAnInstanceWhoseNodeLacksItsIDIsNotTerminatedUnseen(t *testing.T) {
	p := newPool(t)
	p.Populate(1, 0, 0)
	p.HoldBack(everyInstance)
	p.Add(fakeec2.Instance{
		Template: fakeec2.TemplateName, Address: "10.0.0.7",
		Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagLaunch: "earlier", cloud.TagCluster: p.Mark()},
	})
	p.Age(pastJoinTimeout)
	node := p.Play(rig.NodeSpec{Attributes: map[string]string{"unique.network.ip-address": "10.0.0.7"}})

	require.ErrorContains(t, p.TryScaleNow(1), "unmatched-node: node "+node.ID)

	assert.Empty(t, p.Fleets())
	assert.Len(t, p.EC2.Live(), 2)
}
