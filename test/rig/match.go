package rig

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// OfVersion matches the allocations of one version of their job.
func OfVersion(version uint64) Match {
	return func(a *api.AllocationListStub) bool { return a.JobVersion == version }
}

// Healthy matches the allocations that run, are meant to go on, and have reported good health.
func Healthy(a *api.AllocationListStub) bool {
	return Wanted(a) && Running(a) && a.DeploymentStatus != nil && a.DeploymentStatus.Healthy != nil &&
		*a.DeploymentStatus.Healthy
}

// Match selects allocations.
type Match func(*api.AllocationListStub) bool

// OfJob matches the allocations of a job.
func OfJob(id string) Match { return func(a *api.AllocationListStub) bool { return a.JobID == id } }

// OnNode matches the allocations on a node.
func OnNode(id string) Match { return func(a *api.AllocationListStub) bool { return a.NodeID == id } }

// Running matches the allocations that their client reports as running.
func Running(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusRunning }

// Wanted matches the allocations that the server has not told to stop.
func Wanted(a *api.AllocationListStub) bool { return a.DesiredStatus == api.AllocDesiredStatusRun }

func all(matches []Match) Match {
	return func(a *api.AllocationListStub) bool {
		return !slices.ContainsFunc(matches, func(match Match) bool { return !match(a) })
	}
}
