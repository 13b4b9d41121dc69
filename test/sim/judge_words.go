package sim

import (
	"maps"
	"regexp"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/pool"
)

const aRefusal = "a refused launch"

// owe notes that the process has to log a reason about the subject.
func (p *process) owe(subject string) {
	if _, already := p.owed[subject]; !already {
		p.owed[subject] = p.now
	}
}

func (p *process) noteAnswer(l cloud.Launch, out cloud.Outcome, err error) {
	p.sentBefore[l.ID] = true
	if err != nil {
		p.hindered = p.now
		return
	}
	// Throttling is waited out, and an internal error is asked about again.
	if slices.ContainsFunc(
		out.Refusals,
		func(r cloud.Refusal) bool { return r.Cause.Class != cloud.Throttle && r.Cause.Class != cloud.Unknown },
	) {
		p.owe(aRefusal)
	}
}

func (p *process) judgeLog(fields logFields) {
	if caught := fields.get("panic"); caught != "" {
		p.breaks(neverPanics, "", "%s", caught)
	}
	if fields.get("refusal") != "" {
		delete(p.owed, aRefusal)
	}
	id := fields.get("instance")
	if id == "" {
		return
	}
	if fields.get("reason") == "" || fields.get("detail") == "" {
		p.breaks(saysWhy, id, "%s logs no reason for %s", p, id)
	}
	p.seen["logged "+fields.get("reason")]++
	if fields.get("reason") == string(reason.TerminationProtected) {
		p.saidLocked[id] = true
	}
	// A failed step is logged once for as long as it goes on failing.
	if delete(p.owed, id); fields.get("error") != "" {
		p.failing[id] = true
	}
}

func (p *process) judgeStatus(s pool.Status) {
	for _, subject := range slices.Sorted(maps.Keys(p.owed)) {
		if p.since(p.owed[subject]) > longestAction && !p.failing[subject] {
			p.breaks(saysWhy, subject, "%s has logged no reason about %s", p, subject)
		}
	}
	if t := p.blindness(p.interval); t != "" && s.Ready {
		p.breaks(waitsIfBlind, "", "%s reports Ready while %s", p, t)
	}
	p.judgeCounting(s)
	if !s.Ready && s.Why == "" {
		p.breaks(saysWhy, "", "%s is not ready, and does not say why", p)
	}
	if s.Plan == nil {
		return
	}
	for _, m := range s.Plan.Steps {
		if m.Reason == "" || m.Detail == "" {
			p.breaks(saysWhy, m.Instance.ID, "%s plans to %s %s for no reason", p, m.Action, m.Instance.ID)
		}
	}
	for _, i := range p.instances {
		shown := func(m *plan.Step) bool {
			standsIn := m.Instance.State == cloud.Requested &&
				m.Instance.Tags.Get(cloud.TagLaunch) == i.Tags.Get(cloud.TagLaunch)
			return m.Instance.ID == i.ID || standsIn
		}
		if i.ours() && i.expelled.IsZero() && p.since(i.history[0].at) > p.interval &&
			!slices.ContainsFunc(s.Plan.Steps, shown) &&
			p.mustKnow(i) {
			p.breaks(waitsIfBlind, i.ID, "%s reports a pool without %s", p, i.ID)
		}
	}
}

// trailsOff matches an error that ends, or has a gap, where its reason should be.
var trailsOff = regexp.MustCompile(`: *(:|$)`)

func (p *process) judgeScale(before census, from, to int, err error) {
	if to > from {
		p.judgeGrowth(before.at)
		p.judgeGrowthInPause(err)
	}
	if err != nil {
		if (p.scaleErr == nil || err.Error() != p.scaleErr.Error()) && trailsOff.MatchString(err.Error()) {
			p.breaks(saysWhy, "", "%s gives no reason in %q", p, err)
		}
		return
	}
	p.judgeEvenness(before)
	if p.closedLoop() {
		p.judgeLoop(from, to)
	}
}
