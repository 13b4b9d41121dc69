package data_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestADeadPluginForcesNothing(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, p *pool) {
		web := rig.Service("web", 5, 100, 1000)
		p.Run(web)
		p.WaitDeployment(web, api.DeploymentStatusSuccessful)
		other := p.Play(rig.NodeSpec{})
		p.Set("node_drain_deadline", "1s")

		p.JustBeforeTheDrain(0, func() { p.Run(rig.Pinned(rig.Service("hog", 1, 100, 8000), other)) })
		p.Plugin.Kill()
		p.WaitRunning("web", 4)

		// The drain has no deadline in Nomad, so the other allocations wait for as long as the plugin is down.
		strategy := p.nodes[0].Node().DrainStrategy
		require.NotNil(t, strategy)
		assert.Zero(t, strategy.Deadline)
		assert.Zero(t, strategy.ForceDeadline)

		fewest := p.WatchRunning()
		p.Plugin.Restart()
		p.Until("the drain to be undone", p.nodes[0].TakesWork)
		p.WaitRunning("web", 5)
		assert.Equal(t, 4, fewest("web"))
	})
}

func TestTheLivePluginForcesADrainThatMakesNoProgress(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, p *pool) {
		p.Run(rig.Batch("report", 1, 100, 100))
		p.Play(rig.NodeSpec{})
		p.Set("node_protect_batch", "false", "node_drain_deadline", "2s")
		p.Scale(0)
		p.Plugin.Kill()

		time.Sleep(3 * time.Second) // The deadline passes while the plugin is down.
		require.Len(t, p.Allocs(rig.OnNode(p.nodes[0].ID), rig.Wanted, rig.Running), 1)

		p.Plugin.Restart()
		p.UntilLogged("sent the drain again", "so the drain is forced")
		p.Until("the batch work to stop", func() bool {
			return len(p.Allocs(rig.OnNode(p.nodes[0].ID), rig.Running)) == 0
		})
	})
}
