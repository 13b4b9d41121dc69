package fit

import (
	"cmp"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// placeAll places every mover, or stops at the first that needs a place and has none.
func (r *Room) placeAll(movers []*mover, t Terms) *Obstacle {
	slices.SortFunc(movers, largestFirst)
	backlog, placed := slices.Clone(t.Backlog), make([]*mover, 0, len(movers))
	for _, m := range movers {
		switch i := slices.Index(backlog, m.alloc.Group); {
		case r.place(m):
			placed = append(placed, m)
		case m.home == nil && t.Replaced:
		case i >= 0:
			backlog = slices.Delete(backlog, i, i+1)
		default:
			return explain(r, m)
		}
	}
	before := len(r.moved)
	r.moved = append(r.moved, placed...)
	r.trial.onRollBack(func() { r.moved = r.moved[:before] })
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

func largestFirst(a, b *mover) int {
	return cmp.Or(largerFirst(a.size, b.size), cmp.Compare(a.alloc.ID, b.alloc.ID))
}

func largerFirst(a, b nomad.Resources) int {
	return cmp.Or(cmp.Compare(b.MemoryMB, a.MemoryMB), cmp.Compare(b.CPU, a.CPU))
}

// place takes a mover from where it is, and puts it where Nomad might.
func (r *Room) place(m *mover) bool {
	was := *m
	r.trial.onRollBack(func() {
		m.moveTo(was.at)
		m.scarce = was.scarce
	})
	m.moveTo(nil)

	choice, found := newChoice(r, m), 0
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

// occupy takes what the mover needs from a host that has it.
func (m *mover) occupy(h *host) {
	m.reserve(h)
	h.incoming = append(h.incoming, m)
	m.moveTo(h)
}

// reserve returns the placeholder that holds those resources.
func (m *mover) reserve(h *host) *nomad.Alloc {
	placeholder := &nomad.Alloc{ID: m.alloc.ID, Name: m.alloc.Name, Group: m.alloc.Group, Uses: m.size.Plus(m.coreSpeed(h))}
	if m.cores > 0 {
		placeholder.Cores = h.freeCores()[:m.cores]
	}
	placeholder.Ports, _ = h.assignPorts(m.group.Ports, m.seed)
	placeholder.Devices, _ = h.assignDevices(m.devices)
	h.hold(placeholder)
	return placeholder
}

func (m *mover) moveTo(to *host) {
	for _, limit := range m.limits {
		limit.add(m.at, -1)
		limit.add(to, 1)
	}
	m.at = to
}
