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
	p.Run(rig.Service("db", 3, 100, 5000).Constrain(api.NewConstraint("${attr."+rig.AttrZone+"}", "=", p.old[0].Zone)))
	p.rollOut("max_surge", "100%", "node_purge", "true")

	p.replaces(p.old...)
	p.WaitRunning("db", 3)
	p.WaitRunning("edge", 4)
	p.stopsAt(4)
	p.assertNoHarm(4)
}

func TestARolloutBearsWithLaggingReadsAndLostReplies(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.fill()
	p.EC2.SetReadLag(time.Second)
	p.EC2.SetTransitionTimes(500*time.Millisecond, 500*time.Millisecond)
	p.EC2.Inject(fakeec2.Fault{Action: "TerminateInstances", Skip: 2, Times: 4, LoseReply: true})
	p.rollOut("max_surge", "2")

	p.replaces(p.old...)
	p.stopsAt(3)
	p.WaitTally(1, 1, 1)
	p.assertNoHarm(2)
}

func TestTwoCopiesOfThePluginThatBothLaunchedKeepOneSuccessor(t *testing.T) {
	p := newPool(t, 1)
	p.fill()
	p.rollOut()
	for range 2 {
		p.Add(fakeec2.Instance{
			Subnet: fakeec2.SubnetA, Template: fakeec2.TemplateName, Version: 2,
			Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagReplaces: p.old[0].InstanceID},
		})
	}
	twin := p.StartPlugin("nomad_address", p.Proxy.Addr)

	p.steadily("one instance to be left", func() bool {
		assert.Equal(t, 1, twin.WaitReady(p.Target))
		return len(p.EC2.Live()) == 1
	})
	assert.False(t, p.Alive(p.old[0]))
	p.stopsAt(2)
	p.WaitRunning("web", 1)
	p.assertNoHarm(0)
}

func TestNoSuccessorIsLaunchedForRoomThatQueuedWorkWouldTake(t *testing.T) {
	p := newPool(t, 1, 1, 0)
	p.fill()
	p.Submit(rig.Service("waiting", 1, 100, 5000))
	p.rollOut()
	p.stopsAt(0)
	p.logs("keeping instance", "reason=no-room")

	p.Scale(3)
	p.UntilGone(p.old...)
	p.WaitTally(1, 1, 1)
	assert.Empty(t, p.Harmed())
}
