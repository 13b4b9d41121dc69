package roster

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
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
	// Batch says what becomes of the node's batch work.
	Batch BatchRule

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
	{Reason: reason.GroupTerminating, Forced: true, Batch: BatchIsLost, due: groupTerminating},
	{
		Reason: reason.Interrupted, due: interrupted,
		NeedsSuccessor: true, Forced: true, AtOnce: true, Batch: BatchIsLost,
	},
	{Reason: reason.ZoneFailed, NeedsSuccessor: true, AtOnce: true, due: inFailedZone},
	{Reason: reason.ScheduledEvent, NeedsSuccessor: true, due: scheduledEvent},
	{Reason: reason.Repair, NeedsSuccessor: true, due: broken},
	{Reason: reason.RolledBack, NeedsSuccessor: true, due: rolledBack},
	{Reason: reason.Retired, NeedsSuccessor: true, Voluntary: true, AwaitsHealth: true, due: retired},
	{Reason: reason.RetiredMember, KeepsCapacity: true, due: retiredMember},
	{Reason: reason.Drifted, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: drifted},
	{Reason: reason.MaxAge, NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, due: tooOld},
	{
		Reason: reason.Rebalance, due: rebalancing,
		NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true,
	},
	{
		Reason: reason.OnDemandBase, due: restoringBase,
		NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true,
	},
	{
		Reason: reason.Consolidate, due: consolidating,
		NeedsSuccessor: true, Voluntary: true, Windowed: true, AwaitsHealth: true, Batch: BatchKeepsNode,
	},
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

// LaunchedFor returns why a successor's old instance went. The marker on the old node comes first, since a cause
// can change after the launch. Once that node is purged, only the successor's tag names the cause. Earlier
// releases did not write that tag.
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
