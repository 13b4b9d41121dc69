package removal

import (
	"cmp"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// phases are what a removal goes through, in order. Each returns its next step, which
// may be its undo, or the zero Step once it is over.
var phases = []func(Removal) Step{deregisterPhase, drainPhase, terminatePhase, purgePhase}

// Next takes a removal that has begun one step further. It returns the zero Step
// if nothing is left to do.
func (r Removal) Next() Step {
	for _, phase := range phases {
		if step := phase(r); step.Action != "" {
			return step
		}
	}
	return Step{}
}

// terminatePhase has no undo of its own: if EC2 refuses, a blocker undoes the drain.
func terminatePhase(r Removal) Step {
	if r.State == roster.Gone {
		return Step{}
	}
	if denial := cmp.Or(r.Backoffs.Denial(r.Member), terminationsFailing(r)); denial.Set() {
		return r.step(Wait, denial)
	}
	failure, _ := r.Pool.FailedZones.Of(r.Zone())
	hold := failure.Hold(r.Pool.Now)
	if hold.Set() && !r.TakenByAWS {
		return r.step(Wait, hold)
	}
	if loss := volumeEndsWithIt(r); loss.Set() {
		return r.step(Wait, loss)
	}
	// A scheduled event drains a node that is kept. EC2 may only stop the instance, so the plugin does not end it.
	kept := cmp.Or(protectionsUnread(r), r.Kept())
	if kept.Set() && !reclaimed(r.Member) {
		return r.step(Wait, kept)
	}
	if step := awaitOwnTurn(r); step.Action != "" {
		return step
	}
	if step := markAsRelease(r); step.Action != "" {
		return step
	}
	if step := deregisterBeforeRelease(r); step.Action != "" {
		return step
	}
	overdue := waitsOf(r)
	if len(overdue) > 0 {
		return r.terminate(r.cause.Reason.Note("the wait is over, although %s", overdue[0].Detail))
	}
	return r.terminate(r.cause.Reason.Note("its work has stopped"))
}

// purgePhase waits for the instance to end, as a client that still runs would register again.
func purgePhase(r Removal) Step {
	_, listed := r.Pool.Instance(r.ID())
	gone := r.Instance.State.Gone() || !listed && r.NodeIs(nomad.NodeDown)
	switch {
	case !r.terms.Purge || !gone:
		return Step{}
	case r.Instance.State == cloud.ShuttingDown:
		return r.step(Wait, reason.ShuttingDown.Note("its node is purged once the instance is terminated"))
	}
	return r.step(Purge, r.cause.Reason.Note("the instance is gone"))
}
