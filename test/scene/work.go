package scene

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"aws-ec2/scaleutils/nomad"
)

func taskGroupOf(job string) nomad.TaskGroupID {
	return nomad.TaskGroupID{Job: nomad.JobID{Namespace: "default", Name: job}, Name: "g"}
}

// addAlloc reads JOB:MEMORY[:KEY=VALUE...].
func (s *Scene) addAlloc(node string, parts []string) {
	work := s.Snapshot.Work
	opts := optionsOf(parts[2:])
	memory := s.number(parts[1])
	a := &nomad.Alloc{
		ID:           fmt.Sprintf("alloc-%06d", len(work.Allocs)),
		Name:         parts[0] + ".g[0]",
		Node:         node,
		Group:        taskGroupOf(parts[0]),
		JobType:      nomad.JobType(cmp.Or(opts["type"], "service")),
		Status:       nomad.AllocRunning,
		Health:       nomad.Healthy,
		JobVersion:   uint64(s.number(cmp.Or(opts["v"], "0"))),
		Canary:       opts.has("canary"),
		Uses:         nomad.Resources{CPU: 100, MemoryMB: memory},
		StopTime:     s.duration(cmp.Or(opts["kill_timeout"], "5s")),
		TasksRunning: opts.has("lingers"),
	}
	work.Allocs = append(work.Allocs, a)
	if work.Jobs[a.Group.Job] == nil {
		s.addJob(a.Group.Job, a.JobType, memory, opts)
	}
	s.addQuirks(a, opts)
	since := cmp.Or(opts["stopping"], opts["stopped"])
	if since != "" {
		a.Stopping = true
		a.Migrating = true
		a.Modified = s.ago(since)
	}
	if opts.has("stopped") {
		a.Status = nomad.AllocComplete
	}
	if opts.has("failed") {
		a.Status = nomad.AllocFailed
		a.Modified = s.ago(opts["failed"])
		a.DiskAwaited = opts.has("disk")
	}
	if opts.has("placed") {
		a.Created = s.ago(opts["placed"])
	}
	if opts.has("agent") {
		s.Snapshot.Self.Alloc = a.ID
	}
	if opts.has("claim") {
		work.CSIVolumes = append(work.CSIVolumes, &nomad.CSIVolume{ID: "data", Writers: []string{a.ID}})
	}
	if fate, ok := opts["next"]; ok {
		next := &nomad.Alloc{
			ID:      a.ID + "-next",
			Node:    "elsewhere",
			Group:   a.Group,
			JobType: a.JobType,
			Status:  nomad.AllocRunning,
		}
		next.Created = a.Modified
		next.Health = map[string]nomad.Health{"healthy": nomad.Healthy, "unhealthy": nomad.Unhealthy}[fate]
		if fate == "pending" {
			next.Status = nomad.AllocPending
		}
		a.Next = next.ID
		work.Allocs = append(work.Allocs, next)
	}
}

// addJob adds a job whose one task group has a count of 0.
func (s *Scene) addJob(id nomad.JobID, kind nomad.JobType, memory int, opts options) {
	s.Snapshot.Work.Jobs[id] = &nomad.Job{
		ID:          id,
		Type:        kind,
		Priority:    s.number(cmp.Or(opts["priority"], "50")),
		Datacenters: []string{"*"},
		NodePool:    "default",
		Groups: []*nomad.TaskGroup{
			{
				Name:               "g",
				NetworkMode:        "host",
				Tasks:              []nomad.Task{{Driver: "exec", CPU: 100, MemoryMB: memory}},
				MigratesDisk:       opts.has("disk"),
				MigrateMaxParallel: s.number(cmp.Or(opts["max_parallel"], "1")),
				MinHealthyTime:     10 * time.Second,
				HealthyDeadline:    5 * time.Minute,
			},
		},
	}
}

// addQuirks reads what sets an allocation, or its job, apart from a healthy service.
func (s *Scene) addQuirks(a *nomad.Alloc, opts options) {
	job := s.Snapshot.Work.Jobs[a.Group.Job]
	group := s.Snapshot.Work.Group(a.Group)
	// An allocation that has ended without a replacement does not count towards its task group. The verbs short and
	// queued make the group want one more.
	ended := opts.has("stopping") || opts.has("stopped") || opts.has("lost")
	if !a.Canary && (!ended || opts.has("next")) {
		group.Count++
	}
	switch {
	case opts.has("pending"):
		a.Status = nomad.AllocPending
		a.Health = nomad.HealthUnset
	case opts.has("unhealthy"):
		a.Health = nomad.Unhealthy
	case opts.has("lost"):
		a.Status, a.Stopping = nomad.AllocLost, true
	}
	if opts.has("zone") {
		job.Constraints = inZone(opts["zone"])
	}
	if opts.has("distinct") {
		job.Constraints = []nomad.Constraint{{Operator: "distinct_hosts"}}
	}
	if opts.has("needs") {
		property, value, _ := strings.Cut(opts["needs"], "=")
		group.Constraints = []nomad.Constraint{{Left: "${" + property + "}", Operator: "=", Right: value}}
	}
	group.Tasks[0].CPU = max(group.Tasks[0].CPU, s.number(cmp.Or(opts["cpu"], "0")))
	a.Uses.CPU = group.Tasks[0].CPU
	group.DiskMB = max(group.DiskMB, s.number(cmp.Or(opts["disk-mb"], "0")))
	if opts.has("port") {
		group.Ports = []nomad.Port{{Static: s.number(opts["port"]), HostNetwork: "default"}}
		a.Ports = []nomad.BoundPort{{Port: s.number(opts["port"])}}
	}
	if opts.has("gpu") {
		group.Tasks[0].Devices = []nomad.DeviceRequest{{Name: cmp.Or(opts["gpu"], "nvidia/gpu"), Count: 1}}
	}
	s.addProtector(a, opts)
}

func inZone(zone string) []nomad.Constraint {
	return []nomad.Constraint{{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: zone}}
}

// addProtector reads what lets an allocation keep its node: protected, and writes[=VOLUME].
func (s *Scene) addProtector(a *nomad.Alloc, opts options) {
	a.Protected = opts.has("protected")
	if opts.has("writes") {
		volume := cmp.Or(opts["writes"], "static")
		s.Snapshot.Work.Group(a.Group).Volumes = []nomad.VolumeRequest{{Source: volume}}
		if a.JobType == nomad.Service {
			a.Writes = []string{volume}
		}
	}
	diskAwaited := opts.has("failed") && opts.has("disk") && !opts.has("next")
	if a.Protected || len(a.Writes) > 0 || diskAwaited {
		s.Snapshot.Protectors.OnNode[a.Node] = append(s.Snapshot.Protectors.OnNode[a.Node], a)
	}
}

// addDeployment makes version 1 the job's current one.
func (s *Scene) addDeployment(id nomad.TaskGroupID, status nomad.DeploymentStatus, opts options) {
	job := s.Snapshot.Work.Jobs[id.Job]
	d := &nomad.Deployment{ID: "0d3b1c9e-1", Version: 1, Status: status, Canaries: opts.has("canaries")}
	if d.Canaries {
		d.DesiredCanaries = s.number(cmp.Or(opts["canaries"], "0"))
		d.Promoted = new(*job)
	}
	if opts.has("unhealthy") {
		d.Unhealthy = 1
	}
	job.Version = 1
	if opts.has("zone") {
		job.Constraints = inZone(opts["zone"])
	}
	s.Snapshot.Work.Deployments[id] = d
}
