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

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// menus are the types that a pool may list. Each seed takes one.
var menus = [][]string{
	{"m5.large", "m5.xlarge"},
	{"m5.large", "m5.xlarge", "g4dn.xlarge"},
	{"m5d.large", "m5d.xlarge"},
}

// effort is what it took to place one seed's work.
type effort struct{ rounds, nodes, launched, unused int }

// The test queues untidy work on a small pool, and follows the metric until it asks for no more nodes. Then spare
// nodes of every type and zone show whether any work was left that a node could have run. The order in which nodes
// join decides what lands where, so the seed picks that order.
func TestTheSchedulerAgreesWithTheMetric(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("ORACLE_SEEDS"), "3"))
	require.NoError(t, err, "ORACLE_SEEDS")
	efforts := make([]effort, count)
	iter.Iterator[effort]{MaxGoroutines: atOnce}.ForEachIdx(efforts, func(seed int, took *effort) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) { newBacklog(t, seed).follow(took) })
	})
	total := func(of func(effort) int) int { return lo.SumBy(efforts, of) }
	nodes := total(func(e effort) int { return e.nodes })
	launched := total(func(e effort) int { return e.launched })
	unused := total(func(e effort) int { return e.unused })
	t.Logf("seeds by rounds: %v", lo.CountValuesBy(efforts, func(e effort) int { return e.rounds }))
	t.Logf("%d of %d nodes got no work; %d of all were new", unused, nodes, launched)
	// Each seed checks its own count of unused nodes. The share means something only over many seeds.
	if count >= 100 {
		assert.Less(t, 50*unused, nodes, "under 2% of the nodes may get no work")
	}
}

// backlog is a pool with more work than room.
type backlog struct {
	*scenario
	seed  int
	types []string
}

func (b backlog) follow(took *effort) {
	t := b.t
	first := len(b.EC2.Live())
	p := b.Manage("aws_instance_types", strings.Join(b.types, ","), "node_idle_time", "1h")
	order := slices.Clone(b.types)
	if b.seed%2 == 1 {
		slices.Reverse(order)
	}
	b.HoldBack(func(fakeec2.Instance) bool { return true })
	for have := p.Count(); p.Evaluate() > have; have = p.Count() {
		fresh := b.EC2.Live()[have:]
		for _, kind := range order {
			b.Join(lo.Filter(fresh, func(i fakeec2.Instance, _ int) bool { return i.Type == kind })...)
			b.waitPlaced()
		}
		took.rounds++
		for _, i := range fresh {
			allocs := b.Allocs(rig.OnNode(b.Client(i.ID).ID), movable)
			names := lo.Map(allocs, func(a *api.AllocationListStub, _ int) string { return a.JobID })
			t.Logf("round %d: the %s in %s got %v", took.rounds, i.Type, i.Zone, names)
		}
		require.LessOrEqual(t, took.rounds, 2, "rounds")
	}
	placed := len(b.Allocs(movable, rig.Wanted))
	fresh := b.EC2.Live()[first:]
	updated := len(b.Allocs(rig.OfVersion(1)))
	took.nodes = first + len(fresh)
	took.launched = len(fresh)
	took.unused = lo.CountBy(fresh, func(i fakeec2.Instance) bool {
		return len(b.Allocs(rig.OnNode(b.Client(i.ID).ID), movable)) == 0
	})
	t.Logf("%d rounds, %d new nodes of which %d got no work, %d allocations run",
		took.rounds, took.launched, took.unused, placed)
	assert.Positive(t, took.rounds)
	assert.LessOrEqual(t, took.unused, 1+took.nodes/10, "nodes that got no work")

	b.HoldBack(nil)
	for _, zone := range b.EC2.Zones() {
		for _, kind := range b.types {
			b.Add(fakeec2.Instance{Zone: zone, Type: kind, Template: fakeec2.TemplateName})
		}
	}
	b.waitPlaced()
	assert.Len(t, b.Allocs(movable, rig.Wanted), placed, "a further node took work that the metric had given up on")
	assert.Len(t, b.Allocs(rig.OfVersion(1)), updated, "a further node took an update that the metric had given up on")
}

// The tags that make one of the pool's first nodes an odd one.
const (
	tagNoGPU    = "no-gpu"
	tagLostGPU  = "lost-gpu"
	tagNoPlugin = "no-plugin"
)

// newBacklog builds a pool from one image. Its nodes differ by type and zone, and some of the first nodes are faulty.
func newBacklog(t *testing.T, seed int) backlog {
	t.Helper()
	b := backlog{
		scenario: &scenario{t: t, dice: dice{rand.New(rand.NewPCG(uint64(seed), 1))}},
		seed:     seed,
		types:    menus[seed%len(menus)],
	}
	b.World = rig.NewWorld(t, rig.WorldOptions{Node: b.equipByType})
	_, err := b.API.Namespaces().Register(&api.Namespace{Name: otherNamespace}, nil)
	require.NoError(t, err)

	// In a third of the seeds the storage plugin runs on no node yet.
	member := map[string]string{cloud.TagPool: rig.PoolName}
	if b.chance(33) {
		member[tagNoPlugin] = "yes"
	}
	for _, zone := range b.EC2.Zones() {
		b.Add(fakeec2.Instance{Zone: zone, Type: b.types[0], Template: fakeec2.TemplateName, Tags: member})
	}
	if slices.Contains(b.types, "g4dn.xlarge") {
		faulty := rig.With(member, oneOf(b.dice, tagNoGPU, tagLostGPU), "yes")
		b.Add(fakeec2.Instance{
			Zone:     b.EC2.Zones()[0],
			Type:     "g4dn.xlarge",
			Template: fakeec2.TemplateName,
			Tags:     faulty,
		})
	}
	b.Run(rig.System("agent", 100, 200))
	b.Submit(rig.VolumePlugin())
	b.registerVolumes()

	if b.chance(40) && !slices.Contains(b.types, "g4dn.xlarge") {
		b.SubmitRejected(rig.Batch("rejected", b.between(1, 2), 200, 9000))
	}
	update := b.prepareUpdate()
	b.queueFeatures()
	update()
	b.queueOddWork()
	return b
}

func (b backlog) equipByType(i fakeec2.Instance, spec *rig.NodeSpec) {
	dice{rand.New(rand.NewPCG(uint64(b.seed), 2))}.equip(spec)
	equipped := spec.Edit
	spec.Edit = func(rig.Body) {}
	rig.SizeByType(i, spec)
	addGPU := spec.Edit
	spec.ID = fmt.Sprintf("%08x-0000-4000-8000-000000000000", crc32.ChecksumIEEE([]byte(i.ID)))
	spec.Edit = func(node rig.Body) {
		equipped(node)
		has := node.At("NodeResources")
		delete(has, "Devices")
		if i.Tags[tagNoGPU] == "" {
			addGPU(node)
		}
		if i.Tags[tagLostGPU] != "" {
			has["Devices"] = []rig.Body{
				{
					"Vendor":    "nvidia",
					"Type":      "gpu",
					"Name":      "Tesla T4",
					"Instances": []rig.Body{{"ID": "gpu0", "Healthy": false}},
				},
			}
		}
		node.At("CSINodePlugins", "ebs")["Healthy"] = i.Tags[tagNoPlugin] == ""
	}
}

func (b backlog) queueFeatures() {
	for i := range featuresPerSeed {
		f := features[(b.seed*featuresPerSeed+i)%len(features)]
		if f.since == "" || b.AtLeast(f.since) {
			job := b.draft(strings.ReplaceAll(f.name, " ", "-"), 512, 2048, 3000, 5000)
			f.add(job)
			b.Submit(job.Job)
		}
	}
}

// prepareUpdate runs a service, in half of the seeds. The function that it returns updates the service so that it
// needs a larger node, with a canary or without.
func (b backlog) prepareUpdate() (update func()) {
	if !b.chance(50) {
		return func() {}
	}
	job := rig.Service("updated", 1, 100, 256)
	canaries := b.IntN(2)
	if canaries == 0 {
		// All nodes have the same rack.
		job.Constrain(api.NewConstraint("${meta.rack}", api.ConstraintDistinctProperty, ""))
	}
	b.Run(job)
	return func() {
		job.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(9000)
		b.Update(job, canaries)
	}
}

func (b backlog) queueOddWork() {
	b.Submit(rig.Batch("large", b.between(1, 3), 1000, 12_000))
	b.Submit(rig.Batch("too-large", 1, 100, 100_000))
	switch {
	case slices.Contains(b.types, "g4dn.xlarge"):
		job := rig.Batch("train", b.between(1, 3), 500, 2048)
		job.TaskGroups[0].Tasks[0].Resources.Devices = []*api.RequestedDevice{{Name: "nvidia/gpu"}}
		b.Submit(job)
	case slices.Contains(b.types, "m5d.xlarge"):
		job := rig.Batch("sort", b.between(1, 2), 500, 2048)
		job.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{SizeMB: new(90_000)}
		b.Submit(job)
	}
	if b.chance(50) {
		parent := rig.Batch("dispatched", 1, 200, 1500)
		b.Parameterize(parent)
		b.Race(parent, b.between(3, 8))
	}
}

// waitPlaced makes the scheduler try every job on the new nodes. The scheduler would do so by itself, but the API
// does not show when it has.
func (s *scenario) waitPlaced() {
	s.EC2.Settle()
	jobs, _, err := s.API.Jobs().List(&api.QueryOptions{Namespace: api.AllNamespacesNamespace})
	require.NoError(s.t, err)
	for _, job := range jobs {
		if job.ParameterizedJob {
			continue
		}
		_, _, err := s.API.Jobs().ForceEvaluate(job.ID, &api.WriteOptions{Namespace: job.Namespace})
		require.NoError(s.t, err)
	}
	s.WaitIdle()
}
