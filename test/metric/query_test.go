package metric_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/apm"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// These tests play the agent, to ask the metric at chosen moments.

func needed(t *testing.T, p *rig.Pool) int {
	t.Helper()
	count, err := p.Needed()
	require.NoError(t, err)
	return count
}

func query(metric apm.APM, text string) (float64, error) {
	series, err := metric.Query(text, sdk.TimeRange{From: time.Now(), To: time.Now()})
	if err != nil {
		return -1, err
	}
	return series[0].Value, nil
}

func TestAQueryIsTakenAsPeopleTypeItOrNamesThoseThatExist(t *testing.T) {
	p := newWorld(t).Manage("min_count", "2")
	metric := p.Plugin.StartMetric()
	_, err := query(metric, "needed_nodes/workers")
	assert.ErrorContains(t, err, "no aws-ec2 target of this agent has a pool")
	p.Count()

	for _, text := range []string{
		"needed_nodes/workers",
		" needed_nodes / workers\r\n",
		`"Needed-Nodes/workers"`,
		"\ufeffneeded_nodes/workers",
	} {
		count, err := query(metric, text)
		assert.NoError(t, err, text)
		assert.InDelta(t, 2, count, 0, text)
	}
	for _, text := range []string{
		"needed_nodes/Workers",
		"needed_nodes",
		"",
		"percentage-allocated_cpu",
		"needed_nodes/EOF connection refused",
	} {
		_, err := query(metric, text)
		require.ErrorContains(t, err, `the queries are "needed_nodes/workers"`, text)
		assert.NotRegexp(t, "EOF|connection refused", err.Error())
	}
}

func TestTheCopyWithTheNewestStatusAnswersAndTheRegionPicksAmongTargets(t *testing.T) {
	w := newWorld(t)
	folder, err := os.MkdirTemp("", "metric") // A test's own folder has too long a name for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	shared := "TMPDIR=" + folder
	start := func(ec2 *fakeec2.Server) *rig.Plugin {
		return rig.StartPlugin(t, rig.PluginOptions{
			Env:    append(ec2.Env(), shared),
			Config: w.PluginConfig("aws_region", ec2.Region()),
		})
	}
	floor := func(n int) map[string]string { return w.Policy("min_count", fmt.Sprint(n), "dry-run", "true") }
	ask := func(metric apm.APM) int {
		count, err := query(metric, "needed_nodes/workers")
		require.NoError(t, err)
		return int(count)
	}
	first, second := start(w.EC2), start(w.EC2)
	metric := first.StartMetric()

	first.WaitReady(floor(1))
	second.WaitReady(floor(2))
	assert.Equal(t, 2, ask(metric))
	first.WaitReady(floor(1))
	assert.Equal(t, 1, ask(metric))
	first.Kill()
	assert.Equal(t, 2, ask(metric), "a dead copy's socket is passed over")

	europe := fakeec2.Start(fakeec2.Options{Region: "eu-west-1"})
	t.Cleanup(europe.Close)
	start(europe).WaitReady(floor(3))
	second.WaitReady(floor(2))
	_, err = query(metric, "needed_nodes/workers")
	assert.ErrorContains(t, err, "in eu-west-1 and in us-east-1; write an apm block for each, with aws_region")
	require.NoError(t, metric.SetConfig(map[string]string{"aws_region": "eu-west-1"}))
	assert.Equal(t, 3, ask(metric))
}

func TestInDoubtTheMetricGivesAnErrorThatStopsNoPolicy(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "0")
	p.Populate(1, 1)
	p.Run(rig.Service("web", 2, 100, most))
	require.Equal(t, 2, needed(t, p))

	for _, spoil := range []func(string) func(){p.Proxy.Fail, p.Proxy.LoseReply, p.Proxy.Hang} {
		lift := spoil("/v1/evaluations")
		rig.Wait(t, "an error", func() bool {
			count, err := p.Needed()
			if err == nil {
				assert.Equal(t, 2, count, "a reading from just before may still be shared")
				return false
			}
			return assert.NotRegexp(t, "EOF|connection refused", err.Error())
		})
		lift()
		rig.Wait(t, "an answer", func() bool {
			count, err := p.Needed()
			return err == nil && count == 2
		})
	}
}

func TestWhatHasEndedOrWaitsToBeRescheduledIsNotQueued(t *testing.T) {
	p := newWorld(t).Manage()
	p.Populate(1)
	job := rig.Batch("etl", 10, 100, most)
	job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{
		Attempts:      new(5),
		Interval:      new(24 * time.Hour),
		Delay:         new(time.Hour),
		DelayFunction: new("constant"),
	}
	p.Submit(job)
	for i := range 6 {
		rig.Wait(t, "the next allocation", func() bool {
			return len(p.Allocs()) == i+1 && len(p.Allocs(rig.Running)) == 1
		})
		if i == 0 {
			p.Fail()
		} else {
			p.Finish()
		}
	}
	rig.Wait(t, "the seventh", func() bool { return len(p.Allocs()) == 7 && p.Queued() == 3 })

	assert.Equal(t, 1+3, needed(t, p))
}

func TestAJobThatCrashesInALoopCostsOneNode(t *testing.T) {
	p := newWorld(t).Manage()
	job := rig.Service("loop", 1, 100, most)
	job.TaskGroups[0].Update = &api.UpdateStrategy{MaxParallel: new(0)}
	job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{
		Unlimited:     new(true),
		Delay:         new(5 * time.Second),
		DelayFunction: new("constant"),
	}
	p.Submit(job)

	rig.Wait(t, "three crashes", func() bool {
		p.Evaluate()
		p.Fail()
		return len(p.Allocs()) > 2
	})

	assert.Len(t, p.EC2.Instances(), 1)
}

func TestASystemJobTakesItsShareOfANewNodeAfterTheLastHasGone(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "0", "node_purge", "true")
	node := p.Populate(1)[0]
	p.Run(rig.System("agent", 100, 3000))
	require.Zero(t, p.Evaluate())
	p.UntilGone(node)
	p.Submit(rig.Batch("etl", 4, 100, 3000))
	assert.Equal(t, 4, needed(t, p))

	_, _, err := p.API.Jobs().Deregister("agent", false, nil)
	require.NoError(t, err)
	assert.Equal(t, 2, needed(t, p))
}

func TestAJobThatComesAndGoesBetweenTwoQueriesKeepsItsNode(t *testing.T) {
	const idle = 3 * time.Second
	p := newWorld(t).Manage("node_idle_time", idle.String())
	p.Populate(1)
	require.Equal(t, 1, needed(t, p))

	for i := range 2 {
		time.Sleep(idle)
		p.Run(rig.Batch(fmt.Sprint("cron", i), 1, 100, 100))
		p.Finish()
		require.Equal(t, 1, needed(t, p))
		require.Equal(t, 1, needed(t, p))
	}
	time.Sleep(idle)
	assert.Zero(t, needed(t, p))
}

func TestADrainIsTakenBackBeforeAnythingIsLaunched(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "0")
	p.Populate(1, 1)
	p.Run(rig.OnePerNode(rig.Service("web", 2, 100, 100)))
	p.Misbehave(rig.SlowToStop)
	_, _, err := p.API.Jobs().Deregister("web", false, nil)
	require.NoError(t, err)
	p.WaitIdle()
	require.Zero(t, p.Evaluate())

	p.Submit(rig.Batch("etl", 1, 100, most))
	require.Equal(t, 1, p.Evaluate())
	p.WaitRunning("etl", 1)

	assert.Empty(t, p.Fleets())
}

func TestAnOlderRoleLearnsTheSizesFromNodes(t *testing.T) {
	p := newWorld(t).Manage("aws_instance_types", "m5.large,m5.xlarge")
	p.EC2.Deny("DescribeInstanceTypes")
	p.Populate(1)
	p.Submit(rig.Batch("big", 3, 100, 12000))

	require.Equal(t, 2, p.Evaluate(), "a probe")
	p.WaitRunning("big", 1)
	require.Equal(t, 4, p.Evaluate())
	p.WaitRunning("big", 3)

	assert.Len(t, p.Plugin.Log.Lines("ec2:DescribeInstanceTypes"), 1)
}

func TestAQuietTickCostsThreeRequestsOnABusyCluster(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "0")
	p.Populate(1, 1, 1)
	p.Run(rig.OnePerNode(rig.Service("web", 3, 100, 100)))
	p.Churn(6, 200*time.Millisecond)
	rig.Wait(t, "churn", func() bool { return len(p.Allocs()) > 9 })
	metric := p.Plugin.StartMetric()
	p.Until("the tags", func() bool {
		return lo.EveryBy(p.EC2.Live(), func(i fakeec2.Instance) bool {
			return i.Tags[cloud.TagNode] != "" && i.Tags[cloud.TagName] != ""
		})
	})
	p.Look()
	_, err := query(metric, "needed_nodes/workers")
	require.NoError(t, err)

	for i := range 3 {
		p.Run(rig.Service(fmt.Sprint("new", i), 1, 10, 10))
		time.Sleep(time.Second) // Readings are shared for less than a second.
		p.Count()
		p.Proxy.Reset()
		count, err := query(metric, "needed_nodes/workers")
		require.NoError(t, err)
		assert.InDelta(t, 3, count, 0)
		assert.Len(t, p.Proxy.Traffic().Requests, 3)
	}
}

func TestAChildThatCannotRunDoesNotStandForThoseOfAMendedParent(t *testing.T) {
	p := newWorld(t).Manage()
	p.Populate(1)
	p.Run(rig.Service("web", 1, 100, most))
	dispatch := func(count, memoryMB int) {
		parent := rig.Batch("etl", 1, 100, memoryMB)
		parent.ParameterizedJob = &api.ParameterizedJobConfig{}
		p.Submit(parent)
		for range count {
			_, _, err := p.API.Jobs().Dispatch("etl", nil, nil, "", nil)
			require.NoError(t, err)
		}
		p.WaitIdle()
	}
	dispatch(5, 500_000)
	require.Equal(t, 1, needed(t, p))

	dispatch(3, most)
	rig.Wait(t, "a node for each new child, and none for the old", func() bool { return needed(t, p) == 1+3 })
}
