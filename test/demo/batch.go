package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	batchFile = "examples/policies/batch.hcl"

	// largeJobMemoryMB is more than a small node has.
	largeJobMemoryMB = 15_000

	shortRun = 5 * time.Second
	// longRun outlasts an evaluation. The large job then gets its own node, and not one that the others have left.
	longRun = 15 * time.Second
)

// isLarge reports whether the large job fits on an instance type. The policy's patterns choose among many.
func isLarge(instanceType string) bool {
	return fakeec2.SizeOf(instanceType).MemoryMB > largeJobMemoryMB
}

// batchFromZero queues three allocations that each fit on a small node, and one that needs a large one.
func batchFromZero(t rig.T) *history {
	d := &demo{t: t, began: time.Now(), name: "jobs"}
	d.history = &history{title: "Batch: from zero and back, then one more job"}
	d.World = rig.NewWorld(t, rig.WorldOptions{RealClients: true, Node: func(i fakeec2.Instance, node *rig.NodeSpec) {
		rig.SizeByType(i, node)
		node.Class = "batch"
	}})
	d.EC2.SetTransitionTimes(2*time.Second, time.Second)
	fmt.Printf("\nNomad %s and nomad-autoscaler are real. EC2 is a stand-in, whose instances\n", d.Version)
	fmt.Printf("boot real Nomad clients.\n\n%s\n", legend)

	heading("BATCH WORK, with " + batchFile)
	heading("1. Jobs queue on an empty pool. What would the metric ask for?")
	d.queue(rig.Batch("report", 3, 100, 6000), longRun)
	d.queue(rig.Batch("train", 1, 100, largeJobMemoryMB), shortRun)
	d.command("plan", batchFile)

	heading("2. The agent starts. Each job gets a node of the type that it needs.")
	policy := strings.Replace(d.read(batchFile), `"5m"`, `"4s"`, 1)
	agent := d.StartAgent(rig.AgentOptions{
		Config:   d.read(agentFile),
		Policies: map[string]string{"batch": policy},
		LogLevel: "info",
	})
	d.watch(d.allStarted)

	heading("3. The jobs finish, and the nodes go again.")
	d.watch(func(v view) bool { return len(v.instances) == 0 })

	heading("4. One more job arrives, just after that scale-in. It waits for one evaluation and one boot.")
	arrived := time.Now()
	d.queue(rig.Batch("late", 1, 100, 1000), shortRun)
	d.watch(d.allStarted)
	fmt.Printf("\nIt started after %.0f s.\n", time.Since(arrived).Seconds())
	if agent.Log.Has("still on cooldown") {
		t.Fatalf("a cooldown has held work back")
	}
	d.watch(func(view) bool { return len(d.Allocs(rig.Running)) == 0 })

	var types []string
	for _, i := range d.EC2.Instances() {
		types = append(types, i.Type)
	}
	done := d.Allocs(func(a *api.AllocationListStub) bool {
		return a.ClientStatus == api.AllocClientStatusComplete && rig.Wanted(a)
	})
	slices.Sort(types)
	outcome := fmt.Sprintf("%d of %d allocations ran to their end, on %s",
		len(done), d.wanted, strings.Join(types, ", "))
	if len(done) != d.wanted || !slices.ContainsFunc(types, isLarge) {
		t.Fatalf("%s", outcome)
	}
	heading(outcome + ".")
	return d.history
}

// queue submits batch work that runs for that long.
func (d *demo) queue(job *api.Job, runTime time.Duration) {
	job.TaskGroups[0].Tasks[0].Config["args"] = []string{fmt.Sprint(runTime.Seconds())}
	d.Submit(job.Constrain(api.NewConstraint("${node.class}", "=", "batch")))
	d.wanted += *job.TaskGroups[0].Count
	d.record()
}

func (d *demo) allStarted(view) bool {
	return len(d.Allocs()) == d.wanted && len(d.Allocs(pending)) == 0
}

func pending(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusPending }
