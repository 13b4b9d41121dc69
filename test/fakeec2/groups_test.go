package fakeec2_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestTheStockTargetGrowsAndShrinksAGroup(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.EC2.AddGroup(rig.PoolName, 2)
	w.AllowAsStock()
	stock := rig.StartPlugin(t, rig.PluginOptions{Bin: rig.ASGBin(t), Env: w.EC2.Env(), Config: w.PluginConfig()})
	policy := map[string]string{"aws_asg_name": rig.PoolName, "node_class": rig.NodeClass}
	w.WaitTally(1, 1, 0)

	require.NoError(t, stock.ScaleTo(6, policy))
	w.WaitTally(2, 2, 2)
	require.NoError(t, stock.ScaleTo(4, policy))

	assert.Equal(t, 4, stock.WaitReady(policy))
	assert.Len(t, w.EC2.Live(), 4)
	assert.False(t, stock.Log.Has("[ERROR]"))
}
