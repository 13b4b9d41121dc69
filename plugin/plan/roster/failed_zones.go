package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	// failedZoneWait is how long the pool waits for a failed zone to return.
	failedZoneWait = time.Hour
	// failureWindow is how close in time the nodes of a failed zone go down. It is also how long the zone still counts
	// as failed after one of those nodes has come back, so that the others can follow.
	failureWindow = 3 * time.Minute
	// Nomad gives each client a different heartbeat deadline, and a longer one in a large cluster. So when all
	// clients are cut off, one zone may go down sooner than the rest, by up to this stagger.
	leastStagger   = 20 * time.Second
	staggerPerNode = 40 * time.Millisecond
)

// ZoneFailure is a zone that has been cut off, or that its load balancer has shifted away from.
type ZoneFailure struct {
	Zone     string
	Evidence string
	// Confirmed is false while the other zones may be about to follow.
	Confirmed bool
	// Shifted is true for a zonal shift, in which the zone's nodes may be up.
	Shifted bool
	// Until is when the pool stops waiting for the zone.
	Until time.Time
}

// ZoneFailures are those of a pool, sorted by zone.
type ZoneFailures []ZoneFailure

// Of returns the failure of a zone.
func (all ZoneFailures) Of(zone string) (ZoneFailure, bool) {
	return lo.Find(all, func(f ZoneFailure) bool { return f.Zone == zone })
}

// Has reports whether a zone has failed, or may have.
func (all ZoneFailures) Has(zone string) bool {
	_, found := all.Of(zone)
	return found
}

// Hold says that no voluntary removal may begin, in any zone.
func (all ZoneFailures) Hold(now time.Time) reason.Note {
	for _, f := range all {
		if hold := f.Hold(now); hold.Set() {
			return hold
		}
	}
	return reason.Note{}
}

// Hold says that the pool still waits for the zone.
func (f ZoneFailure) Hold(now time.Time) reason.Note {
	if !now.Before(f.Until) {
		return reason.Note{}
	}
	note := f.Note()
	if f.Confirmed {
		note = note.Ending(", and the pool waits for it until", f.Until)
	}
	return note
}

// Note describes the failure.
func (f ZoneFailure) Note() reason.Note {
	if !f.Confirmed {
		return reason.ZoneSuspect.Note("%s may have failed, since %s", f.Zone, f.Evidence)
	}
	return reason.ZoneFailed.Note("%s has failed, since %s", f.Zone, f.Evidence)
}

// zoneJudge tells which zones have failed.
type zoneJudge struct {
	*Roster
	// joined are the members that have been nodes, and that nobody has stopped or begun to remove, by zone.
	joined map[string][]*Member
	// successorOf is each member's oldest successor, by the member's ID. It leaves out those that were sent away.
	successorOf map[string]*Member
}

// findFailedZones finds the zones that have failed, and marks the members that they have taken out of service.
func (r builder) findFailedZones() {
	j := zoneJudge{Roster: r.Roster, joined: map[string][]*Member{}, successorOf: map[string]*Member{}}
	for _, m := range r.Members {
		if m.Joined && m.State != Leaving && !m.Instance.State.Halted() {
			j.joined[m.Zone()] = append(j.joined[m.Zone()], m)
		}
		first := j.successorOf[m.Replaces()]
		if !wasSentAway(m) && (first == nil || m.Instance.Launched.Before(first.Instance.Launched)) {
			j.successorOf[m.Replaces()] = m
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(j.joined)) {
		failure := cmp.Or(j.shift(zone), j.cutOff(zone), j.unreadShift(zone))
		if failure.Zone != "" {
			r.FailedZones = append(r.FailedZones, failure)
		}
	}
	for _, m := range r.Members {
		failure, failed := r.FailedZones.Of(m.Zone())
		m.CutOff = failed && m.State != Leaving && (failure.Shifted || !m.NodeIs(nomad.NodeReady))
	}
}

// wasSentAway reports whether a successor's removal has ever begun because its old instance served again.
// It then belongs to an earlier failure, and does not date this one.
func wasSentAway(m *Member) bool {
	drained := m.Node != nil && m.Node.Drain.Marker.Reason == string(reason.PairUndone)
	return drained || m.Record.Reason == string(reason.PairUndone)
}

// unreadShift keeps a zone failed that may be under a zonal shift, while the target group that would show the
// end of the shift cannot be read.
func (j zoneJudge) unreadShift(zone string) ZoneFailure {
	for _, m := range j.joined[zone] {
		target, unread := lo.Find(m.Targets, func(t Target) bool { return t.Group.Fault != "" })
		hadFailed := standsIn(j.successorOf[m.ID()]) || !j.Suspected[zone].IsZero()
		if !unread || !m.NodeIs(nomad.NodeReady) || !hadFailed {
			continue
		}
		until := j.endOfShiftWait(zone)
		if j.Now.Before(until) {
			evidence := "it was out of service, and " + target.Group.Name() + " cannot be read to show that it is back"
			return ZoneFailure{Zone: zone, Evidence: evidence, Shifted: true, Until: until}
		}
	}
	return ZoneFailure{}
}

// shift finds a zonal shift, which the load balancer reports with the health of each of the zone's targets.
func (j zoneJudge) shift(zone string) ZoneFailure {
	for _, m := range j.joined[zone] {
		target, shifted := lo.Find(m.Targets, func(t Target) bool { return t.State == cloud.TargetShifted })
		if !shifted {
			continue
		}
		return ZoneFailure{
			Zone:      zone,
			Evidence:  "a zonal shift keeps the traffic of " + target.Group.Name() + " away from it",
			Confirmed: true,
			Shifted:   true,
			Until:     j.endOfShiftWait(zone),
		}
	}
	return ZoneFailure{}
}

// endOfShiftWait returns when the pool stops waiting for a zonal shift to end.
func (j zoneJudge) endOfShiftWait(zone string) time.Time {
	firstSeen := cmp.Or(j.Suspected[zone], j.Now)
	return j.earliestStandIn(j.joined[zone], firstSeen).Add(failedZoneWait)
}

// cutOff looks for most of a zone's nodes going down together, while another zone's stayed up.
func (j zoneJudge) cutOff(zone string) ZoneFailure {
	lost, onset := j.lostTogether(j.joined[zone])
	if len(lost) < 2 {
		return ZoneFailure{}
	}
	had := len(launchedBy(j.joined[zone], onset.Add(failureWindow)))
	stillDown := lo.CountBy(lost, func(m *Member) bool { return !m.NodeIs(nomad.NodeReady) })
	returning := slices.ContainsFunc(lost, func(m *Member) bool {
		return m.NodeIs(nomad.NodeReady) && j.Within(m.Node.StatusSince, failureWindow)
	})
	mostWereLost := 2*len(lost) > had
	mostAreDown := 2*stillDown > had
	stillFailed := mostAreDown || returning
	if !mostWereLost || !stillFailed {
		return ZoneFailure{}
	}

	// A stand-in shows that an earlier plan confirmed the failure.
	hasStandIn := slices.ContainsFunc(lost, func(m *Member) bool { return standsIn(j.successorOf[m.ID()]) })
	until := j.earliestStandIn(lost, onset).Add(failedZoneWait)
	if !j.Now.Before(until) || !hasStandIn && !j.anotherStayedUp(zone, onset) {
		return ZoneFailure{}
	}
	stagger := max(leastStagger, time.Duration(len(j.Nodes))*staggerPerNode)
	return ZoneFailure{
		Zone:      zone,
		Evidence:  fmt.Sprintf("%d of its %d nodes went down together", len(lost), had),
		Confirmed: hasStandIn || !j.Within(cmp.Or(j.Suspected[zone], j.Now), stagger),
		Until:     until,
	}
}

// lostTogether returns the members whose nodes went down close to the median time of those that are down now.
// The onset is when the first of them went down.
func (j zoneJudge) lostTogether(members []*Member) (lost []*Member, onset time.Time) {
	var downSince []time.Time
	for _, m := range members {
		at := j.wentDown(m)
		if !at.IsZero() && !m.NodeIs(nomad.NodeReady) {
			downSince = append(downSince, at)
		}
	}
	if len(downSince) == 0 {
		return nil, time.Time{}
	}
	slices.SortFunc(downSince, time.Time.Compare)
	median := downSince[len(downSince)/2]

	onset = median
	for _, m := range members {
		at := j.wentDown(m)
		if !at.IsZero() && at.Sub(median).Abs() <= failureWindow {
			lost = append(lost, m)
			onset = lo.Earliest(onset, at)
		}
	}
	return lost, onset
}

// wentDown returns when a member's node last went down. It is zero if that never happened, or is not known.
func (j zoneJudge) wentDown(m *Member) time.Time {
	successor := j.successorOf[m.ID()]
	switch {
	case m.NodeIs(nomad.NodeDown), m.NodeIs(nomad.NodeDisconnected):
		return m.Node.StatusSince
	case m.Node != nil:
		return m.Node.LastMissed
	// Nomad has collected the node, and with it the time.
	case standsIn(successor):
		return successor.Instance.Launched
	case j.HadNode[m.ID()]:
		return cmp.Or(j.Nodeless[m.ID()], j.Now)
	}
	return time.Time{}
}

// anotherStayedUp reports whether most nodes of some other zone have been up since before the onset.
func (j zoneJudge) anotherStayedUp(failed string, onset time.Time) bool {
	for zone, members := range j.joined {
		// A node that is ready and cannot be read may have been down meanwhile.
		witnesses := lo.Reject(launchedBy(members, onset), func(m *Member, _ int) bool {
			return m.NodeIs(nomad.NodeReady) && m.Node.Unread != ""
		})
		stayedUp := lo.CountBy(witnesses, func(m *Member) bool {
			return m.NodeIs(nomad.NodeReady) && m.Node.LastMissed.Before(onset.Add(-failureWindow))
		})
		if zone != failed && 2*stayedUp > len(witnesses) {
			return true
		}
	}
	return false
}

// earliestStandIn dates a failure by the successors that it has brought, which outlast a restart of the plugin.
func (j zoneJudge) earliestStandIn(members []*Member, latest time.Time) time.Time {
	for _, m := range members {
		successor := j.successorOf[m.ID()]
		if standsIn(successor) {
			latest = lo.Earliest(latest, successor.Instance.Launched)
		}
	}
	return latest
}

// standsIn reports whether a member, which may be nil, was launched because a zone had failed.
func standsIn(m *Member) bool {
	return m != nil && hasCause(m.Instance.Tags, reason.ZoneFailed)
}

// launchedBy returns the members that were launched by a time. That very second counts, since EC2 and Nomad both
// give whole seconds.
func launchedBy(members []*Member, at time.Time) []*Member {
	return lo.Filter(members, func(m *Member, _ int) bool { return !m.Instance.Launched.After(at) })
}

// ZoneIsBack reports whether the slot's successor stands in for a member that serves again, and that EC2 is
// not about to take.
func (s *Slot) ZoneIsBack() bool {
	return standsIn(s.Successor) && s.Current.State == Serving && !s.Current.CutOff && !s.Current.Cause().Forced
}

// inFailedZone makes a member due as soon as its zone's failure is confirmed. A member that stays down when its
// zone is back keeps its successor until it is due for repair.
func inFailedZone(r *Roster, m *Member) string {
	if r.Spec.JoinTimeout == 0 {
		return ""
	}
	failure, _ := r.FailedZones.Of(m.Zone())
	switch {
	case m.CutOff && failure.Confirmed:
		return failure.Note().Detail
	case m.IsCurrent() && standsIn(m.Slot.Successor) && (m.State == Unready || m.State == Disconnected):
		return "it has not come back with its zone"
	}
	return ""
}
