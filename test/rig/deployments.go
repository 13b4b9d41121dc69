package rig

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/pool"
)

// OfVersion matches the allocations of one version of their job.
func OfVersion(version uint64) Match {
	return func(a *api.AllocationListStub) bool { return a.JobVersion == version }
}

// Healthy matches the allocations that run, are meant to go on, and have reported good health.
func Healthy(a *api.AllocationListStub) bool {
	return Wanted(a) && Running(a) && a.DeploymentStatus != nil && a.DeploymentStatus.Healthy != nil &&
		*a.DeploymentStatus.Healthy
}

func query(job *api.Job) *api.QueryOptions {
	if job.Namespace == nil {
		return nil
	}
	return &api.QueryOptions{Namespace: *job.Namespace}
}

// WaitDeployment waits until the job's latest deployment has a status, and returns it.
func (n *Nomad) WaitDeployment(job *api.Job, status string) (d *api.Deployment) {
	n.t.Helper()
	Wait(n.t, "the deployment of "+*job.ID+" to be "+status, func() bool {
		var err error
		d, _, err = n.API.Jobs().LatestDeployment(*job.ID, query(job))
		must(n.t, err, "read a deployment")
		return d != nil && d.Status == status
	})
	return d
}

// Update submits a version 1 that restarts the tasks, once version 0 has succeeded. Its
// allocations get the quirks.
func (n *Nomad) Update(job *api.Job, canaries int, quirks ...Quirk) {
	n.t.Helper()
	n.WaitDeployment(job, api.DeploymentStatusSuccessful)
	for _, quirk := range quirks {
		n.Misbehave(quirk, OfJob(*job.ID), OfVersion(1))
	}
	// With no progress deadline, the first unhealthy allocation fails the deployment.
	job.TaskGroups[0].Update.Canary, job.TaskGroups[0].Update.ProgressDeadline = &canaries, new(time.Duration(0))
	job.TaskGroups[0].Tasks[0].Env = map[string]string{"VERSION": "1"}
	n.Submit(job)
}

// Pause pauses the job's running deployment, as an operator does.
func (n *Nomad) Pause(job *api.Job) {
	n.t.Helper()
	_, _, err := n.API.Deployments().Pause(n.WaitDeployment(job, api.DeploymentStatusRunning).ID, true, nil)
	must(n.t, err, "pause a deployment")
}

// WatchRunning follows every change of the allocations from now on. Its result gives the
// fewest that a job has had running and meant to go on.
func (n *Nomad) WatchRunning() (fewest func(jobID string) int) {
	n.t.Helper()
	var mu sync.Mutex
	least := map[string]int{}
	for _, a := range n.Allocs(Wanted, Running) {
		least[a.JobID]++
	}
	ctx, stop := context.WithCancel(context.Background())
	var watcher conc.WaitGroup
	watcher.Go(func() {
		q := &api.QueryOptions{Namespace: api.AllNamespacesNamespace, Params: map[string]string{"task_states": "false"}}
		for ctx.Err() == nil {
			allocs, meta, err := n.API.Allocations().List(q.WithContext(ctx))
			if err != nil {
				continue
			}
			q.WaitIndex = meta.LastIndex
			now := map[string]int{}
			for _, a := range slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return !Wanted(a) || !Running(a) }) {
				now[a.JobID]++
			}
			mu.Lock()
			for job := range least {
				least[job] = min(least[job], now[job])
			}
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
		}
	})
	n.t.Cleanup(func() {
		stop()
		watcher.Wait()
	})
	return func(jobID string) int {
		mu.Lock()
		defer mu.Unlock()
		return least[jobID]
	}
}

// Churn keeps that many short batch jobs running until it is stopped or the test ends. Each gets a span to run in.
func (n *Nomad) Churn(count int, span time.Duration) (stop func()) {
	n.t.Helper()
	job := Batch(ChurnJob, 1, 50, 64)
	job.ParameterizedJob = &api.ParameterizedJobConfig{}
	n.Submit(job)
	ctx, cancel := context.WithCancel(context.Background())
	var loop conc.WaitGroup
	// Errors are for a node that went down meanwhile, or for the server's end.
	loop.Go(func() {
		q := &api.QueryOptions{
			Filter: `JobID matches "^` + ChurnJob + `/" and ClientStatus matches "pending|running"`,
			Params: withResources(),
		}
		for ; ctx.Err() == nil; time.Sleep(span / 5) {
			allocs, _, _ := n.API.Allocations().List(q)
			calls := pool.New().WithMaxGoroutines(32)
			for _, a := range allocs {
				if c := n.stage.client(
					a.NodeID,
				); c != nil && Running(a) &&
					time.Since(time.Unix(0, a.CreateTime)) > span {
					calls.Go(func() { _ = c.report(allocUpdate(a, api.AllocClientStatusComplete)) })
				}
			}
			for range count - len(allocs) {
				calls.Go(func() { _, _, _ = n.API.Jobs().Dispatch(ChurnJob, nil, nil, "", nil) })
			}
			calls.Wait()
		}
	})
	stop = func() {
		cancel()
		loop.Wait()
	}
	n.t.Cleanup(stop)
	return stop
}

// ChurnJob is the parent of the jobs that [Nomad.Churn] dispatches.
const ChurnJob = "churn"
