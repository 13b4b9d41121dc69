// Package metric_test scales pools on the work that waits, with the real agent and a real
// Nomad server whose clients are played.
package metric_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "5")
	m.Run()
}

// most is 65% of a node's memory, so no node holds two allocations of this size.
const most = rig.NodeMemoryMB * 65 / 100

func newWorld(t *testing.T) *rig.World {
	t.Helper()
	t.Parallel()
	return rig.NewWorld(t, rig.WorldOptions{Node: rig.SizeByType})
}

// policy returns a policy that follows the needed_nodes metric, from 0 to maxCount instances.
func policy(w *rig.World, maxCount int, pairs ...string) string {
	target := rig.With(w.Policy("node_idle_time", "2s"), pairs...)
	return rig.PolicyFile(0, maxCount, rig.DemandCheck(target["aws_pool_name"]), target)
}

func follow(w *rig.World, maxCount int, pairs ...string) *rig.Agent {
	return w.StartAgent(rig.AgentOptions{Policies: map[string]string{"pool": policy(w, maxCount, pairs...)}})
}

func submitMany(w *rig.World, name string, count int) {
	for i := range count {
		w.Submit(rig.Batch(fmt.Sprint(name, i), 1, 100, most))
	}
}

func waitRunning(t *testing.T, w *rig.World, count int) {
	t.Helper()
	rig.Wait(t, fmt.Sprint(count, " allocations to run"), func() bool { return len(w.Allocs(rig.Running)) == count })
}

func waitLive(t *testing.T, w *rig.World, count int) {
	t.Helper()
	rig.Wait(t, fmt.Sprint(count, " instances"), func() bool { return len(w.EC2.Live()) == count })
}

// evaluations returns once the agent has queried the metric more than count further times.
func evaluations(t *testing.T, agent *rig.Agent, count int) {
	t.Helper()
	asked := func() int { return len(agent.Log.Lines("querying source")) }
	before := asked()
	rig.Wait(t, "more evaluations", func() bool { return asked() > before+count })
}

func types(instances []fakeec2.Instance) []string {
	return lo.Map(instances, func(i fakeec2.Instance, _ int) string { return i.Type })
}

func TestABurstGetsItsNodesInOneEvaluationAndThePoolReturnsToZero(t *testing.T) {
	w := newWorld(t)
	w.Populate(1)
	submitMany(w, "job", 12)
	w.EC2.SetTransitionTimes(5*time.Second, 0)

	agent := follow(w, 50, "node_filter_ignore_init", "true")
	waitRunning(t, w, 12)
	assert.Equal(t, []int{4, 4, 4}, w.EC2.Tally())
	assert.Len(t, w.Fleets(), 11, "one launch for each new instance, although the agent asked again while they booted")

	w.Finish()
	waitLive(t, w, 0)
	assert.Empty(t, w.Harmed())

	agent.Reload()
	submitMany(w, "again", 2)
	waitRunning(t, w, 2)
	assert.Len(t, w.EC2.Instances(), 14)
}

func TestWaitingWorkGetsTheNodeThatItNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		job   func() *api.Job
		zones []int
		kind  string
	}{
		"a zone": {zones: []int{2, 0, 0}, kind: "m5.large", job: func() *api.Job {
			inZoneA := api.NewConstraint("${attr."+rig.AttrZone+"}", "=", "us-east-1a")
			return rig.Service("db", 2, 100, most).Constrain(inZoneA)
		}},
		"a node of its own": {
			zones: []int{1, 1, 0},
			kind:  "m5.large",
			job:   func() *api.Job { return rig.OnePerNode(rig.Service("db", 2, 100, 100)) },
		},
		"a static port": {zones: []int{1, 1, 0}, kind: "m5.large", job: func() *api.Job {
			job := rig.Service("db", 2, 100, 100)
			job.TaskGroups[0].Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "p", Value: 80}}}}
			return job
		}},
		"a larger type": {
			zones: []int{1, 1, 0},
			kind:  "m5.xlarge",
			job:   func() *api.Job { return rig.Service("db", 1, 100, 12000) },
		},
		"a GPU": {zones: []int{1, 1, 0}, kind: "g4dn.xlarge", job: func() *api.Job {
			job := rig.Service("db", 1, 100, 100)
			job.TaskGroups[0].Tasks[0].Resources.Devices = []*api.RequestedDevice{{Name: "nvidia/gpu/Tesla T4"}}
			return job
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			job := c.job()
			w.Populate(1)
			w.Submit(job)

			agent := follow(w, 9, "aws_instance_types", "m5.large,m5.xlarge,g4dn.xlarge", "node_idle_time", "1h")
			w.WaitRunning("db", *job.TaskGroups[0].Count)
			evaluations(t, agent, 1)

			assert.Equal(t, c.zones, w.EC2.Tally())
			assert.Equal(t, []string{"m5.large", c.kind}, types(w.EC2.Instances()))
		})
	}
}

func TestWorkGetsANodeInTheZoneOfItsVolume(t *testing.T) {
	w := newWorldWith(t, rig.ServeVolumes)
	w.Populate(1)
	w.RegisterVolume("disk", "us-east-1c")
	job := rig.Service("db", 1, 100, 100)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": csiRequest("disk", false)}
	w.Submit(job)

	follow(w, 9, "node_idle_time", "1h")
	w.WaitRunning("db", 1)

	assert.Equal(t, []int{1, 0, 1}, w.EC2.Tally())
}

func TestWorkThatNoNodeCouldRunCostsOneProbe(t *testing.T) {
	w := newWorld(t)
	w.Submit(rig.Batch("huge", 20, 100, 100_000))
	w.Submit(rig.Batch("picky", 20, 100, most).Constrain(api.NewConstraint("${meta.rack}", "=", "7")))

	agent := follow(w, 50, "aws_instance_types", "m5.large,m5.xlarge")
	rig.Wait(t, "the probe to come and go", func() bool { return len(w.EC2.Instances()) > 0 && len(w.EC2.Live()) == 0 })
	evaluations(t, agent, 2)

	assert.Len(t, w.EC2.Instances(), 1)
	assert.Len(t, agent.Log.Lines("waiting work gets no node", "huge", "a new m5.xlarge has 16384 free"), 1)
	assert.Len(t, agent.Log.Lines("waiting work gets no node", "picky", "meta.rack"), 1)
}

func TestNodesThatLackTheDriverAreLaunchedOnce(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Node: func(i fakeec2.Instance, node *rig.NodeSpec) {
		if i.Tags["old"] != "" {
			node.Drivers = []string{"docker"}
		}
	}})
	w.Add(fakeec2.Instance{
		Zone:     w.EC2.Zones()[0],
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{"nomad-autoscaler:pool": rig.PoolName, "old": "yes"},
	})
	job := rig.Batch("etl", 4, 100, most)
	job.TaskGroups[0].Tasks[0].Driver = "docker"
	w.Submit(job)

	agent := follow(w, 50)
	rig.Wait(t, "the job to back off", func() bool { return agent.Log.Has("waiting work gets no node", "backing-off") })
	waitLive(t, w, 1)
	evaluations(t, agent, 2)

	assert.Len(t, w.EC2.Instances(), 4)
}

func TestIdleNodesMakeWayForTheOneThatIsNeeded(t *testing.T) {
	w := newWorld(t)
	w.Populate(2, 2, 1)
	w.Submit(rig.Service("big", 1, 100, 12000))

	follow(w, 5, "aws_instance_types", "m5.large,m5.xlarge")
	w.WaitRunning("big", 1)
	waitLive(t, w, 1)

	assert.Equal(t, []string{"m5.xlarge"}, types(w.EC2.Live()))
}

func TestNoSuccessorIsLaunchedThatCouldNotHoldTheWork(t *testing.T) {
	w := newWorld(t)
	w.Populate(1)
	w.Run(rig.Service("db", 1, 100, most))

	agent := follow(w, 5, "aws_instance_types", "c5.large", "replace_drifted", "true")
	rig.Wait(t, "the reason", func() bool {
		return agent.Log.Has("due for replacement", "db needs 5324 MiB of memory, and the largest gap is 4096")
	})
	evaluations(t, agent, 1)

	assert.Empty(t, w.Fleets())
}

func TestARolloutDoesNotMoveTheMetric(t *testing.T) {
	w := newWorld(t)
	old := w.Populate(1, 1, 1)
	w.Run(rig.Service("web", 3, 100, most))
	w.NewVersion()

	agent := follow(w, 9, "replace_drifted", "true", "node_idle_time", "0")
	rig.Wait(t, "the rollout", func() bool { return lo.NoneBy(old, w.Alive) })

	assert.Len(t, w.EC2.Instances(), 6)
	assert.Empty(t, agent.Log.Lines("the metric asks for another count"))
}

func TestWorkThatTwoPoolsCouldTakeGrowsOne(t *testing.T) {
	w := newWorld(t)
	submitMany(w, "job", 6)
	w.EC2.SetTransitionTimes(5*time.Second, 0)

	w.StartAgent(rig.AgentOptions{
		Policies: map[string]string{"one": policy(w, 9), "two": policy(w, 9, "aws_pool_name", "second")},
	})
	waitRunning(t, w, 6)

	assert.Len(t, w.EC2.Instances(), 6)
}

func TestAPoolThatCannotGrowKeepsNoWorkFromAnother(t *testing.T) {
	w := newWorld(t)
	submitMany(w, "job", 3)
	w.EC2.Withdraw("", "m6i.large")

	w.StartAgent(rig.AgentOptions{Policies: map[string]string{
		"full":    policy(w, 1, "aws_pool_name", "full"),
		"refused": policy(w, 9, "aws_pool_name", "refused", "aws_instance_types", "m6i.large"),
		"free":    policy(w, 9),
	}})
	waitRunning(t, w, 3)

	assert.Len(t, w.EC2.Instances(), 3)
}
