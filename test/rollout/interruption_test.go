package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// spotNotice is how long EC2 lets a spot instance run on.
const spotNotice = 2 * time.Minute

func newSpotPool(t *testing.T, perZone ...int) *rig.Pool {
	t.Helper()
	return newPoolIn(t, rig.WorldOptions{}, fakeec2.Spot, perZone...)
}

// drainsBefore waits for the node's drain to have a deadline before the given time.
func drainsBefore(p *rig.Pool, node *rig.Client, end time.Time) {
	p.T.Helper()
	p.Steadily("a drain that ends in time", func() bool {
		drain := node.Node().DrainStrategy
		return drain != nil && !drain.ForceDeadline.IsZero() && drain.ForceDeadline.Before(end)
	})
}

func TestASpotNoticeDrainsAndLaunchesAtOnceOutsideTheBudget(t *testing.T) {
	p := newSpotPool(t, 1, 1, 1)
	doomed := p.Old[0]
	// Neither protection nor the lack of room keeps a node that EC2 is taking.
	p.Fill()
	report := rig.Batch("report", 1, 100, 500)
	report.Type = new("sysbatch")
	report.TaskGroups[0].ReschedulePolicy = nil
	report.Meta = map[string]string{"scale_in_protected": "true"}
	p.Run(rig.Pinned(report, doomed))
	p.HoldSuccessors()
	p.Set("max_surge", "0")

	p.EC2.Reclaim(doomed.InstanceID, spotNotice)
	drainsBefore(p, doomed, time.Now().Add(spotNotice))
	successor := p.Launches(1)[0]
	assert.Equal(t, doomed.Zone, successor.Zone, "a notice is no refusal, so the zones stay even")

	p.Plugin.Restart()
	p.StopsAt(1)
	p.Join(successor)
	p.Finish(rig.OfJob("report"))
	p.Replaces(doomed)
	p.WaitRunning("web", 3)
	assert.Empty(t, p.Harmed())
}

func TestAReclaimedInstanceGetsASuccessorInItsOwnZoneIfThereIsNoOther(t *testing.T) {
	p := newSpotPool(t, 1)
	p.Set("aws_subnet_ids", fakeec2.SubnetA)
	p.EC2.Reclaim(p.Old[0].InstanceID, spotNotice)
	p.Replaces(p.Old...)
	p.WaitTally(1, 0, 0)
}

func TestReclaimsDuringARolloutComeFirst(t *testing.T) {
	p := newSpotPool(t, 2, 1, 1)
	p.Fill()
	p.HoldSuccessors()
	p.RollOut("aws_instance_types", "m5.large,m6i.large", "max_surge", "2")
	canary := p.Launches(1)[0]
	others := slices.DeleteFunc(slices.Clone(p.Old), func(c *rig.Client) bool { return c == p.OldOf(canary) })
	doomed := others[1:]
	release := p.Misbehave(rig.SlowToStop)

	for _, node := range doomed {
		p.EC2.Reclaim(node.InstanceID, spotNotice)
	}
	for _, node := range doomed {
		drainsBefore(p, node, time.Now().Add(spotNotice))
	}
	standIns := p.Launches(3)[1:]
	for _, instance := range standIns {
		assert.Equal(t, "m6i.large", instance.Type, "the reclaimed type is tried last in %s", instance.Zone)
	}

	p.Join(canary)
	p.SteadilyLogs("keeping instance", p.OldOf(canary).InstanceID, "reason=capacity-missing")
	release()
	p.UntilGone(doomed...)
	p.Join(standIns[0])
	p.StopsAt(3)
	p.AssertUntouched(p.OldOf(canary), others[0])

	p.HoldBack(nil)
	p.Join(standIns[1])
	p.Replaces(p.Old...)
	p.WaitTally(2, 1, 1)
	p.WaitRunning("web", 4)
	assert.Empty(t, p.Harmed())
}

func TestANoticeShortensADrainThatIsUnderWayOnceItsBatchWorkEnds(t *testing.T) {
	p := newSpotPool(t, 1)
	old := p.Old[0]
	p.Run(rig.Batch("report", 1, 100, 500))
	perNode := rig.Batch("scrub", 1, 100, 100)
	perNode.Type = new("sysbatch")
	perNode.TaskGroups[0].ReschedulePolicy = nil
	p.Run(perNode)
	p.Retire(old)
	p.SteadilyLogs("removal is waiting", "no deadline")

	p.EC2.Reclaim(old.InstanceID, spotNotice)
	p.Finish(rig.OfJob("report"))
	drainsBefore(p, old, time.Now().Add(spotNotice))
	p.StopsAt(1)
}

func TestAReclaimedSuccessorLeavesTheOldNodeInService(t *testing.T) {
	p := newSpotPool(t, 1)
	old := p.Old[0]
	p.Run(rig.Batch("report", 1, 100, 500))
	p.Retire(old)
	p.SteadilyLogs("removal is waiting", "no deadline")
	successor := p.Client(p.Successors()[0].ID)

	p.EC2.Reclaim(successor.InstanceID, spotNotice)
	p.Steadily("the successor to go", func() bool { return !p.Alive(successor) })
	p.Steadily("the old node to take work", old.TakesWork)
	assert.Empty(t, p.Harmed())
}

func TestAScheduledLossIsReplacedAheadOfTime(t *testing.T) {
	p := newPool(t, 2, 1, 1)
	p.Fill()
	p.Set("max_surge", "0")
	nextWeek := time.Now().Add(7 * 24 * time.Hour)
	p.EC2.SetEvents(p.Old[0].InstanceID, fakeec2.Event{Code: "instance-retirement", NotBefore: nextWeek})
	p.EC2.SetEvents(p.Old[1].InstanceID, fakeec2.Event{Code: "instance-stop", NotBefore: nextWeek})
	p.EC2.SetEvents(p.Old[2].InstanceID, fakeec2.Event{
		Code:        "instance-stop",
		NotBefore:   nextWeek,
		Description: "[Canceled] It stays.",
	})

	p.Replaces(p.Old[:2]...)
	p.SteadilyLogs("draining node", "reason=scheduled-event", "instance-retirement")
	p.StopsAt(2)
	p.AssertUntouched(p.Old[2:]...)
	p.AssertNoHarm(2)
}

func TestARestartThatCannotReadTheEventsYetKeepsTheSuccessor(t *testing.T) {
	p := newPool(t, 1)
	p.HoldSuccessors()
	p.EC2.SetEvents(p.Old[0].InstanceID, fakeec2.Event{
		Code:      "instance-retirement",
		NotBefore: time.Now().Add(24 * time.Hour),
	})
	successor := p.Launches(1)[0]

	lift := p.EC2.Inject(fakeec2.Fault{Action: "DescribeInstanceStatus", Code: "InternalFailure"})
	p.Plugin.Restart()
	p.Look()
	require.True(t, p.EC2.Instance(successor.ID).Live())

	// Once the events can be read, the plugin sees that this one was called off, and discards the successor.
	p.EC2.SetEvents(p.Old[0].InstanceID)
	lift()
	p.Replaces()
	p.AssertUntouched(p.Old...)
}

func TestWithoutTheRightToReadNoticesItWarnsOnceAndScales(t *testing.T) {
	p := newSpotPool(t, 1, 1, 1)
	p.EC2.Deny("DescribeSpotInstanceRequests")
	p.EC2.Deny("DescribeInstanceStatus")
	p.Steadily("several polls", func() bool { return len(p.EC2.Calls("DescribeInstanceStatus")) > 3 })

	p.Scale(6)
	p.WaitTally(2, 2, 2)
	p.Scale(3)
	p.WaitTally(1, 1, 1)
	warnings := p.Plugin.Log.Lines("[WARN]")
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "ec2:DescribeSpotInstanceRequests")
}
