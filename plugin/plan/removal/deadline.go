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

const (
	// noticeMargin is left between a forced drain and the loss of the instance, for
	// the tasks to stop in.
	noticeMargin = 30 * time.Second
	// undoMargin is left between a stall and the deadline, to undo the drain in.
	undoMargin = time.Minute
	// farDeadline stands in for none, as only a deadline makes Nomad recheck a drain.
	farDeadline = 10 * 365 * 24 * time.Hour
	// forceNow is the timeout that stops all of a node's work at once.
	forceNow = -time.Second
)

// timeoutFor returns the time that a drain needs from now; 0 is for no deadline. The
// policy's deadline counts time without progress, so there is more for each move that
// has to wait for another. That carries the drain to its end if the agent dies.
func timeoutFor(r Removal) time.Duration {
	if sparedBatch(r) != nil {
		return 0
	}
	if r.Doomed {
		return noticeTimeout(r)
	}
	timeout := r.terms.Timeout
	for _, a := range r.Allocs {
		if s := r.Pool.Service(a); s != nil && a.Wanted() && timeout != 0 {
			earlierTurns := (max(s.Draining+r.AlsoDraining[a.Group], 1) - 1) / max(s.MigratesAtOnce, 1)
			timeout = max(timeout, max(r.terms.Timeout, stallTime(r, s)+undoMargin)+time.Duration(earlierTurns)*s.HealthyDeadline)
		}
	}
	return timeout
}

// sparedBatch returns batch work on the node that no deadline may stop, or nil.
func sparedBatch(r Removal) *nomad.Alloc {
	switch r.batchRule() {
	case roster.BatchStops:
		return nil
	case roster.BatchIsLost:
		// A sysbatch job belongs to its node, and is not run again either way.
		return r.Alloc(func(a *nomad.Alloc) bool { return a.Wanted() && a.JobType == nomad.Batch })
	default:
		return r.Alloc(LiveBatch)
	}
}

// adjustDeadline sends a running drain again if its deadline no longer suits its work.
func adjustDeadline(r Removal) Step {
	batch, needed, deadline := sparedBatch(r), timeoutFor(r), r.deadline()
	switch {
	case batch != nil && r.terms.Deadline.IsZero():
	case batch != nil && (r.Doomed || r.cause.Forced):
		return asInterrupted(r).drain(Redrain, reason.BatchWork.Note("%s, which Nomad runs again only if no deadline stops it", batchNote(batch).Detail), 0)
	case batch != nil:
		return r.letFinish(batch)
	case r.Doomed && r.Unretried().Set():
		// What a deadline stopped would stay down, and what is lost is replaced.
	case r.Doomed:
		if r.terms.Deadline.IsZero() || r.terms.Deadline.After(lo.Latest(r.Pool.Now, r.Notice.At.Add(-noticeMargin/2))) {
			return asInterrupted(r).drain(Redrain, reason.Interrupted.Note("EC2 takes the instance at %s, so the drain must end sooner", words.Clock(r.Notice.At)), needed)
		}
	case needed == 0 || r.cause.Forced && !reprieved(r):
	case r.Runs(r.awaitsTurn):
		if r.NodeIs(nomad.NodeReady) && !deadline.IsZero() && timeLeft(r) < needed/2 {
			return r.drain(Redrain, reason.Draining.Note("its services are still moving, so the deadline is renewed"), needed)
		}
	default:
		return takeBackTime(r)
	}
	return Step{}
}

// reprieved reports whether EC2 has called off the loss that a drain began for, and its
// services are still moving.
func reprieved(r Removal) bool {
	return r.cause.Reason == reason.Interrupted && !r.Pool.NoticesUnread && r.Runs(r.awaitsTurn) && !movesStalled(r).Set()
}

// takeBackTime ends the allowance for moves or for batch work, once only tasks that
// do not stop are left. An operator's own extension stands.
func takeBackTime(r Removal) Step {
	last := r.terms.Started
	for _, a := range r.Allocs {
		if r.drained(a) || a.Finished() && a.JobType.RunsToCompletion() {
			last = lo.Latest(last, r.local(a.Modified))
		}
	}
	ours, due := r.terms.Deadline, last.Add(r.terms.Timeout)
	prolonged := !ours.IsZero() && (r.deadline().IsZero() || r.deadline().After(ours.Add(undoMargin)))
	generous := ours.IsZero() || ours.After(due.Add(undoMargin))
	if prolonged || !generous || !r.Runs(r.holdsNode) || r.Pool.Within(last, min(r.terms.Timeout/2, undoMargin)) {
		return Step{}
	}
	why := reason.Draining.Note("nothing is left to move, so the drain is forced at %s", words.Clock(due))
	return r.drain(Redrain, why, cmp.Or(max(due.Sub(r.Pool.Now), 0), forceNow))
}

// asInterrupted returns the removal on the terms of an instance that EC2 is taking.
func asInterrupted(r Removal) Removal {
	if r.terms.ProtectBatch = false; r.cause.NeedsSuccessor {
		r.terms.Reason = string(reason.Interrupted)
	}
	return r
}

// noticeTimeout returns the time that the drain of a doomed instance has. While its
// work is not known it has no deadline, since there may be batch work.
func noticeTimeout(r Removal) time.Duration {
	switch left := r.Notice.At.Sub(r.Pool.Now) - noticeMargin; {
	case workUnseen(r).Set():
		return 0
	case left > 0:
		return left
	}
	return forceNow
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
	switch ours, nomads := r.terms.Deadline, r.local(r.Node.Drain.Deadline); {
	case !r.Node.Draining() && !ours.IsZero():
		// Nomad forgets the deadline of a drain that has ended.
		return lo.Latest(ours, r.local(r.Node.Drain.Updated))
	case ours.IsZero() || nomads.IsZero():
		return time.Time{}
	default:
		return lo.Latest(ours, nomads)
	}
}

// letFinish takes the deadline off a drain, for the sake of batch work.
func (r Removal) letFinish(batch *nomad.Alloc) Step {
	return r.drain(Redrain, reason.BatchWork.Note("%s, which may finish first", batchNote(batch).Detail), 0)
}
