package rig

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc"
)

// inNamespaceOf returns the options for a query about the job.
func inNamespaceOf(job *api.Job) *api.QueryOptions {
	return &api.QueryOptions{Namespace: lo.FromPtr(job.Namespace)}
}

// WaitDeployment waits until the job's latest deployment has a status, and returns it.
func (n *Nomad) WaitDeployment(job *api.Job, status string) (d *api.Deployment) {
	n.t.Helper()
	Wait(n.t, "the deployment of "+*job.ID+" to be "+status, func() bool {
		var err error
		d, _, err = n.API.Jobs().LatestDeployment(*job.ID, inNamespaceOf(job))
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
	job.TaskGroups[0].Update.ProgressDeadline = new(time.Duration(0))
	job.TaskGroups[0].Update.Canary = &canaries
	job.TaskGroups[0].Tasks[0].Env = map[string]string{"VERSION": "1"}
	n.Submit(job)
}

// Pause pauses the job's running deployment, as an operator does.
func (n *Nomad) Pause(job *api.Job) {
	n.t.Helper()
	_, _, err := n.API.Deployments().Pause(n.WaitDeployment(job, api.DeploymentStatusRunning).ID, true, nil)
	must(n.t, err, "pause a deployment")
}

// WatchRunning follows every change of the allocations from now on. The returned function gives the lowest number
// of a job's allocations that were running and had not been told to stop.
func (n *Nomad) WatchRunning() (fewest func(jobID string) int) {
	n.t.Helper()
	var mu sync.Mutex
	least := servingByJob(n.Allocs())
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
			serving := servingByJob(allocs)
			mu.Lock()
			for job := range least {
				least[job] = min(least[job], serving[job])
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

// servingByJob counts the allocations that run and have not been told to stop.
func servingByJob(allocs []*api.AllocationListStub) map[string]int {
	counts := map[string]int{}
	for _, a := range allocs {
		if Wanted(a) && Running(a) {
			counts[a.JobID]++
		}
	}
	return counts
}
