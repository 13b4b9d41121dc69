package fit

import (
	"cmp"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// placeAll places every mover, or stops at the first that needs a place and finds none.
func (r *Room) placeAll(movers []*mover, t Terms) *Obstacle {
	slices.SortFunc(movers, largestFirst)
	backlog := slices.Clone(t.Backlog)
	placed := make([]*mover, 0, len(movers))
	for _, m := range movers {
		if r.place(m) {
			placed = append(placed, m)
			continue
		}
		if m.home == nil && t.Replaced {
			continue // The allocation was queued before the replacement, and may stay queued.
		}
		i := slices.Index(backlog, m.alloc.Group)
		if i < 0 {
			return explain(r, m)
		}
		backlog = slices.Delete(backlog, i, i+1)
	}
	movedBefore := len(r.moved)
	r.moved = append(r.moved, placed...)
	r.trial.onRollBack(func() { r.moved = r.moved[:movedBefore] })
	return nil
}

// placeWhatFits places the movers for good, and leaves those with no place waiting.
func (r *Room) placeWhatFits(movers []*mover) {
	slices.SortFunc(movers, largestFirst)
	for _, m := range movers {
		if !r.place(m) {
			r.waiting = append(r.waiting, m)
		}
		r.trial.commit()
	}
}

// largestFirst orders movers by size, and then by ID.
func largestFirst(a, b *mover) int {
	return cmp.Or(largerFirst(a.size, b.size), cmp.Compare(a.alloc.ID, b.alloc.ID))
}

// largerFirst orders sizes by memory, and then by CPU.
func largerFirst(a, b nomad.Resources) int {
	return cmp.Or(cmp.Compare(b.MemoryMB, a.MemoryMB), cmp.Compare(b.CPU, a.CPU))
}

// place takes a mover from its host, and puts it where Nomad might. It reports whether it found a place.
func (r *Room) place(m *mover) bool {
	was := *m
	r.trial.onRollBack(func() {
		m.moveTo(was.at)
		m.scarce = was.scarce
	})
	m.moveTo(nil)

	choice := newChoice(r, m)
	found := 0
	r.search(m.demand, m.seed, m.size.Within, func(h *host) bool {
		if m.excludedBy(h) == nil {
			choice.consider(h)
			found++
		}
		return found < plenty || !choice.made()
	})
	if choice.best == nil {
		return false
	}
	m.scarce = found < plenty
	r.trial.touch(choice.best)
	m.occupy(choice.best)
	return true
}

// occupy puts the mover on a host that it fits.
func (m *mover) occupy(h *host) {
	m.reserve(h)
	h.incoming = append(h.incoming, m)
	m.moveTo(h)
}

// reserve takes what the mover needs from a host, and returns the placeholder allocation that holds it.
func (m *mover) reserve(h *host) *nomad.Alloc {
	placeholder := &nomad.Alloc{
		ID:    m.alloc.ID,
		Name:  m.alloc.Name,
		Group: m.alloc.Group,
		Uses:  m.size.Plus(m.coreSpeed(h)),
	}
	if m.cores > 0 {
		placeholder.Cores = h.freeCores()[:m.cores]
	}
	placeholder.Ports, _ = h.assignPorts(m.group.Ports, m.seed)
	placeholder.Devices, _ = h.assignDevices(m.devices)
	h.hold(placeholder)
	return placeholder
}

// moveTo records the mover's new host, which may be nil, and updates the tallies. It reserves nothing.
func (m *mover) moveTo(to *host) {
	for _, t := range m.tallies {
		t.add(m.at, -1)
		t.add(to, 1)
	}
	m.at = to
}
