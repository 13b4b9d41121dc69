package metric_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestADispatchFindsTheRoomThatSpareForKeeps(t *testing.T) {
	w := newWorld(t)
	w.Parameterize(rig.Batch("render", 1, 100, most))
	agent := follow(w, 10, "spare_for", "default/render/main=2")
	rig.Wait(t, "two nodes", func() bool { return len(w.Nodes()) == 2 })
	evaluations(t, agent, 4)
	assert.Len(t, w.EC2.Instances(), 2, "the empty nodes stay, and no more come")
	assert.True(t, agent.Log.Has("reason=spare-room", "spare_for keeps room for 2 more of job render"))

	kept := []string{w.Nodes()[0].ID, w.Nodes()[1].ID}
	_, _, err := w.API.Jobs().Dispatch("render", nil, nil, "", nil)
	require.NoError(t, err)
	waitRunning(t, w, 1)
	assert.Contains(t, kept, w.Allocs(rig.Running)[0].NodeID)
	waitLive(t, w, 3)

	w.Finish(rig.Running)
	waitLive(t, w, 2)

	_, _, err = w.API.Jobs().Deregister("render", false, nil)
	require.NoError(t, err)
	waitLive(t, w, 0)
}
