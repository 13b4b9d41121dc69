package fit

import (
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// mover is an allocation that needs a place.
type mover struct {
	*demand
	alloc *nomad.Alloc
	// size is what the allocation asks for, without the MHz of any reserved cores.
	size nomad.Resources
	// home is the host where the allocation runs now. It is nil for queued and spare allocations.
	home *host
	// at is the host where the allocation runs or is expected to. It is nil while the allocation has no place.
	at *host
	// scarce is true if few hosts had room when the mover was placed.
	scarce bool
	// spare is true if the mover only stands for room that spare_for keeps.
	spare bool
	// seed stands in for the scheduler's random choices.
	seed uint64
	// hold is why Nomad would leave a queued allocation waiting.
	hold Hold
	// replaces is the old allocation that stops once this queued one has a place, or is nil.
	replaces *nomad.Alloc
}

// newMover returns nil if the allocation's job or task group is gone.
func (r *Room) newMover(a *nomad.Alloc, home *host) *mover {
	d := r.demandOf(a)
	if d == nil {
		return nil
	}
	// During a deployment with canaries, an allocation moves at its old size.
	size := nomad.Resources{
		CPU:      d.asks.CPU,
		MemoryMB: max(d.asks.MemoryMB, a.Uses.MemoryMB),
		DiskMB:   max(d.asks.DiskMB, a.Uses.DiskMB),
	}
	if len(a.Cores) == 0 && d.cores == 0 {
		size.CPU = max(size.CPU, a.Uses.CPU)
	}
	return &mover{demand: d, alloc: a, size: size, home: home, at: home, seed: hash(a.ID)}
}

// movers returns those of a host's own allocations that are still on it, and
// would need a place if it were drained.
func (r *Room) movers(h *host, t Terms) []*mover {
	if h.Status == nomad.NodeDown {
		return nil
	}
	if h.own == nil {
		for _, a := range h.allocs {
			// An allocation with a Next has been replaced already.
			if !isMovable(a) || a.Next != "" {
				continue
			}
			m := r.newMover(a, h)
			if m != nil {
				h.own = append(h.own, m)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(h.own), func(m *mover) bool {
		placedElsewhere := m.at != h && m.at != nil
		leftToFinish := t.LetBatchFinish && m.alloc.JobType.RunsToCompletion()
		return placedElsewhere || leftToFinish || slices.Contains(t.Abandoned, m.alloc.ID)
	})
}

// isMovable reports whether Nomad would look for another node if the allocation had to leave its own.
// It is false for system work, and for a placeholder, which has no node.
func isMovable(a *nomad.Alloc) bool {
	return a.Node != "" && a.Wanted() && !a.JobType.PerNode()
}

// fits reports whether the host has room for the mover and passes its rules. It ignores the rules of separation.
func (m *mover) fits(h *host) bool {
	return m.size.Within(m.gap(h, h.free)) && m.firstFailed(h) < 0
}

// canGoTo reports whether the mover could be placed on the host now.
func (m *mover) canGoTo(h *host) bool {
	return m.unmovable == nil && m.fits(h) && m.excludedBy(h) == nil
}
