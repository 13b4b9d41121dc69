package removal

import (
	"maps"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// blocker is a test that keeps a node.
type blocker struct {
	test func(Removal) reason.Note
	// prevents is true if no removal begins against it.
	prevents bool
	// undoes is true if it also ends a removal that is under way. That needs a ready
	// node to return to service, unless evenIfDown is set.
	undoes, evenIfDown bool
	// allowsSuccessor is true if a dead instance that it keeps gets a successor all the same.
	allowsSuccessor bool
	// allowsAnySuccessor is true if it keeps no instance, dead or not, from getting a successor.
	allowsAnySuccessor bool
}

// blockers are asked in order, and the first that objects gives the reason. None
// applies to an instance that EC2 is taking. Whether the work fits elsewhere is not
// among them, since the answer depends on the plan's other removals.
var blockers = []blocker{
	{test: paused, prevents: true, allowsAnySuccessor: true},
	{test: awaitsRelease, prevents: true},
	{test: orderChanged, undoes: true, evenIfDown: true},
	{test: notListed, prevents: true},
	{test: recordNotListed, prevents: true},
	{test: unproven, prevents: true},
	{test: zoneFailed, prevents: true},
	{test: leftToBackend, prevents: true},
	{test: scaleInProtection, prevents: true, undoes: true},
	{test: relaunched, undoes: true, evenIfDown: true},
	{test: belowMinimum, undoes: true, evenIfDown: true},
	{test: noLongerBeyond, undoes: true},
	{test: zoneFailedAgain, undoes: true},
	{test: terminationProtected, prevents: true, undoes: true, evenIfDown: true, allowsSuccessor: true},
	{test: terminateDenied, prevents: true, undoes: true, evenIfDown: true},
	{test: poolTerminateDenied, prevents: true},
	{test: terminateUnconfirmed, prevents: true},
	{test: nodelessWaits, prevents: true},
	{test: workUnseen, prevents: true},
	{test: protectionsUnread, prevents: true},
	{test: lostWorkHidden, prevents: true, allowsSuccessor: true},
	{test: strayNode, prevents: true},
	{test: volumeEndsWithIt, prevents: true, undoes: true, evenIfDown: true},
	{test: volumeInDoubt, prevents: true, undoes: true},
	{test: sharesDisk, prevents: true},
	{test: ordinalNeeded, prevents: true},
	{test: lowerGoesFirst, prevents: true},
	{test: failureUnrecorded, prevents: true},
	{test: awaitsOtherMembers, prevents: true},
	{test: anotherMemberDown, undoes: true},
	{test: Removal.HoldsData, prevents: true, undoes: true, evenIfDown: true, allowsSuccessor: true},
	{test: holdsAwaitedDisk, prevents: true, undoes: true},
	{test: workUnplaced, undoes: true},
	{test: hostsAgent, prevents: true, undoes: true},
	{test: protected, prevents: true, undoes: true, evenIfDown: true, allowsSuccessor: true},
	{test: refusedBefore, prevents: true},
	{test: batchKeepsNode, prevents: true, undoes: true},
	{test: nodeBackingOff, prevents: true, allowsSuccessor: true},
	{test: workUnhealthy, prevents: true, undoes: true},
	{test: deploymentUnsettled, prevents: true, undoes: true},
	{test: migrateBlocked, prevents: true},
	{test: tooFewInTraffic, prevents: true},
	{test: successorNotInTraffic, prevents: true},
	{test: successorUnhealthy, undoes: true},
	{test: becameLastNode, undoes: true},
	{test: targetGroupUnhealthy, undoes: true},
	{test: poolBackingOff, undoes: true},
	{test: movesStalled, undoes: true},
	{test: successorLost, undoes: true},
	{test: noLongerDue, undoes: true},
}

// Blocker says why the removal may not begin, wherever the work would go.
func (r Removal) Blocker() reason.Note {
	return firstBlocker(r, func(b blocker) bool { return b.prevents })
}

// SuccessorBlocker says why the member may not get a successor. The pool needs one for a
// dead instance, even if something keeps that instance from being terminated.
func (r Removal) SuccessorBlocker() reason.Note {
	dead := r.State == roster.Broken
	return firstBlocker(r, func(b blocker) bool {
		allows := b.allowsAnySuccessor || dead && b.allowsSuccessor
		return b.prevents && !allows
	})
}

// abortReason says why a removal that is under way should be undone. A removal that began for a notice can be undone
// too, once EC2 has called the notice off.
func abortReason(r Removal) reason.Note {
	if mayBeTaken(r) {
		return reason.Note{}
	}
	return firstBlocker(r, func(b blocker) bool { return b.undoes && (b.evenIfDown || r.NodeIs(nomad.NodeReady)) })
}

func firstBlocker(r Removal, applies func(blocker) bool) reason.Note {
	for _, b := range blockers {
		if applies(b) {
			if note := b.test(r); note.Set() {
				return note
			}
		}
	}
	return reason.Note{}
}

func terminateDenied(r Removal) reason.Note     { return r.Backoffs.Denial(r.Member) }
func poolTerminateDenied(r Removal) reason.Note { return r.Backoffs.Denied }
func strayNode(r Removal) reason.Note           { return r.Stray }
func nodeBackingOff(r Removal) reason.Note      { return r.Backoffs.Resting(r.Member) }

// notListed keeps an instance that is known only from memory, since it may have lost the pool's tag.
func notListed(r Removal) reason.Note {
	if r.Pool.Unlisted[r.ID()] {
		return reason.NotListed.Note("EC2 does not list it yet")
	}
	return reason.Note{}
}

// recordNotListed keeps a node that another copy of the plugin seems to be taking out of its target groups.
// Without that removal's tag it looks like an operator's, and a drain would cut its requests short.
func recordNotListed(r Removal) reason.Note {
	draining := slices.ContainsFunc(r.Targets, func(t roster.Target) bool { return t.State == cloud.TargetDraining })
	if r.State == roster.Held && draining && r.Pool.CordonMayBeOurs(r.Member) {
		return reason.NotListed.Note(
			"it has just been cordoned and deregistered, and EC2 may not list the tag of that removal yet")
	}
	return reason.Note{}
}

// unproven keeps an instance that may yet turn out to be another cluster's.
func unproven(r Removal) reason.Note {
	if r.Claim == roster.Unproven {
		return reason.NotListed.Note("no tag says which cluster owns it, and it has yet to join this one")
	}
	return reason.Note{}
}

// zoneFailed keeps every instance in a failed zone that the pool still waits for. Once the zone is back, it keeps
// the instances that have yet to come back with it.
func zoneFailed(r Removal) reason.Note {
	failure, _ := r.Pool.FailedZones.Of(r.Zone())
	if hold := failure.Hold(r.Pool.Now); hold.Set() {
		return hold
	}
	if r.cause.Reason == reason.ZoneFailed && !r.CutOff {
		return reason.ZoneFailed.Note("it has until node_join_timeout to come back")
	}
	return reason.Note{}
}

// terminateUnconfirmed applies once EC2 has left any dry run of a termination unanswered. It then keeps every instance
// that no dry run has cleared. Trying other instances instead would leave the zones uneven.
func terminateUnconfirmed(r Removal) reason.Note {
	if err, asked := r.Pool.Asked.DryRuns[r.ID()]; asked && err == nil {
		return reason.Note{}
	}
	for _, id := range slices.Sorted(maps.Keys(r.Pool.Asked.DryRuns)) {
		err := r.Pool.Asked.DryRuns[id]
		if err != nil && !err.Denies() {
			return reason.TerminateUnconfirmed.Note("EC2 did not confirm that %s may be terminated: %s", id, err)
		}
	}
	return reason.Note{}
}

// workUnseen says why the work on the node cannot be judged. A new removal needs the whole cluster's work. So does the
// removal of an instance whose node Nomad has forgotten.
func workUnseen(r Removal) reason.Note {
	if r.Node == nil {
		unseen := r.Pool.WorkUnseen()
		if r.Joined && !r.TakenByAWS && unseen.Reason == reason.WorkUnread {
			return unseen
		}
		return reason.Note{}
	}
	unseen := r.Pool.WorkUnseen()
	if r.State == roster.Leaving && !r.WatchesOtherMembers() || r.TakenByAWS {
		unseen = r.Pool.WorkUnseenOn(r.Node)
	}
	switch {
	case unseen.Set() && (unseen.Reason == reason.WorkUnread || !r.NodeIs(nomad.NodeDown)):
		return unseen
	case r.Node.Unread != "":
		return reason.Unjudged.Note("its node cannot be read: %s", r.Node.Unread)
	}
	for _, a := range r.Allocs {
		if cause := r.Pool.Work.Unread[a.Group.Job]; cause != "" {
			return reason.Unjudged.Note("what job %s needs is not known: %s", a.Group.Job, cause)
		}
	}
	return reason.Note{}
}

// lostWorkHidden keeps a dead instance while the token cannot see what ran on it.
func lostWorkHidden(r Removal) reason.Note {
	unseen := r.Pool.WorkUnseen()
	if r.Joined && unseen.Reason == reason.HiddenWork && !r.RetiredByForce() {
		return unseen
	}
	return reason.Note{}
}

// undecided says what a removal that is under way has to read before it can go on or be undone.
func undecided(r Removal) reason.Note {
	unseen := workUnseen(r)
	if unseen.Set() || r.TakenByAWS {
		return unseen
	}
	return protectionsUnread(r)
}

// Unread reports whether the node or one of its jobs cannot be read just now.
func (r Removal) Unread() bool { return undecided(r).Reason == reason.Unjudged }

// The pause after a termination that EC2 did not answer doubles with each failure, between these bounds.
const (
	firstTerminatePause = 2 * time.Second
	maxTerminatePause   = time.Minute
)

// terminationsFailing says that EC2 is not to be asked to terminate just now.
func terminationsFailing(r Removal) reason.Note {
	failures := r.Pool.FailedTerminations
	next := r.Pool.LastTermination.Add(roster.ExponentialBackoff(firstTerminatePause, failures, maxTerminatePause))
	if failures > 0 && r.Pool.Now.Before(next) {
		unanswered := reason.BackingOff.Note("EC2 did not answer the last termination")
		return unanswered.Ending(", so the next waits until", next)
	}
	return instanceBusy(r)
}

// nodelessWaits keeps an instance without a node while terminations are failing.
// Such an instance has no drain, so its removal would begin with the termination.
func nodelessWaits(r Removal) reason.Note {
	if r.Node != nil {
		return reason.Note{}
	}
	return terminationsFailing(r)
}

func batchKeepsNode(r Removal) reason.Note {
	a := r.Alloc(LiveBatch)
	if a != nil && batchRule(r) == roster.BatchKeepsNode {
		return batchNote(a)
	}
	return reason.Note{}
}

func batchNote(a *nomad.Alloc) reason.Note {
	return reason.BatchWork.Note("it runs the %s job %s", a.JobType, a.Group.Job)
}

// successorLost does not undo a release whose drain is complete. Another copy of the plugin may have released the
// instance already, and its node has to stay drained.
func successorLost(r Removal) reason.Note {
	mayBeReleased := endsInRelease(r) && !r.Deregistering && !r.Node.Draining()
	if r.cause.Voluntary && !mayBeReleased && !successorIsUp(r) {
		return reason.SuccessorLost.Note("its successor is no longer up")
	}
	return reason.Note{}
}

func successorIsUp(r Removal) bool {
	next := r.Holder
	switch {
	case !r.IsCurrent() || next == nil || next == r.Member:
		return false
	case r.HasVolume():
		return next.ReadyForVolume()
	}
	return next.Node != nil && !next.NodeIs(nomad.NodeDown) || next.Stray.Reason == reason.Unjudged
}

func noLongerDue(r Removal) reason.Note {
	if r.cause.Voluntary && r.Upkeep && !r.Pool.DriftUnknown(r.Slot) && !r.Trigger.Set() {
		return reason.TakenBack.Note("it no longer needs replacing")
	}
	return reason.Note{}
}

// zoneFailedAgain takes back a successor that was leaving because its old instance served again.
func zoneFailedAgain(r Removal) reason.Note {
	if r.cause.Reason != reason.PairUndone || r.Slot == nil || r.Slot.Successor != r.Member {
		return reason.Note{}
	}
	if r.Slot.Current.CutOff && !r.Pool.FailedZones.Has(r.Zone()) {
		return reason.TakenBack.Note("it is needed again in place of %s", r.Slot.Current.ID())
	}
	return reason.Note{}
}
