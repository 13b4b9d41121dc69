package livedin_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestProtectionOutlastsAClientThatGoesDown(t *testing.T) {
	for name, end := range map[string]func(*rig.Pool){
		"until the job stops": func(p *rig.Pool) {
			_, _, err := p.API.Jobs().Deregister("vault", false, nil)
			require.NoError(p.T, err)
		},
		"until it is retired": func(p *rig.Pool) { p.Retire(p.Old[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			p, nodes := newPool(t, plain, 1, 1)
			job := rig.Service("vault", 1, 100, 500)
			job.Meta = map[string]string{"scale_in_protected": "true"}
			nodes[0].Host(job)
			p.Set("node_join_timeout", "2s")

			nodes[0].Down()
			p.UntilLogged("keeping instance", nodes[0].InstanceID, "reason=protected", "job vault")
			p.Until("a tag that says so", func() bool {
				return p.EC2.Instance(nodes[0].InstanceID).Tags[cloud.TagProtectedBy] != ""
			})
			require.NoError(t, p.API.System().GarbageCollect())
			p.Plugin.Restart()
			p.StopsAt(1)
			require.True(t, p.Alive(nodes[0]))

			end(p)
			p.UntilGone(nodes[0])
		})
	}
}

func TestInstancesThatShareANodeIDAreNotRepaired(t *testing.T) {
	p, nodes := newPool(t, plain, 1)
	first := nodes[0].InstanceID
	p.Until("the instance to be tagged with its node", func() bool {
		return p.EC2.Instance(first).Tags[cloud.TagNode] != ""
	})
	p.HoldSuccessors()
	p.Scale(2)

	nodes[0].InstanceID = p.Newest().ID
	nodes[0].Register()
	p.Set("node_join_timeout", "1s")

	p.UntilLogged("keeping instance", first, "reason=shared-node-id")
	assert.Contains(t, p.HeldBack(3), "data_dir")
	assert.Contains(t, p.HeldBack(0), "shared-node-id")
	assert.Len(t, p.EC2.Instances(), 2)
	assert.Len(t, p.EC2.Live(), 2)
}

func TestAClientsOwnDrainIsNoOperators(t *testing.T) {
	p, nodes := newPool(t, rig.WorldOptions{DrainOnShutdown: true}, 1, 1, 1)
	p.Set("node_join_timeout", "3s", "node_purge", "true")
	nodes[1].SetEligible(false)

	p.EC2.Stop(nodes[0].InstanceID)
	p.EC2.Stop(nodes[1].InstanceID)
	p.UntilGone(nodes[0])
	p.StopsAt(1)
	assert.True(t, p.Alive(nodes[1]), "an operator cordoned it first")

	p.Scale(0)
	p.Until("every other node to be purged", func() bool { return len(p.Nodes()) == 1 })
}

func TestEventsThatFollowADrainDoNotMakeItAnOperators(t *testing.T) {
	p, nodes := newPool(t, plain, 1)
	p.Play(rig.NodeSpec{})
	nodes[0].Host(rig.Service("web", 1, 100, 500))
	release := p.Misbehave(rig.SlowToStop)
	p.Scale(0)
	p.Plugin.Kill()
	release()
	rig.Wait(t, "the drain to complete", func() bool {
		return nodes[0].Node().LastDrain.Status == api.DrainStatusComplete
	})

	nodes[0].Emit(10)
	p.Plugin.Restart()
	p.UntilGone(nodes[0])
}

func TestNodesThatStartIneligibleStopScaleOut(t *testing.T) {
	p, _ := newPool(t, rig.WorldOptions{Node: func(_ fakeec2.Instance, spec *rig.NodeSpec) {
		spec.Edit = func(node rig.Body) { node["SchedulingEligibility"] = api.NodeSchedulingIneligible }
	}})
	p.Scale(3)
	p.EC2.Settle()
	assert.False(t, p.Status().Ready)

	p.Age(4 * time.Minute)
	assert.Contains(t, p.HeldBack(6), "default_ineligible")
	assert.Len(t, p.EC2.Instances(), 3)
}

func TestTheNodeOfATerminatedInstanceThatLostItsTagsStaysIneligible(t *testing.T) {
	p, nodes := newPool(t, rig.WorldOptions{DownAfter: time.Hour}, 1)
	p.Scale(0)
	p.UntilGone(nodes[0])

	p.EC2.Untag(nodes[0].InstanceID, cloud.TagPool)
	p.Look()
	p.Plugin.Restart()
	p.Look()
	assert.False(t, nodes[0].TakesWork())
}
