package roster

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// Cause is a reason to remove an instance, with the rules that follow from it.
type Cause struct {
	Reason reason.Reason
	// NeedsSuccessor is true for a replacement.
	NeedsSuccessor bool
	// Voluntary is true for a replacement that could wait. It is within max_surge,
	// and is undone if it goes badly.
	Voluntary bool
	// Windowed is true for one that begins only within replace_window.
	Windowed bool
	// Forced is true when the instance goes whatever the plugin does. No blocker keeps it.
	Forced bool
	// AtOnce is true if the successor waits for nothing that would keep the old instance.
	AtOnce bool
	// AwaitsHealth keeps the instance until its services are healthy elsewhere.
	AwaitsHealth bool
	// KeepsCapacity is true if the removal takes nothing off a group's desired capacity.
	KeepsCapacity bool
	Batch         BatchRule

	// due returns the evidence that a member should be replaced for this cause, or "".
	due func(*Roster, *Member) string
}

// BatchRule is what a removal does about batch work under node_protect_batch.
type BatchRule int

// The rules.
const (
	// BatchFinishes drains the node with no deadline.
	BatchFinishes BatchRule = iota
	// BatchKeepsNode passes over the node, as there are others to choose from.
	BatchKeepsNode
	// BatchStops has the drain's deadline end the work.
	BatchStops
	// BatchIsLost drains the node with no deadline, whatever the policy says. Nomad runs
	// work again that is lost with its node, and not work that a deadline has stopped.
	BatchIsLost
)

// causes are in order of urgency: a member is due for the first that applies.
var causes = []Cause{
	{Reason: reason.GroupTerminating, Forced: true, Batch: BatchIsLost, due: expelled},
	{Reason: reason.Interrupted, NeedsSuccessor: true, Forced: true, AtOnce: true, Batch: BatchIsLost, due: interrupted},
	{Reason: reason.ZoneFailed, NeedsSuccessor: true, AtOnce: true, due: inFailedZone},
	{Reason: reason.ScheduledEvent, NeedsSuccessor: true, due: scheduledEvent},
	{Reason: reason.Repair, NeedsSuccessor: true, due: broken},
	{Reason: reason.RolledBack, NeedsSuccessor: true, due: rolledBack},
	{Reason: reason.Retired, NeedsSuccessor: true, Voluntary: true, AwaitsHealth: true, due: retired},
	{Reason: reason.RetiredMember, KeepsCapacity: true, due: retiredMember},
	{Reason: reason.Drifted, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: drifted},
	{Reason: reason.MaxAge, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: tooOld},
	{Reason: reason.Rebalance, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: rebalancing},
	{Reason: reason.OnDemandBase, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: restoringBase},
	{Reason: reason.Consolidate, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, Batch: BatchKeepsNode, due: consolidating},
	{Reason: reason.Surplus, Batch: BatchKeepsNode},
	{Reason: reason.BeyondCapacity, KeepsCapacity: true, Batch: BatchKeepsNode},
	{Reason: reason.SuccessorFailed},
	{Reason: reason.PairUndone},
}

// CauseOf looks a cause up. A reason that is in no row is a plain removal.
func CauseOf(why reason.Reason) Cause {
	return lo.FindOrElse(causes, Cause{Reason: why}, func(c Cause) bool { return c.Reason == why })
}

// CauseIn returns the cause that a drain marker records.
func CauseIn(marker nomad.Marker) Cause { return CauseOf(reason.Reason(marker.Reason)) }

// Cause returns the cause for which the member is due, or the zero Cause.
func (m *Member) Cause() Cause { return CauseOf(m.Trigger.Reason) }

// LaunchedFor returns why a successor's old instance went. Its node's marker has the last
// word, since a cause can change. Once the node is purged only the successor's tag says,
// and an earlier release wrote none.
func (r *Roster) LaunchedFor(successor *Member) (cause Cause, known bool) {
	if old := r.nodeOf[successor.Replaces()]; old != nil {
		return CauseIn(old.Drain.Marker), true
	}
	tagged, known := successor.Instance.Tags.Lookup(cloud.TagCause)
	return CauseOf(reason.Reason(tagged)), known
}

// Fate returns the fate of a member that is being removed for the cause.
func (c Cause) Fate() Fate {
	if c.NeedsSuccessor {
		return Yields
	}
	return Leaves
}

// One drain deadline before a scheduled event, a node stops waiting for its
// successor, and is drained as if it were being reclaimed. That lead is bounded,
// because such a drain ignores every protection.
const minEventLead, maxEventLead = 15 * time.Minute, time.Hour

// findNotices gives each member EC2's earliest warning about it.
func (r builder) findNotices() {
	notices := map[string]*cloud.Notice{}
	for i, n := range r.Notices {
		if known := notices[n.Instance]; !n.Impaired && (known == nil || n.At.Before(known.At)) {
			notices[n.Instance] = &r.Notices[i]
		}
	}
	horizon := r.Now.Add(min(max(r.Spec.DrainDeadline, minEventLead), maxEventLead))
	for _, m := range r.Members {
		m.Notice = notices[m.ID()]
		m.Doomed = m.Notice != nil && (m.Notice.Imminent || m.Notice.At.Before(horizon))
	}
}

// findTriggers says of each member why it should be replaced, if it should.
func (r builder) findTriggers() {
	for _, m := range r.Members {
		m.Drift = append(r.drift(m.Instance), missingVolume(r.Spec, m)...)
		m.Trigger = r.trigger(m)
	}
}

func (r builder) trigger(m *Member) reason.Note {
	if m.Instance.State == cloud.Requested || m.Claim == Unproven || m.State == Held && !m.Retired() && (!m.Expelled() || m.Node.Draining()) {
		return reason.Note{}
	}
	for _, c := range causes {
		if c.Voluntary && m.Fate() == Yields {
			// A replacement that could not wait stays due once it has begun.
			if marker := m.Terms; !CauseIn(marker).Voluntary {
				return CauseIn(marker).Reason.Note("its removal began at %s", words.Clock(marker.Started))
			}
		}
		if c.due != nil && (!c.NeedsSuccessor || r.Backend.LaunchesSuccessors) {
			if evidence := c.due(r.Roster, m); evidence != "" {
				return reason.Note{Reason: c.Reason, Detail: evidence}
			}
		}
	}
	return reason.Note{}
}

func expelled(_ *Roster, m *Member) string {
	if !m.Expelled() {
		return ""
	}
	return fmt.Sprintf("its group is terminating it, and the hook %s waits until %s", m.Notice.Code, words.Clock(m.Notice.At))
}

func interrupted(_ *Roster, m *Member) string {
	if !m.Doomed {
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
	if impairment := r.impaired[m.ID()]; impairment != "" || m.State != Broken {
		return impairment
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
		return fmt.Sprintf("it runs template version %s, and %s %s", change.From, lo.Ternary(r.Spec.Version == change.To, "the policy says", r.Spec.Version+" is now"), change.To)
	}
	return fmt.Sprintf("it has %s, and %s is %s", change.From, change.Key, change.To)
}

func tooOld(r *Roster, m *Member) string {
	if r.Spec.MaxAge == 0 || r.Within(m.Instance.Launched, r.Spec.MaxAge) || !inRollout(m) {
		return ""
	}
	return fmt.Sprintf("it started at %s, and node_max_age is %s", words.Clock(m.Instance.Launched), r.Spec.MaxAge)
}

// inRollout leaves a member that takes no work to repair, unless its replacement has begun.
func inRollout(m *Member) bool { return m.State == Serving || m.State == Leaving || m.Slot.Paired() }

// rebalancing keeps a move between zones going for as long as it evens them. The
// plan begins such moves, since they depend on the tally that its other steps leave.
func rebalancing(r *Roster, m *Member) string {
	if !r.Spec.Rebalance || !m.IsCurrent() || !m.Slot.Paired() || standsIn(m.Slot.Successor) {
		return ""
	}
	from, to := m.Zone(), m.Slot.Successor.Zone()
	if from == to || !r.Lists(from) || !r.Lists(to) || r.Tally[to] > r.Tally[from] {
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

// makesWay keeps a replacement going that the plan began for its own reasons, whatever the prices do meanwhile.
func makesWay(m *Member, why reason.Reason) string {
	if !m.IsCurrent() || !m.Slot.Paired() || m.Slot.Successor.Instance.Tags.Get(cloud.TagCause) != string(why) {
		return ""
	}
	next := m.Slot.Successor.Instance
	return fmt.Sprintf("it makes way for %s, which is %s %s", next.ID, next.Market, next.Type)
}
