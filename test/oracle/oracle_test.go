// Package oracle has Nomad's own scheduler judge the fit check. Each seed builds
// a cluster, has the plugin remove every node that it will, and looks at what
// became of the work. Dynamic host volumes are left out, as only a real client
// can make one.
//
// ORACLE_SEEDS sets the number of seeds. One alone is run with, for example,
// ORACLE_SEEDS=200 go test -run '/seed-57$'.
package oracle

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/sourcegraph/conc/iter"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

// atOnce is how many seeds run together. Most of a seed is spent waiting for
// Nomad's drainer, which acts once a second.
const atOnce = 6

func TestTheSchedulerAgreesWithTheFitCheck(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("ORACLE_SEEDS"), "6"))
	require.NoError(t, err, "ORACLE_SEEDS")
	outcomes := make([]outcome, count)
	iter.Iterator[outcome]{MaxGoroutines: atOnce}.ForEachIdx(outcomes, func(seed int, o *outcome) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			s := newScenario(t, seed)
			o.features = s.features
			s.scaleIn(o)
			s.drainOneKeptNode(o)
		})
	})
	report(t, outcomes)
}

// scaleIn asks for one node until the plugin removes no more.
func (s *scenario) scaleIn(o *outcome) {
	before := len(s.Allocs(rig.Wanted, movable))
	o.nodes, o.allocs = len(s.Nodes()), before
	plugin, policy := s.StartPlugin(), s.Policy()
	plugin.WaitReady(policy)

	for {
		busy := map[string]bool{}
		for _, a := range s.Allocs(rig.Wanted, movable) {
			busy[a.NodeID] = true
		}
		earlier := s.drained()
		if err := plugin.ScaleTo(1, policy); err != nil {
			require.ErrorContains(s.t, err, "is held back")
		}
		if len(s.drained()) == len(earlier) {
			for _, line := range plugin.Log.Lines("has found no place") {
				s.t.Log(line)
			}
			return
		}
		rig.Wait(s.t, "every drained node to be gone or back in service", func() bool {
			return !slices.ContainsFunc(s.drained(), func(n *nomad.Node) bool { return n.Status == nomad.NodeReady && !n.TakesWork() })
		})
		rig.WaitUpTo(s.t, 30*time.Second, "stranded work to run again", func() bool {
			return len(s.Allocs(rig.Wanted, rig.Running, movable)) == before
		})
		for _, n := range s.drained() {
			if !slices.ContainsFunc(earlier, func(e *nomad.Node) bool { return e.ID == n.ID }) {
				o.addDrain(n, busy[n.ID])
			}
		}
	}
}

func movable(a *api.AllocationListStub) bool { return a.JobType != api.JobTypeSystem }

// drained returns the nodes that the plugin has drained so far.
func (s *scenario) drained() []*nomad.Node {
	nodes, err := s.view.Nodes(s.t.Context(), 0)
	require.NoError(s.t, err)
	return slices.DeleteFunc(slices.Clone(nodes), func(n *nomad.Node) bool { return n.Drain.Marker.Pool == "" })
}

// drainOneKeptNode picks one of the pool's nodes that the check would keep even
// if no other went, and sees whether Nomad can empty it after all.
func (s *scenario) drainOneKeptNode(o *outcome) {
	s.WaitIdle()
	nodes, work, err := s.view.Work(s.t.Context())
	require.NoError(s.t, err)
	for _, i := range s.Perm(len(nodes)) {
		n := nodes[i]
		if !n.TakesWork() || n.Class != rig.NodeClass || len(s.Allocs(rig.OnNode(n.ID), rig.OfJob("batch"))) > 0 {
			continue
		}
		if o.kept = fit.New(nodes, work).Remove(n.ID, fit.Terms{}); o.kept != nil {
			if o.emptied = s.empties(n.ID); o.emptied {
				s.t.Logf("Nomad emptied a node that was kept because %s", o.kept.Detail)
			}
			return
		}
	}
}

// empties drains a node until all of its work has a new place, or some has none.
func (s *scenario) empties(nodeID string) bool {
	queued := s.Queued()
	_, err := s.API.Nodes().UpdateDrain(nodeID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	require.NoError(s.t, err)
	rig.Wait(s.t, "the scheduler's verdict", func() bool {
		return s.Queued() > queued || len(s.Allocs(rig.OnNode(nodeID), rig.Wanted, movable)) == 0
	})
	s.WaitIdle()
	return s.Queued() == queued
}
