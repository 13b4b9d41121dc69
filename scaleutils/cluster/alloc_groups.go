package cluster

import (
	"context"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

type jobVersion struct {
	job     nomad.JobID
	version uint64
}

// ownGroup is a group as an allocation was started from it. It outlives an
// update or a purge of the job.
type ownGroup struct {
	stopTime time.Duration
	volumes  []nomad.VolumeRequest
	// writes are the host volumes that a service mounts for writing.
	writes                  []nomad.VolumeRequest
	protected, migratesDisk bool
}

func (g *ownGroup) mayKeepNode(row allocRow) bool {
	return g.protected || len(g.writes) > 0 || g.migratesDisk && row.rescheduled
}

// describe returns a copy of the allocation, with what only its own job says of it.
func (g *ownGroup) describe(row allocRow) *nomad.Alloc {
	a := *row.Alloc
	a.StopTime, a.Protected = g.stopTime, g.protected
	a.DiskAwaited = g.migratesDisk && row.rescheduled
	for _, request := range g.writes {
		a.Writes = append(a.Writes, request.SourceFor(a.Index()))
	}
	return &a
}

// readOwnGroups returns, by allocation ID, the group of each one on a leaving node.
func (f *fetcher) readOwnGroups(ctx context.Context, r *reading) map[string]*ownGroup {
	allocs := lo.GroupBy(lo.Filter(r.rows, func(a allocRow, _ int) bool { return a.onLeaving }), func(a allocRow) jobVersion {
		if a.Finished() && !a.TasksRunning {
			return jobVersion{a.Group.Job.Parent(), a.JobVersion} // Only its volumes still matter.
		}
		return jobVersion{a.Group.Job, a.JobVersion}
	})
	keys := lo.Keys(allocs)
	if r.whole() {
		f.own.keep(keys)
	}
	type groups = map[string]*ownGroup
	jobs := f.own.get(ctx, keys, source[jobVersion, groups]{f.fetches, always[jobVersion, groups], func(ctx context.Context, key jobVersion) (groups, error) {
		// An allocation that still runs cannot have been collected meanwhile.
		sample := lo.FindOrElse(allocs[key], allocs[key][0], func(a allocRow) bool { return !a.Finished() })
		wire, err := f.jobOfAlloc(ctx, key.job.Namespace, sample.ID)
		if nomad.NotFound(err) {
			return nil, nil
		}
		return wire.ownGroups(), err
	}})
	own := groups{}
	for i, key := range keys {
		for _, row := range allocs[key] {
			if own[row.ID] = jobs[i].value[row.Group.Name]; jobs[i].err != nil {
				r.work.Unread[row.Group.Job] = jobs[i].err.Error()
			}
		}
	}
	return own
}
