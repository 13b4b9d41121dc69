package sim

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// job is a job of one group.
type job struct {
	id    nomad.JobID
	kind  nomad.JobType
	count int
	size  nomad.Resources
	// zone is the only zone in which the job may run, or "".
	zone          string
	distinctHosts bool
	protected     bool
	migratesDisk  bool
	// disconnects is true if the job has a disconnect block, so that its allocations outlast missed heartbeats.
	disconnects bool
	// unplaceable is true if Nomad never places the job, for a reason that the plugin cannot see.
	unplaceable bool
	maxParallel int
	// stopTime is the longest that it takes to stop, and runTime how long batch work runs.
	stopTime, runTime time.Duration
	// healthyAfter is the least time that an allocation takes to report its health.
	healthyAfter time.Duration
	// endless is true for batch work of which there is always more.
	endless bool

	version    uint64
	deployment *deployment
	// faulty are the versions that run, and are never healthy.
	faulty []uint64
	// lost counts the allocations that are owed a replacement, whatever the deployment.
	lost                 int
	resized, lastBlocked time.Time

	// allocs are those that have not finished.
	allocs  []*alloc
	blocked int
	// blockedSince and blockedAt are the index and the time at which it last began to wait.
	blockedSince uint64
	blockedAt    time.Time
	// purged is true once it has been stopped, and gone once Nomad has forgotten it too.
	purged, gone bool
	mount        mount
	view         *nomad.Job
}

func (j *job) taskGroup() nomad.TaskGroupID { return nomad.TaskGroupID{Job: j.id, Name: "g"} }

func (j *job) setCount(count int) {
	j.count = count
	j.view = nil
}

// missing returns how many allocations the job lacks. It is negative when the job has too many.
func (j *job) missing() int { return j.count - count(j.allocs, (*alloc).counts) }

func (j *job) suits(n *node) bool {
	if j.mount.dynamic && j.mount.volume != n.instance.dynamicVolume {
		return false
	}
	if j.mount.perAlloc && n.instance.offers != hostVolumeOf(j.nextIndex()) {
		return false
	}
	return (j.zone == "" || j.zone == n.instance.Zone) && !j.unplaceable && (!n.instance.driverless || j.kind.PerNode())
}

// read returns the job as scaleutils/cluster would.
func (j *job) read() *nomad.Job {
	if j.view != nil {
		return j.view
	}
	group := &nomad.TaskGroup{
		Name:               "g",
		Count:              j.count,
		NetworkMode:        "host",
		MigratesDisk:       j.migratesDisk,
		Volumes:            j.mount.requests(),
		MigrateMaxParallel: j.maxParallel,
		MinHealthyTime:     j.healthyAfter,
		HealthyDeadline:    5 * time.Minute,
		Tasks: []nomad.Task{
			{Driver: lo.Ternary(j.kind.PerNode(), "exec", "docker"), CPU: j.size.CPU, MemoryMB: j.size.MemoryMB},
		},
	}
	if j.zone != "" {
		inZone := nomad.Constraint{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: j.zone}
		group.Constraints = append(group.Constraints, inZone)
	}
	if j.distinctHosts {
		group.Constraints = append(group.Constraints, nomad.Constraint{Operator: "distinct_hosts", Right: "true"})
	}
	j.view = &nomad.Job{
		ID:          j.id,
		Type:        j.kind,
		Version:     j.version,
		Datacenters: []string{"*"},
		NodePool:    "default",
		Groups:      []*nomad.TaskGroup{group},
	}
	return j.view
}
