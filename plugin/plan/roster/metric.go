package roster

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// Sample is a node that stands for others of its template version, type, zone and market.
type Sample struct {
	Source cloud.Source
	cloud.Offer
	Node *nomad.Node
}

// Arrival is an instance that will soon take work.
type Arrival struct {
	Instance string
	Shape    *fit.Shape
}

// Answer is what the metric told the agent. The Scale that follows is steered by it.
type Answer struct {
	Count int
	// Work is the reading that the count came from. It steers launches, and is too old for any removal.
	Work *nomad.Work
	// Unneeded are the instances that the count leaves out.
	Unneeded map[string]bool
}

// MetricMemory is what one answer of the metric leaves for the next. Its maps are never changed.
type MetricMemory struct {
	// Idle holds the instances that a scale-in could remove.
	Idle map[string]Idle
	// Oversized is since when a smaller and cheaper instance could have stood in for each instance.
	Oversized map[string]time.Time
	// Asked is when the metric was last asked.
	Asked time.Time
	// Attempts are by task group. Dispatched and periodic jobs go by their parent.
	Attempts map[nomad.TaskGroupID]Attempt
	// Retried is the time of the operator's last retry that has been applied to Attempts.
	Retried time.Time
	// UpSince is when the metric began to ask for more than Count. DownSince is when the metric
	// gave up idle nodes, because asking had brought no new ones.
	UpSince, DownSince time.Time
	Count              int
}

// Idle is since when an instance has been unneeded, and Nomad's index at the last look.
type Idle struct {
	Since time.Time
	Index uint64
}

// Attempt is how a waiting task group has fared with the nodes of one template version.
type Attempt struct {
	Source cloud.Source
	// Nodes with a CreateIndex above Fresh came while the job waited, and have not been judged yet.
	Fresh uint64
	// Nodes with a CreateIndex above Tried came from failed attempts. One of them may still take the job.
	Tried uint64
	// Losses is how many nodes had gone down under one allocation of the task group, when that last counted as a
	// failure. Only a higher number counts as another failure.
	Losses int
	// Suspect is the index of the newest fresh node that has room and has not taken the
	// job, and SuspectSince is when that was first seen.
	Suspect      uint64
	SuspectSince time.Time
	// RoomSince is since when some node has seemed to have room for the task group. Unused is true once that
	// has lasted so long that Nomad must have a reason not to use the room. Both reset when Progress changes.
	RoomSince time.Time
	Unused    bool
	Progress  Progress
	// Failures counts the attempts in a row in which no node took the work. The back-off after the last failure ends at
	// Until. It ends sooner if the job's fingerprint is no longer Job.
	Failures int
	Until    time.Time
	Job      string
	// Unseen is true if a command asks, and the running plugin may be backing off from the work. A command cannot see
	// that back-off.
	Unseen bool
	// Probed are the instance types for which a probe was asked.
	Probed []string
	// ProbedAfter is the index of the newest node of those types that was known at the time.
	ProbedAfter uint64
	// NextProbe is the earliest time for another probe, after one that was of no use.
	NextProbe time.Time
	Yield     Yield
}

// Progress changes whenever Nomad places some of a waiting task group, or gets another version of it.
type Progress struct {
	// Since is the index at which the oldest of its queued work began to wait.
	Since uint64
	// Placed is when its newest allocation was made, in Unix nanoseconds.
	Placed int64
}

// Yield says whether a task group has let smaller work get its nodes first, since it began to wait.
type Yield int8

// The stages. Yielding is for the one answer of the metric in which the task group gives way.
const (
	NotYielded Yield = iota
	Yielding
	Yielded
)

// WorkInPlay returns the work without the queued task groups that Nomad does not place. Those keep no node.
func (s *Snapshot) WorkInPlay() *nomad.Work {
	if len(s.Metric.Attempts) == 0 {
		return s.Work
	}
	work := *s.Work
	work.Queued = slices.DeleteFunc(slices.Clone(work.Queued), func(q nomad.Queued) bool {
		a := s.Metric.Attempts[q.Group.Parent()]
		return a.Unused || s.Now.Before(a.Until)
	})
	return &work
}
