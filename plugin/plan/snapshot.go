package plan

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Snapshot is everything that a decision rests on.
type Snapshot struct {
	Now time.Time

	// Instances carry the pool's tag, and are sorted by ID. They include those
	// that are gone, whose fates are the record that back-offs are read from.
	Instances []cloud.Instance
	// Template and Subnets are zero where Fault says that EC2 has no such thing.
	Template cloud.Template
	Subnets  []cloud.Subnet
	Fault    string
	Notices  []cloud.Notice
	// NoticesUnread is true until EC2 has answered, or denied, a call for them.
	NoticesUnread bool

	// Nodes are all of the cluster's. Work is costly to read, so it may be nil:
	// a plan that is the worse for that says so in NeedsWork.
	Nodes []*nomad.Node
	Work  *nomad.Work
	// AgentAlloc is the allocation that the plugin runs in, if it runs in one.
	AgentAlloc string

	Memory
}

// Memory is what only a running plugin knows. Losing it does no harm.
type Memory struct {
	// Began is when the action that this snapshot serves began.
	Began    time.Time
	Refusals []Refusal
	Denials  []Denial
	// Ended is when the plugin terminated each instance that is still listed.
	Ended map[string]time.Time
	// Unlisted are the instances that EC2 does not list yet.
	Unlisted map[string]bool
	// Met are the instances that have been seen with a node in this cluster.
	Met map[string]bool
	// Nodeless is when each instance was first seen without a node.
	Nodeless map[string]time.Time
}

// Refusal is a launch that EC2 refused.
type Refusal struct {
	cloud.Refusal
	At time.Time
}

// Denial is a termination that EC2 refused, or said that it would refuse.
type Denial struct {
	cloud.Failure
	At time.Time
}

// Goal is what a plan is for. The zero Goal only finishes removals that have
// begun, which every plan does.
type Goal struct {
	// Upkeep also fills, repairs, replaces and names.
	Upkeep bool
	// Scale also brings the pool to Count.
	Scale bool
	Count int
}
