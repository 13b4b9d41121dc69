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
	// summaryLife bounds the error from allocations that came and went between two readings.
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

// follows reports whether the summary is known to count what an evaluation found. Nomad writes it just afterwards.
func (s summary) follows(e evaluation) bool {
	return s.ModifyIndex > e.CreateIndex || s.read.Sub(time.Unix(0, e.CreateTime)) > summaryLag
}

// shortfall is a group of a waiting job that has fewer allocations than it should.
type shortfall struct {
	waitingJob
	group nomad.GroupID
	// most is how many can be queued. It also counts those that have ended, or wait to be rescheduled.
	most int
	// alone is true if it is the only such group of its job.
	alone bool
}

// shortfalls caps an evaluation's figures by what is missing now, since it keeps its first ones while it is retried.
func shortfalls(waiting []waitingJob, work *nomad.Work) (all []shortfall) {
	if len(waiting) == 0 {
		return nil
	}
	// An allocation of an older version, or on a disconnected node, is still owed a successor.
	placed := map[nomad.GroupID]int{}
	for _, a := range work.Allocs {
		if job := work.Jobs[a.Group.Job]; job != nil && a.Wanted() && a.JobVersion >= job.Version && a.Status != nomad.AllocUnknown {
			placed[a.Group]++
		}
	}
	for _, job := range waiting {
		names := groupsThatMayWait(job, work)
		for _, name := range names {
			id := nomad.GroupID{Job: job.job(), Name: name}
			most := job.FailedTGAllocs[name].CoalescedFailures + 1
			switch group := work.Group(id); {
			case group == nil && work.Unread[id.Job] == "":
				continue
			case group == nil:
			case job.kind == noPlace:
				most = min(most, group.Count+work.Deployments[id].ExtraAllocs()-placed[id])
			default:
				most = group.Count + work.Deployments[id].ExtraAllocs() - placed[id]
			}
			if most > 0 {
				all = append(all, shortfall{job, id, most, len(names) == 1})
			}
		}
	}
	return all
}

// groupsThatMayWait gives one group without a name for a job that cannot be read.
func groupsThatMayWait(job waitingJob, work *nomad.Work) []string {
	switch read := work.Jobs[job.job()]; {
	case job.kind == noPlace:
		return sortedKeys(job.FailedTGAllocs)
	case read == nil:
		return []string{""}
	default:
		return lo.Map(read.Groups, func(g *nomad.Group, _ int) string { return g.Name })
	}
}

// needsSummary reports whether only the job's summary can tell what is queued from what has ended.
func (s shortfall) needsSummary() bool {
	return s.kind == delayed || s.kind != behindOthers && (s.most > 1 || !s.alone)
}

// count returns how many are queued. The summary is nil if it is not known.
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
		if count := s.count(summaries[s.group.Job]); count > 0 {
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
	// latest is each job's newest evaluation, and newest the index of that or of its newest allocation.
	latest map[nomad.JobID]evaluation
	newest map[nomad.JobID]uint64
}

func wantSummaries(short []shortfall, rows []allocRow) summaryWants {
	w := summaryWants{latest: map[nomad.JobID]evaluation{}, newest: map[nomad.JobID]uint64{}}
	for _, s := range short {
		if id := s.group.Job; s.needsSummary() && !lo.HasKey(w.latest, id) {
			w.ids, w.latest[id], w.newest[id] = append(w.ids, id), s.latest, s.latest.CreateIndex
		}
	}
	for _, row := range rows {
		if index, wanted := w.newest[row.Group.Job]; wanted {
			w.newest[row.Group.Job] = max(index, row.createIndex)
		}
	}
	return w
}

func (w summaryWants) current(id nomad.JobID, s summary) bool {
	return s.index == w.newest[id] && s.follows(w.latest[id]) && time.Since(s.read) < summaryLife
}

func (w summaryWants) byJob(read []fetched[summary]) map[nomad.JobID]*summary {
	known := map[nomad.JobID]*summary{}
	for i, got := range read {
		// A summary that has just been read is of use, even if it is to be read again.
		if got.err == nil || got.value.index == w.newest[w.ids[i]] && time.Since(got.value.read) < summaryLife {
			known[w.ids[i]] = &got.value
		}
	}
	return known
}

// readQueue fills in the queue.
func (f *fetcher) readQueue(ctx context.Context, r *reading) {
	short := shortfalls(r.evals.waiting, &r.work)
	if !r.whole() {
		r.work.Queued = queueOf(short, nil)
		return
	}
	wants := wantSummaries(short, r.rows)
	f.summaries.keep(wants.ids)
	read := f.summaries.get(ctx, wants.ids, source[nomad.JobID, summary]{f.fetches, wants.current, func(ctx context.Context, id nomad.JobID) (summary, error) {
		s, _, err := get[summary](ctx, f.connection, "/v1/job/"+url.PathEscape(id.Name)+"/summary", api.QueryOptions{Namespace: id.Namespace})
		s.index, s.read = wants.newest[id], time.Now()
		return s, err
	}})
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
