package memory

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
)

// group is what an Auto Scaling group does not say of itself, or not yet. It never changes.
type group struct {
	members map[string]member
	// raisedTo is the desired capacity that the plugin last wrote, less its terminations since.
	raisedTo int
	raisedAt time.Time
}

// member dates a member's start, and its lifecycle state.
type member struct {
	launched  time.Time
	lifecycle string
	since     time.Time
	// standby is the last move to or from standby that AWS agreed to, at standbyAt.
	standby   op.Standby
	standbyAt time.Time
	heartbeat roster.Heartbeat
}

// listed dates what has changed since the reading that began at previous. For what came
// before the first reading, only an activity can tell.
func (g *group) listed(reading roster.GroupReading, previous, now time.Time) *group {
	began := func(id string, launch bool) time.Time {
		activity, _ := lo.Find(reading.Activities, func(a cloud.Activity) bool { return a.Instance == id && a.Launch == launch })
		return activity.Began
	}
	first, next := g == nil, lo.FromPtr(g)
	before := next.members
	next.members = make(map[string]member, len(reading.Members))
	for _, i := range reading.Members {
		m, known := before[i.ID]
		switch {
		case !known && first && i.State != cloud.Pending:
			m.launched, m.since = began(i.ID, true), cmp.Or(began(i.ID, false), now)
		case !known:
			m.launched, m.since = cmp.Or(began(i.ID, true), now), cmp.Or(began(i.ID, false), now)
		case m.lifecycle != i.Standing.Lifecycle:
			// A hook's timeout may have been running since the reading before, which may itself have lagged.
			m.since = lo.Latest(began(i.ID, false), previous.Add(-roster.BackendLag))
		}
		m.lifecycle = i.Standing.Lifecycle
		next.members[i.ID] = m
	}
	return &next
}

// resized counts a write that may have gone through too, so that no lower number follows it.
func (g *group) resized(e Resized, now time.Time) *group {
	if e.Err != nil && !cloud.MayHaveHappened(e.Err) {
		return g
	}
	next := lo.FromPtr(g)
	next.raisedTo, next.raisedAt = e.To, now
	return &next
}

func (g *group) terminated(e Terminated) *group {
	if g == nil {
		return nil
	}
	next, failed := *g, causesOf(e.Failures)
	next.raisedTo -= lo.CountBy(e.Ops, func(o op.Terminate) bool { return o.Decrement && !lo.HasKey(failed, o.Instance.ID) })
	return &next
}

// withMember returns the group with one member changed.
func (g *group) withMember(id string, change func(*member)) *group {
	next := lo.FromPtr(g)
	m := next.members[id]
	change(&m)
	next.members = lo.Assign(next.members, map[string]member{id: m})
	return &next
}

func (g *group) heartbeatSent(e HeartbeatSent) *group {
	return g.withMember(e.Instance, func(m *member) {
		m.heartbeat.Sent = e.At
		if e.Err == nil {
			m.heartbeat.Taken = e.At
		}
	})
}

func (g *group) stoodBy(e StoodBy, now time.Time) *group {
	if e.Err != nil {
		return g
	}
	next := g.withMember(e.Instance, func(m *member) { m.standby, m.standbyAt = e.Standby, now })
	next.raisedTo += capacityChange(e.Standby)
	return next
}

func capacityChange(o op.Standby) int {
	switch {
	case !o.Enter:
		return 1
	case o.Decrement:
		return -1
	}
	return 0
}

// show gives the members their dates, and the group the capacity that it will have once it shows our writes.
func (g *group) show(snap *roster.Snapshot, known instances) {
	if g == nil || snap.Group == nil {
		return
	}
	reading := *snap.Group
	reading.Listed = reading.Desired
	snap.Heartbeats = map[string]roster.Heartbeat{}
	for n := range snap.Instances {
		i := &snap.Instances[n]
		m, dated := g.members[i.ID]
		if dated {
			i.Launched, i.Standing.Since = m.launched, m.since
		}
		snap.Heartbeats[i.ID] = m.heartbeat
		unshown := m.standby.Enter && i.Standing.Lifecycle == cloud.InService || !m.standby.Enter && i.Standing.Aside()
		if unshown && within(m.standbyAt, roster.BackendLag, snap.Now) {
			i.Standing.Lifecycle = lo.Ternary(m.standby.Enter, cloud.EnteringStandby, "Pending")
			reading.Desired += capacityChange(m.standby)
		}
		decremented := lo.FromPtr(known[i.ID]).decremented
		if i.Standing.Lifecycle == cloud.InService && !i.State.Gone() && within(decremented, roster.ListingLag, snap.Now) {
			i.State = cloud.ShuttingDown
			reading.Desired--
		}
	}
	if within(g.raisedAt, roster.BackendLag, snap.Now) {
		reading.Desired = max(reading.Desired, g.raisedTo)
	}
	snap.Group = &reading
}
