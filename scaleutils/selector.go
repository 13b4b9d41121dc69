// Package scaleutils says which instance each node is, which nodes the agent's metrics count, and in what
// order scale-in takes nodes. It does no I/O. Of this module, it may import only cloud and scaleutils/nomad.
package scaleutils

import (
	"cmp"

	"aws-ec2/scaleutils/nomad"
)

// Selector orders the nodes that scale-in could take.
type Selector string

// The selectors. All but the last have the meaning that they have in aws-asg.
const (
	LeastBusy         Selector = "least_busy"
	Empty             Selector = "empty"
	EmptyIgnoreSystem Selector = "empty_ignore_system"
	NewestCreateIndex Selector = "newest_create_index"
	OldestCreateIndex Selector = "oldest_create_index"
	HighestOrdinal    Selector = "highest_ordinal"
)

// Selectors lists every selector, the default first.
func Selectors() []Selector {
	return []Selector{LeastBusy, Empty, EmptyIgnoreSystem, NewestCreateIndex, OldestCreateIndex, HighestOrdinal}
}

// Candidate is what a selector knows of a node.
type Candidate struct {
	Load        Load
	CreateIndex uint64
	Ordinal     int
}

// Compare is negative when a should go before b.
func (s Selector) Compare(a, b Candidate) int {
	switch s {
	case NewestCreateIndex:
		return cmp.Compare(b.CreateIndex, a.CreateIndex)
	case OldestCreateIndex:
		return cmp.Compare(a.CreateIndex, b.CreateIndex)
	case HighestOrdinal:
		return cmp.Compare(b.Ordinal, a.Ordinal)
	case LeastBusy, Empty, EmptyIgnoreSystem:
		// These go by load.
	}
	return a.Load.Compare(b.Load)
}

// Blocker returns an allocation that keeps the selector from taking its node at all, or nil.
func (s Selector) Blocker(allocs []*nomad.Alloc) *nomad.Alloc {
	if s != Empty && s != EmptyIgnoreSystem {
		return nil
	}
	for _, a := range allocs {
		if !a.Finished() && (s == Empty || a.JobType != nomad.System) {
			return a
		}
	}
	return nil
}

// Load is the share of a node that is allocated, from 0 to 1.
type Load struct{ CPU, Memory float64 }

// Compare puts the less busy first.
func (l Load) Compare(other Load) int { return cmp.Compare(l.CPU+l.Memory, other.CPU+other.Memory) }

// LoadOf returns the load that a node's allocations put on it.
func LoadOf(node *nomad.Node, allocs []*nomad.Alloc) Load {
	var used nomad.Resources
	for _, a := range allocs {
		if !a.Finished() {
			used = used.Plus(a.Uses)
		}
	}
	share := func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
	return Load{
		CPU:    share(used.CPU, node.Allocatable.CPU),
		Memory: share(used.MemoryMB, node.Allocatable.MemoryMB),
	}
}
