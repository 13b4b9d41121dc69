package nomad

import "time"

// Work is everything that runs on a cluster or waits to, in a fixed order.
type Work struct {
	// Only is nil for the whole cluster. Otherwise it holds the IDs of the nodes whose work was read.
	// The work of other nodes is then included only as far as the removal of those nodes depends on it.
	Only map[string]bool
	// Index is an index that Nomad had reached when the whole cluster's allocations were listed.
	Index uint64
	// Unread holds, for each job that is not fully known, what could not be read.
	Unread map[JobID]string

	// Allocs are the allocations that have not finished, or were lost. For a node that
	// the plugin is removing, they include all finished ones and what replaced them.
	Allocs []*Alloc
	// Jobs are the current versions of the jobs that Allocs and Queued name, and of the system jobs
	// that ran earlier or that an evaluation names. A job that was stopped or purged is absent.
	Jobs   map[JobID]*Job
	Queued []Queued
	// Deployments are those of the jobs' current versions that have not succeeded.
	Deployments map[TaskGroupID]*Deployment
	// CSIVolumes are the volumes that the jobs ask for. DynamicVolumes are all that the token can read, and are read
	// only with the whole cluster.
	CSIVolumes     []*CSIVolume
	DynamicVolumes []*DynamicVolume
	Scheduler
	// Hidden says how the token was found unable to see all work, or is "".
	Hidden string
}

// Scheduler is how Nomad's scheduler is set up. The zero Scheduler is Nomad's default.
type Scheduler struct {
	// Spread is true when the scheduler spreads work instead of packing it.
	Spread bool
	// ServicesPreempt and BatchPreempts are true when such jobs may evict those of a lower priority.
	ServicesPreempt, BatchPreempts bool
}

// Preempts reports whether a job of that type may evict others.
func (s Scheduler) Preempts(t JobType) bool {
	return t == Service && s.ServicesPreempt || t == Batch && s.BatchPreempts
}

// Group returns the current definition of a job's group, or nil.
func (w *Work) Group(id TaskGroupID) *TaskGroup { return w.Jobs[id.Job].Group(id.Name) }

// Queued counts the allocations of a group that the scheduler could not place.
type Queued struct {
	Group TaskGroupID
	Count int
	// Since is the index at which the allocations were found to have no place.
	Since uint64
	// Began is the time of that, by Nomad's clock.
	Began time.Time
	// Quota names the Nomad quota that held the allocations back then, if one did. Nomad never updates it.
	Quota string
	// Untried is true if the scheduler has yet to look for a place, or will look again by itself.
	Untried bool
}
