package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/scene"
)

func TestAnInstanceThatWasEndedWithAReadyNodeDidNotFailToJoin(t *testing.T) {
	for name, c := range map[string]struct {
		node    *nomad.Node
		stalled bool
	}{
		"ready":          {&nomad.Node{Status: nomad.NodeReady}, false},
		"no node":        {nil, true},
		"initializing":   {&nomad.Node{Status: nomad.NodeInitializing}, true},
		"never eligible": {&nomad.Node{Status: nomad.NodeReady, NeverEligible: true}, true},
	} {
		// The instance has no node tag, and its node has been purged.
		s := scene.Stage(t, "node b1 unjoined age=5m state=terminated")
		policy := s.Spec()
		ended := memory.Terminated{Ops: []op.Terminate{{Instance: s.Snapshot.Instances[0], Node: c.node}}}
		snap := memory.Pool{}.Record(ended, scene.Now).View(s.Snapshot.Observation, scene.Now)

		history := roster.HistoryOf(roster.New(policy, snap), snap.Template)
		assert.Equal(t, c.stalled, len(history.Stalls["b"]) > 0, name)
	}
}
