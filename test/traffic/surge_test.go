package traffic_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	webPort = 8080
	// startTime is how long a task takes to answer, once it is placed.
	startTime = 1500 * time.Millisecond
)

// serveAsTasks plays the web job's tasks. It answers for a played client while the job's allocation runs there,
// and stops as soon as Nomad stops the allocation.
func serveAsTasks(t *testing.T, w *rig.World) (addressOf func(instanceID string) string) {
	var mu sync.Mutex
	var allocs []*api.AllocationListStub
	var read time.Time
	tasks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > 50*time.Millisecond {
			allocs, _, _ = w.API.Jobs().Allocations("web", false, nil)
			read = time.Now()
		}
		node := w.Client(strings.TrimPrefix(r.URL.Path, "/"))
		servesHere := func(a *api.AllocationListStub) bool {
			return a.NodeID == node.ID && rig.Wanted(a) && time.Since(time.Unix(0, a.CreateTime)) > startTime
		}
		if node == nil || !slices.ContainsFunc(allocs, servesHere) {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(tasks.Close)
	return func(id string) string { return tasks.Listener.Addr().String() + "/" + id }
}

func webService(count int) *api.Job {
	job := rig.Service("web", count, 100, 100)
	group := job.TaskGroups[0]
	group.Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "http", Value: webPort}}}}
	group.Migrate = &api.MigrateStrategy{MaxParallel: new(2), MinHealthyTime: new(time.Second)}
	return job
}

func TestARolloutUnderTrafficLaunchesOnceForEachNode(t *testing.T) {
	for _, surge := range []string{"1", "2", "50%"} {
		t.Run(surge, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t, rig.WorldOptions{Node: func(i fakeec2.Instance, _ *rig.NodeSpec) {
				if i.Version > 1 {
					time.Sleep(time.Second) // Successors join one after another.
				}
			}})
			addressOf := serveAsTasks(t, w)
			answers := func(id string) bool { return rig.Answers(addressOf(id)) == nil }
			arn := w.AddTargetGroup(fakeec2.TargetGroup{Port: webPort, Delay: 2 * time.Second}, answers)
			healthy := func() int { return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) }
			old := w.Populate(2, 2, 2)
			w.Run(webService(6))
			target := w.Policy("aws_target_group_arns", arn, "replace_drifted", "true", "max_surge", surge)
			policy := rig.FixedPolicy(6, target)
			policy = strings.Replace(policy, `evaluation_interval = "2s"`, `evaluation_interval = "3s"`, 1)
			agent := w.StartAgent(rig.AgentOptions{Policies: map[string]string{"pool": policy}})
			rig.Wait(t, "the targets to be healthy", func() bool { return healthy() == 6 })
			outcome := w.SendRequests(arn, addressOf)

			w.NewVersion()
			rig.WaitUpTo(t, 3*rig.Patience, "the rollout", func() bool {
				undone := agent.Log.Has("returned node to service")
				return undone || !slices.ContainsFunc(old, w.Alive) && healthy() == 6
			})

			sent, lost := outcome()
			assert.Empty(t, agent.Log.Lines("returned node to service"))
			assert.Empty(t, lost, "of %d requests", sent)
			assert.Greater(t, sent, 100)
			assert.Len(t, w.Successors(), 6)
		})
	}
}

func TestAGroupsMemberLeavesTheLoadBalancerBeforeItsWorkStops(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	addressOf := serveAsTasks(t, w)
	answers := func(id string) bool { return rig.Answers(addressOf(id)) == nil }
	arn := w.AddTargetGroup(fakeec2.TargetGroup{Port: webPort, Delay: 2 * time.Second}, answers)
	w.Allow("iam-policy-group.json")
	nodes := w.Populate(2, 1, 1)
	w.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) {
		g.TargetGroups = []string{arn}
		g.HealthChecks = "ELB"
	})
	w.Run(rig.Pinned(webService(3), nodes[:3]...))
	w.Run(webService(3))
	p := w.Manage("node_selector_strategy", "oldest_create_index")
	p.AnswerForMeta()
	p.Until("the targets to be healthy", func() bool {
		return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) == 3
	})
	time.Sleep(1500 * time.Millisecond) // Readings are shared for a second.
	outcome := w.SendRequests(arn, addressOf)

	// A removal that is taken back returns the member to service.
	p.Scale(3)
	p.Scale(4)
	p.Until("the member to be healthy again", func() bool {
		return len(w.EC2.Calls("ExitStandby")) > 1 && w.EC2.Targets(arn)[nodes[0].InstanceID] == fakeec2.Healthy
	})
	assert.Equal(t, 4, w.EC2.Desired(rig.PoolName))

	p.Until("the scale-in to begin", func() bool { return p.TryScale(3) == nil })
	p.Plugin.Restart()
	p.UntilGone(nodes[0])

	sent, lost := outcome()
	assert.Empty(t, lost, "of %d requests", sent)
	assert.Equal(t, 3, w.EC2.Desired(rig.PoolName))
	assert.Len(t, w.EC2.Instances(), 4, "the group replaced nothing")
}

func TestAZonalShiftIsFollowedThereAndBack(t *testing.T) {
	p, _ := newPool(t, time.Second)
	zones := p.EC2.Zones()

	p.EC2.ShiftAway(p.arn, zones[0])
	p.UntilLogged("zone-failed", "zonal shift")
	p.Until("two stand-ins", func() bool { return len(p.Successors()) == 2 })
	p.HoldsAt(3, 2*time.Second)
	assert.Equal(t, []int{2, 2, 1}, p.EC2.Tally())
	p.AssertUntouched(p.Old...)

	p.EC2.ShiftAway(p.arn, "")
	p.SettleAt(2, 1, 0)
	p.AssertUntouched(p.Old...)
}

func TestFourteenTargetGroupsStayWithinTheRateOfReads(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	arns := lo.Times(14, func(int) string { return w.AddTargetGroup(fakeec2.TargetGroup{}, nil) })
	w.EC2.EnforceRateLimits()

	p := w.Manage("aws_target_group_arns", strings.Join(arns, ","))
	p.Until("every registration", func() bool {
		return lo.EveryBy(arns, func(arn string) bool { return w.EC2.Targets(arn)[node.InstanceID] != "" })
	})

	assert.False(t, slices.ContainsFunc(w.EC2.Calls(), func(c fakeec2.Call) bool { return c.Code == "Throttling" }))
}

func TestAFullTargetGroupTakesAsManyAsItCan(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1, 1, 1)
	arn := w.AddTargetGroup(fakeec2.TargetGroup{Capacity: 2}, nil)
	p := w.Manage("aws_target_group_arns", arn)

	p.UntilLogged("refuses changes", "TooManyTargets")

	assert.Len(t, w.EC2.Targets(arn), 2)
}

func TestATargetGroupOfAnotherRegionIsLeftOutAndStopsNoRollout(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	arn := strings.Replace(w.AddTargetGroup(fakeec2.TargetGroup{}, nil), "us-east-1", "eu-west-1", 1)
	p := w.Manage("aws_target_group_arns", arn)

	w.Retire(node)

	p.UntilGone(node)
	p.UntilLogged("is left out", "another account or region")
	assert.Len(t, w.Successors(), 1)
}
