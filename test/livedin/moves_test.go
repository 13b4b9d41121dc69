package livedin_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestANodeWhoseServiceTheDrainerWouldNotMoveIsPassedOver(t *testing.T) {
	for name, spoil := range map[string]func(*rig.Pool, *api.Job){
		"a copy has failed": func(p *rig.Pool, _ *api.Job) {
			p.Fail(func(a *api.AllocationListStub) bool { return a.Name == "api.main[0]" })
		},
		"a copy is pending": func(p *rig.Pool, job *api.Job) {
			p.Misbehave(rig.StaysPending, rig.OfJob("api"), later(p))
			*job.TaskGroups[0].Count++
			p.Submit(job)
		},
		"max_parallel is 0": func(p *rig.Pool, job *api.Job) {
			job.TaskGroups[0].Migrate.MaxParallel = new(0)
			p.Submit(job)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, nodes := newPool(t, plain, 2)
			job := rig.Service("api", 3, 50, 100)
			job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)}
			nodes[0].Host(job)
			nodes[1].Host(rig.Service("web", 1, 1000, 2000))
			p.WaitDeployment(job, api.DeploymentStatusSuccessful)
			nodes[1].SetEligible(false)
			spoil(p, job)
			nodes[1].SetEligible(true)

			p.Scale(1)
			p.UntilGone(nodes[1])
			p.AssertUntouched(nodes[0])
			p.UntilLogged("keeping instance", nodes[0].InstanceID, "reason=migrate-blocked")
		})
	}
}

func TestADrainThatStallsIsUndoneBeforeItsDeadlineAndAnotherNodeGoes(t *testing.T) {
	p, nodes := newPool(t, plain, 3)
	nodes[0].Host(rig.Service("api", 3, 50, 100))
	nodes[1].Host(rig.Service("web", 1, 1000, 2000))
	nodes[2].Host(rig.Service("db", 1, 1000, 3000))
	p.Misbehave(rig.StaysPending, rig.OfJob("api"))
	p.Set("node_drain_deadline", "5s")
	fewest := p.WatchRunning()

	p.Scale(2)
	p.UntilLogged("returned node to service", nodes[0].InstanceID, "reason=stalled")
	assert.Equal(t, 2, fewest("api"))

	p.Scale(2)
	p.Until("another node to go", func() bool { return len(p.EC2.Live()) == 2 })
	assert.True(t, nodes[0].TakesWork())
}

func TestAWideScaleInOutlastsItsDeadlineAndStopsOneCopyAtATime(t *testing.T) {
	p, _ := newPool(t, spread, 6, 6, 6)
	p.Run(rig.Service("api", 36, 100, 500))
	p.Set("node_drain_deadline", "5s")
	fewest := p.WatchRunning()
	began := time.Now()

	p.Scale(6)
	p.WaitTally(2, 2, 2)

	require.Greater(t, time.Since(began), 10*time.Second, "the moves were too quick to prove anything")
	assert.Equal(t, 35, fewest("api"))
	p.WaitRunning("api", 36)
	p.AssertWhole()
}

func TestTheUndoDoesNotDependOnTheClocksAgreeing(t *testing.T) {
	for _, skew := range []time.Duration{90 * time.Second, -90 * time.Second} {
		t.Run(skew.String(), func(t *testing.T) {
			p, nodes := newPool(t, plain, 2)
			nodes[0].Host(rig.Service("web", 1, 100, 5000))
			p.Set("node_selector_strategy", "oldest_create_index")
			p.Proxy.Skew(skew)

			p.JustBeforeTheDrain(1, func() { p.Run(rig.Pinned(rig.Service("rival", 1, 100, 5000), nodes[1])) })
			rig.WaitUpTo(t, time.Minute, "the undo", func() bool {
				return p.Plugin.Log.Has("returned node to service", "reason=unplaced")
			})

			p.WaitRunning("web", 1)
			assert.True(t, p.Alive(nodes[0]))
		})
	}
}

func TestAnInstanceIsKeptUntilItsServiceRunsElsewhere(t *testing.T) {
	p, nodes := newPool(t, plain, 2)
	nodes[0].Host(rig.Service("web", 1, 100, 500))
	release := p.Misbehave(rig.StaysPending, later(p))
	p.Set("node_selector_strategy", "oldest_create_index")

	p.Scale(1)
	p.UntilLogged("removal is waiting", "reason=move-pending")
	p.Watch(3*time.Second, func(*sdk.TargetStatus) { require.True(t, p.Alive(nodes[0])) })

	release()
	p.UntilGone(nodes[0])
}

func TestAServiceThatWasUnhealthyBeforeDoesNotUndoARollout(t *testing.T) {
	p, nodes := newPool(t, plain, 1, 1)
	p.Misbehave(rig.Unhealthy, rig.OfJob("sick"))
	job := rig.Service("sick", 1, 100, 500)
	job.TaskGroups[0].Update.ProgressDeadline = new(time.Duration(0))
	p.Run(job)
	p.WaitDeployment(job, api.DeploymentStatusFailed)

	p.RollOut()
	p.Replaces(nodes...)

	assert.False(t, p.Plugin.Log.Has("returned node to service"))
	p.WaitRunning("sick", 1)
}

func TestAJobThatIsOneNodeShortDoesNotBlockAReplacement(t *testing.T) {
	p, nodes := newPool(t, plain, 1, 1)
	p.Submit(rig.OnePerNode(rig.Service("edge", 3, 100, 500)))
	p.WaitRunning("edge", 2)
	fewest := p.WatchRunning()

	p.Retire(nodes[0])
	p.Replaces(nodes[0])

	p.StopsAt(1)
	assert.Equal(t, 2, fewest("edge"))
}
