package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestThePoolGrowsAndShrinksEvenlyWithItsLoad(t *testing.T) {
	w, _ := newWorld(t, 0, 0, 0)
	agent := followMemory(t, w, "min_per_zone", "1", "node_purge", "true")
	w.WaitTally(1, 1, 1)

	w.Run(rig.Service("web", 6, 100, 3700))
	w.WaitTally(2, 2, 2)

	w.Run(rig.Service("web", 3, 100, 3700))
	w.WaitTally(1, 1, 1)
	rig.Wait(t, "the nodes to be purged", func() bool { return len(w.Nodes()) == 3 })
	w.WaitRunning("web", 3)
	assertAlwaysWhole(t, w)
	assert.Len(t, w.EC2.Instances(), 6)
	assert.Empty(t, agent.Log.Lines("[ERROR]", "aws-ec2:"))
}

func TestTheNomadMetricGrowsThePoolDuringADrain(t *testing.T) {
	w, nodes := newWorld(t, 1, 1, 1)
	for i, node := range nodes {
		// A drain waits for the shutdown delay, so the drain stays open for the rest of the test.
		job := rig.Service(fmt.Sprintf("web-%d", i), 1, 100, 2000)
		job.TaskGroups[0].Tasks[0].ShutdownDelay = 10 * time.Minute
		node.Host(job)
	}
	followMemory(t, w, "min_count", "2")
	rig.Wait(t, "work to move", func() bool { return len(w.Allocs()) == 4 })
	require.Len(t, w.Draining(), 1)

	w.Submit(rig.Service("burst", 4, 100, 2000))
	w.WaitTally(2, 1, 1)
	assert.Empty(t, w.Draining())
	assert.Len(t, w.EC2.Instances(), 4)
}

func TestATaskWithALongKillTimeoutExitsByItself(t *testing.T) {
	w, nodes := newWorld(t, 1, 1, 0)
	dir := t.TempDir()
	allowed, done := filepath.Join(dir, "allowed"), filepath.Join(dir, "done")
	slowToExit := `trap 'until [ -e %q ]; do sleep 0.1; done; touch %q; exit' INT; while :; do sleep 0.1; done`
	job := script("slow", 64, slowToExit, allowed, done)
	job.TaskGroups[0].Tasks[0].KillTimeout = new(10 * time.Minute)
	leaving := nodes[0]
	leaving.Host(job)
	nodes[1].Host(rig.Service("busier", 1, 100, 2000))

	agent := startAgent(w, rig.FixedPolicy(1, w.Policy("node_drain_deadline", "1s")))
	rig.Wait(t, "Nomad to call the drain complete", func() bool {
		last := leaving.Node().LastDrain
		return last != nil && last.Status == api.DrainStatusComplete
	})
	// Each evaluation makes the plugin look at the node again.
	polls := len(w.EC2.Calls("DescribeInstanceStatus"))
	rig.Wait(t, "more evaluations", func() bool { return len(w.EC2.Calls("DescribeInstanceStatus")) >= polls+2 })
	require.True(t, w.Alive(leaving))
	assert.True(t, agent.Log.Has("removal is waiting", "reason=tasks-stopping"))

	require.NoError(t, os.WriteFile(allowed, nil, 0o600))
	waitGone(t, w, leaving)
	assert.FileExists(t, done)
	assertAlwaysWhole(t, w)
}

func TestAFileOnAMigratingDiskArrives(t *testing.T) {
	w, nodes := newWorld(t, 1, 1, 0)
	// Each allocation reports the checksum of its file. Only the first allocation should have to create the file.
	sums := t.TempDir()
	job := script("db", 64, `cd "$NOMAD_ALLOC_DIR/data"; [ -e file ] || head -c 50000000 /dev/urandom > file
		cksum < file > sum; cp sum %q/"$NOMAD_ALLOC_ID"; exec sleep 3600`, sums)
	job.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Migrate: new(true), Sticky: new(true)}
	sumOn := func(node *rig.Client) (sum []byte) {
		rig.Wait(t, "the checksum on "+node.Name, func() bool {
			for _, alloc := range w.Allocs(rig.OfJob("db"), rig.OnNode(node.ID)) {
				sum, _ = os.ReadFile(filepath.Join(sums, alloc.ID))
			}
			return len(sum) > 0
		})
		return sum
	}
	nodes[0].Host(job)
	nodes[1].Host(rig.Service("busier", 1, 100, 2000))
	before := sumOn(nodes[0])

	startAgent(w, rig.FixedPolicy(1, w.Policy()))
	waitGone(t, w, nodes[0])
	assert.Equal(t, string(before), string(sumOn(nodes[1])))
	assertAlwaysWhole(t, w)
}
