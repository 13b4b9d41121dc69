// Command bench measures the plugin beside the stock aws-asg target, against a
// real Nomad server. Run it with `make bench`; docs/benchmarks.md has the method.
//
// Each benchmark in parts belongs here, with the targets that it is held to. The command imports the planner only
// to time Decide. It reaches the rest of the plugin through its binary, on test/rig.
package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"aws-ec2/test/rig"
)

const (
	defaultSizes = "100,1000,5000"
	minNodes     = 30
	maxNodes     = 10_000
)

// comparison is both plugins at one size.
type comparison struct {
	nodes      int
	ours, peer result
}

// parts are the benchmarks, each of which can be run alone.
var parts = []struct {
	name string
	run  func(rig.T) []target
}{
	{"peer", peerTargets},
	{"busy", busyTargets},
	{"decide", decideTargets},
	{"burst", burstTargets},
	{"query", queryTargets},
	{"day", dayTargets},
}

func main() {
	rig.Main(func(t rig.T) {
		fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
		var names []string
		var targets []target
		only := os.Getenv("BENCH_ONLY")
		for _, part := range parts {
			names = append(names, part.name)
			if only == "" || slices.Contains(strings.Split(only, ","), part.name) {
				targets = append(targets, part.run(t)...)
			}
		}
		if len(targets) == 0 && only != "peer" {
			t.Fatalf("BENCH_ONLY=%q: write some of %s", only, strings.Join(names, ","))
		}
		printTargets(t, targets)
	})
}

func peerTargets(t rig.T) (targets []target) {
	for _, nodes := range sizes(t) {
		c := comparison{nodes: nodes}
		c.ours = measure(t, awsEC2, nodes)
		c.peer = measure(t, awsASG, nodes)
		c.print()
		targets = append(targets, c.targets()...)
	}
	return targets
}

func sizes(t rig.T) []int {
	setting := cmp.Or(os.Getenv("BENCH_NODES"), defaultSizes)
	var sizes []int
	for item := range strings.SplitSeq(setting, ",") {
		nodes, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || nodes < minNodes || nodes > maxNodes {
			t.Fatalf("BENCH_NODES=%q: write numbers from %d to %d, such as %s",
				setting, minNodes, maxNodes, defaultSizes)
		}
		sizes = append(sizes, nodes)
	}
	return sizes
}
