package plan

import (
	"cmp"
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// handOver drains each old node whose successor has joined, and removes the
// successors that are of no use.
func handOver(l *ledger) {
	hold := holdOnRollout(l)
	for _, m := range l.pool.Members {
		old := m.Slot.Current
		if m == old || !l.untouched(m) {
			continue
		}
		why := whyDiscard(l, m)
		if !why.Set() {
			if l.untouched(old) {
				drainOld(l, m.Slot, hold.on(old))
			}
			continue
		}
		discard(l, m, why)
		if m == m.Slot.Successor && l.untouched(old) && old.Trigger.Set() {
			l.passOver(old, reason.Replacing.Note("its successor %s is of no use, and has to go first", m.ID()))
		}
	}
}

// whyDiscard says why m, which was launched to replace its slot's current instance, should go.
// The first case that applies decides, and an empty case keeps m.
func whyDiscard(l *ledger, m *roster.Member) reason.Note {
	old := m.Slot.Current
	triggerUnknown := l.pool.DriftUnknown(m.Slot) || l.pool.NoticesUnread && !old.Trigger.Set()
	failure, _ := l.pool.FailedZones.Of(m.Zone())
	switch {
	case m.CutOff && failure.Hold(l.pool.Now).Set():
		// The pool is waiting for m's zone to come back.
	case m.CutOff:
		return reason.PairUndone.Note("it was to replace %s, but %s", old.ID(), failure.Note().Detail)
	case m.State == roster.Broken:
		return reason.SuccessorFailed.Note("it came from version %d to replace %s, but %s",
			m.Instance.Source.Version, old.ID(), m.Condition.Detail)
	case m.JoinedTooEarly() && old.HasVolume() && l.stays(old):
		return reason.SuccessorFailed.Note("it came from version %d to replace %s, "+
			"but started Nomad without its volume; have the image run the boot script",
			m.Instance.Source.Version, old.ID())
	case m != m.Slot.Successor:
		return reason.PairUndone.Note("%s has another successor, %s", old.ID(), m.Slot.Successor.ID())
	case m.Slot.ZoneIsBack() && l.stays(old):
		return reason.PairUndone.Note("%s serves again, now that %s is back", old.ID(), old.Zone())
	case !l.stays(old), triggerUnknown, old.CutOff:
		// The old instance is leaving or may have to, so m may be needed.
	case !old.Trigger.Set() && old.State == roster.Unready && l.pool.Spec.JoinTimeout != 0:
		// The old instance is down. It either serves again or is due for repair within node_join_timeout.
	case !old.Trigger.Set():
		return reason.PairUndone.Note("%s no longer needs replacing", old.ID())
	case awaitsVolumeOnFailedVersion(l.pool, m):
		return reason.PairUndone.Note("it was to replace %s, but %s has failed on a member",
			old.ID(), l.pool.Template.Title())
	case m.Trigger.Reason == reason.Drifted && rolloutStopped(l.pool).Set():
		// The next successor would have the same version.
	case successorIsDue(l, m):
		return reason.PairUndone.Note("it is itself due for replacement (%s)", m.Trigger.Text())
	}
	return reason.Note{}
}

func awaitsVolumeOnFailedVersion(pool *roster.Roster, m *roster.Member) bool {
	return m.AwaitsVolume() && m.Instance.Source == pool.Template.Source && barredFromPolicyVersion(pool, m.Ordinal)
}

// successorIsDue reports whether a successor needs replacing itself, and its old instance can wait for another.
func successorIsDue(l *ledger, successor *roster.Member) bool {
	old := successor.Slot.Current
	if old.Cause().Voluntary && successor.Trigger.Set() && successor.Trigger.Reason != reason.MaxAge {
		return true
	}
	// A dead instance that is kept can stay paired for long, so here the successor's age counts too.
	return old.State == roster.Broken && isKept(l, old) && successor.Cause().Voluntary
}

// discard begins to remove a successor that is of no use, or passes it over.
func discard(l *ledger, m *roster.Member, why reason.Note) {
	heldByOperator := m.State == roster.Held && m.Trigger.Reason != reason.Retired
	if heldByOperator || m.State == roster.Disconnected {
		l.passOver(m, l.step(m).Note)
		return
	}
	hold := l.pool.FailedZones.Hold(l.pool.Now)
	if hold.Set() && m.State == roster.Serving {
		l.passOver(m, hold)
		return
	}
	blocker := l.remove(why, m)
	if blocker.Set() {
		l.passOver(m, blocker)
		separate(l, m, blocker)
	}
}

// separate gives a successor that is kept a slot of its own, if its old instance stays too. The pair
// would otherwise count once for ever, and hold up every other replacement.
func separate(l *ledger, successor *roster.Member, blocker reason.Note) {
	old := successor.Slot.Current
	zoneIsBack := successor.Slot.ZoneIsBack()
	oldStays := zoneIsBack || !old.Trigger.Set() || old.State != roster.Broken && isKept(l, old)
	// The work may have grown while the zone was away, or a deployment may pin it where it is.
	workCannotMove := slices.Contains([]reason.Reason{reason.NoRoom, reason.NoMatch, reason.Deployment}, blocker.Reason)
	needed := zoneIsBack && workCannotMove
	// An instance that is out of service cannot wait for a failed successor that never goes.
	stranded := successor.State == roster.Broken && old.State == roster.Broken
	pairLasts := (oldStays || stranded) && l.stays(old)
	if pairLasts && (needed || isKept(l, successor) || l.pool.Self.Hosts(successor)) {
		takeApart(l, successor)
	}
}

// isKept reports whether m's data, its protection or EC2's termination protection keeps it.
func isKept(l *ledger, m *roster.Member) bool {
	kept := l.propose(m, m.Trigger.Reason).Kept()
	return cmp.Or(kept, l.backoffs.TerminationProtection(m), l.backoffs.RefusedBefore(m)).Set()
}

// drainOld begins to remove a slot's current instance, if its successor is ready to take over.
func drainOld(l *ledger, slot *roster.Slot, hold reason.Note) {
	old, successor := slot.Current, slot.Successor
	switch {
	case old.HasVolume() && (!successor.ReadyForVolume() || l.pool.Unlisted[successor.ID()]):
		l.step(old).Note = reason.Replacing.Note("its successor %s is not ready for its volume yet", successor.ID())
	case !old.HasVolume() && (successor.State != roster.Serving || successor.CutOff):
		l.step(old).Note = reason.Replacing.Note("its successor %s does not take work yet", successor.ID())
	case !old.Trigger.Set():
		// The old instance is not known to be due.
	case old.State == roster.Disconnected && old.Trigger.Reason != reason.Retired:
		l.passOver(old, l.step(old).Note)
	case old.Cause().Voluntary && hold.Set() && !l.backoffs.Resting(old).Set():
		// A node that is backing off is not put on hold, so that the next case discards its successor.
		l.passOver(old, hold)
	default:
		blocker := l.remove(old.Trigger, old)
		if !blocker.Set() {
			return
		}
		l.passOver(old, blocker)
		if !worthKeeping(l, slot, blocker) {
			discard(l, successor, reason.PairUndone.Note("%s cannot be removed (%s)", old.ID(), blocker.Text()))
		}
	}
}

// worthKeeping reports whether a successor stays although its old node cannot go. It stays if the removal is only put
// off, or if the old instance is dead or AWS is taking it. A new successor also stays if the blocker may pass soon: the
// successor may still be starting a driver, or a service may be recovering.
func worthKeeping(l *ledger, slot *roster.Slot, blocker reason.Note) bool {
	starting := l.pool.Within(slot.Successor.Instance.Launched, l.pool.JoinWait())
	unread := l.propose(slot.Current, slot.Current.Trigger.Reason).Unread()
	switch {
	case unread, blocker.Reason.Has(reason.KeepsSuccessor):
		return true
	case slot.Current.Cause().AtOnce, slot.Current.State == roster.Broken:
		return true
	case blocker.Reason == reason.TargetUnhealthy:
		return l.pool.NewToTraffic(slot.Successor)
	}
	return starting && blocker.Reason.Has(reason.MayPassSoon)
}
