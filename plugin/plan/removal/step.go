package removal

import (
	"slices"
	"time"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// Action is what a plan does with an instance.
type Action string

// The actions.
const (
	Ignore     Action = "ignore"     // It is not the plugin's to touch.
	Keep       Action = "keep"       // Leave it as it is.
	Replace    Action = "replace"    // Leave it as it is while its successor is launched.
	Deregister Action = "deregister" // Begin its removal by cordoning its node, and taking it out of its target groups.
	Cordon     Action = "cordon"     // Keep new work off it, as its group is terminating it.
	Drain      Action = "drain"      // Begin its removal, or go on to drain its node.
	Wait       Action = "wait"       // Let its removal run on.
	Redrain    Action = "redrain"    // Send its drain again, with new terms or to have it rechecked.
	Restore    Action = "restore"    // Undo its removal, and return its node to service.
	Terminate  Action = "terminate"  // End it.
	Release    Action = "release"    // Take it out of the pool, and leave it running.
	Purge      Action = "purge"      // Make Nomad forget its node, now that it is gone.
)

// Changes reports whether the action writes to the node or the instance.
func (a Action) Changes() bool {
	return slices.Contains([]Action{Deregister, Cordon, Drain, Redrain, Restore, Terminate, Release, Purge}, a)
}

// Ends reports whether the instance is no member of the pool after the action.
func (a Action) Ends() bool { return a == Terminate || a == Release }

// Step is an action, its reason, and what it sends to Nomad.
type Step struct {
	Action Action
	reason.Note
	// Marker holds the terms of the removal, and is zero if there is none.
	Marker nomad.Marker
	// Timeout is when a Drain or Redrain is forced: at once if negative, never if 0.
	Timeout time.Duration
	// Overdue is true for a Wait that has no end of its own, and has lasted too long.
	Overdue bool
	// Leave are the targets whose turn has come to be deregistered.
	Leave []roster.Target
}

// Cause returns why the instance is being removed after the step, or the zero Cause.
func (s Step) Cause() roster.Cause {
	if s.Marker.Undone != "" {
		return roster.Cause{}
	}
	return roster.CauseIn(s.Marker)
}

// Fate returns what the step leaves of the instance's share of the count.
func (s Step) Fate() roster.Fate {
	switch {
	case s.Marker.Pool == "" || s.Marker.Undone != "":
		return roster.Stays
	case s.Action.Ends():
		return roster.Leaves
	}
	return s.Cause().Fate()
}
