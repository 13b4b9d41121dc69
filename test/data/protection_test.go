package data_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// requireKeptWhileDown checks that neither repair nor a scale-in takes a node that is down.
func (p *pool) requireKeptWhileDown(node *rig.Client) {
	p.t.Helper()
	p.Plugin.Restart()
	p.Set("node_join_timeout", "1s")
	if !p.inGroup {
		p.SteadilyLogs("keeping instance", node.InstanceID, "reason=protected", "due=repair")
		p.StopsAt(1)
		require.True(p.t, p.Alive(node))
		return
	}
	p.Until("the node to be broken", func() bool { return p.Status().Meta["state.broken"] == "1" })
	// Some other node goes, unless all of them are kept.
	_ = p.TryScale(len(p.nodes) - 1)
	p.UntilLogged("keeping instance", node.InstanceID)
	require.True(p.t, p.Alive(node))
}

func TestProtectionIsRecordedWhileTheNodeIsUp(t *testing.T) {
	inBothModes(t, 2, func(_ *testing.T, p *pool) {
		p.nodes[0].Host(protecting(rig.Service("vault", 1, 100, 100)))
		p.untilRecorded(p.nodes[0], "default/vault")

		p.Plugin.Kill()
		p.nodes[0].Down()
		p.untilCollected(p.nodes[0])
		p.requireKeptWhileDown(p.nodes[0])
	})
}

func TestEachDispatchedChildSpeaksForItself(t *testing.T) {
	inBothModes(t, 3, func(t *testing.T, p *pool) {
		parent := rig.Batch("render", 1, 100, 5000)
		parent.ParameterizedJob = &api.ParameterizedJobConfig{MetaOptional: []string{"scale_in_protected"}}
		parent.Meta = map[string]string{"scale_in_protected": "false"}
		p.Submit(parent)
		var children []string
		for _, meta := range []map[string]string{nil, {"scale_in_protected": "true"}, nil} {
			child, _, err := p.API.Jobs().Dispatch("render", meta, nil, "", nil)
			require.NoError(t, err)
			p.WaitRunning(child.DispatchedJobID, 1)
			children = append(children, child.DispatchedJobID)
		}
		hostID := p.Allocs(rig.OfJob(children[1]))[0].NodeID
		host, _ := lo.Find(p.nodes, func(c *rig.Client) bool { return c.ID == hostID })

		p.untilRecorded(host, "default/"+children[1])
		for _, other := range lo.Without(p.nodes, host) {
			assert.Empty(t, p.record(other))
		}
		host.Down()
		p.requireKeptWhileDown(host)
	})
}

func TestAProtectedInstanceOutlastsItsDrainForAScheduledEvent(t *testing.T) {
	p := newPool(t, false, 2)
	node := p.nodes[0]
	node.Host(protecting(rig.Service("vault", 1, 100, 100)))
	p.untilRecorded(node, "default/vault")

	p.EC2.SetEvents(node.InstanceID, fakeec2.Event{Code: "instance-stop", NotBefore: time.Now().Add(10 * time.Minute)})
	p.UntilLogged("removal is waiting", node.InstanceID, "reason=protected")
	p.StopsAt(1)
	assert.True(t, p.Alive(node))
	assert.Empty(t, p.Allocs(rig.OnNode(node.ID), rig.Running))
}

func TestTheRecordEndsWithTheProtectedWork(t *testing.T) {
	inBothModes(t, 1, func(_ *testing.T, p *pool) {
		p.Run(protecting(rig.Batch("report", 1, 100, 100)))
		p.untilRecorded(p.nodes[0], "default/report")
		p.Finish(rig.OfJob("report"))
		p.untilRecorded(p.nodes[0], "")
	})
}

func TestForceReplacesAProtectedNodeSuccessorFirst(t *testing.T) {
	p := newPool(t, false, 1)
	p.Run(protecting(rig.Service("vault", 1, 100, 100)))
	p.retire(p.nodes[0], "")
	p.SteadilyLogs("keeping instance", "reason=protected", "to force")

	p.HoldSuccessors()
	p.retire(p.nodes[0], " Force ")
	successor := p.Launches(1)[0]
	p.Look()
	p.AssertUntouched(p.nodes[0])

	p.Join(successor)
	p.Replaces(p.nodes[0])
	p.AssertWhole()
}

func TestANewRetireTagEndsARest(t *testing.T) {
	p := newPool(t, false, 1)
	p.Run(rig.Service("web", 1, 100, 100))
	release := p.Misbehave(rig.SlowToStop)
	p.retire(p.nodes[0], "")
	p.Until("the drain", func() bool { return len(p.Draining()) > 0 })
	p.nodes[0].CancelDrain(true)
	release()
	p.Until("the successor to be discarded", func() bool { return len(p.EC2.Live()) == 1 })
	p.Plugin.Restart()
	p.Look()
	require.Len(t, p.Successors(), 1)

	p.retire(p.nodes[0], "again")
	p.Replaces(p.nodes[0])
	p.AssertWhole()
}
