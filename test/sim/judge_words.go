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

// aRefusal is the subject under which a process owes a log line about a refused launch.
const aRefusal = "a refused launch"

// owe notes that the process has to log a reason about the subject.
func (p *process) owe(subject string) {
	if _, already := p.owed[subject]; !already {
		p.owed[subject] = p.now
	}
}

// noteAnswer records that a launch has been answered, or has failed.
func (p *process) noteAnswer(l cloud.Launch, out cloud.Outcome, err error) {
	p.sentBefore[l.ID] = true
	if err != nil {
		p.lastSetback = p.now
		return
	}
	// The plugin need not log throttling, which it waits out, or an internal error, after which it asks again.
	mustLog := func(r cloud.Refusal) bool { return r.Cause.Class != cloud.Throttle && r.Cause.Class != cloud.Unknown }
	if slices.ContainsFunc(out.Refusals, mustLog) {
		p.owe(aRefusal)
	}
}

func (p *process) judgeLog(fields logFields) {
	caught := fields.get("panic")
	if caught != "" {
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
		p.loggedProtected[id] = true
	}
	delete(p.owed, id)
	// A failed step is logged once for as long as it goes on failing.
	if fields.get("error") != "" {
		p.failing[id] = true
	}
}

func (p *process) judgeStatus(s pool.Status) {
	for _, subject := range slices.Sorted(maps.Keys(p.owed)) {
		if p.since(p.owed[subject]) > longestAction && !p.failing[subject] {
			p.breaks(saysWhy, subject, "%s has logged no reason about %s", p, subject)
		}
	}
	t := p.blindness(p.interval)
	if t != "" && s.Ready {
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
		member := i.ours() && i.hookWaitBegan.IsZero() && p.since(i.history[0].at) > p.interval
		// A member on standby looks like an operator's until the record of its removal has reached Nomad's servers.
		recordUnseen := i.standby != "" && i.node != nil && i.node.lastMetaWrite.isNewsTo(p)
		if member && !recordUnseen && !slices.ContainsFunc(s.Plan.Steps, shown) && p.mustKnow(i) {
			p.breaks(waitsIfBlind, i.ID, "%s reports a pool without %s", p, i.ID)
		}
	}
}

// trailsOff matches an error that ends, or has a gap, where its reason should be.
var trailsOff = regexp.MustCompile(`: *(:|$)`)

func (p *process) judgeScale(before poolBeforeScale, from, to int, err error) {
	if to > from {
		p.judgeGrowth(before.at)
		p.judgeGrowthInPause(err)
	}
	if err != nil {
		isNew := p.scaleErr == nil || err.Error() != p.scaleErr.Error()
		if isNew && trailsOff.MatchString(err.Error()) {
			p.breaks(saysWhy, "", "%s gives no reason in %q", p, err)
		}
		return
	}
	p.judgeEvenness(before)
	if p.closedLoop() {
		p.judgeLoop(from, to)
	}
}
