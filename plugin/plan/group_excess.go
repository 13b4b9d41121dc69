package plan

import (
	"cmp"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

// beyondCapacity returns how many members a group has beyond its desired capacity, and will not remove
// by itself because of their scale-in protection.
func beyondCapacity(pool *roster.Roster) int {
	unprotected := pool.Where(func(m *roster.Member) bool {
		return !m.Instance.Standing.Protected && m.State != roster.Leaving && !m.AwaitsHook()
	})
	return max(-pool.Unlaunched()-len(unprotected), 0)
}

// removeBeyondCapacity drains the members that beyondCapacity counts. Their termination leaves the desired capacity
// as it is.
func removeBeyondCapacity(l *ledger) {
	left := beyondCapacity(l.pool)
	// A group that launches before it terminates is over its capacity for a while.
	launching := l.pool.First(func(m *roster.Member) bool { return m.State == roster.Booting }) != nil
	if left == 0 || launching || l.plan.Goal.Scale || l.tally.Total() < l.pool.Spec.MinCount {
		return
	}
	hold := cmp.Or(l.pool.Backend.Hold, l.pool.FailedZones.Hold(l.pool.Now), l.backoffs.Unplaced)
	why := reason.BeyondCapacity.Note("the group desires %d, and scale-in protection keeps it from removing the rest",
		l.pool.ASG.Desired)
	protected := lo.Filter(candidates(l), func(m *roster.Member, _ int) bool { return m.Instance.Standing.Protected })
	queue := newQueue(l, protected)
	for m := queue.pop(); m != nil && left > 0; m = queue.pop() {
		if removeOrPassOver(l, m, why, hold) {
			left--
		}
	}
}

// removeOrPassOver begins m's removal and returns true, unless the hold is set or something keeps m.
func removeOrPassOver(l *ledger, m *roster.Member, why, hold reason.Note) bool {
	blocker := hold
	if !blocker.Set() {
		blocker = l.remove(why, m)
	}
	if blocker.Set() {
		l.passOver(m, blocker)
	}
	return !blocker.Set()
}

func warnOfExcess(pool *roster.Roster) reason.Note {
	excess := beyondCapacity(pool)
	if excess == 0 {
		return reason.Note{}
	}
	return reason.BeyondCapacity.Note("the group has %s beyond its desired capacity of %d, with scale-in protection",
		words.Plural(excess, "member"), pool.ASG.Desired)
}
