package oracle

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

var listedTypes = []string{"m5.large", "m5.xlarge"}

// TestTheSchedulerAgreesWithTheMetric queues untidy work on a small pool, and follows the metric
// until it asks for no more. Then spare nodes of every type and zone show whether any work was left
// that a node could have run. The order in which nodes join decides what lands where, so the seed picks it.
func TestTheSchedulerAgreesWithTheMetric(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("ORACLE_SEEDS"), "3"))
	require.NoError(t, err, "ORACLE_SEEDS")
	rounds := make([]int, count)
	iter.Iterator[int]{MaxGoroutines: atOnce}.ForEachIdx(rounds, func(seed int, took *int) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			s := newBacklog(t, seed)
			p := s.Manage("aws_instance_types", strings.Join(listedTypes, ","), "node_idle_time", "1h")
			order := slices.Clone(listedTypes)
			if seed%2 == 1 {
				slices.Reverse(order)
			}
			s.HoldBack(func(fakeec2.Instance) bool { return true })
			for have := p.Count(); p.Evaluate() > have; have = p.Count() {
				fresh := s.EC2.Live()[have:]
				for _, kind := range order {
					s.Join(lo.Filter(fresh, func(i fakeec2.Instance, _ int) bool { return i.Type == kind })...)
					s.waitPlaced()
				}
				*took++
				require.LessOrEqual(t, *took, 2, "rounds")
			}
			placed, launched := len(s.Allocs(movable)), len(s.EC2.Live())
			unused := lo.CountBy(s.EC2.Live()[3:], func(i fakeec2.Instance) bool { return len(s.Allocs(rig.OnNode(s.Client(i.ID).ID), movable)) == 0 })
			t.Logf("%d rounds, %d nodes of which %d got no work, %d allocations run", *took, launched, unused, placed)
			assert.Positive(t, *took)
			assert.LessOrEqual(t, unused, 1+launched/10, "nodes that got no work")

			s.HoldBack(nil)
			for _, zone := range s.EC2.Zones() {
				for _, kind := range listedTypes {
					s.Add(fakeec2.Instance{Zone: zone, Type: kind, Template: fakeec2.TemplateName})
				}
			}
			s.waitPlaced()
			assert.Len(t, s.Allocs(movable), placed, "a further node took work that the metric had given up on")
		})
	})
	t.Logf("seeds by rounds: %v", lo.CountValues(rounds))
}

// newBacklog builds a pool of three nodes from one image, which differ only as their type and zone do.
func newBacklog(t *testing.T, seed int) *scenario {
	t.Helper()
	s := &scenario{t: t, dice: dice{rand.New(rand.NewPCG(uint64(seed), 1))}}
	s.World = rig.NewWorld(t, rig.WorldOptions{Node: func(i fakeec2.Instance, spec *rig.NodeSpec) {
		dice{rand.New(rand.NewPCG(uint64(seed), 2))}.equip(spec)
		equipped := spec.Edit
		rig.SizeByType(i, spec)
		spec.ID = fmt.Sprintf("%08x-0000-4000-8000-000000000000", crc32.ChecksumIEEE([]byte(i.ID)))
		spec.Edit = func(node rig.Body) {
			equipped(node)
			delete(node.At("NodeResources"), "Devices") // Neither type has a GPU.
			node.At("CSINodePlugins", "ebs")["Healthy"] = true
		}
	}})
	s.Populate(1, 1, 1)
	_, err := s.API.Namespaces().Register(&api.Namespace{Name: otherNamespace}, nil)
	require.NoError(t, err)
	s.registerVolumes()
	s.Run(rig.System("agent", 100, 200))
	for i := range featuresPerSeed {
		if f := features[(seed*featuresPerSeed+i)%len(features)]; f.since == "" || s.AtLeast(f.since) {
			job := s.draft(strings.ReplaceAll(f.name, " ", "-"), 512, 2048, 3000, 5000)
			f.add(job)
			s.Submit(job.Job)
		}
	}
	s.Submit(rig.Batch("large", s.between(1, 3), 1000, 12_000))
	s.Submit(rig.Batch("too-large", 1, 100, 100_000))
	return s
}

// waitPlaced has the scheduler try every job on the new nodes. It would by itself, but the API does not show when it has.
func (s *scenario) waitPlaced() {
	s.EC2.Settle()
	jobs, _, err := s.API.Jobs().List(&api.QueryOptions{Namespace: api.AllNamespacesNamespace})
	require.NoError(s.t, err)
	for _, job := range jobs {
		_, _, err := s.API.Jobs().ForceEvaluate(job.ID, &api.WriteOptions{Namespace: job.Namespace})
		require.NoError(s.t, err)
	}
	s.WaitIdle()
}
