// Package plan decides what to do with a pool. Decide is pure: it uses no I/O,
// clock, randomness or map order, so a dry run cannot differ from a real one.
package plan

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Plan gives every instance of a pool an action and a reason. No text in it
// changes with the time alone.
type Plan struct {
	Pool string
	Goal Goal
	// Count is the pool's size now, and After its size once the plan is applied.
	Count, After int
	Zones        []Zone
	// Members are sorted by instance ID. An instance that is gone is among them
	// only while something is left to do for its node.
	Members  []*Member
	Launches []*Launch

	// NotReady says why the agent should not act on Count.
	NotReady Note
	// Shortfall says why After falls short of the change that the goal asks for.
	// After a scale-in, the members that were passed over say more.
	Shortfall Note
	Warnings  []Note

	// NeedsWork is true when something was put off for want of Snapshot.Work.
	NeedsWork bool
}

// Zone is one zone's share of Count and of After.
type Zone struct {
	Name          string
	Before, After int
	// Listed is false for a zone in which the policy names no subnet.
	Listed bool
}

// Member is one instance, and what the plan does with it.
type Member struct {
	Instance cloud.Instance
	// Node is nil if the instance has none in this cluster.
	Node  *nomad.Node
	State State
	// Load is zero if the snapshot has no Work.
	Load scaleutils.Load
	// Drift is how the instance differs from what the policy would launch.
	Drift []Change
	// Due says why the instance should be replaced, whether or not it can be now.
	Due Note
	// Old is the instance that this one replaces, and Successor the reverse.
	Old, Successor *Member

	Action Action
	Note
	// PassedOver is true when the plan would remove or replace the instance, but
	// for the reason in Note.
	PassedOver bool
	// Moves are where a Drain is expected to send the node's work.
	Moves []fit.Move
	// Marker and Timeout are what Drain, Redrain and Restore send to Nomad.
	Marker  nomad.Marker
	Timeout time.Duration
	// Tags are to be set on the instance, and VolumeTags on its volumes, whatever
	// the action.
	Tags, VolumeTags cloud.Tags

	facts
}

// Change is one difference between an instance and a key of the policy.
type Change struct{ Key, From, To string }

// Launch is one request for instances. Its ID is left for the sender to fill in.
type Launch struct {
	cloud.Launch
	Note
	// Replaces is the member that the one new instance will succeed, or nil.
	Replaces *Member
	// Canary is true for the successor that a rollout tries before any other.
	Canary bool
}

// Action is what a plan does with a member.
type Action string

// The actions.
const (
	// Ignore is for an instance that is not the plugin's to touch.
	Ignore Action = "ignore"
	// Keep leaves a member as it is.
	Keep Action = "keep"
	// Replace leaves a member as it is while Launches starts its successor.
	Replace Action = "replace"
	// Drain begins a removal.
	Drain Action = "drain"
	// Wait lets a removal run on.
	Wait Action = "wait"
	// Redrain sends a running drain again, with new terms or to have it rechecked.
	Redrain Action = "redrain"
	// Restore gives a removal up, and returns the node to service.
	Restore Action = "restore"
	// Terminate ends an instance.
	Terminate Action = "terminate"
	// Purge makes Nomad forget the node of an instance that is gone.
	Purge Action = "purge"
)

// Changes reports whether the action writes to the member's node or instance.
func (a Action) Changes() bool {
	return a == Drain || a == Redrain || a == Restore || a == Terminate || a == Purge
}

// State is how an instance and its node stand, before the plan.
type State string

// The states.
const (
	// Foreign is an instance that has the pool's tag and is not the plugin's.
	Foreign State = "foreign"
	// Booting has not joined, and is within the boot wait.
	Booting State = "booting"
	// Serving has a node that takes work.
	Serving State = "serving"
	// Held has a node that an operator cordoned or drained.
	Held State = "held"
	// Disconnected has a node that Nomad expects back.
	Disconnected State = "disconnected"
	// Unready has no ready node, and is within the join timeout.
	Unready State = "unready"
	// Broken has had no ready node for the join timeout.
	Broken State = "broken"
	// Leaving has a node that the plugin is removing.
	Leaving State = "leaving"
	// Gone is terminated, or no longer has the pool's tag.
	Gone State = "gone"
)

// States lists every state.
func States() []State {
	return []State{Serving, Booting, Held, Disconnected, Unready, Broken, Leaving, Foreign, Gone}
}

// Changes reports whether applying the plan would write anything.
func (p *Plan) Changes() bool {
	return len(p.Launches) > 0 || slices.ContainsFunc(p.Members, func(m *Member) bool {
		return m.Action.Changes() || len(m.Tags) > 0
	})
}

// Unfinished reports whether a removal may be under way after the plan.
func (p *Plan) Unfinished() bool {
	return slices.ContainsFunc(p.Members, func(m *Member) bool { return m.Action.Changes() || m.Action == Wait })
}
