package roster

import (
	"cmp"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// SettleTime is how long after its launch a successor counts as new. Until then it
// may lack a driver or a storage plugin, and its replacement may yet be undone.
const SettleTime = 10 * time.Minute

// Slot is one unit of the count. However many instances it has, it counts once, so
// a replacement never moves the count.
type Slot struct {
	Current *Member
	// Successor is the instance that will take over from Current, or nil. If two copies of the plugin each launched
	// one, compareSuccessors picks the better. The other is a spare: it belongs to the slot, and never holds it.
	Successor *Member
}

// Fate is what becomes of a member's share of the count.
type Fate int

// The fates.
const (
	// Stays is for a member that is not being removed.
	Stays Fate = iota
	// Yields is for one that is being replaced. It counts until it has a successor.
	Yields
	// Leaves is for one that is being removed, and no longer counts.
	Leaves
)

// Fate returns the member's fate by its marker. A plan may change it.
func (m *Member) Fate() Fate {
	if m.State != Leaving || m.Terms.Undone != "" {
		return Stays
	}
	return CauseIn(m.Terms).Fate()
}

// Holder returns the member in whose zone the slot counts, or nil if it is being removed.
func (s *Slot) Holder(fate func(*Member) Fate) *Member {
	switch {
	case s.Current.AwaitsHook():
		return nil
	case s.Successor != nil && fate(s.Successor) == Stays && (!s.countsInOldZone() || fate(s.Current) == Leaves):
		return s.Successor
	case fate(s.Current) != Leaves:
		return s.Current
	}
	return nil
}

// countsInOldZone reports whether the slot goes on counting in the old instance's zone, although it has a successor.
func (s *Slot) countsInOldZone() bool {
	return s.Successor.CutOff || s.ZoneIsBack() || s.awaitsUndoing()
}

// awaitsUndoing reports whether the replacement is likely to be undone. The old instance must be up, and not forced
// out. The successor must be held by an operator, or have been launched for a failed zone. Such a pair may last long.
//
// Unlike ZoneIsBack, this also covers an old instance that an operator holds. It covers an old instance that is due as
// well, since its successor may be discarded first.
func (s *Slot) awaitsUndoing() bool {
	old := s.Current
	isUp := (old.State == Serving || old.State == Held) && !old.CutOff
	mayStay := isUp && !old.Cause().Forced
	return mayStay && (s.Successor.State == Held || standsIn(s.Successor))
}

// Paired reports whether the slot has a successor.
func (s *Slot) Paired() bool { return s.Successor != nil }

// Overlaps reports whether the agent's metric sees two nodes for the slot, one of them new.
func (s *Slot) Overlaps(snap *Snapshot) bool {
	return s.hasNewSuccessor(snap) && s.Current.NodeIs(nomad.NodeReady) && s.Successor.NodeIs(nomad.NodeReady)
}

// ChangesZone reports whether a new successor is taking the slot to another zone.
func (s *Slot) ChangesZone(snap *Snapshot) bool {
	return s.hasNewSuccessor(snap) && s.Successor.Zone() != s.Current.Zone()
}

func (s *Slot) hasNewSuccessor(snap *Snapshot) bool {
	return s.Paired() && snap.Within(s.Successor.Instance.Launched, SettleTime)
}

// IsCurrent reports whether the member is neither a successor nor a spare.
func (m *Member) IsCurrent() bool { return m.Slot.Current == m }

// slotsOf gives each member its slot. A successor whose old instance is gone, or is
// itself a successor, has a slot of its own.
func slotsOf(members []*Member) (slots []*Slot) {
	byID := make(map[string]*Member, len(members))
	for _, m := range members {
		byID[m.ID()] = m
		m.Slot = &Slot{Current: m}
	}
	for _, m := range members {
		old := byID[m.Replaces()]
		if old == nil || byID[old.Replaces()] != nil {
			slots = append(slots, m.Slot)
			continue
		}
		m.Slot = old.Slot
		m.Slot.offerSuccessor(m)
	}
	return slots
}

// offerSuccessor makes m the slot's successor, unless the slot has one that is at least as good.
func (s *Slot) offerSuccessor(m *Member) {
	if !s.Paired() || compareSuccessors(m, s.Successor) < 0 {
		s.Successor = m
	}
}

// compareSuccessors sorts the better successor first.
func compareSuccessors(a, b *Member) int {
	return cmp.Or(
		TrueFirst(a.Fate() == Stays, b.Fate() == Stays),
		TrueFirst(!a.CutOff, !b.CutOff),
		TrueFirst(a.State == Serving, b.State == Serving),
		TrueFirst(a.State != Broken, b.State != Broken),
		a.Instance.Launched.Compare(b.Instance.Launched),
	)
}

// TrueFirst compares two conditions for sorting.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Runs reports whether any allocation of the slot's current member, or of its successor, passes a test.
func (s *Slot) Runs(test func(*nomad.Alloc) bool) bool {
	return s.Current.Runs(test) || s.Paired() && s.Successor.Runs(test)
}
