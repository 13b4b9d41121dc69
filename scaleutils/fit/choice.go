package fit

import (
	"math"
	"math/bits"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	// maxCompared caps the nodes that one placement compares. Nomad's number
	// grows with the cluster, but the best of eight is much like the best of more.
	maxCompared = 8
	// maxPassedOver is how many nodes with no positive score Nomad looks past.
	maxPassedOver = 3
)

// choice picks the best of the first few hosts that fit a mover, as Nomad does.
type choice struct {
	mover        *mover
	jobBits      uint64
	spread       bool
	left, passes int
	best         *host
	bestScore    float64
}

func newChoice(r *Room, m *mover) choice {
	c := choice{mover: m, jobBits: jobBits(m.job.ID), spread: r.work.Spread, left: 2, passes: maxPassedOver}
	switch {
	case m.group.Steered:
		// Its own preferences outweigh the score, and could be for any node.
		c.left, c.passes = 1, 0
	case m.job.Type != nomad.Batch:
		c.left = min(max(2, bits.Len(uint(max(r.open, 1)-1))), maxCompared)
	}
	return c
}

func (c *choice) made() bool { return c.left == 0 }

// consider offers a host that fits. It does nothing once the choice is made.
func (c *choice) consider(h *host) {
	if c.made() {
		return
	}
	score := c.score(h)
	if c.best == nil || score > c.bestScore {
		c.best, c.bestScore = h, score
	}
	if score <= 0 && c.passes > 0 {
		c.passes--
	} else {
		c.left--
	}
}

// score is how full the host would be, or how empty, averaged with a penalty
// for the allocations of the same group that are there already.
func (c *choice) score(h *host) float64 {
	m := c.mover
	left := m.gap(h, h.free).Minus(m.size)
	weight := func(free, all int) float64 { return math.Exp(math.Ln10 * float64(free) / float64(max(all, 1))) }
	total := weight(left.CPU, h.size.CPU) + weight(left.MemoryMB, h.size.MemoryMB)
	score := 20 - total
	if c.spread {
		score = total - 2
	}
	score = min(max(score, 0), 18) / 18
	if h.jobs&c.jobBits != c.jobBits {
		return score
	}
	if peers := lo.CountBy(h.allocs, func(a *nomad.Alloc) bool { return inScope(a, m.alloc.Group) }); peers > 0 {
		return (score - float64(peers+1)/float64(max(m.group.Count, 1))) / 2
	}
	return score
}
