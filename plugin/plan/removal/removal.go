// Package removal holds the rules for removing one instance: the blockers that keep
// it, and the phases that it goes through. Asking changes nothing.
package removal

import (
	"time"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Setting is what a removal needs to know of the pool, with the plan so far.
type Setting struct {
	Pool     *roster.Roster
	Backoffs roster.Backoffs
	// Holder is the member that holds the slot in question, or nil.
	Holder *roster.Member
	// Upkeep is true if the policy may call off a replacement.
	Upkeep bool
}

// Removal is the removal of one member, proposed or under way.
type Removal struct {
	*roster.Member
	Setting
	// terms are those that the removal began on, whatever the policy says later.
	terms nomad.Marker
	cause roster.Cause
}

// Propose returns a removal on the policy's terms.
func Propose(s Setting, m *roster.Member, why reason.Reason) Removal {
	policy, cause := s.Pool.Spec, roster.CauseOf(why)
	terms := nomad.Marker{
		Pool: policy.Pool, Instance: m.ID(), Template: s.Pool.Template.Template, Reason: string(why), Started: s.Pool.Now,
		IgnoreSystemJobs: policy.IgnoreSystemJobs, ProtectBatch: policy.ProtectBatch && cause.Batch != roster.BatchStops,
		Purge: policy.Purge, Cordoned: m.State == roster.Held, Attempt: 1, Strikes: s.Backoffs.Strikes,
	}
	if m.Node != nil {
		if last := m.Node.Drain.Marker; last.Pool == policy.Pool && reason.Reason(last.Undone) != reason.TakenBack {
			terms.Attempt = last.Attempt + 1
		}
	}
	return Removal{m, s, terms, cause}
}

// Resume returns the removal that the marker on a member's node records.
func Resume(s Setting, m *roster.Member) Removal {
	return Removal{m, s, m.Node.Drain.Marker, roster.CauseIn(m.Node.Drain.Marker)}
}

// Begin returns the first step. Every node is drained, even one that is down or looks
// empty: the drainer sees work that the token cannot, and the drain's marker is what
// lets a restarted plugin finish.
func (r Removal) Begin(why reason.Note) Step {
	switch {
	case r.Node == nil:
		return r.step(Terminate, why)
	case r.cause.Forced && r.Doomed:
		return r.drain(Drain, why, noticeTimeout(r))
	case r.Terms().LetBatchFinish && r.Runs(LiveBatch):
		return r.drain(Drain, why, 0)
	}
	return r.drain(Drain, why, r.Pool.Spec.DrainDeadline)
}

// batchRule is the one place that says what becomes of the node's batch work.
func (r Removal) batchRule() roster.BatchRule {
	if !r.terms.ProtectBatch {
		return roster.BatchStops
	}
	return r.cause.Batch
}

// Terms tells the fit check which of the node's work needs a new place.
func (r Removal) Terms() fit.Terms {
	return fit.Terms{LetBatchFinish: r.batchRule() == roster.BatchFinishes}
}

func (r Removal) step(action Action, why reason.Note) Step {
	return Step{Action: action, Note: why, Marker: r.terms}
}

// drain returns a step that writes the marker with a drain that is forced after timeout.
func (r Removal) drain(action Action, why reason.Note, timeout time.Duration) Step {
	step := r.step(action, why)
	if step.Timeout, step.Marker.Deadline = timeout, (time.Time{}); timeout != 0 {
		step.Marker.Deadline = r.Pool.Now.Add(max(timeout, 0))
	}
	return step
}

// LiveBatch matches the allocations that would lose their progress if they were stopped.
func LiveBatch(a *nomad.Alloc) bool { return a.Wanted() && a.JobType.RunsToCompletion() }

// LiveService matches the allocations of services that are meant to go on.
func LiveService(a *nomad.Alloc) bool { return a.Wanted() && a.JobType == nomad.Service }
