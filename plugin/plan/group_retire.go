package plan

import (
	"cmp"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// retireMembers drains the members of a group that an operator has retired or released.
// They go one at a time, since the group launches a replacement only once a member has gone.
func retireMembers(l *ledger) {
	for _, m := range l.pool.Members {
		if m.Trigger.Reason != reason.RetiredMember || !l.untouched(m) {
			continue
		}
		removeOrPassOver(l, m, m.Trigger, holdOnRetirement(l, m))
	}
}

// holdOnRetirement says why a group's member may not be retired now, whatever runs on it.
func holdOnRetirement(l *ledger, m *roster.Member) reason.Note {
	pool := l.pool
	hold := cmp.Or(pool.Pause(), pool.Backend.Hold, pool.FailedZones.Hold(pool.Now), l.backoffs.RolloutRest(m))
	if hold.Set() {
		return hold
	}
	inFlux := pool.First(func(other *roster.Member) bool {
		return other != m && (!l.stays(other) || other.State == roster.Booting)
	})
	if inFlux != nil {
		return reason.SurgeLimit.Note("a group's members are retired one at a time, and %s is leaving or booting",
			inFlux.ID())
	}
	if pool.Absent() > 0 {
		return reason.CapacityMissing.Note("the group is below its desired capacity, and makes up for that first")
	}
	return reason.Note{}
}
