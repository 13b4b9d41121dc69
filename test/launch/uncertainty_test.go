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
	s := newScene(t)
	s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, LoseReply: true})

	s.scale(2)
	s.settleAt(1, 1, 0)

	assert.Len(t, s.EC2.Instances(), 2)
}

func TestALaunchThatIsNeitherAnsweredNorListedIsCountedAndNotRepeated(t *testing.T) {
	s := newScene(t)
	s.EC2.SetReadLag(time.Hour)
	lift := s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", LoseReply: true})

	for range 2 {
		_ = s.try(2) // The plugin cannot know whether it succeeded.
		require.Len(t, s.EC2.Instances(), 2)
		require.EqualValues(t, 2, s.status().Count)
	}
	for _, instance := range s.EC2.Instances() {
		assert.Equal(t, rig.PoolName, instance.Tags[cloud.TagPool])
		assert.NotEmpty(t, instance.Tags[cloud.TagLaunch])
	}
	s.EC2.SetReadLag(0)
	s.EC2.CatchUp()
	s.holdsAt(2, aWhile)
	lift()

	s.settleAt(1, 1, 0)
	assert.Len(t, s.EC2.Instances(), 2)
}

func TestALaunchThatFailedOfAnUnknownCauseIsSentAgain(t *testing.T) {
	s := newScene(t)
	lift := s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Code: "InternalError"})
	_ = s.try(1) // The plugin cannot know whether it succeeded.
	lift()

	s.settleAt(1, 0, 0)

	tokens := map[string]bool{}
	for _, call := range s.fleets() {
		tokens[call.Params.Get("ClientToken")] = true
	}
	assert.Len(t, tokens, 1)
}

func TestALaggingListingNeverReadsAsASmallerPool(t *testing.T) {
	s := newScene(t, "min_count", "2")
	s.EC2.SetReadLag(time.Hour)

	s.scale(2)
	s.holdsAt(2, aWhile)
	_ = s.try(2) // Nothing to do may be reported as a no-op.
	require.Len(t, s.EC2.Instances(), 2)

	s.EC2.SetReadLag(0)
	s.EC2.CatchUp()
	s.holdsAt(2, aWhile)
	s.settleAt(1, 1, 0)
	assert.Len(t, s.EC2.Instances(), 2)
}

func TestALaggingListingDoesNotBringBackATerminatedInstance(t *testing.T) {
	s := newScene(t, "node_purge", "true", "node_join_timeout", joinTimeout.String())
	s.Populate(1, 1, 1)
	s.settleAt(1, 1, 1)
	s.EC2.SetReadLag(time.Hour)

	s.scale(2)
	s.until("the instance to be terminated", func() bool { return len(s.EC2.Live()) == 2 })

	s.holdsAt(2, joinTimeout+aWhile)
	assert.Empty(t, s.fleets())
}

func TestEmptyPagesAndAFailedPageNeverReadAsASmallerPool(t *testing.T) {
	s := newScene(t, "min_count", "6")
	s.Populate(2, 2, 2)
	s.EC2.SetPaging(2, true)
	require.Equal(t, 6, s.plugin.WaitReady(s.policy))

	s.EC2.Inject(fakeec2.Fault{Action: "DescribeInstances", Skip: 2, Code: "Unavailable"})
	s.plugin.Until(s.policy, "the outage to show", func(status *sdk.TargetStatus) bool {
		require.True(t, !status.Ready || status.Count == 6, "ready with a count of %d", status.Count)
		return !status.Ready
	})

	assert.ErrorContains(t, s.try(7), "Unavailable")
	assert.Empty(t, s.fleets())
}

func TestAPluginKilledBeforeTheReplyFindsItsLaunchAgain(t *testing.T) {
	s := newScene(t)
	killed := make(chan struct{})
	s.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Times: 1, After: func(fakeec2.Call) {
		s.plugin.Kill()
		close(killed)
	}})
	require.Error(t, s.try(1))
	<-killed

	s.plugin.Restart()

	assert.Equal(t, 1, s.plugin.WaitReady(s.policy))
	s.scale(2)
	assert.Len(t, s.EC2.Instances(), 2)
}
