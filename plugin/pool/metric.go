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

// answerLife is how long an answer of the metric steers Scale. The agent calls Scale right after its query.
const answerLife = time.Minute

// Needed returns the count at which the work fits. It changes nothing in EC2 or Nomad, and
// returns by the end of ctx. In doubt it returns an error, as the agent would act on any number.
func (p *Pool) Needed(ctx context.Context) (int, error) {
	status := p.latest.Load()
	switch {
	case status == nil:
		return 0, errors.New("the agent has yet to ask for the pool's status")
	case status.err != nil:
		return 0, status.err
	}

	last, _ := p.driver.journal.Memory().LastAnswer()
	if last != nil && last.Quiet {
		// A cheap outline of the cluster's work is enough to confirm that the pool is still quiet.
		seen, err := p.driver.observer.WithOutline(ctx, status.seen, status.at)
		if err == nil {
			decided := p.measure(ctx, status.spec, seen, true)
			if decided.Metric.Quiet {
				return decided.Metric.Count, nil
			}
		}
	}

	idle := lo.FromPtr(last).Memory.Idle
	seen, err := p.driver.observer.ForMetric(ctx, status.spec, status.seen, status.at, idle)
	if err != nil {
		return 0, err
	}
	decided := p.measure(ctx, status.spec, seen, false)
	p.driver.journal.Log.Answered(decided, last)
	if doubt := decided.Metric.Unknown; doubt.Set() {
		return 0, errors.New(doubt.Text())
	}
	return decided.Metric.Count, nil
}

// measure works out the metric's answer, and records it.
// An answer that rests on an outline is recorded only if it finds the pool quiet.
func (p *Pool) measure(ctx context.Context, s spec.Spec, seen roster.Observation, outline bool) *plan.Plan {
	p.measuring.Lock()
	defer p.measuring.Unlock()
	observer := p.driver.observer
	decide := func() *plan.Plan {
		return plan.Decide(s, observer.Snapshot(s, seen, time.Now()), plan.Goal{Metric: true})
	}
	decided := decide()
	learned := observer.Describe(ctx, s, decided.Wants)
	if learned {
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
