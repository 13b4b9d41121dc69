package check

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// judgeStateful judges what a pool with data volumes needs of its role, its template and its jobs.
func judgeStateful(j *judge, e *Evidence) {
	if !j.Spec.Stateful() {
		return
	}
	for _, err := range []error{e.Volumes.Err, e.CreateVolume.Err, e.AttachVolume.Err, e.GrowVolume.Err} {
		if err != nil && cloud.AsError(err).Class == cloud.Access {
			j.fault(topicIAM, "%s; attach examples/iam-policy-stateful.json to the role", strings.TrimRight(err.Error(), ". "))
		} else {
			j.cloudFailed(topicVolumes, err, "correct the aws_data_volume keys")
		}
	}
	if t := e.Template.Value; e.Template.OK() && !lo.FromPtr(t.MetadataTags) {
		j.warn(topicVolumes, "the boot script reads the instance's ordinal and volume from its tags, and %s hides them; turn InstanceMetadataTags on", t.Title())
	}
	if e.Upkeep.OK() {
		judgeMembers(j, e.Upkeep.Value)
	}
	if e.Work.OK() && e.Upkeep.OK() {
		judgeUnindexedRequests(j, e.Work.Value, e.Upkeep.Value)
	}
	if e.Work.OK() && e.Snapshot != nil {
		judgeHazards(j, *e.Snapshot, e.Work.Value)
	}
	j.pass(topicVolumes, "each ordinal gets an encrypted %s volume of %d GiB", j.Spec.DataVolume.Type, j.Spec.DataVolume.SizeGiB)
}

func judgeMembers(j *judge, p *plan.Plan) {
	faults := []reason.Reason{reason.VolumeGone, reason.VolumeUnclear, reason.VolumeSize, reason.VolumeStuck, reason.SharedDisk}
	for _, w := range p.Warnings {
		if slices.Contains(faults, w.Reason) {
			j.fault(topicVolumes, "%s", w.Detail)
		}
	}
}

// judgeHazards finds work that could start on the wrong disk, such as that of another stateful pool.
// That shows only in the whole cluster's work, which a plan of upkeep may have been made without.
func judgeHazards(j *judge, snapshot roster.Snapshot, work *nomad.Work) {
	snapshot.Work = work
	pool := roster.New(j.Spec, &snapshot)
	for _, ordinal := range pool.Ordinals {
		if ordinal.User == nil {
			continue
		}
		for _, hazard := range removal.Hazards(pool, ordinal.User) {
			j.fault(topicVolumes, "%s", hazard.Detail)
		}
	}
}

// judgeUnindexedRequests finds waiting work that asks for the data volume and leaves out per_alloc.
func judgeUnindexedRequests(j *judge, work *nomad.Work, p *plan.Plan) {
	for _, q := range work.Queued {
		unindexed := slices.ContainsFunc(lo.FromPtr(work.Group(q.Group)).Volumes, func(request nomad.VolumeRequest) bool {
			return request.Source == roster.DataVolumeName && !request.PerAlloc && !request.CSI
		})
		if unindexed && len(p.Ordinals) > 0 {
			j.warn(topicVolumes, "job %s asks for the host volume %q, which no member offers by that name; add per_alloc = true to its volume block",
				q.Group.Job, roster.DataVolumeName)
		}
	}
}
