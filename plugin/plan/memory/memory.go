// Package memory holds what was written, refused and seen, and that AWS and Nomad do not show yet,
// or no longer show. Record gives the next state, and View gives a snapshot. Both are pure:
// a state is a value that never changes, so it can be shared without a lock.
//
// Only what a restart may lose belongs here. What must outlast a restart is in tags and drain meta.
//
// The package does no I/O and reads no clock. It may import plan and the packages that plan imports, and nothing
// from pool.
package memory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// Pool is the memory of one pool. The zero Pool is that of a process which has just started.
type Pool struct {
	// listedAt is when the newest listing began. An older one changes nothing.
	listedAt    time.Time
	firstListed time.Time

	instances    instances
	launches     launches
	terminations terminations
	volumeWrites volumeWrites
	// asg is nil unless the pool is an Auto Scaling group.
	asg        *asg
	protectors ProtectorsRead
	lookedUp   map[string]roster.Lookup

	policyChanged time.Time
	plans         plans
}

// Record returns the memory after an event that happened now.
func (m Pool) Record(event Event, now time.Time) Pool {
	switch e := event.(type) {
	case Observed:
		return m.observed(e.Observation, now)
	case LookedUp:
		m.instances = m.instances.lookedUp(e.Found, now)
		m.lookedUp = afterLookup(m.lookedUp, e, now)
	case ProtectorsRead:
		if !e.Began.Before(m.protectors.Began) {
			m.protectors = e
		}
	case ProtectionRead:
		m.terminations = m.terminations.protectionRead(e, now)
	case DryRunAnswered:
		m.terminations = m.terminations.dryRun(e, now)
	case LaunchSent:
		m.launches = m.launches.sent(e.Launch, now)
	case LaunchAnswered:
		m.launches = m.launches.answered(e.Answer)
		m.instances = m.instances.started(e.Answer.Instances, now)
	case Resized:
		m.asg = m.asg.resized(e, now)
	case Terminated:
		m.terminations = m.terminations.answered(e, now)
		m.instances = m.instances.terminated(e, m.asg != nil, now)
		m.asg = m.asg.terminated(e)
	case RemovalRecorded:
		m.instances = m.instances.removalRecorded(e, now)
	case StoodBy:
		m.instances = m.instances.stoodBy(e, now)
		m.asg = m.asg.stoodBy(e, now)
	case HeartbeatSent:
		m.asg = m.asg.heartbeatSent(e)
	case Tagged:
		m.instances = m.instances.tagged(e, now)
	case RecordedInMeta:
		m.instances = m.instances.tagged(asTag(e), now)
	case VolumeWritten:
		m.volumeWrites = m.volumeWrites.written(e, now)
	case Planned:
		m.plans = m.plans.planned(e)
	case Measured:
		m.plans = m.plans.measured(e.Plan, now)
	case PolicyChanged:
		m.policyChanged = now
	}
	return m
}

func (m Pool) observed(seen roster.Observation, now time.Time) Pool {
	if seen.ListedAt.Before(m.listedAt) {
		return m
	}
	m.instances = m.instances.listed(seen.Instances, m.launches.unsettled, now)
	if seen.ASG != nil {
		m.asg = m.asg.listed(*seen.ASG, m.listedAt, now)
		m.instances = m.instances.withoutRelaunched(m.asg)
	}
	m.launches = m.launches.settledBy(m.instances, now)
	m.listedAt = seen.ListedAt
	m.firstListed = cmp.Or(m.firstListed, now)
	return m
}

func afterLookup(before map[string]roster.Lookup, e LookedUp, now time.Time) map[string]roster.Lookup {
	after := lo.PickBy(before, func(_ string, l roster.Lookup) bool { return within(l.At, endedLife, now) })
	found := lo.KeyBy(e.Found, func(i cloud.Instance) string { return i.ID })
	for _, id := range e.IDs {
		after[id] = roster.Lookup{Instance: found[id], At: now}
	}
	return after
}

// View returns an observation as it will be once AWS has caught up, with what the pool remembers.
func (m Pool) View(seen roster.Observation, now time.Time) *roster.Snapshot {
	snap := &roster.Snapshot{Now: now, Observation: seen}
	if snap.Protectors == nil {
		snap.Protectors = m.protectors.Protectors
		snap.Jobs = m.protectors.Jobs
	}
	snap.FirstListed = m.firstListed
	snap.PolicyChanged = m.policyChanged
	snap.LookedUp = m.lookedUp
	snap.VolumeWrites = m.volumeWrites
	snap.Sightings = m.plans.sightingsIn(seen.Servers)
	snap.Metric = m.plans.metric

	m.instances.show(snap)
	m.asg.show(snap, m.instances)
	m.launches.show(snap)
	m.terminations.show(snap)
	slices.SortFunc(snap.Instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return snap
}

// Untraced returns the new instances that a listing lacks. EC2 can drop the tags of an instance that
// has ended at any time, and only a lookup by ID then tells that it died.
func (m Pool) Untraced(listing []cloud.Instance, now time.Time) []string {
	young := lo.PickBy(m.instances, func(_ string, i *instance) bool { return i.young(now) })
	for _, i := range listing {
		delete(young, i.ID)
	}
	return slices.Sorted(maps.Keys(young))
}

// Count returns the pool's size after its last plan.
func (m Pool) Count() int { return m.plans.count }

// Orders returns the operator's newest orders that a plan has obeyed.
func (m Pool) Orders() cloud.Orders { return m.plans.sightings.Orders }

// LastAnswer returns the metric's last answer, and when it was given. It is nil if the metric has never been asked.
func (m Pool) LastAnswer() (*plan.Metric, time.Time) { return m.plans.answer, m.plans.answeredAt }

// within reports whether a time is set, and at most span ago.
func within(at time.Time, span time.Duration, now time.Time) bool {
	return !at.IsZero() && now.Sub(at) <= span
}
