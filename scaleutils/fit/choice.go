package fit

import (
	"math"
	"math/bits"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	// minCompared is how many nodes Nomad compares for batch work, and the fewest for a service.
	minCompared = 2
	// maxCompared caps the nodes that one placement compares. Nomad's number
	// grows with the cluster, but the best of eight is much like the best of more.
	maxCompared = 8
	// maxSkips is how many nodes without a positive score Nomad looks past.
	maxSkips = 3
)

// choice picks the best of the first few hosts that fit a mover, as Nomad does.
type choice struct {
	mover   *mover
	jobBits uint64
	// spread is true if the scheduler prefers empty nodes to full ones.
	spread bool
	// toCompare is how many more hosts the choice looks at.
	toCompare int
	// skipsLeft is how many more hosts without a positive score do not count towards toCompare.
	skipsLeft int
	best      *host
	bestScore float64
}

func newChoice(r *Room, m *mover) choice {
	c := choice{
		mover:     m,
		jobBits:   jobBits(m.job.ID),
		spread:    r.work.Spread,
		toCompare: minCompared,
		skipsLeft: maxSkips,
	}
	switch {
	case m.group.HasAffinityOrSpread:
		// Affinities and spread blocks outweigh the score and could favour any node, so the first host will do.
		c.toCompare = 1
		c.skipsLeft = 0
	case m.job.Type != nomad.Batch:
		// For a service, Nomad compares log2 of the number of nodes, rounded up.
		log2 := bits.Len(uint(max(r.open, 1) - 1))
		c.toCompare = min(max(minCompared, log2), maxCompared)
	}
	return c
}

func (c *choice) made() bool { return c.toCompare == 0 }

// consider offers a host that fits. It does nothing once the choice is made.
func (c *choice) consider(h *host) {
	if c.made() {
		return
	}
	score := c.score(h)
	if c.best == nil || score > c.bestScore {
		c.best, c.bestScore = h, score
	}
	if score <= 0 && c.skipsLeft > 0 {
		c.skipsLeft--
	} else {
		c.toCompare--
	}
}

// score follows Nomad's formula. It says how full the host would be, or how empty if the scheduler spreads.
// If the host runs allocations of the same task group already, the score is averaged with a penalty for them.
func (c *choice) score(h *host) float64 {
	m := c.mover
	left := m.gap(h, h.free).Minus(m.size)
	weight := func(free, all int) float64 {
		return math.Exp(math.Ln10 * float64(free) / float64(max(all, 1)))
	}
	total := weight(left.CPU, h.size.CPU) + weight(left.MemoryMB, h.size.MemoryMB)
	score := 20 - total
	if c.spread {
		score = total - 2
	}
	score = min(max(score, 0), 18) / 18
	if h.jobs&c.jobBits != c.jobBits {
		return score // The host runs nothing of this job.
	}
	peers := lo.CountBy(h.allocs, func(a *nomad.Alloc) bool { return inScope(a, m.alloc.Group) })
	if peers == 0 {
		return score
	}
	penalty := float64(peers+1) / float64(max(m.group.Count, 1))
	return (score - penalty) / 2
}
