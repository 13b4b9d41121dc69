package memory

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// Event is something that was observed, sent, answered or planned. The log shows events too.
type Event interface{ isEvent() }

// Observed is a reading of the pool's instances, and of the nodes if those could be read.
type Observed struct{ roster.Observation }

// LookedUp is what EC2 said of instances that a listing lacked. Found leaves out those that EC2 does not know.
type LookedUp struct {
	IDs   []string
	Found []cloud.Instance
}

// ProtectorsRead is a reading, which began at Began, of the work that keeps nodes.
type ProtectorsRead struct {
	Protectors *nomad.Protectors
	Jobs       map[nomad.JobID]nomad.JobStanding
	Began      time.Time
}

// ProtectionRead is what EC2 said of instances' protection from termination.
type ProtectionRead struct {
	ByInstance map[string]roster.TerminationProtection
}

// DryRunAnswered is EC2's answer to a dry run of terminating the instances, in a pass that began at Began.
type DryRunAnswered struct {
	Instances []string
	Failures  []cloud.Failure
	Began     time.Time
}

// LaunchSent comes just before a launch is sent.
type LaunchSent struct{ Launch cloud.Launch }

// LaunchAnswered follows LaunchSent, unless the call was a repeat and was cut off.
type LaunchAnswered struct {
	Step   op.Step
	Answer roster.LaunchAnswer
}

// Resized is the answer to a rise in a group's desired capacity.
type Resized struct {
	Step op.Step
	op.Resize
	Err error
}

// Terminated is the answer to the terminations of one plan. Those that are not among the Failures have succeeded.
type Terminated struct {
	Ops      []op.Terminate
	Failures []cloud.Failure
}

// RemovalRecorded is the answer to a write of an instance's removal tag.
type RemovalRecorded struct {
	op.RecordRemoval
	Err error
}

// StoodBy is the answer to moving a group's member to standby, or back.
type StoodBy struct {
	Step op.Step
	op.Standby
	Err error
}

// HeartbeatSent is the answer to a heartbeat that was sent At a time.
type HeartbeatSent struct {
	Step op.Step
	op.Heartbeat
	At  time.Time
	Err error
}

// Tagged is the answer to one call that sets the same tags on instances. VolumesErr is the error of the call
// before it, which tags their volumes.
type Tagged struct {
	Instances       []op.Subject
	Tags            cloud.Tags
	Err, VolumesErr error
}

// RecordedInMeta is the answer to a write of what keeps an instance to its node's meta.
type RecordedInMeta struct {
	Instance string
	op.RecordInMeta
	Err error
}

// TargetsWritten is the answer to one call that registers or deregisters instances.
type TargetsWritten struct {
	TargetGroup string
	Register    bool
	Instances   []op.Subject
	Targets     []cloud.Target
	Failures    []cloud.Failure
}

// VolumeWritten is the answer to a write for the data volume of a step's instance.
type VolumeWritten struct {
	Step op.Step
	Op   op.Op
	Err  error
}

// StepEnded says how a step that changes a node or ends an instance went. Nothing is remembered of it.
type StepEnded struct {
	Step op.Step
	Err  error
}

// TaggingEnded lists the calls for one plan's tags that succeeded. Nothing is remembered of it.
type TaggingEnded struct{ Calls []Tagged }

// Planned is a plan that was made at a time, and that later ones build on.
type Planned struct {
	Plan *plan.Plan
	At   time.Time
}

// Announced is the room that a pool has coming as of a time, for the other pools to see.
type Announced struct {
	Owner    string
	Arrivals []roster.Arrival
	At       time.Time
}

// Measured is a plan whose answer the metric gave.
type Measured struct{ Plan *plan.Plan }

// PolicyChanged says that the agent has brought another policy.
type PolicyChanged struct{}

func (Observed) isEvent()        {}
func (LookedUp) isEvent()        {}
func (ProtectorsRead) isEvent()  {}
func (ProtectionRead) isEvent()  {}
func (DryRunAnswered) isEvent()  {}
func (LaunchSent) isEvent()      {}
func (LaunchAnswered) isEvent()  {}
func (Resized) isEvent()         {}
func (Terminated) isEvent()      {}
func (RemovalRecorded) isEvent() {}
func (StoodBy) isEvent()         {}
func (HeartbeatSent) isEvent()   {}
func (Tagged) isEvent()          {}
func (RecordedInMeta) isEvent()  {}
func (TargetsWritten) isEvent()  {}
func (VolumeWritten) isEvent()   {}
func (StepEnded) isEvent()       {}
func (TaggingEnded) isEvent()    {}
func (Planned) isEvent()         {}
func (Announced) isEvent()       {}
func (Measured) isEvent()        {}
func (PolicyChanged) isEvent()   {}
