package removal

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// At a drain's deadline Nomad stops everything on the node at once, whether or not the plugin is
// there to see that the work has no place. So a drain that the plugin chose has no deadline in
// Nomad, and the plugin forces it when node_drain_deadline has passed without progress.
// Only an instance that EC2 or its group is taking gets a real deadline.

const (
	// noticeLag outlasts the time between two polls for notices.
	noticeLag = 45 * time.Second
	// deadlineSlack is the most by which Nomad's deadline differs from the one that was sent.
	deadlineSlack = time.Minute
	// farDeadline stands in for no deadline, since Nomad rechecks a drain only if it is sent with one.
	farDeadline = 10 * 365 * 24 * time.Hour
	// forceNow is the timeout that stops all of a node's work at once.
	forceNow = -time.Second
)

// timeoutFor returns the deadline that a drain gets in Nomad; 0 is for none.
func timeoutFor(r Removal) time.Duration {
	if !r.TakenByAWS || sparedBatch(r) != nil {
		return 0
	}
	left := r.Notice.At.Sub(r.Pool.Now) - roster.NoticeMargin
	switch {
	case workUnseen(r).Set():
		return 0 // There may be batch work.
	case left > 0:
		return left
	}
	return forceNow
}

// sparedBatch returns batch work on the node that no deadline may stop, or nil.
func sparedBatch(r Removal) *nomad.Alloc {
	switch batchRule(r) {
	case roster.BatchStops:
		return nil
	case roster.BatchIsLost:
		// A sysbatch job belongs to its node, and is not run again either way.
		return r.Alloc(func(a *nomad.Alloc) bool { return a.Wanted() && a.JobType == nomad.Batch })
	default:
		return r.Alloc(LiveBatch)
	}
}

// dropDeadline takes the deadline off a running drain whose instance nothing is taking. An earlier
// release gave every drain one, and EC2 can call a notice off. It needs no reading of the work.
func dropDeadline(r Removal) Step {
	ahead := r.Pool.Now.Before(r.terms.Deadline)
	if !r.Node.Draining() || !ahead || mayBeTaken(r) || operatorsDeadline(r) {
		return Step{}
	}
	why := reason.Draining.Note("its drain loses its deadline in Nomad, so that only a running plugin forces it")
	return r.drain(Redrain, why, 0)
}

// mayBeTaken reports whether AWS is taking the instance, or its drain began for a notice that this process may
// have yet to read.
func mayBeTaken(r Removal) bool {
	noticeMayBeUnread := r.Pool.NoticesUnread || r.Pool.Within(r.terms.Started, noticeLag)
	return r.TakenByAWS || r.cause.Forced && noticeMayBeUnread
}

// adjustDeadline sends a running drain again if it has to be forced, or its instance is about to be taken.
func adjustDeadline(r Removal) Step {
	if r.TakenByAWS {
		return fitToNotice(r)
	}
	due := forcedAt(r)
	if due.IsZero() || r.Pool.Now.Before(due) || !nomadDeadline(r).IsZero() || r.NodeIs(nomad.NodeDown) {
		return Step{}
	}
	why := reason.Draining.Note("it has made no progress for node_drain_deadline, which is %s, so the drain is forced",
		r.terms.Timeout)
	return r.drain(Redrain, why, forceNow)
}

// fitToNotice gives the drain of an instance that AWS is taking the deadline that is best for its work.
func fitToNotice(r Removal) Step {
	batch := sparedBatch(r)
	deadline := r.terms.Deadline
	switch {
	case batch != nil && deadline.IsZero():
	case batch != nil:
		why := reason.BatchWork.Note("%s, which Nomad runs again only if no deadline stops it", batchNote(batch).Detail)
		return asInterrupted(r).drain(Redrain, why, 0)
	case r.WouldStayDown().Set():
		// A service that a deadline stopped would stay down, whereas Nomad replaces one that is lost with its node.
	case deadline.IsZero() || deadline.After(lo.Latest(r.Pool.Now, r.Notice.At.Add(-roster.NoticeMargin/2))):
		why := reason.Interrupted.Note("EC2 takes the instance at %s, so the drain must end sooner",
			words.Clock(r.Notice.At))
		return asInterrupted(r).drain(Redrain, why, timeoutFor(r))
	case r.AwaitsHook() && r.Pool.Now.Before(deadline) && r.Notice.At.Sub(deadline) > roster.NoticeMargin*3/2:
		why := reason.GroupTerminating.Note("its hook now waits until %s, so the drain may take longer",
			words.Clock(r.Notice.At))
		return r.drain(Redrain, why, timeoutFor(r))
	}
	return Step{}
}

// asInterrupted returns the removal on the terms of an instance that EC2 is taking.
func asInterrupted(r Removal) Removal {
	r.terms.ProtectBatch = false
	if r.cause.NeedsSuccessor {
		r.terms.Reason = string(reason.Interrupted)
	}
	return r
}

// forcedAt returns when the drain is or was forced, by Nomad or by the plugin; zero means never.
func forcedAt(r Removal) time.Time {
	due := cmp.Or(nomadDeadline(r), r.terms.Deadline, ownDeadline(r))
	if due.IsZero() || r.Node.Draining() {
		return due
	}
	// Nomad stops system jobs only as it closes the drain.
	return lo.Latest(due, r.local(r.Node.Drain.Updated))
}

// ownDeadline returns when the plugin forces the drain if nothing more happens; zero means never.
// Services that wait for their turn are never forced off a node that is up: a stall undoes the drain.
func ownDeadline(r Removal) time.Time {
	servicesWait := r.NodeIs(nomad.NodeReady) && r.Runs(r.needsTurn)
	if r.terms.Timeout == 0 || sparedBatch(r) != nil || servicesWait {
		return time.Time{}
	}
	return lastProgress(r).Add(r.terms.Timeout)
}

// lastProgress returns when an allocation last moved off the node, or ended there.
func lastProgress(r Removal) time.Time {
	last := r.terms.Started
	for _, a := range r.Allocs {
		next := r.Pool.Moved.Next[a.Next]
		switch {
		case a.JobType == nomad.System:
		case a.Finished() && (r.drained(a) || a.JobType.RunsToCompletion()):
			last = lo.Latest(last, r.local(a.Modified))
		case r.drained(a) && next != nil:
			// A task that will not stop can report a change at any time, so its replacement dates the move.
			last = lo.Latest(last, r.local(next.Created))
		}
	}
	return last
}

// nomadDeadline returns when Nomad forces a running drain by itself; zero means never.
func nomadDeadline(r Removal) time.Time {
	deadline := r.local(r.Node.Drain.Deadline)
	if deadline.Sub(r.Pool.Now) > farDeadline/2 {
		return time.Time{}
	}
	return deadline
}

// operatorsDeadline reports whether an operator has sent the drain again with a deadline of their own, which stands.
func operatorsDeadline(r Removal) bool {
	deadline := nomadDeadline(r)
	return !deadline.IsZero() && deadline.Sub(r.terms.Deadline).Abs() > deadlineSlack
}

// timeLeft returns the timeout with which the drain can be sent again on the same terms.
func timeLeft(r Removal) time.Duration {
	deadline := nomadDeadline(r)
	if !deadline.IsZero() {
		return deadline.Sub(r.Pool.Now)
	}
	return farDeadline
}
