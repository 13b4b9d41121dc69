package fit_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"aws-ec2/scaleutils/nomad"
)

// large returns a cluster with up to perNode allocations on each node, from as
// many jobs as there are nodes. Each job has a size of its own, around the given
// share of a node, and one in ten has a constraint of some kind.
func large(nodes, perNode int, share float64) *cluster {
	random := rand.New(rand.NewPCG(1, 1))
	size := func() int { return int(4000 * share * (0.2 + 1.6*random.Float64())) }
	c := &cluster{}
	jobs := make([]job, nodes)
	for i := range jobs {
		jobs[i] = c.job(fmt.Sprint("job", i), size())
		jobs[i].task.CPU = size()
		switch i % 30 {
		case 0:
			jobs[i].constrain("", "distinct_hosts", "")
		case 1:
			jobs[i].constrain("${meta.rack}", "regexp", "[0-4]$")
		case 2:
			jobs[i].group.Ports = []nomad.Port{{HostNetwork: "default"}}
		}
	}
	for i := range nodes {
		n := c.node(fmt.Sprint("node", i))
		n.Meta["rack"] = fmt.Sprint(i % 10)
		free := n.Allocatable
		for range perNode {
			j := jobs[random.IntN(nodes)]
			if j.task.CPU <= free.CPU && j.task.MemoryMB <= free.MemoryMB {
				free = free.Minus(c.run(j, n.ID).Uses)
			}
		}
	}
	return c
}

// BenchmarkRemove tries node after node until enough have gone. In a full
// cluster that means every node.
func BenchmarkRemove(b *testing.B) {
	for _, size := range []struct {
		name                   string
		nodes, perNode, remove int
		share                  float64
	}{
		{"few/1000", 1000, 5, 10, 0.1},
		{"roomy/1000", 1000, 10, 100, 0.05},
		{"roomy/10000", 10000, 10, 1000, 0.05},
		{"full/1000", 1000, 13, 100, 0.1},
		{"full/10000", 10000, 13, 1000, 0.1},
	} {
		b.Run(size.name, func(b *testing.B) {
			c := large(size.nodes, size.perNode, size.share)
			b.ReportAllocs()
			var removed, kept int
			for b.Loop() {
				room := c.room()
				removed, kept = 0, 0
				for i := 0; i < size.nodes && removed < size.remove; i++ {
					if room.Remove(c.nodes[i].ID, drain) == nil {
						removed++
					} else {
						kept++
					}
				}
			}
			b.ReportMetric(float64(removed), "removed")
			b.ReportMetric(float64(kept), "kept")
		})
	}
}
