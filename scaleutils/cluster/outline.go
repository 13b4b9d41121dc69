package cluster

import (
	"context"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// outlineStamp tells whether any allocation can have changed. The servers change allocations
// in an evaluation, and a client's update moves the index of the nodes.
type outlineStamp struct{ nodes, evals uint64 }

// Outline is a rough Work, in at most three requests however busy the cluster is. It reads no single
// object, and assumes that a job which it does not know asks only for the room that it uses now.
// So an outline can show that no node could go, but never that a node can go.
func (v *View) Outline(ctx context.Context) (*nomad.Work, error) {
	if err := takeTurn(ctx, v.workTurn, "allocations"); err != nil {
		return nil, err
	}
	defer v.workTurn.Release(1)

	nodesIndex := v.nodesIndex.Load()
	evals, err := v.readEvals(ctx, v.delaysHideWork)
	if err != nil {
		return nil, err
	}
	stamp := outlineStamp{nodes: nodesIndex, evals: evals.index}
	if stamp != v.outlined || v.allocs.rows == nil {
		v.allocs = allocList{} // The old rows need not stay in memory beside the new.
		v.allocs.rows, err = v.allocsWhere(ctx, notEnded, parts{resources: true})
		if err != nil {
			return nil, err
		}
		v.allocs.rows = merge(v.allocs.rows)
		v.outlined = stamp
	}

	r := reading{
		rows:  v.allocs.rows,
		evals: evals,
		work:  nomad.Work{Unread: map[nomad.JobID]string{}, Scheduler: v.lastScheduler},
	}
	r.work.Allocs = lo.Map(r.rows, func(row allocRow, _ int) *nomad.Alloc { return row.Alloc })
	evidence, _ := gatherEvidence(&r)
	standIns := v.chooseStandIns(evidence)
	ids := lo.Uniq(lo.Values(standIns))
	cached := v.jobs.peek(ids, evidence.current)
	r.addJobs(standIns, byKey(ids, cached))
	r.work.CSIVolumes = v.knownVolumes()
	v.outlineQueue(&r)
	guessJobs(&r.work)
	v.listDeployments(ctx, &r)
	return &r.work, ctx.Err()
}

// knownVolumes returns the CSI volumes as they were last read, but as if each could be claimed.
func (f *fetcher) knownVolumes() []*nomad.CSIVolume {
	ids := f.csi.where(func(volume *nomad.CSIVolume) bool { return volume != nil })
	cached := f.csi.peek(ids, always[volumeID, *nomad.CSIVolume])
	return lo.FilterMap(cached, func(got fetched[*nomad.CSIVolume], _ int) (*nomad.CSIVolume, bool) {
		volume := lo.FromPtr(got.value)
		volume.Schedulable = true
		volume.AccessMode = ""
		volume.Readers = nil
		volume.Writers = nil
		return &volume, got.value != nil
	})
}

// guessJobs makes up a job without constraints for each job that runs and has not been read.
// A job that has queued work stays unread.
func guessJobs(work *nomad.Work) {
	waits := lo.SliceToMap(work.Queued, func(q nomad.Queued) (nomad.JobID, bool) { return q.Group.Job, true })
	for _, a := range work.Allocs {
		id := a.Group.Job
		if work.Unread[id] == "" || waits[id] || !a.Wanted() {
			continue
		}
		job := work.Jobs[id]
		if job == nil {
			job = &nomad.Job{ID: id, Type: a.JobType, Datacenters: []string{"*"}, NodePool: api.NodePoolAll}
			work.Jobs[id] = job
		}
		if job.Group(a.Group.Name) == nil {
			job.Groups = append(
				job.Groups,
				&nomad.TaskGroup{Name: a.Group.Name, NetworkMode: "none", MigrateMaxParallel: 1},
			)
		}
	}
	work.Unread = lo.PickByKeys(work.Unread, lo.Keys(waits))
}
