package roster

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Snapshot is everything that a decision rests on.
type Snapshot struct {
	Now time.Time

	// Instances carry the pool's tag, and are sorted by ID. They include those
	// that are gone, which back-offs are read from.
	Instances []cloud.Instance
	// Fault says why the template or the subnets are not known. Template is then
	// the last that was, if any.
	Template cloud.Template
	Subnets  []cloud.Subnet
	Fault    string
	// TemplateUnread is true if EC2 has yet to say which template the policy names, or that there is none.
	TemplateUnread bool
	Notices        []cloud.Notice
	// Versions are the template's others that instances run, as far as they were read.
	Versions []cloud.Template
	// NoticesUnread is true until EC2 has answered, or denied, a call for them.
	NoticesUnread bool

	// Nodes are all of the cluster's. Work is costly to read, so it may be nil or of
	// some nodes only, and a plan that needs more says so. WorkFault says why no more
	// is to be had.
	Nodes     []*nomad.Node
	Work      *nomad.Work
	WorkFault string
	// Protectors are nil until they have been read. Jobs says what has become of those in question.
	Protectors *nomad.Protectors
	Jobs       map[nomad.JobID]nomad.JobStanding

	// Group is nil unless the policy names one. Instances, Template and Subnets then stand for its members, settings and zones.
	Group *GroupReading

	// TargetGroups are the policy's.
	TargetGroups []TargetGroup
	// InstanceTypes are those that EC2 has described, by name.
	InstanceTypes map[string]cloud.InstanceType
	Prices        cloud.Prices
	// Neighbours are the instances that other pools of the process have launched.
	Neighbours []Arrival
	// Ran holds batch work that came and went since the metric last looked, or is nil.
	// RanFault says why that is not known.
	Ran      *nomad.Work
	RanFault string
	// Answer is nil unless the agent has just asked the pool's metric.
	Answer *Answer

	// AgentAlloc is the allocation that the plugin runs in, if it runs in one.
	AgentAlloc string

	// Began is when the pass that this snapshot serves began.
	Began time.Time
	// DryRuns are the dry runs of terminating in that pass: nil if one passed.
	DryRuns map[string]*cloud.Error

	Memory
}

// Memory is what only a running plugin knows. Losing it does no harm.
type Memory struct {
	Refusals []Refusal
	Denials  []Denial
	// TerminationProtection is what EC2 last said of each instance that was asked about.
	TerminationProtection map[string]TerminationProtection
	// ProtectedBy is what kept each instance in the last plan, which its record may not say yet.
	ProtectedBy map[string]nomad.Protections
	// Samples are the nodes that shapes were learned from.
	Samples []Sample
	Metric  MetricMemory
	// TargetWrites are the last registration or deregistration of each target.
	TargetWrites map[TargetID]TargetWrite
	// NextTermination is when EC2 may be asked again, after it left a termination unanswered.
	NextTermination time.Time
	// Unanswered is when each instance may last have been sent a termination that must not be repeated.
	Unanswered map[string]time.Time
	// Terminated is when the plugin terminated each instance that is still listed.
	Terminated map[string]time.Time
	// Overpriced is since when each instance has had a cheaper offer of its own size.
	Overpriced map[string]time.Time
	// Unlisted are the instances that EC2 does not list yet.
	Unlisted map[string]bool
	// HadNode are the instances that have been seen with a node in this cluster.
	HadNode map[string]bool
	// Nodeless is when each instance was first seen without a node.
	Nodeless map[string]time.Time
	// Removing are the instances whose last drain, but for their client's own, was ours.
	Removing map[string]bool
	// Missing is when each instance that was being removed was first not listed.
	Missing map[string]time.Time
}

// Refusal is a launch that EC2 refused.
type Refusal struct {
	cloud.Refusal
	// Source is zero if the refusal holds for every template version.
	Source cloud.Source
	At     time.Time
}

// Denial is a termination that EC2 refused, or said that it would refuse.
type Denial struct {
	cloud.Failure
	At time.Time
}

// TerminationProtection is a reading of an instance's protection from termination.
type TerminationProtection struct {
	// Known is false if the role may not read it. Evidence is "" unless it is on.
	Known    bool
	Evidence string
	At       time.Time
}

// Within reports whether less than span has passed since start.
func (s *Snapshot) Within(start time.Time, span time.Duration) bool {
	return s.Now.Before(start.Add(span))
}
