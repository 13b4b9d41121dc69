package removal

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// delayMargin is added to a target group's deregistration delay, for a load balancer that fails or is late.
	delayMargin = time.Minute
	// maxTurnWait is how long a removal is assumed to have waited for its turn, if another process deregistered its
	// target and the time of that is not known.
	maxTurnWait = time.Hour
	// maxReleaseWait is how long a release waits for a target group that does not let go of the instance.
	maxReleaseWait = time.Hour
)

// deregisterPhase lasts until the load balancers have let go of the instance. It ends with
// a Drain, which the plan checks as it would a new removal.
func deregisterPhase(r Removal) Step {
	if !r.Deregistering || r.State == roster.Gone {
		return Step{}
	}
	over := r.step(Drain, r.cause.Reason.Note("it is out of its target groups"))
	if r.TakenByAWS {
		return over
	}
	if why := undoneByPause(r); why.Set() {
		return r.Undo(why)
	}
	// A scale-in begins no drain during an instance refresh, which may last for hours.
	hold := r.Pool.Backend.Hold
	if hold.Reason == reason.InstanceRefresh && r.cause.Reason == reason.Surplus {
		return r.Undo(hold)
	}
	if unseen := undecided(r); unseen.Set() {
		return r.step(Wait, unseen)
	}
	if why := abortReason(r); why.Set() {
		return r.Undo(why)
	}
	leave, turn := leaveTargets(r)
	if turn.Reason == reason.Stalled && r.NodeIs(nomad.NodeReady) {
		return r.Undo(turn)
	}
	pending, overdue := delays(r, leave)
	step := r.step(Wait, cmp.Or(turn, pending))
	step.Leave = leave
	if step.Set() {
		return step
	}
	if overdue != "" {
		over.Detail = "the wait is over, although " + overdue
	}
	return over
}

// delays says which target group the removal still waits for. If there is none, overdue describes a target group
// whose wait has run out, or is "".
func delays(r Removal, leaving []roster.Target) (pending reason.Note, overdue string) {
	for _, t := range r.Targets {
		g := t.Group
		last := t.Last
		what := "it is draining in " + g.Name()
		since := last.At
		leaves := slices.ContainsFunc(leaving, func(l roster.Target) bool { return l.Group == g })
		switch {
		case leaves && (last.Register || last.At.Before(r.terms.Started)):
			return reason.Deregistering.Note("it is leaving %s, whose delay is %s", g.Name(), g.Delay), ""
		case leaves && last.Failures > 0:
			what = "it cannot be deregistered from " + g.Name() + " (" + last.Cause + ")"
			since = lo.Latest(last.First, r.terms.Started)
		case leaves:
			// The target was deregistered, and something else has registered it again.
			what = "it stays registered in " + g.Name()
			since = lo.Latest(last.First, r.terms.Started)
		case t.State != cloud.TargetDraining:
			continue
		case since.Before(r.terms.Started) || last.Register:
			// Another process deregistered it, and when is not known, so no time is named.
			if r.Pool.Within(r.terms.Started.Add(maxTurnWait), g.Delay+delayMargin) {
				return reason.Deregistering.Note("%s, whose delay is %s; the wait ends with that delay",
					what, g.Delay), ""
			}
			since = r.terms.Started.Add(maxTurnWait)
		}
		until := since.Add(g.Delay + delayMargin)
		if r.Pool.Now.Before(until) {
			draining := reason.Deregistering.Note("%s, whose delay is %s", what, g.Delay)
			return draining.Ending("; the wait ends by", until), ""
		}
		overdue = what
	}
	return reason.Note{}, overdue
}

// inTraffic reports whether the instance may be answering requests.
func inTraffic(r Removal) bool {
	healthy := slices.ContainsFunc(r.Targets, roster.Target.Serves)
	return r.Instance.State == cloud.Running && (healthy || r.NodeIs(nomad.NodeReady))
}

// leaveTargets returns the targets to deregister before the drain, or says that they must wait for
// their turn. A group's last healthy target is not among them: its work has to come up elsewhere first.
func leaveTargets(r Removal) (leave []roster.Target, turn reason.Note) {
	if r.Instance.Standing.Lifecycle == cloud.Standby {
		return nil, reason.Note{}
	}
	for _, t := range r.Targets {
		if !t.Registered() {
			continue
		}
		turn = awaitTurn(r, t)
		if turn.Set() {
			return nil, turn
		}
		if !lastHealthy(r, t) {
			leave = append(leave, t)
		}
	}
	leavesAll := len(leave) == lo.CountBy(r.Targets, roster.Target.Registered)
	if !leavesAll && !r.Pool.Backend.RegistersTargets {
		return nil, reason.Note{}
	}
	return leave, reason.Note{}
}

// deregisterBeforeRelease holds a release until the instance has left its target groups. A terminated instance
// can be deregistered later, but a released one is no longer the plugin's to touch.
func deregisterBeforeRelease(r Removal) Step {
	if !endsInRelease(r) || !r.Pool.Backend.RegistersTargets || r.TakenByAWS {
		return Step{}
	}
	registered := lo.Filter(r.Targets, func(t roster.Target, _ int) bool {
		tried := !t.Last.Register && !t.Last.First.IsZero()
		return t.Registered() && (!tried || r.Pool.Within(t.Last.First, maxReleaseWait))
	})
	if len(registered) == 0 {
		return Step{}
	}
	why := reason.Deregistering.Note("it has to leave %s before it is released", registered[0].Group.Name())
	step := r.step(Wait, why)
	step.Leave = registered
	return step
}

// LeftBehind returns the targets that a removal which is past its first phase has yet to deregister.
func (r Removal) LeftBehind(terminating bool) []roster.Target {
	return lo.Filter(r.Targets, func(t roster.Target, _ int) bool {
		return t.Registered() && (terminating || !lastHealthy(r, t) && (r.TakenByAWS || !healthAwaited(r, t)))
	})
}

// healthAwaited reports whether the group cannot be read, and is still given time to answer.
func healthAwaited(r Removal, t roster.Target) bool {
	return t.State == cloud.TargetUnknown && r.Pool.Within(t.Group.FaultSince, t.Group.Delay+delayMargin)
}

func getsTraffic(r Removal, g *roster.UsableTargetGroup, instanceID string) bool {
	target := roster.TargetID{Group: g.ARN, Instance: instanceID}
	return slices.Contains(g.Healthy, instanceID) && !r.OutOfTraffic[target]
}

// lastHealthy reports whether t serves, and no other target of its target group is known to be as healthy.
func lastHealthy(r Removal, t roster.Target) bool {
	return t.Serves() && !slices.ContainsFunc(t.Group.Healthy, func(id string) bool {
		if id == r.ID() || !getsTraffic(r, t.Group, id) {
			return false
		}
		return t.State != cloud.TargetHealthy || r.Pool.TargetOf(t.Group, id).State == cloud.TargetHealthy
	})
}

// onPort returns the allocation of a service that answers on the target's port, or nil.
func onPort(r Removal, t roster.Target) *nomad.Alloc {
	return r.Alloc(func(a *nomad.Alloc) bool { return r.awaitsTurn(a) && t.AnsweredBy(a) })
}

// overBudget returns the allocation on a healthy target's port if its service cannot spare it, or else nil.
// up counts the service's allocations that are up. One that gets no traffic counts as down, unless it runs on
// an instance that is not meant to be in the target group.
func overBudget(r Removal, t roster.Target) (a *nomad.Alloc, up int) {
	a = onPort(r, t)
	if a == nil || !t.Serves() {
		return nil, 0
	}
	s := r.Pool.Service(a)
	up = lo.CountBy(s.Up, func(peer *nomad.Alloc) bool {
		id := r.Pool.InstanceOfNode(peer.Node)
		_, ours := r.Pool.Instance(id)
		theirs := r.Pool.TargetOf(t.Group, id)
		neverInGroup := !ours && theirs.State == cloud.TargetAbsent && !r.Pool.LeavingTargets[id]
		return getsTraffic(r, t.Group, id) || neverInGroup
	})
	return lo.Ternary(up > s.Count-s.MigrateMaxParallel, nil, a), up
}

// moveUnderWay reports whether another instance, of any pool, has left the group and still has the service to
// hand over.
func moveUnderWay(r Removal, t roster.Target, a *nomad.Alloc) bool {
	service := r.Pool.Service(a)
	inOtherPool := slices.ContainsFunc(slices.Concat(service.Up, service.Moves), func(peer *nomad.Alloc) bool {
		id := r.Pool.InstanceOfNode(peer.Node)
		_, ours := r.Pool.Instance(id)
		leaving := !ours && r.Pool.LeavingTargets[id]
		return leaving && !peer.Finished() && !r.Pool.TargetOf(t.Group, id).Registered()
	})
	runsService := func(other *nomad.Alloc) bool { return other.Group == a.Group && !other.Finished() }
	return inOtherPool || slices.ContainsFunc(r.Pool.Members, func(m *roster.Member) bool {
		awaitsTurn := m.Deregistering && r.Pool.TargetOf(t.Group, m.ID()).Registered()
		leftEarlier := m.State == roster.Leaving && !awaitsTurn && !getsTraffic(r, t.Group, m.ID())
		leavesNow := r.OutOfTraffic[roster.TargetID{Group: t.Group.ARN, Instance: m.ID()}]
		return m != r.Member && (leavesNow || leftEarlier) && m.Runs(runsService)
	})
}

// awaitTurn says why t may not be deregistered yet. The reason is Stalled if its turn is not going to come.
func awaitTurn(r Removal, t roster.Target) reason.Note {
	a := onPort(r, t)
	if a != nil && healthAwaited(r, t) {
		unread := reason.TrafficTurn.Note("%s cannot be read, so job %s may not be able to spare it",
			t.Group.Name(), a.Group.Job)
		return unread.Ending("; the wait ends by", t.Group.FaultSince.Add(t.Group.Delay+delayMargin))
	}
	needed, up := overBudget(r, t)
	if needed == nil {
		// The instances that have left already may yet bring the service up elsewhere.
		if a != nil && lastHealthy(r, t) && moveUnderWay(r, t, a) {
			return reason.TrafficTurn.Note(
				"it is the last healthy target of %s, and waits for the others' work to move", t.Group.Name())
		}
		return reason.Note{}
	}
	s := r.Pool.Service(a)
	note := reason.TrafficTurn.Note(
		"job %s has %d of %d allocations healthy in %s, and migrate.max_parallel = %d lets no other leave it",
		a.Group.Job, up, s.Count, t.Group.Name(), s.MigrateMaxParallel)
	justBegan := r.Deregistering && r.Pool.Within(r.terms.Started, healthWait)
	if !moveUnderWay(r, t, a) && !r.Pool.Within(s.LastMove, healthWait) && !justBegan {
		note.Reason = reason.Stalled
	}
	return note
}
