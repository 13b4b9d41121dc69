package removal

import (
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// These rules keep the plugin from having two members of a stateful pool down.

// takesTurns reports whether the removal has to wait for the other members.
// A scale-in does not, since it takes only members that no work needs.
func takesTurns(r Removal) bool {
	return r.HasVolume() && r.cause.NeedsSuccessor && !r.RetiredByForce()
}

// couldWait reports whether the member is replaced although it has not failed.
func couldWait(r Removal) bool {
	return r.cause.Voluntary || r.cause.Reason == reason.ScheduledEvent && r.NodeIs(nomad.NodeReady)
}

// WatchesOtherMembers reports whether the removal is undone if another member goes down.
// To see that, the plan needs the whole cluster's work.
func (r Removal) WatchesOtherMembers() bool { return takesTurns(r) && couldWait(r) }

// mayServe reports whether work may be running on the member's volume.
// A node that is not ready may only be cut off from Nomad, and then its tasks still run.
func mayServe(r Removal) bool {
	switch {
	case !r.Joined || r.Instance.State.Halted():
		return false
	case !r.NodeIs(nomad.NodeReady):
		return true
	}
	return r.Runs(func(a *nomad.Alloc) bool {
		stoppedByThis := r.State == roster.Leaving && r.drained(a)
		return followsVolume(r, a) && (a.Wanted() || stoppedByThis)
	})
}

// awaitsOtherMembers says which other member holds the removal back.
func awaitsOtherMembers(r Removal) reason.Note {
	if !takesTurns(r) || !couldWait(r) && !mayServe(r) {
		return reason.Note{}
	}
	for _, other := range r.Pool.Ordinals {
		switch {
		case other == r.Ordinal || !other.InPlay():
		case other.User != nil && (other.User.State == roster.Leaving || r.FateOf(other.User) == roster.Yields):
			return reason.MemberTurn.Note("ordinal %d goes first, and members go one at a time", other.Number)
		case other.Down == "":
		case onItsWayUp(r.Pool, other):
			return reason.MemberTurn.Note("ordinal %d is starting, and %s", other.Number, other.Down)
		case waitsUntilMended(r, other):
			return reason.MemberDown.Note("ordinal %d is down, since %s; to replace this member regardless, %s",
				other.Number, other.Down, forceIt)
		}
	}
	return reason.Note{}
}

// waitsUntilMended reports whether the removal has to wait, with no time limit, for another ordinal that is down. If
// this member has failed too, it waits only for a lower ordinal, since Nomad places no higher index while a lower one
// waits.
func waitsUntilMended(r Removal, other *roster.Ordinal) bool {
	hasFailed := r.Ordinal.Down != "" && !couldWait(r)
	return mayServe(r) && (!hasFailed || other.Number < r.Ordinal.Number)
}

// onItsWayUp reports whether the ordinal has a new instance, which still has time to get its work healthy.
func onItsWayUp(pool *roster.Roster, o *roster.Ordinal) bool {
	if o.Slot == nil || o.VolumeFault.Set() {
		return false
	}
	m := o.Slot.Current
	starting := m.State == roster.Serving || !m.Joined && m.State != roster.Broken
	return starting && pool.Within(pool.Ordinals.BootBegan(m.Instance), roster.HealthWait(pool))
}

// anotherMemberDown undoes a replacement if another member goes down while this member can still serve.
// If two replacements began in the same instant, that of the lower ordinal goes on.
func anotherMemberDown(r Removal) reason.Note {
	if !r.WatchesOtherMembers() || !mayServe(r) {
		return reason.Note{}
	}
	for _, other := range r.Pool.Ordinals {
		if other != r.Ordinal && other.InPlay() && other.Down != "" && !givesWay(r, other) {
			return reason.TakenBack.Note("ordinal %d has gone down too, since %s", other.Number, other.Down)
		}
	}
	return reason.Note{}
}

// givesWay reports whether another ordinal's removal is the one to be undone.
func givesWay(r Removal, other *roster.Ordinal) bool {
	m := other.User
	if m == nil || m.State != roster.Leaving || m.TakenByAWS || !m.NodeIs(nomad.NodeReady) {
		return false
	}
	theirs := Resume(r.Setting, m)
	return other.Number > r.Ordinal.Number && theirs.WatchesOtherMembers() && mayServe(theirs)
}
