package plan

import (
	"slices"
	"time"

	"aws-ec2/cloud"
)

// proofLife is how long after its launch a successful replacement lets others go
// ahead without a canary.
const proofLife = time.Hour

// rollOut launches successors for the members whose replacement could wait, as
// many as max_surge allows.
func (d *decider) rollOut() {
	r := rollout{hold: d.holdOnRollout(), width: d.spec.MaxSurge.Of(d.tally.Total()), canary: !d.proven()}
	r.underWay = d.countOf(func(m *Member) bool {
		return m.Old != nil && (!m.Old.Due.Set() || m.Old.Due.Reason.voluntary())
	})
	due := d.awaitingSuccessor(Reason.voluntary)
	for _, m := range due {
		if m.Action != Keep {
			continue
		}
		if obstacle := r.try(d, m, d.zonesFor(m)); obstacle.Set() {
			m.passOver(obstacle)
		}
	}
	if d.spec.Rebalance {
		d.rebalance(&r)
	}
}

// rollout is the budget for voluntary replacements.
type rollout struct {
	hold            Note
	width, underWay int
	canary          bool
}

func (r *rollout) full() Note {
	switch {
	case r.hold.Set():
		return r.hold
	case r.canary && r.underWay > 0:
		return SurgeLimit.note("it waits until the canary's work has moved and is healthy")
	case r.underWay >= r.width:
		return SurgeLimit.note("max_surge allows %s at once", plural(r.width, "replacement"))
	}
	return Note{}
}

func (r *rollout) try(d *decider, m *Member, zones []string) Note {
	if full := r.full(); full.Set() {
		return full
	}
	launch, obstacle := d.trySuccessor(m, zones)
	if launch != nil {
		launch.Canary = r.canary
		r.underWay++
	}
	return obstacle
}

// holdOnRollout says why no voluntary replacement may launch or drain now.
func (d *decider) holdOnRollout() Note {
	if d.spec.MaxSurge.Amount == 0 {
		return SurgeLimit.note("max_surge is 0")
	}
	return firstOf(func() Note { return d.rests.paused(Unplaced, Unhealthy) }, d.capacityMissing)
}

// proven reports whether a canary has done its job: an instance such as the policy
// launches now has taken over from an old one, and nothing has gone wrong since.
func (d *decider) proven() bool {
	return len(d.history.failures) == 0 && nil != d.first(func(m *Member) bool {
		launched := m.Instance.Launched
		if !m.bornSuccessor() || m.State != Serving || m.Due.Set() || len(m.Drift) > 0 || launched.Before(d.rests.last) {
			return false
		}
		if m.Old != nil {
			return m.Old.goingFor().voluntary() && m.Old.handedOver
		}
		// No work's health is awaited when a node is lost, so that proves little.
		old := d.nodeOf[m.Instance.Tags.Get(cloud.TagReplaces)]
		return d.within(launched, proofLife) && (old == nil || Reason(old.Drain.Marker.Reason).voluntary())
	})
}

// rebalance moves members from the fullest zones to the emptiest that takes
// launches, for as long as each move makes the pool more even.
func (d *decider) rebalance(r *rollout) {
	open := slices.DeleteFunc(slices.Clone(d.listed), func(zone string) bool {
		return d.offers[zone].clear == nil || d.isStalled(zone, "")
	})
	// The pair of a failed successor is about to count in another zone.
	if len(open) == 0 || d.first(func(m *Member) bool { return m.Old != nil && m.State == Broken }) != nil {
		return
	}
	queue := d.queue(d.where(func(m *Member) bool {
		return m.State == Serving && m.Action == Keep && m.Old == nil && m.Successor == nil && !m.Due.Set() && d.isListed(m.zone())
	}))
	for m := queue.pop(); m != nil; m = queue.pop() {
		from, to := m.zone(), d.tally.EmptiestFirst(open)[0]
		// Which member goes depends on the work, as it does in a scale-in.
		if !d.tally.MoveEvens(from, to) || d.workUnseen().Set() {
			return
		}
		m.Due = Rebalance.note("%s has %d, and %s has %d", from, d.tally[from], to, d.tally[to])
		obstacle := Floor.note("%s is at min_per_zone, which is %d", from, d.spec.MinPerZone)
		if d.tally[from] > d.spec.MinPerZone {
			obstacle = r.try(d, m, []string{to})
		}
		if obstacle.Set() {
			if m.passOver(obstacle); r.full().Set() {
				return
			}
		}
	}
}
