package nomad

import (
	"regexp"
	"strings"
	"time"
)

// JobID names a job across namespaces.
type JobID struct{ Namespace, Name string }

func (id JobID) String() string {
	if id.Namespace == "default" || id.Namespace == "" {
		return id.Name
	}
	return id.Name + "@" + id.Namespace
}

var childName = regexp.MustCompile(`^(.+)/(dispatch|periodic)-[^/]+$`)

// Parent returns the job that a dispatched or periodic job came from, or else the job itself.
func (id JobID) Parent() JobID {
	if !strings.Contains(id.Name, "/") {
		return id
	}
	match := childName.FindStringSubmatch(id.Name)
	if match != nil {
		id.Name = match[1]
	}
	return id
}

// TaskGroupID names a task group.
type TaskGroupID struct {
	Job  JobID
	Name string
}

// Parent returns the same group of the job's parent.
func (id TaskGroupID) Parent() TaskGroupID { return TaskGroupID{Job: id.Job.Parent(), Name: id.Name} }

// JobType is the scheduler that a job uses.
type JobType string

// The job types.
const (
	Service  JobType = "service"
	Batch    JobType = "batch"
	System   JobType = "system"
	SysBatch JobType = "sysbatch"
)

// RunsToCompletion reports whether stopping such work loses its progress.
func (t JobType) RunsToCompletion() bool { return t == Batch || t == SysBatch }

// PerNode reports whether such work belongs to its node and needs no other.
func (t JobType) PerNode() bool { return t == System || t == SysBatch }

// Job is the part of a job that decides where it can run.
type Job struct {
	ID       JobID
	Type     JobType
	Version  uint64
	Priority int
	// CreateIndex tells the job from an earlier one of the same name that was purged.
	CreateIndex uint64
	Datacenters []string
	NodePool    string
	Constraints []Constraint
	Groups      []*TaskGroup
}

// Group returns one of the job's groups, or nil. The job may be nil.
func (j *Job) Group(name string) *TaskGroup {
	if j == nil {
		return nil
	}
	for _, g := range j.Groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// TaskGroup is a task group. What its tasks demand of a node is merged into it.
type TaskGroup struct {
	Name  string
	Count int
	// Constraints are the group's own and its tasks'.
	Constraints []Constraint
	Tasks       []Task
	DiskMB      int
	// NetworkMode is never empty; the default is "host".
	NetworkMode string
	Ports       []Port
	Volumes     []VolumeRequest

	// HasAffinityOrSpread is true when affinities or spread blocks, the job's included,
	// make the scheduler compare many nodes.
	HasAffinityOrSpread bool
	// MigrateMaxParallel is max_parallel in the migrate block: how many allocations drains move at a time.
	MigrateMaxParallel int
	// MinHealthyTime and HealthyDeadline are the least and the most time that a moved
	// allocation takes to report its health, once it has started.
	MinHealthyTime, HealthyDeadline time.Duration
	// MigratesDisk is true when a replacement fetches the ephemeral disk.
	MigratesDisk bool
	// StoragePlugin is true when any task of the job is a CSI plugin. A drain stops such a job last.
	StoragePlugin bool
	// NodePlugins are the IDs of the CSI plugins that the group provides to its node.
	NodePlugins []string
}

// Task is what one task asks for.
type Task struct {
	Driver string
	Phase  Phase
	// CPU is in MHz, and is 0 when Cores is set. MemoryMB includes secrets.
	CPU, Cores, MemoryMB int
	Devices              []DeviceRequest
	// NUMA is true when its cores must be on one NUMA node.
	NUMA bool
	// SecretProviders are the plugins that its secret blocks use.
	SecretProviders []string
}

// Constraint is a test that a node must pass.
type Constraint struct{ Left, Operator, Right string }

// Port is a port that a group needs.
type Port struct {
	// Static is the port number, or 0 for a dynamic port.
	Static int
	// HostNetwork is never empty, and may name a node attribute.
	HostNetwork     string
	IgnoreCollision bool
}

// DeviceRequest asks for devices by "type", "vendor/type" or "vendor/type/name".
type DeviceRequest struct {
	Name        string
	Count       int
	Constraints []Constraint
}

// VolumeRequest asks for a host volume, or for a CSI volume.
type VolumeRequest struct {
	CSI    bool
	Source string
	// PerAlloc appends the allocation's "[index]" to Source.
	PerAlloc bool
	ReadOnly bool
	// Sticky binds each allocation and its replacements to one host volume.
	Sticky bool
	Mode   VolumeMode
}

// SourceFor returns the volume that the allocation of that index gets.
func (r VolumeRequest) SourceFor(index string) string {
	if r.PerAlloc {
		return r.Source + index
	}
	return r.Source
}
