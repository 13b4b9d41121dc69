package fit

import (
	"cmp"
	"hash/fnv"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// host is a node, and what it holds or is expected to.
type host struct {
	*nomad.Node
	occupancy
	// size and maxAllocs are copies of the node's. A search reads them for every
	// host, and on a large cluster each look at a node misses the CPU's cache.
	size      nomad.Resources
	maxAllocs int
	// shape and serial are set for a node that does not exist yet.
	shape  *Shape
	serial string
	// own are the host's allocations that need a place if it goes. Room.movers fills it on first use.
	own []*mover
	// passedFixed is the last index whose fixed rules the host passed, so that they need not be tested again.
	passedFixed *index
	// before is the occupancy from before the running trial changed the host. It is nil for an untouched host.
	before *occupancy
}

// occupancy is the part of a host that a trial can change. Its slices only
// grow, so a copy of it is a snapshot.
type occupancy struct {
	// open is true while the host takes work.
	open bool
	// removed is true once a removal has taken the host's work off it.
	removed bool
	free    nomad.Resources
	// allocs hold the host's resources. Each incoming mover has a placeholder among them.
	allocs   []*nomad.Alloc
	incoming []*mover
	// jobs is a Bloom filter of the allocations' jobs. It spares most scans of allocs.
	jobs uint64
}

// newHosts returns empty hosts in an order that is as good as random, and that
// depends on the nodes' IDs alone. They lie in memory in that order too.
func newHosts(nodes []*nomad.Node) []*host {
	type ranked struct {
		rank uint64
		node *nomad.Node
	}
	order := make([]ranked, len(nodes))
	for i, n := range nodes {
		order[i] = ranked{hash(n.ID), n}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Compare(a.node.ID, b.node.ID)
	})
	all := make([]host, len(nodes))
	hosts := make([]*host, len(nodes))
	for i, r := range order {
		all[i] = emptyHost(r.node)
		hosts[i] = &all[i]
	}
	return hosts
}

func emptyHost(n *nomad.Node) host {
	return host{
		Node:      n,
		size:      n.Allocatable,
		maxAllocs: n.MaxAllocs,
		occupancy: occupancy{open: n.TakesWork() && n.Unread == "", free: n.Allocatable},
	}
}

// hold takes an allocation's resources from the host.
func (h *host) hold(a *nomad.Alloc) {
	h.allocs = append(h.allocs, a)
	h.free = h.free.Minus(a.Uses)
	h.jobs |= jobBits(a.Group.Job)
}

// jobBits returns the two bits that stand for a job in occupancy.jobs.
func jobBits(id nomad.JobID) uint64 {
	h := hash(id.Name)
	return 1<<(h%64) | 1<<(h/64%64)
}

// freeCores returns the reservable cores that no allocation has claimed.
func (h *host) freeCores() []int {
	return slices.DeleteFunc(slices.Clone(h.Cores), func(id int) bool {
		return slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool { return slices.Contains(a.Cores, id) })
	})
}

// hash stands in for the scheduler's randomness.
func hash(s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s))
	return mix(h.Sum64())
}

// mix scatters numbers that are close together.
func mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}
