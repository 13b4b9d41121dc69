// Package e2e_test runs the plugin under the real autoscaler agent, with a real
// Nomad server, real clients and real tasks. Only EC2 is a stand-in.
package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// newWorld starts a test with real clients. perZone gives their number in each zone.
func newWorld(t *testing.T, perZone ...int) (*rig.World, []*rig.Client) {
	t.Helper()
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{RealClients: true})
	// Booting the clients side by side saves seconds for each.
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	w.Populate(perZone...)
	w.HoldBack(nil)
	w.Join(w.EC2.Live()...)
	w.WaitTally(perZone...)
	var clients []*rig.Client
	for _, instance := range w.EC2.Live() {
		clients = append(clients, w.Client(instance.ID))
	}
	return w, clients
}

// startAgent runs the agent with one policy.
func startAgent(w *rig.World, policy string) *rig.Agent {
	return w.StartAgent(rig.AgentOptions{Policies: unhurried(policy)})
}

// unhurried gives Status more time than the rig does. On a busy machine the first
// call could run late, and the agent would then drop the policy.
func unhurried(policy string) map[string]string {
	slower := strings.Replace(policy, `evaluation_interval = "2s"`, `evaluation_interval = "3s"`, 1)
	return map[string]string{"pool": slower}
}

// followMemory runs the agent with the config in examples/, and a policy that
// keeps half of the pool's memory allocated.
func followMemory(t *testing.T, w *rig.World, pairs ...string) *rig.Agent {
	t.Helper()
	config, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "agent.hcl"))
	require.NoError(t, err)
	policy := rig.PolicyFile(1, 6, `
    check "memory" {
      source = "nomad-apm"
      query  = "percentage-allocated_memory"

      strategy "target-value" {
        target = 50
      }
    }`, w.Policy(pairs...))
	return w.StartAgent(rig.AgentOptions{Config: string(config), Policies: unhurried(policy)})
}

// script returns a service of one allocation, whose task is a shell script.
func script(id string, memoryMB int, format string, args ...any) *api.Job {
	job := rig.Service(id, 1, 100, memoryMB)
	job.TaskGroups[0].Tasks[0].Config = map[string]any{
		"command": "/bin/sh",
		"args":    []string{"-c", fmt.Sprintf(format, args...)},
	}
	return job
}

func waitGone(t *testing.T, w *rig.World, node *rig.Client) {
	t.Helper()
	rig.Wait(t, node.Name+" to be terminated", func() bool { return !w.Alive(node) })
}

// assertAlwaysWhole checks that no allocation lost its node, and that the
// scheduler never once failed to place one.
func assertAlwaysWhole(t *testing.T, w *rig.World) {
	t.Helper()
	assert.Empty(t, w.Harmed(), "allocations that lost their node")
	evals, _, err := w.API.Evaluations().List(nil)
	require.NoError(t, err)
	require.NotEmpty(t, evals)
	for _, eval := range evals {
		assert.Empty(t, eval.BlockedEval, "job %s found no place after a %s", eval.JobID, eval.TriggeredBy)
	}
}
