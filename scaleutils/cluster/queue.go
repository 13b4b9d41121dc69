package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// blockedEval is the scheduler's note that part of a job found no place.
type blockedEval struct {
	Namespace, JobID string
	Type             nomad.JobType
	CreateIndex      uint64
	FailedTGAllocs   map[string]struct{ CoalescedFailures int }
}

func (e blockedEval) job() nomad.JobID { return nomad.JobID{Namespace: e.Namespace, Name: e.JobID} }

// blockedEvals returns the newest blocked evaluation of each job that could run
// on any node, sorted by job.
func (v *View) blockedEvals(ctx context.Context) ([]blockedEval, error) {
	evals, _, err := get[[]blockedEval](ctx, v, "/v1/evaluations", api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Params:    map[string]string{"status": api.EvalStatusBlocked},
	})
	evals = slices.DeleteFunc(evals, func(e blockedEval) bool { return e.Type.PerNode() })
	slices.SortFunc(evals, func(a, b blockedEval) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.JobID, b.JobID), cmp.Compare(b.CreateIndex, a.CreateIndex))
	})
	return slices.CompactFunc(evals, func(a, b blockedEval) bool { return a.job() == b.job() }), err
}

// queued counts the allocations that wait for a place. An evaluation keeps its
// first figures while it is retried, so they are capped by what is missing now.
func queued(blocked []blockedEval, work *nomad.Work) []nomad.Queued {
	if len(blocked) == 0 {
		return nil
	}
	placed := map[nomad.GroupID]int{}
	for _, a := range work.Allocs {
		if a.Wanted() {
			placed[a.Group]++
		}
	}
	var queue []nomad.Queued
	for _, eval := range blocked {
		for _, name := range slices.Sorted(maps.Keys(eval.FailedTGAllocs)) {
			id := nomad.GroupID{Job: eval.job(), Name: name}
			if group := work.Group(id); group != nil {
				// A full group can still wait for one: a canary, or an update.
				missing := max(group.Count-placed[id], 1)
				queue = append(queue, nomad.Queued{Group: id, Count: min(eval.FailedTGAllocs[name].CoalescedFailures+1, missing)})
			}
		}
	}
	return queue
}
