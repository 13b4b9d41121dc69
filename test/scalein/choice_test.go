package scalein_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestZonesEndEvenThoughOneIsBusiest(t *testing.T) {
	p, nodes := newPool(t, 10, 10, 10)
	busy := rig.Service("busy", 10, 100, 6000)
	busy.TaskGroups[0].Migrate.MaxParallel = new(3)
	for _, node := range nodes[10:] {
		node.SetEligible(false)
	}
	p.Run(busy)
	for _, node := range nodes[10:] {
		node.SetEligible(true)
	}

	p.Scale(15)
	assert.Equal(t, 15, p.Count())
	p.WaitTally(5, 5, 5)
	p.WaitRunning("busy", 10)
	p.AssertWhole()
}

func TestTheFullestZoneGoesFirstAllTheWayToZero(t *testing.T) {
	p, nodes := newPool(t, 3, 2, 1)
	p.Run(rig.System("logs", 100, 64))

	p.Scale(3)
	p.WaitTally(1, 1, 1)
	p.Scale(0)
	p.UntilGone(nodes...)
	assert.Zero(t, p.Count())
	p.AssertWhole()
}

func TestEachSelectorTakesItsOwnNode(t *testing.T) {
	// Each node is the first choice of one selector among those that are left.
	p, nodes := newPool(t, 7)
	oldest := nodes[0]
	highest := nodes[1]
	leastBusy := nodes[2]
	systemOnly := nodes[3]
	empty := nodes[4]
	stays := nodes[5]
	newest := nodes[6]
	for i, node := range nodes {
		p.EC2.Tag(node.InstanceID, cloud.TagOrdinal, strconv.Itoa(i))
	}
	p.EC2.Tag(highest.InstanceID, cloud.TagOrdinal, "10")
	p.Run(rig.Pinned(rig.System("logs", 1000, 2000), systemOnly))
	outside := p.Play(rig.NodeSpec{})
	leastBusy.Host(rig.Pinned(service("small", 100), leastBusy, outside))
	for _, node := range []*rig.Client{oldest, highest, stays, newest} {
		node.Host(rig.Pinned(service("on-"+node.Name, 1000), node, outside))
	}

	var gone []*rig.Client
	takes := func(selector string, want *rig.Client) {
		t.Helper()
		p.Set("node_selector_strategy", selector)
		gone = append(gone, want)
		p.Scale(len(nodes) - len(gone))
		requireDrained(t, nodes, gone...)
		p.UntilGone(want)
	}
	takes("empty", empty)
	assert.Contains(t, p.HeldBack(5), "not-empty")
	takes("least_busy", leastBusy)
	takes("empty_ignore_system", systemOnly)
	assert.Contains(t, p.HeldBack(3), "not-empty")
	if rig.InGroups() {
		highest.SetEligible(false)
		nodes = lo.Without(nodes, highest)
		p.EC2.Standby(highest.InstanceID)
	} else {
		takes("highest_ordinal", highest)
	}
	takes("newest_create_index", newest)
	takes("oldest_create_index", oldest)
	p.AssertWhole()
}

func TestFloorsStopAScaleIn(t *testing.T) {
	p, _ := newPool(t, 3, 2, 2)
	p.Set("min_count", "5")
	p.Scale(0)
	assert.Equal(t, 5, p.Count())
	assert.Contains(t, p.HeldBack(0), "min_count")

	if rig.InGroups() {
		return
	}
	p.Set("min_count", "", "min_per_zone", "1")
	p.Until("the removals to end", func() bool { return len(p.EC2.Live()) == 5 })
	p.Scale(0)
	p.WaitTally(1, 1, 1)
	assert.Contains(t, p.HeldBack(0), "min_per_zone")
}

func TestAZoneThatThePolicyDroppedEmptiesFirst(t *testing.T) {
	p, _ := newPool(t, 3, 3, 1)
	if rig.InGroups() {
		kept := p.EC2.Zones()[:2]
		p.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) { g.Zones = kept })
	} else {
		p.Set("aws_subnet_ids", fakeec2.SubnetA+","+fakeec2.SubnetB, "min_per_zone", "1")
	}
	p.Scale(6)
	p.WaitTally(3, 3, 0)
}

func TestOnlyThePoolsOwnNodesAreTouched(t *testing.T) {
	p, ours := newPool(t, 1, 1, 1)
	inGroup := member(rig.PoolName)
	inGroup.Tags["aws:autoscaling:groupName"] = "legacy"
	others := []*rig.Client{
		p.Play(rig.NodeSpec{Class: rig.NodeClass}),
		p.Play(rig.NodeSpec{Class: rig.NodeClass}),
		p.Add(inGroup),
		p.Add(fakeec2.Instance{Tags: map[string]string{"aws:autoscaling:groupName": "legacy"}}),
		p.Add(member("another")),
	}
	// The idle nodes of others would be the selector's first choice.
	loadEach(ours, 500)

	require.Equal(t, 3, p.Count())
	p.Scale(2)
	leaving := drained(ours)
	require.Len(t, leaving, 1)
	p.UntilGone(leaving...)
	requireDrained(t, others)
	assert.Len(t, p.EC2.Live(), 5)
	p.AssertWhole()
}

func TestAnOperatorsNodesAndADeadOneAreLeftAlone(t *testing.T) {
	p, nodes := newPool(t, 5)
	cordoned, emptied, dead, rest := nodes[0], nodes[1], nodes[2], nodes[3:]
	loadEach(rest, 500)
	cordoned.SetEligible(false)
	emptied.Drain()
	waitDrainComplete(t, emptied)
	p.EC2.Terminate(dead.InstanceID)
	if rig.InGroups() {
		p.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) { g.Desired-- })
	}
	p.EC2.Settle()
	p.Set("node_purge", "true")

	require.Equal(t, 4, p.Count())
	p.Scale(3)
	require.Len(t, drained(rest), 1)
	p.UntilGone(drained(rest)...)
	p.Scale(4)
	p.Until("the new instance to join", func() bool { return slices.Equal(p.ReadyTally(), []int{1, 1, 0}) })

	for _, node := range []*rig.Client{cordoned, emptied} {
		assert.True(t, p.Alive(node))
		assert.False(t, node.TakesWork())
	}
	requireDrained(t, []*rig.Client{cordoned, dead})
}

func TestIgnoreIneligibleLetsACordonedNodeGo(t *testing.T) {
	p, nodes := newPool(t, 2)
	serving, cordoned := nodes[0], nodes[1]
	serving.Host(service("web", 500))
	cordoned.SetEligible(false)

	why := p.HeldBack(1)
	assert.Contains(t, why, cordoned.InstanceID+" operator-held")
	assert.Contains(t, why, serving.InstanceID+" last-node")

	p.Set("node_filter_ignore_ineligible", "true")
	p.Scale(1)
	p.UntilGone(cordoned)
	assert.True(t, serving.Untouched())
}

func TestIgnoreDrainLetsAScaleInPassAnOperatorsDrain(t *testing.T) {
	p, nodes := newPool(t, 3)
	theirs, busy, idle := nodes[0], nodes[1], nodes[2]
	theirs.Host(rig.Batch("report", 1, 100, 500))
	busy.Host(service("web", 500))
	theirs.Drain()

	assert.Contains(t, p.HeldBack(2), "node_filter_ignore_drain")
	p.Set("node_filter_ignore_drain", "true")
	p.Scale(2)
	p.UntilGone(idle)
	assert.Equal(t, []string{theirs.ID}, p.Draining())
	assert.True(t, p.Alive(theirs))
}

func TestIgnoreInitLetsAScaleInPassABootingInstance(t *testing.T) {
	p, nodes := newPool(t, 2)
	p.HoldBack(func(fakeec2.Instance) bool { return true })
	p.Scale(3)
	status, err := p.Plugin.Status(p.Target)
	require.NoError(t, err)
	require.False(t, status.Ready)

	p.Set("node_filter_ignore_init", "true")
	require.Equal(t, 3, p.Count())
	p.Scale(2)
	require.Len(t, drained(nodes), 1)
	p.UntilGone(drained(nodes)...)
	assert.Equal(t, []int{1, 1, 0}, p.EC2.Tally())
}

func TestHalfOfThreeHundredNodesGoOverFewConnections(t *testing.T) {
	p, _ := newPool(t)
	p.Scale(300)
	p.WaitTally(100, 100, 100)
	web := rig.Service("web", 100, 100, 5000)
	web.TaskGroups[0].Migrate.MaxParallel = new(25)
	p.Run(web)
	p.Set("node_purge", "true", "node_selector_strategy", "oldest_create_index")
	p.Proxy.Reset()

	p.Scale(150)
	assert.Equal(t, 150, p.Count())
	p.WaitTally(50, 50, 50)
	p.Until("the nodes to be purged", func() bool { return len(p.Nodes()) == 150 })
	assert.Less(t, p.Proxy.Traffic().PeakConns, 25)
	p.AssertWhole()
}
