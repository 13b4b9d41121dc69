package fakeec2

import "slices"

// reservations are the open capacity reservations, with one entry for each instance that they have room for.
type reservations struct{ unused []Where }

// Reserve adds an open capacity reservation for some on-demand instances.
func (s *Server) Reserve(zone, instanceType string, count int) {
	defer s.lock()()
	s.unused = append(s.unused, slices.Repeat([]Where{{Zone: zone, Type: instanceType, Market: OnDemand}}, count)...)
}

// useReservations takes room for at most that many instances of an offer, and returns for how many it found some.
func (r *reservations) useReservations(offer Where, wanted int) (found int) {
	r.unused = slices.DeleteFunc(r.unused, func(reserved Where) bool {
		used := found < wanted && reserved.covers(offer)
		if used {
			found++
		}
		return used
	})
	return found
}
