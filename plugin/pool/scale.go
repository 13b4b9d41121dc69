package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

// Scale brings the pool to count. It returns once the instances are launched or
// the drains have begun. If it has good reason to change nothing, it returns the
// SDK's no-op error, which spares the policy its cooldown.
func (p *Pool) Scale(s spec.Spec, count int) error {
	ctx, cancel := context.WithTimeout(p.life, actionTimeout)
	defer cancel()
	done, err := p.act(ctx, s, plan.Goal{Scale: true, Count: count, Upkeep: p.policies.settled(s, time.Now())})
	if done.first == nil || s.DryRun {
		return err
	}
	if err != nil {
		done.failures = append(done.failures, err)
	}
	if count == done.first.Count {
		return err
	}
	return p.scaleResult(done, count)
}

// scaleResult tells the agent how far the count moved, and why no further.
func (p *Pool) scaleResult(done outcome, count int) error {
	// Later rounds of a scale-out know more refusals. Those of a scale-in see only its drains.
	from, decided, what, verb := done.first.Count, done.last, "scale-out", "added"
	if count < from {
		decided, what, verb = done.first, "scale-in", "began to remove"
	}
	short, wanted := decided.Shortfall, max(count-from, from-count)
	if short.Set() && decided.HeldBack {
		p.log.heldBack(what, decided)
	}
	if short.Set() && (!decided.HeldBack || count > from && done.progress > 0) {
		done.failures = append(done.failures, errors.New(short.Text()))
	}
	switch {
	case len(done.failures) > 0 && (done.progress < wanted || count > from):
		return fmt.Errorf("%s %d of %d instances: %w", verb, done.progress, wanted, spec.Combine(done.failures))
	case done.progress == 0 && short.Set():
		return sdk.NewTargetScalingNoOpError("%s from %d to %d is held back: %s", what, from, count, short.Text())
	}
	return nil
}
