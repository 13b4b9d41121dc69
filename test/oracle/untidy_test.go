package oracle

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/rig"
)

// statesPerSeed lets any five seeds in a row try every state.
const statesPerSeed = 2

// state is a way in which a service of a real cluster is not at rest.
type state struct {
	name string
	// unsettled is true if the state leaves the job on a version that has not succeeded.
	unsettled bool
	enter     func(*scenario, *api.Job)
}

var states = []state{
	{"failed-deployment", true, func(s *scenario, job *api.Job) {
		s.Update(job, 0, rig.Unhealthy)
		s.WaitDeployment(job, api.DeploymentStatusFailed)
	}},
	{"slow-start", false, func(s *scenario, job *api.Job) { s.Misbehave(rig.SlowToStart, rig.OfJob(*job.ID)) }},
	{"waiting-canary", true, func(s *scenario, job *api.Job) { s.Update(job, 1) }},
	{"pending-copy", false, func(s *scenario, job *api.Job) { s.restartOne(job, rig.StaysPending) }},
	{"paused-deployment", true, func(s *scenario, job *api.Job) {
		release := s.Misbehave(rig.StaysPending, rig.OfJob(*job.ID), rig.OfVersion(1))
		s.Update(job, 0)
		s.Pause(job)
		release()
	}},
	{"unhealthy-copy", false, func(s *scenario, job *api.Job) { s.restartOne(job, rig.Unhealthy) }},
	{"failed-canary", true, func(s *scenario, job *api.Job) {
		s.Update(job, 1, rig.Unhealthy)
		s.WaitDeployment(job, api.DeploymentStatusFailed)
	}},
	{"no-migration", false, func(s *scenario, job *api.Job) {
		job.TaskGroups[0].Migrate.MaxParallel = new(0)
		s.WaitDeployment(job, api.DeploymentStatusSuccessful)
		s.Submit(job)
		s.floors[*job.ID] = *job.TaskGroups[0].Count
	}},
	{"running-deployment", true, func(s *scenario, job *api.Job) { s.Update(job, 0, rig.StaysPending) }},
	{"batch-churn", false, func(s *scenario, _ *api.Job) { s.Churn(2, 3*time.Second) }},
}

// unsettle adds small services, and leaves each in one of the states.
func (s *scenario) unsettle(seed int) {
	var entering []func()
	for i := range statesPerSeed {
		state := states[(seed*statesPerSeed+i)%len(states)]
		job := rig.Service(state.name, s.between(2, 4), 100, 256)
		if s.keepIfPlaced(job) {
			entering = append(entering, func() { state.enter(s, job) })
			if state.unsettled {
				s.unsettled = append(s.unsettled, state.name)
			}
		}
	}
	s.waitStarted()
	for _, enter := range entering {
		enter()
	}
	rig.Wait(s.t, "the clients to answer", func() bool {
		s.WaitIdle()
		return len(s.Allocs(movable, func(a *api.AllocationListStub) bool {
			held := a.JobID == "pending-copy" || a.JobID == "running-deployment"
			healthUnknown := a.DeploymentStatus == nil || a.DeploymentStatus.Healthy == nil
			unreported := a.JobType == api.JobTypeService && healthUnknown
			starting := rig.Wanted(a) && unreported && !held
			stopping := !rig.Wanted(a) && rig.Running(a)
			return starting || stopping
		})) == 0
	})
}

// restartOne has one allocation replaced by one with the quirk.
func (s *scenario) restartOne(job *api.Job, quirk rig.Quirk) {
	s.WaitDeployment(job, api.DeploymentStatusSuccessful)
	old := s.Allocs(rig.OfJob(*job.ID))[0]
	var first atomic.Value
	s.Misbehave(quirk, rig.OfJob(*job.ID), func(a *api.AllocationListStub) bool {
		if a.Name != old.Name || a.ID == old.ID {
			return false
		}
		// A copy that never started anywhere would hold its last node for ten minutes.
		first.CompareAndSwap(nil, a.ID)
		return quirk != rig.StaysPending || first.Load() == a.ID
	})
	if _, err := s.API.Allocations().Stop(&api.Allocation{ID: old.ID}, nil); err != nil {
		s.t.Fatalf("stop an allocation: %v", err)
	}
	if quirk == rig.StaysPending {
		// The plugin attributes a stop in the last ten seconds to its own drain, and would then wait for this copy.
		time.Sleep(11 * time.Second)
	}
}
