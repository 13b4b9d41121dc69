package scalein_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/rig"
)

func TestUnplacedWorkUndoesTheDrainAndRestsThePool(t *testing.T) {
	p, nodes := newPool(t, 2)
	leaving, other := nodes[0], nodes[1]
	leaving.Host(service("web", 5000))
	p.Set("node_selector_strategy", "oldest_create_index")

	p.JustBeforeTheDrain(1, func() { p.Run(rig.Pinned(service("rival", 5000), other)) })
	p.UntilLogged("returned node to service", leaving.InstanceID, "reason=unplaced", "web.main[0]")
	p.WaitRunning("web", 1)
	assert.Equal(t, 2, p.Count())

	// Any node could go now, if the pool were not backing off.
	p.Play(rig.NodeSpec{})
	p.Plugin.Restart()
	assert.Contains(t, p.HeldBack(1), "the pool rests")
	assert.True(t, other.Untouched())
	p.Scale(3)
	p.AssertWhole()
}

func TestWithoutTheFitCheckTheSchedulerStillHasTheLastWord(t *testing.T) {
	p, nodes := newPool(t, 2)
	loadEach(nodes, 5000)
	assert.Contains(t, p.HeldBack(1), "no-room")

	p.Set("node_fit_check", "false")
	p.Scale(1)
	require.Len(t, drained(nodes), 1)
	p.UntilLogged("returned node to service", "reason=unplaced")
	p.WaitRunning("web-0", 1)
	p.WaitRunning("web-1", 1)
	assert.Zero(t, terminations(p))
}

func TestAnOperatorsCancelEndsTheRemovalAndRestsTheNode(t *testing.T) {
	p, nodes := newPool(t, 3)
	loadEach(nodes, 500)
	release := slowDrains(p)
	p.Set("node_selector_strategy", "oldest_create_index")
	p.Scale(1)
	requireDrained(t, nodes, nodes[0], nodes[1])

	nodes[0].CancelDrain(true)
	nodes[1].CancelDrain(false)
	release()
	p.Until("both to count again", func() bool { return p.Count() == 3 })
	p.Look()
	assert.Zero(t, terminations(p))
	assert.False(t, nodes[1].TakesWork(), "the operator kept it ineligible")

	// The work that the cancelled drains moved has to be up before it can move again.
	rig.Wait(t, "the work to be healthy", func() bool { return len(p.Allocs(rig.Wanted, rig.Healthy)) == len(nodes) })
	p.Plugin.Restart()
	p.Scale(2)
	p.UntilGone(nodes[2])
	p.Play(rig.NodeSpec{})
	assert.Contains(t, p.HeldBack(0), nodes[0].InstanceID+" resting: an operator cancelled")
	assert.True(t, nodes[0].TakesWork())
}

func TestAnOldMarkerDoesNotMakeALaterCordonOurs(t *testing.T) {
	p, node, release := newPoolMidRemoval(t)
	p.Plugin.Kill()
	release()
	waitDrainComplete(t, node)

	node.SetEligible(true)
	node.SetEligible(false)
	p.Plugin.Restart()
	assert.Equal(t, 2, p.Count())
	p.Look()
	p.Scale(3)
	assert.True(t, p.Alive(node))
	assert.False(t, node.TakesWork())
}

func TestACordonAfterATakeBackIsTheOperators(t *testing.T) {
	p, node, release := newPoolMidRemoval(t)
	p.Scale(2)
	release()

	node.SetEligible(false)
	p.Look()
	assert.True(t, p.Alive(node))
	assert.False(t, node.TakesWork())
}

func TestAnInstanceThatLeavesThePoolMidDrainIsReleased(t *testing.T) {
	p, node, _ := newPoolMidRemoval(t)

	if rig.InGroups() {
		p.EC2.Standby(node.InstanceID)
	} else {
		p.EC2.Untag(node.InstanceID, cloud.TagPool)
	}
	p.Until("the node to take work again", node.TakesWork)
	assert.Equal(t, 1, p.Count())
	assert.Zero(t, terminations(p))
}

func TestNothingIsDrainedThatEC2WouldNotTerminate(t *testing.T) {
	p, nodes := newPool(t, 2, 2, 2)
	p.EC2.Deny(terminateAction())

	var tried []*rig.Client
	if rig.InGroups() {
		// A group's call has no dry run, so one try has to show it.
		p.Scale(5)
		tried = drained(nodes)
		p.UntilLogged("returned node to service", "AccessDenied")
	}
	why := p.HeldBack(3)
	assert.Contains(t, why, "terminate-denied")
	assert.True(t, rig.InGroups() || strings.Contains(why, "UnauthorizedOperation"), why)
	requireDrained(t, nodes, tried...)
}

func TestATerminationDeniedAfterTheDrainUndoesItAndStopsOthers(t *testing.T) {
	p, nodes := newPool(t, 3)
	loadEach(nodes, 500)
	release := slowDrains(p)
	p.Scale(2)
	node := drained(nodes)[0]

	p.EC2.Deny(terminateAction())
	release()
	p.UntilLogged("returned node to service", node.InstanceID, "reason=terminate-denied")
	assert.True(t, node.TakesWork())
	assert.Contains(t, p.HeldBack(1), "terminate-denied")
	requireDrained(t, nodes, node)
}

func TestOneDrainThatFailsDoesNotStopTheOthers(t *testing.T) {
	p, nodes := newPool(t, 4)
	p.Set("node_selector_strategy", "oldest_create_index")
	p.Proxy.Fail(nodes[0].ID + "/drain")
	p.Proxy.LoseReply(nodes[1].ID + "/drain")

	err := p.TryScale(1)
	require.ErrorContains(t, err, nodes[0].InstanceID)
	p.UntilGone(nodes[1], nodes[2])
	assert.True(t, nodes[0].Untouched())
	assert.Equal(t, 2, p.Count())
}
