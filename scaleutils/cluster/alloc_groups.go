package cluster

import (
	"context"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// jobVersion names one version of a job.
type jobVersion struct {
	job     nomad.JobID
	version uint64
}

// ownGroup is a task group as it was when an allocation was started from it. Nomad keeps that
// copy with the allocation, so it outlives an update or a purge of the job.
type ownGroup struct {
	stopTime time.Duration
	volumes  []nomad.VolumeRequest
	// writes are the host volumes that a service mounts for writing.
	writes                  []nomad.VolumeRequest
	protected, migratesDisk bool
}

// ownGroups are the task groups of one version of a job, by name.
type ownGroups = map[string]*ownGroup

// mayKeepNode reports whether an allocation of the group could be a reason to keep its node.
func (g *ownGroup) mayKeepNode(row allocRow) bool {
	return g.protected || len(g.writes) > 0 || g.migratesDisk && row.rescheduled
}

// describe returns a copy of the allocation, with the fields that come from its own job filled in.
func (g *ownGroup) describe(row allocRow) *nomad.Alloc {
	a := *row.Alloc
	a.StopTime = g.stopTime
	a.Protected = g.protected
	a.DiskAwaited = g.migratesDisk && row.rescheduled
	for _, request := range g.writes {
		a.Writes = append(a.Writes, request.SourceFor(a.Index()))
	}
	return &a
}

// readOwnGroups returns the task group of each allocation on a leaving node, by allocation ID.
func (f *fetcher) readOwnGroups(ctx context.Context, r *reading) map[string]*ownGroup {
	leaving := lo.Filter(r.rows, func(a allocRow, _ int) bool { return a.onLeaving })
	allocs := lo.GroupBy(leaving, func(a allocRow) jobVersion {
		if a.Finished() && !a.TasksRunning {
			// Only the volumes still matter, so one child of the parent job can stand for its siblings.
			return jobVersion{a.Group.Job.Parent(), a.JobVersion}
		}
		return jobVersion{a.Group.Job, a.JobVersion}
	})
	keys := lo.Keys(allocs)
	if r.whole() {
		f.own.keep(keys)
	}
	fetch := func(ctx context.Context, key jobVersion) (ownGroups, error) {
		// An allocation that still runs is preferred, because Nomad cannot have collected it meanwhile.
		sample := lo.FindOrElse(allocs[key], allocs[key][0], func(a allocRow) bool { return !a.Finished() })
		wire, err := f.jobOfAlloc(ctx, key.job.Namespace, sample.ID)
		if nomad.NotFound(err) {
			return nil, nil
		}
		return wire.ownGroups(), err
	}
	jobs := f.own.get(ctx, keys, newSource(f.fetchSlots, always, fetch))

	byAlloc := map[string]*ownGroup{}
	for i, key := range keys {
		for _, row := range allocs[key] {
			byAlloc[row.ID] = jobs[i].value[row.Group.Name]
			if jobs[i].err != nil {
				r.work.Unread[row.Group.Job] = jobs[i].err.Error()
			}
		}
	}
	return byAlloc
}
