package plan

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

// canaryLife is how long after its launch a successful replacement lets others go
// ahead without a canary.
const canaryLife = time.Hour

// rollout is the budget for voluntary replacements.
type rollout struct {
	ledger *ledger
	placer *placement.Placer
	// closed is set outside replace_window.
	closed          reason.Note
	hold            rolloutHold
	width, underWay int
	canary          bool
}

// rollOut launches successors for the members whose replacement could wait, as
// many as max_surge allows.
func rollOut(l *ledger, placer *placement.Placer) {
	r := rollout{ledger: l, placer: placer, hold: holdOnRollout(l), width: l.pool.Spec.MaxSurge.Of(l.tally.Total())}
	r.canary = !l.pool.Spec.Stateful() && !canaryPassed(l)
	if opens := l.plan.Window.Opens; opens.After(l.pool.Now) {
		r.closed = reason.OutsideWindow.Note("replace_window").Ending(" next opens at", opens)
	}
	r.underWay = len(l.pool.Where(func(m *roster.Member) bool {
		return !m.IsCurrent() && (!m.Slot.Current.Trigger.Set() || m.Slot.Current.Cause().Voluntary)
	}))
	for _, m := range awaitingSuccessor(l, true) {
		if l.untouched(m) {
			r.try(m, successorIn(l, m, successorZones(l, m)...))
		}
	}
	if l.pool.Spec.Rebalance {
		r.rebalance()
	}
	r.restoreBase()
	if l.pool.Spec.Consolidate {
		r.consolidate()
	}
}

// exhausted says why m's replacement may not begin, whatever runs on it.
func (r *rollout) exhausted(m *roster.Member) reason.Note {
	switch hold := r.hold.on(m); {
	case hold.Set():
		return hold
	case r.width > 0 && m.HasVolume() && (r.ledger.pool.Ordinals.OnlyDown(m.Ordinal) || m.RetiredByForce()):
		// The replacement that is under way may be waiting for this very member.
	case r.ledger.pool.Spec.Stateful() && r.underWay > 0:
		return reason.MemberTurn.Note("another member goes first, and members go one at a time")
	case r.canary && r.underWay > 0:
		return reason.SurgeLimit.Note("it waits until the canary's work has moved and is healthy")
	case r.underWay >= r.width:
		return reason.SurgeLimit.Note("max_surge allows %s at once", words.Plural(r.width, "replacement"))
	}
	return reason.Note{}
}

// stopped reports whether m has to wait for a window or for its turn, as any other member then has.
func (r *rollout) stopped(m *roster.Member) bool { return r.closed.Set() || r.exhausted(m).Set() }

// try begins to replace m, or passes it over.
func (r *rollout) try(m *roster.Member, request placement.Request) {
	obstacle := r.exhausted(m)
	if l := r.ledger; r.closed.Set() && roster.CauseOf(l.step(m).Due.Reason).Windowed {
		// A closed window must not hide that the last try failed.
		obstacle = cmp.Or(l.backoffs.Unplaced, l.backoffs.Unhealthy, r.placer.History().SuccessorBackoff(m), l.backoffs.TerminationProtection(m), l.backoffs.RefusedBefore(m), l.backoffs.Resting(m), l.backoffs.ReplacementUndone(m), r.closed)
	}
	// Data asks for a person, which neither a closed window nor the queue may hide.
	if obstacle.Set() {
		obstacle = cmp.Or(removal.Propose(r.ledger.setting(m), m, r.ledger.step(m).Due.Reason).HoldsData(), obstacle)
	} else {
		obstacle = replace(r.ledger, r.placer, m, request, r.canary)
	}
	if obstacle.Set() {
		r.ledger.passOver(m, obstacle)
	} else {
		r.underWay++
	}
}

// rebalance moves members from the fullest zones to the emptiest that takes
// launches, for as long as each move makes the pool more even.
func (r *rollout) rebalance() {
	l, healthy := r.ledger, r.placer.Healthy()
	// The slot of a failed successor is about to count in another zone.
	if len(healthy) == 0 || l.pool.First(func(m *roster.Member) bool { return !m.IsCurrent() && m.State == roster.Broken }) != nil {
		return
	}
	queue := newQueue(l, settled(l))
	for m := queue.pop(); m != nil; m = queue.pop() {
		from, to := m.Zone(), l.tally.EmptiestFirst(healthy)[0]
		if !l.tally.MoveEvens(from, to) {
			return
		}
		// Which member goes depends on the work, as it does in a scale-in.
		if unseen := l.pool.WorkUnseen(); unseen.Set() && !r.closed.Set() {
			l.putOff(unseen)
			return
		}
		l.step(m).Due = reason.Rebalance.Note("%s has %d, and %s has %d", from, l.tally[from], to, l.tally[to])
		if floor := l.pool.Spec.MinPerZone; l.tally[from] > floor {
			r.try(m, successorIn(l, m, to))
		} else {
			l.passOver(m, atZoneFloor(from, floor))
		}
		if l.untouched(m) && r.stopped(m) {
			return
		}
	}
}

// settled returns the undisturbed members of the zones that the policy lists.
func settled(l *ledger) []*roster.Member {
	return l.pool.Where(func(m *roster.Member) bool { return l.undisturbed(m) && l.pool.Lists(m.Zone()) })
}

// undisturbed reports whether a member serves, and nothing else is about to move it.
func (l *ledger) undisturbed(m *roster.Member) bool {
	return m.State == roster.Serving && l.untouched(m) && !m.Slot.Paired() && !m.Trigger.Set()
}

// rolloutHold is what keeps voluntary replacements from launching or draining.
type rolloutHold struct {
	paused, noSurge, missing, zone, stopped reason.Note
	backoffs                                roster.Backoffs
}

func holdOnRollout(l *ledger) rolloutHold {
	hold := rolloutHold{
		paused:   l.pool.Pause(),
		zone:     l.pool.FailedZones.Hold(l.pool.Now),
		stopped:  rolloutStopped(l.pool),
		backoffs: l.backoffs,
	}
	if l.pool.Spec.MaxSurge.Number == 0 {
		hold.noSurge = reason.SurgeLimit.Note("max_surge is 0")
	}
	if m := l.pool.First(func(m *roster.Member) bool { return lacksCapacity(l, m) }); m != nil {
		hold.missing = reason.CapacityMissing.Note("the pool has lost capacity to an interruption (see %s), and makes up for that first", m.ID())
	}
	return hold
}

// on says why m's replacement has to wait.
func (h rolloutHold) on(m *roster.Member) reason.Note {
	// An operator's request is met on the version that last served.
	stopped := lo.Ternary(m.Retired(), reason.Note{}, h.stopped)
	return cmp.Or(h.paused, h.noSurge, h.zone, stopped, h.backoffs.RolloutRest(m), h.missing)
}

// lacksCapacity reports whether an interruption has left m's slot with no node that takes work.
func lacksCapacity(l *ledger, m *roster.Member) bool {
	if m.Ordinal != nil {
		return false // The members of a stateful pool have their own rules for waiting on each other.
	}
	if m.IsCurrent() && m.Cause().Forced && l.leavingFor(m).Reason != reason.Surplus {
		holder := l.holder(m.Slot)
		return holder == nil || holder == m || holder.State != roster.Serving
	}
	// Only after an interruption is the old instance gone before its successor has joined.
	return m.IsCurrent() && m.Replaces() != "" && !m.Joined
}

// canaryPassed reports whether an instance such as the policy launches now has taken
// over from an old one, and nothing has gone wrong since.
func canaryPassed(l *ledger) bool {
	return len(l.pool.History.Failures) == 0 && nil != l.pool.First(func(m *roster.Member) bool {
		upToDate := m.State == roster.Serving && !m.Trigger.Set() && len(m.Drift) == 0
		if m.Replaces() == "" || !upToDate || m.Instance.Launched.Before(l.backoffs.LastStrike) {
			return false
		}
		if old := m.Slot.Current; old != m {
			return old.State == roster.Leaving && l.leavingFor(old).AwaitsHealth && l.resume(old).HandedOver()
		}
		// A replacement that did not wait for the work's health proves little.
		cause, known := l.pool.LaunchedFor(m)
		return l.pool.Within(m.Instance.Launched, canaryLife) && (cause.AwaitsHealth || !known)
	})
}
