package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// dropHalted sets aside the work that Nomad would not place on a new node either.
func dropHalted(p *planner) {
	for _, line := range p.queue.Lines {
		concerns := lo.HasKey(p.report.concerns, line)
		switch {
		case line.Hold == fit.Hold{}:
		case !concerns:
			line.Drop()
		case line.Hold.Canaries:
			p.report.drop(line, reason.Deployment.Note("Nomad places it only once the job's canaries are promoted"))
		case line.Hold.Deployment != "":
			p.report.drop(line, reason.Deployment.Note("the job's deployment is %s, so Nomad would not place it", line.Hold.Deployment))
		}
	}
	p.lines = slices.DeleteFunc(p.lines, func(line *fit.Line) bool { return line.Len() == 0 })
}

func quotaNote(line *fit.Line) reason.Note {
	return reason.NomadQuota.Note("the quota %q holds it back, so a node would not help", line.Hold.Quota)
}

// watchRoom notices work that has long had room, and that Nomad still does not place.
func watchRoom(p *planner, withRoom []*fit.Line) {
	hasRoom := lo.SliceToMap(withRoom, func(line *fit.Line) (nomad.GroupID, bool) { return line.Group.Parent(), true })
	for group, a := range p.Attempts {
		a.RoomSince = lo.Ternary(hasRoom[group], cmp.Or(a.RoomSince, p.Pool.Now), time.Time{})
		a.Unused = a.Unused || hasRoom[group] && !p.Pool.Within(a.RoomSince, grace(p.Pool))
		p.Attempts[group] = a
	}
}

// setAsideLowPriority returns the work below min_job_priority, which takes what room there is and buys none.
func setAsideLowPriority(p *planner) (low []*fit.Line) {
	low, p.lines = lo.FilterReject(p.lines, func(line *fit.Line, _ int) bool { return line.Priority() < p.Pool.Spec.MinPriority })
	return low
}

// dropLowPriority comes before any node is taken back or chosen, so that such work has no say in that.
func dropLowPriority(p *planner, low []*fit.Line) {
	for _, line := range low {
		p.report.drop(line, reason.LowPriority.Note("its priority is %d, and min_job_priority is %d, so it waits for spare room",
			line.Priority(), p.Pool.Spec.MinPriority))
	}
}
