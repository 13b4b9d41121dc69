package e2e_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestANewVersionRollsThroughAFullPool(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]bool{"undisturbed": false, "killed midway": true} {
		t.Run(name, func(t *testing.T) {
			w, old := newWorld(t, 1, 1, 1)
			w.Run(rig.Service("web", 3, 100, 5000)) // No node has room for a second.
			agent := startAgent(w, rig.FixedPolicy(3, w.Policy("replace_drifted", "true", "max_surge", "2")))

			version := w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
			w.EC2.SetDefaultVersion(fakeec2.TemplateName, version)
			if kill {
				rig.Wait(t, "the canary to be launched", func() bool { return len(w.EC2.Instances()) > 3 })
				agent.Restart()
				rig.Wait(t, "the first drain", func() bool {
					return slices.ContainsFunc(old, func(c *rig.Client) bool { return !c.Untouched() })
				})
				agent.Restart()
			}
			for _, node := range old {
				waitGone(t, w, node)
			}

			w.WaitTally(1, 1, 1)
			w.WaitRunning("web", 3)
			assertAlwaysWhole(t, w)
			assert.Len(t, w.EC2.Instances(), 6)
			for _, instance := range w.EC2.Live() {
				assert.Equal(t, version, instance.Version)
			}
			assert.Empty(t, agent.Log.Lines("reason=scale-out"), "the agent's count did not move")
			assert.Empty(t, agent.Log.Lines("reason=surplus"), "the agent's count did not move")
		})
	}
}
