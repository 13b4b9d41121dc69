// Package oracle has Nomad's own scheduler judge scale-in. Each seed builds an untidy
// cluster, has the plugin remove every node that it will, and looks at what
// became of the work. Dynamic host volumes are left out, as only a real client
// can make one.
//
// ORACLE_SEEDS sets the number of seeds. To run one seed alone:
//
//	ORACLE_SEEDS=200 go test -run '/seed-57$'
package oracle

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

// atOnce is how many seeds run together. Most of a seed is spent waiting for
// Nomad's drainer, which acts once a second.
const atOnce = 6

func TestTheSchedulerAgreesWithScaleIn(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("ORACLE_SEEDS"), "6"))
	require.NoError(t, err, "ORACLE_SEEDS")
	outcomes := make([]outcome, count)
	iter.Iterator[outcome]{MaxGoroutines: atOnce}.ForEachIdx(outcomes, func(seed int, o *outcome) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			s := newScenario(t, seed)
			o.features = s.features
			skew := []time.Duration{0, 90 * time.Second, -90 * time.Second}[seed%3]
			s.scaleIn(o, skew)
			s.drainOneKeptNode(o)
		})
	})
	report(t, outcomes)
}

// scaleIn scales the pool to one node, again and again, until the plugin removes no more.
// skew is how far Nomad's clock is from the plugin's.
func (s *scenario) scaleIn(o *outcome, skew time.Duration) {
	before := lo.CountValuesBy(s.Allocs(rig.Wanted, rig.Running), jobOf)
	healthy := lo.CountValuesBy(s.Allocs(rig.Healthy, movable), jobOf)
	unproven := len(s.Allocs(s.onUnprovenVersion))
	o.nodes = len(s.Nodes())
	o.allocs = len(s.Allocs(rig.Wanted, movable))
	fewest := s.WatchRunning()
	p := s.Manage()
	p.Proxy.Skew(skew)
	p.Count()
	defer func() {
		for job, floor := range s.floors {
			assert.GreaterOrEqual(s.t, fewest(job), min(floor, before[job]), "%s fell below its migrate budget", job)
		}
		unprovenNow := len(s.Allocs(s.onUnprovenVersion))
		assert.LessOrEqual(s.t, unprovenNow, unproven, "work was restarted on a version that has not succeeded")
		assert.Empty(s.t, s.Allocs(stoppedBatch), "batch work was stopped")
	}()

	for {
		busy := lo.KeyBy(s.Allocs(rig.Wanted, movable), func(a *api.AllocationListStub) string { return a.NodeID })
		earlier := s.drained(p)
		if err := p.TryScaleNow(1); err != nil {
			require.ErrorContains(s.t, err, "is held back")
		}
		drained := lo.Without(s.drained(p), earlier...)
		if len(drained) == 0 {
			return
		}
		rig.Wait(s.t, "every drained node to be gone or back in service", func() bool {
			return !slices.ContainsFunc(s.Nodes(), func(n *api.NodeListStub) bool {
				return n.Status == api.NodeStatusReady && n.SchedulingEligibility != api.NodeSchedulingEligible
			})
		})
		rig.WaitUpTo(s.t, 30*time.Second, "stranded work to run again", func() bool {
			now := lo.CountValuesBy(s.Allocs(rig.Healthy, movable), jobOf)
			return !slices.ContainsFunc(lo.Keys(healthy), func(job string) bool { return now[job] < healthy[job] })
		})
		for _, id := range drained {
			undone := p.Plugin.Log.Lines("returned node to service", id)
			o.addDrain(busy[id] != nil, len(undone) > 0)
			for _, line := range undone {
				s.t.Log(line)
			}
		}
	}
}

func jobOf(a *api.AllocationListStub) string { return a.JobID }

// movable leaves out system jobs, and the short batch jobs that come and go.
func movable(a *api.AllocationListStub) bool {
	return a.JobType != api.JobTypeSystem && !strings.HasPrefix(a.JobID, rig.ChurnJob+"/")
}

func stoppedBatch(a *api.AllocationListStub) bool {
	lost := a.ClientStatus == api.AllocClientStatusLost
	migrated := strings.Contains(a.DesiredDescription, "migrated")
	return a.JobType == api.JobTypeBatch && (lost || migrated)
}

func (s *scenario) onUnprovenVersion(a *api.AllocationListStub) bool {
	return rig.Wanted(a) && a.JobVersion == 1 && slices.Contains(s.unsettled, a.JobID)
}

// drained returns the nodes that the plugin has drained so far.
func (s *scenario) drained(p *rig.Pool) []string {
	return lo.Uniq(lo.FilterMap(p.Proxy.Traffic().Requests, func(request string, _ int) (string, bool) {
		id, _, isDrain := strings.Cut(strings.TrimPrefix(request, "PUT /v1/node/"), "/drain")
		return id, isDrain
	}))
}

// drainOneKeptNode picks a node that the plugin would keep for the sake of its services, even if no other node
// went. It drains that node regardless, to see whether Nomad can empty it after all.
func (s *scenario) drainOneKeptNode(o *outcome) {
	s.WaitIdle()
	nodes, work, err := s.view.Work(s.t.Context())
	require.NoError(s.t, err)
	snap := &roster.Snapshot{
		Now:         time.Now(),
		Observation: roster.Observation{Nodes: nodes, Work: work, Protectors: &nomad.Protectors{}},
	}
	for _, i := range s.EC2.Live() {
		snap.Instances = append(snap.Instances, cloud.Instance{ID: i.ID, Zone: i.Zone, State: cloud.Running})
	}
	slices.SortFunc(snap.Instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	pool := roster.New(spec.Spec{ProtectBatch: true}, snap)
	for _, i := range s.Perm(len(pool.Members)) {
		m := pool.Members[i]
		if m.State != roster.Serving || m.Runs(removal.LiveBatch) {
			continue
		}
		o.kept = removal.Propose(removal.Setting{Pool: pool, Backoffs: pool.Backoffs}, m, reason.Surplus).Blocker()
		if o.kept.Reason != reason.Deployment && o.kept.Reason != reason.MigrateBlocked {
			obstacle := lo.FromPtr(fit.New(nodes, work).Remove(m.Node.ID, fit.Terms{}))
			o.kept = reason.Note{Reason: reason.Reason(obstacle.Kind), Detail: obstacle.Detail}
		}
		if o.kept.Set() {
			o.emptied = s.empties(m.Node.ID)
			if o.emptied {
				s.t.Logf("Nomad emptied a node that was kept because %s", o.kept.Detail)
			}
			return
		}
	}
}

// idleDrainer is how long Nomad's drainer may move nothing before the test concludes that it never will.
const idleDrainer = 8 * time.Second

// empties drains a node, and reports whether all of its work got a new place, with no
// healthy allocation restarted on a version that has not succeeded.
func (s *scenario) empties(nodeID string) bool {
	placed := len(s.Allocs(rig.Wanted, movable))
	healthy := s.Allocs(rig.OnNode(nodeID), rig.Healthy)
	_, err := s.API.Nodes().UpdateDrain(nodeID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	require.NoError(s.t, err)
	left := -1
	moved := time.Now()
	rig.Wait(s.t, "the scheduler's verdict", func() bool {
		now := len(s.Allocs(rig.OnNode(nodeID), rig.Wanted, movable))
		if now != left {
			left = now
			moved = time.Now()
		}
		return left == 0 || time.Since(moved) > idleDrainer || len(s.Allocs(rig.Wanted, movable)) < placed
	})
	s.WaitIdle()
	restarted := s.Allocs(s.onUnprovenVersion, func(next *api.AllocationListStub) bool {
		return slices.ContainsFunc(healthy, func(a *api.AllocationListStub) bool {
			return a.Name == next.Name && a.CreateIndex < next.CreateIndex && next.CreateTime > a.ModifyTime
		})
	})
	return left == 0 && len(s.Allocs(rig.Wanted, movable)) >= placed && len(restarted) == 0
}
