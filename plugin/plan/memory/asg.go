package memory

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
)

// asg is what an Auto Scaling group does not say of itself, or not yet. Its methods return changed copies.
type asg struct {
	members map[string]asgMember
	// raisedTo is the desired capacity that the plugin last wrote, less its terminations since.
	raisedTo int
	raisedAt time.Time
}

// asgMember holds the times that an Auto Scaling group does not give for a member, and our writes for it.
type asgMember struct {
	launched time.Time
	// lifecycle is the member's lifecycle state, and since is when it entered that state.
	lifecycle string
	since     time.Time
	// standby is the last move to or from standby that AWS agreed to, at standbyAt.
	standby   op.Standby
	standbyAt time.Time
	heartbeat roster.Heartbeat
}

// listed dates the launches and lifecycle states that are new since the reading that began at previous.
// Only a scaling activity can date what happened before the first reading.
func (g *asg) listed(reading roster.ASGReading, previous, now time.Time) *asg {
	activityBegan := func(id string, launch bool) time.Time {
		activity, _ := lo.Find(reading.Activities, func(a cloud.Activity) bool {
			return a.Instance == id && a.Launch == launch
		})
		return activity.Began
	}
	firstReading := g == nil
	next := lo.FromPtr(g)
	before := next.members
	next.members = make(map[string]asgMember, len(reading.Members))
	for _, i := range reading.Members {
		m, known := before[i.ID]
		switch {
		case !known:
			m.launched = activityBegan(i.ID, true)
			// A member that already runs at the first reading may be of any age.
			if !firstReading || i.State == cloud.Pending {
				m.launched = cmp.Or(m.launched, now)
			}
			m.since = cmp.Or(activityBegan(i.ID, false), now)
		case m.lifecycle != i.Standing.Lifecycle:
			// A hook's timeout may have been running since the reading before, which may itself have lagged.
			m.since = lo.Latest(activityBegan(i.ID, false), previous.Add(-roster.BackendLag))
		}
		m.lifecycle = i.Standing.Lifecycle
		next.members[i.ID] = m
	}
	return &next
}

// resized remembers a rise in the desired capacity. A write that may have gone through counts too, so that the
// plugin does not follow it with a lower number.
func (g *asg) resized(e Resized, now time.Time) *asg {
	if e.Err != nil && !cloud.MayHaveHappened(e.Err) {
		return g
	}
	next := lo.FromPtr(g)
	next.raisedTo = e.To
	next.raisedAt = now
	return &next
}

func (g *asg) terminated(e Terminated) *asg {
	if g == nil {
		return nil
	}
	next := *g
	failed := causesOf(e.Failures)
	next.raisedTo -= lo.CountBy(e.Ops, func(o op.Terminate) bool {
		return o.Decrement && !lo.HasKey(failed, o.Instance.ID)
	})
	return &next
}

// withMember returns the group with one member changed.
func (g *asg) withMember(id string, change func(*asgMember)) *asg {
	next := lo.FromPtr(g)
	m := next.members[id]
	change(&m)
	next.members = lo.Assign(next.members, map[string]asgMember{id: m})
	return &next
}

func (g *asg) heartbeatSent(e HeartbeatSent) *asg {
	return g.withMember(e.Instance, func(m *asgMember) {
		m.heartbeat.Sent = e.At
		if e.Err == nil {
			m.heartbeat.Taken = e.At
		}
	})
}

func (g *asg) stoodBy(e StoodBy, now time.Time) *asg {
	if e.Err != nil {
		return g
	}
	next := g.withMember(e.Instance, func(m *asgMember) {
		m.standby = e.Standby
		m.standbyAt = now
	})
	next.raisedTo += capacityChange(e.Standby)
	return next
}

// capacityChange returns what a move to or from standby adds to the desired capacity.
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
func (g *asg) show(snap *roster.Snapshot, known instances) {
	if g == nil || snap.ASG == nil {
		return
	}
	reading := *snap.ASG
	reading.Listed = reading.Desired
	snap.Heartbeats = map[string]roster.Heartbeat{}
	for n := range snap.Instances {
		i := &snap.Instances[n]
		m, dated := g.members[i.ID]
		if dated {
			i.Launched = m.launched
			i.Standing.Since = m.since
		}
		snap.Heartbeats[i.ID] = m.heartbeat
		entryUnshown := m.standby.Enter && i.Standing.Lifecycle == cloud.InService
		exitUnshown := !m.standby.Enter && i.Standing.OnStandby()
		if (entryUnshown || exitUnshown) && within(m.standbyAt, roster.BackendLag, snap.Now) {
			i.Standing.Lifecycle = lo.Ternary(m.standby.Enter, cloud.EnteringStandby, "Pending")
			reading.Desired += capacityChange(m.standby)
		}
		decremented := lo.FromPtr(known[i.ID]).decremented
		stillInService := i.Standing.Lifecycle == cloud.InService && !i.State.Gone()
		if stillInService && within(decremented, roster.ListingLag, snap.Now) {
			i.State = cloud.ShuttingDown
			reading.Desired--
		}
	}
	if within(g.raisedAt, roster.BackendLag, snap.Now) {
		reading.Desired = max(reading.Desired, g.raisedTo)
	}
	snap.ASG = &reading
}
