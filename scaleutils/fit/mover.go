package fit

import (
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// mover is an allocation that needs a place.
type mover struct {
	*demand
	alloc *nomad.Alloc
	// size is what it asks for, apart from the speed of any reserved cores.
	size nomad.Resources
	// home is where it runs, and at is where it runs or is expected to. Each is
	// nil for no place.
	home, at *host
	// scarce is true when few hosts had room for it.
	scarce bool
	// spare is true if it only stands for room that is kept.
	spare bool
	seed  uint64
	// hold and replaces are for queued work. It replaces an allocation that stops once it has a place, if any.
	hold     Hold
	replaces *nomad.Alloc
}

func (r *Room) newMover(a *nomad.Alloc, home *host) *mover {
	d := r.demandOf(a)
	if d == nil {
		return nil
	}
	// During a deployment with canaries, an allocation moves at its old size.
	size := nomad.Resources{CPU: d.asks.CPU, MemoryMB: max(d.asks.MemoryMB, a.Uses.MemoryMB), DiskMB: max(d.asks.DiskMB, a.Uses.DiskMB)}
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
			// A placeholder has no node. One with a Next has been replaced already.
			if a.Node == "" || !a.Wanted() || a.JobType.PerNode() || a.Next != "" {
				continue
			}
			if m := r.newMover(a, h); m != nil {
				h.own = append(h.own, m)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(h.own), func(m *mover) bool {
		return m.at != h && m.at != nil || t.LetBatchFinish && m.alloc.JobType.RunsToCompletion() || slices.Contains(t.Abandoned, m.alloc.ID)
	})
}
