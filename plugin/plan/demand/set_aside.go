package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
)

// dropHeldByDeployment drops the work that a deployment holds back. Nomad would not place it on a new node either.
func dropHeldByDeployment(p *planner) {
	for _, line := range p.queue.Lines {
		hold := line.Hold
		if hold == (fit.Hold{}) {
			continue
		}
		switch {
		case !lo.HasKey(p.report.concerns, line):
			// Another pool's work is not reported, and takes no room here while anything holds it back.
			line.Drop()
		case hold.Canaries:
			p.report.drop(line, reason.Deployment.Note("Nomad places it only once the job's canaries are promoted"))
		case hold.Deployment != "":
			why := reason.Deployment.Note("the job's deployment is %s, so Nomad would not place it", hold.Deployment)
			p.report.drop(line, why)
		}
	}
	p.lines = slices.DeleteFunc(p.lines, func(line *fit.Line) bool { return line.Len() == 0 })
}

// heldByQuota reports whether a Nomad quota stopped the line when it began to wait.
func heldByQuota(line *fit.Line) bool { return line.Hold.Quota != "" }

func quotaNote(line *fit.Line) reason.Note {
	return reason.NomadQuota.Note("the quota %q holds it back, so a node would not help", line.Hold.Quota)
}

// setAsideLowPriority takes the work below min_job_priority out of the planner's lines, and returns it.
// That work stays in the queue for now, because it uses whatever room the pool has anyway.
func setAsideLowPriority(p *planner) (low []*fit.Line) {
	isLow := func(line *fit.Line, _ int) bool { return line.Priority() < p.Pool.Spec.MinPriority }
	low, p.lines = lo.FilterReject(p.lines, isLow)
	return low
}

// dropLowPriority drops what is left of the work below min_job_priority. It runs before any node is taken back
// or launched, so that such work has no effect on either.
func dropLowPriority(p *planner, low []*fit.Line) {
	for _, line := range low {
		why := reason.LowPriority.Note("its priority is %d, and min_job_priority is %d, so it waits for spare room",
			line.Priority(), p.Pool.Spec.MinPriority)
		p.report.drop(line, why)
	}
}
