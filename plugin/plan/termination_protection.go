package plan

import (
	"time"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// protectionLife is how long an instance is believed to be protected from termination, before EC2 is asked again.
const protectionLife = time.Minute

// unconfirmedProtection returns the instances whose termination protection has to be read: afresh
// for those that the plan begins to remove or replace, and now and then for those that it keeps.
func unconfirmedProtection(pool *roster.Roster, steps []*Step) (ids []string) {
	if !pool.Backend.HeedsTerminationProtection {
		return nil
	}
	for _, s := range steps {
		read := pool.TerminationProtection[s.ID()].At
		begins := s.needsDryRun() || s.Action == removal.Terminate && s.Node == nil && !s.TakenByAWS
		kept := s.PassedOver && s.Reason == reason.TerminationProtected
		if begins && read.Before(pool.Began) || kept && !pool.Within(read, protectionLife) {
			ids = append(ids, s.ID())
		}
	}
	return ids
}

// warnOfRefusals names the dead instances that EC2 will not terminate. The plugin keeps retrying their termination, so
// their steps never show as blocked, and only this warning asks for a person.
func warnOfRefusals(pool *roster.Roster) reason.Note {
	refused := pool.Where(func(m *roster.Member) bool { return !m.NodeIs(nomad.NodeReady) && pool.LatelyRefused(m) })
	if len(refused) == 0 {
		return reason.Note{}
	}
	return reason.TerminationProtected.Note(
		"EC2 refuses to terminate %s; turn the termination protection and the stop protection off", roster.IDs(refused))
}
