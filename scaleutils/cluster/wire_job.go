package cluster

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// wireJob is a job as Nomad stores it, with the constraints that Nomad adds.
type wireJob struct {
	wireScope
	Type        nomad.JobType
	Version     uint64
	Priority    int
	CreateIndex uint64
	Stop        bool
	Status      string
	Datacenters []string
	NodePool    string
	TaskGroups  []wireGroup
}

// wireScope is what jobs, groups and tasks can all hold.
type wireScope struct {
	Constraints         wireConstraints
	Affinities, Spreads []struct{}
	Meta                map[string]string
}

func (s wireScope) steers() bool { return len(s.Affinities)+len(s.Spreads) > 0 }

type wireConstraints []struct{ LTarget, Operand, RTarget string }

func (w wireConstraints) constraints() []nomad.Constraint {
	var all []nomad.Constraint
	for _, c := range w {
		all = append(all, nomad.Constraint{Left: c.LTarget, Operator: c.Operand, Right: c.RTarget})
	}
	return all
}

type wireGroup struct {
	wireScope
	Name          string
	Count         int
	ShutdownDelay time.Duration
	EphemeralDisk struct {
		SizeMB  int
		Migrate bool
	}
	Migrate struct {
		MaxParallel                     int
		MinHealthyTime, HealthyDeadline time.Duration
	}
	Networks []wireNetwork
	Volumes  map[string]struct {
		wireVolumeMode
		Type, Source               string
		ReadOnly, PerAlloc, Sticky bool
	}
	Tasks []wireTask
}

type wireNetwork struct {
	Mode, IP                    string
	ReservedPorts, DynamicPorts []wirePort
}

type wirePort struct {
	Value           int
	HostNetwork     string
	IgnoreCollision bool
}

type wireTask struct {
	wireScope
	Driver                     string
	Config                     wireDriverConfig
	Lifecycle                  wireLifecycle
	KillTimeout, ShutdownDelay time.Duration
	VolumeMounts               []struct {
		Volume   string
		ReadOnly bool
	}
	CSIPluginConfig *struct{ ID, Type string }
	Secrets         []struct{ Provider string }
	Resources       struct {
		CPU, Cores, MemoryMB, SecretsMB int
		Networks                        []wireNetwork
		NUMA                            struct{ Affinity string }
		Devices                         []struct {
			Name        string
			Count       int
			Constraints wireConstraints
		}
	}
}

func (w *wireJob) job(id nomad.JobID) *nomad.Job {
	job := &nomad.Job{
		ID:          id,
		Type:        w.Type,
		Version:     w.Version,
		Priority:    w.Priority,
		CreateIndex: w.CreateIndex,
		Datacenters: w.Datacenters,
		NodePool:    cmp.Or(w.NodePool, api.NodePoolDefault),
		Constraints: w.Constraints.constraints(),
	}
	isPlugin := slices.ContainsFunc(w.TaskGroups, func(g wireGroup) bool {
		return slices.ContainsFunc(g.Tasks, func(t wireTask) bool { return t.CSIPluginConfig != nil })
	})
	for _, wire := range w.TaskGroups {
		group := wire.group()
		group.StoragePlugin = isPlugin
		group.HasAffinityOrSpread = group.HasAffinityOrSpread || w.steers()
		job.Groups = append(job.Groups, group)
	}
	return job
}

func (w *wireGroup) group() *nomad.TaskGroup {
	group := &nomad.TaskGroup{
		Name:                w.Name,
		Count:               w.Count,
		Constraints:         w.Constraints.constraints(),
		DiskMB:              w.EphemeralDisk.SizeMB,
		NetworkMode:         "host",
		Ports:               ports(w.Networks),
		Volumes:             w.volumes(),
		HasAffinityOrSpread: w.steers(),
		MigrateMaxParallel:  w.Migrate.MaxParallel,
		MinHealthyTime:      w.Migrate.MinHealthyTime,
		HealthyDeadline:     w.Migrate.HealthyDeadline,
		MigratesDisk:        w.EphemeralDisk.Migrate,
	}
	if len(w.Networks) > 0 {
		group.NetworkMode = cmp.Or(w.Networks[0].Mode, group.NetworkMode)
	}
	for _, task := range w.Tasks {
		group.Tasks = append(group.Tasks, task.task())
		group.Constraints = append(group.Constraints, task.Constraints.constraints()...)
		group.Ports = append(group.Ports, ports(task.Resources.Networks)...)
		group.HasAffinityOrSpread = group.HasAffinityOrSpread || task.steers()
		plugin := task.CSIPluginConfig
		if plugin != nil && plugin.Type != string(api.CSIPluginTypeController) {
			group.NodePlugins = append(group.NodePlugins, plugin.ID)
		}
	}
	return group
}

func (w *wireTask) task() nomad.Task {
	task := nomad.Task{
		Driver:   w.Driver,
		Phase:    w.Lifecycle.phase(),
		CPU:      w.Resources.CPU,
		Cores:    w.Resources.Cores,
		NUMA:     w.Resources.NUMA.Affinity == "require",
		MemoryMB: w.Resources.MemoryMB + w.Resources.SecretsMB,
	}
	for _, d := range w.Resources.Devices {
		task.Devices = append(task.Devices, nomad.DeviceRequest{
			Name:        d.Name,
			Count:       d.Count,
			Constraints: d.Constraints.constraints(),
		})
	}
	for _, secret := range w.Secrets {
		task.SecretProviders = append(task.SecretProviders, secret.Provider)
	}
	return task
}

func ports(networks []wireNetwork) []nomad.Port {
	var all []nomad.Port
	for _, network := range networks {
		for _, p := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
			all = append(all, nomad.Port{
				Static:          p.Value,
				HostNetwork:     cmp.Or(p.HostNetwork, "default"),
				IgnoreCollision: p.IgnoreCollision,
			})
		}
	}
	return all
}

func (w *wireGroup) volumes() []nomad.VolumeRequest {
	var requests []nomad.VolumeRequest
	for _, name := range sortedKeys(w.Volumes) {
		v := w.Volumes[name]
		requests = append(requests, nomad.VolumeRequest{
			CSI:      v.Type == "csi",
			Source:   v.Source,
			PerAlloc: v.PerAlloc,
			ReadOnly: v.ReadOnly,
			Sticky:   v.Sticky,
			Mode:     v.mode(),
		})
	}
	return requests
}

// ownGroups returns what a removal needs to know of each task group.
func (w *wireJob) ownGroups() ownGroups {
	groups := ownGroups{}
	for _, g := range w.TaskGroups {
		own := &ownGroup{
			stopTime:     g.ShutdownDelay,
			volumes:      g.volumes(),
			protected:    protects(w.Meta) || protects(g.Meta),
			migratesDisk: g.EphemeralDisk.Migrate,
		}
		if w.Type == nomad.Service {
			own.writes = g.writes()
		}
		// Leaders, main tasks and sidecars stop in turn, so their times add up.
		for _, task := range g.Tasks {
			own.stopTime += task.ShutdownDelay + task.KillTimeout
		}
		groups[g.Name] = own
	}
	return groups
}

// writes returns the host volumes that the group can write to, and the host folders that its containers can.
func (w *wireGroup) writes() []nomad.VolumeRequest {
	var requests []nomad.VolumeRequest
	for _, name := range sortedKeys(w.Volumes) {
		v := w.Volumes[name]
		if v.Type != "csi" && !v.ReadOnly && !w.onlyMountedReadOnly(name) {
			requests = append(requests, nomad.VolumeRequest{Source: v.Source, PerAlloc: v.PerAlloc})
		}
	}
	for _, task := range w.Tasks {
		for _, source := range task.Config.writesOnHost() {
			requests = append(requests, nomad.VolumeRequest{Source: source})
		}
	}
	return requests
}

// onlyMountedReadOnly reports whether a volume has mounts, and all of them are read-only.
// A volume without a mount can still be written to, because a task without isolation needs none.
func (w *wireGroup) onlyMountedReadOnly(volume string) bool {
	mounted := false
	for _, task := range w.Tasks {
		for _, mount := range task.VolumeMounts {
			if mount.Volume != volume {
				continue
			}
			if !mount.ReadOnly {
				return false
			}
			mounted = true
		}
	}
	return mounted
}

// standing says whether the job still protects its nodes.
func (w *wireJob) standing() nomad.JobStanding {
	protected := protects(w.Meta) ||
		slices.ContainsFunc(w.TaskGroups, func(g wireGroup) bool { return protects(g.Meta) })
	// A service whose allocations were all lost and collected is dead too, and has not finished.
	finished := w.Status == "dead" && w.Type.RunsToCompletion()
	if protected && !w.Stop && !finished {
		return nomad.JobProtected
	}
	return nomad.JobUnprotected
}

// protects reports whether the meta sets scale_in_protected. Whoever wrote the key meant to
// protect something, so any value but a clear "no" counts.
func protects(meta map[string]string) bool {
	return !clearNo.MatchString(meta[nomad.ProtectedMeta])
}

var clearNo = regexp.MustCompile(`(?i)^\s*(|0|f|false|no|off)\s*$`)
