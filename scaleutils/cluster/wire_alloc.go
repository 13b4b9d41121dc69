package cluster

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// wireAlloc is a row of Nomad's allocation list.
type wireAlloc struct {
	ID, Name, NodeID            string
	Namespace, JobID, TaskGroup string
	JobType                     nomad.JobType
	JobVersion, CreateIndex     uint64
	CreateTime, ModifyTime      int64

	ClientStatus      nomad.ClientStatus
	DesiredStatus     string
	DesiredTransition struct{ Migrate bool }
	DeploymentStatus  struct {
		Healthy *bool
		Canary  bool
	}
	NextAllocation, FollowupEvalID string
	TaskStates                     map[string]struct{ State string }

	AllocatedResources struct {
		Tasks          map[string]wireTaskUse
		TaskLifecycles map[string]wireLifecycle
		Shared         struct {
			DiskMB int
			Ports  []struct {
				HostIP string
				Value  int
			}
		}
	}
}

// wireTaskUse is what one task of an allocation holds.
type wireTaskUse struct {
	CPU struct {
		CPUShares     int   `json:"CpuShares"`
		ReservedCores []int `json:"ReservedCores"`
	} `json:"Cpu"`
	Memory  struct{ MemoryMB int }
	Devices []struct{ DeviceIDs []string }
	// Networks holds the ports of jobs that still declare them in a task.
	Networks []wireNetwork
}

type wireLifecycle struct {
	Hook    string
	Sidecar bool
}

func (l wireLifecycle) phase() nomad.Phase {
	switch {
	case l.Hook == api.TaskLifecycleHookPrestart && l.Sidecar:
		return nomad.PrestartSidecar
	case l.Hook == api.TaskLifecycleHookPrestart:
		return nomad.Prestart
	case l.Hook == api.TaskLifecycleHookPoststop:
		return nomad.Poststop
	}
	return nomad.Main
}

func (w *wireAlloc) alloc() *nomad.Alloc {
	job := nomad.JobID{Namespace: intern(w.Namespace), Name: intern(w.JobID)}
	a := &nomad.Alloc{
		ID:         w.ID,
		Name:       w.Name,
		Node:       intern(w.NodeID),
		Group:      nomad.TaskGroupID{Job: job, Name: intern(w.TaskGroup)},
		JobType:    w.JobType,
		JobVersion: w.JobVersion,
		Canary:     w.DeploymentStatus.Canary,
		Created:    time.Unix(0, w.CreateTime),
		Status:     w.ClientStatus,
		Stopping:   w.DesiredStatus == api.AllocDesiredStatusStop || w.DesiredStatus == api.AllocDesiredStatusEvict,
		Migrating:  w.DesiredTransition.Migrate,
		Next:       w.NextAllocation,
		Modified:   time.Unix(0, w.ModifyTime),
	}
	healthy := w.DeploymentStatus.Healthy
	if healthy != nil {
		a.Health = nomad.Unhealthy
		if *healthy {
			a.Health = nomad.Healthy
		}
	}
	for _, task := range w.TaskStates {
		a.TasksRunning = a.TasksRunning || task.State == "running"
	}
	w.addResources(a)
	return a
}

func (w *wireAlloc) rescheduled() bool {
	awaitsReplacement := w.FollowupEvalID != "" && w.DesiredStatus == api.AllocDesiredStatusRun
	return w.ClientStatus == nomad.AllocFailed && (awaitsReplacement || w.NextAllocation != "")
}

func (w *wireAlloc) addResources(a *nomad.Alloc) {
	held := &w.AllocatedResources
	for _, port := range held.Shared.Ports {
		a.Ports = append(a.Ports, nomad.BoundPort{IP: port.HostIP, Port: port.Value})
	}
	var peak nomad.Peak
	for _, name := range sortedKeys(held.Tasks) {
		task := held.Tasks[name]
		phase := held.TaskLifecycles[name].phase()
		reservesCores := len(task.CPU.ReservedCores) > 0
		peak.Add(phase, task.CPU.CPUShares, task.Memory.MemoryMB, reservesCores)
		a.Cores = append(a.Cores, task.CPU.ReservedCores...)
		for _, device := range task.Devices {
			a.Devices = append(a.Devices, device.DeviceIDs...)
		}
		for _, network := range task.Networks {
			for _, port := range slices.Concat(network.ReservedPorts, network.DynamicPorts) {
				a.Ports = append(a.Ports, nomad.BoundPort{IP: network.IP, Port: port.Value})
			}
		}
	}
	a.Uses = peak.Total(held.Shared.DiskMB)
}
