package removal

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// minResend is the least time between two sendings of one drain.
	minResend = 2 * time.Second
	// releaseWait is how long a drained node must stay ready once its instance is no longer listed.
	// That shows that the instance was released, and not terminated.
	releaseWait = 2 * time.Minute
)

// drainPhase lasts until nothing on the node needs the instance any more.
func drainPhase(r Removal) Step {
	if r.State == roster.Gone {
		return returnToService(r)
	}
	if undone := reason.Reason(r.terms.Undone); undone != "" {
		return r.Undo(undone.Note("its removal was given up, and the node is not back in service yet"))
	}
	if step := dropDeadline(r); step.Action != "" {
		return step
	}
	if why := undoneByPause(r); why.Set() {
		return r.Undo(why)
	}
	if unseen := undecided(r); unseen.Set() {
		return r.step(Wait, unseen)
	}
	if why := abortReason(r); why.Set() {
		return r.Undo(why)
	}
	if r.Node.Draining() {
		if step := adjustDeadline(r); step.Action != "" {
			return step
		}
	}
	return watchDrain(r)
}

// returnToService undoes the drain of an instance that an operator took out of the pool in mid-removal.
func returnToService(r Removal) Step {
	if !r.NodeIs(nomad.NodeReady) || r.Instance.State.Gone() {
		return Step{}
	}
	// A terminated instance can lose its tags while Nomad has yet to miss its node.
	_, listed := r.Pool.Instance(r.ID())
	if !listed && !r.Node.Draining() && r.terms.Undone == "" {
		if since, known := r.Pool.Missing[r.ID()]; !known || r.Pool.Within(since, releaseWait) {
			why := reason.NotListed.Note(
				"EC2 no longer lists it in the pool; if its node stays ready, it is returned to service")
			return r.step(Wait, why)
		}
	}
	if !r.Pool.Backend.Tags {
		return r.Undo(reason.Released.Note("the instance has left its group, or is on standby"))
	}
	why := reason.Released.Note("the instance has lost the tag %s, or joined an Auto Scaling group", cloud.TagPool)
	return r.Undo(why)
}

// Undo returns the step that gives the removal up, and returns the node to service.
func (r Removal) Undo(why reason.Note) Step {
	step := r.step(Restore, why)
	if step.Marker.Undone == "" {
		step.Marker.Undone = string(why.Reason)
		// A back-off follows the undo. The checksum lets a newer retire tag end it, but not the present one.
		step.Marker.Retire = r.RetireChecksum()
		if r.Backoffs.IsStrike(why.Reason) {
			step.Marker.Strikes++
		}
	}
	// The marker may have to be written with a new drain, which must stop nothing.
	step.Marker.IgnoreSystemJobs = true
	return step
}

// watchDrain waits for a drain, and sends it again where Nomad needs that.
func watchDrain(r Removal) Step {
	closing := reason.Draining.Note("its work has moved, and Nomad has yet to close the drain")
	missed := missedAlloc(r)
	pending := cmp.Or(pendingWait(r), notListed(r))
	switch {
	case missed != nil && mayResend(r):
		why := reason.Draining.Note("Nomad closed the drain without stopping %s", missed.Name)
		return r.drain(Redrain, why, timeoutFor(r))
	case pending.Set():
		step := r.step(Wait, pending)
		step.Overdue = pending.Reason == reason.DiskMigrating && r.Runs(r.overdueDisk)
		return step
	case !drainOpen(r):
		return Step{}
	case timeLeft(r) >= minResend && mayResend(r):
		// The drainer can miss the last allocation's end, and then leaves the drain open.
		// Sending the drain again with a deadline makes it look.
		return Step{Action: Redrain, Note: closing, Marker: r.terms, Timeout: timeLeft(r)}
	}
	return r.step(Wait, closing)
}

// missedAlloc returns an allocation that a closed drain never picked. Nomad can place
// one on an empty node in the instant in which its drain opens and closes.
func missedAlloc(r Removal) *nomad.Alloc {
	if r.Node.Draining() || !r.NodeIs(nomad.NodeReady) {
		return nil
	}
	return r.Alloc(func(a *nomad.Alloc) bool { return a.Wanted() && !a.Migrating && holdsNode(r, a) })
}

// mayResend reports whether the drain may be sent again. The pause between two sendings grows with the drain's age.
func mayResend(r Removal) bool {
	sent := r.local(r.Node.Drain.Updated)
	return !r.Pool.Within(sent, max(minResend, sent.Sub(r.terms.Started)/2))
}

// drainOpen reports whether Nomad may know of work on the node that we do not.
func drainOpen(r Removal) bool {
	up := r.NodeIs(nomad.NodeReady) || r.NodeIs(nomad.NodeDisconnected)
	deadline := nomadDeadline(r)
	return up && r.Node.Draining() && (deadline.IsZero() || r.Pool.Within(deadline, stopGrace))
}

// CancelledForced reports whether an operator cancelled the drain of a node that AWS is taking.
func CancelledForced(n *nomad.Node) bool {
	return n.Drain.Status == nomad.DrainCanceled && roster.CauseIn(n.Drain.Marker).Forced
}
