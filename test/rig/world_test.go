package rig_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestInstancesBootAndKillTheirClients(t *testing.T) {
	for name, realClients := range map[string]bool{"played": false, "real": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t, rig.WorldOptions{RealClients: realClients})
			first := w.Populate(0, 1, 0)[0]
			node := first.Node()
			require.Equal(t, first.InstanceID, node.Attributes[rig.AttrInstanceID])
			require.Equal(t, "us-east-1b", node.Attributes[rig.AttrZone])
			require.EqualValues(t, rig.NodeCPU, node.NodeResources.Cpu.CpuShares)
			w.Run(rig.Service("web", 2, 100, 64))

			w.EC2.Stop(first.InstanceID)
			w.WaitRunning("web", 0)
			w.EC2.Restart(first.InstanceID)
			w.WaitRunning("web", 2)

			w.HoldBack(func(fakeec2.Instance) bool { return true })
			require.Nil(t, w.Populate(1)[0])
			w.Join(w.EC2.Live()[1])
			w.EC2.Terminate(first.InstanceID)
			w.WaitTally(1, 0, 0)
			rig.Wait(t, "the work to be lost", func() bool {
				return len(w.Allocs(rig.OnNode(first.ID), rig.Running)) == 0
			})
			w.WaitRunning("web", 2)
		})
	}
}

func TestTheProxyCountsAndSpoilsRequests(t *testing.T) {
	t.Parallel()
	n := rig.StartNomad(t, rig.NomadOptions{})
	node := n.Play(rig.NodeSpec{Name: "true-name"})
	proxy := n.StartProxy()
	client, err := api.NewClient(&api.Config{Address: proxy.SocketAddr})
	require.NoError(t, err)

	lift := proxy.Fail("GET /v1/nodes")
	_, _, err = client.Nodes().List(nil)
	require.ErrorContains(t, err, "504")
	lift()

	lift = proxy.Hang("")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, _, err = client.Nodes().List((&api.QueryOptions{}).WithContext(ctx))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	lift()

	proxy.Reset()
	proxy.Rewrite("/v1/nodes", strings.NewReplacer("true-name", "false-name").Replace)
	nodes, _, err := client.Nodes().List(nil)
	require.NoError(t, err)
	require.Equal(t, "false-name", nodes[0].Name)

	proxy.LoseReply("/drain")
	_, err = client.Nodes().UpdateDrain(node.ID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	require.Error(t, err)
	require.NotNil(t, node.Node().LastDrain)
	traffic, drained := proxy.FirstDrain()
	require.True(t, drained)
	require.Equal(t, 1, traffic.Count("GET /v1/nodes"))
	require.Positive(t, traffic.Bytes)
}

func TestAKilledPluginCanBeRestarted(t *testing.T) {
	t.Parallel()
	p := rig.StartPlugin(t, rig.PluginOptions{Bin: rig.ASGBin(t)})
	p.Kill()
	_, err := p.PluginInfo()
	require.Error(t, err)
	p.Restart()
	info, err := p.PluginInfo()
	require.NoError(t, err)
	require.Equal(t, "aws-asg", info.Name)
}
