package removal

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// tooFewInTraffic keeps a node whose turn to leave its target groups would not come.
func tooFewInTraffic(r Removal) reason.Note {
	_, turn := leaveTargets(r)
	if turn.Reason == reason.Stalled && !r.Deregistering {
		return reason.MigrateBlocked.Note("%s", turn.Detail)
	}
	return reason.Note{}
}

// successorNotInTraffic keeps a node until its successor is healthy in each target group in which the node serves.
// If the successor gets the service on the port only from the drain, it just has to be registered.
// If the load balancer does not tell the successor's health, the node waits only while the successor is new.
func successorNotInTraffic(r Removal) reason.Note {
	if r.Deregistering {
		return reason.Note{}
	}
	return successorFails(r, func(own, theirs roster.Target) bool {
		switch {
		case !own.Serves() && own.State != cloud.TargetUnknown, theirs.State == cloud.TargetHealthy:
			return false
		case theirs.State == cloud.TargetUnknown && theirs.Refused():
			return true
		case theirs.State == cloud.TargetUnknown, theirs.State == cloud.TargetUnavailable:
			return r.Pool.NewToTraffic(r.Slot.Successor)
		}
		return !theirs.Registered() || theirs.State == cloud.TargetUnused || !successorAwaitsWork(r, own)
	})
}

// successorUnhealthy returns a node to its target groups if its successor turns unhealthy before the drain.
// A successor that has yet to become healthy does not count as having turned unhealthy.
func successorUnhealthy(r Removal) reason.Note {
	if !r.Deregistering {
		return reason.Note{}
	}
	return successorFails(r, func(own, theirs roster.Target) bool {
		own.Ports = lo.Union(own.Ports, own.Former, []int{own.Group.Port})
		yetToServe := successorAwaitsWork(r, own) || r.Pool.WarmsUpIn(r.Slot.Successor, theirs)
		return r.WasHealthyIn(own.Group) && theirs.Unhealthy() && !yetToServe
	})
}

// targetGroupUnhealthy returns a node to a target group in which it was healthy, if only unhealthy targets are left
// there, whoever owns them. A target group whose targets are all leaving is being emptied on purpose.
func targetGroupUnhealthy(r Removal) reason.Note {
	if !r.Deregistering {
		return reason.Note{}
	}
	for _, own := range r.Targets {
		if own.Registered() || len(own.Group.Healthy) > 0 || !r.WasHealthyIn(own.Group) {
			continue
		}
		staysUnhealthy := func(listed cloud.Target) bool {
			leaves := slices.ContainsFunc(r.Pool.Members, func(m *roster.Member) bool {
				return m.ID() == listed.Instance && m.State == roster.Leaving
			})
			return !leaves && r.Pool.TargetOf(own.Group, listed.Instance).Unhealthy()
		}
		if slices.ContainsFunc(own.Group.Targets, staysUnhealthy) {
			return reason.TargetUnhealthy.Note("%s has no healthy target without it", own.Group.Name())
		}
	}
	return reason.Note{}
}

// successorFails names the first target group in which a voluntary replacement fails a test. The test gets the old
// instance's target and the successor's. It is skipped for a member with a data volume, whose successor has no node
// yet.
func successorFails(r Removal, fails func(own, theirs roster.Target) bool) reason.Note {
	if !r.cause.Voluntary || !r.IsCurrent() || !r.Slot.Paired() || r.HasVolume() {
		return reason.Note{}
	}
	for i, own := range r.Targets {
		next := r.Slot.Successor
		theirs := next.Targets[i]
		switch {
		case !fails(own, theirs):
		case theirs.Refused():
			return reason.TargetUnhealthy.Note("its successor %s cannot be registered in %s (%s)",
				next.ID(), own.Group.Name(), theirs.Last.Cause)
		default:
			return reason.TargetUnhealthy.Note("its successor %s is %s in %s",
				next.ID(), theirs.State, own.Group.Name())
		}
	}
	return reason.Note{}
}

func successorAwaitsWork(r Removal, own roster.Target) bool {
	a := onPort(r, own)
	return a != nil && !r.Slot.Successor.Runs(func(other *nomad.Alloc) bool {
		return other.Group == a.Group && other.Wanted()
	})
}

// becameLastNode ends a scale-in whose other nodes have failed during the delay.
func becameLastNode(r Removal) reason.Note {
	if !r.Deregistering || r.cause.Reason != reason.Surplus {
		return reason.Note{}
	}
	others := r.Pool.Where(func(m *roster.Member) bool { return m.Node != nil && m.State != roster.Leaving })
	up := func(m *roster.Member) bool { return m.NodeIs(nomad.NodeReady) && !m.Node.Draining() }
	// The scale-in has already allowed for a node that was lost before it began.
	lostSince := func(m *roster.Member) bool {
		lost := lo.Ternary(m.NodeIs(nomad.NodeReady), m.Node.Drain.Updated, m.Node.StatusSince)
		return lost.After(r.terms.Started)
	}
	if !lo.SomeBy(others, up) && lo.SomeBy(others, lostSince) {
		return reason.LastNode.Note("it is the last node of the pool that is up")
	}
	return reason.Note{}
}

// poolBackingOff keeps a drain from beginning after another drain has been undone, or a zone has failed.
// This node is not at fault, so it is taken back, and gets no back-off of its own.
func poolBackingOff(r Removal) reason.Note {
	var backoff reason.Note
	switch {
	case !r.Deregistering:
	case r.cause.Voluntary:
		backoff = cmp.Or(r.Backoffs.RolloutRest(r.Member), r.Pool.FailedZones.Hold(r.Pool.Now))
	case r.cause.Reason == reason.Surplus:
		backoff = cmp.Or(r.Backoffs.Unplaced, r.Pool.FailedZones.Hold(r.Pool.Now))
	}
	if backoff.Set() {
		return reason.TakenBack.Note("%s", backoff.Detail)
	}
	return reason.Note{}
}
