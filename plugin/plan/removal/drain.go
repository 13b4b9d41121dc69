package removal

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

const (
	// noticeMargin is left between a forced drain and the loss of the instance, for
	// the tasks to stop in.
	noticeMargin = 30 * time.Second
	// minResend is the least time between two sendings of one drain.
	minResend = 2 * time.Second
	// farDeadline stands in for none, as only a deadline makes Nomad recheck a drain.
	farDeadline = 10 * 365 * 24 * time.Hour
	// forceNow is the timeout that stops all of a node's work at once.
	forceNow = -time.Second
)

// drainPhase lasts until nothing on the node needs the instance any more.
func drainPhase(r Removal) Step {
	if r.State == roster.Gone {
		if r.NodeIs(nomad.NodeReady) && !r.Instance.State.Gone() {
			return r.Undo(reason.Released.Note("the instance has lost the tag %s, or joined an Auto Scaling group", cloud.TagPool))
		}
		return Step{}
	}
	if undone := reason.Reason(r.terms.Undone); undone != "" {
		return r.Undo(undone.Note("its removal was given up, and the node is not back in service yet"))
	}
	if outlastsNotice(r) {
		return hurry(r)
	}
	if unseen := workUnseen(r); unseen.Set() {
		return r.step(Wait, unseen)
	}
	if why := abortReason(r); why.Set() {
		return r.Undo(why)
	}
	return watchDrain(r)
}

// Undo returns the step that gives the removal up, and returns the node to service.
func (r Removal) Undo(why reason.Note) Step {
	step := r.step(Restore, why)
	if step.Marker.Undone == "" {
		if step.Marker.Undone = string(why.Reason); r.Backoffs.IsStrike(why.Reason) {
			step.Marker.Strikes++
		}
	}
	// The marker may have to be written with a new drain, which must stop nothing.
	step.Marker.IgnoreSystemJobs = true
	return step
}

// watchDrain waits for a drain, and sends it again where Nomad needs that.
func watchDrain(r Removal) Step {
	batch, missed := r.Alloc(LiveBatch), missedAlloc(r)
	batchAtRisk := batch != nil && r.batchRule() != roster.BatchStops && !r.Doomed && !r.terms.Deadline.IsZero()
	closing := reason.Draining.Note("its work has moved, and Nomad has yet to close the drain")
	switch pending := cmp.Or(pendingWait(r), notListed(r)); {
	case batchAtRisk && (r.Node.Draining() || missed != nil):
		return r.drain(Redrain, reason.BatchWork.Note("%s, which may finish first", batchNote(batch).Detail), 0)
	case missed != nil && mayResend(r):
		return resend(r, reason.Draining.Note("Nomad closed the drain without stopping %s", missed.Name))
	case pending.Set():
		return r.step(Wait, pending)
	case !r.drainOpen():
		return Step{}
	case timeLeft(r) >= minResend && mayResend(r):
		// The drainer can miss the last allocation's end, and then leaves system jobs
		// running to the deadline. Sending the drain again makes it look.
		return resend(r, closing)
	}
	return r.step(Wait, closing)
}

// missedAlloc returns an allocation that a closed drain never picked. Nomad can place
// one on an empty node in the instant in which its drain opens and closes.
func missedAlloc(r Removal) *nomad.Alloc {
	if r.Node.Draining() || !r.NodeIs(nomad.NodeReady) {
		return nil
	}
	return r.Alloc(func(a *nomad.Alloc) bool { return a.Wanted() && !a.Migrating && r.holdsNode(a) })
}

// mayResend spaces the sendings of one drain, ever more widely.
func mayResend(r Removal) bool {
	sent := r.Node.Drain.Updated
	return !r.Pool.Within(sent, max(minResend, sent.Sub(r.terms.Started)/2))
}

// resend keeps the drain's deadline, and forces it if that has passed.
func resend(r Removal, why reason.Note) Step {
	return Step{Action: Redrain, Note: why, Marker: r.terms, Timeout: cmp.Or(max(timeLeft(r), 0), forceNow)}
}

func timeLeft(r Removal) time.Duration {
	if deadline := r.deadline(); !deadline.IsZero() {
		return deadline.Sub(r.Pool.Now)
	}
	return farDeadline
}

// deadline returns when the drain is forced; zero means never. An operator may have
// sent the drain again with more time, which is honoured.
func (r Removal) deadline() time.Time {
	switch ours, nomads := r.terms.Deadline, r.Node.Drain.Deadline; {
	case !r.Node.Draining() && !ours.IsZero():
		// Nomad forgets the deadline of a drain that has ended.
		return roster.Later(ours, r.Node.Drain.Updated)
	case ours.IsZero() || nomads.IsZero():
		return time.Time{}
	default:
		return roster.Later(ours, nomads)
	}
}

// drainOpen reports whether Nomad may know of work on the node that we do not.
func (r Removal) drainOpen() bool {
	up, deadline := r.NodeIs(nomad.NodeReady) || r.NodeIs(nomad.NodeDisconnected), r.deadline()
	return up && r.Node.Draining() && (deadline.IsZero() || r.Pool.Within(deadline, stopGrace))
}

// outlastsNotice reports whether EC2 will take the instance before its drain is forced.
func outlastsNotice(r Removal) bool {
	return r.Doomed && r.Node.Draining() &&
		(r.terms.Deadline.IsZero() || r.terms.Deadline.After(roster.Later(r.Pool.Now, r.Notice.At.Add(-noticeMargin/2))))
}

func hurry(r Removal) Step {
	if r.terms.ProtectBatch = false; r.cause.NeedsSuccessor {
		r.terms.Reason = string(reason.Interrupted)
	}
	return r.drain(Redrain, reason.Interrupted.Note("EC2 takes the instance at %s, so the drain must end sooner", words.Clock(r.Notice.At)), noticeTimeout(r))
}

// noticeTimeout returns the time that the drain of a doomed instance has.
func noticeTimeout(r Removal) time.Duration {
	if left := r.Notice.At.Sub(r.Pool.Now) - noticeMargin; left > 0 {
		return min(left, cmp.Or(r.Pool.Spec.DrainDeadline, left))
	}
	return forceNow
}

// CancelledForced reports whether an operator cancelled the drain of a doomed node.
func CancelledForced(n *nomad.Node) bool {
	return n.Drain.Status == nomad.DrainCanceled && roster.CauseIn(n.Drain.Marker).Forced
}
