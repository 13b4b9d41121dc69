package metric_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestWithTheSetupPagesPolicyAJobJustAfterZeroWaitsForOneEvaluation(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(rig.Root(t), path))
		require.NoError(t, err)
		return string(text)
	}
	policy := regexp.MustCompile("(?s)(scaling \"batch\".*?)```").FindStringSubmatch(read("docs/setup.md"))[1]
	w := newWorldWith(t, func(i fakeec2.Instance, node *rig.NodeSpec) {
		node.Class = "batch"
		if i.Tags["nomad-autoscaler:launch"] == "" {
			node.MemoryMB /= 2
		}
	})
	w.Add(fakeec2.Instance{
		Zone:     w.EC2.Zones()[0],
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{"nomad-autoscaler:pool": "batch"},
	})
	agent := w.StartAgent(rig.AgentOptions{
		Config:   read("examples/agent.hcl"),
		Policies: map[string]string{"batch": policy},
	})
	rig.WaitUpTo(t, 3*time.Minute, "the pool to reach zero", func() bool { return len(w.EC2.Live()) == 0 })
	assert.True(t, agent.Log.Has("short-of-type", "4096 of 8192 MiB of memory"), "the odd node is reported")

	evaluated := func() int { return len(agent.Log.Lines("calculating scaling target")) }
	w.Submit(rig.Batch("late", 1, 100, 1000))
	before := evaluated()
	w.WaitRunning("late", 1)

	assert.Equal(t, before+1, evaluated())
	assert.Empty(t, agent.Log.Lines("still on cooldown"))
}
