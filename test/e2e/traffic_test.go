package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const webPort = 18080

// TestMain is also the web server that the tasks run. It ends at once when it is told to.
func TestMain(m *testing.M) {
	address := os.Getenv("SERVE_ON")
	if address != "" {
		slowReply := func(http.ResponseWriter, *http.Request) { time.Sleep(10 * time.Millisecond) }
		panic(http.ListenAndServe(address, http.HandlerFunc(slowReply)))
	}
	m.Run()
}

func serving(t *testing.T, job *api.Job) *api.Job {
	self, err := os.Executable()
	require.NoError(t, err)
	group := job.TaskGroups[0]
	group.Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "http", Value: webPort}}}}
	group.Tasks[0].Config = map[string]any{"command": self}
	group.Tasks[0].Env = map[string]string{"SERVE_ON": "${meta.address}"}
	return job
}

func TestAScaleInAndARolloutLoseNoRequest(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]*api.Job{
		"a system job":                 rig.System("web", 100, 100),
		"a service with a static port": rig.Service("web", 2, 100, 100),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// All clients share one machine, so each gets an address of its own on loopback.
			var addresses sync.Map
			addressOf := func(id string) string {
				fresh := fmt.Sprintf("127.%d.%d.%d:%d", 1+rand.N(250), rand.N(250), 1+rand.N(250), webPort)
				address, _ := addresses.LoadOrStore(id, fresh)
				return fmt.Sprint(address)
			}
			w := rig.NewWorld(t, rig.WorldOptions{
				RealClients: true,
				Node: func(i fakeec2.Instance, node *rig.NodeSpec) {
					node.Meta = map[string]string{"address": addressOf(i.ID)}
				},
			})
			answers := func(id string) bool { return rig.Answers(addressOf(id)) == nil }
			arn := w.AddTargetGroup(fakeec2.TargetGroup{Port: webPort, Delay: 2 * time.Second}, answers)
			healthy := func() int { return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) }
			old := w.Populate(1, 1, 1)
			w.Run(serving(t, job))
			target := w.Policy(
				"aws_target_group_arns", arn,
				"replace_drifted", "true",
				"node_selector_strategy", "oldest_create_index",
			)
			agent := startAgent(w, rig.FixedPolicy(3, target))
			rig.Wait(t, "the targets to be healthy", func() bool { return healthy() == len(w.Allocs(rig.Running)) })
			outcome := w.SendRequests(arn, addressOf)

			agent.WritePolicy("pool", unhurried(rig.FixedPolicy(2, target))["pool"])
			agent.Restart()
			rig.Wait(t, "the scale-in", func() bool { return len(w.EC2.Live()) == 2 })
			w.NewVersion()
			rig.WaitUpTo(t, 2*rig.Patience, "the rollout", func() bool {
				return !slices.ContainsFunc(old, w.Alive) && healthy() == 2
			})

			sent, lost := outcome()
			assert.Empty(t, lost, "of %d requests", sent)
			assert.Greater(t, sent, 100)
			assert.Len(t, w.EC2.Instances(), 5)
		})
	}
}
