package cluster

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// blockedEval is the scheduler's note that part of a job found no place.
type blockedEval struct {
	Namespace, JobID  string
	Type              nomad.JobType
	CreateIndex       uint64
	QuotaLimitReached string
	FailedTGAllocs    map[string]struct{ CoalescedFailures int }
}

func (e blockedEval) job() nomad.JobID { return nomad.JobID{Namespace: e.Namespace, Name: e.JobID} }

// blockedEvals returns the newest blocked evaluation of each job that could run
// on any node, sorted by job, and the index of all evaluations.
func (c *connection) blockedEvals(ctx context.Context) ([]blockedEval, uint64, error) {
	evals, index, err := get[[]blockedEval](ctx, c, "/v1/evaluations", api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Params:    map[string]string{"status": api.EvalStatusBlocked},
	})
	evals = slices.DeleteFunc(evals, func(e blockedEval) bool { return e.Type.PerNode() })
	slices.SortFunc(evals, func(a, b blockedEval) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.JobID, b.JobID), cmp.Compare(b.CreateIndex, a.CreateIndex))
	})
	return slices.CompactFunc(evals, func(a, b blockedEval) bool { return a.job() == b.job() }), index, err
}

// queued counts the allocations that wait for a place. An evaluation keeps its
// first figures while it is retried, so they are capped by what is missing now.
func queued(blocked []blockedEval, work *nomad.Work) (queue []nomad.Queued) {
	if len(blocked) == 0 {
		return nil
	}
	// An allocation of an older version, or on a disconnected node, is still owed a successor.
	placed := map[nomad.GroupID]int{}
	for _, a := range work.Allocs {
		if job := work.Jobs[a.Group.Job]; job != nil && a.Wanted() && a.JobVersion >= job.Version && a.Status != nomad.AllocUnknown {
			placed[a.Group]++
		}
	}
	for _, eval := range blocked {
		for _, name := range slices.Sorted(maps.Keys(eval.FailedTGAllocs)) {
			id := nomad.GroupID{Job: eval.job(), Name: name}
			count := eval.FailedTGAllocs[name].CoalescedFailures + 1
			if group := work.Group(id); group != nil {
				count = min(count, group.Count-placed[id])
			} else if work.Unread[id.Job] == "" {
				continue
			}
			if count > 0 {
				queue = append(queue, nomad.Queued{Group: id, Count: count, Since: eval.CreateIndex, Quota: eval.QuotaLimitReached})
			}
		}
	}
	return queue
}

// summaryLife bounds the error from allocations that came and went between two readings.
const summaryLife = 5 * time.Minute

// summary is how many allocations of each group a job's summary gave as queued.
type summary struct {
	Summary map[string]struct{ Queued int }
	// index is that of the job's blocked evaluation or of its newest allocation, when it was read.
	index uint64
	read  time.Time
}

// readQueue fills in the queue. An allocation that has ended, or waits to be rescheduled, is
// missing too. Only a job's summary tells it from one that is queued, so that is read for each
// job of which it may be so. Without it, the count stands.
func (f *fetcher) readQueue(ctx context.Context, r *reading) {
	queue := queued(r.blocked, &r.work)
	if !r.whole() {
		r.work.Queued = queue
		return
	}
	evals := lo.KeyBy(r.blocked, blockedEval.job)
	ids := lo.Uniq(lo.FilterMap(queue, func(q nomad.Queued, _ int) (nomad.JobID, bool) {
		return q.Group.Job, q.Count > 1 || len(evals[q.Group.Job].FailedTGAllocs) > 1
	}))
	f.summaries.keep(ids)
	newest := lo.SliceToMap(ids, func(id nomad.JobID) (nomad.JobID, uint64) { return id, evals[id].CreateIndex })
	for _, row := range r.rows {
		if index, waits := newest[row.Group.Job]; waits {
			newest[row.Group.Job] = max(index, row.createIndex)
		}
	}
	current := func(id nomad.JobID, s summary) bool { return s.index == newest[id] && time.Since(s.read) < summaryLife }
	read := f.summaries.get(ctx, ids, source[nomad.JobID, summary]{f.fetches, current, func(ctx context.Context, id nomad.JobID) (summary, error) {
		s, _, err := get[summary](ctx, f.connection, "/v1/job/"+url.PathEscape(id.Name)+"/summary", api.QueryOptions{Namespace: id.Namespace})
		s.index, s.read = newest[id], time.Now()
		return s, err
	}})
	byID := lo.SliceToMap(lo.Zip2(ids, read), lo.Tuple2[nomad.JobID, fetched[summary]].Unpack)
	for _, q := range queue {
		if group, known := byID[q.Group.Job].value.Summary[q.Group.Name]; known && byID[q.Group.Job].err == nil {
			q.Count = min(q.Count, group.Queued)
		}
		if q.Count > 0 {
			r.work.Queued = append(r.work.Queued, q)
		}
	}
}
