package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	burstTasks = 200
	// burstInterval is how often the agent evaluates.
	burstInterval = 3 * time.Second
	// bootTime is longer, so that an evaluation sees instances that have yet to join.
	bootTime = 4 * time.Second
	// idleTime is how long an empty node is kept.
	idleTime = 10 * time.Second
	// patience is how many evaluations may start no task before the remaining tasks are taken never to run.
	patience = 6
)

const percentChecks = `
    check "cpu" {
      source = "nomad-apm"
      query  = "percentage-allocated_cpu"
      strategy "target-value" { target = 70 }
    }
    check "memory" {
      source = "nomad-apm"
      query  = "percentage-allocated_memory"
      strategy "target-value" { target = 70 }
    }`

// burst is what became of one replay.
type burst struct {
	// running is how many tasks ran after each scale-out.
	running                    []int
	evaluations, peak, waiting int
	nodeMinutes                float64
	// cost is what all the instances cost, at the stand-in's prices.
	cost float64
	// peakRate is the most that they cost by the hour.
	peakRate float64
}

func (b burst) String() string {
	return fmt.Sprintf("%v ran after each scale-out, on %d nodes at %.2f an hour, for %.4f in all",
		b.running, b.peak, b.peakRate, b.cost)
}

// tasks are from a sixteenth of a node to two thirds, with more small ones than large, and
// lean towards CPU or memory.
func tasks() []nomad.Resources {
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []float64{1. / 16, 1. / 16, 1. / 8, 1. / 8, 1. / 8, 1. / 4, 1. / 4, 3. / 8, 1. / 2, 0.65}
	return lo.Times(burstTasks, func(int) nomad.Resources {
		share := sizes[random.IntN(len(sizes))]
		shares := []float64{share, share * (0.4 + 0.6*random.Float64())}
		first := random.IntN(2)
		return nomad.Resources{CPU: int(shares[first] * rig.NodeCPU), MemoryMB: int(shares[1-first] * rig.NodeMemoryMB)}
	})
}

// firstFitDecreasing returns how many nodes that packing needs. It orders the tasks by the larger of their shares of
// a node's CPU and memory.
func firstFitDecreasing(tasks []nomad.Resources) int {
	share := func(r nomad.Resources) float64 {
		return max(float64(r.CPU)/rig.NodeCPU, float64(r.MemoryMB)/rig.NodeMemoryMB)
	}
	largestFirst := func(a, b nomad.Resources) int { return cmp.Compare(share(b), share(a)) }
	var free []nomad.Resources
	for _, task := range slices.SortedStableFunc(slices.Values(tasks), largestFirst) {
		if !slices.ContainsFunc(free, task.Within) {
			free = append(free, nomad.Resources{CPU: rig.NodeCPU, MemoryMB: rig.NodeMemoryMB})
		}
		i := slices.IndexFunc(free, task.Within)
		free[i] = free[i].Minus(task)
	}
	return len(free)
}

func burstTargets(t rig.T) []target {
	demand := rig.DemandCheck(rig.PoolName)
	ours := replay(t, demand)
	theirs := replay(t, percentChecks)
	least := firstFitDecreasing(tasks())
	fmt.Printf("\nA burst of %d tasks, for which first-fit-decreasing needs %d nodes\n", burstTasks, least)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\tneeded_nodes\t70%% allocated\n")
	fmt.Fprintf(table, "running after each scale-out\t%v\t%v\n", ours.running, theirs.running)
	fmt.Fprintf(table, "evaluations until the last ran\t%d\t%d\n", ours.evaluations, theirs.evaluations)
	fmt.Fprintf(table, "peak nodes\t%d\t%d\n", ours.peak, theirs.peak)
	fmt.Fprintf(table, "node-minutes\t%.1f\t%.1f\n", ours.nodeMinutes, theirs.nodeMinutes)
	fmt.Fprintf(table, "never ran\t%d\t%d\n\n", ours.waiting, theirs.waiting)
	_ = table.Flush()
	three := replay(t, demand, threeTypes...)
	many := replay(t, demand, manyTypes...)
	fmt.Printf("With three types: %v\nWith patterns: %v\n\n", three, many)
	afterThird := ours.running[min(2, len(ours.running)-1)]
	return []target{
		atLeast("burst, per cent running after the first scale-out", 100*float64(ours.running[0])/burstTasks, 90),
		atLeast("burst, per cent running after the third", 100*float64(afterThird)/burstTasks, 100),
		atMost("burst, times the nodes of first-fit-decreasing", float64(ours.peak)/float64(least), 1.1),
		atMost("burst, cost with patterns, times that with three types", many.cost/three.cost, 0.9),
		atMost("burst, tasks that never ran with patterns", float64(many.waiting), 0),
	}
}

// replay queues the tasks on a pool of one node. They run until no more get a place, and then all
// end. It is over when the pool is back at one node. The keys are more policy keys, each followed by its value.
func replay(t rig.T, checks string, keys ...string) (b burst) {
	rig.Scope(t, func(t rig.T) {
		w := rig.NewWorld(t, rig.WorldOptions{Node: rig.SizeByType})
		w.Populate(1)
		w.EC2.SetTransitionTimes(bootTime, 0)
		for i, task := range tasks() {
			w.Submit(rig.Batch(fmt.Sprint("task-", i), 1, task.CPU, task.MemoryMB))
		}
		var mu sync.Mutex
		var lastLaunch time.Time
		w.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", Before: func(fakeec2.Call) {
			mu.Lock()
			defer mu.Unlock()
			if !lastLaunch.IsZero() && time.Since(lastLaunch) > burstInterval {
				b.running = append(b.running, len(w.Allocs(rig.Running)))
			}
			lastLaunch = time.Now()
		}})
		targetBlock := rig.With(w.Policy("node_idle_time", idleTime.String(), "min_count", "1"), keys...)
		policy := rig.PolicyFile(1, 500, checks, targetBlock)
		// This sets both the evaluation interval and the cooldown.
		policy = regexp.MustCompile(`"\ds"`).ReplaceAllString(policy, fmt.Sprintf("%q", burstInterval))
		agent := w.StartAgent(rig.AgentOptions{Policies: map[string]string{"pool": policy}})
		began := time.Now()
		sampled := time.Now()
		ran := 0
		progress := time.Now()
		sample := func() int {
			live, span := w.EC2.Live(), time.Since(sampled)
			sampled = time.Now()
			b.peak = max(b.peak, len(live))
			b.nodeMinutes += float64(len(live)) * span.Minutes()
			rate := lo.SumBy(live, func(i fakeec2.Instance) float64 { return fakeec2.PriceOf(i.Type) })
			b.cost += rate * span.Hours()
			b.peakRate = max(b.peakRate, rate)
			return len(live)
		}
		rig.WaitUpTo(t, slowLimit, "the burst to run", func() bool {
			running := len(w.Allocs(rig.Running))
			if running > ran {
				ran = running
				progress = time.Now()
				b.evaluations = int(time.Since(began) / burstInterval)
			}
			return sample() > 0 && (ran == burstTasks || time.Since(progress) > patience*burstInterval)
		})
		mu.Lock()
		b.running = append(b.running, ran)
		b.waiting = burstTasks - ran
		mu.Unlock()
		rig.WaitUpTo(t, slowLimit, "the pool to shrink", func() bool {
			w.Finish()
			return sample() == 1 && agent.Running()
		})
	})
	return b
}
