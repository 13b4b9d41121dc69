package stateful_test

import (
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// pastJoinTimeout is longer than the default of node_join_timeout.
const pastJoinTimeout = 11 * time.Minute

func thePluginRestartsAtEachStep(p *pool) {
	t := p.t
	launched := len(p.EC2.Instances())
	p.ordinals.releaseAfter(time.Hour)
	letStop := p.Misbehave(rig.SlowToStop, ofMember(0))
	letStart := p.Misbehave(rig.StaysPending, ofMember(0))
	old := p.retire(0)

	p.Until("the drain", func() bool { return !old.Untouched() })
	next := p.retire(1)
	nextWaitsItsTurn := func() {
		t.Helper()
		p.AssertUntouched(next)
		require.Len(t, p.ordinals.instancesOf(1), 1, "the next member has no successor yet")
	}
	p.Plugin.Restart()
	p.Look()
	require.True(t, p.Alive(old), "its work still runs")
	nextWaitsItsTurn()

	letStop()
	p.UntilGone(old)
	p.Plugin.Restart()
	p.insist(poolSize)
	nextWaitsItsTurn()
	require.Equal(t, old.InstanceID, p.EC2.Volume(p.volumes[0]).Attachment.Instance)

	p.ordinals.releaseAfter(0)
	p.Until("the instance to end", func() bool { return p.EC2.Instance(old.InstanceID).State == fakeec2.Terminated })
	p.EC2.ReleaseVolumes()
	p.untilAttached(0, old.InstanceID)
	p.Plugin.Restart()
	p.Look()
	nextWaitsItsTurn()

	letStart()
	p.UntilGone(next)
	p.recovers(0, 1)
	assert.Len(t, p.EC2.Instances(), launched+2, "one successor each")
}

func anAttachmentHangs(p *pool) {
	lift := p.EC2.HangAttachments()
	stuck := p.untilAttaching(1, p.kill(1).ID)
	lift()

	p.EC2.Backdate(stuck.ID, 2*time.Minute)
	p.asksForAPerson("volume-stuck", p.volumes[1], stuck.ID, "hangs")

	p.EC2.Backdate(stuck.ID, pastJoinTimeout)
	p.recovers(1)
	assert.False(p.t, p.IsLive(stuck.ID))
}

func theZoneHasNoCapacity(p *pool) {
	t := p.t
	launched := len(p.EC2.Instances())
	zone := p.EC2.Volume(p.volumes[1]).Zone
	lift := p.EC2.SetCapacity(fakeec2.Where{Zone: zone}, 0)

	old := p.retire(1)
	p.UntilLogged("InsufficientInstanceCapacity", zone)
	p.Look()
	p.AssertUntouched(old)

	p.kill(1)
	p.UntilLogged("the volume of ordinal 1 can be used only in " + zone)
	assert.Len(t, p.EC2.Instances(), launched, "nothing is launched into another zone")
	status := p.entry(0, "status").Status
	assert.Equal(t, "down", status.Ordinals[1].State)
	assert.Empty(t, status.Unused, "a volume that waits for capacity is not offered for deletion")

	lift()
	p.Plugin.Restart() // The plugin would otherwise leave the zone alone for minutes.
	p.recovers(1)
}

// In twoInstancesAreTerminatedAtOnce, the lower member's successor boots last.
func twoInstancesAreTerminatedAtOnce(p *pool) {
	t := p.t
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Tags[cloud.TagOrdinal] == "0" })
	defer p.HoldBack(nil)
	lower := p.kill(0)
	higher := p.kill(1)
	p.EC2.Settle()
	p.WaitIdle()
	late := p.untilAttached(0, lower.ID)
	p.untilAttached(1, higher.ID)
	p.WaitIdle()

	higherNode := p.Client(p.ordinals.instanceOf(1).ID)
	assert.Empty(t, p.Allocs(rig.OnNode(higherNode.ID)), "Nomad places no higher index while a lower one waits")
	detail := p.entry(0, "status").Status.Ordinals[1].Detail
	assert.Contains(t, detail, "Nomad places its work only after that of ordinal 0")

	p.Join(late)
	p.recovers(0, 1)
}

// In aMemberThatIsDownHoldsBackTheOthers, a member comes back unhealthy on a version on which it has served before.
func aMemberThatIsDownHoldsBackTheOthers(p *pool) {
	t := p.t
	heal := p.Misbehave(rig.Unhealthy, ofMember(1))
	successor := p.untilAttached(1, p.kill(1).ID)
	var sick []*api.AllocationListStub
	p.Until("the member to run", func() bool {
		sick = p.Allocs(rig.OnNode(p.Client(successor.ID).ID), rig.Running)
		return len(sick) > 0
	})
	p.EC2.Backdate(successor.ID, time.Hour)
	next := p.retire(0)

	p.asksForAPerson("member-down", "ordinal 1 is down", "nomad alloc stop "+sick[0].ID[:8])
	p.Look()
	p.AssertUntouched(next)
	assert.Len(t, p.EC2.Live(), poolSize)

	heal()
	_, err := p.API.Allocations().Stop(&api.Allocation{ID: sick[0].ID}, nil)
	require.NoError(t, err)
	p.UntilGone(next)
	p.recovers(0, 1)
}
