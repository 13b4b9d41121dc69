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
			policy, goal := s.Spec(), plan.Goal{Upkeep: true, Scale: true, Count: nodes * 9 / 10}
			require.Equal(b, goal.Count, plan.Decide(policy, &s.Snapshot, goal).After)
			b.ReportAllocs()
			for b.Loop() {
				plan.Decide(policy, &s.Snapshot, goal)
			}
		})
	}
}
