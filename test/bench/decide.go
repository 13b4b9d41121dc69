package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

const (
	decideAllocsPerNode = 10
	// decideRuns is how many runs are made at each size. The run with the median time counts.
	decideRuns = 5
)

// decideTargets runs Go benchmarks of Decide at two sizes, to see how its cost grows.
func decideTargets(t rig.T) []target {
	small := benchmarkDecide(t, 1000)
	large := benchmarkDecide(t, 10_000)
	timeRatio := float64(large.NsPerOp()) / float64(small.NsPerOp())
	memoryRatio := float64(large.AllocedBytesPerOp()) / float64(small.AllocedBytesPerOp())
	return []target{
		atMost("Decide at ten times the size, times the time", timeRatio, 13),
		atMost("Decide at ten times the size, times the memory", memoryRatio, 15),
	}
}

func benchmarkDecide(t rig.T, nodes int) testing.BenchmarkResult {
	policy, _, err := spec.Parse(map[string]string{
		"aws_pool_name":       rig.PoolName,
		"aws_launch_template": "nomad-client",
		"aws_subnet_ids":      "subnet-0000000a,subnet-0000000b,subnet-0000000c",
	})
	if err != nil {
		t.Fatalf("parse the policy: %v", err)
	}
	snapshot := snapshotOf(policy, nodes)
	goal := plan.Goal{Scale: true, Count: nodes - nodes/10}
	decided := plan.Decide(policy, snapshot, goal)
	if decided.After != goal.Count {
		t.Fatalf("Decide goes from %d to %d, not %d: %v %v",
			decided.Count, decided.After, goal.Count, decided.NotReady, decided.Shortfall)
	}
	runs := make([]testing.BenchmarkResult, decideRuns)
	for i := range runs {
		runs[i] = testing.Benchmark(func(b *testing.B) {
			for b.Loop() {
				plan.Decide(policy, snapshot, goal)
			}
		})
	}
	slices.SortFunc(runs, func(a, b testing.BenchmarkResult) int { return cmp.Compare(a.NsPerOp(), b.NsPerOp()) })
	result := runs[decideRuns/2]
	fmt.Printf("Decide, removing %d of %d nodes with %d allocations: %s, %s allocated\n", nodes/10, nodes,
		len(snapshot.Work.Allocs), milliseconds(time.Duration(result.NsPerOp())), size(result.AllocedBytesPerOp()))
	return result
}

// snapshotOf is a pool whose nodes are about two thirds full.
func snapshotOf(policy spec.Spec, nodes int) *roster.Snapshot {
	now := time.Now()
	template := cloud.Template{
		Source:         cloud.Source{Template: "lt-1", Version: 1},
		DefaultVersion: 1,
		LatestVersion:  1,
		Type:           "m5.large",
	}
	s := &roster.Snapshot{Now: now}
	s.Template = template
	s.Work = &nomad.Work{Jobs: map[nomad.JobID]*nomad.Job{}}
	s.Protectors = &nomad.Protectors{}
	for i, id := range policy.Subnets {
		s.Subnets = append(s.Subnets, cloud.Subnet{ID: id, Zone: "zone-" + strconv.Itoa(i)})
	}
	for i := range nodes {
		subnet := s.Subnets[i%len(s.Subnets)]
		ordinal := strconv.Itoa(i)
		node := nodeOf(i)
		s.Nodes = append(s.Nodes, node)
		s.Instances = append(s.Instances, cloud.Instance{
			ID:       node.Attributes[nomad.AttrInstanceID],
			Zone:     subnet.Zone,
			Subnet:   subnet.ID,
			Type:     template.Type,
			Market:   cloud.OnDemand,
			State:    cloud.Running,
			Launched: now.Add(-time.Hour),
			Source:   template.Source,
			Tags: cloud.Tags{
				{Key: cloud.TagPool, Value: policy.Pool}, {Key: cloud.TagNode, Value: node.ID},
				{Key: cloud.TagOrdinal, Value: ordinal}, {Key: cloud.TagName, Value: policy.Pool + "-" + ordinal},
			},
		})
	}
	for i := range nodes * decideAllocsPerNode / allocsPerJob {
		addJob(s, i)
	}
	return s
}

func nodeOf(i int) *nomad.Node {
	return &nomad.Node{
		ID:          fmt.Sprintf("node-%06d", i),
		Datacenter:  rig.Datacenter,
		Pool:        "default",
		CreateIndex: uint64(i),
		Status:      nomad.NodeReady,
		Eligible:    true,
		Attributes:  map[string]string{nomad.AttrInstanceID: fmt.Sprintf("i-%06d", i), "kernel.name": "linux"},
		Capacity: nomad.Capacity{
			Allocatable:  nomad.Resources{CPU: rig.NodeCPU, MemoryMB: rig.NodeMemoryMB, DiskMB: 100_000},
			Drivers:      []string{"docker"},
			NetworkModes: []string{"host"},
		},
	}
}

// addJob puts the nth job on the next run of nodes.
func addJob(s *roster.Snapshot, n int) {
	id := nomad.JobID{Namespace: "default", Name: fmt.Sprintf("service-%d", n)}
	uses := nomad.Resources{CPU: 100 + 50*(n%7), MemoryMB: 256 + 48*(n%11), DiskMB: 300}
	s.Work.Jobs[id] = &nomad.Job{
		ID:          id,
		Type:        nomad.Service,
		Datacenters: []string{"*"},
		NodePool:    "default",
		Constraints: []nomad.Constraint{{Left: "${attr.kernel.name}", Operator: "=", Right: "linux"}},
		Groups: []*nomad.TaskGroup{{
			Name:               "main",
			Count:              allocsPerJob,
			DiskMB:             uses.DiskMB,
			NetworkMode:        "host",
			MigrateMaxParallel: 1,
			Tasks:              []nomad.Task{{Driver: "docker", CPU: uses.CPU, MemoryMB: uses.MemoryMB}},
		}},
	}
	for i := range allocsPerJob {
		serial := len(s.Work.Allocs)
		s.Work.Allocs = append(s.Work.Allocs, &nomad.Alloc{
			ID:      fmt.Sprintf("alloc-%07d", serial),
			Name:    fmt.Sprintf("%s.main[%d]", id.Name, i),
			Node:    s.Nodes[serial%len(s.Nodes)].ID,
			Group:   nomad.TaskGroupID{Job: id, Name: "main"},
			JobType: nomad.Service,
			Status:  nomad.AllocRunning,
			Health:  nomad.Healthy,
			Uses:    uses,
		})
	}
}
