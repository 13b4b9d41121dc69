package nomad

import (
	"strings"
	"time"
)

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
	Group      TaskGroupID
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

	// Protected, Writes and DiskAwaited come from the allocation's own job. They are known only
	// on nodes that the plugin is removing, and among the Protectors.
	//
	// Protected is true if the meta of the job or of the task group sets ProtectedMeta.
	Protected bool
	// Writes are the host volumes that a service has mounted for writing.
	Writes []string
	// DiskAwaited is true for a failed allocation that Nomad reschedules,
	// and whose replacement fetches its ephemeral disk.
	DiskAwaited bool

	// Uses, Cores, Ports and Devices are what the allocation holds on its node.
	// Uses includes the MHz of its cores, and Devices are the IDs of devices.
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

// Index returns the end of the allocation's name: "[3]".
func (a *Alloc) Index() string { return a.Name[max(0, strings.LastIndexByte(a.Name, '[')):] }

// HandsOver reports whether a removal has to follow the allocation to its replacement.
func (a *Alloc) HandsOver() bool { return a.Migrating || a.DiskAwaited }

// BoundPort is a port in use on one address.
type BoundPort struct {
	IP   string
	Port int
}
