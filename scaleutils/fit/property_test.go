package fit_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

func TestMain(m *testing.M) {
	// Flags on the command line are parsed later, and so win.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// drawCluster returns up to 80 nodes, enough for an index of several levels.
// A job may need a rack, or a node to itself.
func drawCluster(t *rapid.T) *cluster {
	c := &cluster{}
	c.work.Spread = rapid.Bool().Draw(t, "spread")
	jobs := make([]job, 8)
	for i := range jobs {
		jobs[i] = c.job(fmt.Sprint("job", i), 100*rapid.IntRange(1, 30).Draw(t, "memory"))
		jobs[i].task.CPU = 100 * rapid.IntRange(1, 30).Draw(t, "cpu")
	}
	jobs[0].constrain("${meta.rack}", "=", "0")
	jobs[1].constrain("", "distinct_hosts", "")
	for i := range 1 + rapid.Uint64().Draw(t, "nodes")*31%80 {
		n := c.node(fmt.Sprint("node", i))
		n.Meta["rack"] = fmt.Sprint(i % 3)
		var on []*nomad.Alloc
		for _, j := range rapid.SliceOfN(rapid.SampledFrom(jobs), 1, 6).Draw(t, "jobs") {
			a := &nomad.Alloc{Group: j.groupID(), Uses: nomad.Resources{CPU: j.task.CPU, MemoryMB: j.task.MemoryMB}}
			if holds(n, append(on, a)) {
				on = append(on, c.run(j, n.ID))
			}
		}
	}
	return c
}

// holds reports whether a node of drawCluster can run the allocations. It does not use the package under test.
func holds(n *nomad.Node, allocs []*nomad.Alloc) bool {
	var used nomad.Resources
	count := map[string]int{}
	for _, a := range allocs {
		used = used.Plus(a.Uses)
		count[a.Group.Job.Name]++
	}
	return used.Within(n.Allocatable) && (count["job0"] == 0 || n.Meta["rack"] == "0") && count["job1"] <= 1
}

// layout returns the allocations on each node that stays, after the moves.
func layout(c *cluster, room *fit.Room) map[string][]*nomad.Alloc {
	to := map[*nomad.Alloc]string{}
	for _, n := range c.nodes {
		for _, move := range room.Moves(n.ID) {
			to[move.Alloc] = move.To
		}
	}
	on := map[string][]*nomad.Alloc{}
	for _, a := range c.work.Allocs {
		node, moved := to[a]
		if !moved {
			node = a.Node
		}
		on[node] = append(on[node], a)
	}
	return on
}

func TestEveryAcceptedRemovalLeavesAValidLayout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		before, err := json.Marshal([]any{c.nodes, c.work.Allocs})
		require.NoError(t, err)
		room, removed := c.room(), map[string]bool{}
		for _, n := range rapid.Permutation(c.nodes).Draw(t, "order") {
			removed[n.ID] = room.Remove(n.ID, drain) == nil
		}
		on := layout(c, room)
		for _, n := range c.nodes {
			require.True(t, holds(n, on[n.ID]), "%s is overfull", n.ID)
			require.False(t, removed[n.ID] && len(on[n.ID]) > 0, "work is left on %s", n.ID)
		}
		after, err := json.Marshal([]any{c.nodes, c.work.Allocs})
		require.NoError(t, err)
		require.Equal(t, before, after, "the input was changed")
	})
}

func TestALoneAllocationStaysOnlyIfItFitsNowhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		room, removed := c.room(), map[string]bool{}
		for _, n := range rapid.Permutation(c.nodes).Draw(t, "order") {
			on := layout(c, room)
			got := verdict(room.Remove(n.ID, drain))
			removed[n.ID] = got == ""
			if len(on[n.ID]) == 1 && !strings.Contains(got, "may get there first") {
				fits := slices.ContainsFunc(c.nodes, func(other *nomad.Node) bool {
					return other != n && !removed[other.ID] && holds(other, append(on[other.ID], on[n.ID][0]))
				})
				require.Equal(t, fits, removed[n.ID], n.ID)
			}
		}
	})
}

func TestNeitherRefusalsNorTheOrderOfInputLeaveATrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		shuffled := *c
		shuffled.nodes = rapid.Permutation(c.nodes).Draw(t, "nodes")
		shuffled.work.Allocs = slices.Clone(c.work.Allocs)
		slices.Reverse(shuffled.work.Allocs)

		tried, spared := c.room(), shuffled.room()
		for _, n := range c.nodes {
			remove := func(room *fit.Room) *fit.Obstacle { return room.Remove(n.ID, drain) }
			if rapid.IntRange(0, 3).Draw(t, "how") == 3 {
				remove = func(room *fit.Room) *fit.Obstacle { return room.Replace(n.ID, like(n), drain) }
			}
			if remove(tried) == nil {
				require.Nil(t, remove(spared))
			}
		}
		require.Equal(t, layout(c, tried), layout(c, spared))
	})
}
