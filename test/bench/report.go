package main

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"aws-ec2/test/rig"
)

const megabyte = 1_000_000

func warmUpOf(r round) cost { return r.warmUp }
func quietOf(r round) cost  { return r.quiet }
func scaleOf(r round) cost  { return r.scale }

func (r result) memory() int64 { return worst(r, func(r round) int64 { return r.memory }) }

func (c comparison) print() {
	fmt.Printf("\n%d nodes, %d allocations, removing %d\n",
		c.nodes, c.nodes*allocsPerNode, removed)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%s\t%s\n", awsEC2.name, awsASG.name)
	row := func(label string, figure func(result) any) {
		fmt.Fprintf(table, "%s\t%v\t%v\n", label, figure(c.ours), figure(c.peer))
	}
	row("start to Ready", func(r result) any { return median(r.rounds, warmUpOf) })
	row("quiet Status", func(r result) any { return median(r.rounds, quietOf) })
	row("Scale to first drain", func(r result) any { return median(r.rounds, scaleOf) })
	row("  stand-in's time, left out", func(r result) any { return milliseconds(median(r.rounds, scaleOf).standIn) })
	row("Scale to first drain, busy", func(r result) any { return median(r.busy, scaleOf) })
	row("peak connections", func(r result) any { return worst(r, func(r round) int { return r.conns }) })
	row("peak memory", func(r result) any { return size(r.memory()) })
	row("nodes removed", func(r result) any { return r.removed })
	row("zone skew", func(r result) any { return r.skew })
	row("stranded allocations", func(r result) any { return r.stranded })
	fmt.Fprintf(table, "%d pools: start to Ready\t%v\t\n", pools, c.ours.manyWarmUp)
	fmt.Fprintf(table, "%d pools: quiet Status\t%v\t\n\n", pools, c.ours.manyQuiet)
	_ = table.Flush()
}

func (c cost) String() string {
	return fmt.Sprintf("%s, %d req, %s", milliseconds(c.time), c.requests, size(c.bytes))
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%d ms", d.Milliseconds()) }

func size(bytes int64) string {
	if bytes < megabyte {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1000)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/megabyte)
}

// target is a figure that the project holds itself to.
type target struct {
	met  bool
	text string
}

func atMost(what string, got, limit float64) target {
	return target{got <= limit, fmt.Sprintf("%s: %.4g (at most %g)", what, got, limit)}
}

func atLeast(what string, got, limit float64) target {
	return target{got >= limit, fmt.Sprintf("%s: %.4g (at least %g)", what, got, limit)}
}

func timesLonger(a, b []round, step func(round) cost) float64 {
	return median(a, step).time.Seconds() / median(b, step).time.Seconds()
}

// sizedTargets are those that differ with the size of the cluster.
var sizedTargets = map[int]struct{ busyLead, memoryMB float64 }{
	1000: {busyLead: 30, memoryMB: 55},
	5000: {busyLead: 50, memoryMB: 150},
}

func (c comparison) targets() []target {
	sized, hasTargets := sizedTargets[c.nodes]
	if !hasTargets {
		return nil
	}
	at := func(what string) string { return fmt.Sprintf("%d nodes, %s", c.nodes, what) }
	busyLead := timesLonger(c.peer.busy, c.ours.busy, scaleOf)
	statusRatio := timesLonger(c.ours.rounds, c.peer.rounds, quietOf)
	targets := []target{
		atLeast(at("times sooner than aws-asg to the first drain, busy"), busyLead, sized.busyLead),
		atMost(at("times as long as aws-asg over a quiet Status"), statusRatio, 1),
		atMost(at("peak memory in MB"), float64(c.ours.memory())/megabyte, sized.memoryMB),
	}
	if c.nodes != 1000 {
		return targets
	}
	requests := func(step func(round) cost) float64 {
		return float64(worst(c.ours, func(r round) int { return step(r).requests }))
	}
	quietLead := timesLonger(c.peer.rounds, c.ours.rounds, scaleOf)
	startRatio := timesLonger(c.ours.rounds, c.peer.rounds, warmUpOf)
	manyPoolsRatio := float64(c.ours.manyWarmUp.requests) / requests(warmUpOf)
	return append(targets,
		atLeast(at("times sooner than aws-asg to the first drain, quiet"), quietLead, 8),
		atMost(at("times as long as aws-asg from start to Ready"), startRatio, 5),
		atMost(at("requests that a start leads to"), requests(warmUpOf), 150),
		atMost(at("requests up to the first drain"), requests(scaleOf), 40),
		atMost(at("requests of a quiet Status"), requests(quietOf), 3),
		atMost(at("requests of ten pools' quiet Status"), float64(c.ours.manyQuiet.requests), 3),
		atMost(at("requests of ten pools' start over one pool's"), manyPoolsRatio, 1.5),
	)
}

func printTargets(t rig.T, targets []target) {
	fmt.Println("\nTargets")
	missed := 0
	for _, target := range targets {
		verdict := "met   "
		if !target.met {
			verdict = "MISSED"
			missed++
		}
		fmt.Printf("  %s  %s\n", verdict, target.text)
	}
	if missed > 0 {
		t.Errorf("%d of %d targets were missed", missed, len(targets))
	}
}
