package metric_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAMixedQueueGetsTheClassThatEachKindOfWorkNeeds(t *testing.T) {
	w := newWorld(t)
	first := w.Populate(1)[0]
	w.Run(rig.Service("base", 1, 3900, 8000))
	w.Submit(rig.Batch("compile", 16, 3800, 1000))
	w.Submit(rig.Batch("cache", 6, 500, 14_000))

	follow(w, 50, "aws_instance_types", "m*,c*,r*", "node_filter_ignore_init", "true", "node_idle_time", "1h")
	waitRunning(t, w, 1+16+6)

	classOf := map[string]string{}
	for _, instance := range w.EC2.Instances() {
		size := fakeec2.SizeOf(instance.Type)
		assert.Equal(t, fakeec2.X86, size.Architecture, instance.Type)
		assert.False(t, size.Metal || size.Previous, instance.Type)
		classOf[w.Client(instance.ID).ID] = instance.Type[:1]
	}
	classesOf := func(job string) map[string]int {
		own := lo.Filter(w.Allocs(rig.Running), func(a *api.AllocationListStub, _ int) bool { return a.JobID == job })
		return lo.CountValuesBy(own, func(a *api.AllocationListStub) string { return classOf[a.NodeID] })
	}
	assert.Equal(t, map[string]int{"r": 6}, classesOf("cache"))
	assert.GreaterOrEqual(t, classesOf("compile")["c"], 10, "the rest may share the nodes of the other work")
	delete(classOf, first.ID)
	assert.Subset(t, []string{"c", "r"}, lo.Values(classOf))

	firstPages := lo.CountBy(w.EC2.Calls("DescribeInstanceTypes"), func(c fakeec2.Call) bool {
		return !c.Params.Has("NextToken")
	})
	assert.Equal(t, 1, firstPages, "the list is read once")
}

func TestASpotLaunchOffersManyTypesThatAllHoldTheWork(t *testing.T) {
	w := newWorld(t)
	w.Submit(rig.Batch("wide", 1, 7000, 12_000))
	p := w.Manage("aws_instance_types", "m*,c*,r*", "aws_capacity_types", "spot")

	p.Until("the first launch", func() bool { return p.Evaluate() > 0 })
	waitRunning(t, w, 1)

	require.Len(t, w.Fleets(), 1)
	offered := w.Fleets()[0].Types()
	assert.GreaterOrEqual(t, len(offered), 15)
	assert.LessOrEqual(t, len(offered), 40)
	for _, instanceType := range offered {
		var node rig.NodeSpec
		rig.SizeByType(fakeec2.Instance{Type: instanceType}, &node)
		assert.True(t, node.CPU >= 7000 && node.MemoryMB >= 12_000, "%s does not hold the work", instanceType)
	}
}

func withPriority(job *api.Job, priority int) *api.Job {
	job.Priority = &priority
	return job
}

func TestAtALimitTheHigherPriorityGetsItsNodeAndThePoolSettles(t *testing.T) {
	w := newWorld(t)
	w.Populate(1)
	w.Run(rig.Service("base", 1, 100, most))
	w.Submit(withPriority(rig.Batch("usual", 2, 100, most+100), 50))
	w.Submit(withPriority(rig.Service("urgent", 1, 100, most), 90))

	agent := follow(w, 50, "max_vcpus", "4", "node_idle_time", "1h")
	w.WaitRunning("urgent", 1)
	evaluations(t, agent, 2)

	assert.Len(t, w.EC2.Instances(), 2)
	assert.True(t, agent.Log.Has("reason=pool-limit", "job=usual", "max_vcpus is 4"))
}

func TestWorkThatPreemptsCostsOnlyWhatItEvicts(t *testing.T) {
	w := newWorld(t)
	preempting := &api.SchedulerConfiguration{PreemptionConfig: api.PreemptionConfig{ServiceSchedulerEnabled: true}}
	_, _, err := w.API.Operator().SchedulerSetConfiguration(preempting, nil)
	require.NoError(t, err)
	w.Populate(1)
	w.Run(withPriority(rig.Service("filler", 1, 100, most), 10))
	w.Submit(withPriority(rig.Service("urgent", 1, 100, most), 90))
	w.WaitRunning("urgent", 1)
	rig.Wait(t, "the evicted work to be queued", func() bool { return w.Queued() == 1 })
	p := w.Manage("min_job_priority", "20")

	needed, err := p.Needed()
	require.NoError(t, err)
	assert.Equal(t, 1, needed)

	p.Set("min_job_priority", "10")
	needed, err = p.Needed()
	require.NoError(t, err)
	assert.Equal(t, 2, needed)
}
