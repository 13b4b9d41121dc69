package cli_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/test/rig"
)

func TestPlanAndStatusSayWhatWaitsWhicheverMetricThePolicyUses(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Node: rig.SizeByType})
	w.Populate(1)
	w.Submit(rig.Batch("etl", 4, 100, 5324))
	w.Submit(rig.Batch("huge", 1, 100, 50_000))
	w.Submit(rig.Batch("picky", 2, 100, 100).Constrain(api.NewConstraint("${meta.rack}", "=", "7")))
	w.Submit(rig.Batch("elsewhere", 1, 100, 100).Constrain(api.NewConstraint("${node.class}", "=", "gpu")))
	sh := newShell(t, w)
	percent := sh.write("percent.hcl", rig.PolicyFile(1, 9, cpuCheck, w.Policy()))
	demand := sh.write("demand.hcl", rig.PolicyFile(0, 3, rig.DemandCheck(rig.PoolName), w.Policy()))

	for _, command := range []string{"plan", "status"} {
		assert.Contains(t, sh.run(0, command, percent).stdout, `
Waiting work, which needs 3 m5.large
  huge.main   1 allocation   no-room
      huge needs 50000 MiB of memory, and a new m5.large has 8192 free
  picky.main  2 allocations  no-match
      picky needs "${meta.rack}" = "7", which no new node of the pool has
  etl.main    3 allocations  waiting-work
      3 m5.large would place it
`)
		out := sh.run(0, command, demand).stdout
		assert.Contains(t, out, "needed_nodes/workers is 4: job etl waits for a place; max = 3 is in the way\n")
	}

	plan := sh.entries(0, "plan", percent)[0].Plan
	assert.Nil(t, plan.Metric)
	assert.Empty(t, plan.Launches)
	assert.Equal(t, []report.Nodes{{Type: "m5.large", Count: 3}}, plan.NewNodes)
	plan = sh.entries(0, "plan", demand)[0].Plan
	assert.Equal(t, []int{4, 3, 3}, []int{*plan.Metric.Count, *plan.Requested, plan.After})
	assert.Empty(t, w.EC2.Writes())
}

func TestPlanShowsTheNodesThatTheMetricWouldGiveUp(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1)
	nodes[0].Host(rig.Batch("etl", 1, 100, 100))
	sh := newShell(t, w)

	policy := sh.write("demand.hcl", rig.PolicyFile(0, 9, rig.DemandCheck(rig.PoolName), w.Policy()))
	plan := sh.entries(0, "plan", policy)[0].Plan

	require.Equal(t, 1, plan.After)
	want := fmt.Sprintf("the work has no need of %s; "+
		"the agent is told so once that has lasted for node_idle_time, which is 5m0s", nodes[1].InstanceID)
	assert.Equal(t, want, plan.Metric.Detail)
}
