package fit

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

const (
	// maxCompared caps the nodes that one placement compares. Nomad's number
	// grows with the cluster, but the best of eight is much like the best of more.
	maxCompared = 8
	// maxComparedSteered is the same for work with affinities or spread blocks.
	maxComparedSteered = 32
	// maxPassedOver is how many nodes with no positive score Nomad looks past.
	maxPassedOver = 3
)

// placeAll places every mover, or stops at the first that has no place.
func (r *Room) placeAll(movers []*mover) *Obstacle {
	slices.SortFunc(movers, largestFirst)
	for _, m := range movers {
		if !r.place(m) {
			return r.explain(m)
		}
	}
	return nil
}

// placeWhatFits places the movers for good, and leaves out those with no place.
func (r *Room) placeWhatFits(movers []*mover) {
	slices.SortFunc(movers, largestFirst)
	for _, m := range movers {
		r.place(m)
		r.trial.commit()
	}
}

func largestFirst(a, b *mover) int {
	return cmp.Or(
		cmp.Compare(b.size.MemoryMB, a.size.MemoryMB),
		cmp.Compare(b.size.CPU, a.size.CPU),
		cmp.Compare(a.alloc.ID, b.alloc.ID),
	)
}

// place takes a mover from where it is, and puts it where Nomad might.
func (r *Room) place(m *mover) bool {
	r.relocate(m, nil)
	h := r.choose(m)
	if h == nil {
		return false
	}
	standIn := &nomad.Alloc{Name: m.alloc.Name, Group: m.alloc.Group, Uses: m.size.Plus(m.coreSpeed(h))}
	if m.cores > 0 {
		standIn.Cores = h.freeCores()[:m.cores]
	}
	standIn.Ports, _ = h.assignPorts(m.group.Ports, m.seed)
	standIn.Devices, _ = h.assignDevices(m.devices)

	r.trial.touch(h)
	h.hold(standIn)
	h.guests = append(h.guests, m)
	r.relocate(m, h)
	return true
}

func (r *Room) relocate(m *mover, to *host) {
	from := m.at
	m.moveTo(to)
	r.trial.onRollBack(func() { m.moveTo(from) })
}

func (m *mover) moveTo(to *host) {
	for _, limit := range m.limits {
		limit.add(m.at, -1)
		limit.add(to, 1)
	}
	m.at = to
}

// choose returns the best of the first few hosts that fit, or nil.
func (r *Room) choose(m *mover) *host {
	var best *host
	bestScore := math.Inf(-1)
	left, passes := r.compared(m), maxPassedOver
	r.search(m.demand, m.seed, m.size.Within, func(h *host) bool {
		if m.keptOff(h) != nil {
			return true
		}
		score := r.score(m, h)
		if score > bestScore {
			best, bestScore = h, score
		}
		if score <= 0 && passes > 0 {
			passes--
		} else {
			left--
		}
		return left > 0
	})
	return best
}

// compared returns how many of the hosts that fit are compared.
func (r *Room) compared(m *mover) int {
	switch {
	case m.group.Steered:
		return maxComparedSteered
	case m.job.Type == nomad.Batch:
		return 2
	}
	return min(max(2, bits.Len(uint(max(len(r.targets), 1)-1))), maxCompared)
}

// score is Nomad's: how full the host would be, or how empty, averaged with a
// penalty for each allocation of the same group that is there already.
func (r *Room) score(m *mover, h *host) float64 {
	left := m.gap(h, h.free).Minus(m.size)
	weight := func(free, all int) float64 { return math.Exp(math.Ln10 * float64(free) / float64(max(all, 1))) }
	total := weight(left.CPU, h.Allocatable.CPU) + weight(left.MemoryMB, h.Allocatable.MemoryMB)
	score := 20 - total
	if r.work.Spread {
		score = total - 2
	}
	score = min(max(score, 0), 18) / 18
	if peers := h.count(func(a *nomad.Alloc) bool { return inScope(a, m.alloc.Group) }); peers > 0 {
		return (score - float64(peers+1)/float64(max(m.group.Count, 1))) / 2
	}
	return score
}
