package roster

import (
	"fmt"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

// findTriggers says of each member why it should be replaced, if it should.
func (r builder) findTriggers() {
	for _, m := range r.Members {
		m.Drift = append(r.drift(m.Instance), missingVolume(r.Spec, m)...)
		m.Trigger = r.trigger(m)
	}
}

// trigger returns the most urgent cause for which a member is due, with the evidence.
func (r builder) trigger(m *Member) reason.Note {
	if m.Instance.State == cloud.Requested || m.Claim == Unproven || leftToOperator(m) {
		return reason.Note{}
	}
	for _, c := range causes {
		// A replacement that could not wait stays due once it has begun.
		if c.Voluntary && m.Fate() == Yields && !CauseIn(m.Terms).Voluntary {
			return CauseIn(m.Terms).Reason.Note("its removal began at %s", words.Clock(m.Terms.Started))
		}
		if c.due == nil || c.NeedsSuccessor && !r.Backend.LaunchesSuccessors {
			continue
		}
		if evidence := c.due(r.Roster, m); evidence != "" {
			return reason.Note{Reason: c.Reason, Detail: evidence}
		}
	}
	return reason.Note{}
}

// leftToOperator reports whether an operator's cordon or drain keeps a member from being due. It does not if the
// member is retired, or if its Auto Scaling group is terminating it and no drain is running.
func leftToOperator(m *Member) bool {
	if m.State != Held || m.Retired() {
		return false
	}
	return !m.AwaitsHook() || m.Node.Draining()
}

func groupTerminating(_ *Roster, m *Member) string {
	if !m.AwaitsHook() {
		return ""
	}
	return fmt.Sprintf("its group is terminating it, and the hook %s waits until %s",
		m.Notice.Code, words.Clock(m.Notice.At))
}

func interrupted(_ *Roster, m *Member) string {
	if !m.TakenByAWS {
		return ""
	}
	return fmt.Sprintf("EC2 takes the instance at %s (%s)", words.Clock(m.Notice.At), m.Notice.Code)
}

func scheduledEvent(_ *Roster, m *Member) string {
	if m.Notice == nil {
		return ""
	}
	return fmt.Sprintf("EC2 has scheduled %s for %s", m.Notice.Code, words.Clock(m.Notice.At))
}

func broken(r *Roster, m *Member) string {
	if impairment := r.impaired[m.ID()]; impairment != "" {
		return impairment
	}
	if m.State != Broken {
		return ""
	}
	return fmt.Sprintf("%s, and it has had no ready node since %s", m.Condition.Detail, words.Clock(m.UnreadySince))
}

func retired(_ *Roster, m *Member) string {
	if !m.Retired() {
		return ""
	}
	if m.ToRelease {
		return "it has the tag " + cloud.TagRelease + ", so it is left running"
	}
	if m.RetiredByForce() {
		return "it has the tag " + cloud.TagRetire + " with the value " + cloud.RetireByForce
	}
	return "it has the tag " + cloud.TagRetire
}

// retiredMember is for a group, which launches a member's replacement only once the member has gone.
func retiredMember(r *Roster, m *Member) string {
	if !m.Retired() || r.Backend.LaunchesSuccessors {
		return ""
	}
	if m.ToRelease {
		return "the group's tag " + cloud.TagRetiring + " releases it, so it is left running on standby"
	}
	return "the group's tag " + cloud.TagRetiring + " names it"
}

func drifted(r *Roster, m *Member) string {
	if !r.Spec.ReplaceDrifted || len(m.Drift) == 0 || !inRollout(m) {
		return ""
	}
	change := m.Drift[0]
	if change.Key == keyImage {
		return fmt.Sprintf("it runs the image %s, and the template's parameter has moved to %s", change.From, change.To)
	}
	if change.Key == "aws_instance_types" && r.Spec.ByPattern() {
		return fmt.Sprintf("its type %s is not among those that the policy matches", change.From)
	}
	if change.Key == keyVersion {
		wants := r.Spec.Version + " is now"
		if r.Spec.Version == change.To {
			wants = "the policy says"
		}
		return fmt.Sprintf("it runs template version %s, and %s %s", change.From, wants, change.To)
	}
	return fmt.Sprintf("it has %s, and %s is %s", change.From, change.Key, change.To)
}

func tooOld(r *Roster, m *Member) string {
	if r.Spec.MaxAge == 0 || r.Within(m.Instance.Launched, r.Spec.MaxAge) || !inRollout(m) {
		return ""
	}
	return fmt.Sprintf("it started at %s, and node_max_age is %s", words.Clock(m.Instance.Launched), r.Spec.MaxAge)
}

// inRollout reports whether a rollout may replace the member. A member that takes no work is left to repair,
// unless its replacement has begun.
func inRollout(m *Member) bool { return m.State == Serving || m.State == Leaving || m.Slot.Paired() }

// rebalancing keeps a move between zones going for as long as it evens them. The
// plan begins such moves, since they depend on the tally that its other steps leave.
func rebalancing(r *Roster, m *Member) string {
	if !r.Spec.Rebalance || !m.IsCurrent() || !m.Slot.Paired() || standsIn(m.Slot.Successor) {
		return ""
	}
	from, to := m.Zone(), m.Slot.Successor.Zone()
	if from == to || !r.HasZone(from) || !r.HasZone(to) || r.Tally[to] > r.Tally[from] {
		return ""
	}
	return fmt.Sprintf("it makes way for %s in %s", m.Slot.Successor.ID(), to)
}

func restoringBase(r *Roster, m *Member) string {
	return lo.Ternary(r.Spec.OnDemandBase > 0, makesWay(m, reason.OnDemandBase), "")
}

func consolidating(r *Roster, m *Member) string {
	return lo.Ternary(r.Spec.Consolidate, makesWay(m, reason.Consolidate), "")
}

// makesWay keeps a member due once a plan has launched its successor for that cause, even if prices change meanwhile.
func makesWay(m *Member, why reason.Reason) string {
	if !m.IsCurrent() || !m.Slot.Paired() || !hasCause(m.Slot.Successor.Instance.Tags, why) {
		return ""
	}
	next := m.Slot.Successor.Instance
	return fmt.Sprintf("it makes way for %s, which is %s %s", next.ID, next.Market, next.Type)
}

// hasCause reports whether an instance's tags say that it was launched as a successor for that cause.
func hasCause(tags cloud.Tags, why reason.Reason) bool {
	return tags.Get(cloud.TagCause) == string(why)
}
