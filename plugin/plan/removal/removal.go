// Package removal holds the rules for removing one instance: the blockers that keep it, and the phases that it goes
// through. Its functions only answer questions, and package plan records the answers.
//
// The package does no I/O and reads no clock. Of the planner's packages it may import only roster and reason. It may
// also import cloud, words, and the packages under scaleutils that do no I/O.
package removal

import (
	"slices"
	"time"

	"github.com/samber/lo"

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
	// FateOf returns any member's fate, with the plan so far.
	FateOf func(*roster.Member) roster.Fate
	// Count is the pool's count, with the plan so far.
	Count int
	// Upkeep is true if the policy may call off a replacement.
	Upkeep bool
	// OutOfTraffic are the targets that the plan has deregistered so far.
	OutOfTraffic map[roster.TargetID]bool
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
	policy := s.Pool.Spec
	cause := roster.CauseOf(why)
	terms := nomad.Marker{
		Pool:             policy.Owner(),
		Instance:         m.ID(),
		Template:         s.Pool.Template.Template,
		Reason:           string(why),
		Started:          s.Pool.Now,
		Timeout:          policy.DrainDeadline,
		IgnoreSystemJobs: policy.IgnoreSystemJobs,
		ProtectBatch:     (policy.ProtectBatch || policy.FinishBatch) && !cause.Forced,
		FinishBatch:      policy.FinishBatch,
		Purge:            policy.Purge,
		Cordoned:         m.State == roster.Held || m.Deregistering && m.Terms.Cordoned,
		Attempt:          1,
		Strikes:          s.Backoffs.Strikes,
		Retire:           m.RetireChecksum(),
	}
	if !s.Pool.Backend.RepeatsTerminations {
		terms.Copy = s.Pool.Self.Copy
	}
	if m.Node != nil {
		// Nomad keeps the start time of a drain that is already running. That time is then of no use for measuring the
		// skew between the clocks.
		terms.SkewUnmeasured = !m.Node.Draining()
		lastDrain := m.Node.Drain.Marker
		if s.Pool.OwnsDrain(m.Node) && !reason.Reason(lastDrain.Undone).Has(reason.Blameless) {
			terms.Attempt = lastDrain.Attempt + 1
		}
		last := m.Record
		if !reason.Reason(last.Undone).Has(reason.Blameless) {
			terms.Attempt = max(terms.Attempt, last.Attempt+lo.Ternary(last.Open(), 0, 1))
		}
	}
	return Removal{m, s, terms, cause}
}

// Resume returns the removal that the marker on a member's node records, or else its tag.
func Resume(s Setting, m *roster.Member) Removal {
	if m.Deregistering {
		r := Propose(s, m, reason.Reason(m.Terms.Reason))
		r.terms.Started = m.Terms.Started
		return r
	}
	terms := m.Node.Drain.Marker
	terms.Skew = m.Node.Drain.Skew()
	terms.SkewUnmeasured = false
	if terms.Timeout == 0 && !terms.Deadline.IsZero() {
		terms.Timeout = terms.Deadline.Sub(terms.Started) // An earlier release wrote the marker.
	}
	if m.Node.Drain.ByClient {
		terms = nomad.Marker{Reason: string(reason.ShuttingDown), Purge: s.Pool.Spec.Purge}
	}
	return Removal{m, s, terms, roster.CauseIn(terms)}
}

// Begin returns the first step. Every node is drained, even one that is down or looks
// empty: the drainer sees work that the token cannot, and the drain's marker is what
// lets a restarted plugin finish.
func (r Removal) Begin(why reason.Note) Step {
	if r.Node == nil {
		return r.terminate(why)
	}
	leave, turn := leaveTargets(r)
	if inTraffic(r) && (len(leave) > 0 || turn.Set()) {
		step := r.step(Deregister, why)
		step.Leave = leave
		return step
	}
	return r.BeginDrain(why)
}

// BeginDrain is Begin for a removal that is past its target groups, or cannot wait for them.
func (r Removal) BeginDrain(why reason.Note) Step { return r.drain(Drain, why, timeoutFor(r)) }

// batchRule is the one place that says what becomes of the node's batch work.
func batchRule(r Removal) roster.BatchRule {
	switch {
	case r.TakenByAWS, r.cause.Forced, r.Notice != nil && r.cause.NeedsSuccessor && !r.terms.ProtectBatch:
		return roster.BatchIsLost
	case !r.terms.ProtectBatch:
		return roster.BatchStops
	case r.terms.FinishBatch:
		return roster.BatchFinishes
	}
	return r.cause.Batch
}

// FitTerms tells the fit check which of the node's work needs a new place.
func (r Removal) FitTerms() fit.Terms {
	// Before Nomad 1.11, batch work that a deadline stops is started again.
	endsForGood := batchRule(r) == roster.BatchStops && r.Node.RunsAtLeast("1.11")
	staysBehind := func(a *nomad.Alloc, _ int) (string, bool) { return a.ID, needsNoPlace(r, a) }
	return fit.Terms{
		LetBatchFinish: batchRule(r) == roster.BatchFinishes || endsForGood,
		Replaced:       r.cause.NeedsSuccessor,
		Backlog:        backlog(r),
		TooShort:       tooShort(r),
		Abandoned:      lo.FilterMap(r.Allocs, staysBehind),
	}
}

// StoppedBatch returns the batch work that the drain's deadline stops, unless it finishes first.
func (r Removal) StoppedBatch() []*nomad.Alloc {
	if batchRule(r) != roster.BatchStops || r.terms.Timeout == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Allocs), func(a *nomad.Alloc) bool { return !LiveBatch(a) })
}

// local converts a time on Nomad's clock to the plugin's clock.
func (r Removal) local(t time.Time) time.Time { return r.Node.Drain.Local(t) }

func (r Removal) step(action Action, why reason.Note) Step {
	return Step{Action: action, Note: why, Marker: r.terms}
}

// terminate returns the step that ends the instance, and says what is lost with it.
func (r Removal) terminate(why reason.Note) Step {
	if endsInRelease(r) {
		return r.step(Release, why)
	}
	if loss := Loss(r.Member); loss.Set() {
		why.Detail += "; " + loss.Detail
	}
	return r.step(Terminate, why)
}

// drain returns a step that writes the marker with a drain that is forced after timeout.
func (r Removal) drain(action Action, why reason.Note, timeout time.Duration) Step {
	step := r.step(action, why)
	step.Timeout = timeout
	step.Marker.Deadline = time.Time{}
	if timeout != 0 {
		step.Marker.Deadline = r.Pool.Now.Add(max(timeout, 0))
	}
	return step
}

// LiveBatch matches the allocations that would lose their progress if they were stopped.
func LiveBatch(a *nomad.Alloc) bool { return a.Wanted() && a.JobType.RunsToCompletion() }

// LiveService matches the allocations of services that are meant to go on.
func LiveService(a *nomad.Alloc) bool { return a.Wanted() && a.JobType == nomad.Service }
