package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const unsettled = `Status != "successful" and Status != "cancelled"`

type wireDeployment struct {
	ID, Namespace, JobID    string
	JobVersion, CreateIndex uint64
	Status                  nomad.DeploymentStatus
	TaskGroups              map[string]wireGroupState
}

type wireGroupState struct {
	DesiredCanaries, UnhealthyAllocs int
	Promoted                         bool
}

func (w wireDeployment) job() nomad.JobID      { return nomad.JobID{Namespace: w.Namespace, Name: w.JobID} }
func (s wireGroupState) awaitsPromotion() bool { return s.DesiredCanaries > 0 && !s.Promoted }

// promotedVersion is the version that a deployment made. The deployment's ID tells
// it from the same number of a job that was purged and run again.
type promotedVersion struct {
	jobVersion
	deployment string
}

// deployments returns those that concern the jobs' current versions. It is read after
// the jobs, so a deployment may be of a later version than its job.
func (v *View) deployments(ctx context.Context, jobs map[nomad.JobID]*nomad.Job) (map[nomad.GroupID]*nomad.Deployment, error) {
	listed, err := v.deploymentsWhere(ctx, unsettled)
	if err != nil {
		return nil, err
	}
	found := map[nomad.GroupID]*nomad.Deployment{}
	for _, w := range lo.UniqBy(listed, wireDeployment.job) {
		if job := jobs[w.job()]; job == nil || job.Type != nomad.Service || w.JobVersion < job.Version {
			continue
		}
		for name, state := range w.TaskGroups {
			found[nomad.GroupID{Job: w.job(), Name: name}] = &nomad.Deployment{
				ID: w.ID, Version: w.JobVersion, Status: w.Status, Unhealthy: state.UnhealthyAllocs, Canaries: state.awaitsPromotion(),
			}
		}
	}
	return found, v.findPromoted(ctx, lo.PickBy(found, func(_ nomad.GroupID, d *nomad.Deployment) bool { return d.Canaries }))
}

// deploymentsWhere lists the newest first.
func (v *View) deploymentsWhere(ctx context.Context, filter string) ([]wireDeployment, error) {
	listed, _, err := get[[]wireDeployment](ctx, v, "/v1/deployments", api.QueryOptions{Namespace: api.AllNamespacesNamespace, Filter: filter})
	slices.SortFunc(listed, func(a, b wireDeployment) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
	return listed, err
}

// findPromoted fills in the version that each group with canaries falls back on. Nomad
// takes that of the newest deployment that was promoted or had no canaries.
func (v *View) findPromoted(ctx context.Context, waiting map[nomad.GroupID]*nomad.Deployment) error {
	if len(waiting) == 0 {
		return nil
	}
	history, err := v.deploymentsWhere(ctx, "")
	if err != nil {
		return err
	}
	var groups []nomad.GroupID
	var versions []promotedVersion
	for id := range waiting {
		w, found := lo.Find(history, func(w wireDeployment) bool {
			state, has := w.TaskGroups[id.Name]
			return w.job() == id.Job && has && !state.awaitsPromotion()
		})
		if found && w.TaskGroups[id.Name].UnhealthyAllocs == 0 {
			groups, versions = append(groups, id), append(versions, promotedVersion{jobVersion{id.Job, w.JobVersion}, w.ID})
		}
	}
	jobs, err := v.jobs.promoted.all(ctx, versions, v.jobOfVersion)
	for i, id := range groups {
		waiting[id].Promoted = jobs[i]
	}
	return err
}

// jobOfVersion reads a version through one of its allocations, and returns nil if it has none.
func (v *View) jobOfVersion(ctx context.Context, want promotedVersion) (*nomad.Job, error) {
	row, found := lo.Find(v.allocs.rows, func(r allocRow) bool { return r.Wanted() && r.Group.Job == want.job && r.JobVersion == want.version })
	if !found {
		return nil, nil
	}
	wire, err := v.jobOfAlloc(ctx, want.job.Namespace, row.ID)
	return wire.job(want.job), err
}
