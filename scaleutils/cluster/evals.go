package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// openEvals is a filter for the evaluations that can mean waiting work, and for those that
// reveal a system job before it has run.
const openEvals = `Status == "blocked" or (Status == "pending" and Type != "system") or ` +
	`(Type == "system" and TriggeredBy == "job-register")`

// planRejected is the TriggeredBy of an evaluation for a job whose plans Nomad has rejected too often.
const planRejected = "max-plan-attempts"

// evaluation is the scheduler's note that a job needs a look.
type evaluation struct {
	Namespace, JobID    string
	Type                nomad.JobType
	Status, TriggeredBy string
	WaitUntil           time.Time
	CreateIndex         uint64
	CreateTime          int64
	QuotaLimitReached   string
	FailedTGAllocs      map[string]struct{ CoalescedFailures int }
}

func (e evaluation) job() nomad.JobID { return nomad.JobID{Namespace: e.Namespace, Name: e.JobID} }

// waitKind is the way in which a job's evaluations show that it waits.
type waitKind int8

const (
	// noPlace is a blocked evaluation that says how much of each group found no place.
	noPlace waitKind = iota
	// uncounted is a blocked evaluation whose figures are missing or outdated. Nomad gives no figures
	// when it has rejected the job's plans, as when jobs race for the last room.
	uncounted
	// delayed is a reschedule that waits for its time. Before Nomad 1.10.5, a job with such an evaluation
	// gets no blocked evaluation.
	delayed
	// behindOthers is a batch job that the scheduler has yet to look at, while another is blocked.
	// Nomad's batch queue lets one job through at a time.
	behindOthers
)

// waitingJob is a job that may have work without a place.
type waitingJob struct {
	evaluation
	kind waitKind
	// latest is the newest evaluation that shows the wait.
	latest evaluation
}

// evaluations is what the list of evaluations says.
type evaluations struct {
	// waiting is sorted by job.
	waiting []waitingJob
	// system holds, for each system job that has an evaluation, an index at which the job existed.
	system map[nomad.JobID]uint64
	// index is that of the whole table of evaluations.
	index uint64
}

// readEvals finds the jobs that wait. It counts a delayed reschedule only if delaysHideWork is true.
func (c *connection) readEvals(ctx context.Context, delaysHideWork bool) (evaluations, error) {
	q := api.QueryOptions{Namespace: api.AllNamespacesNamespace, Filter: openEvals}
	listed, index, err := get[[]evaluation](ctx, c, "/v1/evaluations", q)
	found := evaluations{system: map[nomad.JobID]uint64{}, index: index}
	slices.SortFunc(listed, func(a, b evaluation) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.JobID, b.JobID),
			cmp.Compare(b.CreateIndex, a.CreateIndex),
		)
	})
	batchIsBlocked := slices.ContainsFunc(listed, func(e evaluation) bool {
		return e.Type == nomad.Batch && e.Status == api.EvalStatusBlocked
	})
	for _, ofJob := range lo.PartitionBy(listed, evaluation.job) {
		newest := ofJob[0]
		if newest.Type == nomad.System {
			found.system[newest.job()] = newest.CreateIndex
		}
		job, waits := waitOf(ofJob)
		if !waits || newest.Type.PerNode() {
			continue
		}
		if job.kind == delayed && !delaysHideWork {
			continue
		}
		if job.kind == behindOthers && !batchIsBlocked {
			continue
		}
		found.waiting = append(found.waiting, job)
	}
	return found, err
}

// waitOf says how a job waits, given its evaluations with the newest first.
func waitOf(evals []evaluation) (job waitingJob, waits bool) {
	blocked, isBlocked := lo.Find(evals, func(e evaluation) bool { return e.Status == api.EvalStatusBlocked })
	delay, isDelayed := lo.Find(evals, func(e evaluation) bool {
		return !e.WaitUntil.IsZero() && e.Status == api.EvalStatusPending
	})
	switch {
	case isBlocked && delay.CreateIndex > blocked.CreateIndex:
		return waitingJob{evaluation: blocked, kind: uncounted, latest: delay}, true
	case isBlocked && (len(blocked.FailedTGAllocs) == 0 || blocked.TriggeredBy == planRejected):
		return waitingJob{evaluation: blocked, kind: uncounted, latest: blocked}, true
	case isBlocked:
		return waitingJob{evaluation: blocked, kind: noPlace, latest: blocked}, true
	case isDelayed:
		return waitingJob{evaluation: delay, kind: delayed, latest: delay}, true
	}
	newest := evals[0]
	isNew := newest.TriggeredBy == "job-register" || newest.TriggeredBy == "periodic-job"
	return waitingJob{evaluation: newest, kind: behindOthers, latest: newest}, newest.Type == nomad.Batch && isNew
}

// delaysHideWork reports whether the servers may be older than Nomad 1.10.5.
// Servers are at least as new as any of their clients.
func delaysHideWork(nodes []*nomad.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *nomad.Node) bool { return n.RunsAtLeast("1.10.5") })
}
