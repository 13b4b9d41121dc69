package placement

import (
	"fmt"
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

// Warnings says what hinders launches, whether or not any launch is needed now.
func (p *Placer) Warnings() []reason.Note {
	pool := p.pool
	dying, _ := pool.History.Dying()
	notes := []reason.Note{p.cannotLaunch(), pool.SharedNodeID, dying}

	flaws := pool.Template.LaunchFaultsIn(pool.Spec.Markets...)
	markets := p.menu.Markets()
	if len(flaws) > 0 && len(markets) > 0 {
		note := reason.CannotLaunch.Note("only %s launches can work: %s", markets[0], words.List(flaws, "; "))
		notes = append(notes, note)
	}
	for _, subnet := range pool.Subnets {
		if subnet.Unusable != "" {
			notes = append(notes, reason.CannotLaunch.Note("%s gets no launch: %s", subnet.ID, subnet.Unusable))
		}
	}
	if pool.Fault == "" && len(p.menu.Matches) > 0 {
		for _, mistake := range p.menu.Terms.Mistakes(p.menu.Matches) {
			notes = append(notes, reason.Policy.Note("%s", mistake))
		}
	}
	if pool.Template.ImageFault != "" && pool.Spec.ReplaceDrifted {
		note := reason.ImageUnread.Note("the image that the template looks up cannot be read, "+
			"so no new one is rolled out: %s", pool.Template.ImageFault)
		notes = append(notes, note)
	}
	if pool.FailingVersion != nil {
		notes = append(notes, failingVersionNotes(p)...)
	} else {
		notes = append(notes, stalledZoneNotes(p)...)
	}
	// cannotLaunch may have returned SharedNodeID, which is the next note too.
	notes = slices.Compact(notes)
	return slices.DeleteFunc(notes, func(n reason.Note) bool { return !n.Set() })
}

// failingVersionNotes says that the policy's template version fails to join, and what hinders the fallback.
func failingVersionNotes(p *Placer) []reason.Note {
	failing := p.pool.FailingVersion
	outcome := failing.Serving.VersionText() + " serves"
	var ofFallback []reason.Note
	if p.fallback != nil {
		outcome = fmt.Sprintf("the pool grows on %s until one does", failing.Serving.VersionText())
		dying, _ := failing.History.Dying()
		ofFallback = append(stalledZoneNotes(p.fallback), dying)
	}
	note := reason.NotJoining.Note("no instance from %s has joined (%s); %s",
		p.pool.Template.Title(), words.List(failing.Tried, ", "), outcome)
	return append([]reason.Note{note}, ofFallback...)
}

// stalledZoneNotes names, for each zone, one instance that has failed to join there.
func stalledZoneNotes(p *Placer) (notes []reason.Note) {
	for _, zone := range p.pool.Zones {
		stalls := p.history.Stalls[zone]
		if len(stalls) == 0 {
			continue
		}
		// An Auto Scaling group chooses its zones itself.
		effect := ""
		if p.pool.Backend.ChoosesLaunches {
			effect = zone + " is tried last: "
		}
		note := reason.NotJoining.Note("%s%s, from %s, did not join", effect, stalls[0].ID, p.menu.Template.Title())
		notes = append(notes, note)
	}
	return notes
}
