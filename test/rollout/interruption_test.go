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

func newSpotPool(t *testing.T, perZone ...int) *pool {
	t.Helper()
	return newPoolIn(t, rig.WorldOptions{}, fakeec2.Spot, perZone...)
}

// drainsBefore waits for the node's drain to have a deadline before the given time.
func (p *pool) drainsBefore(node *rig.Client, end time.Time) {
	p.t.Helper()
	p.steadily("a drain that ends in time", func() bool {
		drain := node.Node().DrainStrategy
		return drain != nil && !drain.ForceDeadline.IsZero() && drain.ForceDeadline.Before(end)
	})
}

func TestASpotNoticeDrainsAndLaunchesAtOnceOutsideTheBudget(t *testing.T) {
	p := newSpotPool(t, 1, 1, 1)
	doomed := p.old[0]
	// Neither protection nor the lack of room keeps a node that EC2 is taking.
	p.fill()
	report := rig.Batch("report", 1, 100, 500)
	report.Meta = map[string]string{"scale_in_protected": "true"}
	doomed.Host(report)
	p.holdSuccessors()
	p.Set("max_surge", "0")

	p.EC2.Reclaim(doomed.InstanceID, spotNotice)
	p.drainsBefore(doomed, time.Now().Add(spotNotice))
	successor := p.launches(1)[0]
	assert.NotEqual(t, doomed.Zone, successor.Zone)

	p.Plugin.Restart()
	p.stopsAt(1)
	p.Join(successor)
	p.Finish(rig.OfJob("report"))
	p.replaces(doomed)
	p.WaitRunning("web", 3)
	assert.Empty(t, p.Harmed())
}

func TestAReclaimedInstanceGetsASuccessorInItsOwnZoneIfThereIsNoOther(t *testing.T) {
	p := newSpotPool(t, 1)
	p.Set("aws_subnet_ids", fakeec2.SubnetA)
	p.EC2.Reclaim(p.old[0].InstanceID, spotNotice)
	p.replaces(p.old...)
	p.WaitTally(1, 0, 0)
}

func TestReclaimsDuringARolloutComeFirst(t *testing.T) {
	p := newSpotPool(t, 2, 1, 1)
	p.fill()
	p.holdSuccessors()
	p.rollOut("aws_instance_types", "m5.large,m6i.large", "max_surge", "2")
	canary := p.launches(1)[0]
	others := slices.DeleteFunc(slices.Clone(p.old), func(c *rig.Client) bool { return c == p.oldOf(canary) })
	doomed := others[1:]
	release := p.Misbehave(rig.SlowToStop)

	for _, node := range doomed {
		p.EC2.Reclaim(node.InstanceID, spotNotice)
	}
	for _, node := range doomed {
		p.drainsBefore(node, time.Now().Add(spotNotice))
	}
	standIns := p.launches(3)[1:]
	for _, instance := range standIns {
		assert.Equal(t, "m6i.large", instance.Type, "the reclaimed type is tried last in %s", instance.Zone)
	}

	p.Join(canary)
	p.logs("keeping instance", p.oldOf(canary).InstanceID, "reason=capacity-missing")
	release()
	p.UntilGone(doomed...)
	p.Join(standIns[0])
	p.stopsAt(3)
	p.assertUntouched(p.oldOf(canary), others[0])

	p.HoldBack(nil)
	p.Join(standIns[1])
	p.replaces(p.old...)
	p.WaitTally(2, 1, 1)
	p.WaitRunning("web", 4)
	assert.Empty(t, p.Harmed())
}

func TestANoticeShortensADrainThatIsUnderWay(t *testing.T) {
	p := newSpotPool(t, 1)
	old := p.old[0]
	p.Run(rig.Batch("report", 1, 100, 500))
	p.retire(old)
	p.logs("removal is waiting", "no deadline")

	p.EC2.Reclaim(old.InstanceID, spotNotice)
	p.drainsBefore(old, time.Now().Add(spotNotice))
	p.stopsAt(1)
}

func TestAReclaimedSuccessorLeavesTheOldNodeInService(t *testing.T) {
	p := newSpotPool(t, 1)
	old := p.old[0]
	p.Run(rig.Batch("report", 1, 100, 500))
	p.retire(old)
	p.logs("removal is waiting", "no deadline")
	successor := p.Client(p.successors()[0].ID)

	p.EC2.Reclaim(successor.InstanceID, spotNotice)
	p.steadily("the successor to go", func() bool { return !p.Alive(successor) })
	p.steadily("the old node to take work", old.TakesWork)
	assert.Empty(t, p.Harmed())
}

func TestAScheduledLossIsReplacedAheadOfTime(t *testing.T) {
	p := newPool(t, 2, 1, 1)
	p.fill()
	p.Set("max_surge", "0")
	nextWeek := time.Now().Add(7 * 24 * time.Hour)
	p.EC2.SetEvents(p.old[0].InstanceID, fakeec2.Event{Code: "instance-retirement", NotBefore: nextWeek})
	p.EC2.SetEvents(p.old[1].InstanceID, fakeec2.Event{Code: "instance-stop", NotBefore: nextWeek})
	p.EC2.SetEvents(p.old[2].InstanceID, fakeec2.Event{Code: "instance-stop", NotBefore: nextWeek, Description: "[Canceled] It stays."})

	p.replaces(p.old[:2]...)
	p.logs("draining node", "reason=scheduled-event", "instance-retirement")
	p.stopsAt(2)
	p.assertUntouched(p.old[2:]...)
	p.assertNoHarm(2)
}

func TestARestartThatCannotReadTheEventsYetKeepsTheSuccessor(t *testing.T) {
	p := newPool(t, 1)
	p.holdSuccessors()
	p.EC2.SetEvents(p.old[0].InstanceID, fakeec2.Event{Code: "instance-retirement", NotBefore: time.Now().Add(24 * time.Hour)})
	successor := p.launches(1)[0]

	lift := p.EC2.Inject(fakeec2.Fault{Action: "DescribeInstanceStatus", Code: "InternalFailure"})
	p.Plugin.Restart()
	p.Look()
	require.True(t, p.EC2.Instance(successor.ID).Live())

	// Once they can be read, an event that was called off ends the pair.
	p.EC2.SetEvents(p.old[0].InstanceID)
	lift()
	p.replaces()
	p.assertUntouched(p.old...)
}

func TestWithoutTheRightToReadNoticesItWarnsOnceAndScales(t *testing.T) {
	p := newSpotPool(t, 1, 1, 1)
	p.EC2.Deny("DescribeSpotInstanceRequests")
	p.EC2.Deny("DescribeInstanceStatus")
	p.steadily("several polls", func() bool { return len(p.EC2.Calls("DescribeInstanceStatus")) > 3 })

	p.Scale(6)
	p.WaitTally(2, 2, 2)
	p.Scale(3)
	p.WaitTally(1, 1, 1)
	warnings := p.Plugin.Log.Lines("[WARN]")
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "ec2:DescribeSpotInstanceRequests")
}
