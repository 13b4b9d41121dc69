package cluster

import (
	"context"
	"maps"
	"math"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// jobCache holds the jobs that have been read. Listing jobs would need a right
// that the plugin can do without, so it learns of changes from allocations and
// blocked evaluations: a new version of a job shows in one or the other.
type jobCache struct {
	mu     sync.Mutex
	latest map[nomad.JobID]cachedJob
	// own are the jobs that leaving allocations were started from.
	own memo[jobVersion, map[string]*ownGroup]
	// promoted are the versions that jobs run beside their canaries.
	promoted memo[promotedVersion, *nomad.Job]
}

type cachedJob struct {
	// job is nil if it was stopped or purged.
	job *nomad.Job
	// asOf is an index that Nomad had reached before the job was read.
	asOf uint64
}

// jobEvidence is what allocations and evaluations say of a job.
type jobEvidence struct {
	version uint64
	// newest is the ID of an allocation of that version, if there is one.
	newest string
	// since is an index from which the job has existed as it is, but for its
	// version. A job that is purged and run again starts at version 0.
	since uint64
}

// current returns the jobs that there is evidence of.
func (c *jobCache) current(ctx context.Context, v *View, evidence map[nomad.JobID]jobEvidence, index uint64) (map[nomad.JobID]*nomad.Job, error) {
	known := make(map[nomad.JobID]cachedJob, len(evidence))
	var outdated []nomad.JobID
	for id, e := range evidence {
		if cached := c.latest[id]; cached.job != nil && cached.job.Version >= e.version && cached.asOf >= e.since {
			known[id] = cached
		} else {
			outdated = append(outdated, id)
		}
	}
	c.latest = known

	err := each(ctx, outdated, func(ctx context.Context, id nomad.JobID) error {
		wire, err := v.readJob(ctx, id, evidence[id])
		if notFound(err) || err == nil && wire.Stop {
			return nil
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		known[id] = cachedJob{job: wire.job(id), asOf: index}
		return nil
	})
	return lo.MapValues(known, func(c cachedJob, _ nomad.JobID) *nomad.Job { return c.job }), err
}

// readJob reads a job whose name has a slash through an allocation, as Nomad
// takes "web/summary" for the summary of "web". Most such jobs are periodic or
// dispatched children, which have only the one version.
func (v *View) readJob(ctx context.Context, id nomad.JobID, e jobEvidence) (wireJob, error) {
	if strings.Contains(id.Name, "/") && e.newest != "" {
		return v.jobOfAlloc(ctx, id.Namespace, e.newest)
	}
	wire, _, err := get[wireJob](ctx, v, "/v1/job/"+url.PathEscape(id.Name), api.QueryOptions{Namespace: id.Namespace})
	return wire, err
}

// jobOfAlloc returns the job as the allocation was started from it.
func (v *View) jobOfAlloc(ctx context.Context, namespace, allocID string) (wireJob, error) {
	wire, _, err := get[struct{ Job wireJob }](ctx, v, "/v1/allocation/"+url.PathEscape(allocID), api.QueryOptions{Namespace: namespace})
	return wire.Job, err
}

// gatherEvidence finds the jobs that have wanted or queued allocations, and the
// services that a drain of ours has left with neither.
func gatherEvidence(nodes []*nomad.Node, rows []allocRow, blocked []blockedEval) map[nomad.JobID]jobEvidence {
	evidence := map[nomad.JobID]jobEvidence{}
	for _, row := range rows {
		if !row.Wanted() {
			continue
		}
		e, seen := evidence[row.Group.Job]
		if !seen {
			e.since = row.createIndex
		}
		if row.JobVersion >= e.version {
			e.version, e.newest = row.JobVersion, row.ID
		}
		e.since = min(e.since, row.createIndex)
		evidence[row.Group.Job] = e
	}
	for _, eval := range blocked {
		e := evidence[eval.job()]
		e.since = max(e.since, eval.CreateIndex)
		evidence[eval.job()] = e
	}
	for _, row := range rows {
		if _, seen := evidence[row.Group.Job]; !seen && row.onLeaving && row.Migrating && row.JobType == nomad.Service && isReady(nodes, row.Node) {
			// Only the job tells one that was stopped from one that has no place.
			evidence[row.Group.Job] = jobEvidence{since: math.MaxUint64}
		}
	}
	return evidence
}

func isReady(nodes []*nomad.Node, id string) bool {
	i, found := slices.BinarySearchFunc(nodes, id, func(n *nomad.Node, id string) int { return strings.Compare(n.ID, id) })
	return found && nodes[i].Status == nomad.NodeReady
}

type jobVersion struct {
	job     nomad.JobID
	version uint64
}

// ownGroup is a group as an allocation was started from it. It outlives an
// update or a purge of the job.
type ownGroup struct {
	stopTime time.Duration
	volumes  []nomad.VolumeRequest
}

// ofLeaving returns, by allocation ID, the group of each one on a leaving node.
func (c *jobCache) ofLeaving(ctx context.Context, v *View, rows []allocRow) (map[string]*ownGroup, error) {
	allocs := map[jobVersion][]allocRow{}
	for _, row := range rows {
		if row.onLeaving {
			key := jobVersion{row.Group.Job, row.JobVersion}
			allocs[key] = append(allocs[key], row)
		}
	}
	keys := slices.Collect(maps.Keys(allocs))
	jobs, err := c.own.all(ctx, keys, func(ctx context.Context, key jobVersion) (map[string]*ownGroup, error) {
		// An allocation that still runs cannot have been collected meanwhile.
		sample := allocs[key][max(0, slices.IndexFunc(allocs[key], func(r allocRow) bool { return !r.Finished() }))]
		wire, err := v.jobOfAlloc(ctx, key.job.Namespace, sample.ID)
		if notFound(err) {
			return nil, nil
		}
		return wire.ownGroups(), err
	})
	groups := map[string]*ownGroup{}
	for i, key := range keys {
		for _, row := range allocs[key] {
			groups[row.ID] = jobs[i][row.Group.Name]
		}
	}
	return groups, err
}
