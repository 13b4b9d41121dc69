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
	switch {
	case count > done.first.Count:
		return p.grown(done, count)
	case count < done.first.Count:
		return p.shrunk(done, count)
	}
	return err
}

func (p *Pool) grown(done outcome, count int) error {
	short := done.last.Shortfall
	deliberate := short.Reason == plan.NotJoining || short.Reason == plan.LaunchesDying || short.Reason == plan.WrongCluster
	if deliberate && done.added == 0 {
		p.log.once(p.log.Warn, short.Text(), "scale-out is held back", "count", done.first.Count, "asked", count, "reason", short.Reason, "detail", short.Detail)
		return sdk.NewTargetScalingNoOpError("scale-out from %d to %d is held back: %s", done.first.Count, count, short.Text())
	}
	if short.Set() {
		done.failures = append(done.failures, errors.New(short.Text()))
	}
	if len(done.failures) == 0 {
		return nil
	}
	return fmt.Errorf("added %d of %d instances: %w", done.added, count-done.first.Count, spec.Combine(done.failures))
}

func (p *Pool) shrunk(done outcome, count int) error {
	short := done.first.Shortfall
	if short.Set() {
		p.log.heldBack(done.first)
	}
	switch {
	case len(done.failures) > 0 && done.removed < done.first.Count-count:
		return fmt.Errorf("began to remove %d of %d instances: %w", done.removed, done.first.Count-count, spec.Combine(done.failures))
	case done.removed == 0 && short.Set():
		return sdk.NewTargetScalingNoOpError("scale-in from %d to %d is held back: %s", done.first.Count, count, short.Text())
	}
	return nil
}
