package cluster

import (
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// cachedJob is a job as it was last read.
type cachedJob struct {
	// job is nil if the job was stopped or purged.
	job *nomad.Job
	// asOf is an index that Nomad had reached before the job was read.
	asOf uint64
}

// readJobs reads the jobs that there is evidence of. One child of a parent job stands in for
// its siblings, of which there may be thousands.
func (f *fetcher) readJobs(ctx context.Context, r *reading) {
	evidence, index := gatherEvidence(r)
	if r.whole() {
		// A system job that has no node left will run on the next one. Only reading it shows that it still exists.
		isSystem := func(c cachedJob) bool { return c.job != nil && c.job.Type == nomad.System }
		for _, id := range f.jobs.where(isSystem) {
			evidence[id] = lo.ValueOr(evidence, id, jobEvidence{since: readAgain})
		}
	}
	standIns := f.chooseStandIns(evidence)
	ids := lo.Uniq(lo.Values(standIns))
	if r.whole() {
		f.jobs.keep(ids)
	}
	fetch := func(ctx context.Context, id nomad.JobID) (cachedJob, error) {
		wire, err := f.readJob(ctx, id, evidence[id].newest)
		if nomad.NotFound(err) || err == nil && wire.Stop {
			return cachedJob{}, nil
		}
		return cachedJob{job: wire.job(id), asOf: index}, err
	}
	read := f.jobs.get(ctx, ids, newSource(f.fetchSlots, evidence.current, fetch))
	r.addJobs(standIns, byKey(ids, read))
}

// addJobs gives each job what was read of its stand-in.
func (r *reading) addJobs(standIns map[nomad.JobID]nomad.JobID, read map[nomad.JobID]fetched[cachedJob]) {
	r.work.Jobs = make(map[nomad.JobID]*nomad.Job, len(standIns))
	for id, standIn := range standIns {
		got := read[standIn]
		switch {
		case got.err != nil:
			r.work.Unread[id] = got.err.Error()
		case got.value.job != nil && id == standIn:
			r.work.Jobs[id] = got.value.job
		case got.value.job != nil:
			sibling := *got.value.job
			sibling.ID = id
			r.work.Jobs[id] = &sibling
		case id != standIn:
			r.work.Unread[id] = "job " + standIn.String() + ", which stood for it, has just ended"
		}
	}
}

// Job reads one job afresh. It returns nil for one that is stopped or gone.
func (c *connection) Job(ctx context.Context, id nomad.JobID) (*nomad.Job, error) {
	wire, err := c.readJob(ctx, id, "")
	switch {
	case nomad.NotFound(err), err == nil && wire.Stop:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return wire.job(id), nil
}

// readJob reads the current version of a job. If no URL can name the job, it reads the job through
// the given allocation.
func (c *connection) readJob(ctx context.Context, id nomad.JobID, allocID string) (wireJob, error) {
	q := api.QueryOptions{Namespace: id.Namespace}
	endpoint := "/v1/job/" + url.PathEscape(id.Name)
	switch {
	case !hasPath(id) && allocID != "":
		return c.jobOfAlloc(ctx, id.Namespace, allocID)
	case strings.Contains(id.Name, "/"):
		// Nomad routes by the end of the path, and takes "web/summary" for the summary of the job "web".
		// So a name with a slash needs a known ending after it.
		wire, _, err := get[struct{ Versions []wireJob }](ctx, c, endpoint+"/versions", q)
		return lo.FirstOr(wire.Versions, wireJob{Stop: true}), err
	}
	wire, _, err := get[wireJob](ctx, c, endpoint, q)
	return wire, err
}

// hasPath reports whether a URL can name the job. No URL leads to a name such as "a//b".
func hasPath(id nomad.JobID) bool { return path.Clean("/"+id.Name) == "/"+id.Name }

// jobOfAlloc returns the job as the allocation was started from it.
func (c *connection) jobOfAlloc(ctx context.Context, namespace, allocID string) (wireJob, error) {
	q := api.QueryOptions{Namespace: namespace}
	wire, _, err := get[struct{ Job wireJob }](ctx, c, "/v1/allocation/"+url.PathEscape(allocID), q)
	return wire.Job, err
}
