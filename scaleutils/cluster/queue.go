package cluster

import (
	"context"
	"net/url"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	// summaryLife is how long a job's summary is reused. Allocations that come and go between two readings
	// change the summary without a sign, and this bounds the error.
	summaryLife = 5 * time.Minute
	// summaryLag is how long after an evaluation is made its job's summary may still be the one from before.
	summaryLag = 5 * time.Second
)

// summary is how many allocations of each group a job's summary gave as queued.
type summary struct {
	Summary     map[string]struct{ Queued int }
	ModifyIndex uint64
	// index is that of the job's newest evaluation or allocation, when it was read.
	index uint64
	read  time.Time
}

// follows reports whether the summary is known to count what an evaluation found.
// Nomad writes the summary just after the evaluation.
func (s summary) follows(e evaluation) bool {
	return s.ModifyIndex > e.CreateIndex || s.read.Sub(time.Unix(0, e.CreateTime)) > summaryLag
}

// shortfall is a task group of a waiting job that has fewer allocations than it should.
type shortfall struct {
	waitingJob
	group nomad.TaskGroupID
	// most is an upper bound on the queued allocations. It includes those that have ended, or wait to be rescheduled.
	most int
	// alone is true if no other task group of the job may wait.
	alone bool
}

// shortfalls returns the task groups of the waiting jobs that may have queued allocations.
func shortfalls(waiting []waitingJob, work *nomad.Work) (all []shortfall) {
	if len(waiting) == 0 {
		return nil
	}
	placed := countPlaced(work)
	for _, job := range waiting {
		names := groupsThatMayWait(job, work)
		for _, name := range names {
			id := nomad.TaskGroupID{Job: job.job(), Name: name}
			most := mostQueued(job, id, placed[id], work)
			if most > 0 {
				all = append(all, shortfall{waitingJob: job, group: id, most: most, alone: len(names) == 1})
			}
		}
	}
	return all
}

// countPlaced counts the allocations that Nomad has no need to replace. An allocation of an older version,
// or on a disconnected node, is still owed a replacement.
func countPlaced(work *nomad.Work) map[nomad.TaskGroupID]int {
	placed := map[nomad.TaskGroupID]int{}
	for _, a := range work.Allocs {
		job := work.Jobs[a.Group.Job]
		if job != nil && a.Wanted() && a.JobVersion >= job.Version && a.Status != nomad.AllocUnknown {
			placed[a.Group]++
		}
	}
	return placed
}

// mostQueued returns an upper bound on the queued allocations of a task group.
func mostQueued(job waitingJob, id nomad.TaskGroupID, placed int, work *nomad.Work) int {
	failed := job.FailedTGAllocs[id.Name].CoalescedFailures + 1
	group := work.Group(id)
	if group == nil {
		if work.Unread[id.Job] == "" {
			return 0 // The job or the task group is gone.
		}
		return failed
	}
	missing := group.Count + work.Deployments[id].ExtraAllocs() - placed
	if job.kind == noPlace {
		// An evaluation keeps its first figures while it is retried, so some of those may have a place by now.
		return min(failed, missing)
	}
	return missing
}

// groupsThatMayWait returns the names of task groups. If neither the evaluation nor the job
// can name them, it returns one empty name.
func groupsThatMayWait(job waitingJob, work *nomad.Work) []string {
	if job.kind == noPlace {
		return sortedKeys(job.FailedTGAllocs)
	}
	read := work.Jobs[job.job()]
	if read == nil {
		return []string{""}
	}
	return lo.Map(read.Groups, func(g *nomad.TaskGroup, _ int) string { return g.Name })
}

// needsSummary reports whether only the job's summary can tell what is queued from what has ended.
func (s shortfall) needsSummary() bool {
	return s.kind == delayed || s.kind != behindOthers && (s.most > 1 || !s.alone)
}

// count returns how many allocations are queued. The summary is nil if it is not known.
func (s shortfall) count(read *summary) int {
	if read == nil || !s.needsSummary() {
		return lo.Ternary(s.kind == delayed, 0, s.most)
	}
	group, listed := read.Summary[s.group.Name]
	switch {
	case read.follows(s.latest) && listed, s.kind == delayed:
		return min(s.most, group.Queued)
	case s.kind == uncounted:
		return min(s.most, max(group.Queued, 1))
	}
	return s.most
}

// queueOf counts the allocations that wait for a place.
func queueOf(short []shortfall, summaries map[nomad.JobID]*summary) (queue []nomad.Queued) {
	for _, s := range short {
		count := s.count(summaries[s.group.Job])
		if count > 0 {
			queue = append(queue, nomad.Queued{
				Group:   s.group,
				Count:   count,
				Since:   s.CreateIndex,
				Began:   time.Unix(0, s.CreateTime),
				Quota:   s.QuotaLimitReached,
				Untried: s.kind == behindOthers || s.TriggeredBy == planRejected,
			})
		}
	}
	return queue
}

// summaryWants are the summaries that a reading needs.
type summaryWants struct {
	ids []nomad.JobID
	// latest is each job's newest evaluation.
	latest map[nomad.JobID]evaluation
	// newest is the index of that evaluation, or of the job's newest allocation if that is later.
	newest map[nomad.JobID]uint64
}

func wantSummaries(short []shortfall, rows []allocRow) summaryWants {
	w := summaryWants{latest: map[nomad.JobID]evaluation{}, newest: map[nomad.JobID]uint64{}}
	for _, s := range short {
		id := s.group.Job
		if s.needsSummary() && !lo.HasKey(w.latest, id) {
			w.ids = append(w.ids, id)
			w.latest[id] = s.latest
			w.newest[id] = s.latest.CreateIndex
		}
	}
	for _, row := range rows {
		if index, wanted := w.newest[row.Group.Job]; wanted {
			w.newest[row.Group.Job] = max(index, row.createIndex)
		}
	}
	return w
}

// current reports whether a summary need not be read again.
func (w summaryWants) current(id nomad.JobID, s summary) bool {
	return w.usable(id, s) && s.follows(w.latest[id])
}

// usable reports whether a summary is recent, and was read after the job's newest evaluation and allocation.
// Nomad may still have been about to update it.
func (w summaryWants) usable(id nomad.JobID, s summary) bool {
	return s.index == w.newest[id] && time.Since(s.read) < summaryLife
}

// byJob returns the summaries that can be used, including those that have to be read again next time.
func (w summaryWants) byJob(read []fetched[summary]) map[nomad.JobID]*summary {
	known := map[nomad.JobID]*summary{}
	for i, got := range read {
		if got.err == nil || w.usable(w.ids[i], got.value) {
			known[w.ids[i]] = &got.value
		}
	}
	return known
}

// readQueue fills in Work.Queued. Only a reading of the whole cluster reads the jobs' summaries.
func (f *fetcher) readQueue(ctx context.Context, r *reading) {
	short := shortfalls(r.evals.waiting, &r.work)
	if !r.whole() {
		r.work.Queued = queueOf(short, nil)
		return
	}
	wants := wantSummaries(short, r.rows)
	f.summaries.keep(wants.ids)
	fetch := func(ctx context.Context, id nomad.JobID) (summary, error) {
		q := api.QueryOptions{Namespace: id.Namespace}
		s, _, err := get[summary](ctx, f.connection, "/v1/job/"+url.PathEscape(id.Name)+"/summary", q)
		s.index = wants.newest[id]
		s.read = time.Now()
		return s, err
	}
	read := f.summaries.get(ctx, wants.ids, newSource(f.fetchSlots, wants.current, fetch))
	r.work.Queued = queueOf(short, wants.byJob(read))
}

// outlineQueue is readQueue without a request. A job whose summary is not known is taken to wait.
func (f *fetcher) outlineQueue(r *reading) {
	short := shortfalls(r.evals.waiting, &r.work)
	wants := wantSummaries(short, r.rows)
	known := wants.byJob(f.summaries.peek(wants.ids, wants.current))
	for i, s := range short {
		if known[s.group.Job] == nil {
			short[i].kind = uncounted
		}
	}
	r.work.Queued = queueOf(short, known)
}
