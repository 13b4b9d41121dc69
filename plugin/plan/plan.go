// Package plan decides what to do with a pool. Decide is pure: it uses no I/O,
// clock, randomness or map order, so a dry run cannot differ from a real one.
//
// This package holds the order of the steps, and the ledger that records them. The
// rules are below it: who is in the pool and why each is due (roster), where to
// launch (placement), what a new node would be (shape), what the waiting work needs (demand),
// and what keeps a node or comes next for it (removal). It may import those packages, op, reason, spec and the plain
// types of cloud, scaleutils, zones and words. It imports nothing that does I/O.
package plan

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Goal is what a plan is for. The zero Goal only finishes removals that have
// begun, which every plan does.
type Goal struct {
	// Upkeep also fills, repairs, replaces and names.
	Upkeep bool
	// Scale also brings the pool to Count.
	Scale bool
	Count int
	// GrowOnly forbids a scale-in. It is set when the agent asks for more than the count that it was told, since the
	// pool may have grown past Count meanwhile.
	GrowOnly bool
	// NoticesOnly is for a plan that may rest on an old listing. It drains and replaces
	// the instances that EC2 is taking, and does nothing else.
	NoticesOnly bool
	// Metric also works out what the waiting work needs, and the count at which it fits.
	Metric  bool
	Command Command
	// SkipsClusterWork keeps the plan from asking for the whole cluster's work.
	// The pool's loop sets it while it backs off from that read, after reads that led to nothing.
	SkipsClusterWork bool
}

// FinishesOnly reports whether the goal asks for nothing but the end of the removals that have begun.
func (g Goal) FinishesOnly() bool { return g == Goal{SkipsClusterWork: g.SkipsClusterWork} }

// Plan gives every instance of a pool an action and a reason. No text in it
// changes with the time alone.
type Plan struct {
	Pool string
	// Servers are those of the cluster that it was made for.
	Servers nomad.Servers
	Goal    Goal
	// Orders are the operator's newest. Pause is set while they pause the pool.
	Orders cloud.Orders
	Pause  reason.Note
	// Count is the pool's size now, and After its size once the plan is applied.
	Count, After int
	Zones        []Zone
	// FailedZones include those that are only suspected.
	FailedZones roster.ZoneFailures
	// Stateful is true if the pool has data volumes. Ordinals are otherwise empty.
	Stateful bool
	Ordinals roster.Ordinals
	// Menu is what the pool may launch, and Limits say how much it takes of max_vcpus and max_hourly_cost.
	Menu   placement.Menu
	Limits []placement.Usage
	// Steps are sorted by instance ID. An instance that is gone has one only while
	// something is left to do for its node.
	Steps    []*Step
	Launches []*Launch
	// Resize is how a backend with a capacity of its own gets those launches, or nil.
	// It then chooses their zones and types.
	Resize *op.Resize
	// Repeats are the launches whose outcome is unknown. The rest of the plan waits until they have been sent again.
	Repeats []cloud.Launch

	// NotReady says why the agent should not act on Count.
	NotReady reason.Note
	// Shortfall says why After falls short of the change that the goal asks for.
	// After a scale-in, the members that were passed over say more.
	Shortfall reason.Note
	// HeldBack is true if that shortfall is the plugin's choice, and not a failure.
	HeldBack bool
	Warnings []reason.Note
	// Window is the one for replacements that is open, or else the next. It is zero if the policy has none.
	Window Window

	// Wants is everything that the plan had to do without. Needs is the part of Wants to read now, after which
	// the plan is made again. A plan is applied only once it needs nothing.
	Wants, Needs roster.Needs
	// Partial is true if another plan is called for once this one has been applied. WorkNext is true if that next plan
	// needs the whole cluster's work.
	Partial, WorkNext bool

	// Metric is nil unless the goal asks for it.
	Metric *Metric
	// Samples are what is known of the pool's shapes, and Arrivals are the room that it has coming.
	Samples  []roster.Sample
	Arrivals []roster.Arrival
	// Overpriced says since when each member has had a cheaper offer. It is nil if the plan did not look for offers.
	Overpriced map[string]time.Time
	Prices     cloud.Prices

	// requests are the calls that make the Launches.
	requests []request
}

// Zone is one zone's share of Count and of After.
type Zone struct {
	Name          string
	Before, After int
	// Listed is false for a zone in which the policy names no subnet.
	Listed bool
	Failed bool
}

// Step is what the plan does with one instance.
type Step struct {
	*roster.Member
	removal.Step
	// Effect is by how much the step changes the count.
	Effect int
	// Due says why the instance should be replaced, whether or not it can be now.
	Due reason.Note
	// PassedOver is true when the plan would remove or replace the instance, but
	// for the reason in Note.
	PassedOver bool
	// QueuedSwap is the cheaper launch that takes the instance's place once its turn comes, or nil.
	QueuedSwap *cloud.Launch
	// Moves are where a Drain is expected to send the node's work.
	Moves []fit.Move
	// StoppedBatch is the batch work that the drain's deadline stops, unless the work finishes first.
	StoppedBatch []*nomad.Alloc

	// Ops are the step's writes, in order. Some keep tags and targets up to date, whatever the action.
	Ops []op.Op

	// These three fields become Ops when the plan is closed.
	// record is the removal tag to write, or is zero.
	record cloud.Removal
	// standby is nil unless the member enters or exits standby.
	standby *op.Standby
	// tags are the other tags to set.
	tags cloud.Tags
	// volumeComing is true while nothing but EC2's pace keeps the member from its data volume.
	volumeComing bool
}

// Writes reports whether the step writes more than labels, or the tag that Separate empties.
func (s *Step) Writes() bool {
	return slices.ContainsFunc(s.Ops, func(o op.Op) bool {
		_, separates := o.(op.Separate)
		return op.PhaseOf(o) != op.Labels && !separates
	})
}

// Tags returns the tags that the step sets on the instance, except the removal tag.
func (s *Step) Tags() cloud.Tags {
	return slices.Concat(
		lo.FlatMap(op.All[op.Separate](s.Ops), func(o op.Separate, _ int) []cloud.Tag { return o.Tags() }),
		lo.FlatMap(op.All[op.Tag](s.Ops), func(o op.Tag, _ int) []cloud.Tag { return o.Tags }),
	)
}

// Launch is some instances that are all alike.
type Launch struct {
	cloud.Launch
	reason.Note
	// Replaces is the member that the one new instance will succeed, or nil.
	Replaces *roster.Member
	// Canary is true for the successor that a rollout tries before any other.
	Canary bool
}

// Window is a time in which voluntary replacements may begin.
type Window struct{ Opens, Closes time.Time }

func (p *Plan) warn(notes ...reason.Note) { p.Warnings = append(p.Warnings, notes...) }

func (p *Plan) launched() int { return lo.SumBy(p.Launches, func(l *Launch) int { return l.Count }) }

// Changes reports whether applying the plan would write anything.
func (p *Plan) Changes() bool {
	return len(p.Launches)+len(p.Repeats) > 0 || slices.ContainsFunc(p.Steps, func(s *Step) bool {
		return len(s.Ops) > 0
	})
}

// Unfinished reports whether a removal may be under way after the plan, or a data volume on its way to an instance.
func (p *Plan) Unfinished() bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool {
		return s.Action.Changes() || s.Action == removal.Wait || s.volumeComing
	})
}

// Blocked reports whether the member should be replaced, and something keeps it.
func (s *Step) Blocked() bool { return s.Due.Set() && s.PassedOver }

// needsDryRun reports whether EC2 must first agree that it would terminate the instance.
func (s *Step) needsDryRun() bool {
	begins := s.Action == removal.Deregister || s.Action == removal.Drain || s.Action == removal.Replace
	return begins && !roster.CauseOf(s.Reason).Forced && (!s.Deregistering || !s.TakenByAWS)
}

// Remains reports whether the member is still there once the plan, and its own replacement, have run their course.
func (s *Step) Remains() bool {
	replaced := s.Action == removal.Replace || s.Slot != nil && s.IsCurrent() && s.Slot.Paired() && s.Due.Set()
	return s.Step.Fate() == roster.Stays && !replaced
}
