package removal

import (
	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// paused keeps every instance while an operator has paused the pool.
// It makes an exception for an instance that may have been terminated already, whose node must get no work back.
func paused(r Removal) reason.Note {
	if r.State == roster.Leaving && r.Pool.MayBeEnding(r.Member).Set() {
		return reason.Note{}
	}
	return r.Pool.Pause()
}

// undoneByPause is asked before any work is read, so that a pause also ends a removal whose work cannot be read.
func undoneByPause(r Removal) reason.Note {
	if mayBeTaken(r) {
		return reason.Note{}
	}
	return paused(r)
}

// endsInRelease reports whether the instance is left running. A group's hook has to be completed all the same.
func endsInRelease(r Removal) bool {
	return (r.ToRelease || r.terms.Retire == roster.ReleaseMark) && !r.AwaitsHook()
}

// awaitsRelease keeps a scale-in from taking a group's member that an operator wants left running,
// since a release takes nothing off the desired capacity. In a pool of the plugin's own, a scale-in
// may take the instance, and then ends in its release.
func awaitsRelease(r Removal) reason.Note {
	scalesIn := r.cause.Reason == reason.Surplus || r.cause.Reason == reason.BeyondCapacity
	if r.ToRelease && scalesIn && r.Pool.ASG != nil {
		return reason.Replacing.Note("an operator has ordered its release")
	}
	return reason.Note{}
}

// orderChanged undoes a removal that began on other orders than the instance has now.
// If the instance is still to go, its removal begins again with a marker that says how it ends.
func orderChanged(r Removal) reason.Note {
	beganAsRelease := r.terms.Retire == roster.ReleaseMark
	switch {
	case r.Pool.MayBeEnding(r.Member).Set():
		return reason.Note{}
	case r.ToRelease && (!beganAsRelease || awaitsRelease(r).Set()):
		return reason.TakenBack.Note("an operator has ordered its release, which begins afresh")
	case beganAsRelease && !r.ToRelease:
		return reason.TakenBack.Note("the order to release it has been withdrawn")
	case r.cause.Reason == reason.RetiredMember && !r.Retired():
		return reason.TakenBack.Note("the group's tag %s no longer names it", cloud.TagRetiring)
	}
	return reason.Note{}
}

// markAsRelease is for a release that was ordered while AWS was taking the instance, so that its removal did not
// begin afresh. Only the drain's marker keeps the node drained once the instance has left the pool.
func markAsRelease(r Removal) Step {
	if !endsInRelease(r) || r.terms.Retire == roster.ReleaseMark {
		return Step{}
	}
	r.terms.Retire = roster.ReleaseMark
	return r.drain(Redrain, reason.Draining.Note("its marker has to say that the instance is left running"), 0)
}
