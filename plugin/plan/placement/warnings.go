package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

// Warnings says what hinders launches, whether or not any is needed now.
func (p *Placer) Warnings() []reason.Note {
	r := p.roster
	dying, _ := r.History.Dying()
	notes := []reason.Note{p.cannotLaunch(), r.SharedNodeID, dying}
	if flaws, markets := r.Template.FlawsIn(r.Spec.Markets...), p.menu.Markets(); len(flaws) > 0 && len(markets) > 0 {
		notes = append(notes, reason.CannotLaunch.Note("only %s launches can work: %s", markets[0], words.List(flaws, "; ")))
	}
	for _, subnet := range r.Subnets {
		if subnet.Unusable != "" {
			notes = append(notes, reason.CannotLaunch.Note("%s gets no launch: %s", subnet.ID, subnet.Unusable))
		}
	}
	if r.Fault == "" && len(p.menu.Matches) > 0 {
		for _, mistake := range p.menu.Terms.Mistakes(p.menu.Matches) {
			notes = append(notes, reason.Policy.Note("%s", mistake))
		}
	}
	if fault := r.Template.ImageFault; fault != "" && r.Spec.ReplaceDrifted {
		notes = append(notes, reason.ImageUnread.Note("the image that the template looks up cannot be read, so no new one is rolled out: %s", fault))
	}
	notes = append(notes, p.notJoining()...)
	return slices.DeleteFunc(slices.Compact(notes), func(n reason.Note) bool { return !n.Set() })
}

// notJoining blames the template version if it fails to join, and else the zones.
func (p *Placer) notJoining() (notes []reason.Note) {
	r := p.roster
	if failing := r.FailingVersion; failing != nil {
		outcome := failing.Serving.VersionText() + " serves"
		if p.fallback != nil {
			dying, _ := failing.History.Dying()
			outcome, notes = fmt.Sprintf("the pool grows on %s until one does", failing.Serving.VersionText()), append(p.fallback.stalls(), dying)
		}
		return slices.Insert(notes, 0, reason.NotJoining.Note("no instance from %s has joined (%s); %s", r.Template.Title(), words.List(failing.Tried, ", "), outcome))
	}
	return p.stalls()
}

func (p *Placer) stalls() (notes []reason.Note) {
	for _, zone := range p.roster.Zones {
		if stalls := p.history.Stalls[zone]; len(stalls) > 0 {
			notes = append(notes, reason.NotJoining.Note("%s%s, from %s, did not join", lo.Ternary(p.roster.Backend.ChoosesLaunches, zone+" is tried last: ", ""), stalls[0].ID, p.menu.Template.Title()))
		}
	}
	return notes
}

// cannotLaunch says why the policy can launch nothing until someone mends it.
func (p *Placer) cannotLaunch() reason.Note {
	switch r := p.roster; {
	case r.TemplateSharesID:
		return r.SharedNodeID
	case r.Fault != "":
		return reason.CannotLaunch.Note("%s", r.Fault)
	case len(p.menu.Markets()) == 0:
		return reason.CannotLaunch.Note("aws_launch_template: %s cannot work: %s", p.menu.Template.Title(), words.List(p.menu.Template.FlawsIn(r.Spec.Markets...), "; "))
	case p.menu.UnfitTags() != "":
		return reason.CannotLaunch.Note("%s cannot work: %s", p.menu.Template.Title(), p.menu.UnfitTags())
	case r.Spec.ByPattern() && len(p.menu.Matches) == 0:
		return reason.CannotLaunch.Note("%s", strings.Join(p.menu.Terms.Mistakes(nil), "; "))
	case p.menu.LacksType():
		return reason.CannotLaunch.Note("%s has no instance type; set one there, or set aws_instance_types", p.menu.Template.Title())
	}
	return reason.Note{}
}
