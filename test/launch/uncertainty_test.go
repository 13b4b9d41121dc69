package launch_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestALostReplyLaunchesNothingTwice(t *testing.T) {
	p := newPool(t)
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, LoseReply: true})

	p.ScaleNow(2)
	p.SettleAt(1, 1, 0)

	assert.Len(t, p.EC2.Instances(), 2)
}

func TestALaunchThatIsNeitherAnsweredNorListedIsCountedAndNotRepeated(t *testing.T) {
	p := newPool(t)
	p.EC2.SetReadLag(time.Hour)
	lift := p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", LoseReply: true})

	for range 2 {
		_ = p.TryScaleNow(2) // The plugin cannot know whether the launch succeeded.
		require.Len(t, p.EC2.Instances(), 2)
		require.EqualValues(t, 2, p.Status().Count)
	}
	for _, instance := range p.EC2.Instances() {
		assert.Equal(t, rig.PoolName, instance.Tags[cloud.TagPool])
		assert.NotEmpty(t, instance.Tags[cloud.TagLaunch])
	}
	p.EC2.SetReadLag(0)
	p.EC2.CatchUp()
	p.HoldsAt(2, aWhile)
	lift()

	p.SettleAt(1, 1, 0)
	assert.Len(t, p.EC2.Instances(), 2)
}

func TestALaunchThatFailedOfAnUnknownCauseIsSentAgain(t *testing.T) {
	p := newPool(t)
	lift := p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Code: "InternalError"})
	_ = p.TryScaleNow(1) // The plugin cannot know whether the launch succeeded.
	lift()

	p.SettleAt(1, 0, 0)

	tokens := map[string]bool{}
	for _, call := range p.Fleets() {
		tokens[call.Params.Get("ClientToken")] = true
	}
	assert.Len(t, tokens, 1)
}

func TestALaggingListingNeverReadsAsASmallerPool(t *testing.T) {
	p := newPool(t, "min_count", "2")
	p.EC2.SetReadLag(time.Hour)

	p.ScaleNow(2)
	p.HoldsAt(2, aWhile)
	_ = p.TryScaleNow(2) // Scale may report that it had nothing to do.
	require.Len(t, p.EC2.Instances(), 2)

	p.EC2.SetReadLag(0)
	p.EC2.CatchUp()
	p.HoldsAt(2, aWhile)
	p.SettleAt(1, 1, 0)
	assert.Len(t, p.EC2.Instances(), 2)
}

func TestALaggingListingDoesNotBringBackATerminatedInstance(t *testing.T) {
	p := newPool(t, "node_purge", "true", "node_join_timeout", joinTimeout.String())
	p.Populate(1, 1, 1)
	p.SettleAt(1, 1, 1)
	p.EC2.SetReadLag(time.Hour)

	p.ScaleNow(2)
	p.Until("the instance to be terminated", func() bool { return len(p.EC2.Live()) == 2 })

	p.HoldsAt(2, joinTimeout+aWhile)
	assert.Empty(t, p.Fleets())
}

func TestEmptyPagesAndAFailedPageNeverReadAsASmallerPool(t *testing.T) {
	p := newPool(t, "min_count", "6")
	p.Populate(2, 2, 2)
	p.EC2.SetPaging(2, true)
	require.Equal(t, 6, p.Plugin.WaitReady(p.Target))

	p.EC2.Inject(fakeec2.Fault{Action: "DescribeInstances", Skip: 2, Code: "Unavailable"})
	p.Plugin.Until(p.Target, "the outage to show", func(status *sdk.TargetStatus) bool {
		require.True(t, !status.Ready || status.Count == 6, "ready with a count of %d", status.Count)
		return !status.Ready
	})

	assert.ErrorContains(t, p.TryScaleNow(7), "Unavailable")
	assert.Empty(t, p.Fleets())
}

func TestAPluginKilledBeforeTheReplyFindsItsLaunchAgain(t *testing.T) {
	p := newPool(t)
	killed := make(chan struct{})
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, After: func(fakeec2.Call) {
		p.Plugin.Kill()
		close(killed)
	}})
	require.Error(t, p.TryScaleNow(1))
	<-killed

	p.Plugin.Restart()

	assert.Equal(t, 1, p.Plugin.WaitReady(p.Target))
	p.ScaleNow(2)
	assert.Len(t, p.EC2.Instances(), 2)
}
