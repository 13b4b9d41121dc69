package nomad

import (
	"strings"
	"time"
)

// Work is everything that runs on a cluster or waits to, in a fixed order.
type Work struct {
	// Only is nil for the whole cluster. Otherwise it holds the nodes whose work is here,
	// with as much of other nodes' as their removal depends on.
	Only map[string]bool
	// Index is one that Nomad had reached when the whole cluster's allocations were listed.
	Index uint64
	// Unread says, of each job that is not fully known, what could not be read.
	Unread map[JobID]string

	// Allocs are the allocations that have not finished, or were lost. For a node that
	// the plugin is removing, they include all finished ones and what replaced them.
	Allocs []*Alloc
	// Jobs are the current versions of the jobs that Allocs and Queued name.
	// So are system jobs that ran earlier, or that an evaluation names. One that was stopped or purged is absent.
	Jobs   map[JobID]*Job
	Queued []Queued
	// Deployments are those of the jobs' current versions that have not succeeded.
	Deployments map[GroupID]*Deployment
	// CSIVolumes and DynamicVolumes are those that the jobs ask for.
	CSIVolumes     []*CSIVolume
	DynamicVolumes []*DynamicVolume
	Scheduler
	// Hidden says how the token was found unable to see all work, or is "".
	Hidden string
}

// Scheduler is how Nomad's scheduler is set up. The zero Scheduler is Nomad's default.
type Scheduler struct {
	// Spread is true when it spreads work instead of packing it.
	Spread bool
	// ServicesPreempt and BatchPreempts are true when such jobs may evict those of a lower priority.
	ServicesPreempt, BatchPreempts bool
}

// Preempts reports whether a job of that type may evict others.
func (s Scheduler) Preempts(t JobType) bool {
	return t == Service && s.ServicesPreempt || t == Batch && s.BatchPreempts
}

// Group returns the current definition of a job's group, or nil.
func (w *Work) Group(id GroupID) *Group { return w.Jobs[id.Job].Group(id.Name) }

// Queued counts the allocations of a group that the scheduler could not place.
type Queued struct {
	Group GroupID
	Count int
	// Since is the index at which they were found to have no place, and Began is the time, by Nomad's clock.
	Since uint64
	Began time.Time
	// Quota names the Nomad quota that held them back then, if one did. Nomad never updates it.
	Quota string
	// Untried is true if the scheduler has yet to look for a place for them, or will look again by itself.
	Untried bool
}

// ClientStatus is what a client last reported of an allocation.
type ClientStatus string

// The client statuses.
const (
	AllocPending  ClientStatus = "pending"
	AllocRunning  ClientStatus = "running"
	AllocUnknown  ClientStatus = "unknown"
	AllocComplete ClientStatus = "complete"
	AllocFailed   ClientStatus = "failed"
	AllocLost     ClientStatus = "lost"
)

// Health is a client's verdict on a service allocation.
type Health int8

// The verdicts.
const (
	HealthUnset Health = iota
	Healthy
	Unhealthy
)

// Alloc is one allocation.
type Alloc struct {
	ID string
	// Name is as Nomad shows it: "web.app[3]".
	Name       string
	Node       string
	Group      GroupID
	JobType    JobType
	JobVersion uint64
	// Canary is true until its deployment is promoted.
	Canary bool

	Status ClientStatus
	Health Health
	// Stopping is true once the servers have told the allocation to stop.
	Stopping bool
	// Migrating is true once a drain has picked it.
	Migrating bool
	// Next is the ID of the allocation that replaced it, if any did.
	Next string
	// Created and Modified are by Nomad's clock.
	Created, Modified time.Time

	// TasksRunning and StopTime are known only on nodes that the plugin is
	// removing. A failed allocation can still have tasks that run. StopTime is
	// the longest that its own job version lets it take to stop.
	TasksRunning bool
	StopTime     time.Duration

	// Protected and Writes are known there too, and among the Protectors. They are from the
	// allocation's own job. Protected is true if its meta, or the group's, sets ProtectedMeta.
	// Writes are the host volumes that a service has mounted for writing.
	Protected bool
	Writes    []string
	// DiskAwaited is known in the same places. It is true for a failed allocation that
	// Nomad reschedules, and whose replacement fetches its ephemeral disk.
	DiskAwaited bool

	// Uses, Cores, Ports and Devices are what it holds on its node. Uses
	// includes the speed of its cores, and Devices are instance IDs.
	Uses    Resources
	Cores   []int
	Ports   []BoundPort
	Devices []string
}

// Finished reports whether the allocation has given its resources back.
func (a *Alloc) Finished() bool {
	return a.Status == AllocComplete || a.Status == AllocFailed || a.Status == AllocLost
}

// Wanted reports whether the allocation runs, or will, and is meant to go on.
func (a *Alloc) Wanted() bool { return !a.Finished() && !a.Stopping }

// BoundPort is a port in use on one address.
type BoundPort struct {
	IP   string
	Port int
}

// CSIVolume is a volume of a storage plugin.
type CSIVolume struct {
	Namespace, ID string
	Plugin        string
	Schedulable   bool
	// NoNodePlugin is true while its plugin is healthy on no node, which alone makes it unschedulable.
	NoNodePlugin bool
	// AccessMode is that of the present claims, such as "single-node-writer".
	AccessMode string
	// Topologies are where the volume can be reached; none means anywhere.
	Topologies []Topology
	// Readers and Writers are the allocations whose claims are not released.
	Readers, Writers []string
}

// DynamicVolume is a host volume that was created through Nomad's API.
type DynamicVolume struct {
	Namespace, ID string
	Ready         bool
	Modes         []VolumeMode
}

// VolumeMode is a way to use a volume.
type VolumeMode struct{ Access, Attachment string }

// Index returns the end of the allocation's name: "[3]".
func (a *Alloc) Index() string { return a.Name[max(0, strings.LastIndexByte(a.Name, '[')):] }

// HandsOver reports whether a removal has to follow the allocation to its replacement.
func (a *Alloc) HandsOver() bool { return a.Migrating || a.DiskAwaited }
