package rollout_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestWorkThatNeedsAHostOrAZoneOfItsOwnRollsToo(t *testing.T) {
	p := newPool(t, 3, 1, 0)
	p.Run(rig.System("logs", 100, 1000))
	p.Run(rig.Service("edge", 4, 100, 500).Constrain(api.NewConstraint("", api.ConstraintDistinctHosts, "true")))
	// An emptier zone would suit the pool, but not this job.
	p.Run(rig.Service("db", 3, 100, 5000).Constrain(api.NewConstraint("${attr."+rig.AttrZone+"}", "=", p.Old[0].Zone)))
	p.RollOut("max_surge", "100%", "node_purge", "true")

	p.Replaces(p.Old...)
	p.WaitRunning("db", 3)
	p.WaitRunning("edge", 4)
	p.StopsAt(4)
	p.AssertNoHarm(4)
}

func TestARolloutBearsWithLaggingReadsAndLostReplies(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.Fill()
	p.EC2.SetReadLag(time.Second)
	p.EC2.SetTransitionTimes(500*time.Millisecond, 500*time.Millisecond)
	p.EC2.Inject(fakeec2.Fault{Action: "TerminateInstances", Skip: 2, Times: 4, LoseReply: true})
	p.RollOut("max_surge", "2")

	p.Replaces(p.Old...)
	p.StopsAt(3)
	p.WaitTally(1, 1, 1)
	p.AssertNoHarm(2)
}

func TestTwoCopiesOfThePluginThatBothLaunchedKeepOneSuccessor(t *testing.T) {
	p := newPool(t, 1)
	p.Fill()
	p.RollOut()
	for range 2 {
		p.Add(fakeec2.Instance{
			Subnet: fakeec2.SubnetA, Template: fakeec2.TemplateName, Version: 2,
			Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagReplaces: p.Old[0].InstanceID},
		})
	}
	twin := p.StartPlugin("nomad_address", p.Proxy.Addr)

	p.Steadily("one instance to be left", func() bool {
		assert.Equal(t, 1, twin.WaitReady(p.Target))
		return len(p.EC2.Live()) == 1
	})
	assert.False(t, p.Alive(p.Old[0]))
	p.StopsAt(2)
	p.WaitRunning("web", 1)
	p.AssertNoHarm(0)
}

func TestNoSuccessorIsLaunchedForRoomThatQueuedWorkWouldTake(t *testing.T) {
	p := newPool(t, 1, 1, 0)
	p.Fill()
	p.Submit(rig.Service("waiting", 1, 100, 5000))
	p.RollOut()
	p.StopsAt(0)
	p.SteadilyLogs("keeping instance", "reason=no-room")

	p.Scale(3)
	p.UntilGone(p.Old...)
	p.WaitTally(1, 1, 1)
	assert.Empty(t, p.Harmed())
}
