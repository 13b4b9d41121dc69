package pool

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// answerLife is how long an answer of the metric steers Scale. The agent calls that at once.
const answerLife = time.Minute

// Needed returns the count at which the work fits. It changes nothing in EC2 or Nomad, and
// returns by the end of ctx. In doubt it gives an error, as any number would be acted on.
func (p *Pool) Needed(ctx context.Context) (int, error) {
	status, d := p.latest.Load(), p.driver
	switch {
	case status == nil:
		return 0, errors.New("the agent has yet to ask for the pool's status")
	case status.err != nil:
		return 0, status.err
	}

	last, _ := d.journal.Memory().LastAnswer()
	if last != nil && last.Quiet {
		// While that lasts, it takes little to confirm.
		if seen, err := d.observer.WithOutline(ctx, status.seen, status.at); err == nil {
			if decided := p.measure(ctx, status.spec, seen, true); decided.Metric.Quiet {
				return decided.Metric.Count, nil
			}
		}
	}

	seen, err := d.observer.ForMetric(ctx, status.spec, status.seen, status.at, lo.FromPtr(last).Memory.Idle)
	if err != nil {
		return 0, err
	}
	decided := p.measure(ctx, status.spec, seen, false)
	d.journal.Log.Answered(decided, last)
	if doubt := decided.Metric.Unknown; doubt.Set() {
		return 0, errors.New(doubt.Text())
	}
	return decided.Metric.Count, nil
}

// measure remembers its answer. One that rests on an outline stands only if it finds the pool quiet.
func (p *Pool) measure(ctx context.Context, s spec.Spec, seen roster.Observation, outline bool) *plan.Plan {
	p.measuring.Lock()
	defer p.measuring.Unlock()
	observer := p.driver.observer
	decide := func() *plan.Plan {
		return plan.Decide(s, observer.Snapshot(s, seen, time.Now()), plan.Goal{Metric: true})
	}
	decided := decide()
	if observer.Describe(ctx, s, decided.Wants) {
		decided = decide()
	}
	if !outline || decided.Metric.Quiet {
		p.driver.journal.Record(memory.Measured{Plan: decided})
	}
	return decided
}

// steering returns the answer that a Scale is to follow, or nil.
func (p *Pool) steering() *roster.Answer {
	last, at := p.driver.journal.Memory().LastAnswer()
	if last == nil || last.Unknown.Set() || time.Since(at) > answerLife {
		return nil
	}
	return &last.Answer
}
