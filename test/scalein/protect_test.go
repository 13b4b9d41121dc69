package scalein_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestNodesWithBatchWorkStay(t *testing.T) {
	p, nodes := newPool(t, 1, 1, 1)
	nodes[0].Host(rig.Batch("report", 1, 100, 500))
	nodes[1].Host(rig.Batch("export", 1, 100, 500))

	p.Scale(1)
	p.UntilGone(nodes[2])
	requireDrained(t, nodes, nodes[2])
	p.UntilLogged("keeping instance", nodes[0].InstanceID, "reason=batch-work", "report")
	p.UntilLogged("keeping instance", nodes[1].InstanceID, "reason=batch-work", "export")
	assert.Contains(t, p.HeldBack(1), "batch-work")

	p.Finish(rig.OfJob("export"))
	p.Until("the batch job to end", func() bool { return len(p.Allocs(rig.OfJob("export"), rig.Running)) == 0 })
	p.Scale(1)
	p.UntilGone(nodes[1])
	p.AssertWhole()
}

func TestBatchWorkThatLandsJustBeforeTheDrainCancelsIt(t *testing.T) {
	p, nodes := newPool(t, 2)
	busy, idle := nodes[0], nodes[1]
	busy.Host(service("web", 500))

	p.JustBeforeTheDrain(1, func() { p.Run(rig.Pinned(rig.Batch("report", 1, 100, 500), idle)) })
	p.UntilLogged("returned node to service", idle.InstanceID, "reason=batch-work")
	assert.True(t, idle.TakesWork())
	assert.Len(t, p.Allocs(rig.OfJob("report"), rig.Running, rig.Wanted), 1)
	assert.Equal(t, 2, p.Count())

	// The idle node now backs off, so the busy node gets its turn.
	p.Scale(1)
	p.UntilGone(busy)
	p.AssertWhole()
}

func TestUnprotectedBatchWorkRunsUntilTheDeadline(t *testing.T) {
	p, nodes := newPool(t, 1)
	p.Play(rig.NodeSpec{})
	nodes[0].Host(rig.Batch("report", 1, 100, 500))
	p.Set("node_protect_batch", "false", "node_drain_deadline", "3s")

	deadline := time.Now().Add(3 * time.Second)
	p.Scale(0)
	p.UntilGone(nodes[0])
	calls := p.EC2.Calls(terminateAction())
	assert.False(t, calls[len(calls)-1].At.Before(deadline))
	p.AssertWhole()
}

func TestMetaOnANodeAJobOrAGroupProtects(t *testing.T) {
	p, nodes := newPool(t, 4)
	meta := map[string]string{"scale_in_protected": "true"}
	nodes[0].Meta = meta
	nodes[0].Register()
	job := service("by-job", 100)
	group := service("by-group", 100)
	plain := service("plain", 2000)
	job.Meta = meta
	group.TaskGroups[0].Meta = meta
	plain.Meta = map[string]string{"scale_in_protected": "false"}
	nodes[1].Host(job)
	nodes[2].Host(group)
	nodes[3].Host(plain)

	p.Scale(0)
	p.UntilGone(nodes[3])
	requireDrained(t, nodes, nodes[3])
	why := p.HeldBack(0)
	for _, node := range nodes[:3] {
		assert.Contains(t, why, node.InstanceID+" protected")
	}
}

func TestProtectingADrainingNodeEndsItsRemoval(t *testing.T) {
	p, node, _ := newPoolMidRemoval(t)

	node.Meta = map[string]string{"scale_in_protected": "true"}
	node.Register()
	p.Until("the node to take work again", node.TakesWork)
	assert.Zero(t, terminations(p))
}

func TestTheAgentsOwnNodeStays(t *testing.T) {
	p, nodes := newPool(t, 2)
	own, other := nodes[0], nodes[1]
	own.Host(service("autoscaler", 100))
	other.Host(service("web", 2000))
	alloc := p.Allocs(rig.OfJob("autoscaler"))[0].ID
	p.Plugin = rig.StartPlugin(t, rig.PluginOptions{
		Env:    append(p.EC2.Env(), "NOMAD_ALLOC_ID="+alloc),
		Config: p.PluginConfig(),
	})

	p.Scale(1)
	p.UntilGone(other)
	p.Play(rig.NodeSpec{})
	assert.Contains(t, p.HeldBack(0), own.InstanceID+" hosts-agent")
	assert.True(t, own.Untouched())
}

func TestRoomIsSpentOnlyOnce(t *testing.T) {
	p, nodes := newPool(t, 4)
	// The first node has room for the work of one of the last two nodes. The second node has room for neither.
	nodes[0].Host(rig.Pinned(service("db", 3000), nodes[0]))
	nodes[1].Host(rig.Pinned(service("cache", 7000), nodes[1]))
	loadEach(nodes[2:], 4500)

	p.Scale(2)
	leaving := drained(nodes)
	require.Len(t, leaving, 1)
	p.UntilGone(leaving...)
	p.UntilLogged("keeping instance", "reason=no-room", "web-", "4500")
	assert.Contains(t, p.HeldBack(2), "no-room")
	p.AssertWhole()
}

func TestANodeWhoseInstanceHasJustEndedIsNoRoom(t *testing.T) {
	// Nomad calls such a node ready until it misses its heartbeats.
	p, nodes := newPoolIn(t, rig.WorldOptions{DownAfter: time.Hour}, 4)
	loadEach(nodes[:2], 5000)
	count := 2
	if rig.InGroups() {
		// A group shows only the members that it is terminating itself.
		p.EC2.SetTransitionTimes(0, time.Hour)
		p.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) { g.Suspended = []string{"Launch"} })
		p.EC2.Expel(nodes[2].InstanceID)
		p.EC2.Expel(nodes[3].InstanceID)
		p.Set("ignore_asg_events", "true")
		count = 1
	} else {
		p.EC2.Terminate(nodes[2].InstanceID)
		p.EC2.Stop(nodes[3].InstanceID)
	}

	assert.Contains(t, p.HeldBack(count), "no-room")
	requireDrained(t, nodes)
}

func TestTwoPoolsDoNotSpendTheSameRoom(t *testing.T) {
	p, _ := newPool(t)
	pools := []string{"east", "west"}
	key := lo.Ternary(rig.InGroups(), "aws_asg_name", "aws_pool_name")
	nodes := []*rig.Client{p.Add(member(pools[0])), p.Add(member(pools[1]))}
	for i, pool := range pools {
		if rig.InGroups() {
			p.EC2.AddGroup(pool, 0)
			p.EC2.Attach(pool, nodes[i].InstanceID)
		}
	}
	loadEach(nodes, 5000)
	p.Play(rig.NodeSpec{})

	var calls conc.WaitGroup
	for _, pool := range pools {
		p.Plugin.WaitReady(p.Policy(key, pool))
	}
	errs := make([]error, len(pools))
	for i, pool := range pools {
		calls.Go(func() { errs[i] = p.Plugin.ScaleTo(0, p.Policy(key, pool)) })
	}
	calls.Wait()

	leaving := drained(nodes)
	require.Len(t, leaving, 1, "Scale returned %v", errs)
	p.UntilGone(leaving...)
	p.UntilLogged("keeping instance", "reason=no-room")
	p.AssertWhole()
}

func TestAHiddenNamespaceBlocksScaleIn(t *testing.T) {
	p, nodes := newPoolIn(t, rig.WorldOptions{Nomad: rig.NomadOptions{ACL: true}}, 2)
	_, err := p.API.Namespaces().Register(&api.Namespace{Name: "etl"}, nil)
	require.NoError(t, err)
	nightly := rig.Batch("nightly", 1, 100, 100)
	nightly.Namespace = new("etl")
	nodes[0].Host(nightly)
	nodes[1].Host(service("web", 2000))
	grant := func(rules string) {
		token := p.NewToken("autoscaler", `node { policy = "write" }`+"\n"+rules)
		require.NoError(t, p.Plugin.SetConfig(p.PluginConfig("nomad_token", token)))
	}
	const readAll = `namespace "*" { capabilities = ["read-job"] }` + "\n"

	grant(`namespace "default" { policy = "read" }`)
	why := p.HeldBack(1)
	assert.Contains(t, why, "hidden-work")
	assert.Contains(t, why, "read-job")
	if p.AtLeast("1.9.6") { // Older servers give no way to notice a deny.
		grant(readAll + `namespace "etl" { policy = "deny" }`)
		assert.Contains(t, p.HeldBack(1), "hidden-work")
	}
	requireDrained(t, nodes)

	grant(readAll)
	p.Scale(1)
	p.UntilGone(nodes[1])
	assert.True(t, nodes[0].Untouched())
}
