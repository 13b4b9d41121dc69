package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// outlineStamp tells whether any allocation can have changed: the servers change them
// in an evaluation, and a client's update moves the index of the nodes.
type outlineStamp struct{ nodes, evals uint64 }

// Outline is Work in at most three requests, however busy the cluster. It reads no single
// object, and takes a job that it does not know to ask for nothing but the room that it has.
// So it can show that no node could go, and never that one can.
func (v *View) Outline(ctx context.Context) (*nomad.Work, error) {
	if err := v.workTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the allocations: %w", err)
	}
	defer v.workTurn.Release(1)
	stamp, r := outlineStamp{nodes: v.nodesIndex.Load()}, reading{work: nomad.Work{Unread: map[nomad.JobID]string{}, Scheduler: v.lastScheduler}}
	var err error
	if r.evals, err = v.readEvals(ctx, v.delaysHideWork); err != nil {
		return nil, err
	}
	stamp.evals = r.evals.index
	if stamp != v.outlined || v.allocs.rows == nil {
		v.allocs = allocList{}
		if v.allocs.rows, err = v.allocsWhere(ctx, notEnded, parts{resources: true}); err != nil {
			return nil, err
		}
		v.allocs.rows, v.outlined = merge(v.allocs.rows), stamp
	}
	r.rows = v.allocs.rows
	r.work.Allocs = lo.Map(r.rows, func(row allocRow, _ int) *nomad.Alloc { return row.Alloc })
	evidence, _ := gatherEvidence(&r)
	standIns := v.chooseStandIns(evidence)
	ids := lo.Uniq(lo.Values(standIns))
	r.addJobs(standIns, ids, v.jobs.peek(ids, evidence.current))
	r.work.CSIVolumes = v.knownVolumes()
	v.outlineQueue(&r)
	guessJobs(&r.work)
	v.listDeployments(ctx, &r)
	return &r.work, ctx.Err()
}

// knownVolumes returns the CSI volumes as they were last read, but as if each could be claimed.
func (f *fetcher) knownVolumes() []*nomad.CSIVolume {
	ids := f.csi.where(func(volume *nomad.CSIVolume) bool { return volume != nil })
	return lo.FilterMap(f.csi.peek(ids, always[volumeID, *nomad.CSIVolume]), func(got fetched[*nomad.CSIVolume], _ int) (*nomad.CSIVolume, bool) {
		volume := lo.FromPtr(got.value)
		volume.Schedulable, volume.AccessMode, volume.Readers, volume.Writers = true, "", nil, nil
		return &volume, got.value != nil
	})
}

// guessJobs makes up the jobs that run and have not been read. One that waits stays unread.
func guessJobs(work *nomad.Work) {
	waits := lo.SliceToMap(work.Queued, func(q nomad.Queued) (nomad.JobID, bool) { return q.Group.Job, true })
	for _, a := range work.Allocs {
		id := a.Group.Job
		if work.Unread[id] == "" || waits[id] || !a.Wanted() {
			continue
		}
		job := cmp.Or(work.Jobs[id], &nomad.Job{ID: id, Type: a.JobType, Datacenters: []string{"*"}, NodePool: api.NodePoolAll})
		if work.Jobs[id] = job; job.Group(a.Group.Name) == nil {
			job.Groups = append(job.Groups, &nomad.Group{Name: a.Group.Name, NetworkMode: "none", MigratesAtOnce: 1})
		}
	}
	work.Unread = lo.PickByKeys(work.Unread, lo.Keys(waits))
}
