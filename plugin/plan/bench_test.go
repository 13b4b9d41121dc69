package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/plan"
	"aws-ec2/test/scene"
)

// BenchmarkDecide removes a tenth of a pool whose nodes run ten allocations each,
// of jobs that have a hundred each.
func BenchmarkDecide(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			s := scene.New(b)
			for n := range nodes {
				allocs := make([]string, 10)
				for i := range allocs {
					job := (n + i*nodes/100) % (nodes / 10)
					allocs[i] = fmt.Sprintf("job%d:%d", job, 200+job%7*30)
				}
				s.Add(fmt.Sprintf("node %c%05d allocs=%s", 'a'+n%3, n, strings.Join(allocs, ",")))
			}
			policy := s.Spec()
			goal := plan.Goal{Upkeep: true, Scale: true, Count: nodes * 9 / 10}
			require.Equal(b, goal.Count, plan.Decide(policy, &s.Snapshot, goal).After)
			b.ReportAllocs()
			for b.Loop() {
				plan.Decide(policy, &s.Snapshot, goal)
			}
		})
	}
}

func BenchmarkMetric(b *testing.B) {
	s := scene.New(b)
	for i := range 1000 {
		s.Add(fmt.Sprintf("node %c%04d allocs=web%d:1000,web%d:1000,api%d:1000", 'a'+i%3, i, i%50, i%49, i%20))
	}
	for i := range 500 {
		s.Add(fmt.Sprintf("waits etl%d:%d:type=batch count=20", i, 1200+5*i))
	}
	s.Add("decide finish metric")
	policy := s.Spec()
	for b.Loop() {
		plan.Decide(policy, &s.Snapshot, s.Goal)
	}
}

// BenchmarkALongQueue measures the metric on 1,000 full nodes with 10,000 queued allocations. It does so for three
// instance types, and for over 300.
func BenchmarkALongQueue(b *testing.B) {
	s := scene.New(b)
	for i := range 1000 {
		s.Add(fmt.Sprintf("node %c%d mem=7800 allocs=full:7000", "abc"[i%3], i))
		for n := range 50 {
			s.Snapshot.Nodes[i].Attributes[fmt.Sprint("fingerprint.", n)] = "value"
		}
	}
	for i := range 500 {
		s.Add(fmt.Sprintf("waits queued-%d:%d:cpu=%d:type=batch count=20", i, 4200+8*i, 500+i))
	}
	s.Add("region\ndecide metric")
	s.Policy["aws_allocation_strategy"] = "lowest-price"
	for _, types := range []string{"m5.large,m5.xlarge,c5.large", "m*,c*,r*"} {
		s.Policy["aws_instance_types"] = types
		b.Run(types, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(s.Decide().Metric.Count), "nodes")
			}
		})
	}
}
