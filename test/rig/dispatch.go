package rig

import (
	"slices"

	"github.com/hashicorp/nomad/api"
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

// Race dispatches a job many times, and lets the schedulers at all of them at once.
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

// SubmitRejected leaves a job as one that has lost the race for the last room: blocked, because Nomad has rejected its
// plans. A server with two schedulers hardly ever rejects one twice, so the job is offered a node on which its two
// ports collide.
// The scheduler misses that, and the leader does not. The job needs the host network "public" from then on.
// No other work may be waiting, and no other node may have room for it.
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
