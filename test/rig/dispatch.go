package rig

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/pool"
)

// Parameterize registers a batch job that runs once for each dispatch.
func (n *Nomad) Parameterize(job *api.Job) {
	n.t.Helper()
	job.ParameterizedJob = &api.ParameterizedJobConfig{}
	_, _, err := n.API.Jobs().Register(job, nil)
	must(n.t, err, "register a parameterized job")
}

// HoldEvaluations keeps every new evaluation pending, until the function that it returns is called.
func (n *Nomad) HoldEvaluations() (release func()) {
	n.t.Helper()
	pause := func(paused bool) {
		reply, _, err := n.API.Operator().SchedulerGetConfiguration(nil)
		must(n.t, err, "read the scheduler's config")
		reply.SchedulerConfig.PauseEvalBroker = paused
		_, _, err = n.API.Operator().SchedulerSetConfiguration(reply.SchedulerConfig, nil)
		must(n.t, err, "set the scheduler's config")
	}
	pause(true)
	return func() { pause(false) }
}

// Race dispatches a job many times while evaluations are held, so that the schedulers then compete for the same room.
func (n *Nomad) Race(parent *api.Job, count int) {
	n.t.Helper()
	release := n.HoldEvaluations()
	for range count {
		_, _, err := n.API.Jobs().Dispatch(*parent.ID, nil, nil, "", nil)
		must(n.t, err, "dispatch a job")
	}
	release()
	n.WaitIdle()
}

// PublicAddress gives a played client the host network "public". It is for [NodeSpec.Edit].
func PublicAddress(ip string) func(Body) {
	return func(node Body) {
		node.At("NodeResources")["NodeNetworks"] = []Body{{"Mode": "host", "Device": "lo", "Addresses": []Body{
			{"Family": "ipv4", "Alias": "default", "Address": "127.0.0.1"},
			{"Family": "ipv4", "Alias": "public", "Address": ip},
		}}}
	}
}

// SubmitRejected leaves a job blocked because Nomad has rejected its plans, as after a lost race for the last room.
//
// A real race is unreliable, because a server with two schedulers hardly ever rejects a job's plan twice. So the job
// is offered a node on which its two ports collide. The scheduler misses the collision, and the leader does not.
//
// The job needs the host network "public" from then on. No other work may be waiting, and no other node may have
// room for the job.
func (n *Nomad) SubmitRejected(job *api.Job) {
	n.t.Helper()
	job.TaskGroups[0].Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{
		{Label: "inner", Value: 7000},
		{Label: "outer", Value: 7000, HostNetwork: "public"},
	}}}
	trap := n.Play(NodeSpec{MemoryMB: 4 * NodeMemoryMB, Edit: PublicAddress("127.0.0.1")})
	_, _, err := n.API.Jobs().Register(job, nil)
	must(n.t, err, "register a job")
	n.WaitIdle()
	evals, _, err := n.API.Jobs().Evaluations(*job.ID, nil)
	must(n.t, err, "list a job's evaluations")
	if !slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.TriggeredBy == "max-plan-attempts" }) {
		n.t.Fatalf("Nomad has not rejected the plans of %s", *job.ID)
	}
	trap.Down()
}

// ChurnJob is the parent of the jobs that [Nomad.Churn] dispatches.
const ChurnJob = "churn"

// Churn keeps that many batch jobs running until it is stopped or the test ends. Each job runs for about the span.
func (n *Nomad) Churn(count int, span time.Duration) (stop func()) {
	n.t.Helper()
	job := Batch(ChurnJob, 1, 50, 64)
	job.ParameterizedJob = &api.ParameterizedJobConfig{}
	n.Submit(job)
	ctx, cancel := context.WithCancel(context.Background())
	var loop conc.WaitGroup
	// The loop ignores errors, which come from a node that has gone down or from the server's shutdown.
	loop.Go(func() {
		q := &api.QueryOptions{
			Filter: `JobID matches "^` + ChurnJob + `/" and ClientStatus matches "pending|running"`,
			Params: withResources(),
		}
		for ; ctx.Err() == nil; time.Sleep(span / 5) {
			allocs, _, _ := n.API.Allocations().List(q)
			calls := pool.New().WithMaxGoroutines(32)
			for _, a := range allocs {
				c := n.player.client(a.NodeID)
				age := time.Since(time.Unix(0, a.CreateTime))
				if c != nil && Running(a) && age > span {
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
