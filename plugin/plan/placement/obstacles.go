package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

// obstacleToAll returns what stops every launch of the placer, or the zero Obstacle.
func obstacleToAll(p *Placer) Obstacle {
	if dying, paused := p.history.Dying(); paused {
		return Obstacle{Note: dying, Deliberate: true, Warned: true}
	}
	until := p.pool.Launches.IDs.TakenUntil
	if p.pool.Now.Before(until) {
		why := reason.OtherCopy.Note("another copy of the plugin may just have launched").
			Ending(", so this one waits until EC2 lists that, or until", until)
		return Obstacle{Note: why, Deliberate: true}
	}
	return Obstacle{Note: p.cannotLaunch(), Deliberate: p.pool.TemplateSharesID, Warned: true}
}

// cannotLaunch says why the policy can launch nothing until someone mends it, or returns the zero note.
func (p *Placer) cannotLaunch() reason.Note {
	pool := p.pool
	template := &p.menu.Template
	switch {
	case pool.TemplateSharesID:
		return pool.SharedNodeID
	case pool.Fault != "":
		return reason.CannotLaunch.Note("%s", pool.Fault)
	case len(p.menu.Markets()) == 0:
		flaws := words.List(template.LaunchFaultsIn(pool.Spec.Markets...), "; ")
		return reason.CannotLaunch.Note("aws_launch_template: %s cannot work: %s", template.Title(), flaws)
	case p.menu.UnfitTags() != "":
		return reason.CannotLaunch.Note("%s cannot work: %s", template.Title(), p.menu.UnfitTags())
	case pool.Spec.ByPattern() && len(p.menu.Matches) == 0:
		return reason.CannotLaunch.Note("%s", strings.Join(p.menu.Terms.Mistakes(nil), "; "))
	case p.menu.LacksType():
		return reason.CannotLaunch.Note("%s has no instance type; set one there, or set aws_instance_types",
			template.Title())
	}
	return reason.Note{}
}

// obstacleTo says why none of a request's zones can take an instance.
func obstacleTo(p *Placer, r Request) Obstacle {
	if r.Budget.limited() {
		overBudget := p.find(r)
		if overBudget != nil {
			return Obstacle{Note: r.Budget.Objection(overBudget.Offer()), Deliberate: true}
		}
	}

	causes := describeRefusals(p.refusals, r.Zones)
	for _, subnet := range p.pool.Subnets {
		if subnet.Unusable != "" && slices.Contains(r.Zones, subnet.Zone) {
			causes = append(causes, subnet.ID+": "+subnet.Unusable)
		}
	}
	for _, failure := range p.pool.FailedZones {
		if slices.Equal(r.Zones, []string{failure.Zone}) {
			return Obstacle{Note: failure.Note(), Deliberate: true}
		}
		if slices.Contains(r.Zones, failure.Zone) {
			causes = append(causes, failure.Note().Detail)
		}
	}
	if len(causes) == 0 && p.menu.Matches != nil {
		causes = append(causes, "no type that matches and would do is sold in "+words.List(r.Zones, " or "))
	}
	slices.Sort(causes)
	causes = slices.Compact(causes)

	if slices.ContainsFunc(r.Zones, func(zone string) bool { return p.closed(zone, r) }) {
		return Obstacle{Note: closedZoneNote(p, causes), Deliberate: true}
	}
	return Obstacle{Note: reason.LaunchRefused.Note("%s", words.List(causes, "; "))}
}

// describeRefusals returns one text for each error code that applies to the zones, in no order.
// A text names all that was refused with the code, and gives the last of the code's messages.
func describeRefusals(refusals []roster.Refusal, zones []string) (texts []string) {
	scopesByCode := map[string][]string{}
	lastMessage := map[string]string{}
	for _, refusal := range refusals {
		if refusal.Scope.Zone == "" || slices.Contains(zones, refusal.Scope.Zone) {
			code := cmp.Or(refusal.Cause.Code, refusal.Cause.Message)
			scopesByCode[code] = append(scopesByCode[code], refusal.Scope.String())
			lastMessage[code] = refusal.Cause.Error()
		}
	}
	for code, scopes := range scopesByCode {
		// A refusal of every launch has an empty scope.
		named := lo.Uniq(lo.Compact(scopes))
		slices.Sort(named)
		text := lastMessage[code]
		if len(named) > 0 {
			text = words.List(named, ", ") + ": " + text
		}
		texts = append(texts, text)
	}
	return texts
}

// closedZoneNote says that scale-out waits because instances do not join. The other causes follow that.
func closedZoneNote(p *Placer, otherCauses []string) reason.Note {
	unjoined := p.pool.Where(func(m *roster.Member) bool { return m.State != roster.Booting && !m.Joined })
	note := reason.NotJoining.Note("instances from %s do not join (%s), "+
		"so scale-out waits until one does, the version changes, or they are terminated",
		p.menu.Template.Title(), roster.IDs(unjoined))

	parts := []string{note.Detail}
	if slices.ContainsFunc(unjoined, func(m *roster.Member) bool { return m.Node != nil && m.Node.NeverEligible }) {
		parts = append(parts, "their nodes start ineligible, as with default_ineligible in the client's config")
	}
	note.Detail = words.List(append(parts, otherCauses...), "; ")
	return note
}
