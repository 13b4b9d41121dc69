package livedin_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func addSpot(p *rig.Pool) *rig.Client {
	return p.AddOld(fakeec2.Instance{Template: fakeec2.TemplateName, Market: fakeec2.Spot})
}

// reclaim gives the node's instance a spot notice, and calls Status until the plugin drains the node.
func reclaim(p *rig.Pool, node *rig.Client) {
	p.T.Helper()
	p.EC2.Reclaim(node.InstanceID, 2*time.Minute)
	p.UntilLogged("draining node", node.InstanceID, "reason=interrupted")
}

// timeOut answers as a load balancer does when Nomad is too slow for it.
func timeOut(p *rig.Proxy, text string) (lift func()) {
	return p.Intercept(text, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusGatewayTimeout)
	})
}

var failures = map[string]func(*rig.Proxy, string) func(){"times out": timeOut, "hangs": (*rig.Proxy).Hang}

func TestAJobOfAnyNameIsRead(t *testing.T) {
	p, nodes := newPool(t, plain, 2, 1)
	doomed := addSpot(p)
	for _, name := range []string{"terraform/plan", "cost/summary", "db/versions", "50%off?#"} {
		p.Submit(rig.Batch(name, 1, 100, 2*rig.NodeMemoryMB))
	}
	nodes[0].Host(rig.Service("site/allocations", 1, 100, 500))

	reclaim(p, doomed)
	p.Replaces(doomed)
	p.Scale(1)

	p.Until("one instance", func() bool { return len(p.EC2.Live()) == 1 })
	assert.True(t, p.Alive(nodes[0]))
	assert.NotContains(t, p.Plugin.Log.String(), "unjudged")
}

func TestOnlyTheNodesOfAnUnreadableJobAreKept(t *testing.T) {
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			p, nodes := newPool(t, plain, 3)
			p.Play(rig.NodeSpec{})
			nodes[0].Host(rig.Service("opaque", 1, 100, 500))
			nodes[1].Host(rig.Service("web", 1, 100, 500))
			lift := fail(p.Proxy, "/v1/job/opaque")

			p.Scale(0)
			p.UntilGone(nodes[1:]...)
			require.Regexp(t, nodes[0].InstanceID+" unjudged: .*opaque", p.HeldBack(0))
			p.AssertUntouched(nodes[0])

			p.Scale(2)
			require.Len(t, p.EC2.Live(), 2)
			lift()
		})
	}
}

func TestAnUnreadableNodeOfAnotherPoolStopsNothing(t *testing.T) {
	for name, fail := range failures {
		t.Run(name, func(t *testing.T) {
			p, _ := newPool(t, plain, 2)
			doomed := addSpot(p)
			stranger := p.Play(rig.NodeSpec{})
			lift := fail(p.Proxy, "/v1/node/"+stranger.ID)
			defer lift()

			p.Scale(4)
			reclaim(p, doomed)
			p.UntilGone(doomed)
			p.Scale(1)

			p.Until("one instance", func() bool { return len(p.EC2.Live()) == 1 })
		})
	}
}

func TestScaleOutAndNoticesDoNotWaitForTheClustersWork(t *testing.T) {
	p, _ := newPool(t, plain, 1)
	doomed := addSpot(p)
	doomed.Host(rig.Service("web", 1, 100, 500))
	p.Retire(p.Old[0])
	lift := p.Proxy.Hang("/v1/allocations")
	defer lift()

	p.Scale(3)
	reclaim(p, doomed)

	p.Until("its successor", func() bool { return len(p.Successors()) == 1 })
	assert.Equal(t, doomed, p.OldOf(p.Successors()[0]))
	p.AssertUntouched(p.Old[0])
}

func TestUnreadableSettingsStopOnlyLaunches(t *testing.T) {
	for _, action := range []string{"DescribeLaunchTemplateVersions", "DescribeSubnets", "DescribeAvailabilityZones"} {
		t.Run(action, func(t *testing.T) {
			p, _ := newPool(t, plain, 2)
			doomed := addSpot(p)
			p.Look()
			p.EC2.Inject(fakeec2.Fault{Action: action, Code: "UnauthorizedOperation"})
			p.Plugin.Restart()

			require.ErrorContains(t, p.TryScale(4), "cannot be read")
			reclaim(p, doomed)
			p.Scale(1)

			p.Until("one instance to serve", func() bool { return len(p.EC2.Live()) <= 2 })
			assert.Empty(t, p.Fleets())
		})
	}
}

func TestAPoolThatTakesLongerToListThanAStatusHasScales(t *testing.T) {
	p, _ := newPool(t, plain, 2)
	p.Set(shared.PluginConfigKeyGRPCTimeout, "1500ms")
	p.EC2.Inject(fakeec2.Fault{Action: "DescribeInstances", Delay: 2 * time.Second})

	p.Scale(3)
	require.Len(t, p.EC2.Live(), 3)
	p.Scale(1)

	p.Until("one instance", func() bool { return len(p.EC2.Live()) == 1 })
}

func TestAnUnchangedConfigKeepsTheJobsThatWereRead(t *testing.T) {
	p, nodes := newPool(t, plain, 3)
	nodes[0].Host(rig.Service("web", 1, 100, 500))
	p.Scale(2)
	p.SettleAt(2, 0, 0)
	require.NotZero(t, p.Proxy.Traffic().Count("/v1/job/web"))

	require.NoError(t, p.Plugin.SetConfig(p.PluginConfig("nomad_address", p.Proxy.Addr)))
	p.Proxy.Reset()
	p.Scale(1)

	assert.Zero(t, p.Proxy.Traffic().Count("/v1/job/"))
}

func TestTheChildrenOfAJobAreReadAsOne(t *testing.T) {
	p, _ := newPool(t, plain, 3)
	parent := rig.Batch("render", 1, 10, 10)
	parent.ParameterizedJob = &api.ParameterizedJobConfig{}
	p.Submit(parent)
	for range 20 {
		_, _, err := p.API.Jobs().Dispatch("render", nil, nil, "", nil)
		require.NoError(t, err)
	}
	p.WaitIdle()
	busy := hosting(p)

	p.Scale(len(busy))

	p.Until("the idle nodes to go", func() bool { return len(p.EC2.Live()) == len(busy) })
	p.AssertUntouched(busy...)
	assert.LessOrEqual(t, p.Proxy.Traffic().Count("/v1/job/"), 2)
}
