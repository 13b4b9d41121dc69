package plan

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// followStandby does for an Auto Scaling group what followTargetGroups does for the plugin's own instances.
// The group registers its members itself, so a member leaves its target groups by going on standby.
func followStandby(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		step.record = standbyRecordFor(l, step)
		standby := op.Standby{
			Group:     l.pool.ASG.Name,
			Instance:  m.ID(),
			Decrement: !l.leavingFor(m).KeepsCapacity,
		}
		for _, t := range m.Targets {
			standby.TargetGroups = append(standby.TargetGroups, t.Group.TargetGroup.TargetGroup)
		}

		lifecycle := m.Instance.Standing.Lifecycle
		standby.Enter = len(step.Leave) > 0 && lifecycle == cloud.InService
		exit := l.stays(m) && lifecycle == cloud.Standby
		paused := slices.ContainsFunc(m.Targets, func(t roster.Target) bool {
			return t.Paused && t.Last.Register == exit
		})
		step.Leave = nil
		if (standby.Enter || exit) && !paused {
			step.standby = &standby
		}
	}
}

// standbyRecordFor is recordFor for a group's member. The record says that the member may be on standby.
// That flag is cleared once the member is in service, and its removal ended long enough ago for the group to show it.
func standbyRecordFor(l *ledger, step *Step) cloud.Removal {
	record := recordFor(l, step)
	last := step.Record
	switch {
	case !step.NodeIs(nomad.NodeReady):
		return cloud.Removal{} // Only a client that is up can take new meta.
	case record.Open():
		record.Standby = true
	case record.Reason == "" && last.Standby && !last.Open() && l.stays(step.Member):
		inService := step.Instance.Standing.Lifecycle == cloud.InService
		if inService && !l.pool.Within(last.Ended, 4*roster.BackendLag) {
			record = last
			record.Standby = false
		}
	}
	return record
}
