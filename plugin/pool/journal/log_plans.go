package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/report"
	"aws-ec2/words"
)

// Warnings logs what is wrong with the pool as a whole.
func (l *Log) Warnings(p *plan.Plan) {
	why := p.NotReady
	if why.Reason == reason.WrongCluster {
		l.once(hclog.Error, "", "this is the wrong Nomad cluster, so nothing is done",
			"reason", why.Reason, "detail", why.Detail)
	}
	for _, warning := range p.Warnings {
		l.WarnOnce(warning.Text(), "the pool needs attention", "reason", warning.Reason, "detail", warning.Detail)
	}
}

// Orders logs that an operator's order has taken hold.
func (l *Log) Orders(before cloud.Orders, p *plan.Plan) {
	if !p.Orders.Supersedes(before) {
		return
	}
	if p.Orders.Retry.After(before.Retry) {
		l.action(hclog.Info, "an operator ordered a retry", "at", words.Clock(p.Orders.Retry))
	}
	if p.Pause.Set() {
		l.action(hclog.Warn, "the pool is paused", "reason", p.Pause.Reason, "detail", p.Pause.Detail)
	} else if !before.Paused.IsZero() && p.Orders.Paused.IsZero() {
		l.action(hclog.Info, "an operator resumed the pool")
	}
}

// Kept logs the warnings, and the members that a plan holds back.
func (l *Log) Kept(p *plan.Plan) {
	l.Warnings(p)
	for _, s := range p.Steps {
		// A step that awaits a read is not logged: either the work is read next, or a warning says why it cannot be.
		heldBack := s.Action == removal.Wait || s.PassedOver
		if !heldBack || s.Reason.Has(reason.AwaitsRead) {
			continue
		}
		key := s.ID() + string(s.Reason)
		fields := describe(s.Subject(), s.Note)
		switch {
		case s.Action == removal.Wait:
			l.once(hclog.Info, key, "removal is waiting", fields...)
		case s.Reason == reason.SurgeLimit:
			l.once(hclog.Debug, key, "replacement is queued", fields...)
		case s.Blocked():
			fields = append(fields, "due", s.Due.Reason)
			l.once(hclog.Info, key, "keeping instance, which is due for replacement", fields...)
		default:
			l.once(hclog.Info, key, "keeping instance", fields...)
		}
	}
}

// Answered logs each new answer of the metric that would change the pool, and the work that no node is coming for.
func (l *Log) Answered(p *plan.Plan, last *plan.Metric) {
	m := p.Metric
	isNew := last == nil || last.Count != m.Count
	if isNew && m.Why.Set() && !m.Unknown.Set() {
		l.condition(hclog.Info, "the metric asks for another count",
			"count", p.Count, "needed", m.Count, "reason", m.Why.Reason, "detail", m.Why.Detail)
	}
	for _, w := range m.Waiting {
		if !w.Served() {
			l.WarnOnce(fmt.Sprint(w.Group, w.Reason), "waiting work gets no node",
				"job", w.Group.Job.String(), "group", w.Group.Name, "allocations", w.Count,
				"reason", w.Reason, "detail", w.Detail)
		}
	}
}

// HeldBack logs a scale-in or a scale-out that the plugin chose not to make in full.
func (l *Log) HeldBack(what string, p *plan.Plan) {
	level := hclog.Info
	if p.Goal.Count > p.Count {
		level = hclog.Warn
	}
	key := []string{string(p.Shortfall.Reason)}
	for _, s := range p.Steps {
		if s.PassedOver {
			key = append(key, s.ID(), string(s.Reason))
		}
	}
	l.once(level, strings.Join(key, " "), what+" is held back",
		"count", p.Count, "asked", p.Goal.Count, "after", p.After,
		"reason", p.Shortfall.Reason, "detail", p.Shortfall.Detail)
}

// DryRun logs a plan if it differs from the last of its kind.
func (l *Log) DryRun(p *plan.Plan) {
	lines := report.Lines(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Equal(lines, l.dryRuns[p.Goal.Scale]) {
		return
	}
	l.dryRuns[p.Goal.Scale] = lines
	for _, line := range lines {
		l.condition(hclog.Info, "dry run", "plan", line)
	}
}
