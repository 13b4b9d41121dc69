package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// unsettled is a filter for the deployments that can still hold up a job's allocations.
const unsettled = `Status != "successful" and Status != "cancelled"`

type wireDeployment struct {
	ID, Namespace, JobID    string
	JobVersion, CreateIndex uint64
	JobCreateIndex          uint64
	Status                  nomad.DeploymentStatus
	TaskGroups              map[string]wireGroupState
}

type wireGroupState struct {
	DesiredCanaries, UnhealthyAllocs int
	Promoted                         bool
}

func (w wireDeployment) job() nomad.JobID { return nomad.JobID{Namespace: w.Namespace, Name: w.JobID} }

func (s wireGroupState) awaitsPromotion() bool { return s.DesiredCanaries > 0 && !s.Promoted }

// outlivedItsJob reports whether the deployment is of a job that was purged, and has been run again since.
func (w wireDeployment) outlivedItsJob(job *nomad.Job) bool {
	return job != nil && w.JobCreateIndex < job.CreateIndex
}

// promotedVersion is the job version that a deployment rolled out. A job that is purged and run again
// repeats its version numbers, so the key includes the deployment's ID.
type promotedVersion struct {
	jobVersion
	deployment string
}

// readDeployments adds the deployments of the jobs' current versions. They are read
// after the jobs, so a deployment may be of a later version than its job.
func (f *fetcher) readDeployments(ctx context.Context, r *reading) {
	f.listDeployments(ctx, r)
	withCanaries := lo.PickBy(r.work.Deployments, func(_ nomad.TaskGroupID, d *nomad.Deployment) bool {
		return d.Canaries
	})
	f.findPromoted(ctx, r, withCanaries)
}

// listDeployments is readDeployments without the promoted versions, in at most one request.
func (c *connection) listDeployments(ctx context.Context, r *reading) {
	services := lo.PickBy(r.work.Jobs, func(_ nomad.JobID, j *nomad.Job) bool { return j.Type == nomad.Service })
	if len(services) == 0 {
		return
	}
	mustMove := func(a allocRow) bool { return a.onLeaving && a.Wanted() && a.JobType == nomad.Service }
	if !r.whole() && !slices.ContainsFunc(r.rows, mustMove) {
		return
	}
	listed, err := c.deploymentsWhere(ctx, unsettled)
	if err != nil {
		for id := range services {
			r.work.Unread[id] = err.Error()
		}
	}
	found := map[nomad.TaskGroupID]*nomad.Deployment{}
	for _, w := range lo.UniqBy(listed, wireDeployment.job) {
		job := services[w.job()]
		if job == nil || w.JobVersion < job.Version || w.outlivedItsJob(job) {
			continue
		}
		for name, state := range w.TaskGroups {
			found[nomad.TaskGroupID{Job: w.job(), Name: name}] = &nomad.Deployment{
				ID:              w.ID,
				Version:         w.JobVersion,
				Status:          w.Status,
				Unhealthy:       state.UnhealthyAllocs,
				Canaries:        state.awaitsPromotion(),
				DesiredCanaries: state.DesiredCanaries,
			}
		}
	}
	r.work.Deployments = found
}

// deploymentsWhere lists the deployments that pass a filter, the newest first. An empty filter selects all.
func (c *connection) deploymentsWhere(ctx context.Context, filter string) ([]wireDeployment, error) {
	q := api.QueryOptions{Namespace: api.AllNamespacesNamespace, Filter: filter}
	listed, _, err := get[[]wireDeployment](ctx, c, "/v1/deployments", q)
	slices.SortFunc(listed, func(a, b wireDeployment) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return listed, err
}

// findPromoted fills in the job version that each task group with canaries falls back on. Nomad
// takes the version of the newest deployment that was promoted or had no canaries.
func (f *fetcher) findPromoted(ctx context.Context, r *reading, waiting map[nomad.TaskGroupID]*nomad.Deployment) {
	if len(waiting) == 0 {
		return
	}
	history, err := f.deploymentsWhere(ctx, "")
	var groups []nomad.TaskGroupID
	var versions []promotedVersion
	for id := range waiting {
		if err != nil {
			r.work.Unread[id.Job] = err.Error()
			continue
		}
		w, found := lo.Find(history, func(w wireDeployment) bool {
			state, has := w.TaskGroups[id.Name]
			return w.job() == id.Job && has && !state.awaitsPromotion() && !w.outlivedItsJob(r.work.Jobs[id.Job])
		})
		healthy := w.Status == api.DeploymentStatusSuccessful || w.TaskGroups[id.Name].UnhealthyAllocs == 0
		if found && healthy {
			groups = append(groups, id)
			versions = append(versions, promotedVersion{jobVersion{id.Job, w.JobVersion}, w.ID})
		}
	}
	if r.whole() {
		f.promoted.keep(versions)
	}
	known := func(_ promotedVersion, job *nomad.Job) bool { return job != nil }
	jobs := f.promoted.get(ctx, versions, newSource(f.fetchSlots, known, f.jobOfVersion(r.rows)))
	for i, got := range jobs {
		waiting[groups[i]].Promoted = got.value
		if got.err != nil {
			r.work.Unread[groups[i].Job] = got.err.Error()
		}
	}
}

// jobOfVersion returns a func that reads a job version through one of its allocations.
// The func returns nil for a version that has no wanted allocation.
func (c *connection) jobOfVersion(rows []allocRow) func(context.Context, promotedVersion) (*nomad.Job, error) {
	return func(ctx context.Context, want promotedVersion) (*nomad.Job, error) {
		row, found := lo.Find(rows, func(a allocRow) bool {
			return a.Wanted() && a.Group.Job == want.job && a.JobVersion == want.version
		})
		if !found {
			return nil, nil
		}
		wire, err := c.jobOfAlloc(ctx, want.job.Namespace, row.ID)
		return wire.job(want.job), err
	}
}
