package scaleutils

import (
	"testing"

	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/nomad"
)

func TestAnInstanceIsItsNewestNode(t *testing.T) {
	on := func(instance string, index uint64) *nomad.Node {
		return &nomad.Node{CreateIndex: index, Attributes: map[string]string{nomad.AttrInstanceID: instance}}
	}
	newest := on("i-1", 9)
	onPremises := &nomad.Node{ID: "rack-7"}
	nodes := []*nomad.Node{on("i-1", 3), newest, onPremises, on("i-1", 5)}
	require.Equal(t, map[string]*nomad.Node{"i-1": newest}, NodesByInstance(nodes, nil))
}

func TestEachSelectorOrdersByItsOwnMeasure(t *testing.T) {
	idleAndOld := Candidate{Load: Load{CPU: 0.5, Memory: 0.1}, CreateIndex: 1, Ordinal: 10}
	busyAndNew := Candidate{Load: Load{CPU: 0.1, Memory: 0.6}, CreateIndex: 2, Ordinal: 9}
	for _, selector := range Selectors() {
		require.Equal(t, selector != NewestCreateIndex, selector.Compare(idleAndOld, busyAndNew) < 0, selector)
	}
}

func TestOnlyTheEmptySelectorsObjectToWork(t *testing.T) {
	done := &nomad.Alloc{JobType: nomad.Batch, Status: nomad.AllocComplete}
	system := &nomad.Alloc{JobType: nomad.System, Status: nomad.AllocRunning}
	sysbatch := &nomad.Alloc{JobType: nomad.SysBatch, Status: nomad.AllocRunning}
	allocs := []*nomad.Alloc{done, system, sysbatch}
	require.Nil(t, LeastBusy.Blocker(allocs))
	require.Same(t, system, Empty.Blocker(allocs))
	require.Same(t, sysbatch, EmptyIgnoreSystem.Blocker(allocs))
}

func TestFinishedWorkIsNoLoad(t *testing.T) {
	node := &nomad.Node{Capacity: nomad.Capacity{Allocatable: nomad.Resources{CPU: 1000, MemoryMB: 1000}}}
	uses := nomad.Resources{CPU: 250, MemoryMB: 500}
	allocs := []*nomad.Alloc{
		{Uses: uses, Status: nomad.AllocRunning, Stopping: true},
		{Uses: uses, Status: nomad.AllocFailed},
	}
	require.Equal(t, Load{CPU: 0.25, Memory: 0.5}, LoadOf(node, allocs))
}

func TestTheFilterNamesTheKeyThatANodeMisses(t *testing.T) {
	node := &nomad.Node{Datacenter: "east", Pool: "default"}
	for filter, want := range map[Filter]string{
		{}:                                     "",
		{Class: classless, Datacenter: "east"}: "",
		{Class: "web"}:                         "node_class",
		{Datacenter: "west"}:                   "datacenter",
		{Pool: "gpu"}:                          "node_pool",
	} {
		require.Equal(t, want, filter.Mismatch(node).Key, filter)
	}
}
