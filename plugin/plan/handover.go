package plan

import (
	"cmp"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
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
		if why := whyDiscard(l, m); why.Set() {
			if discard(l, m, why); m == m.Slot.Successor && l.untouched(old) && old.Trigger.Set() {
				l.passOver(old, reason.Replacing.Note("its successor %s is of no use, and has to go first", m.ID()))
			}
		} else if l.untouched(old) {
			drainOld(l, m.Slot, hold.on(old))
		}
	}
}

// whyDiscard says why a successor or a spare should go.
func whyDiscard(l *ledger, m *roster.Member) reason.Note {
	old := m.Slot.Current
	triggerUnknown := l.pool.DriftUnknown(m.Slot) || l.pool.NoticesUnread && !old.Trigger.Set()
	failure, _ := l.pool.FailedZones.Of(m.Zone())
	switch {
	case m.CutOff && failure.Hold(l.pool.Now).Set():
	case m.CutOff:
		return reason.PairUndone.Note("it was to replace %s, but %s", old.ID(), failure.Note().Detail)
	case m.State == roster.Broken:
		return reason.SuccessorFailed.Note("it came from version %d to replace %s, but %s", m.Instance.Source.Version, old.ID(), m.Condition.Detail)
	case m.JoinedTooEarly() && old.HasVolume() && l.stays(old):
		return reason.SuccessorFailed.Note("it came from version %d to replace %s, but started Nomad without its volume; have the image run the boot script",
			m.Instance.Source.Version, old.ID())
	case m != m.Slot.Successor:
		return reason.PairUndone.Note("%s has another successor, %s", old.ID(), m.Slot.Successor.ID())
	case m.Slot.ZoneIsBack() && l.stays(old):
		return reason.PairUndone.Note("%s serves again, now that %s is back", old.ID(), old.Zone())
	case !l.stays(old), triggerUnknown, old.CutOff:
	case !old.Trigger.Set():
		return reason.PairUndone.Note("%s no longer needs replacing", old.ID())
	case m.AwaitsVolume() && m.Instance.Source == l.pool.Template.Source && barredFromPolicyVersion(l.pool, m.Ordinal):
		return reason.PairUndone.Note("it was to replace %s, but %s has failed on a member", old.ID(), l.pool.Template.Title())
	case m.Trigger.Reason == reason.Drifted && rolloutStopped(l.pool).Set():
		// The next successor would have the same version.
	case old.Cause().Voluntary && m.Trigger.Set() && m.Trigger.Reason != reason.MaxAge,
		// The pair of an instance that is dead and kept can last, and its successor must not age unseen.
		old.State == roster.Broken && isKept(l, old) && m.Cause().Voluntary:
		return reason.PairUndone.Note("it is itself due for replacement (%s)", m.Trigger.Text())
	}
	return reason.Note{}
}

func discard(l *ledger, m *roster.Member, why reason.Note) {
	if m.State == roster.Held && m.Trigger.Reason != reason.Retired || m.State == roster.Disconnected {
		l.passOver(m, l.step(m).Note)
	} else if hold := l.pool.FailedZones.Hold(l.pool.Now); hold.Set() && m.State == roster.Serving {
		l.passOver(m, hold)
	} else if blocker := l.remove(why, m); blocker.Set() {
		l.passOver(m, blocker)
		separate(l, m, blocker)
	}
}

// separate gives a successor that is kept a slot of its own, if its old instance stays too. The pair
// would otherwise count once for ever, and hold up every other replacement.
func separate(l *ledger, successor *roster.Member, blocker reason.Note) {
	old, zoneIsBack := successor.Slot.Current, successor.Slot.ZoneIsBack()
	oldStays := zoneIsBack || !old.Trigger.Set() || old.State != roster.Broken && isKept(l, old)
	// The work may have grown while the zone was away, or a deployment may pin it where it is.
	needed := zoneIsBack && slices.Contains([]reason.Reason{reason.NoRoom, reason.NoMatch, reason.Deployment}, blocker.Reason)
	// An instance that is out of service cannot wait for a failed successor that never goes.
	stranded := successor.State == roster.Broken && old.State == roster.Broken
	if (oldStays || stranded) && l.stays(old) && (needed || isKept(l, successor) || l.pool.Self.Hosts(successor)) {
		l.step(successor).want(cloud.Tag{Key: cloud.TagReplaces, Value: ""})
	}
}

func isKept(l *ledger, m *roster.Member) bool {
	kept := removal.Propose(l.setting(m), m, m.Trigger.Reason).Kept()
	return cmp.Or(kept, l.backoffs.TerminationProtection(m), l.backoffs.RefusedBefore(m)).Set()
}

func drainOld(l *ledger, slot *roster.Slot, hold reason.Note) {
	switch old := slot.Current; {
	case old.HasVolume() && (!slot.Successor.ReadyForVolume() || l.pool.Unlisted[slot.Successor.ID()]):
		l.step(old).Note = reason.Replacing.Note("its successor %s is not ready for its volume yet", slot.Successor.ID())
	case !old.HasVolume() && (slot.Successor.State != roster.Serving || slot.Successor.CutOff):
		l.step(old).Note = reason.Replacing.Note("its successor %s does not take work yet", slot.Successor.ID())
	case !old.Trigger.Set():
	case old.State == roster.Disconnected && old.Trigger.Reason != reason.Retired:
		l.passOver(old, l.step(old).Note)
	case old.Cause().Voluntary && hold.Set() && !l.backoffs.Resting(old).Set():
		// A node that rests is not put on hold, so that its successor is discarded below.
		l.passOver(old, hold)
	default:
		if blocker := l.remove(old.Trigger, old); blocker.Set() {
			if l.passOver(old, blocker); !worthKeeping(l, slot, blocker) {
				discard(l, slot.Successor, reason.PairUndone.Note("%s cannot be removed (%s)", old.ID(), blocker.Text()))
			}
		}
	}
}

// worthKeeping reports whether a successor stays although its old node cannot go. It
// does if that is only put off, if the old one is dead or doomed, and for a while if the blocker may pass: the
// successor may still be starting a driver, or a service may be recovering.
func worthKeeping(l *ledger, slot *roster.Slot, blocker reason.Note) bool {
	starting := l.pool.Within(slot.Successor.Instance.Launched, l.pool.JoinWait())
	unread := removal.Propose(l.setting(slot.Current), slot.Current, slot.Current.Trigger.Reason).Unread()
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
