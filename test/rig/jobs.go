package rig

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
)

// Service returns a job with one group, "main", whose one task sleeps. Change it before [Nomad.Run] as needed.
func Service(id string, count, cpu, memoryMB int) *api.Job {
	job := sleeper(id, api.JobTypeService, count, cpu, memoryMB)
	group := job.TaskGroups[0]
	group.Update = &api.UpdateStrategy{MinHealthyTime: new(time.Second)}
	group.Migrate = &api.MigrateStrategy{MinHealthyTime: new(time.Second)}
	return job
}

// Batch is [Service] for a batch job, which runs until [Nomad.Finish].
func Batch(id string, count, cpu, memoryMB int) *api.Job {
	return sleeper(id, api.JobTypeBatch, count, cpu, memoryMB)
}

// System is [Service] for a system job.
func System(id string, cpu, memoryMB int) *api.Job {
	return sleeper(id, api.JobTypeSystem, 1, cpu, memoryMB)
}

// Pinned ties a job to the given nodes.
func Pinned(job *api.Job, nodes ...*Client) *api.Job {
	names := lo.Map(nodes, func(c *Client, _ int) string { return c.Name })
	return job.Constrain(api.NewConstraint("${node.unique.name}", "set_contains_any", strings.Join(names, ",")))
}

// OnePerNode gives a job distinct_hosts.
func OnePerNode(job *api.Job) *api.Job {
	return job.Constrain(api.NewConstraint("", api.ConstraintDistinctHosts, "true"))
}

func sleeper(id, jobType string, count, cpu, memoryMB int) *api.Job {
	task := &api.Task{
		Name:      "main",
		Driver:    "raw_exec",
		Config:    map[string]any{"command": "sleep", "args": []string{"3600"}},
		Resources: &api.Resources{CPU: &cpu, MemoryMB: &memoryMB},
		// Each task's log collector would be one more Nomad process.
		LogConfig: &api.LogConfig{Disabled: new(true)},
	}
	return &api.Job{
		ID:          &id,
		Type:        &jobType,
		Datacenters: []string{"*"},
		TaskGroups:  []*api.TaskGroup{{Name: new("main"), Count: &count, Tasks: []*api.Task{task}}},
	}
}

// Submit registers or updates a job, and returns once the scheduler has placed what it can.
func (n *Nomad) Submit(job *api.Job) {
	n.t.Helper()
	reply, _, err := n.API.Jobs().Register(job, nil)
	must(n.t, err, "register job "+*job.ID)
	if reply.EvalID != "" {
		n.waitForEval(reply.EvalID, inNamespaceOf(job))
	}
}

func (n *Nomad) waitForEval(id string, query *api.QueryOptions) {
	n.t.Helper()
	Wait(n.t, "evaluation "+id, func() bool {
		eval, _, err := n.API.Evaluations().Info(id, query)
		must(n.t, err, "read an evaluation")
		return eval.Status != api.EvalStatusPending
	})
}

// Run is Submit, and then waits until all of the job runs. A system job must run wherever it was placed.
func (n *Nomad) Run(job *api.Job) {
	n.t.Helper()
	n.Submit(job)
	count := 0
	for _, group := range job.TaskGroups {
		count += *group.Count
	}
	if *job.Type == api.JobTypeSystem {
		count = len(n.Allocs(OfJob(*job.ID), Wanted))
	}
	n.WaitRunning(*job.ID, count)
}

// WaitRunning waits until exactly count allocations of a job run, and none of them is on its way out.
func (n *Nomad) WaitRunning(jobID string, count int) {
	n.t.Helper()
	Wait(n.t, fmt.Sprintf("%d running allocations of %s", count, jobID), func() bool {
		running := n.Allocs(OfJob(jobID), Running)
		return len(running) == count && lo.EveryBy(running, Wanted)
	})
}

// Allocs returns the allocations, of every namespace, that pass every match.
func (n *Nomad) Allocs(matches ...Match) []*api.AllocationListStub {
	n.t.Helper()
	query := &api.QueryOptions{Namespace: api.AllNamespacesNamespace, Params: withResources()}
	allocs, _, err := n.API.Allocations().List(query)
	must(n.t, err, "list allocations")
	match := all(matches)
	return slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool { return !match(a) })
}

// Queued returns how many allocations the scheduler has found no place for.
func (n *Nomad) Queued() int {
	n.t.Helper()
	jobs, _, err := n.API.Jobs().List(&api.QueryOptions{Namespace: api.AllNamespacesNamespace})
	must(n.t, err, "list jobs")
	queued := 0
	for _, job := range jobs {
		for _, group := range job.JobSummary.Summary {
			queued += group.Queued
		}
	}
	return queued
}

// WaitIdle waits until the scheduler has no evaluation left to process.
func (n *Nomad) WaitIdle() {
	n.t.Helper()
	query := &api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		PerPage:   1,
		Params:    map[string]string{"status": api.EvalStatusPending},
	}
	Wait(n.t, "the scheduler to be idle", func() bool {
		pending, _, err := n.API.Evaluations().List(query)
		must(n.t, err, "list evaluations")
		return len(pending) == 0
	})
}

// Nodes lists every node.
func (n *Nomad) Nodes() []*api.NodeListStub {
	n.t.Helper()
	nodes, _, err := n.API.Nodes().List(nil)
	must(n.t, err, "list nodes")
	return nodes
}

// Draining returns the IDs of the nodes with a drain under way.
func (n *Nomad) Draining() []string {
	n.t.Helper()
	var ids []string
	for _, node := range n.Nodes() {
		if node.Drain {
			ids = append(ids, node.ID)
		}
	}
	return ids
}
