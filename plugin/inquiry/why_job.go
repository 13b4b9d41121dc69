package inquiry

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/report"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// whyJob has an answer for each reason for which allocations of the job wait.
func (s sight) whyJob() []report.Answer {
	if s.snap.Work == nil || s.plan.Metric.Unknown.Set() && len(s.plan.Metric.Waiting) == 0 {
		what := fmt.Sprintf("It is not known whether job %s waits.", s.Job)
		return []report.Answer{report.NewAnswer(what, s.plan.Metric.Unknown, reason.Note{}, time.Time{})}
	}

	queued := lo.Filter(s.snap.Work.Queued, func(q nomad.Queued, _ int) bool {
		return isJob(q.Group.Job, s.Job) || isJob(q.Group.Job.Parent(), s.Job)
	})
	var answers []report.Answer
	// The planner counts dispatched and periodic jobs under their parent.
	for _, family := range lo.PartitionBy(queued, func(q nomad.Queued) nomad.TaskGroupID { return q.Group.Parent() }) {
		answers = append(answers, s.whyGroup(family)...)
	}
	if len(answers) > 0 {
		return answers
	}
	what := fmt.Sprintf("Job %s does not wait for a node.", s.Job)
	why := reason.NotWaiting.Note("Nomad has no queued allocation of a job with that name")
	return []report.Answer{report.NewAnswer(what, why, reason.Note{}, time.Time{})}
}

// isJob matches "name" in any namespace, and "name@namespace".
func isJob(id nomad.JobID, typed string) bool {
	return typed == id.Name || typed == id.Name+"@"+id.Namespace
}

// whyGroup is for what is queued of one task group.
func (s sight) whyGroup(queued []nomad.Queued) []report.Answer {
	group := queued[0].Group.Parent()
	began := lo.Earliest(lo.Map(queued, func(q nomad.Queued, _ int) time.Time { return q.Began })...)
	answer := func(count int, why reason.Note) report.Answer {
		allocations := words.Plural(count, "allocation")
		what := fmt.Sprintf("Job %s has %s of the task group %s waiting.", group.Job, allocations, group.Name)
		return report.NewAnswer(what, why, reason.Note{}, began)
	}

	rows := lo.Filter(s.plan.Metric.Waiting, func(w demand.Waiting, _ int) bool { return w.Group == group })
	if len(rows) == 0 {
		count := lo.SumBy(queued, func(q nomad.Queued) int { return q.Count })
		why := plan.WhyElsewhere(s.Spec, s.snap, queued[0].Group)
		a := answer(count, why)
		stuck := slices.ContainsFunc(s.plan.Warnings, func(w reason.Note) bool {
			return w.Reason == reason.VolumeStuck
		})
		if why.Reason == reason.AwaitsVolume && stuck {
			a.Advice = "Run aws-ec2 status, which warns of a volume that is stuck."
		}
		return []report.Answer{a}
	}
	return lo.Map(rows, func(w demand.Waiting, _ int) report.Answer {
		a := answer(w.Count, w.Note)
		switch {
		case w.Reason != reason.WaitingWork:
		case !s.FollowsMetric:
			a.Advice = "The policy does not use needed_nodes, so only its own checks add nodes. Look at those."
		case s.heldAtMax():
			a.Advice = fmt.Sprintf("Raise the policy's max, which is %d.", s.Max)
		}
		return a
	})
}
