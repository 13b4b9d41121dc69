package op

import (
	"fmt"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// RecordRemoval sets an instance's removal tag. If it is Optional, its failure does not stop its step.
type RecordRemoval struct {
	Instance string
	// Node is set if the record goes in that node's meta instead.
	Node     string
	Removal  cloud.Removal
	Optional bool
}

// Tag sets tags on the step's instance, and before that on any Volumes.
type Tag struct {
	Tags    cloud.Tags
	Volumes []string
	// Operators is true for the tags of aws_tags, and false for the plugin's own.
	Operators bool
}

// Register adds an instance to a target group.
type Register struct {
	TargetGroup cloud.TargetGroup
	Targets     []cloud.Target
}

// Deregister takes an instance out of a target group.
type Deregister Register

// Terminate ends an instance, if its node is still as the plan found it.
type Terminate struct {
	Instance cloud.Instance
	// Node is nil if the instance had none.
	Node *nomad.Node
	// Pool holds all of the pool's instances, since matching a node to its instance takes the whole list.
	Pool []cloud.Instance
	// Hook is set if the instance's group is terminating it already, and waits only for that lifecycle hook.
	Hook string
	// Decrement is true if the instance's group is to lower its desired capacity by one.
	Decrement bool
	// LeavesRunning ends only the instance's membership of the pool.
	LeavesRunning bool
}

// Standby takes a group's member out of its TargetGroups, or returns it to them. Its failure does not stop its step.
type Standby struct {
	Group, Instance  string
	Enter, Decrement bool
	TargetGroups     []cloud.TargetGroup
}

// Heartbeat restarts the timeout of a hook that a member waits on. Its failure does not stop its step.
type Heartbeat struct{ Group, Hook, Instance string }

// Launch asks for instances.
type Launch struct {
	cloud.Launch
	// Repeat is true if it was sent before, and its outcome is unknown. The same ID starts nothing twice.
	Repeat bool
	// Replaces is the instance that the one new instance will succeed, or is zero.
	Replaces Subject
	Canary   bool
}

// Resize raises a group's desired capacity. Listed is what the group showed when the plan
// was made, and From is what it will show once it has caught up with the plugin's writes.
type Resize struct {
	Group            string
	Listed, From, To int
}

func (RecordRemoval) phase() Phase { return Single }
func (Standby) phase() Phase       { return Single }
func (Heartbeat) phase() Phase     { return Single }
func (Tag) phase() Phase           { return Labels }
func (Register) phase() Phase      { return Targets }
func (Deregister) phase() Phase    { return Targets }
func (Terminate) phase() Phase     { return Terminations }
func (Launch) phase() Phase        { return Launches }
func (Resize) phase() Phase        { return Launches }

func (RecordRemoval) String() string { return "record the removal" }
func (Heartbeat) String() string     { return "extend the hook" }
func (Tag) String() string           { return "tag" }
func (Register) String() string      { return "register" }
func (Deregister) String() string    { return "deregister" }
func (o Resize) String() string      { return fmt.Sprintf("resize from %d to %d", o.From, o.To) }

func (o Terminate) String() string {
	if o.LeavesRunning {
		return "take out of the pool"
	}
	if o.Hook != "" {
		return "complete the hook " + o.Hook
	}
	if o.Instance.Group != "" && !o.Decrement {
		return "terminate with no decrement"
	}
	return "terminate"
}

func (o Standby) String() string {
	if o.Enter {
		return "enter standby"
	}
	return "exit standby"
}

func (o Launch) String() string {
	if o.Repeat {
		return "repeat the launch " + o.ID
	}
	return fmt.Sprintf("launch %d", o.Count)
}

// Separate empties the tag that makes its step's instance a successor. That changes the count, so unlike Tag it is
// not left to the background, where the next pass could overtake it.
type Separate struct{}

// Tags returns the tags that it sets.
func (Separate) Tags() cloud.Tags { return cloud.Tags{{Key: cloud.TagReplaces}} }

func (Separate) phase() Phase   { return Single }
func (Separate) String() string { return "empty the tag " + cloud.TagReplaces }
