package plan

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// replaceFailing launches successors for the members that are lost or about to
// be. These are outside max_surge.
func replaceFailing(l *ledger, placer *placement.Placer) {
	breaker := newRepairBreaker(l, placer.ForCapacity().History())
	for _, m := range awaitingSuccessor(l, false) {
		if l.plan.Goal.NoticesOnly && !m.Cause().Forced {
			continue
		}
		obstacle := breaker.holds(m)
		if !obstacle.Set() {
			obstacle = replace(l, placer, m, successorIn(l, m, successorZones(l, m)...), false)
		}
		switch {
		case obstacle.Set() && l.untouched(m):
			l.passOver(m, obstacle)
		case obstacle.Set():
			l.plan.warn(obstacle.Reason.Note("%s has no successor: %s", m.ID(), obstacle.Detail))
		case m.Trigger.Reason == reason.Repair:
			breaker.trial = m
		}
	}
}

// repairBreaker makes repairs go one at a time while the fault may lie outside the instances, as in the network.
type repairBreaker struct {
	// widespread is true while more than half of the pool needs repair, and
	// failing while successors do not join.
	widespread, failing bool
	// lastSuccess is when the newest successor that now takes work was launched.
	lastSuccess time.Time
	// trial is a member whose successor has yet to join.
	trial *roster.Member
}

func newRepairBreaker(l *ledger, history roster.History) repairBreaker {
	broken := l.pool.Where(func(m *roster.Member) bool { return m.State == roster.Broken && m.IsCurrent() })
	b := repairBreaker{widespread: 2*len(broken) > l.tally.Total(), failing: len(history.Failures) > 0}
	for _, m := range l.pool.Members {
		repairs := !m.IsCurrent() && m.Slot.Current.Trigger.Reason == reason.Repair
		switch {
		case m.Replaces() != "" && m.State == roster.Serving:
			b.lastSuccess = lo.Latest(b.lastSuccess, m.Instance.Launched)
		case m.AwaitsVolume() && m.State == roster.Unready:
			// It cannot join until it has its volume, which may take a person.
		case repairs && m.State != roster.Held && !l.backoffs.Denial(m).Set():
			b.trial = m.Slot.Current
		}
	}
	return b
}

// holds says that m's repair has to wait until another's successor has joined.
func (b repairBreaker) holds(m *roster.Member) reason.Note {
	tripped := b.failing || b.widespread && !b.lastSuccess.After(m.UnreadySince)
	if m.Trigger.Reason != reason.Repair || b.trial == nil || !tripped {
		return reason.Note{}
	}
	return reason.BackingOff.Note(
		"the fault may not be the instances' own, so repairs wait until the successor of %s joins", b.trial.ID())
}
