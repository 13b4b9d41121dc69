package check

import (
	"slices"

	"github.com/samber/lo"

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
		if isAccessError(err) {
			j.fault(topicIAM, "%s", withFix(err, "attach examples/iam-policy-stateful.json to the role"))
		} else {
			j.cloudFailed(topicVolumes, err, "correct the aws_data_volume keys")
		}
	}
	if e.Template.OK() && !lo.FromPtr(e.Template.Value.MetadataTags) {
		j.warn(topicVolumes, "the boot script reads the instance's ordinal and volume from its tags, "+
			"and %s hides them; turn InstanceMetadataTags on", e.Template.Value.Title())
	}
	if e.Upkeep.OK() {
		judgeMembers(j, e.Upkeep.Value)
	}
	if e.Work.OK() && e.Upkeep.OK() {
		judgeMissingPerAlloc(j, e.Work.Value, e.Upkeep.Value)
	}
	if e.Work.OK() && e.Snapshot != nil {
		judgeHazards(j, *e.Snapshot, e.Work.Value)
	}
	j.pass(topicVolumes, "each ordinal gets an encrypted %s volume of %d GiB",
		j.Spec.DataVolume.Type, j.Spec.DataVolume.SizeGiB)
}

// judgeMembers turns the plan's warnings about data volumes into faults.
func judgeMembers(j *judge, p *plan.Plan) {
	faults := []reason.Reason{
		reason.VolumeGone, reason.VolumeUnclear, reason.VolumeSize, reason.VolumeStuck, reason.SharedDisk,
	}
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

// judgeMissingPerAlloc finds waiting work that asks for the data volume and leaves out per_alloc.
func judgeMissingPerAlloc(j *judge, work *nomad.Work, p *plan.Plan) {
	if len(p.Ordinals) == 0 {
		return
	}
	lacksPerAlloc := func(request nomad.VolumeRequest) bool {
		return request.Source == roster.DataVolumeName && !request.PerAlloc && !request.CSI
	}
	for _, queued := range work.Queued {
		taskGroup := lo.FromPtr(work.Group(queued.Group))
		if slices.ContainsFunc(taskGroup.Volumes, lacksPerAlloc) {
			j.warn(topicVolumes, "job %s asks for the host volume %q, which no member offers by that name; "+
				"add per_alloc = true to its volume block", queued.Group.Job, roster.DataVolumeName)
		}
	}
}
