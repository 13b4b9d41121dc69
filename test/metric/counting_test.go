package metric_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// These tests check that the metric counts waiting work as Nomad itself does.

func TestJobsWhosePlansNomadRejectedGetTheirNodes(t *testing.T) {
	w := newWorldWith(t, func(_ fakeec2.Instance, node *rig.NodeSpec) { node.Edit = rig.PublicAddress("127.0.0.2") })
	p := w.Manage("node_idle_time", "1h")
	p.Populate(1)
	p.Run(rig.Service("web", 1, 100, most))
	p.SubmitRejected(rig.Batch("one", 1, 100, most))
	p.SubmitRejected(rig.Batch("several", 3, 100, most))

	assert.Equal(t, 5, needed(t, p))
}

func TestAnUpdateGetsALargerNodeForTheIndexThatItTakesOver(t *testing.T) {
	for name, constrain := range map[string]func(*api.Job){
		"a volume for each allocation": func(job *api.Job) {
			job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": csiRequest("disk", true)}
		},
		"one allocation in each zone": func(job *api.Job) {
			job.Constrain(api.NewConstraint("${attr."+rig.AttrZone+"}", api.ConstraintDistinctProperty, ""))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWith(t, rig.ServeVolumes)
			p := w.Manage("aws_instance_types", "m5.large,m5.xlarge", "node_idle_time", "1h")
			p.Populate(1, 1, 1)
			for i, zone := range p.EC2.Zones() {
				p.RegisterVolume(fmt.Sprintf("disk[%d]", i), zone)
			}
			job := rig.Service("db", 3, 100, 1000)
			constrain(job)
			p.Run(job)
			isFirst := func(a *api.AllocationListStub) bool { return a.Name == "db.main[0]" }
			zoneOfFirst := p.ZoneOf(lo.Must(lo.Find(p.Allocs(), isFirst)))
			job.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(12_000)
			p.Update(job, 0)

			assert.Equal(t, 4, p.Evaluate())

			assert.Equal(t, []string{"m5.xlarge", zoneOfFirst}, []string{p.Newest().Type, p.Newest().Zone})
			rig.Wait(t, "the update to run", func() bool { return len(p.Allocs(rig.OfVersion(1), rig.Running)) == 1 })
		})
	}
}

func TestCanariesComeOnTopOfTheCount(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "1h")
	p.Populate(1)
	job := rig.Service("web", 1, 100, most)
	job.TaskGroups[0].Update.MaxParallel = new(3)
	p.Run(job)
	p.Update(job, 3)

	// Nomad 1.6 queues all three at once. Nomad 1.11 queues no more than the count at a time.
	for placed := 0; placed < 3; {
		rig.Wait(t, "canaries to wait", func() bool { return p.Queued() > 0 })
		placed += p.Queued()
		require.Equal(t, 1+placed, p.Evaluate())
		rig.Wait(t, "them to run", func() bool { return len(p.Allocs(rig.OfVersion(1), rig.Running)) == placed })
	}
	assert.Equal(t, 4, needed(t, p))
}

func TestAPausedDeploymentGetsItsNodesOnceItIsResumed(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "1h")
	p.Populate(1)
	job := rig.Service("web", 3, 100, most)
	p.Submit(job)
	p.Pause(job)
	assert.Equal(t, 1, needed(t, p))

	_, _, err := p.API.Deployments().Pause(p.WaitDeployment(job, api.DeploymentStatusPaused).ID, false, nil)
	require.NoError(t, err)
	p.WaitIdle()

	assert.Equal(t, 3, needed(t, p))
}

func TestTheFailedDeploymentOfAPurgedJobHoldsNothingBack(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "1h")
	job := rig.Service("web", 2, 100, most)
	p.Submit(job)
	_, _, err := p.API.Deployments().Fail(p.WaitDeployment(job, api.DeploymentStatusRunning).ID, nil)
	require.NoError(t, err)
	_, _, err = p.API.Jobs().Deregister("web", true, nil)
	require.NoError(t, err)
	p.WaitIdle()

	job.TaskGroups[0].Update.MaxParallel = new(0) // The new job gets no deployment of its own.
	p.Submit(job)

	assert.Equal(t, 2, needed(t, p))
}

func TestADelayedRescheduleHidesNoOtherWork(t *testing.T) {
	p := newWorld(t).Manage("node_idle_time", "1h")
	p.Populate(1)
	job := rig.Batch("etl", 4, 100, most)
	job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{
		Attempts: new(1), Interval: new(24 * time.Hour), Delay: new(time.Hour), DelayFunction: new("constant"),
	}
	p.Submit(job)
	p.WaitRunning("etl", 1)
	p.Fail()
	rig.Wait(t, "another allocation to take the node", func() bool { return len(p.Allocs()) == 2 && p.Queued() == 2 })

	assert.Equal(t, 3, needed(t, p), "the failed one waits for its time, and not for a node")
}

func TestBatchJobsThatAreHeldBehindABlockedOneCount(t *testing.T) {
	p := newWorld(t).Manage()
	p.Submit(rig.Batch("first", 1, 100, most))
	p.HoldEvaluations()
	for i := range 3 {
		_, _, err := p.API.Jobs().Register(rig.Batch(fmt.Sprint("held", i), 1, 100, most), nil)
		require.NoError(t, err)
	}

	assert.Equal(t, 4, needed(t, p))
}

func TestASystemJobThatHasNeverRunTakesItsShareOfANewNode(t *testing.T) {
	t.Run("for want of room", func(t *testing.T) {
		p := newWorld(t).Manage("node_idle_time", "1h")
		p.Populate(1)
		p.Run(rig.Service("web", 1, 100, 7000))
		p.Submit(rig.System("agent", 100, 3000))
		p.Submit(rig.Service("db", 1, 100, 6000))

		assert.Equal(t, 1, needed(t, p))
	})
	t.Run("for want of a node", func(t *testing.T) {
		p := newWorld(t).Manage("node_idle_time", "1h")
		p.Submit(rig.System("agent", 100, 3000))
		p.Submit(rig.Batch("etl", 4, 100, 3000))

		assert.Equal(t, 4, p.Evaluate())
		p.WaitRunning("etl", 4)
	})
}

func newWorldWith(t *testing.T, equip func(fakeec2.Instance, *rig.NodeSpec)) *rig.World {
	t.Helper()
	t.Parallel()
	return rig.NewWorld(t, rig.WorldOptions{Node: func(i fakeec2.Instance, node *rig.NodeSpec) {
		rig.SizeByType(i, node)
		equip(i, node)
	}})
}
