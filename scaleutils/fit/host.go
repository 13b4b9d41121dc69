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
	twin bool
	// rank is the host's place in the shuffled order.
	rank uint64
	// own are its own allocations that need a place if it goes, once asked for.
	own []*mover
	// suits is the last index whose fixed rules it was found to pass.
	suits *index
	// before is its occupancy when the running trial first touched it, or nil.
	before *occupancy
}

// occupancy is the part of a host that a trial can change. Its slices only
// grow, so a copy of it is a snapshot.
type occupancy struct {
	// open is true while the host takes work.
	open, removed bool
	free          nomad.Resources
	// allocs hold the host's resources. Each guest has a stand-in among them.
	allocs []*nomad.Alloc
	guests []*mover
	// jobs has the jobBit of each allocation, which spares most looks through them.
	jobs uint64
}

// newHosts returns empty hosts in an order that is as good as random, and that
// depends on the nodes' IDs alone.
func newHosts(nodes []*nomad.Node) []*host {
	hosts := make([]*host, len(nodes))
	for i, n := range nodes {
		hosts[i] = &host{Node: n, rank: hash(n.ID), occupancy: occupancy{open: n.TakesWork(), free: n.Allocatable}}
	}
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.ID, b.ID)) })
	return hosts
}

func (h *host) hold(a *nomad.Alloc) {
	h.allocs = append(h.allocs, a)
	h.free = h.free.Minus(a.Uses)
	h.jobs |= jobBit(a.Group.Job)
}

func jobBit(id nomad.JobID) uint64 { return 1 << (hash(id.Name) % 64) }

// count returns the number of allocations on the host that match.
func (h *host) count(match func(*nomad.Alloc) bool) int {
	n := 0
	for _, a := range h.allocs {
		if match(a) {
			n++
		}
	}
	return n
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

// trial records changes to the room until they are committed or rolled back.
type trial struct {
	touched []*host
	undo    []func()
}

// touch must precede any change to a host.
func (t *trial) touch(h *host) {
	if h.before == nil {
		h.before = new(h.occupancy)
		t.touched = append(t.touched, h)
	}
}

func (t *trial) onRollBack(undo func()) { t.undo = append(t.undo, undo) }

func (t *trial) rollBack() {
	for _, h := range t.touched {
		h.occupancy = *h.before
	}
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
	t.commit()
}

func (t *trial) commit() {
	for _, h := range t.touched {
		h.before = nil
	}
	t.touched, t.undo = t.touched[:0], t.undo[:0]
}
