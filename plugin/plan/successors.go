package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
)

// awaitingSuccessor returns the members that are due and have no successor, in
// the order in which they get one. One whose successors fail goes to the back.
func awaitingSuccessor(l *ledger, voluntary bool) []*roster.Member {
	due := l.pool.Where(func(m *roster.Member) bool {
		if !m.Cause().NeedsSuccessor || m.Cause().Voluntary != voluntary || !m.IsCurrent() {
			return false
		}
		// One extra instance at a time: a failed successor has to be gone first.
		mayLaunch := !m.Slot.Paired() || m.Cause().Forced || !voluntary && lostWithItsZone(l, m.Slot.Successor)
		return l.holder(m.Slot) == m && mayLaunch && l.step(m).Action != removal.Restore
	})
	slices.SortStableFunc(due, func(a, b *roster.Member) int {
		return cmp.Or(
			roster.TrueFirst(a.Cause().Forced, b.Cause().Forced),
			cmp.Compare(len(l.pool.History.Discarded[a.ID()]), len(l.pool.History.Discarded[b.ID()])),
			roster.TrueFirst(a.Trigger.Reason == reason.Retired, b.Trigger.Reason == reason.Retired),
			cmp.Compare(lo.FromPtr(a.Ordinal).Number, lo.FromPtr(b.Ordinal).Number),
			// A canary proves the most, and soonest, if it has services and no batch work.
			roster.TrueFirst(!a.Runs(removal.LiveBatch), !b.Runs(removal.LiveBatch)),
			roster.TrueFirst(a.Runs(removal.LiveService), b.Runs(removal.LiveService)),
			a.Instance.Launched.Compare(b.Instance.Launched),
		)
	})
	return due
}

func lostWithItsZone(l *ledger, m *roster.Member) bool {
	failure, _ := l.pool.FailedZones.Of(m.Zone())
	return m.CutOff && failure.Confirmed
}

// successorZones returns where m's successor may go, in order: the emptiest zone once m has left comes first, and m's
// own zone wins a tie. In a zone at min_per_zone the successor must stay there, unless m has to go at once.
func successorZones(l *ledger, m *roster.Member) []string {
	own := m.Zone()
	without := l.without(m).Tally
	if l.pool.HasZone(own) && l.tally[own] <= l.pool.Spec.MinPerZone && !m.Cause().AtOnce {
		return []string{own}
	}
	return slices.SortedStableFunc(slices.Values(l.pool.Zones), func(a, b string) int {
		return cmp.Or(cmp.Compare(without[a], without[b]), roster.TrueFirst(a == own, b == own))
	})
}

// successorIn returns the request for m's successor in any of the zones.
func successorIn(l *ledger, m *roster.Member, zones ...string) placement.Request {
	request := l.without(m)
	request.Zones = zones
	request.AllowsClosedZones = true
	request.Replaces = m.ID()
	return request
}

// replace launches m's successor as the request describes it, if m could be removed once the successor has joined.
// Otherwise it says why not.
func replace(
	l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request, canary bool,
) reason.Note {
	cause := roster.CauseOf(l.step(m).Due.Reason)
	if !cause.Voluntary {
		placer = placer.ForCapacity()
	}
	placer, unread := provenPlacer(l, placer, m.Ordinal)
	if unread.Set() {
		return unread
	}
	pause := placer.History().SuccessorBackoff(m)
	if pause.Set() && !cause.Forced {
		return pause
	}
	goesAnyway := cause.AtOnce || !l.stays(m)
	blocker := l.propose(m, cause.Reason).SuccessorBlocker()
	if blocker.Set() && !goesAnyway {
		return blocker
	}
	request.RetriesRefused = !cause.Voluntary
	if cause.Voluntary && m.Instance.Market == cloud.OnDemand && placer.FillsBase(request, m.Zone()) {
		request.Market = cloud.OnDemand // The replacement can wait, so it does not fall back on spot.
	}
	launch, obstacle := chooseBySize(l, placer, m, request, goesAnyway)
	if launch == nil {
		return obstacle
	}
	l.launchSuccessor(m, *launch, canary)
	return reason.Note{}
}

// chooseBySize tries the sizes that suit m best, before any that the request allows.
func chooseBySize(
	l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request, goesAnyway bool,
) (*cloud.Launch, reason.Note) {
	// The request of a swap names its types already.
	sizeIsOpen := m.Node != nil && roster.CauseOf(l.step(m).Due.Reason).Reason != reason.Consolidate
	if sizeIsOpen && l.pool.Spec.Consolidate && !goesAnyway {
		// A larger successor would only be consolidated again.
		launch, _ := chooseSuccessor(l, placer, m, request.Only(noLarger(l, placer, m)), goesAnyway)
		if launch != nil {
			return launch, reason.Note{}
		}
	}
	if sizeIsOpen && l.pool.Spec.ByPattern() {
		// The cheapest type that matches the pattern would leave the work to crowd onto other nodes.
		launch, _ := chooseSuccessor(l, placer, m, request.Only(hasRoomFor(l, placer, m)), goesAnyway)
		if launch != nil {
			return launch, reason.Note{}
		}
	}
	return chooseSuccessor(l, placer, m, request, goesAnyway)
}

// chooseSuccessor returns a launch within the request that leaves m's work a place, or says why there is none.
func chooseSuccessor(
	l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request, goesAnyway bool,
) (*cloud.Launch, reason.Note) {
	if l.pool.Spec.Stateful() {
		return chooseForOrdinal(l, placer, m, request, goesAnyway)
	}
	launch, obstacle := placer.Place(request)
	checksFit := l.pool.Spec.FitCheck || l.step(m).Due.Reason == reason.Consolidate || guardsSpareRoom(l, m)
	switch {
	case launch == nil || m.Node == nil || !checksFit:
		return launch, obstacle.Note
	case goesAnyway:
		return cmp.Or(largeEnough(l, placer, m, request), launch), reason.Note{}
	default:
		return holdingWork(l, placer, m, request, *launch)
	}
}

// holdingWork returns a launch of only those types with which all of m's work has a place, in
// a zone where there is one. If there is none, it says what is wrong with the first choice.
func holdingWork(
	l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request, first cloud.Launch,
) (*cloud.Launch, reason.Note) {
	misfits := map[cloud.Offer]reason.Note{}
	misfit := func(offer cloud.Offer) reason.Note {
		if !lo.HasKey(misfits, offer) {
			misfits[offer] = l.misfit(m, l.shapes.OfSuccessor(m, first.Source, offer))
		}
		return misfits[offer]
	}
	launch, _ := placer.Place(request.Only(func(offer cloud.Offer) bool { return !misfit(offer).Set() }))
	if launch == nil {
		return nil, misfit(first.Offer())
	}
	l.reserve(m, l.shapes.OfSuccessor(m, launch.Source, launch.Offer()))
	return launch, reason.Note{}
}

// largeEnough returns a launch of those types that have room for as much as m runs, or nil.
// It is for a member that cannot wait until the whole cluster has been read.
func largeEnough(l *ledger, placer *placement.Placer, m *roster.Member, request placement.Request) *cloud.Launch {
	launch, _ := placer.Place(request.Only(hasRoomFor(l, placer, m)))
	return launch
}
