package fakeec2

import "slices"

// reservations are the open capacity reservations, with one entry for each instance that they have room for.
type reservations struct{ unused []Where }

// Reserve adds an open capacity reservation for some on-demand instances.
func (s *Server) Reserve(zone, instanceType string, count int) {
	defer s.lock()()
	room := Where{Zone: zone, Type: instanceType, Market: OnDemand}
	s.unused = append(s.unused, slices.Repeat([]Where{room}, count)...)
}

// useReservations takes reserved room for up to wanted instances of an offer, and returns how many it has room for.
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
