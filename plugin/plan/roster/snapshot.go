package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// Snapshot is everything that a decision rests on.
type Snapshot struct {
	Now time.Time
	// Began is when the pass that this snapshot serves began.
	Began time.Time
	// Answer is nil unless the agent has just asked the pool's metric.
	Answer *Answer

	Observation
	Memory
}

// Observation is what has been read of AWS and Nomad.
type Observation struct {
	// Instances carry the pool's tag. They include those that are gone, which back-offs are read
	// from. In a snapshot they are sorted by ID, and are as they will be once AWS shows our writes.
	Instances []cloud.Instance
	// Volumes are a stateful pool's data volumes. They are listed with the instances.
	Volumes []cloud.Volume
	// ListedAt is when the read of the instances began, and ListingCame is when it ended.
	ListedAt, ListingCame time.Time

	// Fault says why the template or the subnets are not known. Template is then
	// the last one that was read, if any.
	Template cloud.Template
	Subnets  []cloud.Subnet
	Fault    string
	// Versions are other versions of templates, as far as plans have asked for them.
	Versions []cloud.Template

	Notices []cloud.Notice
	// NoticesUnread is true until EC2 has answered, or denied, a call for the notices.
	NoticesUnread bool

	// Servers tell this cluster's instances from another's. ServersFault says why they are not known.
	Servers      nomad.Servers
	ServersFault string
	// Nodes are all of the cluster's.
	Nodes []*nomad.Node
	// Work is costly to read, so it may be nil or cover some nodes only. A plan that needs more says so.
	// WorkFault says why no more can be read.
	Work      *nomad.Work
	WorkFault string
	// Protectors are the allocations that may keep a node, and are nil until they have been read.
	// Jobs says what has become of the jobs that JobsInQuestion names.
	Protectors *nomad.Protectors
	Jobs       map[nomad.JobID]nomad.JobStanding
	// SpareJobs are those that spare_for names.
	SpareJobs map[nomad.JobID]JobReading
	// Ran holds batch work that came and went since the metric last looked, or is nil.
	// RanFault says why that is not known.
	Ran      *nomad.Work
	RanFault string

	// ASG is nil unless the policy names an Auto Scaling group. Instances, Template and Subnets then stand
	// for its members, settings and zones.
	ASG *ASGReading
	// TargetGroups are the policy's.
	TargetGroups []TargetGroup
	// InstanceTypes are those that EC2 has described, by name.
	InstanceTypes map[string]cloud.InstanceType
	// Catalog is read only for a pool that matches types by pattern. Fault says why it is not known.
	Catalog cloud.Catalog
	Prices  cloud.Prices

	Self  Self
	Asked Asked
}

// JobReading is a job that was read by its name.
type JobReading struct {
	// Known is false if the job has never been read. Fault then says why.
	Known bool
	Fault string
	// Job is nil if it is stopped, or Nomad has no such job.
	Job *nomad.Job
}

// Self is the running plugin. Any field is empty if that is not known.
type Self struct {
	// Copy tells this process from other copies of the plugin, and from those that ran before a restart.
	Copy string
	// Alloc is the allocation that the plugin runs in, and Instance is the instance that it runs on.
	Alloc, Instance string
	// MACs are the addresses of that machine's network interfaces.
	MACs []string
}

// Hosts reports whether the plugin runs on the member's instance.
func (s Self) Hosts(m *Member) bool {
	byMAC := m.Node != nil && slices.Contains(s.MACs, m.Node.Attribute(nomad.AttrMAC))
	isOwnAlloc := func(a *nomad.Alloc) bool { return a.Wanted() && a.ID == s.Alloc }
	return m.ID() == s.Instance || byMAC || m.Runs(isOwnAlloc)
}

// SettingsFailing reports whether any of the back end's settings could not be read.
func (o Observation) SettingsFailing() bool {
	g := lo.FromPtr(o.ASG)
	return cmp.Or(o.Fault, o.Template.ImageFault, o.ServersFault, g.ActivitiesFault, g.RefreshFault, g.HookFault) != ""
}

// DriftUnknown reports whether a slot's instance may only seem to be up to date, because a read has failed.
// If only the image cannot be read, that matters only where a successor was launched for a new image.
func (o Observation) DriftUnknown(slot *Slot) bool {
	if o.Fault != "" {
		return true
	}
	if o.Template.ImageFault == "" || slot == nil || !slot.Paired() {
		return false
	}
	next := slot.Successor.Instance
	return hasCause(next.Tags, reason.Drifted) && next.Source.Version == o.Template.Version
}

// Memory is what only a running plugin knows. Losing it does no harm.
type Memory struct {
	// FirstListed is when the pool was first listed.
	FirstListed time.Time
	// Unsettled are the launches that may have started instances which nobody has seen.
	Unsettled []SentLaunch
	// LaunchAnswers are EC2's recent answers to launches, the oldest first.
	LaunchAnswers []LaunchAnswer
	// PolicyChanged is when the policy last changed.
	PolicyChanged time.Time

	Denials []Denial
	// TerminationProtection is what EC2 last said of each instance that was asked about.
	TerminationProtection map[string]TerminationProtection
	// FailedTerminations counts the calls in a row that got no answer, and LastTermination is when the last was.
	FailedTerminations int
	LastTermination    time.Time
	// Unanswered is when each instance may last have been sent a termination that got no answer.
	Unanswered map[string]time.Time
	// Terminated is when the plugin terminated each instance that is still listed.
	Terminated map[string]time.Time
	// EndedReady are the instances that had a ready node when the plugin terminated them.
	EndedReady map[string]bool
	// Busy is when AWS last said of each instance that it cannot be ended just now.
	Busy       map[string]time.Time
	Heartbeats map[string]Heartbeat
	// HookCompleted are the members whose lifecycle action the plugin has completed.
	HookCompleted map[string]bool
	// Started are the instances that this process has lately launched.
	Started map[string]bool
	// LeavingTargets are the instances of any pool whose removal has begun with a tag, and has not been given up.
	LeavingTargets map[string]bool
	// Unlisted are the instances that EC2 does not list yet.
	Unlisted map[string]bool
	// LookedUp are the instances without the pool's tag that were lately described by ID.
	LookedUp map[string]Lookup

	// VolumeWrites are by the instance that the volume was for.
	VolumeWrites map[string]VolumeWrites

	// TargetWrites are the last registration or deregistration of each target, by any pool.
	TargetWrites map[TargetID]TargetWrite
	// Neighbours are the instances that other pools of the process have launched.
	Neighbours []Arrival

	Metric MetricMemory
	Sightings
}

// Sightings are what one plan leaves for the next. Their maps are never changed.
type Sightings struct {
	// Orders are the operator's newest that were seen. They last even if every instance that held a copy has ended.
	Orders cloud.Orders
	// ProtectedBy is what kept each instance in the last plan, which its record may not say yet.
	ProtectedBy map[string]nomad.Protections
	// Samples are the nodes that shapes were learned from.
	Samples []Sample
	// Overpriced is since when each instance has had a cheaper offer of its own size.
	Overpriced map[string]time.Time
	// JoinedHere is true once an instance of the pool has been seen with a node in this cluster.
	JoinedHere bool
	// HadNode are the instances that have been seen with a node in this cluster.
	HadNode map[string]bool
	// JoinedElsewhere are the instances that had a node in the cluster that the plugin was pointed at before this one.
	JoinedElsewhere map[string]bool
	// Nodeless is when each instance was first seen without a node.
	Nodeless map[string]time.Time
	// Removing are the instances that the plugin is removing, or was when drain_on_shutdown overwrote its marker.
	Removing map[string]bool
	// Suspected is since when each zone has seemed to have failed.
	Suspected map[string]time.Time
	// EverHealthy are the targets that have been seen healthy.
	EverHealthy map[TargetID]bool
	// WasHeld are the instances whose node an operator had cordoned or drained, as of the last plan.
	WasHeld map[string]bool
	// Disputed is since when each instance with another cluster's mark has had a ready node in this one.
	Disputed map[string]time.Time
	// Missing is when each instance that was being removed was first not listed.
	Missing map[string]time.Time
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

// ProtectionFrom reads EC2's answer about an instance's protection. The cause is nil if the instance is not
// protected. A role that may not ask goes ahead without knowing. Any other failure is no answer.
func ProtectionFrom(cause *cloud.Error, at time.Time) (read TerminationProtection, answered bool) {
	switch {
	case cause == nil:
		return TerminationProtection{Known: true, At: at}, true
	case cause.Class == cloud.Protected:
		return TerminationProtection{Known: true, Evidence: cause.Message, At: at}, true
	}
	return TerminationProtection{At: at}, cause.Code == cloud.CodeUnauthorized
}

// Within reports whether less than span has passed since start.
func (s *Snapshot) Within(start time.Time, span time.Duration) bool {
	return s.Now.Before(start.Add(span))
}
