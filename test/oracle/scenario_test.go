package oracle

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	otherNamespace = "other"
	// featuresPerSeed lets any three seeds in a row try every feature.
	featuresPerSeed = 13
)

// scenario is one seed's cluster. The seed fixes its nodes and jobs, but not
// where the scheduler puts them.
type scenario struct {
	*rig.World
	dice
	t    *testing.T
	view *cluster.View
	// freeMB is the memory that no job has asked for yet, out of totalMB.
	freeMB, totalMB int
	// features names the features of the jobs that found a place.
	features []string
	// floors are the fewest allocations that each service may have running.
	floors map[string]int
	// unsettled are the jobs whose latest version has not succeeded.
	unsettled []string
}

// newScenario builds a pool of 12 to 24 nodes, with up to two more that are not
// the plugin's, and fills 30% to 65% of their memory.
func newScenario(t *testing.T, seed int) *scenario {
	t.Helper()
	s := &scenario{t: t, floors: map[string]int{}, dice: dice{rand.New(rand.NewPCG(uint64(seed), 0))}}
	// Work starts out spread, so that few nodes are empty.
	s.World = rig.NewWorld(t, rig.WorldOptions{
		Nomad:           rig.NomadOptions{Algorithm: api.SchedulerAlgorithmSpread},
		Node:            func(_ fakeec2.Instance, spec *rig.NodeSpec) { s.equip(spec) },
		DrainOnShutdown: seed%4 == 1,
	})
	var err error
	s.view, err = cluster.New(api.Config{Address: s.Addr}, nil)
	require.NoError(t, err)

	clients := s.Populate(s.between(4, 8), s.between(4, 8), s.between(4, 8))
	for range s.IntN(3) {
		spec := rig.NodeSpec{Pool: oneOf(s.dice, "default", "other")}
		s.equip(&spec)
		clients = append(clients, s.Play(spec))
	}
	for _, c := range clients {
		s.totalMB += c.MemoryMB
	}
	s.freeMB = s.totalMB
	_, err = s.API.Namespaces().Register(&api.Namespace{Name: otherNamespace}, nil)
	require.NoError(t, err)
	s.registerVolumes()
	s.addWork(seed)
	s.unsettle(seed)

	algorithm := oneOf(
		s.dice,
		api.SchedulerAlgorithmBinpack,
		api.SchedulerAlgorithmBinpack,
		api.SchedulerAlgorithmSpread,
	)
	_, _, err = s.API.Operator().SchedulerSetConfiguration(&api.SchedulerConfiguration{
		SchedulerAlgorithm:            algorithm,
		MemoryOversubscriptionEnabled: true,
		PreemptionConfig:              api.PreemptionConfig{SystemSchedulerEnabled: true},
	}, nil)
	require.NoError(t, err)
	return s
}

func (s *scenario) registerVolumes() {
	var request api.CSIVolumeRegisterRequest
	for i := range 3 {
		id := fmt.Sprintf("disk[%d]", i)
		request.Volumes = append(request.Volumes, &api.CSIVolume{
			ID: id, Name: id, ExternalID: id, PluginID: "ebs",
			RequestedCapabilities: []*api.CSIVolumeCapability{
				{AccessMode: "single-node-writer", AttachmentMode: "file-system"},
			},
			RequestedTopologies: &api.CSITopologyRequest{
				Required: []*api.CSITopology{{Segments: map[string]string{"zone": oneOf(s.dice, s.EC2.Zones()...)}}},
			},
		})
	}
	_, err := s.API.Raw().Write("/v1/volume/csi/disk", request, nil, nil)
	require.NoError(s.t, err)
}

func (s *scenario) addWork(seed int) {
	if s.chance(70) {
		s.Submit(rig.System("agent", 100, 200))
	}
	for i := range featuresPerSeed {
		f := features[(seed*featuresPerSeed+i)%len(features)]
		if f.since != "" && !s.AtLeast(f.since) {
			continue
		}
		job := s.draft(strings.ReplaceAll(f.name, " ", "-"), 256, 512, 1024, 2048)
		f.add(job)
		if s.keepIfPlaced(job.Job) {
			s.features = append(s.features, f.name)
		}
	}
	leaveMB := s.totalMB * s.between(35, 70) / 100
	for i := 0; s.freeMB > leaveMB && i < 30; i++ {
		s.keepIfPlaced(s.draft(fmt.Sprint("plain", i), 256, 700, 1024, 1500, 2048, 3000, 5000).Job)
	}
	if s.chance(25) {
		s.keepIfPlaced(rig.Batch("batch", 1, 200, 512))
	}
	if s.chance(25) {
		s.Submit(rig.Service("too-large", 1, 100, 100_000))
	}
	s.waitStarted()
}

func (s *scenario) waitStarted() {
	rig.Wait(s.t, "the work to start", func() bool {
		return len(s.Allocs(rig.Wanted)) == len(s.Allocs(rig.Wanted, rig.Running))
	})
}

func (s *scenario) draft(id string, memoriesMB ...int) draft {
	memoryMB := oneOf(s.dice, memoriesMB...)
	job := rig.Service(id, s.between(1, 6), max(50, memoryMB*s.between(10, 70)/100), memoryMB)
	group := job.TaskGroups[0]
	group.Migrate.MaxParallel = new(oneOf(s.dice, 1, 1, 3))
	return draft{s.dice, job, group, group.Tasks[0]}
}

// keepIfPlaced runs a job, and takes it away again unless all of it has a place.
func (s *scenario) keepIfPlaced(job *api.Job) bool {
	s.Submit(job)
	count := 0
	for _, group := range job.TaskGroups {
		count += *group.Count
	}
	if len(s.Allocs(rig.OfJob(*job.ID))) == count {
		s.freeMB -= count * *job.TaskGroups[0].Tasks[0].Resources.MemoryMB
		for _, group := range job.TaskGroups {
			if group.Migrate != nil {
				s.floors[*job.ID] += max(*group.Count-lo.FromPtrOr(group.Migrate.MaxParallel, 1), 0)
			}
		}
		return true
	}
	job.Canonicalize()
	_, _, err := s.API.Jobs().Deregister(*job.ID, false, &api.WriteOptions{Namespace: *job.Namespace})
	require.NoError(s.t, err)
	rig.Wait(s.t, *job.ID+" to stop", func() bool { return len(s.Allocs(rig.OfJob(*job.ID), rig.Wanted)) == 0 })
	return false
}
