package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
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
	closed reason.Note
	hold   rolloutHold
	// maxSurge is how many replacements may be under way at once, and underWay is how many are.
	maxSurge, underWay int
	// canary is true while one replacement has to succeed before any other begins.
	canary bool
}

// rollOut launches successors for the members whose replacement could wait, as
// many as max_surge allows.
func rollOut(l *ledger, placer *placement.Placer) {
	r := rollout{ledger: l, placer: placer, hold: holdOnRollout(l), maxSurge: l.pool.Spec.MaxSurge.Of(l.tally.Total())}
	r.canary = !l.pool.Spec.Stateful() && !canaryPassed(l)
	opens := l.plan.Window.Opens
	if opens.After(l.pool.Now) {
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

// mustWait says why m's replacement may not begin, whatever runs on m.
func (r *rollout) mustWait(m *roster.Member) reason.Note {
	if hold := r.hold.on(m); hold.Set() {
		return hold
	}
	if r.ledger.pool.Spec.Stateful() {
		return r.awaitsMemberTurn(m)
	}
	return r.awaitsSurge()
}

// awaitsMemberTurn makes the members of a stateful pool go one at a time. A member that is the only one down, or is
// retired by force, skips the queue: the replacement that is under way may be waiting for that very member.
func (r *rollout) awaitsMemberTurn(m *roster.Member) reason.Note {
	skipsQueue := m.HasVolume() && (r.ledger.pool.Ordinals.OnlyDown(m.Ordinal) || m.RetiredByForce())
	switch {
	case skipsQueue && r.maxSurge > 0:
		return reason.Note{}
	case r.underWay > 0:
		return reason.MemberTurn.Note("another member goes first, and members go one at a time")
	}
	return r.awaitsSurge()
}

// awaitsSurge says that the canary, or max_surge, allows no further replacement just now.
func (r *rollout) awaitsSurge() reason.Note {
	switch {
	case r.canary && r.underWay > 0:
		return reason.SurgeLimit.Note("it waits until the canary's work has moved and is healthy")
	case r.underWay >= r.maxSurge:
		return reason.SurgeLimit.Note("max_surge allows %s at once", words.Plural(r.maxSurge, "replacement"))
	}
	return reason.Note{}
}

// stopped reports whether m has to wait for replace_window or for its turn. Trying further members is then pointless.
func (r *rollout) stopped(m *roster.Member) bool { return r.closed.Set() || r.mustWait(m).Set() }

// try begins to replace m, or passes it over.
func (r *rollout) try(m *roster.Member, request placement.Request) {
	l := r.ledger
	due := l.step(m).Due.Reason
	obstacle := r.mustWait(m)
	if r.closed.Set() && roster.CauseOf(due).Windowed {
		// A closed window must not hide that the last attempt failed.
		obstacle = cmp.Or(
			l.backoffs.Unplaced,
			l.backoffs.Unhealthy,
			r.placer.History().SuccessorBackoff(m),
			l.backoffs.TerminationProtection(m),
			l.backoffs.RefusedBefore(m),
			l.backoffs.Resting(m),
			l.backoffs.ReplacementUndone(m),
			r.closed,
		)
	}
	if obstacle.Set() {
		// Data on a host volume needs a person, and neither a closed window nor the queue may hide that.
		obstacle = cmp.Or(l.propose(m, due).HoldsData(), obstacle)
	} else {
		obstacle = replace(l, r.placer, m, request, r.canary)
	}
	if obstacle.Set() {
		l.passOver(m, obstacle)
	} else {
		r.underWay++
	}
}

// rebalance moves members from the fullest zones to the emptiest that takes
// launches, for as long as each move makes the pool more even.
func (r *rollout) rebalance() {
	l := r.ledger
	healthy := r.placer.HealthyZones()
	// The slot of a failed successor is about to count in another zone, so the tally is not final.
	successorFailed := slices.ContainsFunc(l.pool.Members, func(m *roster.Member) bool {
		return !m.IsCurrent() && m.State == roster.Broken
	})
	if len(healthy) == 0 || successorFailed {
		return
	}
	queue := newQueue(l, settled(l))
	for m := queue.pop(); m != nil; m = queue.pop() {
		from, to := m.Zone(), l.tally.EmptiestFirst(healthy)[0]
		if !l.tally.MoveEvens(from, to) {
			return
		}
		// Which member goes depends on the work, as it does in a scale-in.
		unseen := l.pool.WorkUnseen()
		if unseen.Set() && !r.closed.Set() {
			l.putOff(unseen)
			return
		}
		l.step(m).Due = reason.Rebalance.Note("%s has %d, and %s has %d", from, l.tally[from], to, l.tally[to])
		floor := l.pool.Spec.MinPerZone
		if l.tally[from] > floor {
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
	return l.pool.Where(func(m *roster.Member) bool { return l.undisturbed(m) && l.pool.HasZone(m.Zone()) })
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
		hold.missing = reason.CapacityMissing.Note(
			"the pool has lost capacity to an interruption (see %s), and makes up for that first", m.ID())
	}
	return hold
}

// on says why m's replacement has to wait.
func (h rolloutHold) on(m *roster.Member) reason.Note {
	// A stopped rollout does not hold a retired member, whose successor gets the version that last served.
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
	if len(l.pool.History.Failures) > 0 {
		return false
	}
	return slices.ContainsFunc(l.pool.Members, func(m *roster.Member) bool {
		upToDate := m.State == roster.Serving && !m.Trigger.Set() && len(m.Drift) == 0
		if m.Replaces() == "" || !upToDate || m.Instance.Launched.Before(l.backoffs.LastStrike) {
			return false
		}
		old := m.Slot.Current
		if old != m {
			return old.State == roster.Leaving && l.leavingFor(old).AwaitsHealth && l.resume(old).HandedOver()
		}
		// A replacement that did not wait for the work's health proves little.
		cause, known := l.pool.LaunchedFor(m)
		return l.pool.Within(m.Instance.Launched, canaryLife) && (cause.AwaitsHealth || !known)
	})
}
