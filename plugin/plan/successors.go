package plan

import (
	"cmp"
	"maps"
	"slices"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/zones"
)

// awaitingSuccessor returns the members that are due and have no successor, in
// the order in which they get one. One whose successors fail goes to the back.
func awaitingSuccessor(l *ledger, voluntary bool) []*roster.Member {
	due := l.pool.Where(func(m *roster.Member) bool {
		if !m.Trigger.Set() || m.Cause().Voluntary != voluntary || !m.IsCurrent() {
			return false
		}
		// One extra instance at a time: a failed successor has to be gone first.
		return l.holder(m.Slot) == m && (!m.Slot.Paired() || m.Cause().Forced) && l.step(m).Action != removal.Restore
	})
	slices.SortStableFunc(due, func(a, b *roster.Member) int {
		return cmp.Or(
			roster.TrueFirst(a.Cause().Forced, b.Cause().Forced),
			cmp.Compare(len(l.pool.History.Discarded[a.ID()]), len(l.pool.History.Discarded[b.ID()])),
			roster.TrueFirst(a.Trigger.Reason == reason.Retired, b.Trigger.Reason == reason.Retired),
			// A canary proves the most, and soonest, if it has services and no batch work.
			roster.TrueFirst(!a.Runs(removal.LiveBatch), !b.Runs(removal.LiveBatch)),
			roster.TrueFirst(a.Runs(removal.LiveService), b.Runs(removal.LiveService)),
			a.Instance.Launched.Compare(b.Instance.Launched),
		)
	})
	return due
}

// successorZones returns where m's successor may go: the emptiest zone once m has
// left, with its own first among equals. A zone at its floor keeps its instance.
func successorZones(l *ledger, m *roster.Member) []string {
	own, without := m.Zone(), tallyWithout(l, m)
	if l.pool.Lists(own) && l.tally[own] <= l.pool.Spec.MinPerZone && !m.Cause().Forced {
		return []string{own}
	}
	return slices.SortedStableFunc(slices.Values(l.pool.Zones), func(a, b string) int {
		return cmp.Or(cmp.Compare(without[a], without[b]), roster.TrueFirst(a == own, b == own))
	})
}

func tallyWithout(l *ledger, m *roster.Member) zones.Tally {
	without := maps.Clone(l.tally)
	without[m.Zone()]--
	return without
}

// replace launches a successor for m in one of the zones, if m could be removed once
// that has joined. Otherwise it says why not.
func replace(l *ledger, placer *placement.Placer, m *roster.Member, zones []string, canary bool) reason.Note {
	cause := roster.CauseOf(l.step(m).Due.Reason)
	if !cause.Voluntary {
		placer = placer.ForCapacity()
	}
	if pause := placer.History().SuccessorBackoff(m); pause.Set() && !cause.Forced {
		return pause
	}
	goesAnyway := cause.Forced || !l.stays(m)
	if blocker := cmp.Or(l.backoffs.Protection(m), removal.Propose(l.setting(m), m, cause.Reason).Blocker()); blocker.Set() && !goesAnyway {
		return blocker
	}
	request := placement.Request{Zones: zones, Tally: tallyWithout(l, m), Urgent: !cause.Voluntary, Bounded: true, Replaces: m.ID()}
	launch, obstacle := placer.Place(request)
	if launch == nil {
		return obstacle.Note
	}
	if !goesAnyway {
		noRoom := l.reserve(m, launch.Zone)
		// Work that is tied to m's zone gets a successor in that zone.
		if request.Zones = []string{m.Zone()}; noRoom.Set() && launch.Zone != m.Zone() && slices.Contains(zones, m.Zone()) {
			if launch, _ = placer.Place(request); launch != nil {
				noRoom = l.reserve(m, launch.Zone)
			}
		}
		if noRoom.Set() {
			return noRoom
		}
	}
	l.launchSuccessor(m, *launch, canary)
	return reason.Note{}
}
